import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest import document
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read
from walkfold.ingest.sources import fetch

TEXT = b"Date,Close\n2024-01-15,1.5\n"


def test_files_folders_and_globs(tmp_path):
    for name in ("b[1].csv", "b1.csv", "BRK.B.csv", ".hidden.csv", "notes.md"):
        (tmp_path / name).write_bytes(TEXT)
    for source in (".", "*.csv", str(tmp_path / "*.csv")):
        assert [each.stem for each in fetch(source, tmp_path)] == ["BRK.B", "b1", "b[1]"]
    assert [each.name for each in fetch("b[1].csv", tmp_path)] == ["b[1].csv"]
    with pytest.raises(WalkfoldError, match=r"No file matches '\*.txt'"):
        fetch("*.txt", tmp_path)


def test_a_fingerprint_follows_stem_and_content():
    files = [("a.csv", b"1"), ("x/a.txt", b"1"), ("b.csv", b"1"), ("a.csv", b"2")]
    first, *others = (document.Document.of_bytes("", *file).fingerprint for file in files)
    assert [other == first for other in others] == [True, False, False]


def test_a_python_source_runs_its_code_as_it_is_now(tmp_path):
    (tmp_path / "feed.py").write_text(
        "import pandas as pd, level\n"
        "def load(): return {'A': pd.Series([level.CLOSE], pd.to_datetime(['2024-01-15']))}\n"
    )
    for close in (1, 2):
        (tmp_path / "level.py").write_text(f"CLOSE = {close}")
        bars = read(fetch("python:feed:load", tmp_path), ReadOptions()).bars
        assert (bars.symbols, bars.numbers["close"].tolist()) == (("A",), [close])
    with pytest.raises(WalkfoldError, match="python:feed:lode failed"):
        fetch("python:feed:lode", tmp_path)
