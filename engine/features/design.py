"""A model's features, and where their values lie in the problem's matrix."""

from dataclasses import dataclass

from walkfold.engine.arrays import Floats, Ints


@dataclass(frozen=True)
class Feature:
    name: str
    window: int = 1  # bars of history that it spans, the current one included
    timed: bool = False  # evaluated at the target's time, so it differs by horizon
    category: bool = False
    target_lag: int | None = None
    pacf: int = 0  # the autocorrelation lag that lets it into a fold; 0 if it is always in


@dataclass(frozen=True, eq=False)
class Design:
    features: tuple[Feature, ...]
    # Block × feature: rows of the matrix. One block serves all horizons, unless a feature is
    # timed; then each horizon has its own.
    columns: Ints
    pacf_series: Floats | None = None
    pacf_threshold: float | None = None

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]
