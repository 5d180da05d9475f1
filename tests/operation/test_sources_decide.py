"""The experiment file and what its sources have delivered decide the bars."""

import shlex

import numpy as np
import pandas as pd
import pytest
from operation.checks import assert_as_if_fresh, computed
from operation.vendor import PRICES, assert_holds, dataset_of, kinds, load, split, stored

from walkfold.engine.errors import WalkfoldError
from walkfold.tasks.data.edits import Conditions, drop, keep, undo

from prices import walks
from project import EXPERIMENT

ONE = walks(1, 810)
BY_HAND = ""


def test_a_corrected_timezone_replaces_what_it_misread(project):
    project.write("prices.csv", walks(1, 960, freq="h"))
    project.run()
    project.define(head=EXPERIMENT.replace("[target]", 'timezone = "Asia/Kolkata"\n[target]'))
    results = project.run()
    assert (len(results.bars), results.verdict) == (960, "no evidence")
    assert_as_if_fresh(project, results)


@pytest.mark.parametrize("user", ["test", BY_HAND])
def test_a_corrected_encoding_replaces_the_garbled_symbols(project, user):
    frame = walks(2, 30).replace({"S0": "Сбер", "S1": "GAZP"})  # noqa: RUF001
    (project.folder / "prices.csv").write_bytes(frame.to_csv(index=False).encode("cp1251"))
    load(project, "prices.csv", user=user, encoding="cp1252")
    load(project, "prices.csv", user=user, encoding="cp1251")
    assert_holds(project, frame)


def test_a_removed_sources_bars_columns_and_findings_leave(project):
    project.write("a.csv", walks(2, 30).assign(trades=5, low=1000))
    project.write("b.csv", other := walks(1, 20).assign(symbol="B"))
    load(project, "a.csv")
    assert load(project, "./b.csv").deleted == 60
    assert_holds(project, other)
    assert "trades" not in stored(project)
    assert project.sql("FROM data_issues").empty
    assert set(project.sql("FROM bars").source) == {"b.csv"}


def test_what_a_removed_source_had_overruled_comes_back(project):
    project.write("base.csv", ONE)
    project.write("fixes.csv", ONE.loc[[5, 700], ["symbol", "date"]].assign(close=1.0, mood=7))
    assert "conflict" in kinds(load(project, "base.csv", "fixes.csv"))
    assert_holds(project, ONE.assign(close=ONE.close.mask(ONE.index.isin([5, 700]), 1.0)))
    load(project, "fixes.csv", "base.csv")
    assert_holds(project, ONE)
    assert stored(project).mood.count() == 2
    load(project, "base.csv")
    assert_holds(project, ONE)
    assert "mood" not in stored(project)


def test_other_experiments_and_bars_ingested_by_hand_are_left_alone(project):
    frames = {name: walks(1, 20).assign(symbol=name) for name in "abcd"}
    for name, frame in frames.items():
        project.write(f"{name}.csv", frame)
    load(project, "a.csv", user=BY_HAND)
    load(project, "b.csv", "c.csv", user="other")
    load(project, "c.csv", "d.csv")
    load(project, "b.csv", user="other")
    assert_holds(project, pd.concat(frames.values()))
    load(project, "d.csv")
    assert set(stored(project).symbol) == {*"abd"}


def test_one_file_name_serves_several_symbols_by_hand(project):
    for seed, symbol in enumerate("AB"):
        project.write("download.csv", walks(1, 20, seed).drop(columns="symbol"))
        load(project, "download.csv", user=BY_HAND, symbol=symbol)
    assert stored(project).symbol.value_counts().to_dict() == {"A": 20, "B": 20}


def test_a_source_rules_over_its_span_and_its_older_history_stays(project):
    project.write("prices.csv", ONE[:800])
    load(project, "prices.csv")
    project.write("prices.csv", ONE[795:802].drop(797))
    assert kinds(load(project, "prices.csv")) == ["deleted"]
    assert_holds(project, ONE[:802].drop(797))


def test_refreshed_history_corrects_what_a_rolling_source_has_passed(project):
    for end in (800, 804, 808):
        project.write("history.csv", ONE[:798])
        project.write("recent.csv", ONE[end - 5 : end])
        load(project, "history.csv", "recent.csv")
    better = ONE[:808].drop(796)
    better.loc[799, "volume"] += 1
    project.write("history.csv", better)
    load(project, "history.csv", "recent.csv")
    assert_holds(project, better)


