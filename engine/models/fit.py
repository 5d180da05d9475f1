"""What fitting a candidate on a fold gives, whichever way it was fitted."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """Of some symbols, in their order."""

    change: Floats  # the forecast less the naive one: each symbol's horizon × row block, flat
    train_sse: Floats  # symbol × horizon
    weights: Floats | None = None  # symbol × horizon × feature; NaN for one left out
    weight_kind: str | None = None  # "coefficient" or "importance"

    @classmethod
    def joined(cls, fits: "list[Fit]") -> "Fit":
        weights = [fit.weights for fit in fits if fit.weights is not None]
        every = len(weights) == len(fits)
        return cls(
            np.concatenate([fit.change for fit in fits]),
            np.concatenate([fit.train_sse for fit in fits]),
            np.concatenate(weights) if every else None,
            fits[0].weight_kind if every else None,
        )
