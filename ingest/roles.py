"""Decides what each column of a table is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from walkfold.engine.bars import FIELDS, PRICES, UTC_OFFSET
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.ingest.dates import UNKNOWN, parse_clock, reads_as_date
from walkfold.ingest.numbers import holds_numbers, reads_as_number, sample_of
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.partitions import with_partition_columns
from walkfold.ingest.synonyms import ROLES, is_ticker, meaning_of, price_in, qualified, role_of
from walkfold.ingest.table import Header, Table

_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__|index|level_0")
# Headers of time under which small numbers are no time of day. The short ones are tickers too.
_NO_CLOCK = re.compile(r"day|week|month|quarter|period|year|..?", re.IGNORECASE)
# As a header in `--columns`: every numeric column, and none.
_EVERY, _NONE = "*", "-"
CURE = "Say which column is which, as in --columns time=Day,close=Last (`columns` in [data])."


@dataclass(frozen=True)
class Series:
    """The columns of one symbol in a wide table, or all those of a long one."""

    symbol: str | None
    fields: dict[str, int]
    others: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Roles:
    time: int
    clock: int | None
    symbol: int | None
    series: list[Series]
    # The fields were assumed from their places, so their values must bear that out.
    assumed: bool = False


def name_columns(
    table: Table, options: ReadOptions, partitions: dict[str, str]
) -> tuple[Table, Roles]:
    """The table under the names that the user gave, and its columns' roles."""
    stated: dict[str, str] = {}
    if isinstance(options.columns, Mapping):
        stated = _by_role(options.columns)
    elif options.columns:
        table = _renamed(table, options.columns)
    table = with_partition_columns(table, partitions, stated.values())
    table = _with_date_parts_joined(table)
    chosen = {
        role: _find(table, header)
        for role, header in stated.items()
        if header not in (_EVERY, _NONE)
    }
    samples = [sample_of(column) for column in table.columns]
    free = [index for index in range(len(samples)) if index not in chosen.values()]
    time = chosen["time"] if "time" in chosen else _time(table, free, samples, options.date_format)
    clock = _clock(table, time, free, samples)
    free = [index for index in free if index not in (time, clock)]
    symbol = chosen.get("symbol") if "symbol" in stated else _symbol(table, free, samples)
    free = [
        index
        for index in free
        if index != symbol
        and not (table.headers and _INDEX.fullmatch(table.headers[index].text))
        and (samples[index] or role_of(table.title(index)) == "close")
    ]
    fields = {role: index for role, index in chosen.items() if role in FIELDS}
    assumed = table.headers is None and not fields
    if stated.get("close") == _EVERY:
        series = _wide(table, [index for index in free if holds_numbers(table.columns[index])])
    elif assumed:
        series = [_by_place(table, free)]
    elif symbol is None and not stated.keys() & FIELDS and (panel := _panel(table, free)):
        series = panel
    else:
        series = [_by_name(table, None, free, fields, {*stated})]
    return table, Roles(time, clock, symbol, series, assumed)


def _by_role(columns: Mapping[str, str]) -> dict[str, str]:
    """Takes `close=Last` and `Last=close` alike."""
    names = {"date": "time", "ts": "time", **{role: role for role in ROLES}}
    stated = {}
    for left, right in columns.items():
        role, header = (right, left) if right in names and left not in names else (left, right)
        if role.casefold() not in names:
            raise WalkfoldError(f"--columns: {role!r} is not a role. {suggest(role, ROLES)}")
        stated[names[role.casefold()]] = header
    return stated


def _renamed(table: Table, names: Sequence[str]) -> Table:
    if len(names) > len(table.columns) or (table.headers and len(names) < len(table.columns)):
        raise WalkfoldError(
            f"{table.name} has {len(table.columns)} columns, but --columns names {len(names)}. "
            f"Name each in order, with {_NONE} for one to leave out."
        )
    kept = [index for index, name in enumerate(names) if name.strip() not in ("", _NONE)]
    headers = [Header(names[index].strip()) for index in kept]
    return replace(table, headers=headers, columns=[table.columns[index] for index in kept])


def _with_date_parts_joined(table: Table) -> Table:
    """Makes one column of Year, Month and Day, in a table that has no date beside them."""
    titles = [table.title(index).casefold() for index in range(len(table.columns))]
    parts = [titles.index(name) for name in ("year", "month", "day") if name in titles]
    if table.headers is None or not {"year", "month"} <= set(titles):
        return table
    texts = [table.columns[index].cast(pa.string()) for index in parts]
    rest = [index for index in range(len(titles)) if index not in parts]
    dated = (text for index in rest for text in sample_of(table.columns[index]))
    if any(reads_as_date(text) and not reads_as_number(text) for text in dated) or "date" in titles:
        return table
    if len(texts) == 2:
        texts.append("1")
    return replace(
        table,
        headers=[Header("date"), *(table.headers[index] for index in rest)],
        columns=[pc.binary_join_element_wise(*texts, "-"), *(table.columns[i] for i in rest)],
    )


