"""The wild block bootstrap of the maximum.

    t[c] = Σₖ d[c, k] / √(Σₖ d[c, k]²)        p[c] = P(maxⱼ Σₖ s[k] d[j, k] / √(Σₖ d[j, k]²) ≥ t[c])

`d[c, k]` is the loss that candidate `c` saves over a baseline in block `k`, and `s[k]` is a random
sign that all candidates share. `t` rises with the t statistic of the block sums. Its denominator
ignores the signs, so all draws are studentised by one matrix product.
"""

from collections.abc import Sequence

import numpy as np

from walkfold.engine.arrays import Floats, Singles

DRAWS = 1999
# Losses this close are one forecast, rounded twice. Studentising would magnify the rounding.
SAME = 1e-6
# The draws are single precision, and one that repeats the observed signs must count as a tie.
TIE = 1e-5


def random_signs(blocks: int, seed: int) -> Singles:
    """Block × draw."""
    bits = np.random.default_rng(seed).integers(2, size=(blocks, DRAWS), dtype=np.bool_)
    return bits.astype(np.float32) * np.float32(2) - np.float32(1)


def corrected_p_values(
    baseline: Sequence[Floats], rivals: Sequence[Floats], hidden: Floats, signs: Singles
) -> Floats:
    """Horizon × rival: p against the baseline, corrected for every rival at every horizon.

    Each horizon gives the baseline's block sums, and the rivals' as rival × block. A rival that
    equals the baseline, or whose loss is not finite, has p = 1 and costs the others nothing.

    `hidden` is each horizon's share of the variance that lies between blocks, where independent
    signs cannot reproduce it. The observed statistics are scaled by √(1 − hidden).
    """
    largest = np.full(signs.shape[1], -np.inf, dtype=np.float32)
    observed = np.full((len(rivals), len(rivals[0])), -np.inf)
    for t, base, sums in zip(observed, baseline, rivals, strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            saved = base - sums
            size = np.sqrt(np.einsum("ck,ck->c", saved, saved))
            distinct = np.isfinite(size) & (size > SAME * np.sqrt(base @ base))
        if not distinct.any():
            continue
        unit = saved[distinct] / size[distinct, None]
        t[distinct] = unit.sum(axis=1)
        # A horizon with fewer, longer blocks takes the sign in force where each one starts.
        own_signs = signs[np.arange(len(base)) * len(signs) // len(base)]
        np.maximum(largest, (unit.astype(np.float32) @ own_signs).max(axis=0), out=largest)
    observed *= np.sqrt(1 - hidden)[:, None]
    below = np.searchsorted(np.sort(largest), observed - TIE)
    p: Floats = (1 + len(largest) - below) / (1.0 + len(largest))
    return p
