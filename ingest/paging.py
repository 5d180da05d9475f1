"""Tells from a JSON reply's envelope that more pages follow."""

import re
from collections.abc import Iterator
from typing import Any

_MORE = re.compile(
    r"(?:odata)?next(?:page)?(?:url|uri|link|token|cursor|cursorid|offset)?"
    r"|has(?:more|next)(?:pages?|data|results)?|continuationtoken"
)


def next_page(reply: Any) -> tuple[str, object] | None:
    """The key that shows a further page, and its value. An address comes before other signs."""
    signs = list(_signs(reply, depth=2))
    return max(signs, key=lambda sign: is_address(sign[1])) if signs else None


def is_address(value: object) -> bool:
    return isinstance(value, str) and bool(re.match(r"https?://|\?|/[^?]*\?|/[\w./-]+$", value))


def _signs(envelope: Any, depth: int) -> Iterator[tuple[str, object]]:
    if not isinstance(envelope, dict) or len(envelope) > 100:  # no envelope, but a column
        return
    counts = {}
    for key, value in envelope.items():
        word = re.sub("[^a-z]", "", key.lower())
        if isinstance(value, dict) and "href" in value:
            value = value["href"]
        if isinstance(value, dict) and depth:
            yield from _signs(value, depth - 1)
        elif _MORE.fullmatch(word) and value and isinstance(value, str | int):
            yield key, value
        elif type(value) is int:
            counts[word] = key, value

    def count(*words: str) -> tuple[str, int] | None:
        return next((counts[word] for word in words if word in counts), None)

    page = count("page", "currentpage", "pagenumber")
    pages = count("pages", "totalpages", "lastpage", "pagecount")
    if page and pages and page[1] < pages[1]:
        yield pages
    size, total = count("count", "limit", "pagesize", "perpage"), count("total", "totalcount")
    if size and total and not pages:
        start = count("offset") or ("", (page[1] - 1) * size[1] if page else 0)
        if start[1] + size[1] < total[1]:
            yield total