def _find(table: Table, header: str) -> int:
    titles = [table.title(index) for index in range(len(table.columns))]
    for found in (
        [index for index, title in enumerate(titles) if title == header],
        [index for index, title in enumerate(titles) if title.casefold() == header.casefold()],
    ):
        if len(found) == 1:
            return found[0]
    if header.isdecimal() and 1 <= int(header) <= len(titles):
        return int(header) - 1
    raise WalkfoldError(
        f"{table.name} has no single column {header!r}, which --columns names. A column's number "
        f"will do too. {suggest(header, titles)}"
    )


def _ranked(table: Table, role: str, among: Sequence[int]) -> list[int]:
    meanings = ((meaning_of(table.title(index)), index) for index in among)
    return [index for _, index in sorted((m, i) for m, i in meanings if m and m[0] == role)]


def _time(table: Table, free: list[int], samples: list[list[str]], date_format: str | None) -> int:
    def is_dated(index: int) -> bool:
        return any(reads_as_date(text, date_format) for text in samples[index])

    def variety(index: int) -> int:
        return int(pc.count_distinct(table.columns[index].slice(0, 1000)).as_py())

    named = _ranked(table, "time", free)
    if dated := list(filter(is_dated, named)):
        # Of a date and a full time, the time tells more bars apart.
        rivals = [index for index in dated[1:] if len(samples[index][0]) > len("235959")]
        return max([dated[0], *rivals], key=variety) if rivals else dated[0]
    for index in filter(is_dated, free):
        # A bare number may be a price or a volume.
        bare = all(map(reads_as_number, samples[index]))
        if not bare or (index <= 1 and not named and role_of(table.title(index)) not in FIELDS):
            return index
    if named:
        return named[0]
    titles = ", ".join(table.title(index) for index in free[:30])
    raise WalkfoldError(f"{table.name} has no column of dates among: {titles}. {CURE}")


def _clock(table: Table, time: int, free: list[int], samples: list[list[str]]) -> int | None:
    """The column with the time of day, if the dates have none."""
    if any(re.search(r"\d:\d", text) and "00:00:00" not in text for text in samples[time]):
        return None
    named = [
        index
        for index in _ranked(table, "time", free)
        if not _NO_CLOCK.fullmatch(table.title(index))
    ]
    for index in (*named, time + 1):
        if index in free and index != time and samples[index]:
            first = samples[index][0]
            # Without a header to vouch for them, bare digits must have the form 093000.
            evident = ":" in first or (not table.headers and bool(re.fullmatch(r"0\d{5}", first)))
            if (evident or index in named) and parse_clock(first)[0] != UNKNOWN:
                return index
    return None


def _symbol(table: Table, free: list[int], samples: list[list[str]]) -> int | None:
    filled = [index for index in free if samples[index] or table.cell(0, index)]
    if table.headers is None:
        texts = [index for index in filled if not holds_numbers(table.columns[index])]
        return next((i for i in texts if is_ticker(table.cell(0, i))), None)
    for index in _ranked(table, "symbol", filled):
        # Prices of a share whose ticker is SYM or CODE.
        if any(re.fullmatch(r"\d+[.,]\d+", text) for text in samples[index]):
            continue
        # One number under "name" is a vendor's own id, and the file's name says more.
        column = table.columns[index]
        is_id = table.title(index).casefold() == "name" and holds_numbers(column)
        if not is_id or pc.count_distinct(column.cast(pa.string())).as_py() > 1:
            return index
    return None


def _by_place(table: Table, free: list[int]) -> Series:
    numeric = [index for index in free if holds_numbers(table.columns[index])]
    if len(numeric) in (0, 2, 3):
        raise WalkfoldError(
            f"{table.name} has no header, and its {len(numeric)} columns of numbers are neither a "
            "close nor open, high, low and close. Name each column in order with --columns, or "
            "give the close's number, as in --columns close=N (`columns` in [data])."
        )
    names = ("close",) if len(numeric) == 1 else (*PRICES, "volume")
    fields = dict(zip(names, numeric, strict=False))
    return Series(None, fields, [index for index in free if index not in fields.values()])


