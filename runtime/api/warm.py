"""While a server starts, makes and loads what the run would otherwise on first use."""

import numpy as np

from walkfold.experiment.spec import Experiment
from walkfold.flows.steps import backtest_in_memory
from walkfold.ingest.document import Document
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read
from walkfold.storage.runs import writing
from walkfold.storage.workspace import Workspace


def warm_up(workspace: Workspace) -> None:
    with writing(workspace, wait=False):
        pass
    days, closes = np.arange(100).astype("datetime64[D]"), 2 + np.sin(np.arange(100) ** 2.0) / 100
    text = "date,close\n" + "".join(map("{},{}\n".format, days, closes))
    bars = read([Document("warm", "warm", text.encode())], ReadOptions()).bars
    values = {"name": "warm", "data": {"sources": []}, "split": {"train": 80, "test": 20}}
    model = {"estimator": "lasso", "params": {"alpha": 1e-4}}
    backtest_in_memory(Experiment.model_validate(values | {"models": [model]}), bars)
