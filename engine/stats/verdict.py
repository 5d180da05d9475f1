"""Does any candidate beat the baselines by more than the luck of the search?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from walkfold.engine.arrays import Bools, Floats
from walkfold.engine.stats.bootstrap import corrected_p_values, random_signs
from walkfold.engine.stats.inputs import Losses
from walkfold.engine.stats.skill import defined, hardest, skill

Label = Literal["predictive", "drift only", "suspect", "no evidence"]
STRONGEST_FIRST: tuple[Label, ...] = ("predictive", "drift only", "suspect", "no evidence")
POSITIVE = STRONGEST_FIRST[:2]

LEVEL = 0.05
OVERLAPS_PER_BLOCK = 3
# Eight blocks have 256 patterns of signs. Fewer could hardly reach LEVEL after any correction.
FEWEST_BLOCKS = 8
# Horizons share their blocks while that leaves this many: more add little power.
ENOUGH_BLOCKS = 32
MOST_BLOCKS = 64


@dataclass(frozen=True)
class HorizonVerdict:
    """The named candidate at one horizon. Every p is corrected across candidates and horizons."""

    horizon: int
    verdict: Label
    sentence: str
    # Points with a known target, and the blocks they were cut into: 0 if there was no test.
    points: int
    blocks: int = 0
    p_vs_naive: float | None = None
    # Against the drift baseline that is hardest to beat, as is `skill_vs_drift`.
    p_vs_drift: float | None = None
    skill: float | None = None
    skill_vs_drift: float | None = None
    # Another candidate that beats every baseline here, when the named one does not.
    challenger: str | None = None
    # Of any candidate, over the hardest of all baselines.
    highest_skill: float = 0.0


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


Judged = TypeVar("Judged", Verdict, HorizonVerdict)


@dataclass(frozen=True)
class Check:
    """One row of `checks`. If it fails, every positive verdict becomes `label`."""

    name: str
    passed: bool
    detail: str
    # Horizons whose own verdict fails it, though the run's passes.
    doubted: tuple[int, ...] = ()
    label: Label = "suspect"


@dataclass(frozen=True, eq=False)
class _Evidence:
    """One horizon's test, with one entry per candidate in each array."""

    blocks: int
    p_vs_naive: Floats
    p_vs_drift: Floats

    @property
    def beats_all(self) -> Bools:
        return np.maximum(self.p_vs_naive, self.p_vs_drift) <= LEVEL


@dataclass(frozen=True, eq=False)
class _Candidates:
    """The candidates, as rows of `losses`."""

    losses: Losses
    naive: int
    drifts: list[int]
    means: list[int]
    trials: list[int]
    # Over all horizons, as on the leaderboard.
    skills: Floats

    def hardest(self, column: int) -> int:
        return int(hardest(self.losses.totals, self.drifts or [self.naive])[column])

    def skill(self, row: int, baseline: int, column: int) -> float | None:
        totals = self.losses.totals[:, [column]]
        return defined(skill(totals[row], totals[baseline]))

    def most_skilled(self, rows: list[int], passing: Bools) -> int | None:
        """Of equals, the first by name: their order follows `rank_by`, which must not matter."""
        passed = sorted((r for r in rows if passing[r]), key=self.losses.candidates.__getitem__)
        return max(passed, key=self.skills.tolist().__getitem__, default=None)


