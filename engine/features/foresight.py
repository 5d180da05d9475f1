"""Finds a column that holds a later close or return of the series that is forecast.

Scaling, logarithms and rounding all keep the order of values. So the test is whether the column
orders the bars as some later move does. Correlation would not do: today's close correlates
0.9999 with tomorrow's.
"""

from collections.abc import Iterator

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, ratio
from walkfold.engine.targets.panel import Panel

_STRETCHES, _BARS = 8, 2_000  # the sample: a leak in a file is in all of it
_FEWEST_BARS = 20
# Noise of about this share of a move is rounding. With more, the verdict's checks take over.
_ROUNDING = 0.03


def foresight(values: Floats, panel: Panel) -> tuple[int, str] | None:
    """How many bars ahead the column knows the target or the close, and on which symbol."""
    bars = panel.bars
    names = sorted({panel.column, "close"} & bars.numbers.keys())
    for rows in _sample(np.isfinite(values), bars.stretches):
        own = [bars.numbers[name][rows] for name in names]
        for series in own:
            lead = _lead(values[rows], series, panel.horizons, _ROUNDING)
            # The bar itself gives away a deterministic series, and a 24-hour market's next open.
            if lead and not any(_lead(known, series, (lead,), 5 * _ROUNDING) for known in own):
                return lead, bars.symbols[bars.owner[rows.start]]
    return None


def _sample(known: Bools, stretches: Ints) -> Iterator[slice]:
    counts = np.add.reduceat(known, stretches[:-1], dtype=np.int64)
    for index in np.argsort(-counts, kind="stable")[:_STRETCHES]:
        if counts[index] >= _FEWEST_BARS:
            start, end = stretches[index : index + 2]
            rows = start + np.flatnonzero(known[start:end])[-_BARS:]
            yield slice(rows[0], min(rows[-1] + _BARS, end))


def _lead(values: Floats, series: Floats, horizons: tuple[int, ...], tolerance: float) -> int:
    """The k for which `values` follows series[t + k], or the move to it; else 0."""
    earlier = _at(values, -1)
    forms = (values, values - earlier, ratio(values, earlier))
    for since, lead in _likely_spans(forms[:2], series - _at(series, -1), horizons):
        start, end = _at(series, since), _at(series, lead)
        pairs = [(form, move) for form in forms for move in (ratio(end, start), end - start)]
        for form, later in (*pairs, (values, end)):
            # It must know the last step: a slow series is in nearly the same order a bar earlier.
            before = _at(later, -1)
            known = np.isfinite(form) & np.isfinite(later) & np.isfinite(before)
            miss, chance = (_displacement(form[known], each[known]) for each in (later, before))
            if np.count_nonzero(chance) >= _FEWEST_BARS and miss.sum() < tolerance * chance.sum():
                return lead
    return 0


def _likely_spans(
    forms: tuple[Floats, ...], change: Floats, horizons: tuple[int, ...]
) -> list[tuple[int, int]]:
    """The (first, last) bars of the moves worth testing, counted from the current one.

    From one bar to the next, a move over a span gains its last change and loses its first. So
    those two stand out in the cross-correlation, however far ahead they lie.
    """
    n = len(change)
    lags = np.arange(-(n // 2), n // 2 + 1)
    spectrum = np.fft.rfft(_scores(change), 2 * n)
    spans = set()
    for form in forms:
        scores = _scores(form)
        products = np.fft.irfft(np.fft.rfft(scores, 2 * n).conj() * spectrum)[lags]
        strength = np.abs(products) / max(np.count_nonzero(scores), 1)
        lead = int(np.argmax(strength * (lags > 0)))
        if strength[lead] > 0.25 and lags[lead] > 0:
            first, last = sorted(lags[np.argsort(strength)[-2:]].tolist())
            ahead = int(lags[lead])
            spans |= {(first, last), (ahead - 1, ahead), (0, ahead)}
            spans |= {(0, horizon) for horizon in (1, *horizons[:8])}
    return sorted(span for span in spans if span[1] > 0)


def _at(values: Floats, ahead: int) -> Floats:
    rows = np.arange(len(values)) + ahead
    return np.where((rows >= 0) & (rows < len(values)), values.take(rows, mode="clip"), np.nan)


def _ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, side="right")) / 2


def _scores(values: Floats) -> Floats:
    """Standardised ranks, and 0 where the value is unknown."""
    known, scores = np.isfinite(values), np.zeros(len(values))
    if known.any() and (ranks := _ranks(values[known])).std():
        scores[known] = (ranks - ranks.mean()) / ranks.std()
    return scores


def _displacement(values: Floats, key: Floats) -> Floats:
    """How far each value's rank is out of place, up or down, once they are sorted by `key`."""
    shuffled = np.random.default_rng(0).permutation(len(key))  # or ties would follow time
    ranks = _ranks(values)[shuffled[np.argsort(key[shuffled])]]
    ordered = np.sort(ranks)
    return min(np.abs(ranks - ordered), np.abs(ranks - ordered[::-1]), key=np.sum)
