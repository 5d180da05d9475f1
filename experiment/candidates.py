"""Expands each model's grid, search and repeats into candidates with readable ids."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import exp, floor, log, prod
from random import Random
from typing import Any, Literal

from walkfold.engine.digests import as_json
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.penalty import Penalty, default_grid
from walkfold.engine.models.recipe import Stage
from walkfold.experiment.spec import Experiment, Model, Range

MAX_CANDIDATES = 10_000
NAIVE, DRIFT, MEAN = "naive", "drift", "mean"
RESIDUAL = "residual."

Method = Literal["naive", "drift", "mean", "tuned", "regressor", "forecaster"]


@dataclass(frozen=True, eq=False)
class Candidate:
    id: str
    model: str
    method: Method
    params: Mapping[str, Any] = field(default_factory=dict)
    # Hashes all that decides its results other than the rows, and so not its name.
    key: int = 0
    design: int | None = None
    scale: bool = True
    pooled: bool = False
    seed: int = 0
    family: str = ""  # its id without the seed
    penalty: Penalty | None = None
    stage: Stage | None = None
    residual: Stage | None = None
    residual_lags: tuple[int, ...] | None = None
    # Candidates with one `shares` differ only in their number of trees, and can share a fit.
    shares: int | None = None
    trees: int = 0
    train_scores: bool = True

    @property
    def baseline(self) -> bool:
        return self.method in ("naive", "drift", "mean")


def baselines(spec: Experiment) -> list[Candidate]:
    """What a model knows with no feature at all, and must beat.

    A model of a level knows its training mean, which beats the last value if the level is noise.
    A pooled model knows the panel's mean, which can beat each symbol's own.
    """
    means: dict[str, Method] = {DRIFT: "drift"}
    if spec.target.kind == "close":
        name = MEAN
        while any(model.label == name for model in spec.models):
            name = f"training_{name}"
        means[name] = "mean"
    found = [Candidate(NAIVE, NAIVE, "naive")]
    for name, method in means.items():
        found.append(Candidate(name, name, method))
        if any(model.pooled for model in spec.models):
            params = {"pooled": True}
            found.append(Candidate(candidate_id(name, params), name, method, params, pooled=True))
    return found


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


def candidate_id(model: str, varied: Mapping[str, Any]) -> str:
    """Such as `enet(alpha=0.01,l1_ratio=0.9)`."""
    shown = ",".join(f"{name}={_show(varied[name])}" for name in sorted(varied))
    return f"{model}({shown})" if shown else model


def _show(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value, separators=(",", ":"))