def judge(
    losses: Losses,
    best: str | None,
    naive: str,
    drifts: tuple[str, ...],
    seed: int = 0,
    means: tuple[str, ...] = (),
) -> Verdict:
    """`predictive` if, at some horizon, any other candidate beats `naive` and each of `drifts`.

    The verdict names `best`, unless only others earn it. `best` is None if no model has a rank.
    `means` are those of `drifts` that forecast a level by its training mean.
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
    skills = skill(losses.totals, losses.totals[naive_row], losses.fixed_origin)
    candidates = _Candidates(losses, naive_row, drift_rows, losses.rows(means), trials, skills)
    evidence = _test(sums, np.array(crossing), candidates, seed) if sums else {}
    named = None if best is None else losses.candidates.index(best)
    earned = np.zeros(len(losses.candidates), dtype=bool)
    for each in evidence.values():
        earned |= each.beats_all
    if named is not None and earned.any() and not earned[named]:
        named = candidates.most_skilled(trials, earned)
    by_horizon = []
    for column, (horizon, n) in enumerate(zip(losses.horizons, points, strict=True)):
        found = HorizonVerdict(horizon, "no evidence", _why_untested(losses, horizon, n), n)
        if named is not None:
            vs_naive = candidates.skill(named, naive_row, column)
            vs_drift = candidates.skill(named, candidates.hardest(column), column)
            found = replace(found, skill=vs_naive, skill_vs_drift=vs_drift)
        if column in evidence:
            found = _tested(found, candidates, column, evidence[column], named)
        by_horizon.append(found)
    name = None if named is None else losses.candidates[named]
    return _overall(tuple(by_horizon), name, len(trials))


def checked(verdict: Verdict, checks: Sequence[Check]) -> Verdict:
    """People and scripts act on the label alone, so a caveat beside it would not be enough."""
    failed = [check for check in checks if not check.passed]

    def withheld(found: Judged, causes: list[Check], lead: str) -> Judged:
        positive = found.verdict in POSITIVE
        claim = f"So it is not called `{found.verdict}`. " if positive else ""
        sentence = f"{lead} {claim}Taken at face value: {found.sentence}"
        label = causes[0].label if positive else found.verdict
        return replace(found, verdict=label, sentence=sentence)

    lead = " ".join(check.detail for check in failed)
    by_horizon = []
    for found in verdict.by_horizon:
        if failed:
            found = withheld(found, failed, lead)
        elif doubts := [check for check in checks if found.horizon in check.doubted]:
            found = withheld(found, doubts, f"This horizon fails the check `{doubts[0].name}`.")
        by_horizon.append(found)
    if failed:
        return replace(withheld(verdict, failed, lead), by_horizon=tuple(by_horizon))
    return _overall(tuple(by_horizon), verdict.candidate, verdict.trials)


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
    sums: dict[int, Floats], hidden: Floats, candidates: _Candidates, seed: int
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
        # A random walk must be lucky twice, against naive and drift. Noise as a level beats both
        # for nothing, so this one test would decide, and would use up all of LEVEL.
        return np.minimum(2 * p, 1) if baseline in candidates.means else p

    # Drift is one more try at beating naive, so that `drift only` keeps the same error rate.
    vs_naive = against(candidates.naive, candidates.trials + candidates.drifts)
    # A claim to beat all baselines is as weak as its weakest part, and needs no more correction.
    vs_drift = np.max(
        [against(drift, candidates.trials) for drift in candidates.drifts] or [vs_naive], axis=0
    )
    return {
        column: _Evidence(table.shape[1], vs_naive[i], vs_drift[i])
        for i, (column, table) in enumerate(sums.items())
    }


def _why_untested(losses: Losses, horizon: int, points: int) -> str:
    needed, size = _points_needed(losses, horizon), losses.bars_per_point
    why = (
        f"a test needs {needed * size:,} test timestamps with a known target, and has "
        f"{points * size:,}"
        if points < needed
        else "the naive forecast makes no error, so there is nothing to beat"
    )
    return f"At horizon {horizon}, {why}."


def _tested(
    found: HorizonVerdict,
    candidates: _Candidates,
    column: int,
    evidence: _Evidence,
    named: int | None,
) -> HorizonVerdict:
    names, beats_naive = candidates.losses.candidates, evidence.p_vs_naive <= LEVEL
    # A baseline that the leaderboard puts below naive is never said to beat it.
    drift = candidates.most_skilled(candidates.drifts, beats_naive & (candidates.skills > 0))
    earner = candidates.most_skilled(candidates.trials, evidence.beats_all)
    label: Label = "predictive"
    if earner is None:
        earner = candidates.most_skilled(candidates.trials, beats_naive)
        label = "no evidence" if earner is None and drift is None else "drift only"
    passing = evidence.beats_all if label == "predictive" else beats_naive

    sentences = [
        f"No model finished, so at horizon {found.horizon} only the baselines are compared."
    ]
    if named is not None:
        claim = _claim(candidates, column, evidence, named)
        sentences = [f"At horizon {found.horizon}, {claim}"]
        p_vs_naive, p_vs_drift = (
            float(evidence.p_vs_naive[named]),
            float(evidence.p_vs_drift[named]),
        )
        found = replace(found, p_vs_naive=p_vs_naive, p_vs_drift=p_vs_drift)
        if earner is not None and not passing[named]:
            sentences.append(f"But {_claim(candidates, column, evidence, earner)}")
            found = replace(found, challenger=names[earner] if label == "predictive" else None)
    if label != "predictive" and drift is not None:
        alone = "Drift" if names[drift] == "drift" else f"The baseline `{names[drift]}`"
        sentences.append(f"{alone} alone beats naive (p = {evidence.p_vs_naive[drift]:.2g}).")
    elif named is None:
        sentences.append("Drift is not shown to beat naive.")
    trials, horizons = len(candidates.trials), len(candidates.losses.horizons)
    tried = f"{trials:,} candidate{'' if trials == 1 else 's'}"
    across = f" and across the {horizons} horizons" if horizons > 1 else ""
    sentences.append(f"The p-values are corrected for the {tried} tried{across}.")
    totals = candidates.losses.totals[:, [column]]
    gains = skill(
        totals[candidates.trials], totals[[candidates.naive, *candidates.drifts]].min(axis=0)
    )
    return replace(
        found,
        verdict=label,
        sentence=" ".join(sentences),
        blocks=evidence.blocks,
        highest_skill=float(np.nanmax(gains, initial=0)),
    )


def _claim(candidates: _Candidates, column: int, evidence: _Evidence, row: int) -> str:
    names, baseline = candidates.losses.candidates, candidates.hardest(column)
    p_vs_naive, p_vs_drift = float(evidence.p_vs_naive[row]), float(evidence.p_vs_drift[row])
    drift = names[baseline] if candidates.drifts else "drift"
    claim = {
        (True, True): f"beats both naive and {drift}",
        (True, False): f"beats naive but is not shown to beat {drift}",
        (False, True): f"beats {drift} but is not shown to beat naive",
        (False, False): f"is not shown to beat naive or {drift}",
    }[p_vs_naive <= LEVEL, p_vs_drift <= LEVEL]
    vs_naive, vs_drift = (
        percent(candidates.skill(row, each, column)) for each in (candidates.naive, baseline)
    )
    return (
        f"{names[row]} {claim}: its skill is {vs_naive} against naive (p = {p_vs_naive:.2g}) and "
        f"{vs_drift} against {drift} (p = {p_vs_drift:.2g})."
    )


def percent(share: float | None) -> str:
    if share is None:
        return "undefined"
    # A heavily shrunk model can win by a hair, which must not print as zero.
    return f"{share:+.4%}" if abs(share) < 1e-4 else f"{share:+.2%}"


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
        parts.append("No other horizon has a stronger verdict.")
    if untested := [found for found in by_horizon if not found.blocks]:
        parts.append(f"There is too little data to test {_horizons(untested)}.")
    sentence, p_values = " ".join(parts), (lead.p_vs_naive, lead.p_vs_drift)
    return Verdict(best, lead.verdict, sentence, lead.horizon, *p_values, trials, by_horizon)


def _horizons(verdicts: list[HorizonVerdict]) -> str:
    names = ", ".join(str(found.horizon) for found in verdicts)
    return f"horizon{'s' if len(verdicts) > 1 else ''} {names}"
