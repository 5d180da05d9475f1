"""The errors that a user can cure."""

from collections.abc import Iterable
from difflib import get_close_matches


class WalkfoldError(Exception):
    """Bad input or usage. The message names the place, the cause and the cure."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {choice.casefold(): choice for choice in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    choices = list(by_folded.values())
    return f"Choose from: {', '.join(choices[:30])}{', …' if len(choices) > 30 else ''}."


def missing_extra(needed_by: str, extra: str) -> WalkfoldError:
    return WalkfoldError(
        f"{needed_by} needs walkfold's {extra!r} extra. In walkfold's source folder, run "
        f"`pip install '.[{extra}]'` or `uv sync --extra {extra}`."
    )
