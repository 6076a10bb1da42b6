"""What the writer of the fixtures and their tests share."""

import contextlib
import dataclasses
import importlib.metadata
import io
import json
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
import pytest
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import geopac_dist as gp
from geopac_dist.cli import main
from geopac_dist.plugins.fingerprints import Fingerprint

FIXTURES = Path(__file__).parent / "fixtures"
INPUTS = FIXTURES / "inputs"
TOKEN = "a-token-for-the-tests"

BASELINES = ["boosting", "forest", "knn", "mlp", "svm"]
LEARNERS = [
    *("greedy", "halfspace", "parallel-cover", "refined", "reweighted", "sq", "subdivision"),
    *("union", "closure-box", "closure-hull", "closure-set", "largest-consistent", *BASELINES),
]
STUDIES = ["learners", "baselines", "problems", "search", "table", "pipelines", "notebook"]
MODELS = ["refined", "greedy", "sq"]


def compute(spec, archive):
    """Run a study, and return its grid. This is the only call of `gp.run` in this folder."""
    return gp.run(spec, archive, workers=0)


def digest(value):
    """The hash of an object that goes into the version of a learner that holds it."""
    return Fingerprint(value).digest


def recorded(name, fixtures=FIXTURES):
    """The contents of one of the fixtures' JSON files."""
    return json.loads((fixtures / f"{name}.json").read_text(encoding="utf-8"))


def unzip(name, folder, fixtures=FIXTURES):
    """Unpack one of the fixtures' zip files into a folder, and return that folder."""
    with zipfile.ZipFile(fixtures / f"{name}.zip") as file:
        file.extractall(folder)
    return folder


def library_versions():
    """The versions of other people's code on which some fixtures depend."""
    names = "numpy", "scikit-learn", "scipy"
    versions = {name: importlib.metadata.version(name) for name in names}
    return versions | {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}


@contextlib.contextmanager
def depends_on(libraries, what, fixtures=FIXTURES):
    """Turn a failure into a skip if one of these libraries is not at its recorded version.

    A comparison that still holds under another version passes as usual.
    """
    try:
        yield
    except Exception:
        before = recorded("versions", fixtures)
        now = library_versions()
        for name in libraries:
            if before[name] != now[name]:
                pytest.skip(f"{what} depend on {name}, which was {before[name]} and is {now[name]}")
        raise


@contextlib.contextmanager
def importable(folder):
    """Let this process, and those that it starts, import the modules of a folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield


def notebook():
    """The globals of `notebook.py`, whose classes belong to `__main__` as a notebook's do."""
    names = {"__name__": "__main__"}
    exec(compile((INPUTS / "notebook.py").read_bytes(), "<cell>", "exec"), names)
    return names


def spec_of(study):
    """The spec of a stored study: a file's path, or a dict if its learners are objects."""
    excludes = []
    if study == "pipelines":
        learners = {f"piped-{name}": gp.make_learner(name) for name in LEARNERS}
        # `ClosureClassifier` itself cannot be fitted, so it is held as a transformer's argument.
        learners = {label: Pipeline([("learner", one)]) for label, one in learners.items()}
        holder = FunctionTransformer(inv_kw_args={"unused": gp.ClosureClassifier()})
        learners["holds-closure-classifier"] = Pipeline(
            [("identity", holder), ("learner", gp.make_learner("closure-box"))]
        )
        # The baselines do not tune themselves on five examples, which saves seconds.
        excludes = [{"learner": [f"piped-{name}" for name in BASELINES], "m": 24}]
    elif study == "notebook":
        names = notebook()
        learners = {name: names[name]() for name in ("HalfSample", "Orthant", "UsesEveryName")}
    else:
        return INPUTS / f"{study}.toml"
    return {
        "name": study,
        "trials": 1,
        "learners": list(learners),
        "learner": learners,
        "grid": {"d": 2, "s": 1, "m": [5, 24]},
        "test": {"max_points": 10_000},
        "exclude": excludes,
    }


def grid_values(ds):
    """A grid's axes, and each variable at the places that have a trial, exactly, as JSON."""
    has_trial = ds.status.values != 0
    coordinates = {name: exact(ds[name].values) for name in ds.coords}
    variables = {
        name: exact(ds[name].broadcast_like(ds.status).transpose(*ds.status.dims).values[has_trial])
        for name in ds.data_vars
    }
    return {
        "dims": list(ds.status.dims),
        "places": exact(np.flatnonzero(has_trial)),
        "coordinates": coordinates,
        "variables": variables,
    }


def exact(values):
    """An array as one line of text, with every digit. Unlike NaN, that is equal to itself."""
    return json.dumps(np.asarray(values).tolist())