@pytest.fixture
def rolled(project):
    """A dataset with history that its source has stopped delivering."""
    for rows in (slice(800), slice(797, 802)):
        project.write("prices.csv", ONE[rows])
        load(project, "prices.csv")
    project.write("new.csv", ONE[800:805])
    return project


@pytest.mark.parametrize(("cure", "rows"), [("keep", slice(805)), ("drop", slice(800, 805))])
def test_a_change_that_would_drop_history_stops_and_both_cures_work(rolled, cure, rows):
    with pytest.raises(WalkfoldError, match="from 2015-01-01 on") as error:
        load(rolled, "new.csv")
    assert_holds(rolled, ONE[:802])
    [command] = [part for part in str(error.value).split("`") if f"data {cure}" in part]
    assert shlex.split(command)[3:] == ["--dataset", "test", "--source", "prices.csv"]
    dataset = dataset_of(rolled)
    keep(dataset, "prices.csv") if cure == "keep" else drop(
        dataset, Conditions(source="prices.csv")
    )
    load(rolled, "new.csv")
    assert_holds(rolled, ONE[rows])


def test_a_change_that_loses_nothing_does_not_stop(rolled):
    load(rolled, "prices.csv", date_format="%Y-%m-%d")
    assert_holds(rolled, ONE[:802])
    rolled.write("all.csv", ONE)
    load(rolled, "all.csv")
    assert_holds(rolled, ONE)


def test_undo_steps_back_and_forth_and_destroys_nothing(rolled):
    dataset = dataset_of(rolled)
    drop(dataset, Conditions(symbols=("S0",), start=ONE.date[10].date(), end=ONE.date[19].date()))
    assert_holds(rolled, dropped := ONE[:802].drop(range(10, 20)))
    for expected in (ONE[:802], ONE[:800], ONE[:0]):
        undo(dataset, None)
        assert len(rolled.sql("FROM bars")) == len(stored(rolled)) == len(expected)
    with pytest.raises(WalkfoldError, match="undone already"):
        undo(dataset, None)
    assert undo(dataset, 3).version == 7
    assert_holds(rolled, dropped)
    with pytest.raises(WalkfoldError, match="no bar that matches"):
        drop(dataset, Conditions(end=ONE.date[15].date(), start=ONE.date[12].date()))


def test_a_symbol_that_is_no_longer_delivered_stays_and_is_named(project):
    frame = walks(2, 30)
    for delivered in (frame, frame[:30], frame):
        project.write("prices.csv", delivered)
        load(project, "prices.csv")
        assert_holds(project, frame)
        stale = project.sql("FROM data_issues WHERE kind = 'stale'").symbol.tolist()
        assert stale == ([] if delivered is frame else ["S1"])


def test_two_sources_that_share_only_a_file_name_are_refused(project):
    for seed, packed in enumerate(("daily.csv", "daily.csv.gz")):
        project.write(packed, walks(1, 300, seed).drop(columns="symbol"))
    with pytest.raises(WalkfoldError, match="both taken for the symbol 'daily'"):
        load(project, "daily.csv", "daily.csv.gz")


@pytest.mark.parametrize("refresh", [None, 803, 806])
def test_a_restated_recent_file_rescales_the_history_file_for_good(project, refresh):
    project.write("history.csv", ONE[:800])
    for end in range(801, 811):
        truth = split(ONE, 4) if end >= 803 else ONE
        project.write("recent.csv", truth[end - 5 : end])
        if end == refresh:
            project.write("history.csv", truth[:end])
        snapshot = load(project, "history.csv", "recent.csv")
        assert kinds(snapshot) == (["restated"] if end == 803 else [])
        assert_holds(project, truth[:end])


@pytest.mark.parametrize("sources", [("history.csv", "recent.csv"), ("recent.csv", "history.csv")])
def test_old_history_is_rescaled_to_recent_days_in_an_empty_workspace(project, sources):
    project.write("history.csv", ONE[:800])
    for start in (796, 799, 802):
        project.write("recent.csv", split(ONE, 4)[start : start + 5])
        load(project, *sources)
        assert_holds(project, split(ONE, 4)[: start + 5])


def test_a_restatement_that_the_vendor_takes_back_is_taken_back(project):
    for end, truth in ((800, ONE), (801, split(ONE, 4)), (802, ONE)):
        project.write("prices.csv", truth[795 * (end > 800) : end])
        load(project, "prices.csv")
        assert_holds(project, truth[:end])


