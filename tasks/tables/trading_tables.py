"""Stores what trading on the winner's forecasts would have earned."""

import numpy as np

from walkfold.engine.arrays import Floats, Ints, groups_of
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.problem import Problem
from walkfold.engine.stats.trading import Trading, deflated_sharpe, trade, trial_sharpe
from walkfold.experiment.candidates import Candidate
from walkfold.experiment.spec import Experiment
from walkfold.storage import columns, schema
from walkfold.tasks.tables.leaderboard import Ranking, put
from walkfold.tasks.tables.run_history import RunHistory


def check_trading(spec: Experiment, problem: Problem) -> None:
    if not (trading := spec.trading):
        return
    panel = problem.panel
    if problem.fixed_origin or panel.horizons == (0,) or panel.column != "close":
        raise WalkfoldError(
            "[trading] needs a forecast of the close from every bar, so not horizon 0, a fixed "
            "origin or another `target.column`. Remove one or the other."
        )
    panel.target.require_close("[trading]")
    if trading.horizon not in (None, *panel.horizons):
        raise WalkfoldError(
            f"`trading.horizon` = {trading.horizon} is not among `target.horizons`, "
            f"{list(panel.horizons)}. Choose one of them."
        )
    held = (trading.k or 0) * (2 if trading.rule == "top_bottom_k" else 1)
    if held > len(panel.bars.symbols):
        raise WalkfoldError(
            f"`trading.k` = {trading.k} would hold {held} symbols, but the data has "
            f"{len(panel.bars.symbols)}. Lower it."
        )


def put_trading(trading: Trading, history: RunHistory, ranking: Ranking) -> None:
    if not (best := ranking.best):
        return
    clock, panel = history.fold_set.clock, history.fold_set.problem.panel
    horizon = trading.horizon or panel.horizons[0]

    # A symbol that returns after a long hole is another holding, so each stretch has a column.
    column = groups_of(panel.bars.stretches)
    times = clock.times[clock.times < history.fold_set.held_from]

    def grid(values: Floats, bars: Ints | slice = slice(None)) -> Floats:
        matrix = np.full((len(clock.times), column[-1] + 1), np.nan)
        matrix[clock.tick[bars], column[bars]] = values
        return matrix[: len(times)]

    def expected(candidate: Candidate) -> Floats:
        change = history.forecasts(candidate).predicted[panel.horizons.index(horizon)]
        now = panel.series[history.bars]
        return grid(
            panel.target.to_close(change, now) / np.where(now > 0, now, np.nan) - 1, history.bars
        )

    opens = panel.bars.numbers.get("open")
    prices = grid(panel.series), None if opens is None else grid(opens)
    if not (view := trade(trading, times, expected(best), *prices)):
        return
    trials = [c for c in ranking.ranked if not c.baseline]
    sharpes = [trial_sharpe(trading, times, expected(c), *prices) for c in trials]
    rows = [
        {"account": name, "cost_bps": trading.cost_bps, "sharpe_before_costs": account.gross.sharpe}
        | vars(account)
        | vars(account.net)
        for name, account in (("strategy", view.strategy), ("buy_and_hold", view.buy_and_hold))
    ]
    rows[0] |= {"candidate": best.id, "horizon": horizon}
    rows[0]["deflated_sharpe"] = deflated_sharpe(view, sharpes)
    put(history.record, "trading", rows)
    curves = {
        "ts": view.ts,
        "strategy": view.strategy.net.equity,
        "strategy_before_costs": view.strategy.gross.equity,
        "buy_and_hold": view.buy_and_hold.net.equity,
    }
    history.record.put("equity-all", columns.table(schema.DETAIL["equity"], curves))
