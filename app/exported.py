"""An exported model, which forecasts from bars with no workspace."""

import logging
import os
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle
import numpy as np
import pandas as pd

from walkfold.engine.arrays import Floats
from walkfold.engine.bars import DAY, FIELDS, Bars, as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.assembly import formulas_of
from walkfold.engine.features.definitions import Column, Inputs, columns_of
from walkfold.engine.features.design import Design, Feature, Formula, Input, compute
from walkfold.engine.features.formulas import equals
from walkfold.engine.lengths import to_ts
from walkfold.engine.models.baselines import ConstantFit
from walkfold.engine.models.linear import LinearFit
from walkfold.engine.problem import Problem
from walkfold.engine.rows import Prepared, Rows
from walkfold.engine.splits.fold import FORECAST, Fold
from walkfold.engine.splits.schemes import Window
from walkfold.engine.targets.kinds import TARGETS
from walkfold.engine.targets.user_target import PLACE
from walkfold.engine.validation import parse
from walkfold.experiment.export_file import Equation, ExportFile
from walkfold.experiment.models import CandidateSet
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read
from walkfold.ingest.screening import screen
from walkfold.ingest.sources import Document, fetch
from walkfold.runtime.workers.pool import Workers
from walkfold.storage.runs import now
from walkfold.tasks.forecast import find_ended, forecast_rows, no_forecast_for
from walkfold.tasks.targets import build_inputs

Source: TypeAlias = pd.DataFrame | pd.Series | str | os.PathLike[str]
# A close that has moved by more than this share since the fit was restated, and not corrected.
_RESTATED = 0.1
_TIMETABLE = 21 * DAY  # the bars from which the coming times are projected
_COLUMNS = """experiment symbol ts horizon candidate predicted_close lower upper actual_close error
    covered level last_close target_ts issued_at run_id superseded"""


def load(path: str | os.PathLike[str]) -> "ExportedModel":
    """The model that `walkfold export` wrote. Only its `predict` runs code from the file."""
    return ExportedModel(ExportFile.read(Path(path).expanduser()))


class ExportedModel:
    def __init__(self, file: ExportFile) -> None:
        self._file, self.run_id, self.candidate = file, file.run_id, file.candidate
        self.symbols, self.feature_names = list(file.symbols), file.feature_names

    def predict(
        self, bars: Source, datasets: Mapping[str, Source] | None = None, **reading: Any
    ) -> pd.DataFrame:
        """Forecasts from each symbol's last finished bar, with the columns of `forecasts`.

        `datasets` are those that the features join, by name. `reading` overrides the keys of
        `[data]` that say how to read `bars`, such as `symbol`.
        """
        file, spec = self._file, self._file.spec
        options = parse(ReadOptions, spec.data.options.model_dump() | reading, "predict")
        given = {**(datasets or {}), spec.dataset: bars}
        whole = {name: _read(file, name, given.get(name), options) for name in file.starts}
        quoted, data = whole[spec.dataset], spec.data
        present = tuple({*quoted.symbols} & {*(data.symbols or ())}) or None
        spec = spec.model_copy(update={"data": data.model_copy(update={"symbols": present})})
        with Workers(1) as workers:
            features = [file.features] if file.features else []
            own = file.target and replace(file.target, in_worker=partial(workers.check, PLACE))
            code = CandidateSet([], features, file.custom, own or TARGETS[spec.target.kind])
            inputs, _ = build_inputs(spec, code, whole, to_ts(now()), workers)
            test = _last_rows(file, inputs, quoted)
            fits = [file.symbols[inputs.panel.bars.symbols[symbol]] for symbol in test.symbols]
            models = file.models if file.pooled else [file.models[fit.model] for fit in fits]
            if file.estimators:
                call = _from_pickles, models, workers.share(test)
                change = workers.check(file.candidate, *call, recipes=file.estimators)
            else:
                change = _from_equations(file, models, test)
            widths = np.array([fit.half_widths for fit in fits], np.float64)
            changes = change.astype(np.float32).reshape(widths.shape)  # as a run holds them
            rows = forecast_rows(spec, quoted, file.candidate, test, changes, widths)
        frame = pd.DataFrame(rows).rename(columns={"expected_ts": "target_ts"})
        frame = frame.assign(issued_at=to_ts(now()), run_id=file.run_id, superseded=False)
        times = dict.fromkeys(("ts", "target_ts", "issued_at"), "datetime64[us]")
        return frame.reindex(columns=_COLUMNS.split()).astype(times | {"covered": "boolean"})


