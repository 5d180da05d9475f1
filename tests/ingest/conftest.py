import numpy as np
import pytest

from walkfold.engine.arrays import offsets_of
from walkfold.engine.bars import Bars
from walkfold.ingest.document import Document
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read


@pytest.fixture
def read_files():
    """Reads texts or bytes, as the files a.csv, b.csv and so on."""

    def read_files(*contents, **options):
        documents = [
            Document.of_bytes(name, name, data if isinstance(data, bytes) else data.encode())
            for name, data in zip((f"{c}.csv" for c in "abcdef"), contents, strict=False)
        ]
        return read(documents, ReadOptions(**options))

    return read_files


@pytest.fixture
def make_bars():
    """One symbol's bars, at the given times or on the weekdays from `start` days into 2024."""

    def make_bars(start=0, ts=None, symbol="A", **numbers):
        numbers = {name: np.array(values, dtype=float) for name, values in numbers.items()}
        size = len(next(iter(numbers.values())))
        if ts is None:
            ts = np.busday_offset("2024-01-01", start + np.arange(size))
        micros = np.array(ts, dtype="datetime64[us]").astype(np.int64)
        return Bars((symbol,), offsets_of([size]), micros, numbers)

    return make_bars
