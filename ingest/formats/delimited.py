"""Delimited text, to a table of text columns."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from walkfold.engine.bars import FIELDS
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.dates import reads_as_date
from walkfold.ingest.layout import HEAD_ROWS, find_layout, first_row_layout, is_only_header
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.synonyms import role_of
from walkfold.ingest.table import Header, Table, shorten

# The comma comes late because it also occurs inside numbers.
_DELIMITERS = "\t;|,"
_BLOCK_BYTES = 1 << 21


def read_delimited(
    name: str, text: bytes, options: ReadOptions, *, dated_elsewhere: bool = False
) -> Table:
    """`text` is UTF-8. A table that is `dated_elsewhere`, by its folder, need hold no date."""
    head = text[:_BLOCK_BYTES].splitlines(keepends=True)[:HEAD_ROWS]
    lines = [line.decode(errors="replace") for line in head]
    whole_head = "".join(lines)
    delimiters = [delimiter for delimiter in _DELIMITERS if delimiter in whole_head]
    for delimiter in delimiters or ([","] if dated_elsewhere else []):
        rows, starts = _split(lines, delimiter)
        if len(head) < HEAD_ROWS and is_only_header(rows):
            return Table.without_rows(name)
        layout = find_layout(rows, options.date_format)
        if layout := layout or (first_row_layout(rows) if dated_elsewhere else None):
            skipped = starts[layout.start]
            first_bar, bar = starts[layout.first_bar], rows[layout.first_bar]
            table = Table(
                name,
                layout.headers,
                columns=[],
                lines=np.empty(0, np.int64),
                unit="line",
                delimiter=delimiter,
                decimal_points=delimiter == "," and '"' not in lines[first_bar],
            )
            table = _fit_headers(table, bar, first_bar + 1)
            types = _likely_types(table, bar, options)
            table = _read_body(table, text, head[:skipped], types, layout.anchor)
            _check_end(table, text)
            if layout.anchor == len(bar) - 1 or role_of(table.title(len(bar) - 1)) == "time":
                _check_last_time(table, text)
            if len(table) and not text.endswith((b"\n", b"\r", b'"', delimiter.encode())):
                last = max([table.lines[-1], *(line for line, _ in table.notes)])
                return replace(table, unterminated=(int(last), table.columns[-1]))
            return table
    if "\t" not in whole_head and re.search(r"\d +\d", whole_head):
        aligned = re.sub(rb"(?m)^ +| +(?=\r?$)", b"", text)
        return read_delimited(name, re.sub(rb" +", b"\t", aligned), options)
    raise no_table(name, lines[0] if lines else "")


def no_table(name: str, start: str) -> WalkfoldError:
    return WalkfoldError(
        f"{name} holds no bars: it starts with {shorten(start.strip())!r}, and no row has a date "
        "and a number. Check that it is the right file; for unusual dates, give --date-format."
    )


def _split(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and how many lines precede each."""
    reader = csv.reader(lines, delimiter=delimiter)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(list(map(str.strip, row)))
            starts.append(reader.line_num)
    except csv.Error:
        pass  # The rows so far may show the table, and Arrow will name the bad line.
    return rows, starts


def _fit_headers(table: Table, bar: list[str], line: int) -> Table:
    """Makes the header as wide as a bar, where only empty cells make the difference."""
    headers = table.headers
    if headers is None or len(headers) == len(bar):
        return table
    # R gives the column of row names no header.
    timed = any(role_of(header.text) == "time" or not header.text for header in headers)
    if len(bar) == len(headers) + 1 and bar[-1] and reads_as_date(bar[0]) and not timed:
        return replace(table, headers=[Header(""), *headers])
    if any(bar[len(headers) :]) or any(header.text for header in headers[len(bar) :]):
        raise _ragged(table, line, bar, len(headers))
    return replace(table, headers=(headers + [Header("")] * len(bar))[: len(bar)])


def _likely_types(table: Table, bar: list[str], options: ReadOptions) -> list[pa.DataType]:
    """Where text could mean nothing else, Arrow may convert it at once and save a copy of it.

    Arrow itself guesses no type: its guess would turn the symbol 000001 into 1.
    """
    types = [pa.string()] * len(bar)
    if options.columns or options.date_format or options.decimal == ",":
        return types
    for index, cell in enumerate(bar):
        role = role_of(table.title(index))
        if role in FIELDS and table.decimal_points and re.fullmatch(r"[0-9.]+", cell):
            types[index] = pa.float64()
        elif role == "time" and re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", cell):
            types[index] = pa.timestamp("us")
    return types


