"""A table as its file has it: the form that every container is brought to."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from walkfold.engine.arrays import Bools, Ints
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.arrow import Column


class NoRowsError(WalkfoldError):
    """A table has a header and nothing else. Beside other files, that is only a finding."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds no bars: it has no rows. Download or save it again.")


@dataclass(frozen=True)
class Header:
    text: str
    # From the other row of a two-row header.
    symbol: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    # None if the file has no header.
    headers: list[Header] | None
    # Text, or typed where the container has types.
    columns: list[Column]
    # Each row's place in the file, counted in `unit`s from 1.
    lines: Ints
    unit: str = "row"
    # Lines among the rows that are no rows of the table, with their text.
    notes: tuple[tuple[int, str], ...] = ()
    # None unless the table comes from delimited text.
    delimiter: str | None = None
    # The format itself rules out a decimal comma, as JSON and unquoted CSV do.
    decimal_points: bool = False
    # The last line and the column that it ends in, if no line break follows.
    unterminated: tuple[int, Column] | None = None

    @classmethod
    def without_rows(cls, name: str) -> "Table":
        return cls(name, None, [], np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, keep: Bools) -> "Table":
        if keep.all():
            return self
        mask = pa.array(keep)
        columns = [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[keep])

    def cell(self, row: int, column: int) -> str:
        cell = self.columns[column].slice(int(row), 1)
        text = str(cell.cast(pa.string())[0].as_py() or "").strip()
        return text.removesuffix(".000000") if pa.types.is_timestamp(cell.type) else text

    def title(self, column: int) -> str:
        return (self.headers and self.headers[column].text) or f"column {column + 1}"

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def refusal(self, row: int, column: int, problem: str) -> WalkfoldError:
        value = shorten(self.cell(row, column))
        return WalkfoldError(
            f"{self.place(self.lines[row])}: {value!r} under {self.title(column)!r} {problem}"
        )


def shorten(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:79]}…"
