"""Columns of numbers as people write them, to correctly rounded floats."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from walkfold.engine.arrays import Bools, Floats
from walkfold.ingest.arrow import Column, chunks_of, is_number, is_text, matches
from walkfold.ingest.table import Table

# These patterns are read by both Python's `re` and Arrow's RE2.
_SPACE = " \t\u00a0\u202f\u2009"
_GROUPERS = "' \u2019\u00a0\u202f\u2009"
MISSING = (
    rf"[{_SPACE}]*(?i:|null|none|nil|nan|nat|n\.?/?[ad]\.?|<na>|missing|[-–—.?]+|[+-]?inf(?:inity)?"
    rf"|#(?:n/a.*|nv|value!|div/0!|ref!|num!))[{_SPACE}]*"
)
_CURRENCY = (
    r"[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₿¢₪₫฿元円원]|zł|Kč|kr\.?|Rs\.?|Rp"
    r"|USDT?|EUR|GBP|JPY|CHF|CAD|AUD|CNY|HKD|INR|SEK|NOK|DKK|PLN|BRL"
)
_POWERS = {"[Kk]": 3, "万": 4, r"Mio\.?|M": 6, "[亿億]": 8, r"Mrd\.?|[Bb]n|B": 9}


def _number(decimal: str, grouper: str) -> str:
    group = f"[{grouper}{_GROUPERS}]"
    # Groups of two are India's: 12,34,567.
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})*|(?:,[0-9]{{2}})+){group}[0-9]{{3}}"
    if decimal == ",":
        whole = whole.replace("|(?:,[0-9]{2})+", "")
    digits = rf"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    space, money = f"[{_SPACE}]*", f"(?:{_CURRENCY})"
    size = rf"{digits}(?:[eE][+-]?[0-9]{{1,3}}|{space}(?:{'|'.join(_POWERS)}))?"
    amount = rf"(?:{money}{space})?{size}{space}(?:{money}|%)?"
    signed = rf"[-+−]?{amount}|{money}{space}[-−]{size}|\({amount}\)|{size}-"
    return rf"{space}(?:{signed}){space}"


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_ANY_MISSING = re.compile(MISSING)


def reads_as_number(text: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(text))


def is_missing(text: str) -> bool:
    return bool(_ANY_MISSING.fullmatch(text))


def sample_of(column: Column, size: int = 12) -> list[str]:
    """The first few cells that hold something, as text."""
    for part in (column.slice(0, size), column):
        texts = part.drop_null().cast(pa.string())
        if part is column:
            texts = texts.filter(~matches(texts, MISSING)).slice(0, size)
        if found := [text.strip() for text in texts.to_pylist() if not is_missing(text)]:
            return found
    return []


def holds_numbers(column: Column) -> bool:
    """Whether a column is meant as numbers, though some cell may be spoilt."""
    if not is_text(column):
        return is_number(column)
    sample = sample_of(column)
    return 2 * sum(map(reads_as_number, sample)) >= len(sample)


def settle_decimal(table: Table, columns: Sequence[int]) -> str:
    """The decimal mark, from the first numbers that can be read one way only."""
    texts = [index for index in columns if is_text(table.columns[index])]
    # Nearly every file shows it in its first row, which spares compiling patterns for Arrow.
    for index in texts:
        cell = table.cell(0, index)
        if len(marks := [m for m, form in _NUMBER.items() if re.fullmatch(form, cell)]) == 1:
            return marks[0]
    doubt = None
    for index in texts:
        column = table.columns[index]
        marked = matches(column, ".*[.,].*")
        if not marked.any():
            continue
        point, comma = (matches(column, _NUMBER[mark]) for mark in ".,")
        if (point != comma).any():
            return "." if (point & ~comma).sum() >= (comma & ~point).sum() else ","
        for mark in ".,":
            rows = np.flatnonzero(point & matches(column, f".*[{mark}].*"))
            if len(rows) and not doubt and not (mark == "." and _writes_points(table, texts)):
                doubt = rows[0], index
    if doubt:
        raise table.refusal(
            *doubt,
            "may hold a decimal mark or a thousands mark, and nothing in the file says which. "
            "Give the decimal mark with --decimal . or --decimal , (`decimal` in [data]).",
        )
    return "."


def _writes_points(table: Table, columns: Sequence[int]) -> bool:
    """Whether the file's form rules out that `1.200` is 1200."""
    if table.decimal_points:
        return True
    # A program that leaves some thousands unmarked marks none. Semicolons hint at a spreadsheet,
    # where each column has its own format.
    return table.delimiter != ";" and any(
        matches(table.columns[index], r"\s*[0-9]{4,}\s*").any() for index in columns
    )


def parse_numbers(column: Column, decimal: str) -> tuple[Floats, Bools]:
    """The values, NaN where missing or infinite, and the rows that hold no number."""
    values = np.empty(len(column))
    spoilt = np.zeros(len(column), dtype=bool)
    start = 0
    # By chunks, so that one odd cell among millions slows only its neighbours.
    for chunk in chunks_of(column):
        rows = slice(start, start + len(chunk))
        values[rows], odd = _parse_chunk(chunk, decimal)
        values[rows][np.isinf(values[rows])] = np.nan  # while the chunk is in the cache
        if odd is not None:
            spoilt[rows] = odd
        start = rows.stop
    return values, spoilt


def _parse_chunk(chunk: Column, decimal: str) -> tuple[Floats, Bools | None]:
    if is_number(chunk) or decimal == ".":
        try:
            return np.asarray(chunk.cast(pa.float64(), safe=False)), None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    chunk = chunk.cast(pa.string())
    valid = matches(chunk, _NUMBER[decimal])
    texts = chunk.filter(valid)
    negative = matches(texts, r".*\(.*|[^0-9]*[-−].*|.*-\s*")
    texts = pc.replace_substring_regex(texts, _CURRENCY, "")
    # An exponent, unlike a multiplication, keeps 32.88M exact.
    for suffix, power in _POWERS.items():
        texts = pc.replace_substring_regex(texts, suffix, f"e{power}")
    texts = pc.replace_substring_regex(texts, f"[^0-9eE{decimal}-]", "")
    texts = pc.replace_substring(pc.utf8_trim(texts, "-"), decimal, ".")
    sizes = np.asarray(texts.cast(pa.float64()))
    values = np.full(len(chunk), np.nan)
    values[valid] = np.where(negative, -sizes, sizes)
    return values, ~(valid | np.asarray(chunk.is_null()) | matches(chunk, MISSING))
