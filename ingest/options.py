"""How to read a source: the options that `ingest` and `[data]` share."""

from typing import Literal

from walkfold.engine.sections import Section


class ReadOptions(Section):
    symbol: str | None = None
    sheet: str | None = None
    # In `strptime`'s notation, such as "%d/%m/%Y".
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    # A name for every column in order, or the header of some roles: {"close": "Last"}.
    columns: tuple[str, ...] | dict[str, str] | None = None
    # The zone of times that carry none, and the one in which a daily bar has its date.
    timezone: str | None = None
    # Of text files, where detection falls short: "cp1251".
    encoding: str | None = None
