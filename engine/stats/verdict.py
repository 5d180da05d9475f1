"""Does the best candidate beat the baselines by more than the luck of the search?"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.stats.bootstrap import corrected_p_values, random_signs
from walkfold.engine.stats.inputs import Losses

Label = Literal["predictive", "drift only", "no evidence"]
STRONGEST_FIRST: tuple[Label, ...] = ("predictive", "drift only", "no evidence")

LEVEL = 0.05
OVERLAPS_PER_BLOCK = 3
# Eight blocks have 256 patterns of signs. Fewer could hardly reach LEVEL after any correction.
FEWEST_BLOCKS = 8
# Horizons share their blocks while that leaves this many: more add little power.
ENOUGH_BLOCKS = 32
MOST_BLOCKS = 64


@dataclass(frozen=True)
class HorizonVerdict:
    """The best candidate at one horizon. Every p is corrected across candidates and horizons."""

    horizon: int
    verdict: Label
    sentence: str
    # Points with a known target, and the blocks they were cut into: 0 if there was no test.
    points: int
    blocks: int = 0
    p_vs_naive: float | None = None
    # Against the drift baseline that is hardest to beat, as is `skill_vs_drift`.
    p_vs_drift: float | None = None
    p_drift_vs_naive: float | None = None
    skill: float | None = None
    skill_vs_drift: float | None = None
    # Another candidate that beats every baseline here, when the best one does not.
    challenger: str | None = None


@dataclass(frozen=True)
class Verdict:
    """The strongest of the horizons' verdicts, with that horizon's p-values."""

    candidate: str | None
    verdict: Label
    sentence: str
    horizon: int | None
    p_vs_naive: float | None
    p_vs_drift: float | None
    # The candidates corrected for, baselines aside.
    trials: int
    by_horizon: tuple[HorizonVerdict, ...]


@dataclass(frozen=True, eq=False)
class _Evidence:
    """One horizon's test, with one entry per candidate in each array."""

    sums: Floats
    p_vs_naive: Floats
    p_vs_drift: Floats


def judge(
    losses: Losses, best: str | None, naive: str, drifts: tuple[str, ...], seed: int = 0
) -> Verdict:
    """`predictive` if, at some horizon, `best` beats `naive` and each of `drifts`.

    Every other candidate in `losses` counts as a trial. `best` is None if no model has a rank.
    """
    known = losses.known(naive)
    points: list[int] = known.sum(axis=1).tolist()
    (naive_row,), drift_rows = losses.rows((naive,)), losses.rows(drifts)
    trials = [i for i, name in enumerate(losses.candidates) if name not in (naive, *drifts)]

    sums = {
        column: losses.block_sums(column, known[column], blocks)
        for column, blocks in _blocks(losses, points).items()
    }
    sums = {column: each for column, each in sums.items() if each[naive_row].any()}
    # Targets that reach into the next block hide variance from the bootstrap. Overlap alone would
    # hide a third of their share; on random walks, only the whole share keeps errors to LEVEL.
    crossing = [
        (losses.overlap(losses.horizons[column]) - 1) * each.shape[1] / points[column]
        for column, each in sums.items()
    ]
    evidence = _test(sums, np.array(crossing), naive_row, drift_rows, trials, seed) if sums else {}
    by_horizon = tuple(
        _tested(losses, horizon, n, evidence[column], best, naive_row, drift_rows, trials)
        if column in evidence
        else _untested(losses, horizon, n)
        for column, (horizon, n) in enumerate(zip(losses.horizons, points, strict=True))
    )
    return _overall(by_horizon, best, len(trials))


def _points_needed(losses: Losses, horizon: int) -> int:
    return FEWEST_BLOCKS * OVERLAPS_PER_BLOCK * losses.overlap(horizon)


def _blocks(losses: Losses, points: list[int]) -> dict[int, int]:
    """The number of blocks for each horizon's column, if it has enough data for a test.

    Shared blocks let the bootstrap see how alike the horizons are, which eases the correction. But
    a long horizon's few blocks would rob a short one of its power.
    """
    room = {
        column: n // (OVERLAPS_PER_BLOCK * losses.overlap(horizon))
        for column, (horizon, n) in enumerate(zip(losses.horizons, points, strict=True))
        if n >= _points_needed(losses, horizon)
    }
    shared = max(ENOUGH_BLOCKS, min([MOST_BLOCKS, *room.values()]))
    return {column: min(blocks, shared) for column, blocks in room.items()}


def _test(
    sums: dict[int, Floats],
    hidden: Floats,
    naive: int,
    drifts: list[int],
    trials: list[int],
    seed: int,
) -> dict[int, _Evidence]:
    tables = list(sums.values())
    signs = random_signs(max(table.shape[1] for table in tables), seed)

    def against(baseline: int, rivals: list[int]) -> Floats:
        p = np.ones((len(tables), len(tables[0])))
        p[:, rivals] = corrected_p_values(
            [table[baseline] for table in tables],
            [table[rivals] for table in tables],
            hidden,
            signs,
        )
        return p

    # Drift is one more try at beating naive, so that `drift only` keeps the same error rate.
    vs_naive = against(naive, trials + drifts)
    # A claim to beat all baselines is as weak as its weakest part, and needs no more correction.
    vs_drift = np.max([against(drift, trials) for drift in drifts] or [vs_naive], axis=0)
    return {column: _Evidence(tables[i], vs_naive[i], vs_drift[i]) for i, column in enumerate(sums)}