def _read(file: ExportFile, name: str, source: Source | None, options: ReadOptions) -> Bars:
    if source is None:
        raise WalkfoldError(f"The features join a dataset. Give `datasets={{{name!r}: bars}}`.")
    if isinstance(source, str | os.PathLike):
        documents = fetch(os.fspath(source), Path.cwd())
    else:
        first, *others = file.starts[name]
        documents = [Document("the frame", "series" if others else first, source)]
    is_own = name == file.spec.dataset
    bars = screen(read(documents, options if is_own else ReadOptions()), None, to_ts(now())).bars
    if file.adjusted[name] and "adj_close" not in bars.numbers:
        raise WalkfoldError(f"The model was fitted on adjusted closes of {name!r}. Give them too.")
    numbers = {k: v for k, v in bars.numbers.items() if k != "adj_close" or file.adjusted[name]}
    return replace(bars, numbers=numbers, aliases=(file.aliases if is_own else {}) | bars.aliases)


def _columns(file: ExportFile, inputs: Inputs) -> list[Column]:
    """Those of the fit. A category that it never saw has none, and one that is absent is 0."""
    bars, made = inputs.panel.bars, columns_of(file.features, inputs) if file.features else []
    by_name = {column.feature.name: column for column in made}
    absent = Formula(partial(equals, 1), (Input(np.zeros(len(bars))),))
    for name in file.feature_names:
        if name not in by_name and not name.startswith(tuple(f"{text}=" for text in bars.labels)):
            raise WalkfoldError(f"These bars give no feature {name!r}. Give the run's columns.")
    return [by_name.get(n) or Column(Feature(n), absent, "columns") for n in file.feature_names]


def _last_rows(file: ExportFile, inputs: Inputs, quoted: Bars) -> Rows:
    """Of the symbols that can be forecast. A warning names the others, for each cause."""
    panel, bars, columns = inputs.panel, inputs.panel.bars, _columns(file, inputs)
    _refuse_other_bars(file, inputs)
    design = Design(tuple(c.feature for c in columns), formulas_of(columns, panel.horizons))
    stops, every = bars.offsets[1:], np.arange(len(bars))
    known = np.isfinite(compute(design.distinct, bars, stops - 1)).all(axis=0)
    closes = panel.series[stops - 1]
    known &= closes > 0 if panel.target.needs_positive else np.isfinite(closes)
    window = max((feature.window for feature in design.features), default=1)
    lacking = f"the last bar lacks a value or a feature, and the longest spans {window:,} bars"
    causes = np.array(list(_misfits(file, inputs, columns)), object)
    causes[(causes == "") & ~known] = lacking
    causes[(causes == "") & find_ended(file.spec, bars, quoted)] = "the bars ended long ago"
    names, entered = np.array(bars.symbols), causes == ""
    said = [no_forecast_for(list(names[causes == why]), why) for why in sorted({*causes} - {""})]
    if not entered.any():
        raise WalkfoldError(" ".join(said[:3]))
    for line in said:
        logging.getLogger("walkfold").warning(line)
    train = np.stack((bars.offsets[:-1], stops), axis=-1)[:, None]
    test = np.stack((stops - entered, stops), axis=-1)[:, None]
    problem = Problem(panel, (design,) * (file.design + 1), every, every, False, {}, {})
    fold = Fold(FORECAST, Window((), ()), train, test, stops, file.horizons, {})
    return Rows(problem, fold, False, np.flatnonzero(entered), Prepared())


