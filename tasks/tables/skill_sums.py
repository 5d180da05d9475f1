"""Every candidate's skill, from the sums that a run's cells keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.splits.fold import Fold
from walkfold.engine.stats.skill import hardest, skill
from walkfold.experiment.candidates import Candidate
from walkfold.storage import columns
from walkfold.storage.record import Record

Skills = dict[str, float]


@dataclass(frozen=True, eq=False)
class SkillSums:
    """Squared errors, with the horizon as last axis. The baselines come first, naive leading."""

    candidates: Sequence[Candidate]
    folds: list[int]
    # Fold × candidate, weighted.
    own: Floats
    # Fold × candidate × baseline, weighted, on the cells that the candidate has done.
    baselines: Floats
    # Candidate × symbol. A symbol alone needs no weight.
    by_symbol: Floats
    fixed_origin: bool

    @classmethod
    def read(
        cls,
        record: Record,
        parts: Mapping[int, str],
        folds: Sequence[Fold],
        candidates: Sequence[Candidate],
        fixed_origin: bool,
    ) -> "SkillSums":
        count = sum(candidate.baseline for candidate in candidates)
        horizons = max(len(fold.horizons) for fold in folds)
        own = np.zeros((len(folds), len(candidates), horizons))
        baselines = np.zeros((len(folds), len(candidates), count, horizons))
        by_symbol = np.zeros((len(candidates), len(folds[0].entered), horizons))
        for i, fold in enumerate(folds):
            weights = stored_weights(record, parts[fold.number])
            cells = record.get(f"cells-{parts[fold.number]}", ["sse"])
            sse = columns.from_lists(cells["sse"])[0].reshape(-1, *weights.shape)
            done, steps = ~np.isnan(sse), slice(len(fold.horizons))
            sse = np.where(done, sse, 0)
            own[i, :, steps] = np.einsum("csh,sh->ch", sse, weights)
            baselines[i, ..., steps] = np.einsum("csh,bsh->cbh", done, sse[:count] * weights)
            by_symbol[..., steps] += sse
        numbers = [fold.number for fold in folds]
        return cls(candidates, numbers, own, baselines, by_symbol, fixed_origin)

    def overall(self) -> dict[str, Skills]:
        skills = self.skills(self.own.sum(axis=0), self.baselines.sum(axis=0))
        return {c.id: each for c, each in zip(self.candidates, skills, strict=True)}

    def by_fold(self) -> dict[tuple[int, str], Skills]:
        return {
            (fold, candidate.id): each
            for fold, own, baselines in zip(self.folds, self.own, self.baselines, strict=True)
            for candidate, each in zip(self.candidates, self.skills(own, baselines), strict=True)
        }

    def of_symbols(self, candidate: Candidate) -> list[Skills]:
        baselines = self.by_symbol[: self.baselines.shape[2]].swapaxes(0, 1)
        return self.skills(self.by_symbol[self.candidates.index(candidate)], baselines)

    def skills(self, own: Floats, baselines: Floats) -> list[Skills]:
        """For each row of `own`, against that row's baseline × horizon table."""
        drift = baselines[:, self._hardest, np.arange(own.shape[1])]
        pairs = (skill(own, each, self.fixed_origin).tolist() for each in (baselines[:, 0], drift))
        return [{"skill": a, "skill_vs_drift": b} for a, b in zip(*pairs, strict=True)]

    @property
    def _hardest(self) -> Ints:
        return hardest(self.own.sum(axis=0), list(range(1, self.baselines.shape[2])))


def stored_weights(record: Record, part: str) -> Floats:
    """Symbol × horizon."""
    table = record.get(f"skill_weights-{part}", ["weight"])
    weights: Floats = columns.from_lists(table["weight"])[0].reshape(len(table), -1)
    return weights
