"""Expands each model's grid, search and repeats into candidates with readable ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from walkfold.engine.digests import as_json, key_of
from walkfold.engine.models.baselines import Baseline
from walkfold.engine.models.learner import Learner
from walkfold.engine.targets.kinds import Target
from walkfold.experiment.spec import Experiment

MAX_CANDIDATES = 10_000
NAIVE, DRIFT, MEAN = "naive", "drift", "mean"
RESIDUAL = "residual."


@dataclass(frozen=True, eq=False)
class Candidate:
    id: str
    model: str
    learner: Learner
    # Hashes all that decides its results other than the rows, and so not its name.
    key: int
    params: Mapping[str, Any] = field(default_factory=dict)
    family: str = ""  # its id without the seed
    seed: int = 0
    # Candidates with one `shares` differ only in their number of trees, and can share a fit.
    shares: int | None = None

    @property
    def baseline(self) -> bool:
        return isinstance(self.learner, Baseline)

    @property
    def pooled(self) -> bool:
        return self.learner.pooled


def baselines(spec: Experiment, target: Target) -> list[Candidate]:
    """What a model knows with no feature at all, and must beat.

    A model of a level knows its training mean, which beats the last value if the level is noise.
    A pooled model knows the panel's mean, which can beat each symbol's own.
    """
    names = {NAIVE: NAIVE, DRIFT: DRIFT}
    if target.is_level:
        names[MEAN] = MEAN
        while any(model.label == names[MEAN] for model in spec.models):
            names[MEAN] = f"training_{names[MEAN]}"
    found = []
    for kind, name in names.items():
        pools = kind != NAIVE and any(model.pooled for model in spec.models)
        for params in [{}, {"pooled": True}] if pools else [{}]:
            learner, own = Baseline(name=kind, pooled=bool(params)), candidate_id(name, params)
            found.append(Candidate(own, name, learner, key_of(kind, params), params))
    return found


def candidate_id(model: str, varied: Mapping[str, Any]) -> str:
    """Such as `enet(alpha=0.01,l1_ratio=0.9)`."""
    shown = ",".join(f"{name}={_show(varied[name])}" for name in sorted(varied))
    return f"{model}({shown})" if shown else model


def _show(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value, separators=(",", ":"))
