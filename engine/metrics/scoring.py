"""The sums that every metric is made from. Sums add across folds, and metrics do not."""

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Singles
from walkfold.engine.jit import kernel
from walkfold.engine.outcome import Outcome, Prediction
from walkfold.engine.targets.truth import Truth


def score(truth: Truth, symbols: Ints, prediction: Prediction, outcome: Outcome) -> Bools:
    """Marks the symbols done in `outcome`, with their results. Gives whose forecasts are finite."""
    finite = np.empty(len(symbols), dtype=bool)
    _sums(
        truth.fold.test_offsets,
        symbols,
        truth.change,
        truth.per_close,
        truth.target.is_logarithm,
        prediction.change,
        np.ascontiguousarray(prediction.train_sse),
        outcome.sums,
        outcome.change,
        finite,
    )
    outcome.finish(symbols, prediction.weights, prediction.weight_kind)
    return finite


@kernel
def _sums(
    offsets: Ints,
    symbols: Ints,
    actual: Floats,
    per_close: Floats,
    logs: bool,
    predicted: Floats,
    train_sse: Floats,
    sums: Floats,
    stored: Singles,
    finite: Bools,
) -> None:
    """With e = p - a over the known a: Σe², Σ|e|, Σ|e|/close, Σp, Σp², Σpa, hits and calls."""
    horizons, at = sums.shape[2], 0
    for k, s in enumerate(symbols):
        n, wild = offsets[s + 1] - offsets[s], 0
        for h in range(horizons):
            first = offsets[s] * horizons + h * n
            own, scale, forecast, out = (
                actual[first:],
                per_close[first:],
                predicted[at:],
                stored[first:],
            )
            sse = sae = sape = sp = spp = spa = hits = calls = 0.0
            for i in range(n):
                out[i] = forecast[i]
                wild += not abs(forecast[i]) < 3e38
                known = own[i] == own[i]
                p, a = forecast[i] if known else 0.0, own[i] if known else 0.0
                sse += (p - a) * (p - a)
                sae += abs(p - a)
                sape += abs(p - a) * scale[i] if known else 0.0
                sp += p
                spp += p * p
                spa += p * a
                hits += 1.0 if p * a > 0 else 0.0
                calls += 1.0 if p * a != 0 else 0.0
            if logs:
                sape = 0.0
                for i in range(n):
                    sape += abs(np.expm1(forecast[i] - own[i])) if own[i] == own[i] else 0.0
            for j, total in enumerate((sse, sae, sape, sp, spp, spa, hits, calls, train_sse[k, h])):
                sums[j, s, h] = total
            at += n
        finite[k] = wild == 0
