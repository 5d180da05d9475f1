import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.reading import ReadOptions
from walkfold.ingest import document, download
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


@pytest.fixture
def server(monkeypatch):
    """Answers with the statuses in `answers`, in turn; "cut" breaks off in mid-body."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.pop(0)
            self.send_response(200 if answer == "cut" else answer)
            self.send_header("Content-Length", str(len(TEXT) + (answer == "cut")))
            self.end_headers()
            self.wfile.write(TEXT)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSES_SECONDS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://me:hunter2@127.0.0.1:{http.server_port}/X.csv?key=hunter2", answers
        http.shutdown()


def test_a_download_outlasts_passing_failures(server, tmp_path):
    url, answers = server
    answers += [503, "cut", 200]
    (fetched,) = fetch(url, tmp_path)
    assert (fetched.stem, fetched.content) == ("X", TEXT)
    assert "hunter2" not in fetched.name


@pytest.mark.parametrize(
    ("statuses", "cause"), [([404], "HTTP 404"), (["cut"] * 3, "truncated"), ([200], "limit")]
)
def test_a_failed_download_shows_no_secret(server, tmp_path, monkeypatch, statuses, cause):
    url, answers = server
    answers += statuses
    if cause == "limit":
        monkeypatch.setattr(document, "MAX_BYTES", 5)
    with pytest.raises(WalkfoldError, match=cause) as caught:
        fetch(url, tmp_path)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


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


def test_yahoo_frames_read_and_an_empty_one_is_an_error(tmp_path, monkeypatch):
    # As yfinance.download returns it with auto_adjust and multi_level_index off.
    names = ["Adj Close", "Close", "High", "Low", "Open", "Volume"]
    frame = pd.DataFrame([range(1, 7)], pd.DatetimeIndex(["2024-01-15"], name="Date"), names)
    stub = SimpleNamespace(download=lambda symbol, **_: frame[:0] if symbol == "GONE" else frame)
    monkeypatch.setitem(sys.modules, "yfinance", stub)
    bars = read(fetch("yahoo:MSFT, ^GSPC", tmp_path), ReadOptions()).bars
    assert (bars.symbols, bars.numbers["adj_close"].tolist()) == (("MSFT", "^GSPC"), [1, 1])
    with pytest.raises(WalkfoldError, match="yahoo:GONE gave no bars"):
        fetch("yahoo:MSFT,GONE", tmp_path)
    monkeypatch.setitem(sys.modules, "yfinance", None)
    with pytest.raises(WalkfoldError, match="'yahoo' extra"):
        fetch("yahoo:MSFT", tmp_path)
