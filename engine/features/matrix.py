"""Computes every model's features once, into one matrix."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from walkfold.engine.arrays import Bools, Floats
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.columns import Column, Inputs, columns_of, pacf_column
from walkfold.engine.features.design import Design
from walkfold.engine.features.spec import Features
from walkfold.engine.threads import together

MAX_VALUES = 2_000_000_000  # 16 GB


def build_matrix(
    specs: Sequence[Features], inputs: Inputs, threads: int
) -> tuple[Floats, tuple[Design, ...], Bools]:
    """The column × bar matrix, a design for each spec, and the bars that have every feature."""
    panel = inputs.panel
    recipes: dict[object, tuple[Column, tuple[int, ...]]] = {}
    places: dict[object, int] = {}
    designs = []
    for spec in specs:
        columns = columns_of(spec, inputs)
        _refuse_the_answer(columns, inputs)
        timed = any(column.feature.timed for column in columns)
        blocks: list[list[int]] = []
        for horizon in panel.horizons if timed else panel.horizons[:1]:
            blocks.append([])
            for column in columns:
                arguments = (horizon,) if column.feature.timed else ()
                # Two models may define a join or a custom column of one name differently.
                identity = (column.feature.name, arguments, repr(spec.joins), spec.custom)
                recipes.setdefault(identity, (column, arguments))
                blocks[-1].append(places.setdefault(identity, len(places)))
        designs.append(
            Design(
                tuple(column.feature for column in columns),
                np.array(blocks, dtype=np.int64),
                inputs.values(pacf_column(spec, inputs)) if spec.pacf else None,
                spec.pacf.threshold if spec.pacf else None,
            )
        )
    if len(recipes) * len(panel.bars) > MAX_VALUES:
        raise WalkfoldError(
            f"[features] {len(recipes):,} columns of {len(panel.bars):,} bars are more than the "
            f"limit of {MAX_VALUES:,} values. Use fewer features, symbols or dates."
        )
    matrix = np.empty((len(recipes), len(panel.bars)))
    longest = int(np.diff(panel.bars.offsets).max())
    fills = [partial(_fill, longest, *pair) for pair in zip(matrix, recipes.values(), strict=True)]
    usable = np.ones(len(panel.bars), dtype=bool)
    for known in together(fills, threads, len(usable)):
        usable &= known
    return matrix, tuple(designs), usable


def _fill(longest: int, out: Floats, recipe: tuple[Column, tuple[int, ...]]) -> Bools:
    column, arguments = recipe
    out[:] = column.compute(*arguments)
    known: Bools = np.isfinite(out)
    if not known.any():
        window = column.feature.window
        cause = (
            f"needs {window:,} bars, but the longest symbol has {longest:,}. Shorten it"
            if window > longest
            else "has no known value in any bar. Check the data that it is made from"
        )
        raise WalkfoldError(f"{_place(column)} {cause}, or remove it.")
    return known


def _place(column: Column) -> str:
    return f"`features.{column.key}`: {column.feature.name!r}"


def _refuse_the_answer(columns: list[Column], inputs: Inputs) -> None:
    if not columns:
        raise WalkfoldError("[features] is empty. Name a feature, or remove it for the defaults.")
    target = inputs.panel.column
    for column in columns:
        if inputs.panel.horizons == (0,) and target in column.reads:
            raise WalkfoldError(
                f"{_place(column)} uses the current value of {target!r}, which is the target at "
                f"horizon 0. Use its lags from 1 up, such as `lags = {{ {target} = [1] }}`."
            )
