"""The checks that a positive verdict must pass. Add one to `CHECKS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb

import numpy as np

from walkfold.engine.arrays import Bools, Ints
from walkfold.engine.bars import PRICES
from walkfold.engine.stats.hindsight import lead_on_prices, pattern_lag, wanders
from walkfold.engine.stats.verdict import POSITIVE, STRONGEST_FIRST, Check, Verdict
from walkfold.experiment.candidates import NAIVE
from walkfold.experiment.spec import Experiment
from walkfold.ingest.quality import doubtful_bars
from walkfold.storage.catalog import sql
from walkfold.tasks.tables.run_history import RunHistory

# A correlation of 0.45 between forecast and return. Markets give a few percent at the most.
MOST_SKILL = 0.2
# Forecasters and users' features state no window, so every row counts as reading this many bars.
LEAST_WINDOW = 22
# The chance below which wild moves are one-sided: four of four are.
ONE_SIDED = 0.1


@dataclass(eq=False)
class Case:
    """A verdict at face value, and what it was made from."""

    spec: Experiment
    history: RunHistory
    verdict: Verdict
    # The same test again, given horizon × bar marks of the rows to leave out.
    judge_without: Callable[[Bools], Verdict]

    @cached_property
    def target_is_price(self) -> bool:
        """A lone column of any kind may be stored as `close`, so that name is not enough."""
        panel = self.history.fold_set.problem.panel
        bars, named = panel.bars, panel.column in (*PRICES, "adj_close")
        if named and {"open", "high", "low"} & bars.numbers.keys():
            return True
        lag = pattern_lag(panel.series, bars.stretches)
        if named and not panel.target.is_level:
            return lag <= 1  # at a longer lag it has seasons, as sales and traffic do
        return not lag and wanders(panel.series, bars.stretches)


def run_checks(case: Case) -> list[Check]:
    """Hindsight is always checked. The others cost time, and can only doubt a positive verdict."""
    positive = case.verdict.verdict in POSITIVE
    checks = (check(case) for check in (CHECKS if positive else CHECKS[:1]))
    return [check for check in checks if check]


def _no_hindsight(case: Case) -> Check:
    """One-bar targets need no purge."""
    split = case.spec.split
    if split.trains_on_later_data:
        why = f"Scheme {split.scheme} trains on later data: no one could have had this."
    elif not split.purge and case.spec.target.horizons[-1] > 1:
        why = "The run is leaky: without the purge, training targets reach into the test windows."
    else:
        return Check("no_hindsight", True, "Every fit saw only what was known at the time.")
    return Check("no_hindsight", False, why, label="no evidence")


def _target_known_in_time(case: Case) -> Check | None:
    """Naive and the target's lags take its last value as known."""
    panel = case.history.fold_set.problem.panel
    prices = [name for name in ("close", *PRICES) if name in panel.bars.numbers]
    if panel.column in (*PRICES, "adj_close") or not prices:
        return None
    name = "target_known_in_time"
    found = lead_on_prices(panel.base, panel.bars.numbers[prices[0]], panel.bars.stretches)
    if not found:
        return Check(name, True, f"The last value of {panel.column!r} knows no later return.")
    lead, correlation = found
    detail = (
        f"The target {panel.column!r} is computed from later prices, so its last value knows the "
        f"future: it has a correlation of {correlation:+.2f} with the price's move {lead} "
        f"bar{'s' * (lead > 1)} after the forecast. Forecast the close with `target.horizons`, or "
        "date each label at the bar where it becomes known."
    )
    return Check(name, False, detail)


def _plausible_skill(case: Case) -> Check | None:
    """At horizon 0 the features may describe the very bar, and explain nearly all of it."""
    if case.spec.target.horizons == (0,) or not case.target_is_price:
        return None
    tested = [found for found in case.verdict.by_horizon if found.blocks]
    top = max(tested, key=lambda found: found.highest_skill)
    said = f"The highest skill over all baselines is {top.highest_skill:+.2%}"
    if top.highest_skill <= MOST_SKILL:
        return Check("plausible_skill", True, f"{said}, within the limit of {MOST_SKILL:.0%}.")
    detail = (
        f"{said} at horizon {top.horizon}, far beyond what markets give: look for a feature that "
        "holds the future, or for prices that are stale or wrong."
    )
    return Check("plausible_skill", False, detail)


