"""The workloads: seeded data, and one description that walkfold and the peers both read."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ETHER = Path(__file__).resolve().parents[2] / "shared/data/reference/Gemini_ETHUSD_d.csv"
ENET = {"alpha": [1e-4, 3e-4, 1e-3, 3e-3, 1e-2], "l1_ratio": [0.1, 0.3, 0.5, 0.7, 0.9]}


@dataclass(frozen=True)
class Workload:
    name: str
    symbols: int = 200
    bars: int = 2_500
    lags: int = 20
    windows: tuple[int, ...] = (5, 10, 21, 42, 63)
    horizons: int = 8
    folds: int = 20
    test_size: int | None = 63
    estimator: str = "sklearn.linear_model.ElasticNet"
    grid: dict[str, list[Any]] = field(default_factory=lambda: ENET)
    scale: bool = True
    pooled: bool = False
    # With columns, they are the features and the close itself is the target.
    columns: tuple[str, ...] = ()
    walk_forward: bool = False
    minutes: bool = False
    seed: int = 0

    @property
    def file(self) -> str:
        return "prices.parquet" if self.minutes else "prices.csv"

    def prices(self) -> pd.DataFrame:
        if self.columns and ETHER.exists():
            frame = pd.read_csv(ETHER, skiprows=1, parse_dates=["Date"]).iloc[::-1]
            frame.columns = ["date", "symbol", *self.columns]
            return frame[frame.date <= "2020-03-18"]
        rng, shape = np.random.default_rng(self.seed), (self.symbols, self.bars)
        daily = 0.01 / np.sqrt(390 if self.minutes else 1)
        close = 100 * np.exp(np.cumsum(rng.standard_t(4, shape) * daily / np.sqrt(2), axis=1))
        close, freq = close.ravel(), "min" if self.minutes else "B"
        open_ = close * (1 + rng.normal(0, daily / 4, close.size))
        frame = pd.DataFrame(
            {
                "date": np.tile(
                    pd.date_range("2010-01-04", periods=self.bars, freq=freq), shape[0]
                ),
                "symbol": np.repeat([f"S{i:04}" for i in range(self.symbols)], self.bars),
                "open": open_,
                "high": np.maximum(open_, close) * (1 + rng.random(close.size) * daily),
                "low": np.minimum(open_, close) * (1 - rng.random(close.size) * daily),
                "close": close,
                "volume": rng.lognormal(14, 0.5, close.size).round(),
            }
        )
        return frame.assign(value=frame.volume * close) if self.columns else frame

    def sections(self) -> dict[str, Any]:
        features: dict[str, Any] = {"lags": {"return": list(range(self.lags))}}
        features |= {"returns": list(self.windows), "volatility": list(self.windows)}
        split: dict[str, Any] = {"scheme": "time_series", "n_splits": self.folds}
        split |= {"test_size": self.test_size} if self.test_size else {}
        model = {"name": "m", "estimator": self.estimator, "grid": self.grid}
        return {
            "target": {
                "kind": "close" if self.columns else "return",
                "horizons": list(range(1, self.horizons + 1)),
            },
            "features": {"columns": list(self.columns)} if self.columns else features,
            "split": {"train": 1_200, "test": 63} if self.walk_forward else split,
            "models": [model | {"scale": self.scale, "pooled": self.pooled}],
        }

    def write(self, folder: Path, frame: pd.DataFrame | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        frame = (self.prices() if frame is None else frame).round(
            dict.fromkeys(["open", "high", "low", "close"], 6)
        )
        if self.minutes:
            frame.to_parquet(folder / self.file, index=False)
        else:
            frame.to_csv(folder / self.file, index=False)
        values = {"name": self.name, "data": {"sources": [self.file]}, **self.sections()}
        values["schedule"] = {"cron": "0 0 29 2 *"}  # `serve` wants one
        lines = (f"{key} = {_toml(value)}\n" for key, value in values.items())
        (folder / "experiment.toml").write_text("".join(lines))
        (folder / "workload.json").write_text(json.dumps(asdict(self) | {"file": self.file}))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


PANEL = Workload("panel")
FEW = Workload("trees", symbols=5, horizons=3, folds=10)
WORKLOADS = {
    workload.name: workload
    for workload in (
        PANEL,
        replace(PANEL, name="nightly", walk_forward=True),
        replace(PANEL, name="pooled", pooled=True),
        replace(PANEL, name="tenfold", symbols=2_000),
        replace(PANEL, name="wide", symbols=20, lags=190, seed=1),
        replace(PANEL, name="folds", symbols=20, folds=200, test_size=7, seed=2),
        Workload(
            "long",
            symbols=1,
            bars=2_000_000,
            test_size=None,
            estimator="sklearn.linear_model.Ridge",
            grid={"alpha": [10.0**power for power in range(-1, 9)]},
            minutes=True,
        ),
        replace(
            FEW,
            estimator="lightgbm.LGBMRegressor",
            grid={"n_estimators": [50, 100, 200, 400], "max_depth": [3, 5, 7]},
            scale=False,
        ),
        replace(
            FEW,
            name="untuned",
            estimator="sklearn.linear_model.HuberRegressor",
            grid={"epsilon": [1.2, 1.5, 2.0], "alpha": [1e-4, 10.0]},
        ),
        Workload(
            "small",
            symbols=1,
            bars=1_410,
            folds=5,
            test_size=None,
            grid={name: [0.1, 0.3, 0.5, 0.7, 0.9] for name in ("alpha", "l1_ratio")},
            columns=("open", "high", "low", "close", "volume", "value"),
        ),
    )
}
