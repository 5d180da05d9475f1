"""Builds the study: the chosen bars with their targets and features."""

from collections.abc import Mapping

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.bars import Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.columns import Inputs
from walkfold.engine.features.matrix import build_matrix
from walkfold.engine.models.estimators import load
from walkfold.engine.models.recipe import Recipe
from walkfold.engine.panel import Panel, adjusted, select
from walkfold.engine.spec import Experiment
from walkfold.engine.study import Study
from walkfold.tasks.models import Lineup
from walkfold.tasks.workers import Workers


def build_study(
    spec: Experiment, lineup: Lineup, datasets: Mapping[str, Bars], now: int, workers: Workers
) -> Study:
    prepare = adjusted if spec.data.adjust else lambda bars: bars
    whole = {name: prepare(bars.where(~bars.unfinished(now))) for name, bars in datasets.items()}
    panel = Panel.of(select(whole[spec.dataset], spec.data), spec.target)
    hidden = panel.column if panel.horizons == (0,) else None
    custom = {
        name: workers.check(
            f"`features.custom` {name}",
            _custom,
            recipe,
            panel.bars,
            hidden,
            timeout=spec.run.timeout and spec.run.timeout * len(panel.bars.symbols),
            recipes=[recipe],
            seed=spec.run.seed,
        )
        for name, recipe in lineup.custom.items()
    }
    inputs = Inputs(panel, whole | {"": whole[spec.dataset]}, custom)
    matrix, designs, usable = build_matrix(lineup.features, inputs, workers.count)
    usable &= np.isfinite(panel.series) if panel.kind == "close" else panel.series > 0
    fixed = spec.split.origin == "fixed"
    trainable = usable & np.isfinite(panel.targets).all(axis=0)
    # At horizon 0 a bar with none before it can train, but has no naive forecast to be tested by.
    usable &= np.isfinite(panel.base)
    if not trainable.any() or not usable.any():
        window = max((f.window for design in designs for f in design.features), default=1)
        raise WalkfoldError(
            f"No bar has every feature and every target: the longest symbol has "
            f"{np.diff(panel.bars.offsets).max():,} bars, the longest feature spans {window:,}, "
            f"and the longest horizon is {panel.horizons[-1]:,}. Shorten those, or add history."
            + (' Returns need positive values; else use `kind = "close"`.' * (not usable.any()))
        )
    return Study(panel, matrix, designs, np.flatnonzero(usable), np.flatnonzero(trainable), fixed)


def _custom(recipe: Recipe, bars: Bars, hidden: str | None) -> dict[str, Floats]:
    """In a worker."""
    from walkfold.engine.features.custom import custom_columns

    return custom_columns(load(recipe, "`features.custom`"), recipe.path, bars, hidden)
