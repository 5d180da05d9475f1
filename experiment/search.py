"""Which combinations of a model's parameters are tried."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import exp, floor, log, prod
from random import Random
from typing import Any, Protocol

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.penalty import default_grid
from walkfold.experiment.candidates import MAX_CANDIDATES, candidate_id
from walkfold.experiment.spec import Model, Range

Params = dict[str, Any]


class Search(Protocol):
    def propose(self, scores: Mapping[str, float]) -> Sequence[Params]:
        """The next round's parameters, given each earlier candidate's score. [] ends it."""


@dataclass(frozen=True)
class Grid(Search):
    """Every point of `grid` with every draw from `search`, in one round."""

    model: Model
    path: str
    seed: int
    place: str

    def propose(self, scores: Mapping[str, float]) -> Sequence[Params]:
        return [] if scores else combinations(self.model, self.path, self.seed, self.place)


def combinations(model: Model, path: str, seed: int, place: str) -> list[dict[str, Any]]:
    """The parameters that vary, for each of the model's candidates."""
    sampled = {name: values[0] for name, values in model.grid.items()} | model.search
    plain = model.residual is None and isinstance(model.estimator, str)
    grid = model.grid | (default_grid(path, model.params | sampled) if plain else {})
    size = prod(map(len, grid.values())) * (model.samples if model.search else 1) * model.repeats
    if size > MAX_CANDIDATES:
        raise WalkfoldError(
            f"{place}: `grid`, `samples` and `repeats` make {size:,} candidates, and the limit is "
            f"{MAX_CANDIDATES:,}. Thin the grid, or sample it with `search`."
        )
    varied = (
        dict(zip(grid, values, strict=True)) | drawn
        for values in product(*grid.values())
        for drawn in _draws(model, seed)
    )
    return list({candidate_id("", params): params for params in varied}.values())


def _draws(model: Model, seed: int) -> Iterator[dict[str, float]]:
    """Each parameter has its own stream, so more samples or ranges keep the earlier draws."""
    streams = {name: Random(f"{seed} {name}") for name in model.search}
    for _ in range(model.samples if model.search else 1):
        yield {name: _draw(bounds, streams[name].random()) for name, bounds in model.search.items()}


def _draw(bounds: Range, share: float) -> float:
    whole = isinstance(bounds.low, int) and isinstance(bounds.high, int)
    low, high = bounds.low, bounds.high + whole
    value = exp(log(low) + share * log(high / low)) if bounds.log else low + share * (high - low)
    rounded = floor(value) if whole else float(f"{value:.4g}")
    return min(max(rounded, bounds.low), bounds.high)
