import gzip
import json
import threading
import time
import traceback
import zlib
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest import document, download
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read
from walkfold.ingest.sources import fetch

TEXT = b"Date,Close\n2024-01-15,1.5\n2024-01-16,883.01\n"
CUT = (200, {"Content-Length": len(TEXT) + 1}, TEXT)


@pytest.fixture
def server(monkeypatch):
    """Gives its `answers` in turn: a body, or (status, headers, body). Nothing really pauses."""
    state = SimpleNamespace(answers=[], asked=[], pauses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            answer = state.answers.pop(0)
            status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
            self.send_response(status)
            for key, value in headers.items():
                self.send_header(key, str(value))
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSES_SECONDS", (1, 2))
    clock = SimpleNamespace(sleep=state.pauses.append, time=time.time, monotonic=time.monotonic)
    monkeypatch.setattr(download, "time", clock)
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        state.root = f"http://127.0.0.1:{http.server_port}"
        state.url = f"http://me:hunter2@127.0.0.1:{http.server_port}/X.csv?key=hunter2"
        yield state
        http.shutdown()


def reading_of(*urls):
    return read([each for url in urls for each in fetch(url, Path())], ReadOptions())


def page(day, **envelope):
    return {"results": [{"date": f"2024-01-{day}", "close": day}], **envelope}


def test_a_download_outlasts_passing_failures(server):
    server.answers += [(503, {}, b""), CUT, TEXT]
    (fetched,) = fetch(server.url, Path())
    assert (fetched.stem, fetched.content, server.pauses) == ("X", TEXT, [1, 2])
    assert "hunter2" not in repr(fetched)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([(404, {}, b"")], "HTTP 404"),
        ([CUT] * 3, "truncated"),
        ([TEXT], "limit"),
        ([(429, {"Retry-After": 3600}, b"")], "wait of 3,600 s"),
        ([page(15, next_page_token="hunter2")], "one page of several.*next_page_token"),
        ([page(15, has_more=True)], "one page of several"),
        ([page(15, meta={"page": 1, "total_pages": 2})], "one page of several"),
        ([page(15, pagination={"offset": 0, "count": 1, "total": 9})], "one page of several"),
        ([page(15, next="?key=hunter2")], "do not end"),
        ([page(15, next="?p=2"), (404, {}, b"")], "page 2: HTTP 404"),
        ([page(15, next="?p=2"), {"error": "no /x?key=hunter2", "results": []}], "page 2 holds no"),
        ([page(15, next="?p=2"), page(16, has_more=True)], "page 2 is one page of several"),
    ],
)
def test_a_failed_download_is_refused_and_shows_no_secret(server, monkeypatch, answers, cause):
    server.answers += answers
    if cause == "limit":
        monkeypatch.setattr(document, "MAX_BYTES", 5)
    with pytest.raises(WalkfoldError, match=cause) as caught:
        reading_of(server.url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("coding", "packed"),
    [
        ("gzip", gzip.compress(TEXT, 0)),
        ("gzip", gzip.compress(TEXT[:20]) + gzip.compress(TEXT[20:], 0)),
        ("deflate", zlib.compress(TEXT, 0)),
        ("deflate", zlib.compress(TEXT, 0, -zlib.MAX_WBITS)),
    ],
    ids=["gzip", "two members", "deflate", "bare deflate"],
)
def test_a_compressed_reply_is_taken_whole_or_not_at_all(server, coding, packed):
    headers = {"Content-Encoding": coding}
    server.answers += [(200, headers, packed[: packed.index(b"883") + 2])] * 3
    with pytest.raises(WalkfoldError, match="truncated"):
        reading_of(server.url)
    server.answers += [(200, headers, packed)]
    assert reading_of(server.url).bars.numbers["close"].tolist() == [1.5, 883.01]


def test_retry_after_sets_the_pause(server):
    asked = (40, formatdate(time.time() + 100, usegmt=True))
    server.answers += [*((429, {"Retry-After": wait}, b"") for wait in asked), TEXT]
    fetch(server.url, Path())
    assert server.pauses[0] == 40
    assert 60 < server.pauses[1] <= 100


def test_pages_are_followed_with_the_callers_key(server):
    server.answers += [
        page(15, next_url=f"{server.root}/more?cursor=a"),
        page(16, links={"next": "/more?cursor=b"}),
        (200, {"Link": '</more?cursor=c>; rel="next"'}, page(17)),
        page(18, next_url=None, page=4, pages=4),
    ]
    bars = reading_of(server.url).bars
    assert (bars.symbols, bars.numbers["close"].tolist()) == (("X",), [15, 16, 17, 18])
    assert server.asked[1:] == [f"/more?cursor={cursor}&key=hunter2" for cursor in "abc"]


def test_an_empty_page_ends_the_pages(server):
    server.answers += [page(15, next="?p=2"), {"results": [], "next": None}]
    assert len(reading_of(server.url).bars) == 1


def test_a_page_under_another_host_name_is_not_asked_for(server):
    server.answers += [page(15, next=server.root.replace("127.0.0.1", "localhost")), page(16)]
    with pytest.raises(WalkfoldError, match="not on the same host"):
        reading_of(server.url)
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("path", "symbols", "guessed"),
    [
        ("query?symbol={}&apikey=hunter2", ("AAA", "BBB"), set()),
        ("q/d/l/?s={}&code=hunter2", ("AAA", "BBB"), set()),
        ("day?fsym={}&tsym=USD", ("AAA/USD", "BBB/USD"), set()),
        ("x?Ticker=%5E{}", ("^AAA", "^BBB"), set()),
        ("products/{}/candles?id=hunter2", ("AAA", "BBB"), {"AAA", "BBB"}),
    ],
)
def test_an_address_names_its_symbol(server, path, symbols, guessed):
    server.answers += [TEXT, TEXT]
    documents = [
        each
        for name in ("AAA", "BBB")
        for each in fetch(f"{server.root}/{path.format(name)}", None)
    ]
    reading = read(documents, ReadOptions())
    assert (reading.bars.symbols, reading.guessed) == (symbols, guessed)
    assert documents[0].fingerprint != documents[1].fingerprint
    assert "hunter2" not in repr(documents)
