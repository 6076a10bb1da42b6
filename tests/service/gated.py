"""A plug-in learner whose trials wait until a test lets them go on."""

import contextlib
import os
import time
from pathlib import Path

import numpy as np

from tests.support.paths import ROOT


class Gated:
    """Fits only if the folder `gate` holds the file `open`, or a file `once`, which it removes."""

    def __init__(self, gate, fail=False):
        self.gate = gate
        self.fail = fail

    def fit(self, X, y):
        while not Path(self.gate, "open").exists():
            with contextlib.suppress(FileNotFoundError):
                Path(self.gate, "once").unlink()
                break
            time.sleep(0.01)
        if self.fail:
            raise ArithmeticError("It was told to fail.")
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


def install(folder):
    """Register the learner as `gated`. Return the variables that let a process find it."""
    (package := folder / "gated-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: gated\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[geopac_dist.learners]\ngated = {__name__}:Gated\n")
    return {"PYTHONPATH": os.pathsep.join(map(str, [folder, ROOT]))}
