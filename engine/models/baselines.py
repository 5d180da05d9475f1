"""What can be forecast with no feature at all."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.models.learner import Fitted, Learner
from walkfold.engine.rows import Rows


@dataclass(eq=False)
class ConstantFit(Fitted):
    forecast: Floats  # model × horizon
    of_level: bool  # else of the change
    train_sse: Floats

    def predict(self, rows: Rows) -> Floats:
        sizes, horizons = np.diff(rows.offsets), len(rows.fold.horizons)
        forecast = np.broadcast_to(self.forecast, (len(sizes), horizons))
        if self.of_level:
            return rows.flat(forecast.repeat(sizes, axis=0).T)
        return forecast.ravel().repeat(sizes.repeat(horizons))


@dataclass(frozen=True, eq=False, kw_only=True)
class Baseline(Learner):
    """`naive` forecasts no change, `drift` the mean change, and `mean` the mean target."""

    name: str
    is_stored = False

    def fit(self, rows: Rows) -> Fitted:
        training, of_level = rows.prepared.training, self.name == "mean"
        assert training
        mean = (training.mean if of_level else training.drift)[rows.symbols]
        sst = (training.sst if of_level else training.change_sst)[rows.symbols]
        forecast = np.zeros_like(mean) if self.name == "naive" else mean
        if self.pooled:
            forecast = np.average(mean, axis=0, weights=np.diff(rows.offsets))[None]
        sse = sst + training.n[rows.symbols] * (forecast - mean) ** 2
        return ConstantFit(forecast, of_level, sse)
