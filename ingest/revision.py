"""What the sources' new deliveries do to one symbol's history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.engine.bars import PRICES
from walkfold.engine.changes import differs, places_in
from walkfold.engine.contents import BY_HAND, Restatement, Source
from walkfold.ingest.history import History, joined
from walkfold.ingest.restatement import caught_up, restatement

# Some steps of single precision, in which vendors such as Yahoo compute adjusted prices.
_JITTER = 1e-6


@dataclass(frozen=True, eq=False)
class Delivered:
    """One symbol's rows from one source."""

    source: Source
    rows: History
    # The first and last time of each of its files. There it rules over its own earlier rows.
    spans: Ints
    withheld: Sequence[int] = ()


@dataclass(eq=False)
class Revision:
    symbol: str
    history: History
    sources: Mapping[int, Source]
    precedence: Ints  # by source id
    earlier: Sequence[Restatement]
    # The restatements that these deliveries show, and those of them that rescale stored rows.
    found: list[Restatement] = field(default_factory=list)
    applied: list[Restatement] = field(default_factory=list)

    @property
    def recorded(self) -> list[Restatement]:
        return [*self.earlier, *self.found]

    def receive(self, deliveries: Sequence[Delivered]) -> None:
        # The newest bars have today's scale, so they go first.
        ordered = sorted(deliveries, key=lambda d: (d.rows.ts[-1], self.precedence[d.source.id]))
        news = {each: self._receive(each) for each in reversed(ordered)}
        for old in deliveries if len(deliveries) > 1 else ():
            # What a source says today counts for more than what another has stopped saying.
            ts, own = self.history.ts, self.history.source == old.source.id
            if (former := own & (places_in(old.rows.ts, ts) < 0)).any():
                fuller = [d for d in deliveries if {*old.source.numbers} <= {*d.source.numbers}]
                outdated = np.isin(ts, np.concatenate([news[each] for each in fuller]))
                self.history = self.history[~(former & outdated)]
        self._hand_over()

    def _receive(self, delivery: Delivered) -> Ints:
        """Gives the times at which the source added, changed or deleted a row."""
        source, new = delivery.source, delivery.rows
        if len(self.history):
            new = self._without_copies(source, self._on_one_scale(delivery))
        mine = self.history.source == source.id
        others, own = self.history[~mine], self.history[mine]
        new, changed = _updated(own, new)
        absent = own[places_in(new.ts, own.ts) < 0]
        stays = ~_within(absent.ts, delivery.spans) | np.isin(absent.ts, delivery.withheld)
        self.history = joined([others, absent[stays], new], self.precedence)
        return np.concatenate((new.ts[changed], absent.ts[~stays]))

    def _on_one_scale(self, delivery: Delivered) -> History:
        """Rescales the stored rows to a restated file, and a file that lags to the stored rows."""
        source, new = delivery.source.id, delivery.rows
        own = self.history[self.history.source == source]
        if not (shared := (places := places_in(own.ts, new.ts)) >= 0).any():
            return self._meet(source, new)
        if not new[shared].changed_from(own[places[shared]]).any():
            return new
        edges = np.unique([0, *new.ts.searchsorted(delivery.spans[:, 0]), len(new)])
        # If the newest file goes back on what it restated, that is a restatement too.
        mine = [each.source == source and each.through <= new.ts[-1] for each in self.recorded]
        missed = self.recorded[len(mine) - mine[::-1].index(True) :] if any(mine) else self.recorded
        files = []
        for start, stop in reversed(list(pairwise(edges))):
            files.append(caught_up(own, new[start:stop], missed))
            if self._restate(source, own, files[-1]):
                own = own.restated(self.applied[-1])
            missed = self.recorded
        return joined(files[::-1])

    def _meet(self, source: int, new: History) -> History:
        """For rows that only other sources have. Whichever are newer have today's scale."""
        stored = self.history.resolved()
        new, last = caught_up(stored, new, self.recorded), int(stored.source[-1])
        if (new.ts[-1], self.precedence[source]) > (stored.ts[-1], self.precedence[last]):
            self._restate(source, stored, new)
        elif new.ts[0] < stored.ts[0] and (found := restatement(self.symbol, last, new, stored)):
            self.found.append(found)
            return new.restated(found)
        return new

    def _restate(self, source: int, stored: History, new: History) -> bool:
        if found := restatement(self.symbol, source, stored, new):
            self.history = self.history.restated(found)
            self.found.append(found)
            self.applied.append(found)
        return found is not None

    def _without_copies(self, source: Source, new: History) -> History:
        """Or a full download that is ingested under a new name each night is stored each night."""
        if source.users != (BY_HAND,):
            return new
        stored = self.history.resolved()
        peers = [i for i, each in self.sources.items() if each.users == (BY_HAND,)]
        stored = stored[np.isin(stored.source, peers) & (stored.source != source.id)]
        own = self.history.ts[self.history.source == source.id]
        return new[_updated(stored, new)[1] | (places_in(own, new.ts) >= 0)]

    def _hand_over(self) -> None:
        """Rows of unknown origin go, once the sources deliver all that they hold."""
        unknown = [i for i, each in self.sources.items() if each.stands_for is not None]
        if unknown and (theirs := np.isin(self.history.source, unknown)).any():
            rest, whole = self.history[~theirs].resolved(), self.history.resolved()
            same = rest.ts[~rest.changed_from(whole[places_in(whole.ts, rest.ts)])]
            self.history = self.history[~theirs | (places_in(same, self.history.ts) < 0)]


