"""What fitting a candidate on a fold gives, whichever way it was fitted."""

from dataclasses import dataclass

from walkfold.engine.arrays import Floats, Singles


@dataclass(frozen=True, eq=False)
class Fit:
    """Of some symbols, in their order."""

    change: Floats  # the forecast less the naive one: each symbol's horizon × row block, flat
    train_sse: Floats  # symbol × horizon
    weights: Floats | Singles | None = None  # symbol × horizon × feature; NaN for one left out
    weight_kind: str | None = None  # "coefficient" or "importance"
