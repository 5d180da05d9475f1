"""What every kind of model is to the rest of walkfold."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import cloudpickle

from walkfold.engine.arrays import Floats, Singles
from walkfold.engine.models.recipe import Recipe

if TYPE_CHECKING:
    from walkfold.engine.models.moments import MomentCarrier
    from walkfold.engine.rows import Rows

# By design, what one fold hands on to the next.
Carriers = dict[int, "MomentCarrier"]


class Fitted(ABC):
    """One model for each symbol that it was fitted on, in their order, or one for the pool."""

    train_sse: Floats  # symbol × horizon
    weights: Floats | Singles | None = None  # model × horizon × feature; NaN for one left out
    weight_kind: str | None = None  # "coefficient" or "importance"

    @abstractmethod
    def predict(self, rows: "Rows") -> Floats:
        """The forecasts less the naive ones: each symbol's horizon × row block, flat."""

    def dump(self) -> list[bytes]:
        """Each model, as `Learner.load` takes it."""
        return [cloudpickle.dumps(self)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner(ABC):
    design: int | None = None  # of its features, among the problem's
    pooled: bool = False

    # A fit that costs less than its storing is not stored.
    is_stored: ClassVar[bool] = True

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        """With any, it runs in a worker process, and is given one symbol or pool at a time."""
        return ()

    @property
    def follows(self) -> bool:
        """Whether it also reads the bars between its rows."""
        return False

    @property
    def size(self) -> int:
        """Of learners that can share a fit, the largest makes it."""
        return 0

    def prepare(self, train: "Rows", test: "Rows", carriers: Carriers) -> None:  # noqa: B027
        """Adds to the rows' `prepared` what it shares with a fold's other learners."""

    @abstractmethod
    def fit(self, rows: "Rows") -> Fitted: ...

    def fit_with(self, rows: "Rows", smaller: Sequence[Self]) -> list[Fitted]:
        """Its own fit, and then those of the `smaller` learners that can share it."""
        return [each.fit(rows) for each in (self, *smaller)]

    def load(self, models: Sequence[bytes], rows: "Rows") -> Fitted:
        """The fit on these rows, from what `Fitted.dump` gave."""
        [model] = models
        fitted: Fitted = cloudpickle.loads(model)
        return fitted
