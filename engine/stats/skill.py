"""Skill, wherever it is shown or tested.

    skill = mean over horizons of 1 − Σ weight × error² / Σ weight × the baseline's error²

The sums run over test rows. A row's weight is that of its symbol, fold and horizon.
"""

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints

# Test rows are wild if their squared changes add up to ten times what training led one to expect,
# and to that of a thousand ordinary rows at the least.
WILD_FACTOR = 10
WILD_ROWS = 1_000


def symbol_weights(
    train_mse: Floats, test_sse: Floats, test_n: Floats, unit: Floats
) -> tuple[Floats, Bools]:
    """Symbol × horizon: weights, and which test rows are wild. `unit` makes errors relative.

    A symbol that moves more than the median one is scaled down to it, and a calmer one is left as
    it is. The scale is naive's error on the fold's training rows: one that followed the test rows
    would shrink the large moves alone, and so reward a forecast of the median. Only wild test rows
    overrule it.
    """
    if len(train_mse) == 1:
        return np.ones_like(train_mse), np.zeros(train_mse.shape, dtype=bool)
    scale, test_sse = train_mse / unit, test_sse / unit
    moving = [own[own > 0] for own in scale.T]
    # The lower median, so that of two symbols the wild one does not set the scale.
    median = np.array([np.quantile(own, 0.5, method="lower") if len(own) else 1 for own in moving])
    scale = np.maximum(scale, median)
    wild = test_sse > scale * np.maximum(WILD_FACTOR * test_n, WILD_ROWS)
    return median / np.where(wild, test_sse / test_n.clip(1), scale) / unit, wild


def skill(loss: Floats, baseline: Floats, fixed_origin: bool = False) -> Floats:
    """From sums of weighted squared errors, whose last axis is the horizon. NaN if undefined.

    The steps from a fixed origin are the rows of one window, so they add up like one horizon's.
    """
    with np.errstate(all="ignore"):
        if fixed_origin:
            loss, baseline = (each.sum(axis=-1, keepdims=True) for each in (loss, baseline))
        defined = baseline > 0
        ratio = np.where(defined, loss / baseline, 0).sum(axis=-1) / defined.sum(axis=-1)
        # Rounded, so that a forecast equal to a baseline has a skill of exactly 0.
        rounded = np.round(1 - ratio, 12) + 0.0
    return np.where(np.isfinite(rounded), rounded, np.nan)


def hardest(totals: Floats, drifts: list[int]) -> Ints:
    """For each horizon of a candidate × horizon table, the row among `drifts` with least loss."""
    rows: Ints = np.array(drifts)[totals[drifts].argmin(axis=0)]
    return rows


def defined(value: Floats | float) -> float | None:
    return float(value) if np.isfinite(value) else None
