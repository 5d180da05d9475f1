"""What a model forecasts."""

from abc import ABC, abstractmethod

import numpy as np

from walkfold.engine.arrays import Floats, ratio
from walkfold.engine.errors import WalkfoldError


class Target(ABC):
    """A function of a bar's close and of a later one, which is known when that later one is."""

    name = "custom"
    # Naive forecasts a level to stay as it is, and any other target to be 0.
    is_level = False
    needs_positive = True  # a close at or below zero gives no value
    has_close = True  # whether `to_close` is defined
    is_logarithm = False

    @property
    def key(self) -> str:
        """Changes whenever its values could."""
        return self.name

    @abstractmethod
    def value(self, forward: Floats, now: Floats) -> Floats:
        """Row by row, from the close `horizon` bars later and the bar's own. NaN is unknown."""

    def of_forecast(self, forward: Floats, now: Floats) -> Floats:
        """As `value`, for a close that a forecaster expects."""
        return self.value(forward, now)

    def to_close(self, change: Floats, now: Floats) -> Floats:
        """The close that a change over the naive forecast stands for."""
        raise NotImplementedError

    def require_close(self, what: str) -> None:
        if not self.has_close:
            raise WalkfoldError(
                f"{what} needs a price, and `target.custom` has no way back to one. Give its "
                "class `to_close(change, now)`."
            )

    def per_close(self, forward: Floats, now: Floats) -> Floats:
        """What turns an error into a share of the forward close, for MAPE."""
        return np.full(len(now), np.nan)


class Close(Target):
    name, is_level, needs_positive = "close", True, False

    def value(self, forward: Floats, now: Floats) -> Floats:
        return forward

    def to_close(self, change: Floats, now: Floats) -> Floats:
        return now + change

    def per_close(self, forward: Floats, now: Floats) -> Floats:
        return np.abs(1 / forward)


class Return(Target):
    name = "return"

    def value(self, forward: Floats, now: Floats) -> Floats:
        return ratio(forward, now) - 1

    def of_forecast(self, forward: Floats, now: Floats) -> Floats:
        return forward / now - 1  # a forecast below zero is bad, but not unknown

    def to_close(self, change: Floats, now: Floats) -> Floats:
        return now * (1 + change)

    def per_close(self, forward: Floats, now: Floats) -> Floats:
        return np.abs(now / forward)


class LogReturn(Target):
    name, is_logarithm = "log_return", True

    def value(self, forward: Floats, now: Floats) -> Floats:
        return np.log(ratio(forward, now))

    def to_close(self, change: Floats, now: Floats) -> Floats:
        return now * np.exp(change)


TARGETS: dict[str, Target] = {kind.name: kind() for kind in (Return, LogReturn, Close)}
