"""Checks every model's features, and finds the bars that have them all. It computes none."""

from collections.abc import Mapping, Sequence

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.engine.bars import FIELDS, Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.definitions import Column, Inputs, columns_of, pacf_column
from walkfold.engine.features.design import Design, Formula
from walkfold.engine.features.feature_section import Features
from walkfold.engine.features.foresight import foresight
from walkfold.engine.splits.schemes import END
from walkfold.engine.targets.non_positive import explain, find_non_positive
from walkfold.engine.targets.panel import Panel, lagged


def assemble(
    specs: Sequence[Features], inputs: Inputs, quoted: Bars
) -> tuple[tuple[Design, ...], Bools, dict[str, int]]:
    """A design for each spec, the bars that have every feature, and the rows that each costs."""
    panel, designs, lost = inputs.panel, [], {}
    usable = np.ones(len(panel.bars), dtype=bool)
    wanted = np.logical_or.reduce(np.isfinite(panel.targets))
    availability = _Availability(panel.bars)
    for spec in specs:
        columns = columns_of(spec, inputs)
        _refuse_the_answer(columns, inputs)
        _refuse_the_future(columns, inputs, inputs.custom.get(spec.custom or "", {}))
        lists = formulas_of(columns, panel.horizons)
        for column, formula in zip(columns, lists[0], strict=True):
            if not (known := availability.of(formula)).any():
                raise _never_known(column, panel, quoted)
            usable &= known
            if count := _lost_rows(column, known, wanted, panel.bars):
                lost[column.feature.name] = count
        pacf = (inputs.values(pacf_column(spec, inputs)), spec.pacf.threshold) if spec.pacf else ()
        designs.append(Design(tuple(column.feature for column in columns), lists, *pacf))
    return tuple(designs), usable, lost


def formulas_of(
    columns: Sequence[Column], horizons: Sequence[int]
) -> tuple[tuple[Formula, ...], ...]:
    """As a `Design` holds them."""
    timed = any(column.feature.timed for column in columns)
    return tuple(
        tuple(c.formula if isinstance(c.formula, Formula) else c.formula(h) for c in columns)
        for h in (horizons if timed else horizons[:1])
    )


class _Availability:
    def __init__(self, bars: Bars) -> None:
        self._stretches = bars.stretches
        self._runs: dict[int, tuple[object, Floats]] = {}

    def of(self, formula: Formula) -> Bools:
        """The bars at which all that the formula reads is known."""
        known = [
            lagged(self._run(series), self._stretches, nearest) > furthest - nearest
            for series, nearest, furthest in formula.inputs
        ]
        return np.asarray(np.logical_and.reduce(known))

    def _run(self, series: Floats) -> Floats:
        """How many values in a row, within its stretch, are known up to each bar."""
        if id(series) not in self._runs:
            rows = np.arange(len(series))
            since = np.where(np.isfinite(series), 0, rows + 1)
            starts = self._stretches[:-1]
            since[starts] = np.maximum(since[starts], starts)
            self._runs[id(series)] = series, rows + 1.0 - np.maximum.accumulate(since)
        return self._runs[id(series)][1]


def _lost_rows(column: Column, known: Bools, wanted: Bools, bars: Bars) -> int:
    """The `wanted` bars that lack the feature, other than the first few of each stretch."""

    def ages(marks: Bools) -> Ints:
        rows = np.flatnonzero(marks)
        return rows - bars.stretches[bars.stretch_of(rows)]

    # A user's function does not state its window, so its earliest value tells.
    warm_up = ages(known).min() if column.key == "custom" else column.feature.window - 1
    return int(np.count_nonzero(ages(wanted & ~known) >= warm_up))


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


def _refuse_the_future(columns: list[Column], inputs: Inputs, custom: Mapping[str, Floats]) -> None:
    # A bar's own prices are known at its close, whatever they foretell.
    cleared = {*FIELDS, "return", inputs.panel.column}
    uses = [(lag, name, column) for column in columns for name, lag in column.sources.items()]
    uses += [(0, column.feature.name, column) for column in columns if column.key == "custom"]
    for lag, name, column in sorted(uses, key=lambda use: use[0]):
        is_custom = column.key == "custom"
        if name in cleared and not is_custom:
            continue
        cleared.add(name)
        found = foresight(custom[name] if is_custom else inputs.values(name), inputs.panel)
        if found and lag < found[0]:
            lead, symbol = found
            source = "it" if name == column.feature.name else repr(name)
            raise WalkfoldError(
                f"{_place(column)} looks ahead: on {symbol!r}, {source} gives the close or the "
                f"return {lead} bar{'s' if lead > 1 else ''} later, but for scale and rounding. "
                f"Remove it, or use it only from lag {lead} up."
            )
