"""Loads the reader and the compiled kernels, for a caller that has time to spare before a run."""

import numpy as np

from walkfold.experiment.spec import Experiment
from walkfold.flows.steps import backtest_in_memory
from walkfold.ingest.document import Document
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read


def warm_up() -> None:
    days, closes = np.arange(100).astype("datetime64[D]"), 2 + np.sin(np.arange(100) ** 2.0) / 100
    text = "date,close\n" + "".join(map("{},{}\n".format, days, closes))
    bars = read([Document("warm", "warm", text.encode())], ReadOptions()).bars
    values = {"name": "warm", "data": {"sources": []}, "split": {"train": 80, "test": 20}}
    model = {"estimator": "lasso", "params": {"alpha": 1e-4}}
    backtest_in_memory(Experiment.model_validate(values | {"models": [model]}), bars)