def _untested(losses: Losses, horizon: int, points: int) -> HorizonVerdict:
    needed, size = _points_needed(losses, horizon), losses.bars_per_point
    why = (
        f"a test needs {needed * size:,} test timestamps with a known target, and has "
        f"{points * size:,}"
        if points < needed
        else "the naive forecast makes no error, so there is nothing to beat"
    )
    return HorizonVerdict(horizon, "no evidence", f"At horizon {horizon}, {why}.", points)


def _tested(
    losses: Losses,
    horizon: int,
    points: int,
    evidence: _Evidence,
    best: str | None,
    naive: int,
    drifts: list[int],
    trials: list[int],
) -> HorizonVerdict:
    p_drift = float(evidence.p_vs_naive[drifts].min()) if drifts else None
    label: Label = "drift only" if p_drift is not None and p_drift <= LEVEL else "no evidence"
    blocks = evidence.sums.shape[1]
    found = HorizonVerdict(horizon, label, "", points, blocks, p_drift_vs_naive=p_drift)
    if best is not None:
        row = losses.candidates.index(best)
        weakest = np.maximum(evidence.p_vs_naive, evidence.p_vs_drift)
        strongest = min(trials, key=weakest.tolist().__getitem__, default=row)
        if weakest[row] <= LEVEL:
            label = "predictive"
        elif evidence.p_vs_naive[row] <= LEVEL:
            label = "drift only"
        with np.errstate(over="ignore"):
            total = evidence.sums.sum(axis=1)
        challenged = weakest[strongest] <= LEVEL < weakest[row]
        found = replace(
            found,
            verdict=label,
            p_vs_naive=float(evidence.p_vs_naive[row]),
            p_vs_drift=float(evidence.p_vs_drift[row]),
            skill=_skill(total[row], total[naive]),
            skill_vs_drift=_skill(total[row], total[drifts or [naive]].min()),
            challenger=losses.candidates[strongest] if challenged else None,
        )
    return replace(found, sentence=_explain(found, best, len(trials), len(losses.horizons)))


def _skill(loss: float, baseline: float) -> float | None:
    return 1 - float(loss) / float(baseline) if baseline > 0 and np.isfinite(loss) else None


def _explain(found: HorizonVerdict, best: str | None, trials: int, horizons: int) -> str:
    if best is None:
        text = f"No model finished, so at horizon {found.horizon} only the baselines are compared."
    else:
        claim = "beats both naive and drift"
        if found.verdict != "predictive":
            beats = [p is not None and p <= LEVEL for p in (found.p_vs_naive, found.p_vs_drift)]
            claim = (
                "beats naive but is not shown to beat drift"
                if beats[0]
                else "beats drift but is not shown to beat naive"
                if beats[1]
                else "is not shown to beat naive or drift"
            )
        text = (
            f"At horizon {found.horizon}, {best} {claim}: its skill is "
            f"{_percent(found.skill)} against naive (p = {found.p_vs_naive:.2g}) and "
            f"{_percent(found.skill_vs_drift)} against drift (p = {found.p_vs_drift:.2g})."
        )
    if found.verdict != "predictive" and (p := found.p_drift_vs_naive) is not None:
        if p <= LEVEL:
            text += f" Drift alone beats naive (p = {p:.2g})."
        elif best is None:
            text += f" Drift is not shown to beat naive (p = {p:.2g})."
    tried = f"{trials:,} candidate{'' if trials == 1 else 's'}"
    across = f" and across the {horizons} horizons" if horizons > 1 else ""
    return f"{text} The p-values are corrected for the {tried} tried{across}."


def _percent(skill: float | None) -> str:
    if skill is None:
        return "undefined"
    # A heavily shrunk model can win by a hair, which must not print as zero.
    return f"{skill:+.4%}" if abs(skill) < 1e-4 else f"{skill:+.2%}"


def _strength(found: HorizonVerdict) -> tuple[int, float, float]:
    weakest = max(found.p_vs_naive or 1, found.p_vs_drift or 1)
    return STRONGEST_FIRST.index(found.verdict), weakest, -(found.skill or 0)


def _overall(by_horizon: tuple[HorizonVerdict, ...], best: str | None, trials: int) -> Verdict:
    tested = [found for found in by_horizon if found.blocks]
    if not tested:
        why = min(by_horizon, key=lambda found: found.horizon).sentence
        sentence = f"There is too little data to judge. {why}"
        return Verdict(best, "no evidence", sentence, None, None, None, trials, by_horizon)

    lead = min(tested, key=_strength)
    parts = [lead.sentence]
    if len(tested) > 1 and lead.verdict == "predictive":
        wins = [found for found in tested if found.verdict == "predictive"]
        parts.append(f"It is predictive at {_horizons(wins)}.")
    elif len(tested) > 1:
        parts.append("No other horizon has stronger evidence.")
    if lead.verdict != "predictive" and (other := next((f for f in tested if f.challenger), None)):
        parts.append(
            f"A candidate that ranks lower, {other.challenger}, does beat both baselines at "
            f"horizon {other.horizon}: try a run with that horizon alone."
        )
    if untested := [found for found in by_horizon if not found.blocks]:
        parts.append(f"There is too little data to test {_horizons(untested)}.")
    sentence, p_values = " ".join(parts), (lead.p_vs_naive, lead.p_vs_drift)
    return Verdict(best, lead.verdict, sentence, lead.horizon, *p_values, trials, by_horizon)


def _horizons(verdicts: list[HorizonVerdict]) -> str:
    names = ", ".join(str(found.horizon) for found in verdicts)
    return f"horizon{'s' if len(verdicts) > 1 else ''} {names}"
