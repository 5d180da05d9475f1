"""A user's model that misbehaves on demand. The tests copy it into a project.

An empty file `faults/SYMBOL FOLD FAULT` beside it sets a fault. It is never opened, as it would
then decide reuse. The model knows symbol and fold from its rows: its one feature is the symbol's
number, and each fold has 60 more rows than the one before.
"""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
FAULTS = ("raise", "twice", "hang", "stuck", "segfault", "kill", "exit", "vanish", "nan")


class Faulty:
    def fit(self, X, y):
        cell = f"S{round(X[0, 0])} {round((len(X) - 300) / 60)}"
        with (HERE / "fits.log").open("a") as log:
            print(cell, file=log)
        fault = next((name for name in FAULTS if (HERE / f"faults/{cell} {name}").exists()), None)
        fits = (HERE / "fits.log").read_text().splitlines().count(cell)
        if fault == "raise" or (fault == "twice" and fits <= 2):
            raise ValueError(f"no luck in {cell}")
        if fault == "hang":
            time.sleep(3600)
        if fault == "stuck":  # in C, with the interpreter's lock held
            ctypes.PyDLL(None).sleep(3600)
        if fault == "segfault":
            ctypes.string_at(0)
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "exit":
            sys.exit(3)
        if fault == "vanish":
            os._exit(4)
        self.level = np.nan if fault == "nan" else y[-50:].mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.level)
