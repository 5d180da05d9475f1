"""The skill that a user could have had, choosing at each fold from what was known by then.

choice[f] = argmin over c of the mean over horizons of Σ loss[c] / Σ loss[naive]

The sums run over earlier points whose targets were known at the fold's first bar.
"""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.stats.inputs import Losses


@dataclass(frozen=True)
class Choice:
    fold: int
    candidate: str
    # On this fold, against naive.
    skill: float | None


@dataclass(frozen=True)
class Selection:
    """Skills are over all folds that have a choice, and average the horizons equally."""

    skill: float | None
    # Against the drift baseline that is hardest to beat.
    skill_vs_drift: float | None
    # The first fold has no past, and so no choice.
    choices: tuple[Choice, ...]


def follow_the_leader(losses: Losses, naive: str, drifts: tuple[str, ...]) -> Selection:
    """Chooses among the candidates that are not baselines; the first listed wins a tie."""
    trials = [i for i, name in enumerate(losses.candidates) if name not in (naive, *drifts)]
    starts = np.flatnonzero(np.diff(losses.fold)) + 1
    if not trials or not len(starts):
        return Selection(None, None, ())
    (naive_row,), drift_rows = losses.rows((naive,)), losses.rows(drifts)

    # Candidate × horizon × fold, from the second fold on.
    past, within = np.empty((2, *losses.loss.shape[:2], len(starts)))
    with np.errstate(over="ignore"):
        for column, known in enumerate(losses.known(naive)):
            loss = np.where(known, losses.loss[:, column], 0.0)
            within[:, column] = np.add.reduceat(loss, starts, axis=1)
            matured = starts - losses.overlap(losses.horizons[column])
            past[:, column] = np.where(matured >= 0, loss.cumsum(axis=1)[:, matured.clip(0)], 0)

    record = _relative(past[trials], past[naive_row])
    folds = np.flatnonzero(np.isfinite(record).any(axis=0))
    chosen = np.array(trials)[record.argmin(axis=0)[folds]]
    had, within = within[chosen, :, folds].T, within[:, :, folds]
    choices = tuple(
        Choice(int(losses.fold[starts[fold]]), losses.candidates[row], _skill(ratio))
        for fold, row, ratio in zip(folds, chosen, _relative(had, within[naive_row]), strict=True)
    )
    baselines = within[[naive_row, *drift_rows]].sum(axis=2, keepdims=True)
    ratios = _relative(had.sum(axis=1, keepdims=True), baselines)[:, 0]
    return Selection(_skill(ratios[0]), _skill(ratios[1:].max()) if drifts else None, choices)


def _relative(loss: Floats, baseline: Floats) -> Floats:
    """The ratio's mean over the horizons (axis -2) that have one; infinite if none has."""
    defined = baseline > 0
    with np.errstate(all="ignore"):
        mean = np.where(defined, loss / baseline, 0).sum(axis=-2) / defined.sum(axis=-2)
    return np.where(np.isnan(mean), np.inf, mean)


def _skill(ratio: float) -> float | None:
    return 1 - float(ratio) if np.isfinite(ratio) else None