def sample():
    """The examples to which the pickled learners were fitted."""
    X = np.random.default_rng(1).random((120, 2))
    return X, ((X[:, 0] > 0.6) | (X[:, 1] > 0.7)).astype(int)


def bits(labels):
    """Labels of 0 and 1 as text."""
    return "".join(str(int(label)) for label in labels)


def behaviour(value):
    """What a user sees of a pickled object, as JSON. It uses up some of an oracle's examples."""
    points = np.vstack([sample()[0][:30], np.random.default_rng(2).random((70, 2))])
    if hasattr(value, "predict"):
        names = "hyperplanes_", "gains_", "span_", "n_concepts_", "n_regions_", "n_rounds_"
        shown = {name: getattr(value, name, None) for name in (*names, "trace_", "best_params_")}
        fitted = {name: exact(item) for name, item in shown.items() if item is not None}
        return fitted | {"predictions": bits(value.predict(points))}
    if hasattr(value, "X_test"):
        names = "X", "y", "X_test", "y_test", "s", "eta", "error", "n_test"
        seen = {name: exact(getattr(value, name)) for name in names}
        try:
            seen["target"] = bits(value.target(np.vstack([value.X, points])))
        except gp.NotApplicableError:
            seen["target"] = "not applicable"
        return seen | {"learner": behaviour(value.learner)}
    if hasattr(value, "error_bound"):
        names = "error_bound", "n_train", "n_test", "n_examples", "n_looks"
        seen = {name: getattr(value, name) for name in names}
        return seen | {"hypothesis": behaviour(value.hypothesis)}
    if isinstance(value, gp.BudgetError):
        return {"message": str(value), "best": behaviour(value.best)}
    if isinstance(value, ValueError):
        return {"message": str(value), "declines": isinstance(value, gp.NotApplicableError)}
    if isinstance(value, gp.NoisyOracle):
        answer = value.query(lambda X, y: y, mu=0.2, theta=0.01)
        return {"answer": answer, "n_examples": value.n_examples}
    if isinstance(value, gp.theory.FiniteClass):
        return {"vc_dim": value.vc_dim, "closure": sorted(value.closure({1, 3}))}
    if all(isinstance(bound, gp.theory.Bound) for bound in value):
        return {bound.name: [bound.text, bound.speaks_of("greedy", "parity")] for bound in value}
    raise TypeError(f"There is no way to describe {value!r}.")


def public_objects():
    """The package's public modules, classes and functions, and its learners, by name."""
    objects = {"gp": gp}
    for prefix, module in ("gp", gp), ("gp.plots", gp.plots), ("gp.theory", gp.theory):
        objects |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    del objects["gp.__version__"]
    objects["gp.ClosureClassifier()"] = gp.ClosureClassifier()
    for name in LEARNERS:
        objects[f"unfitted {name}"] = gp.make_learner(name)
        objects[f"class of {name}"] = type(gp.make_learner(name))
    return objects


@dataclasses.dataclass
class Finished:
    """A command's exit status and what it printed."""

    status: int
    stdout: str
    stderr: str

    def json(self):
        """What the command printed, read as JSON."""
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


def geopac(*words):
    """Run a command in this process, and undo its changes to signals, warnings and logging."""
    stdout, stderr = io.StringIO(), io.StringIO()
    status = 0
    handler = signal.getsignal(signal.SIGTERM)
    with (
        mock.patch.object(sys, "argv", ["geopac", *map(str, words)]),
        mock.patch.object(warnings, "formatwarning", warnings.formatwarning),
        mock.patch.dict(os.environ, GEOPAC_TOKEN=TOKEN, no_proxy="127.0.0.1"),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
        finally:
            signal.signal(signal.SIGTERM, handler)
            logging.disable(logging.NOTSET)
    return Finished(status, stdout.getvalue(), stderr.getvalue())


def wait_for(condition, seconds=180):
    """Call a function until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Nothing happened in {seconds} s."
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def started(*words):
    """Start a command in a process of its own. Yields the process, and the file of its output."""
    command = [sys.executable, "-m", "geopac_dist", *map(str, words)]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as file:
        environment = os.environ | {"GEOPAC_TOKEN": TOKEN}
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=file, stderr=subprocess.STDOUT
        )
        try:
            yield process, log
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


@contextlib.contextmanager
def serving(archive):
    """Run `geopac serve` on loopback, and yield a client that holds its token."""
    with started("serve", archive, "--port", 0, "--workers", 1) as (process, log):

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"Serving .* at (http://127\.0\.0\.1:\d+)\n", log.read_text())

        url = wait_for(address)[1]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(base_url=url, headers=headers, timeout=180, trust_env=False) as client:
            yield client
