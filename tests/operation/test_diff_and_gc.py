"""The morning summary, and dropping old runs' details."""

import pytest
from operation.checks import assert_as_if_fresh, computed
from operation.faults import install, set_faults

from walkfold.commands.diff import show_diff
from walkfold.commands.status import show_status
from walkfold.engine.errors import WalkfoldError
from walkfold.storage.runs import prune
from walkfold.storage.workspace import Workspace

from prices import walks
from project import EXPERIMENT, RIDGE


@pytest.fixture
def diff(project, capsys):
    def lines(*names):
        show_diff(Workspace.at(project.workspace), *names)
        return capsys.readouterr().out.splitlines()

    return lines


def nights(project, prices, count):
    for bars in range(591, 591 + count):
        project.write("prices.csv", prices.groupby("symbol").head(bars))
        yield project.run()


def runs_in(project, table):
    return list(project.sql(f"SELECT DISTINCT run_id FROM {table} ORDER BY 1").run_id)


def test_diff_tells_of_added_revised_and_stale_bars_also_after_gc(project, prices, diff):
    first = project.run()
    assert diff()[1:3] == [
        "No finished run comes before it.",
        "Bars: 1,770 added, 0 revised. The newest is of 2017-04-05.",
    ]
    night = prices.groupby("symbol").head(592).drop([1990, 1991])
    night.loc[[710, 712], "close"] *= 1.001
    project.write("prices.csv", night)
    second = project.run()
    lines = diff()
    assert lines[:5] == [
        f"Run {second.run_id} of test: complete",
        f"Compared with run {first.run_id}.",
        "Bars: 4 added, 2 revised. The newest is of 2017-04-07.",
        "Revised: S1 (2: 2015-01-15 to 2015-01-19)",
        "Stale: S2 (last bar 2017-04-05)",
    ]
    assert "60 cells: 24 computed, 36 reused." in lines
    project.run()
    assert "Bars: 0 added, 0 revised. The newest is of 2017-04-07." in diff("test")
    prune(Workspace.at(project.workspace), keep=1)
    assert diff(second.run_id) == diff(first.run_id, second.run_id) == lines
    assert diff(second.run_id, first.run_id)[2].startswith("Bars: 0 added, 2 revised, 4 deleted")


def test_diff_tells_of_changed_settings_winner_and_verdict(project, diff):
    project.write("prices.csv", walks(ar=0.4))
    project.define(RIDGE.replace("[1, 1000]", "[1]"), EXPERIMENT.replace("[1, 5]", "[200]"))
    project.run()
    project.define(RIDGE.replace("[1, 1000]", "[2]"), EXPERIMENT + "gap = 1\n")
    skill = project.run().leaderboard.skill[0]
    assert set(diff()) >= {
        "Setting features.returns: [200] → [1, 5]",
        "Setting models.ridge.grid.alpha: [1] → [2]",
        "Setting split.gap: not set → 1",
        f"Winner changed: ridge(alpha=1) → ridge(alpha=2), skill {skill:+.2%}",
        "Verdict changed: no evidence → predictive",
    }


def test_diff_tells_of_failed_cells_and_changed_code(project, prices, diff):
    install(project, prices, {"S1 2": "raise"})
    project.run()
    assert {"Failed cells: 0 → 1", "  1: ValueError: no luck in S1 2"} <= set(diff())
    set_faults(project, {})
    project.write("faulty.py", (project.folder / "faulty.py").read_text().replace("-50:", "-9:"))
    project.run()
    assert {"Failed cells: 1 → 0", "Changed code, files, settings or libraries: mine"} <= set(
        diff()
    )


def test_diff_gives_the_cause_of_a_failed_night_and_then_looks_past_it(project, prices, diff):
    good = project.run()
    (project.folder / "prices.csv").unlink()
    with pytest.raises(WalkfoldError) as error:
        project.run()
    assert diff()[0].endswith("of test: failed")
    assert diff()[2:] == [f"Cause: {error.value}", f"The results of run {good.run_id} stand."]
    list(nights(project, prices, 1))
    assert diff()[1] == f"Compared with run {good.run_id}."
    assert diff()[2].startswith("Bars: 3 added")


def test_gc_drops_old_details_by_experiment_and_keeps_leaderboards(project, prices, capsys):
    project.define(head=EXPERIMENT.replace('"test"', '"other"'))
    other = project.run().run_id
    project.define()
    ids = [results.run_id for results in nights(project, prices, 3)]
    assert "of 1 runs" in project.cli("gc", "--keep", 2).stdout
    for table in ("cells", "scores", "predictions", "targets"):
        assert runs_in(project, table) == [other, *ids[1:]]
    for table in ("runs", "leaderboard", "verdicts", "folds", "candidates"):
        assert runs_in(project, table) == [other, *ids]
    assert prune(Workspace.at(project.workspace), keep=2) == (0, 0)
    show_status(Workspace.at(project.workspace), ids[0])
    assert "`gc` has dropped its cells" in capsys.readouterr().out
    with pytest.raises(WalkfoldError, match="`gc` has dropped"):
        project.retry(ids[0])
    assert computed(project.run()) == set()


def test_keep_prunes_each_night_and_a_failed_night_does_not_count(project, prices):
    project.define(RIDGE + "[run]\nkeep = 1\n")
    *_, results = nights(project, prices, 3)
    assert len(computed(results)) == 12
    (project.folder / "prices.csv").rename(project.folder / "away.csv")
    with pytest.raises(WalkfoldError):
        project.run()
    prune(Workspace.at(project.workspace), keep=1)
    assert runs_in(project, "cells") == [results.run_id]
    (project.folder / "away.csv").rename(project.folder / "prices.csv")
    assert_as_if_fresh(project, results)
