"""A reference to some of a panel's bars. Features and keys are made a block at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from walkfold.engine.arrays import Ints, Keys, expand, offsets_of
from walkfold.engine.bars import Bars


@dataclass(frozen=True, eq=False)
class Block:
    """A span of time over some symbols, or over all of them."""

    # Bar numbers, … × span × (start, stop). No span leaves its symbol, and some may be empty.
    spans: Ints

    @classmethod
    def covering(cls, bars: Bars, rows: Ints, back: int) -> Self:
        """A span in each stretch with any of the ascending `rows`, from `back` bars earlier."""
        edges = rows.searchsorted(bars.stretches)
        used = np.flatnonzero(np.diff(edges))
        starts = np.maximum(rows[edges[used]] - back, bars.stretches[used])
        return cls(np.stack((starts, rows[edges[used + 1] - 1] + 1), axis=-1))

    def widened(self, back: int, ahead: int, first: Ints, stop: Ints) -> Self:
        """Of a block that is symbol × span, within each symbol's bars from `first` to `stop`."""
        spans = np.clip(self.spans + np.array([-back, ahead]), first[:, None, None], None)
        spans = np.minimum(spans, stop[:, None, None])
        return type(self)(spans * (self.spans[..., 1:] > self.spans[..., :1]))

    @cached_property
    def bars(self) -> Ints:
        return expand(self.spans)

    @cached_property
    def offsets(self) -> Ints:
        """Of its spans among its `bars`."""
        return offsets_of(np.diff(self.spans).ravel())

    def digests(self, running: Keys) -> Keys:
        """For each symbol. `running` is the running sum of the bars' hashes, from 0."""
        sums: Keys = (running[self.spans[..., 1]] - running[self.spans[..., 0]]).sum(axis=-1)
        return sums
