"""The chosen bars with their targets, and the formulas of their features."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.bars import Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.assembly import assemble
from walkfold.engine.features.definitions import Inputs
from walkfold.engine.lengths import to_ts
from walkfold.engine.models.estimators import load
from walkfold.engine.models.recipe import Recipe
from walkfold.engine.problem import Problem
from walkfold.engine.splits.schemes import END
from walkfold.engine.splits.split_section import Split
from walkfold.engine.targets.adjustment import adjusted
from walkfold.engine.targets.non_positive import explain, find_non_positive
from walkfold.engine.targets.panel import Panel, select
from walkfold.experiment.models import CandidateSet
from walkfold.experiment.spec import Experiment
from walkfold.runtime.workers.pool import Workers
from walkfold.tasks.runs.run import RunBars
from walkfold.tasks.step import task
from walkfold.tasks.tables.trading_tables import check_trading


class Targets:
    def __init__(self, bars: RunBars) -> None:
        self.run, run, spec = bars.run, bars.run, bars.run.spec
        self.quoted = bars.datasets[spec.dataset]  # before any adjustment
        self.problem = build_problem(spec, run.candidate_set, bars.datasets, run.now, run.workers)
        check_trading(spec, self.problem)


@task("targets")
def build_targets(bars: RunBars) -> Targets:
    bars.run.progress("targets", 0, 0)
    return Targets(bars)


def build_problem(
    spec: Experiment,
    candidate_set: CandidateSet,
    datasets: Mapping[str, Bars],
    now: int,
    workers: Workers,
) -> Problem:
    inputs, quoted = build_inputs(spec, candidate_set, datasets, now, workers)
    panel = inputs.panel
    designs, usable, lost = assemble(candidate_set.features, inputs, quoted)
    usable &= panel.series > 0 if panel.target.needs_positive else np.isfinite(panel.series)
    non_positive = find_non_positive(panel, quoted, usable)
    trainable = usable & np.isfinite(panel.targets).all(axis=0)
    # At horizon 0 a bar with none before it can train, but has no naive forecast to be tested by.
    usable &= np.isfinite(panel.base)
    if not trainable.any() or not usable.any():
        window = max((f.window for design in designs for f in design.features), default=1)
        cause = explain(non_positive, END) or (
            f"the longest symbol has {np.diff(panel.bars.stretches).max():,} bars, the longest "
            f"feature spans {window:,}, and the longest horizon is {panel.horizons[-1]:,}. "
            "Shorten those, or add history."
        )
        cause += " Or the custom target gives NaN there." if spec.target.custom else ""
        raise WalkfoldError(f"No bar has every feature and every target: {cause}")
    rows = np.flatnonzero(usable), np.flatnonzero(trainable)
    return Problem(panel, designs, *rows, spec.split.origin == "fixed", lost, non_positive)


def build_inputs(
    spec: Experiment,
    candidate_set: CandidateSet,
    datasets: Mapping[str, Bars],
    now: int,
    workers: Workers,
) -> tuple[Inputs, Bars]:
    """What features are made from, and the chosen bars as they are quoted."""
    adjust = spec.data.adjust
    whole = {name: bars.where(~bars.unfinished(now)) for name, bars in datasets.items()}
    quoted = select(whole[spec.dataset], spec.data.symbols, spec.data.start, spec.data.end)
    target, horizons = candidate_set.target, spec.target.horizons
    panel = Panel.of(adjusted(quoted, adjust), target, horizons, spec.target.column)
    names = {join.dataset or "" for each in candidate_set.features for join in each.joins.values()}
    joined = {name: adjusted(whole[name or spec.dataset], adjust) for name in names}
    custom: dict[str, dict[str, Floats]] = {}
    inputs = Inputs(
        panel,
        joined,
        custom,
        zone=spec.data.timezone,
        rebase=adjust and not panel.target.is_level,  # a level is forecast from levels on its scale
        ranked_until=_ranked_until(spec.split, quoted),
    )
    for name, recipe in candidate_set.custom.items():
        levels = {column: inputs.level(panel.bars, column) for column in panel.bars.numbers}
        custom[name] = workers.check(
            f"`features.custom` {name}",
            _custom,
            recipe,
            replace(panel.bars, numbers=levels),
            panel.column,
            panel.horizons == (0,),
            timeout=spec.run.timeout and spec.run.timeout * len(panel.bars.symbols),
            recipes=[recipe],
            seed=spec.run.seed,
        )
    return inputs, quoted


def _ranked_until(split: Split, bars: Bars) -> int:
    """Where the holdout starts; for a share, as nearly as is known before the features."""
    if isinstance(split.holdout, float):
        return int(np.quantile(bars.ts, 1 - split.holdout))
    return END if split.holdout is None else to_ts(split.holdout)


def _custom(recipe: Recipe, bars: Bars, target: str, hidden: bool) -> dict[str, Floats]:
    """In a worker."""
    from walkfold.engine.features.custom import custom_columns

    return custom_columns(load(recipe, "`features.custom`"), recipe.path, bars, target, hidden)