def _holds_without_findings(case: Case) -> Check:
    name, history = "holds_without_findings", case.history
    touched = _touched(case)
    if not (rows := int(touched[:, history.bars].any(axis=0).sum())):
        return Check(name, True, "No test row touches a finding in the data.")
    clean = case.judge_without(touched)
    kept = {
        found.horizon: found.verdict
        for found, again in zip(case.verdict.by_horizon, clean.by_horizon, strict=True)
        if STRONGEST_FIRST.index(again.verdict) <= STRONGEST_FIRST.index(found.verdict)
    }
    without = f"the {rows:,} of {len(history.bars):,} test rows that touch a finding in the data"
    if case.verdict.verdict in kept.values():
        doubted = tuple(horizon for horizon in history.horizons if horizon not in kept)
        return Check(name, True, f"The verdict holds without {without}.", doubted)
    detail = (
        f"The result rests on {without}, such as a bad tick: without them the verdict is "
        f"`{clean.verdict}`. See `data_issues`."
    )
    return Check(name, False, detail)


def _touched(case: Case) -> Bools:
    """Horizon × bar: the rows with a doubtful bar in their features' window or their target."""
    problem = case.history.fold_set.problem
    panel, bars = problem.panel, problem.panel.bars
    # The prices as the run saw them. In a target that is none, leaps and negatives are no faults.
    ignored = ("adj_close",) if case.target_is_price else ("adj_close", panel.column)
    numbers = {name: values for name, values in bars.numbers.items() if name not in ignored}
    doubtful = doubtful_bars(replace(bars, numbers=numbers))
    if case.target_is_price and panel.column != "close":
        doubtful |= doubtful_bars(replace(bars, numbers={"close": panel.series}))
    window = max([LEAST_WINDOW, *(f.window for design in problem.designs for f in design.features)])
    row = np.arange(len(bars))
    first, last = bars.offsets[:-1][bars.owner], bars.offsets[1:][bars.owner] - 1
    before: Ints = np.concatenate(([0], np.cumsum(doubtful)))
    earlier = before[np.maximum(row - window, first)]
    return np.array(
        [before[np.minimum(row + h, last) + 1] > earlier for h in case.history.horizons]
    )


def _wild_moves_agree(case: Case) -> Check | None:
    """The skill weighs them down. If they are real and one-sided, that moves the mean."""
    verdict, history = case.verdict, case.history
    named = [verdict.candidate] if verdict.candidate else []
    baselines = [c.id for c in history.candidates if c.baseline]
    predictive = verdict.verdict == "predictive"
    with history.record.catalog() as catalog:
        if not catalog.rows("FROM skill_weights WHERE wild LIMIT 1"):
            return None
        pairs = catalog.rows(
            sql("wild_moves"),
            horizon=verdict.horizon,
            winners=named if predictive else named + baselines,
            losers=baselines if predictive else [NAIVE],
        )
    name = "wild_moves_agree"
    for pair in pairs:
        n, lost = pair["moves"], pair["lost"]
        if sum(comb(n, k) for k in range(lost, n + 1)) / 2**n < ONE_SIDED:
            detail = (
                f"The result may rest on wild moves counting for little: {pair['winner']} does "
                f"worse than {pair['loser']} in {lost:,} of the {n:,} symbols' folds that have "
                "one. See `skill_weights`, and correct the moves that are not real."
            )
            return Check(name, False, detail)
    return Check(name, True, "The wild moves, which count for little, do not lean against it.")


# The first that fails opens the explanation, so a cause comes before its symptoms.
CHECKS: tuple[Callable[[Case], Check | None], ...] = (
    _no_hindsight,
    _target_known_in_time,
    _holds_without_findings,
    _wild_moves_agree,
    _plausible_skill,
)
