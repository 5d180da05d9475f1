"""Computes every model's features once, into one matrix."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.engine.bars import FIELDS, Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.definitions import Column, Inputs, columns_of, pacf_column
from walkfold.engine.features.design import Design
from walkfold.engine.features.feature_section import Features
from walkfold.engine.features.foresight import foresight
from walkfold.engine.splits.schemes import END
from walkfold.engine.targets.non_positive import explain, find_non_positive
from walkfold.engine.targets.panel import Panel
from walkfold.engine.threads import together

MAX_VALUES = 2_000_000_000  # 16 GB


def build_matrix(
    specs: Sequence[Features], inputs: Inputs, threads: int, quoted: Bars | None = None
) -> tuple[Floats, tuple[Design, ...], Bools, dict[str, int]]:
    """The column × bar matrix, a design for each spec, the bars that have every feature, and the
    rows that each feature costs."""
    panel = inputs.panel
    recipes: dict[object, tuple[Column, tuple[int, ...]]] = {}
    places: dict[object, int] = {}
    designs = []
    for spec in specs:
        columns = columns_of(spec, inputs)
        _refuse_the_answer(columns, inputs)
        _refuse_the_future(columns, inputs)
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
    fills = [partial(_fill, *pair) for pair in zip(matrix, recipes.values(), strict=True)]
    usable = np.ones(len(panel.bars), dtype=bool)
    wanted = np.logical_or.reduce(np.isfinite(panel.targets))
    lost: dict[str, int] = {}
    filled = together(fills, threads, len(usable))
    for (column, _), known in zip(recipes.values(), filled, strict=True):
        if not known.any():
            raise _never_known(column, panel, quoted or panel.bars)
        usable &= known
        if count := _lost_rows(column, known, wanted, panel.bars):
            lost[column.feature.name] = count
    return matrix, tuple(designs), usable, lost


def _lost_rows(column: Column, known: Bools, wanted: Bools, bars: Bars) -> int:
    """The `wanted` bars that lack the feature, other than the first few of each stretch."""

    def ages(marks: Bools) -> Ints:
        rows = np.flatnonzero(marks)
        return rows - bars.stretches[bars.stretch_of(rows)]

    # A user's function does not state its window, so its earliest value tells.
    warm_up = ages(known).min() if column.key == "custom" else column.feature.window - 1
    return int(np.count_nonzero(ages(wanted & ~known) >= warm_up))


def _fill(out: Floats, recipe: tuple[Column, tuple[int, ...]]) -> Bools:
    column, arguments = recipe
    out[:] = column.compute(*arguments)
    return np.isfinite(out)


def _never_known(column: Column, panel: Panel, quoted: Bars) -> WalkfoldError:
    window, longest = column.feature.window, int(np.diff(panel.bars.stretches).max())
    if window > longest:
        return WalkfoldError(
            f"{_place(column)} needs {window:,} bars, but the longest symbol has {longest:,}. "
            "Shorten it, or remove it."
        )
    cause = explain(find_non_positive(panel, quoted, np.zeros(len(quoted), dtype=bool)), END)
    return WalkfoldError(
        f"{_place(column)} has no known value in any bar. "
        + (cause or "Check the data that it is made from, or remove it.")
    )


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


def _refuse_the_future(columns: list[Column], inputs: Inputs) -> None:
    # A bar's own prices are known at its close, whatever they foretell.
    cleared = {*FIELDS, "return", inputs.panel.column}
    uses = [(lag, name, column) for column in columns for name, lag in column.sources.items()]
    uses += [(0, column.feature.name, column) for column in columns if column.key == "custom"]
    for lag, name, column in sorted(uses, key=lambda use: use[0]):
        is_custom = column.key == "custom"
        if name in cleared and not is_custom:
            continue
        cleared.add(name)
        found = foresight(column.compute() if is_custom else inputs.values(name), inputs.panel)
        if found and lag < found[0]:
            lead, symbol = found
            source = "it" if name == column.feature.name else repr(name)
            raise WalkfoldError(
                f"{_place(column)} looks ahead: on {symbol!r}, {source} gives the close or the "
                f"return {lead} bar{'s' if lead > 1 else ''} later, but for scale and rounding. "
                f"Remove it, or use it only from lag {lead} up."
            )