def _refuse_other_bars(file: ExportFile, inputs: Inputs) -> None:
    bars = inputs.panel.bars
    if not file.period / 1.5 <= bars.period <= file.period * 1.5:
        here, then = (timedelta(microseconds=step) for step in (bars.period, file.period))
        raise WalkfoldError(f"These bars lie {here} apart. Give a history of bars {then} apart.")
    for name, join in file.features.joins.items() if file.features else ():
        other, dataset = inputs.datasets[join.dataset or ""], join.dataset or file.spec.dataset
        starts = file.starts[dataset]
        is_anchored = join.column != "return" and file.adjusted[dataset]
        for symbol, first in zip(other.symbols, other.ts[other.offsets[:-1]], strict=True):
            if is_anchored and join.symbol in (None, symbol) and starts.get(symbol, first) != first:
                day = as_text(starts[symbol])
                raise WalkfoldError(f"The join {name!r} needs the bars of {symbol} from {day} on.")
        # A join would give a lone series to every symbol.
        is_lone = not join.symbol and len(other.symbols) == 1 < len(starts)
        if is_lone and bars.symbols != other.symbols:
            raise WalkfoldError(f"The join {name!r} needs each symbol's own bars in {dataset!r}.")


def _misfits(file: ExportFile, inputs: Inputs, columns: Sequence[Column]) -> Iterator[str]:
    """By symbol: why the fit would misread its bars, or nothing."""
    panel, bars, is_adjusted = inputs.panel, inputs.panel.bars, file.adjusted[file.spec.dataset]
    read = {name for column in columns for name in column.sources}
    levels = panel.target.is_level or file.target or file.custom or read & {*FIELDS, panel.column}
    # Adjusted and rebased prices count from the first bar, as a trend does.
    trend = file.features and file.features.trend
    is_anchored = file.follows or file.custom or trend or (levels and is_adjusted)
    on_scale = file.follows or file.target or (levels and not (is_adjusted and inputs.rebase))
    timed = any(column.feature.timed for column in columns)
    for name, (start, stop) in zip(bars.symbols, pairwise(bars.offsets), strict=True):
        if not (fit := file.symbols.get(name)):
            yield "the model issued none, so it has no fit or interval"
            continue
        ts, day = bars.ts[start:stop], as_text(fit.last)
        count = int(ts.searchsorted(fit.last, side="right"))
        level = panel.series[start + count - 1] if count else np.nan
        if ts[-1] < fit.last:
            yield f"the model was fitted on later bars, up to {day}"
        elif is_anchored and (ts[0], count) != (fit.first, fit.bars):
            span = f"{fit.bars:,} bars from {as_text(fit.first)} to {day}"
            yield f"the model needs the whole history, with its {span}"
        elif timed and ts[0] > max(fit.first, ts[-1] - _TIMETABLE):
            yield "calendar features need three weeks of bars"
        elif on_scale and not np.isclose(level, fit.level, _RESTATED):
            yield f"the model reads levels, and needs the bar of {day} on the scale of the fit"
        else:
            yield ""


def _from_equations(file: ExportFile, models: Sequence[Any], test: Rows) -> Floats:
    level, mean, scale, weights = (
        np.array([getattr(model, part) for model in models]) for part in Equation.model_fields
    )
    if not file.features:
        return ConstantFit(level, file.predicts == "target", np.empty(0)).predict(test)
    return LinearFit(file.design, mean, level, weights / scale, np.empty(0), weights).predict(test)


def _from_pickles(models: Sequence[str], test: Rows) -> Floats:
    """In a worker, which has the user's modules as they were exported."""
    parts = (replace(test, symbols=symbols) for symbols in np.split(test.symbols, len(models)))
    fits = (cloudpickle.loads(b64decode(model)) for model in models)
    return np.concatenate([fit.predict(rows) for fit, rows in zip(fits, parts, strict=True)])
