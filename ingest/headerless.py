"""Checks that the columns of a table without a header are what their places suggest."""

from itertools import permutations

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.bars import PRICES, Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.roles import Roles
from walkfold.ingest.table import Table


def check_assumed_order(table: Table, roles: Roles, bars: Bars) -> None:
    """The values must behave as open, high, low, close and volume do."""
    if "open" not in bars.numbers:
        return
    with np.errstate(all="ignore"):
        share = bars.numbers.get("volume", np.full(len(bars), np.nan)) / bars.numbers["close"]
        price_like = np.abs(share[1:] / share[:-1] - 1) < 0.005
    is_price = price_like.sum() > 0.8 * len(price_like) and 0.001 < np.nanmedian(share) < 1.5
    if not is_price and _behave(*(bars.numbers[name] for name in PRICES)):
        return
    fitting = [
        order for order in permutations(PRICES) if _behave(*(bars.numbers[name] for name in order))
    ]
    cure = "Look up the vendor's order, and name each column in that order with --columns"
    # An example gets pasted, so it is given only where the values leave no other.
    if len(fitting) == 1 and not is_price and roles.clock is None:
        fields = roles.series[0].fields
        names = {roles.time: "date", roles.symbol: "symbol", fields.get("volume"): "volume"}
        names |= {fields[place]: name for place, name in zip(fitting[0], PRICES, strict=True)}
        listed = ",".join(names.get(index, "-") for index in range(len(table.columns)))
        cure = f"They do with --columns {listed}"
    raise WalkfoldError(
        f"{table.name} has no header, and its numbers do not behave as open, high, low, close "
        f"and volume. {cure} (`columns` in [data])."
    )


def _behave(open_: Floats, high: Floats, low: Floats, close: Floats) -> bool:
    outside = (high < np.maximum(open_, close)) | (low > np.minimum(open_, close))
    # A bar opens near the close before it, and closes two bars' moves from the open before it.
    swapped = np.abs(open_[1:] - close[:-1]) > np.abs(close[1:] - open_[:-1])
    return bool(outside.mean() <= 0.2 and swapped.sum() <= max(3, 0.6 * len(swapped)))
