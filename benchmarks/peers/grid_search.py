"""GridSearchCV, at the fastest settings found: see docs/speed.md."""

import warnings
from importlib import import_module

import numpy as np
from joblib import Parallel, delayed
from problem import answer, folds, load, name, pooled_rows, rows
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

SETTINGS = {"ElasticNet": {"precompute": True}, "LGBMRegressor": {"n_jobs": 1, "verbose": -1}}


def search(work, x, y, jobs, width=1):
    module, _, kind = work.estimator.rpartition(".")
    model, prefix = getattr(import_module(module), kind)(**SETTINGS.get(kind, {})), "model__"
    if kind not in ("ElasticNet", "Ridge"):
        model, prefix = MultiOutputRegressor(model), "model__estimator__"
    steps = [("scale", StandardScaler())] * work.scale + [("model", model)]
    grid = {prefix + key: values for key, values in work.grid.items()}
    every = np.arange(len(x))
    cv = [(every[train], every[test]) for train, test in folds(work, len(x), width)]
    options = {"scoring": "neg_mean_squared_error", "cv": cv, "refit": False, "n_jobs": jobs}
    with warnings.catch_warnings(action="ignore"):
        found = GridSearchCV(Pipeline(steps), grid, **options).fit(x, y).cv_results_
    names = [name({k.removeprefix(prefix): v for k, v in each.items()}) for each in found["params"]]
    return dict(zip(names, -found["mean_test_score"], strict=True))


def search_symbol(work, bars, jobs):
    return search(work, *rows(work, bars), jobs)


def main(work, symbols):
    if work.pooled:
        return search(work, *pooled_rows(work, symbols), -1, len(symbols))
    if len(symbols) < 10:
        # Starting worker processes would cost a small search more than they save.
        jobs = 1 if work.columns else -1
        errors = [search_symbol(work, bars, jobs) for bars in symbols]
    else:
        errors = Parallel(-1, backend="multiprocessing")(
            delayed(search_symbol)(work, bars, 1) for bars in symbols
        )
    return {key: np.mean([each[key] for each in errors]) for key in errors[0]}


if __name__ == "__main__":
    loaded = load()
    answer(lambda: main(*loaded))
