"""The skill that a user could have had, choosing at each fold from what was known by then.

choice[f] = the candidate with the highest skill before fold f

That skill counts the earlier points whose targets were known at the fold's first bar.
"""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.stats.inputs import Losses
from walkfold.engine.stats.skill import defined, hardest, skill


@dataclass(frozen=True)
class Choice:
    fold: int
    candidate: str
    # On this fold, against naive.
    skill: float | None


@dataclass(frozen=True)
class SelectionRecord:
    """Skills are over all folds that have a choice."""

    skill: float | None
    # Against the drift baseline that is hardest to beat.
    skill_vs_drift: float | None
    # The first fold has no past, and so no choice.
    choices: tuple[Choice, ...]


def follow_the_leader(losses: Losses, naive: str, drifts: tuple[str, ...]) -> SelectionRecord:
    """Chooses among the candidates that are not baselines; the first listed wins a tie."""
    trials = [i for i, name in enumerate(losses.candidates) if name not in (naive, *drifts)]
    starts = np.flatnonzero(np.diff(losses.fold)) + 1
    if not trials or not len(starts):
        return SelectionRecord(None, None, ())
    (naive_row,), drift_rows = losses.rows((naive,)), losses.rows(drifts)

    # Candidate × fold × horizon, from the second fold on.
    past, within = np.empty((2, len(losses.candidates), len(starts), len(losses.horizons)))
    with np.errstate(over="ignore"):
        for column, known in enumerate(losses.known(naive)):
            loss = np.where(known, losses.loss[:, column], 0.0)
            within[..., column] = np.add.reduceat(loss, starts, axis=1)
            matured = starts - losses.overlap(losses.horizons[column])
            past[..., column] = np.where(matured >= 0, loss.cumsum(axis=1)[:, matured.clip(0)], 0)

    fixed = losses.fixed_origin
    record = np.nan_to_num(skill(past[trials], past[naive_row], fixed), nan=-np.inf)
    folds = np.flatnonzero(np.isfinite(record).any(axis=0))
    chosen = np.array(trials)[record.argmax(axis=0)[folds]]
    had, within = within[chosen, folds], within[:, folds]
    choices = tuple(
        Choice(int(losses.fold[starts[fold]]), losses.candidates[row], defined(own))
        for fold, row, own in zip(folds, chosen, skill(had, within[naive_row], fixed), strict=True)
    )
    total, totals = had.sum(axis=0), within.sum(axis=1)
    drift = totals[hardest(losses.totals, drift_rows or [naive_row]), np.arange(len(total))]
    vs_naive, vs_drift = (defined(skill(total, base, fixed)) for base in (totals[naive_row], drift))
    return SelectionRecord(vs_naive, vs_drift, choices)
