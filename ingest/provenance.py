"""Which of a dataset's sources stay, leave or are read in another way."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import Bars, as_text
from walkfold.engine.changes import Changes, rows_by_symbol
from walkfold.engine.contents import BY_HAND, SOURCE, Contents, Source, address_of, without_source
from walkfold.engine.errors import WalkfoldError

# Two readings of a file that both give one of these, and differently, take different series.
_SELECTORS = ("symbol", "sheet")


def named(written: str, options: dict[str, Any], user: str) -> Source:
    """A source as an experiment or a command names it, before it has a place in a dataset."""
    address, query = address_of(written), written.partition("?")[2] if "://" in written else ""
    return Source(-1, address, address, xxh3_64_hexdigest(query.encode()), options, (user,))


def same_reading(a: Source, b: Source) -> bool:
    return (a.address, a.key, a.options) == (b.address, b.key, b.options)


def arrange(
    contents: Contents, delivered: Sequence[tuple[Source, Bars]], user: str, dataset: str
) -> tuple[list[Source], list[int]]:
    """The dataset's sources from now on, and the id of each of those delivered.

    Refuses a change that would drop history which no source delivers any more.
    """
    stored = {each.id: each for each in contents.sources}
    by_address: dict[str, list[Source]] = {}
    for each in contents.sources:
        by_address.setdefault(each.address, []).append(each)
    matches = [
        next((old for old in by_address.get(new.address, ()) if same_reading(old, new)), None)
        for new, _ in delivered
    ]
    wanted, matched = [new for new, _ in delivered], {old.id for old in matches if old}
    leaving: dict[int, Source] = {}
    for old in contents.sources:
        if old.id in matched:
            del stored[old.id]
        elif _is_replaced(old, wanted, user):
            leaving[old.id] = stored.pop(old.id)
        elif user != BY_HAND and user in old.users and old.stands_for is None:
            stored[old.id] = replace(old, users=tuple(each for each in old.users if each != user))

    ids = count(max((each.id for each in contents.sources), default=-1) + 1)
    names = {each.name for each in (*stored.values(), *filter(None, matches))}
    placed = []
    for (new, bars), known in zip(delivered, matches, strict=True):
        if known is None:
            earlier = (each for each in leaving.values() if each.address == new.address)
            heir = next((each for each in earlier if _continues(contents, each, bars)), None)
            labels = (f"{new.address} ({n})" if n > 1 else new.address for n in count(1))
            names.add(name := next(label for label in labels if label not in names))
            known = replace(leaving.pop(heir.id) if heir else replace(new, id=next(ids)), name=name)
        users = tuple(sorted({*known.users, user}))
        placed.append(replace(known, key=new.key, options=new.options, users=users))
    for old in leaving.values():
        _refuse_loss(contents, old, delivered, dataset)
    return [*stored.values(), *placed], [each.id for each in placed]


def _is_replaced(old: Source, wanted: Sequence[Source], user: str) -> bool:
    """For a source that is not wanted as it is stored."""
    if not old.users:
        return False
    if old.stands_for is not None:
        same = {*old.stands_for} <= {new.address for new in wanted}
        return old.users == (user,) and not (same and old.options == wanted[0].options)
    if user != BY_HAND and old.users == (user,):
        return True
    return any(
        (old.address, old.key) == (new.address, new.key) and not _selects_another(old, new)
        for new in wanted
    )


def _selects_another(old: Source, new: Source) -> bool:
    given = [key for key in _SELECTORS if key in old.options and key in new.options]
    return any(old.options[key] != new.options[key] for key in given)


def renamed(contents: Contents, panels: Sequence[Bars]) -> set[str]:
    """The symbols of unknown origin whose very closes now come under another name."""
    unknown = [each for each in contents.sources if each.stands_for is not None]
    known = {*contents.bars.symbols}
    delivered = {symbol for bars in panels for symbol in bars.symbols}
    new: dict[int, list[tuple[Ints, Floats]]] = {}
    for bars in panels if unknown else ():
        for symbol, rows in rows_by_symbol(bars).items():
            if symbol not in known and "close" in bars.numbers:
                own = bars.ts[rows], bars.numbers["close"][rows]
                new.setdefault(int(bars.ts[rows.start]), []).append(own)
    found = set()
    for bars in (bars for each in unknown if new for bars in bars_of(contents, each)[:1]):
        for symbol, rows in rows_by_symbol(bars).items():
            old = bars.ts[rows], bars.numbers["close"][rows]
            for own in new.get(int(old[0][0]), ()) if symbol not in delivered else ():
                if all(np.array_equal(a, b[: len(a)]) for a, b in zip(old, own, strict=True)):
                    found.add(symbol)
    return found


def bars_of(contents: Contents, source: Source) -> list[Bars]:
    """Its rows in each layer that has any."""
    own = (layer.where(layer.numbers[SOURCE] == source.id) for layer in contents.layers)
    return [without_source(bars) for bars in own if len(bars)]


def _continues(contents: Contents, old: Source, bars: Bars) -> bool:
    """Whether a new token or option reads the same series as before, going by the overlap."""
    if (*old.numbers, *old.labels) != (*bars.numbers, *bars.labels):
        return False
    agreed = np.zeros(len(bars), dtype=bool)
    overlap, symbols = agreed.copy(), set[str]()
    for own in bars_of(contents, old):
        changes = Changes.between(own, bars)
        overlap |= ~changes.added
        agreed |= ~changes.added & ~changes.revised
        symbols.update(own.symbols)
    return bool(overlap.any() and (agreed == overlap).all() and {*bars.symbols} <= symbols)


def _refuse_loss(
    contents: Contents, old: Source, delivered: Sequence[tuple[Source, Bars]], dataset: str
) -> None:
    for own in bars_of(contents, old) if old.has_history else ():
        lost = np.ones(len(own), dtype=bool)
        for _, bars in delivered:
            lost &= Changes.between(_times(own), _times(bars)).deleted
        if lost.any():
            words = shlex.join(("--dataset", dataset, "--source", old.name))
            raise WalkfoldError(
                f"The dataset {dataset!r} has history from {old.name}{_read_with(old.options)} "
                f"that is no longer delivered, from {as_text(own.ts[lost].min())} on. With the "
                "sources and options as they are now, those bars would leave, so nothing was "
                f"changed. To keep them as they were read, run `walkfold data keep {words}`. To "
                f"let them go, run `walkfold data drop {words}`. Then run this again."
            )


def _times(bars: Bars) -> Bars:
    return replace(bars, numbers={}, labels={})


def _read_with(options: Mapping[str, Any]) -> str:
    given = ", ".join(f"{key} = {value!r}" for key, value in options.items())
    return f", read with {given}," if given else ""