@pytest.mark.parametrize(("bad", "window"), [(1, 2), (1, 5), (2, 3), (2, 5)])
def test_bars_that_arrive_wrong_and_are_corrected_change_no_other(project, bad, window):
    wrong = ONE[:801].copy()
    wrong.loc[801 - bad :, PRICES] *= 0.92
    project.write("prices.csv", wrong)
    load(project, "prices.csv")
    project.write("prices.csv", ONE[802 - window : 802])
    assert load(project, "prices.csv").revised == bad
    assert_holds(project, ONE[:802])


def yahoo(frame, seed):
    adjusted = (frame.close * 0.83).to_numpy(np.float32)
    steps = np.random.default_rng(seed).integers(-1, 2, len(frame), np.int32)
    return frame.assign(adj_close=(adjusted.view(np.int32) + steps).view(np.float32).astype(float))


def test_jitter_in_adjusted_closes_revises_nothing(project):
    for seed in range(2):
        project.write("prices.csv", yahoo(walks(), seed))
        results = project.run()
    assert computed(results) == set()
    assert results.runs.data_version[0] == 1


def test_a_cent_on_a_dear_price_is_no_jitter(project):
    frame = ONE[["symbol", "date"]].assign(close=(ONE.close * 1000).round(2))
    for cents in (0, 1):
        frame.loc[400, "close"] = round(frame.close[400] + cents / 100, 2)
        project.write("prices.csv", frame)
        snapshot = load(project, "prices.csv")
    assert snapshot.revised == 1


def stored_rows(project):
    return len(project.sql("FROM _versions"))


def test_a_dividend_is_stored_as_a_factor(project):
    project.write("prices.csv", yahoo(ONE[:800], 0))
    load(project, "prices.csv")
    later = yahoo(ONE[:801], 1)
    later.loc[:799, "adj_close"] *= 0.99
    project.write("prices.csv", later)
    assert load(project, "prices.csv").revised == 800
    assert stored_rows(project) == 801 + 1
    assert_holds(project, later, rtol=1e-6)


def test_full_downloads_under_new_names_store_only_what_is_new(project):
    for end in range(800, 805):
        project.write(f"{end}.csv", yahoo(ONE[:end], end))
        load(project, f"{end}.csv", user=BY_HAND)
    assert stored_rows(project) == 804


def test_findings_take_space_in_proportion_to_their_number(project):
    frame = walks(20, 40)
    for night in range(12):
        frame.loc[frame.date == frame.date[night + 5], "volume"] += 1
        project.write("prices.csv", frame)
        load(project, "prices.csv")
    assert len(project.sql("FROM _issues")) == len(project.sql("FROM data_issues")) == 11 * 20


def test_a_sources_earlier_dates_settle_the_order_of_a_short_file(project):
    frame = walks(1, 48, start="2026-01-27")
    for rows in (slice(46), slice(46, 48)):
        project.write("prices.csv", frame[rows].assign(date=frame.date.dt.strftime("%d/%m/%Y")))
        load(project, "prices.csv")
    assert_holds(project, frame)


def test_the_commands_list_log_drop_keep_and_undo(rolled):
    listed = rolled.cli("data", "list").stdout
    assert "prices.csv" in listed
    assert "802 bars of 1 symbol" in listed
    assert "10 deleted" in rolled.cli("data", "drop", "--end", "2015-01-14").stdout
    assert "must be a date" in rolled.cli("data", "drop", "--end", "14/1/15", code=2).stderr
    assert "10 bars added" in rolled.cli("data", "undo").stdout
    rolled.cli("data", "keep", "--source", "./prices.csv", "--dataset", "test")
    log = " ".join(rolled.cli("data", "log").stdout.split())
    assert "drop --end 2015-01-14" in log and "undo to version 2" in log


def test_a_run_states_its_target_symbols_new_findings_and_lost_rows(project):
    frame = walks().assign(mood=np.random.default_rng(0).normal(size=1800))
    frame.loc[400:449, "mood"] = np.nan
    frame.loc[100, "low"] = 1000
    project.write("prices.csv", frame)
    project.define(head=EXPERIMENT.replace("returns = [1, 5]", 'columns = ["mood"]'))
    lines = {
        "Target: the return of close, at horizons 1, 3.",
        "Symbols: S0, S1, S2.",
        "Rows left out for every model, as a feature is unknown: mood (50).",
    }
    found = "New in data_issues: 1 high_below_low."
    assert {*lines, found} <= {
        *project.cli("run", "experiment.toml", "--direct").stdout.split("\n")
    }
    page = (project.folder / project.cli("report").stdout.strip()).read_text()
    assert all(line in page for line in (*lines, found))
    for command in ("run", "forecast"):
        printed = project.cli(command, "experiment.toml", "--direct").stdout.split("\n")
        assert lines <= {*printed} and found not in printed
