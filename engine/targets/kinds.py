"""What a model forecasts."""

from abc import ABC, abstractmethod

import numpy as np

from walkfold.engine.arrays import Floats, ratio


class Target(ABC):
    """A function of a bar's close and of a later one, which is known when that later one is."""

    name: str
    # Naive forecasts a level to stay as it is, and any other target to be 0.
    is_level = False

    @property
    def key(self) -> str:
        """Changes whenever its values could."""
        return self.name

    @abstractmethod
    def value(self, forward: Floats, now: Floats) -> Floats: ...

    def of_forecast(self, forward: Floats, now: Floats) -> Floats:
        """As `value`, for a close that a forecaster expects."""
        return self.value(forward, now)

    @abstractmethod
    def to_close(self, change: Floats, now: Floats) -> Floats:
        """The close that a change over the naive forecast stands for."""


class Close(Target):
    name, is_level = "close", True

    def value(self, forward: Floats, now: Floats) -> Floats:
        return forward

    def to_close(self, change: Floats, now: Floats) -> Floats:
        return now + change


class Return(Target):
    name = "return"

    def value(self, forward: Floats, now: Floats) -> Floats:
        return ratio(forward, now) - 1

    def of_forecast(self, forward: Floats, now: Floats) -> Floats:
        return forward / now - 1  # a forecast below zero is bad, but not unknown

    def to_close(self, change: Floats, now: Floats) -> Floats:
        return now * (1 + change)


class LogReturn(Target):
    name = "log_return"

    def value(self, forward: Floats, now: Floats) -> Floats:
        return np.log(ratio(forward, now))

    def to_close(self, change: Floats, now: Floats) -> Floats:
        return now * np.exp(change)


TARGETS: dict[str, Target] = {kind.name: kind() for kind in (Return, LogReturn, Close)}
