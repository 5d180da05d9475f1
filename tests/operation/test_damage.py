"""What can be computed again is. What cannot is named, and there is a way on."""

import re
import shutil

import pyarrow.parquet as pq
import pytest
from operation.checks import assert_tables, computed, tables_of
from operation.vendor import assert_holds, dataset_of, load

from walkfold.engine.errors import WalkfoldError
from walkfold.tasks.data.edits import undo


def flip_a_bit(path, share=0.4):
    content = bytearray(path.read_bytes())
    content[int(len(content) * share)] ^= 0x10
    path.write_bytes(content)


def rewrite_by_hand(path):
    table = pq.read_table(path)
    pq.write_table(table.drop_columns("close").append_column("close", table["open"]), path)


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


HARMS = {
    "deleted": lambda path: path.unlink(),
    "flipped": flip_a_bit,
    "footer": lambda path: flip_a_bit(path, 0.99),
    "truncated": truncate,
    "emptied": lambda path: path.write_bytes(b""),
    "rewritten": rewrite_by_hand,
    "swapped": lambda path: shutil.copy(min(path.parent.glob("*-*.parquet")), path),
}


@pytest.fixture
def versions(project, prices):
    for bars in (390, 490, 590):
        project.write("prices.csv", prices.groupby("symbol").head(bars))
        load(project, "prices.csv")
    return dataset_of(project).files("versions")


@pytest.mark.parametrize("number", [2, 3])
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_version_is_named_and_can_be_undone(project, prices, versions, harm, number):
    HARMS[harm](versions[number])
    with pytest.raises(
        WalkfoldError, match=f"{re.escape(str(versions[number]))}.*--to {number - 1}"
    ):
        project.run()
    assert undo(dataset_of(project), number - 1).version == 4
    assert len(project.sql("FROM bars")) == 3 * (190 + 100 * number)
    load(project, "prices.csv")
    assert_holds(project, prices.groupby("symbol").head(590))


def test_no_short_cut_and_no_query_passes_over_a_damaged_version(project, versions):
    project.run()
    flip_a_bit(versions[2])
    for words in (("run", "experiment.toml", "--direct"), ("sql", "FROM bars")):
        assert versions[2].name in project.cli(*words, code=2).stderr


def test_stray_and_empty_files_change_nothing(project):
    expected = tables_of(first := project.run())
    run = project.workspace / "runs" / first.run_id
    for folder in ("runs", "journal", "staging"):
        (project.workspace / folder / f"{first.run_id}.tar.gz").write_bytes(b"a copy")
    for file in (run / "entry.json", *(project.workspace / "cache").iterdir()):
        file.write_bytes(b"")
    again = project.run()
    assert computed(again) == set()
    (project.workspace / "runs" / again.run_id / "manifest.json").write_bytes(b"")
    assert_tables(project.run(), expected)


def test_a_damaged_copy_in_the_cache_is_passed_over(project, prices):
    for bars in range(20, 37):
        project.write("prices.csv", prices.groupby("symbol").head(bars))
        load(project, "prices.csv")
    [copy] = (project.workspace / "cache").glob("*.parquet")
    flip_a_bit(copy)
    assert_holds(project, prices.groupby("symbol").head(36))


@pytest.mark.parametrize("kind", ["cells", "predictions", "rows"])
@pytest.mark.parametrize("harm", ["deleted", "flipped", "truncated"])
def test_a_damaged_fold_is_computed_again(project, kind, harm):
    expected = tables_of(project.run())
    [file] = project.workspace.glob(f"runs/2*/*/{kind}/{kind}-0002-*")
    HARMS[harm](file)
    results = project.run()
    assert {fold for _, fold, _ in computed(results)} == (set() if kind == "rows" else {2})
    assert_tables(results, expected)