def _within(ts: Ints, spans: Ints) -> Bools:
    begun = np.sort(spans[:, 0]).searchsorted(ts, "right")
    return np.asarray(begun > np.sort(spans[:, 1]).searchsorted(ts))


def _updated(own: History, new: History) -> tuple[History, Bools]:
    """The `new` rows with the columns that they lack, and which of them are added or changed.

    A row that differs only by jitter stays as it is stored.
    """
    places = places_in(own.ts, new.ts)
    shared, old = places >= 0, own[places[places >= 0]]
    if not new[shared].changed_from(old).any():
        return new, ~shared
    # An empty cell empties the stored one, unless its whole column is empty.
    given = ~np.isnan(new.numbers).all(axis=1) & np.not_equal(new.headers.numbers, "adj_close")
    rest = replace(old, numbers=old.numbers.copy(), labels=old.labels.copy())
    rest.numbers[given[:, None] & np.isnan(new.numbers[:, shared])] = np.nan
    rest.labels[np.not_equal(new.labels, np.array(None)).any(axis=1)] = None
    new, rows = joined([rest, new]).resolved(), np.flatnonzero(shared)
    same = ~differs(new.labels[:, rows], old.labels).any(axis=0)
    for name, was, now in zip(new.headers.numbers[:-1], old.numbers, new.numbers, strict=False):
        same &= _is_jitter(name, was, now[rows])
    new.numbers[:-1, rows[same]] = old.numbers[:-1, same]
    changed = np.ones(len(new), dtype=bool)
    changed[rows[same]] = False
    return new, changed


def _is_jitter(name: str, was: Floats, now: Floats) -> Bools:
    apart, size = np.abs(now - was), np.abs(was)
    if name not in (*PRICES, "adj_close"):
        return np.asarray(~differs(was, now) | (apart <= 1e-14 * size))
    tolerance = _JITTER * size
    if name == "adj_close":  # written with six decimals, the last may flip
        tolerance += np.minimum(1e-6, 1e-4 * size)
    # A cent on a dear price is as small, but it is a correction.
    quoted = (was.round(4) == was) & (now.round(4) == now) & (apart > 1e-3)
    return np.asarray(~differs(was, now) | ((apart <= tolerance) & ~quoted))
