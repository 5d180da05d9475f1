"""What a file's path says of its bars: their symbol, and the values of partition columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from walkfold.ingest.document import Document, stem_of
from walkfold.ingest.synonyms import is_ticker, role_of

_YEAR = r"(?:19|20)\d\d"
# Names that tell one part of a history from another.
_PERIOD = re.compile(
    rf"{_YEAR}(?:[-_.]?(?:0[1-9]|1[0-2])(?:[-_.]?[0-3]\d(?:[T_ -][\d:_-]+)?)?|[-_]?q[1-4])?"
    rf"|\d\d?[-_.]\d\d?[-_.]{_YEAR}"
    r"|history|historical|archive|recent|latest|current|today|old|new|updates?|full",
    re.IGNORECASE,
)
# Words that say what a file holds, and not whose it is.
_COMMON_WORD = re.compile(
    r"data|prices?|bars|quotes|candles|klines|ohlcv?|close|eod|table|export|download|raw|csv|json"
    r"|parquet|part|chunk|intraday|daily|weekly|monthly|hourly|minute|day|hour|all"
    r"|\d{1,3}|\d{1,3}(?:[mhdw]|min|wk|mo|day|hour)|[mhdw]\d{1,2}",
    re.IGNORECASE,
)
# As Spark, Arrow and DuckDB name the files of a table.
_PART = re.compile(r"(?:part|data)[-_.](?:\d|[0-9a-f]{8}).*|[0-9a-f-]{32}.*|0{5}\d*(?:_\d+)?")
_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def named_by_paths(
    documents: Sequence[Document], paths: Sequence[str], root: str = "."
) -> list[Document]:
    """The documents, each with what its path says. The source itself names the folder `root`."""
    files = list(map(PurePosixPath, paths))
    # Among `aapl.csv` and `msft.csv`, `data.csv` is a symbol too.
    by_symbol = {file.parent for file in files if not is_generic(stem_of(file.name))}
    return [
        _named(document, file, PurePosixPath(root), file.parent in by_symbol)
        for document, file in zip(documents, files, strict=True)
    ]


def is_generic(name: str) -> bool:
    """Whether a name is no symbol's: `daily`, `prices_2024`, `data_0`, but not `DAY`."""
    if re.fullmatch("[A-Z]{1,4}", name):
        return False
    words = re.split("[-_. ]+", name)
    return bool(_PERIOD.fullmatch(name) or _PART.fullmatch(name)) or all(
        _PERIOD.fullmatch(word) or _COMMON_WORD.fullmatch(word) for word in words
    )


def _named(
    document: Document, file: PurePosixPath, root: PurePosixPath, among_symbols: bool
) -> Document:
    own = stem_of(file.name)
    partitions = dict(filter(None, map(_partition, file.parent.parts)))
    stated = [value for key, value in partitions.items() if role_of(key) == "symbol" and value]
    if stated:
        stem = stated[-1]
    elif not is_generic(own) or (among_symbols and re.fullmatch(r"[^\W_]{1,4}|\d+", own)):
        stem = own
    else:
        stem = _symbol_folder(file, root) or own
    # A year may be a symbol's number, unless the file's own name is the symbol.
    years_count = stem != own or is_generic(own)
    lineage = [
        part
        for part in (*file.parent.parts, own)
        if not _is_period(part) or (years_count and re.fullmatch(_YEAR, part))
    ]
    return replace(
        document, stem=stem, guessed=not stated, partitions=partitions, lineage=tuple(lineage)
    )


def _partition(folder: str) -> tuple[str, str] | None:
    """The key and value of a folder such as `symbol=BTC%2FUSD`. `EUR=` and `GC=F` are tickers."""
    key, _, value = folder.partition("=")
    if not (key and value) or (is_ticker(folder) and len(value) == 1 and not role_of(key)):
        return None
    return unquote(key), "" if value in _NULLS else unquote(value)


def _is_period(part: str) -> bool:
    pair = _partition(part)
    return role_of(pair[0]) == "time" if pair else bool(_PERIOD.fullmatch(part))


def _symbol_folder(file: PurePosixPath, root: PurePosixPath) -> str | None:
    """The nearest folder with a name of its own, if inside the source or written as a ticker."""
    for folder in file.parents:
        if pair := _partition(folder.name):
            if pair[1] and role_of(pair[0]) != "time" and not is_generic(pair[1]):
                return pair[1]
        elif folder.name and not is_generic(folder.name):
            return folder.name if root in folder.parents or is_ticker(folder.name) else None
    return None


def named_in_archive(archive: Document, members: Sequence[str]) -> list[Document]:
    """An archive's members, without their content."""
    blanks = [replace(archive, name=f"{archive.name}/{member}") for member in members]
    documents = []
    for member in named_by_paths(blanks, members):
        unnamed = member.guessed and is_generic(member.stem)
        inherits = unnamed and (is_ticker(archive.stem) or not archive.guessed)
        namer = archive if inherits else member
        documents.append(
            replace(
                member,
                stem=namer.stem,
                guessed=namer.guessed,
                partitions=archive.partitions | member.partitions,
                lineage=archive.lineage[:-1] + member.lineage,
            )
        )
    return documents
