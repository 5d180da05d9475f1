"""Whatever the nights bring, the stored bars are the vendor's true prices."""

import numpy as np
import pandas as pd
import pytest
from operation.vendor import (
    PRICES,
    assert_holds,
    assert_same,
    dataset_of,
    load,
    split,
    stored,
)

from walkfold.engine.errors import WalkfoldError
from walkfold.storage import runs
from walkfold.tasks.data.edits import undo

from prices import walks

FIRST, NIGHTS, WINDOW = 80, 20, 8
SOURCES = {
    "whole": ["prices.csv"],
    "rolling": ["prices.csv"],
    "two files": ["history.csv", "recent.csv"],
    "folder": ["vendor"],
}
FILES = {"two files": ("history.csv", "recent.csv"), "folder": ("vendor/a.csv", "vendor/b.csv")}
EVENTS = ["quiet", "correct", "tick", "delete", "split", "dividend", "zone", "source", "undo"]


class Market:
    """`truth` has the coming bars too, as the vendor would give them today."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.truth = walks(2, FIRST + NIGHTS, seed, freq="h").eval("adj_close = close")
        self.times, self.today = self.truth.date.unique(), FIRST - 1

    def known(self):
        return self.truth[self.truth.date <= self.times[self.today]]

    def happen(self, event):
        own = self.truth.symbol == self.rng.choice(["S0", "S1"])
        recent = own & (self.truth.date == self.times[self.today - self.rng.integers(1, 4)])
        if event == "correct":
            self.truth.loc[recent, [*PRICES, "adj_close"]] *= self.rng.uniform(0.9, 1.1)
        elif event == "delete":
            self.truth = self.truth[~recent]
        elif event == "split":
            self.truth = split(self.truth, self.rng.choice([0.1, 1.5, 2, 4]), own)
        elif event == "dividend":
            self.truth.loc[own & (self.truth.date < self.times[self.today]), "adj_close"] *= 0.99


@pytest.mark.parametrize("layout", SOURCES)
@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 15))]
)
def test_random_nights_leave_the_true_prices(project, layout, seed):
    market, other = Market(seed), walks(1, 30, freq="h").assign(symbol="X", adj_close=np.nan)
    history, recent = FILES.get(layout, (None, "prices.csv"))
    project.write("other.csv", other.drop(columns="adj_close"))
    if history:
        project.write(history, market.known().groupby("symbol").head(FIRST - 5))
    extra, zone, versions = [], None, {}
    for night in range(NIGHTS):
        event = market.rng.choice(EVENTS) if night > 1 else "quiet"
        market.happen(event)
        whole = layout == "whole" or (layout == "rolling" and not night)
        expected = market.known().copy()
        if event == "tick":  # in the newest bar, and right again the next night
            expected.loc[expected.index[-1], [*PRICES, "adj_close"]] *= 1.08
        since = market.times[0 if whole else market.today - WINDOW]
        project.write(recent, expected[expected.date >= since])
        if event == "source":
            extra = [] if extra else ["other.csv"]
        if event == "zone" and layout == "whole":
            zone = None if zone else "Asia/Kolkata"
        elif event == "zone" and layout == "rolling":
            with pytest.raises(WalkfoldError, match=r"data keep.*data drop"):
                load(project, *SOURCES[layout], timezone="Asia/Kolkata")
        expected = pd.concat([expected, *[other][: len(extra)]])
        expected["date"] -= pd.Timedelta(hours=5.5 if zone else 0)

        snapshot = load(project, *SOURCES[layout], *extra, timezone=zone)
        if event == "undo":
            with runs.writing(snapshot.dataset.workspace):
                undo(dataset_of(project), None)
            assert_same(stored(project), versions[max(versions)])
            snapshot = load(project, *SOURCES[layout], *extra, timezone=zone)
        assert_same(stored(project), expected)
        versions[snapshot.version] = expected
        market.today += 1
    assert_holds(project, expected)
    for version, bars in versions.items():
        assert_same(stored(project, version), bars)
