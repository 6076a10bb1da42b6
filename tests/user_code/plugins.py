"""Plug-ins as users might write them, good and bad. Workers import this module too."""

import ctypes
import os
import signal
import time
from pathlib import Path

import numpy as np

_KEPT = []


class Constant:
    def __init__(self, label=0, eta=None, random_state=None):
        self.label, self.eta, self.random_state = label, eta, random_state

    def fit(self, X, y):
        self.n_rounds_, self.n_regions_ = self.eta or 0, self.random_state
        return self

    def predict(self, X):
        return np.full(len(X), self.label)


class Guess:
    """It uses its parameters at once, and writes to the points that it is given."""

    def __init__(self, share=0.5, random_state=None):
        self.share, self.cut = share, share
        self.rng = np.random.default_rng(random_state)

    def fit(self, X, y):
        self.n_rounds_, self.n_regions_ = self.rng.random(), self.cut
        return self

    def predict(self, X):
        labels = X[:, 0] > self.cut
        X[:] = 0
        return labels


class Slow(Constant):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def fit(self, X, y):
        time.sleep(self.seconds)
        return self


class Gated(Constant):
    """Its fit waits until the file `gate` exists."""

    def __init__(self, gate):
        super().__init__()
        self.gate = gate

    def fit(self, X, y):
        while not Path(self.gate).exists():
            time.sleep(0.02)
        return self


class Stuck(Constant):
    """Quick, but from m = 300 on it notes its process in the file `note`, and hangs in C."""

    def __init__(self, note):
        super().__init__()
        self.note = note

    def fit(self, X, y):
        with Path(self.note).open("a") as file:
            file.write(f"{len(X)} {os.getpid()}\n")
        if len(X) >= 300:
            ctypes.PyDLL(None).sleep(1000)
        return self


class Leaky(Constant):
    def fit(self, X, y):
        _KEPT.append(np.ones(25 * 10**6))
        time.sleep(0.3)
        return self


class Threads(Constant):
    def fit(self, X, y):
        self.n_rounds_ = int(os.environ["OMP_NUM_THREADS"])
        return self


class Faulty(Constant):
    """Misbehaves at m = 13, unless the file `cure` exists."""

    def __init__(self, how, cure="no such file"):
        super().__init__()
        self.how, self.cure = how, cure

    def fit(self, X, y):
        if len(X) == 13 and not Path(self.cure).exists():
            getattr(self, f"_{self.how}")()
        return self

    def _raise(self):
        raise ArithmeticError("unlucky \x1b[2J")

    def _exit(self):
        os._exit(3)

    def _crash(self):
        os.kill(os.getpid(), signal.SIGSEGV)

    def _hang(self):
        ctypes.PyDLL(None).sleep(1000)  # In C, holding the GIL.

    def _swell(self):
        self.ballast = np.ones(10**8)
        time.sleep(1000)

    def _die_once(self):
        Path(self.cure).touch()
        os.kill(os.getpid(), signal.SIGKILL)

    def _babble(self):
        self.label = 7


class Slab:
    """Positive where the first coordinate is over a random share of the mass."""

    def __init__(self, flat=False):
        self.flat = flat

    def draw(self, rng, s, points):
        level = np.quantile(points[:, 0], rng.uniform(0.3, 0.7))

        def label(X):
            return X[:, 0] > level

        if self.flat:
            label.planes = [[1, *[0] * (points.shape[1] - 1), level]]
        return label


class Shifted:
    def __init__(self, shift=0):
        self.shift = shift

    def sample(self, rng, n, d):
        return self.shift + rng.random((n, d))


def positives(trial):
    return trial.y.sum()


def held_out_error(trial):
    return np.mean(trial.learner.predict(trial.X_test) != trial.y_test)


def planes(trial):
    return len(trial.learner.hyperplanes_)


def crash(trial):
    os._exit(3)
