"""What came of reading a delivery."""

from dataclasses import dataclass, field

from walkfold.engine.bars import Bars, Finding


@dataclass(frozen=True)
class Unterminated:
    """A file's last row, which no line break ends, so that its last cell may be cut."""

    symbol: str
    ts: int
    # Of that cell: a column of the bars, or None for the symbol.
    column: str | None
    place: str


@dataclass(frozen=True)
class Reading:
    bars: Bars
    findings: list[Finding]
    # Rows that gave no bar. The findings name only the first of them.
    left_out: int = 0
    # "day_first", "month_first" or "year_first", if the delivery's own dates showed it.
    date_order: str | None = None
    # The symbols that the source was asked for and could not give, each with the cause.
    undelivered: dict[str, str] = field(default_factory=dict)
    # The symbols that only the name of a file, folder or URL gave.
    guessed: frozenset[str] = frozenset()
    # For a symbol that is in several files, the first and last time of each.
    spans: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    unterminated: list[Unterminated] = field(default_factory=list)
    # The (symbol, ts) of rows that screening held back. The source has not deleted them.
    withheld: list[tuple[str, int]] = field(default_factory=list)
    # The same bytes may give other bars at another time, or beside other stored bars.
    provisional: bool = False