def _panel(table: Table, free: list[int]) -> list[Series] | None:
    """The series of a table whose headers name symbols."""
    headers = table.headers or []
    groups: dict[str, list[int]] = {}
    for index in free:
        if symbol := headers[index].symbol:
            groups.setdefault(symbol, []).append(index)
    if groups:
        return [_by_name(table, symbol, group, {}, set()) for symbol, group in groups.items()]

    titles = [headers[index].text for index in free]
    pairs = [qualified(title) for title in titles]
    by_word: dict[str, dict[str, int]] = {}
    for index, pair in zip(free, pairs, strict=True):
        if pair:
            by_word.setdefault(pair[1], {})[pair[0]] = index
    symbols = [word for word in by_word if is_ticker(word) and word not in ("BID", "ASK")]
    if (
        all(pairs)
        and 1 < len(symbols) == len(by_word)
        and all("close" in by_word[s] for s in symbols)
    ):
        return [Series(symbol, fields) for symbol, fields in by_word.items()]

    is_wide = _are_tickers(titles) and all(holds_numbers(table.columns[i]) for i in free)
    return _wide(table, free) if is_wide else None


def _are_tickers(titles: list[str]) -> bool:
    """Whether headers are symbols, and not fields in capitals. C, LOW and OPEN can be either."""
    if len(titles) < 2 or not all(map(is_ticker, titles)):
        return False
    if {"H", "L", "C"} <= set(titles) and len(titles) < 20:
        return False
    roles = [role_of(t) or (qualified(t) or (None,))[0] for t in titles if len(t) > 1]
    fields = [role for role in roles if role in FIELDS]
    return not {"close", "adj_close", "volume"} & set(fields) and 2 * len(fields) <= len(titles)


def _wide(table: Table, columns: list[int]) -> list[Series]:
    titles = [table.title(index) for index in columns]
    if not titles or len(set(titles)) < len(titles):
        raise WalkfoldError(f"{table.name} must have one column of closes for each symbol. {CURE}")
    return [Series(title, {"close": index}) for title, index in zip(titles, columns, strict=True)]


def _by_name(
    table: Table, symbol: str | None, free: list[int], fields: dict[str, int], stated: set[str]
) -> Series:
    fields = dict(fields)
    # A lone letter is a field only beside its fellows: V may as well be a voltage.
    letters = {table.title(index).casefold() for index in free} >= {"o", "c"}
    usable = [index for index in free if letters or len(table.title(index)) > 1]
    # The close comes first, as its fellows share its other word: BidClose, BidOpen.
    for role in ("close", *(role for role in FIELDS if role != "close")):
        close = price_in(table.title(fields["close"])) if "close" in fields else None
        if role not in stated and (index := _field(table, role, usable, close)) is not None:
            fields[role] = index
    others = [index for index in free if index not in fields.values()]
    numeric = [
        i for i in others if holds_numbers(table.columns[i]) and table.title(i) != UTC_OFFSET
    ]
    if "close" not in fields and "close" not in stated:
        if "adj_close" in fields:
            fields["close"] = fields["adj_close"]
        elif len(fields.keys() & PRICES) + sum(_is_price(table.title(i)) for i in numeric) > 1:
            titles = ", ".join(table.title(index) for index in free)
            raise WalkfoldError(
                f"{table.name} has prices but no close among: {titles}. Name the close, as in "
                f"--columns close=HEADER (`columns` in [data]), or say close={_NONE} for none."
            )
        elif len(numeric) == 1 and not fields:
            fields["close"] = numeric[0]
            others.remove(numeric[0])
    if not fields and not numeric:
        raise WalkfoldError(f"{table.name} has no column of numbers. {CURE}")
    return Series(symbol, fields, others)


def _is_price(title: str) -> bool:
    return bool(price_in(title) or re.fullmatch(r"(?i)(?:bid|ask|offer|mid)[ _]?(?:price)?", title))


def _field(table: Table, role: str, among: list[int], close: tuple[str, str] | None) -> int | None:
    """`close` is the field and the other word of the close's header, if that has two."""
    if ranked := _ranked(table, role, among):
        best = meaning_of(table.title(ranked[0]))
        rivals = [index for index in ranked if meaning_of(table.title(index)) == best]
    else:
        rivals = [i for i in among if (qualified(table.title(i)) or (None,))[0] == role]
        priced = {
            i: pair[1] for i in among if (pair := price_in(table.title(i))) and pair[0] == role
        }
        if close:
            rivals = [i for i, word in priced.items() if word.lower() == close[1].lower()] or rivals
        elif role == "close" and not rivals and not _ranked(table, "adj_close", among):
            rivals = [i for i in priced if holds_numbers(table.columns[i])]
    # Volumes come in the asset first, and then in the currency that prices it.
    if role != "volume" and any(
        not table.columns[i].equals(table.columns[rivals[0]]) for i in rivals[1:]
    ):
        titles = " or ".join(f"{table.title(i)!r} (column {i + 1})" for i in rivals[:5])
        raise WalkfoldError(
            f"{table.name}: the {role} may be {titles}. "
            f"Choose, as in --columns {role}={rivals[0] + 1} (`columns` in [data])."
        )
    return rivals[0] if rivals else None
