"""Downloads a URL. Its password and query string, which may be secrets, reach no message."""

import logging
import time
from pathlib import PurePosixPath

import httpx

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.document import Document, check_size

TIMEOUT_SECONDS = 30.0
DEADLINE_SECONDS = 1800.0
PAUSES_SECONDS = (1.0, 2.0, 4.0)
PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


def download(source: str) -> Document:
    try:
        url = httpx.URL(source)
    except httpx.InvalidURL:
        raise WalkfoldError(
            "A source is not a valid URL. Check its host and port, and percent-encode a password."
        ) from None
    name = str(url.copy_with(userinfo=b"", query=None, fragment=None))
    file_name = PurePosixPath(url.path).name or url.host
    pauses = list(PAUSES_SECONDS)
    while True:
        try:
            return Document.of_bytes(name, file_name, _get(url, name))
        except httpx.HTTPStatusError as error:
            cause = f"HTTP {error.response.status_code} {error.response.reason_phrase}"
            passing = error.response.status_code in PASSING_STATUSES
        except httpx.HTTPError as error:
            cause = _cause_of(error)
            passing = isinstance(error, httpx.TransportError)
        # Raised outside the handlers, so that no traceback shows their errors and the full URL.
        if not (passing and pauses):
            raise WalkfoldError(f"Cannot download {name}: {cause}. Check the address and access.")
        time.sleep(pauses.pop(0))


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


def _get(url: httpx.URL, name: str) -> bytes:
    # httpx logs each request's full URL.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    deadline = time.monotonic() + DEADLINE_SECONDS
    content = bytearray()
    with httpx.stream("GET", url, timeout=TIMEOUT_SECONDS, follow_redirects=True) as response:
        response.raise_for_status()
        for piece in response.iter_bytes():
            content += piece
            check_size(name, len(content))
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("The download outlasted its deadline.")
    return bytes(content)
