"""The deflated Sharpe ratio of Bailey and López de Prado.

    DSR = Φ((SR − SR₀) √(T − 1) / √(1 − skew × SR + (kurtosis − 1) / 4 × SR²))
    SR₀ = √V ((1 − g) Φ⁻¹(1 − 1 / N) + g Φ⁻¹(1 − 1 / (N e)))

SR₀ is the best Sharpe ratio to expect of N worthless trials whose ratios have variance V, and g is
Euler's constant. Here ratios are per bar, not annualised, and the kurtosis is raw.
"""

import math
from statistics import NormalDist

import numpy as np

from walkfold.engine.arrays import Floats


def sharpe_per_bar(returns: Floats) -> float | None:
    """None if the returns are fewer than two, or vary only by rounding."""
    spread = float(returns.std(ddof=1)) if len(returns) > 1 else 0.0
    return float(returns.mean()) / spread if spread > 1e-14 else None


def deflate(
    sharpe: float, bars: int, skew: float, kurtosis: float, trials: int, variance: float
) -> float | None:
    normal, luck = NormalDist(), 0.0
    if trials > 1:
        luck = math.sqrt(variance) * (
            (1 - np.euler_gamma) * normal.inv_cdf(1 - 1 / trials)
            + np.euler_gamma * normal.inv_cdf(1 - 1 / (trials * math.e))
        )
    noise = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
    return normal.cdf((sharpe - luck) * math.sqrt((bars - 1) / noise)) if noise > 0 else None
