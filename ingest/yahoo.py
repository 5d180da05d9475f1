"""Daily bars from Yahoo, through yfinance."""

import logging
import time
from logging.handlers import BufferingHandler
from typing import Any

from walkfold.engine.errors import WalkfoldError, missing_extra
from walkfold.ingest.document import Document

PAUSES_SECONDS = (2.0, 8.0, 30.0)
_UNKNOWN = "Yahoo has no prices for it; it may be delisted or misspelt"


def fetch_yahoo(source: str) -> list[Document]:
    """A document for each symbol, which holds the cause if Yahoo gave no bars."""
    symbols = [symbol.strip() for symbol in source.partition(":")[2].split(",") if symbol.strip()]
    if not symbols:
        raise WalkfoldError(f"{source!r} names no symbol. Write, for example, yahoo:AAPL,MSFT.")
    try:
        import yfinance
    except ImportError:
        raise missing_extra(f"The source {source}", "yahoo") from None
    documents = []
    pauses = list(PAUSES_SECONDS)
    # One by one, as a joint download hides a symbol that failed among the others' rows.
    for symbol in dict.fromkeys(symbols):
        frame, failure = _history(yfinance, symbol)
        while failure and failure != _UNKNOWN and pauses:
            time.sleep(pauses.pop(0))
            frame, failure = _history(yfinance, symbol)
        # Only a success restores the pauses, so a lasting limit is waited for once.
        if not failure:
            pauses = list(PAUSES_SECONDS)
        documents.append(Document(f"yahoo:{symbol}", symbol, frame, guessed=False, failure=failure))
    return documents


def _history(yfinance: Any, symbol: str) -> tuple[Any, str | None]:
    """The frame, or why there is none. `download` only logs its errors."""
    logger, log = logging.getLogger("yfinance"), BufferingHandler(capacity=1000)
    logger.addHandler(log)
    try:
        frame = yfinance.download(
            symbol, period="max", auto_adjust=False, progress=False, multi_level_index=False
        )
    except Exception as error:
        return None, f"the download failed with {type(error).__name__}"
    finally:
        logger.removeHandler(log)
    if frame is not None and not frame.dropna(how="all").empty:
        return frame, None
    logged = " ".join(record.getMessage() for record in log.buffer)
    if "YFRateLimitError" in logged:
        return None, "Yahoo limits the rate of requests"
    return None, _UNKNOWN if "delisted" in logged else "Yahoo gave no bars"
