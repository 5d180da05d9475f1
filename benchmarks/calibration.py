"""How often the verdict is wrong on random walks, and right on a planted signal.

    uv run python benchmarks/calibration.py [--panels 200] [--seeds 50]

Every panel is seeded and goes through `walkfold.backtest`. A second table has the traps: leaks, bad
ticks and targets that are levels, on `--seeds` seeds each. The exit status is 1 if more than 5% of
any kind of random walk or trap is called predictive, or a planted signal is found too seldom.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import walkfold

BARS = 1_500
HORIZONS = [1, 5, 21]
LABELS = ("predictive", "drift only", "suspect", "no evidence")


@dataclass(frozen=True)
class Market:
    name: str
    symbols: int = 5
    drift: float = 0.0  # a year
    correlation: float = 0.0
    planted: float = 0.0  # the autocorrelation of the returns
    pooled: bool = False

    def prices(self, rng: np.random.Generator) -> pd.DataFrame:
        """Student-t returns of about 1% a day, with clustered volatility."""
        common, own = rng.standard_t(4, BARS), rng.standard_t(4, (self.symbols, BARS))
        shocks = (self.correlation**0.5 * common + (1 - self.correlation) ** 0.5 * own) / 2**0.5
        mood = np.convolve(rng.normal(size=BARS + 199), 0.1 * 0.98 ** np.arange(200), "valid")
        returns = lfilter([1], [1, -self.planted], 0.01 * shocks * np.exp(mood - 0.25))
        close = 100 * np.cumprod(1 + self.drift / 252 + returns.clip(-0.5, 0.5), axis=1)
        return pd.DataFrame(
            {
                "symbol": np.repeat([f"S{i}" for i in range(self.symbols)], BARS),
                "date": np.tile(pd.bdate_range("2015-01-01", periods=BARS), self.symbols),
                "close": close.ravel(),
            }
        )


MARKETS = (
    Market("no drift"),
    Market("drift", drift=0.2),
    Market("drift, one symbol", symbols=1, drift=0.2),
    Market("drift, correlated symbols", drift=0.2, correlation=0.6),
    Market("drift, pooled models", drift=0.2, pooled=True),
    Market("strong drift", drift=1.0),
    Market("planted AR(1) of 0.25", drift=0.2, planted=0.25),
    Market("planted AR(1) of 0.25, pooled models", drift=0.2, planted=0.25, pooled=True),
)


@dataclass(frozen=True)
class Tally:
    verdicts: Counter[str]
    coverage: list[float]  # of the 90% intervals, by horizon

    def passes(self, market: Market) -> bool:
        share = self.verdicts["predictive"] / self.verdicts.total()
        return share >= 0.9 if market.planted else share <= 0.05


def calibrate(market: Market, panels: int) -> Tally:
    grids = {"ridge": [0.1, 1, 10, 100], "lasso": [0.1, 0.3, 0.6]}
    models = [
        {"estimator": name, "grid": {"relative_alpha": alphas}, "pooled": market.pooled}
        for name, alphas in grids.items()
    ]
    verdicts: Counter[str] = Counter()
    coverage = []
    for seed in range(panels):
        results = walkfold.backtest(
            market.prices(np.random.default_rng([MARKETS.index(market), seed])),
            models,
            target={"horizons": HORIZONS},
            split={"train": 500, "test": 250},
            run={"seed": seed, "workers": 1},
        )
        verdicts[results.verdict] += 1
        coverage.append(results.horizon_verdicts["interval_coverage"])
    return Tally(verdicts, np.mean(coverage, axis=0).tolist())


def show_markets(panels: int) -> bool:
    passed = True
    print(f"| {panels} panels of | {' | '.join(LABELS)} | 90% intervals held, by horizon |")
    print(f"| --- |{' ---: |' * len(LABELS)} --- |")
    for market in MARKETS:
        tally = calibrate(market, panels)
        counts = " | ".join(str(tally.verdicts[label]) for label in LABELS)
        held = ", ".join(f"{share:.1%}" for share in tally.coverage)
        print(f"| {market.name} | {counts} | {held} |", flush=True)
        passed &= tally.passes(market)
    return passed


def show_traps(seeds: int) -> bool:
    """The tests hold the generators, and run the first few seeds of each."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from artefacts import ARTEFACTS, SIGNALS, pooled_noise_p_value
    from nulls import NULLS

    passed, outcomes = True, (*LABELS, "refused")
    print(f"\n| {seeds} seeds of | {' | '.join(outcomes)} |")
    print(f"| --- |{' ---: |' * len(outcomes)}")
    for name, case in (ARTEFACTS | NULLS | SIGNALS).items():
        counts = Counter(case.outcome(seed) for seed in range(seeds))
        print(f"| {name} | {' | '.join(str(counts[each]) for each in outcomes)} |", flush=True)
        share = counts["predictive"] / seeds
        passed &= share >= 0.95 if name in SIGNALS else share <= 0.05
    low = sum(pooled_noise_p_value(seed) <= 0.05 for seed in range(seeds))
    print(
        f"\nOn 30 symbols of noise, a pooled model has cw_p_vs_drift <= 0.05 in {low} of {seeds}."
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--panels", type=int, default=200, help="0 leaves that table out")
    parser.add_argument("--seeds", type=int, default=50, help="0 leaves that table out")
    options = parser.parse_args()
    tables = ((show_markets, options.panels), (show_traps, options.seeds))
    passed = [show(count) for show, count in tables if count]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
