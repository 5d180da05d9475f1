"""Downloads a URL. Its password and query string, which may be secrets, reach no message."""

import json
import logging
import re
import time
import zlib
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from pathlib import PurePosixPath

import httpx

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.document import Document, check_size
from walkfold.ingest.naming import named_by_paths
from walkfold.ingest.paging import is_address, next_page

TIMEOUT_SECONDS = 30.0
DEADLINE_SECONDS = 1800.0
PAUSES_SECONDS = (1.0, 2.0, 4.0)
LONGEST_PAUSE_SECONDS = 300.0
PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
MAX_PAGES = 10_000

# Keys whose value is a symbol, and so no secret. `code` and `id` often are secrets.
_SYMBOL_KEYS = (
    *("symbol", "symbols", "ticker", "tickers", "sym", "pair", "instrument"),
    *("instid", "product_id", "series_id", "s"),
)
_PAIR_KEYS = (("from_symbol", "to_symbol"), ("fsym", "tsym"))
_CREDENTIAL_KEY = re.compile(r"(?:api|access|auth)?[-_]?(?:key|token)", re.IGNORECASE)


def download(source: str) -> list[Document]:
    """A document for each page."""
    try:
        first = httpx.URL(source)
    except httpx.InvalidURL:
        raise WalkfoldError(
            "A source is not a valid URL. Check its host and port, and percent-encode a password."
        ) from None
    document = _named(first)
    pages: dict[httpx.URL, Document] = {}
    url: httpx.URL | None = first
    size = 0
    while url:
        if url in pages or len(pages) == MAX_PAGES:
            raise WalkfoldError(f"The pages of {document.name} do not end. Ask for fewer bars.")
        name = f"{document.name}, page {len(pages) + 1}" if pages else document.name
        response, content = _get_patiently(url, name)
        check_size(document.name, size := size + len(content))
        following = _next_url(first, response, content, name)
        pages[url] = replace(document, name=name, content=content, followed=following is not None)
        url = following
    return list(pages.values())


def _named(url: httpx.URL) -> Document:
    name = str(url.copy_with(userinfo=b"", query=None, fragment=None))
    path = url.path if PurePosixPath(url.path).name else url.host
    (document,) = named_by_paths([Document(name, "", None)], [path], root=path)
    values = {key.lower(): value for key, value in url.params.items()}
    for keys in (*((key,) for key in _SYMBOL_KEYS), *_PAIR_KEYS):
        longest = 12 if keys == ("s",) else 32  # `s` may be a signature
        if all(re.fullmatch(rf"[\w^.:=/&$-]{{1,{longest}}}", values.get(key, "")) for key in keys):
            query = "&".join(f"{key}={values[key]}" for key in keys)
            symbol = "/".join(values[key] for key in keys)
            return replace(document, name=f"{name}?{query}", stem=symbol, guessed=False)
    return document


def _next_url(
    first: httpx.URL, response: httpx.Response, content: bytes, name: str
) -> httpx.URL | None:
    address: object = response.links.get("next", {}).get("url")
    if not address:
        try:
            sign = next_page(json.loads(content)) if b"{" in content[:100] else None
        except (ValueError, RecursionError):
            return None  # The reader says what is wrong with it.
        if not sign or not is_address(address := sign[1]):
            return None  # The reader refuses a page that gives no address for the next.
    try:
        url = response.url.join(str(address))
    except httpx.InvalidURL:
        url = httpx.URL()
    if (url.scheme, url.netloc) != (first.scheme, first.netloc):
        raise WalkfoldError(
            f"{name} is one page of several, and the next is not on the same host. "
            "Fetch the pages in a python:module:function source."
        )
    # Some vendors leave the caller's key out of the next page's address.
    for key, value in first.params.items():
        if _CREDENTIAL_KEY.fullmatch(key) and key not in url.params:
            url = url.copy_add_param(key, value)
    return url.copy_with(userinfo=first.userinfo)


def _get_patiently(url: httpx.URL, name: str) -> tuple[httpx.Response, bytes]:
    pauses = list(PAUSES_SECONDS)
    while True:
        asked = 0.0
        try:
            return _get(url, name)
        except httpx.HTTPStatusError as error:
            cause = f"HTTP {error.response.status_code} {error.response.reason_phrase}"
            passing = error.response.status_code in PASSING_STATUSES
            asked = _seconds(error.response.headers.get("Retry-After", ""))
        except httpx.HTTPError as error:
            cause = _cause_of(error)
            passing = isinstance(error, httpx.TransportError)
        # Raised outside the handlers, so that no traceback shows their errors and the full URL.
        if passing and asked > LONGEST_PAUSE_SECONDS:
            raise WalkfoldError(
                f"Cannot download {name}: {cause}, and its Retry-After asks for a wait of "
                f"{asked:,.0f} s. Run again after that."
            )
        if not (passing and pauses):
            raise WalkfoldError(f"Cannot download {name}: {cause}. Check the address and access.")
        time.sleep(max(pauses.pop(0), asked))


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date else 0.0


def _cause_of(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "the server timed out"
    if isinstance(error, httpx.RemoteProtocolError | httpx.ReadError):
        return "the download was truncated"
    return (
        f"no connection ({error})"
        if isinstance(error, httpx.ConnectError)
        else type(error).__name__
    )


def _get(url: httpx.URL, name: str) -> tuple[httpx.Response, bytes]:
    # httpx logs each request's full URL.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    deadline = time.monotonic() + DEADLINE_SECONDS
    content = bytearray()
    with httpx.stream(
        "GET",
        url,
        headers={"Accept-Encoding": "gzip, deflate"},
        timeout=TIMEOUT_SECONDS,
        follow_redirects=True,
    ) as response:
        response.raise_for_status()
        # Raw, as httpx unpacks a stream that breaks off without a word.
        for piece in response.iter_raw():
            content += piece
            check_size(name, len(content))
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("The download outlasted its deadline.")
    body = bytes(content)
    for coding in reversed(response.headers.get_list("Content-Encoding", split_commas=True)):
        if coding.lower() in ("gzip", "x-gzip", "deflate"):
            body = _inflated(body, name)
    return response, body


def _inflated(packed: bytes, name: str) -> bytes:
    # Some servers send "deflate" without zlib's header.
    wrapped = packed.startswith(b"\x1f\x8b") or (packed and packed[0] & 0x0F == zlib.DEFLATED)
    content = bytearray()
    while packed:
        stream = zlib.decompressobj(32 + zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)
        try:
            while not stream.eof and (piece := stream.decompress(packed, 1 << 24)):
                content += piece
                check_size(name, len(content))
                packed = stream.unconsumed_tail
        except zlib.error:
            raise httpx.DecodingError("The compressed reply is damaged.") from None
        if not stream.eof:
            raise httpx.ReadError("The compressed reply breaks off.")
        packed = stream.unused_data
    return bytes(content)