def _parse(
    body: pa.Buffer,
    delimiter: str | None,
    types: list[pa.DataType],
    odd: list[pyarrow.csv.InvalidRow] | None = None,
) -> pa.Table:
    """Rows of another width go to `odd` if it is given, and else fail."""

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        assert odd is not None
        odd.append(row)
        return "skip"

    names = [str(index) for index in range(len(types))]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2 * _BLOCK_BYTES, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            ignore_empty_lines=False,
            newlines_in_values=True,
            invalid_row_handler=None if odd is None else set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _parse_in_blocks(
    text: bytes, start: int, delimiter: str | None, types: list[pa.DataType]
) -> pa.Table:
    """Arrow's own threads split the whole file before they convert any, at twice the memory."""
    cuts, quotes = [start], 0
    quoted = text.find(b'"', start) >= 0
    scanned = start
    while end := text.find(b"\n", scanned + _BLOCK_BYTES, len(text) - 1) + 1:
        # A line break between quotes ends no row.
        quotes += text.count(b'"', scanned, end) if quoted else 0
        scanned = end
        if quotes % 2 == 0:
            cuts.append(end)
    blocks = [pa.py_buffer(text)[a:b] for a, b in pairwise([*cuts, len(text)])]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        each = pool.map if len(blocks) > 1 else map
        return pa.concat_tables(each(lambda block: _parse(block, delimiter, types), blocks))


def _read_body(
    table: Table, text: bytes, above: list[bytes], types: list[pa.DataType], anchor: int
) -> Table:
    """Reads what follows the lines `above`. A bar has its time at `anchor`."""
    skipped, start, width = len(above), sum(map(len, above)), len(types)
    odd: list[pyarrow.csv.InvalidRow] = []
    try:
        parsed = _parse_in_blocks(text, start, table.delimiter, types)
    except pa.ArrowInvalid:
        # As text and in one piece, so that whatever is odd can be shown with its line.
        parsed = _parse(pa.py_buffer(text)[start:], table.delimiter, [pa.string()] * width, odd)
    lines = np.arange(skipped + 1, skipped + 1 + len(parsed) + len(odd))
    notes = []
    for row in odd:
        cells = next(iter(_split([row.text], table.delimiter or ",")[0]), [row.text])
        time = cells[anchor] if anchor < len(cells) else ""
        line = skipped + row.number
        if reads_as_date(time) or re.fullmatch(r"\d[\d\W]*", time) or "\n" in row.text:
            raise _ragged(table, line, cells, width)
        if any(cells):
            notes.append((line, row.text))
    if odd:
        lines = np.delete(lines, [row.number - 1 for row in odd])
    return replace(table, columns=parsed.columns, lines=lines, notes=tuple(notes))


def _check_end(table: Table, text: bytes) -> None:
    """Refuses a file that was cut in its last field, where that shows."""
    if len(table) < 2 or (table.notes and table.notes[-1][0] > table.lines[-1]):
        return
    *cells, last = (table.cell(len(table) - 1, index) for index in (0, 1, -1))
    tail = text[-len(last.encode()) - 64 :].rstrip()
    # Arrow lets the end of the file close a quote, which may also have swallowed many lines.
    unclosed = last and (tail.endswith(b'"' + last.encode()) or re.search(rb',"[0-9.]+$', tail))
    cut = not last and not text.endswith((b"\n", b"\r")) and table.columns[-1].null_count == 1
    if unclosed or (cut and any(map(reads_as_date, cells))):
        raise _cut_field(table, last)


def _check_last_time(table: Table, text: bytes) -> None:
    """Refuses a file that ends in part of a time, as 2024-01-1 would read as another day."""
    if len(table) < 2 or text.endswith((b"\n", b"\r")):
        return
    lines = text[-4096:].decode(errors="replace").splitlines()[-2:]
    cells = [line.rpartition(table.delimiter or ",")[2] for line in lines]
    shapes = [re.sub(r"\d", "0", cell) for cell in cells]
    if shapes[-1] and shapes[0] != shapes[-1] and shapes[0].startswith(shapes[-1]):
        raise _cut_field(table, cells[-1])


def _cut_field(table: Table, cell: str) -> WalkfoldError:
    return WalkfoldError(
        f"{table.place(table.lines[-1])}: the file ends inside a field ({shorten(cell)!r}), "
        "so it looks truncated. Download it again, or correct that line."
    )


def _ragged(table: Table, line: int, cells: list[str], width: int) -> WalkfoldError:
    cure = (
        "The file looks truncated: download it again, or correct that line."
        if len(cells) < width
        else "Quote the values that hold the delimiter, or correct that line."
    )
    text = shorten((table.delimiter or ",").join(cells))
    return WalkfoldError(
        f"{table.place(line)}: {text!r} has {len(cells)} fields where {width} are expected. {cure}"
    )
