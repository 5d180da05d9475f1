"""Opens a document, by its content and not its name, and yields its tables."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import IO, Any

import chardet
import pyarrow as pa

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.reading import ReadOptions
from walkfold.ingest.delimited import read_delimited
from walkfold.ingest.document import Document, check_size, is_data_file, stem_of
from walkfold.ingest.records import read_json
from walkfold.ingest.table import Table
from walkfold.ingest.typed import read_arrow, read_pandas

_MAX_DEPTH = 3
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# Given every code page, the detector takes a few accents among digits for an exotic script.
_ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "gb18030",
]
_DAMAGE = (
    *(EOFError, OSError, NotImplementedError, ValueError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException),
)


def tables_of(document: Document, options: ReadOptions) -> list[tuple[str, Table]]:
    """Each table, with the symbol that it has unless it names one."""
    if not isinstance(document.content, bytes):
        return [(document.stem, read_pandas(document.name, document.content))]
    try:
        return list(_open(document.name, document.stem, document.content, options, 0))
    except _DAMAGE as error:
        raise WalkfoldError(
            f"{document.name} is truncated or damaged ({error}). Download or save it again."
        ) from None


def _open(
    name: str, stem: str, content: bytes, options: ReadOptions, depth: int
) -> Iterator[tuple[str, Table]]:
    if depth > _MAX_DEPTH:
        raise WalkfoldError(f"{name} is packed more than {_MAX_DEPTH} times over. Unpack it.")
    if opener := next((how for magic, how in _STREAMS.items() if content.startswith(magic)), None):
        yield from _open(name, stem, _unpack(name, opener(BytesIO(content))), options, depth + 1)
    elif content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield from _open_zip(name, stem, content, options, depth)
    elif content.startswith(b"\xd0\xcf\x11\xe0"):
        yield stem, _workbook(name, content, options)
    elif content.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(pa.BufferReader(content))
        check_size(name, 8 * file.metadata.num_rows * file.metadata.num_columns, unpacked=True)
        yield stem, read_arrow(name, file.read())
    elif content.startswith(b"ARROW1"):
        arrow = pa.ipc.open_file(pa.BufferReader(content)).read_all()
        arrow.validate(full=True)
        yield stem, read_arrow(name, arrow)
    else:
        yield from _open_text(name, stem, content, options)


def _unpack(name: str, stream: IO[bytes]) -> bytes:
    unpacked = BytesIO()
    with stream:
        while piece := stream.read(1 << 24):
            unpacked.write(piece)
            check_size(name, unpacked.tell(), unpacked=True)
    return unpacked.getvalue()


def _open_zip(
    name: str, stem: str, content: bytes, options: ReadOptions, depth: int
) -> Iterator[tuple[str, Table]]:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        # zipfile reads no further than the size that a member declares.
        check_size(name, sum(member.file_size for member in archive.infolist()), unpacked=True)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            yield stem, _workbook(name, content, options)
            return
        files = sorted(member for member in archive.namelist() if not member.endswith("/"))
        members = files if len(files) == 1 else list(filter(is_data_file, files))
        if not members:
            raise WalkfoldError(f"{name} holds no data file, such as .csv or .parquet.")
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise WalkfoldError(f"{name} is encrypted. Unpack it with its password first.")
        for member in members:
            inner = archive.read(member)
            yield from _open(f"{name}/{member}", stem_of(member), inner, options, depth + 1)


def _workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    from walkfold.ingest.workbook import read_workbook

    return read_workbook(name, content, options)


def _as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    encoding = encoding or chardet.detect(content, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise WalkfoldError(
            f"{name} is neither text nor a known format. Save it as UTF-8 CSV, Parquet or xlsx."
        )
    encoding = "utf-8" if encoding == "ascii" else encoding  # the detector reads only the start
    try:
        # ASCII needs no copy, which spares a large file a third of its time.
        plain = encoding == "utf-8" and content.isascii()
        return content if plain else content.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise WalkfoldError(
            f"{name} is not {encoding} text ({error}). If it is truncated, download it again; "
            "else save it as UTF-8, or give its `encoding` in [data]."
        ) from None


def _open_text(
    name: str, stem: str, content: bytes, options: ReadOptions
) -> Iterator[tuple[str, Table]]:
    text = _as_utf8(name, content, options.encoding)
    start = text[:1000].decode(errors="replace").lstrip()
    if not start and not text.strip():
        raise WalkfoldError(f"{name} is empty. Download or save it again.")
    if re.match(r"<(?:!doctype|!--|\?xml|html|head|body|title|table|div|h1|script)", start, re.I):
        raise WalkfoldError(
            f"{name} is an HTML or XML page, not data: probably an error or sign-in page. "
            "Download the data again."
        )
    if re.match(r'\{\s*["}]|\[\s*[\[{\]]', start):
        for symbol, table in read_json(name, text.decode(), options.date_format):
            yield symbol or stem, table
    else:
        yield stem, read_delimited(name, text, options)
