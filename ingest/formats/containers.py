"""Opens a document, by its content and not its name, and yields its tables."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import IO, Any

import chardet
import numpy as np
import pyarrow as pa

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.document import Document, check_size, is_data_file
from walkfold.ingest.formats.delimited import read_delimited
from walkfold.ingest.formats.records import read_json
from walkfold.ingest.formats.typed import read_arrow, read_pandas
from walkfold.ingest.naming import named_in_archive
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.synonyms import role_of
from walkfold.ingest.table import Table

_MAX_DEPTH = 3
_SAMPLE_BYTES = 4096
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# UTF-16 as a whole, or else a word with letters beyond ASCII.
_WORD = re.compile(rb"(?s)\A.*\0.*|[A-Za-z]*[\x80-\xff][A-z\x80-\xff]*")
_DAMAGE = (
    *(EOFError, OSError, NotImplementedError, ValueError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException),
)


def tables_of(document: Document, options: ReadOptions) -> list[tuple[Document, Table]]:
    """Each table, with what its container says of it, as a document without content."""
    if not isinstance(document.content, bytes):
        return [(document, read_pandas(document.name, document.content))]
    try:
        found = _open(document, document.content, options, 0)
        return [(replace(each, name=table.name, content=None), table) for each, table in found]
    except _DAMAGE as error:
        raise WalkfoldError(
            f"{document.name} is truncated or damaged ({error}). Download or save it again."
        ) from None


def _open(
    document: Document, content: bytes, options: ReadOptions, depth: int
) -> Iterator[tuple[Document, Table]]:
    name = document.name
    if depth > _MAX_DEPTH:
        raise WalkfoldError(f"{name} is packed more than {_MAX_DEPTH} times over. Unpack it.")
    if opener := next((how for magic, how in _STREAMS.items() if content.startswith(magic)), None):
        yield from _open(document, _unpack(name, opener(BytesIO(content))), options, depth + 1)
    elif content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield from _open_zip(document, content, options, depth)
    elif content.startswith(b"ustar", 257):
        raise WalkfoldError(f"{name} is a tar archive. Unpack it, and name its folder.")
    elif content.startswith(b"\xd0\xcf\x11\xe0"):
        yield document, _workbook(name, content, options)
    elif content.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(pa.BufferReader(content))
        check_size(name, 8 * file.metadata.num_rows * file.metadata.num_columns, unpacked=True)
        yield document, read_arrow(name, file.read())
    elif content.startswith(b"ARROW1"):
        arrow = pa.ipc.open_file(pa.BufferReader(content)).read_all()
        arrow.validate(full=True)
        yield document, read_arrow(name, arrow)
    else:
        yield from _open_text(document, content, options)


def _unpack(name: str, stream: IO[bytes]) -> bytes:
    unpacked = BytesIO()
    with stream:
        while piece := stream.read(1 << 24):
            unpacked.write(piece)
            check_size(name, unpacked.tell(), unpacked=True)
    return unpacked.getvalue()


def _open_zip(
    document: Document, content: bytes, options: ReadOptions, depth: int
) -> Iterator[tuple[Document, Table]]:
    name = document.name
    with zipfile.ZipFile(BytesIO(content)) as archive:
        # zipfile reads no further than the size that a member declares.
        check_size(name, sum(member.file_size for member in archive.infolist()), unpacked=True)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            yield document, _workbook(name, content, options)
            return
        files = sorted(member for member in archive.namelist() if not member.endswith("/"))
        members = files if len(files) == 1 else list(filter(is_data_file, files))
        if not members:
            raise WalkfoldError(f"{name} holds no data file, such as .csv or .parquet.")
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise WalkfoldError(f"{name} is encrypted. Unpack it with its password first.")
        for member, inner in zip(members, named_in_archive(document, members), strict=True):
            yield from _open(inner, archive.read(member), options, depth + 1)


def _workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    from walkfold.ingest.formats.workbook import read_workbook

    return read_workbook(name, content, options)


def _as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    encoding = (
        encoding
        or chardet.detect(
            _words(content), encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
        )["encoding"]
    )
    if encoding is None:
        raise WalkfoldError(
            f"{name} is neither text nor a known format. Save it as UTF-8 CSV, Parquet or xlsx."
        )
    try:
        # ASCII needs no copy, which spares a large file a third of its time.
        plain = encoding == "utf-8" and content.isascii()
        return content if plain else content.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise WalkfoldError(
            f"{name} is not {encoding} text ({error}). If it is truncated, download it again; "
            "else save it as UTF-8, or give its `encoding` in [data]."
        ) from None


def _words(content: bytes) -> bytes:
    """The words that depend on the code page. Among a table's digits they count for nothing."""
    start = max(0, int(np.argmax(np.frombuffer(content or b" ", np.int8) <= 0)) - 64)
    return b" ".join(dict.fromkeys(_WORD.findall(content[start : start + _SAMPLE_BYTES])))


def _open_text(
    document: Document, content: bytes, options: ReadOptions
) -> Iterator[tuple[Document, Table]]:
    name = document.name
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
        yield from read_json(document, text.decode(), options.date_format)
    else:
        dated = "time" in map(role_of, document.partitions)
        yield document, read_delimited(name, text, options, dated_elsewhere=dated)
