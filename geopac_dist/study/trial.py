"""Running one trial."""

import math
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.arrays import Floats
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import HalfspaceClassifier, predict_positive
from geopac_dist.problems.base import Concept
from geopac_dist.problems.error import LEAST_POINTS
from geopac_dist.problems.rows import RowSource
from geopac_dist.problems.source import Source, draw_problem
from geopac_dist.study import metrics
from geopac_dist.study.definitions import KINDS
from geopac_dist.study.parts import build, defaults
from geopac_dist.study.records import METRIC, Outcome, Status, Trial
from geopac_dist.study.supplies import NO_SUPPLIES, Supplies

_LONGEST_MESSAGE = 2000
_LONGEST_TRACEBACK = 10_000

AnySource: TypeAlias = Source | RowSource


@dataclass(frozen=True, eq=False)
class Replay:
    """One trial in full. It is also what a metric is given.

    Attributes
    ----------
    target : callable
        Gives the noise-free labels of points. Its `planes` are rows `(w, b)`, if it has any. For
        a table it raises NotApplicableError.
    X, y : ndarray
        The sample, with its noisy labels of 0 and 1.
    X_test, y_test : ndarray
        10,000 fresh points, or a table's held-out rows, with their noise-free labels.
    learner
        The fitted classifier.
    s, eta, error, n_test
        As in the grid.
    """

    target: Concept
    X: Floats
    y: NDArray[np.int8]
    X_test: Floats
    y_test: NDArray[np.int8]
    learner: Any
    s: int
    eta: float
    error: float
    n_test: float


class Fit(NamedTuple):
    """What is known of a fit beside the learner itself."""

    seconds: float
    train_error: float


def fit_here(learner: Any, source: AnySource, m: int, shards: Shards | None = None) -> Fit:
    """Fit a learner to a sample that is made in this process."""
    X, positive = source.examples(0, m)
    arrays = X.copy(), positive.astype(np.int8)  # A learner may write to what it is given.
    start = time.perf_counter()
    if shards is None:
        learner.fit(*arrays)
    else:
        learner.fit_on(shards, *arrays)
    seconds = time.perf_counter() - start
    return Fit(seconds, np.count_nonzero(predict_positive(learner, X) != positive) / m)


def play(trial: Trial, supplies: Supplies = NO_SUPPLIES) -> Replay:
    """Run a trial without its metrics, and keep its parts."""
    return _in_full(trial, *_run(trial, supplies, fit_here))


def run_trial(
    trial: Trial,
    fit: Callable[[Any, AnySource, int], Fit] = fit_here,
    *,
    supplies: Supplies = NO_SUPPLIES,
    trace: bool = False,
    passing: tuple[type[Exception], ...] = (),
) -> Outcome:
    """Run a trial and record its measures. Any error but those `passing` is an outcome too."""
    start, failures = time.perf_counter(), {}
    try:
        learner, source, measures = _run(trial, supplies, fit)
        for name, metric in trial.recipe.metrics.items():
            # Each gets arrays of its own, which it may write to.
            value, failure = metrics.measure(metric.use, _in_full(trial, learner, source, measures))
            measures[METRIC + name] = value
            if failure is not None:
                failures[name] = _text(failure)[:_LONGEST_MESSAGE]
    except passing:
        raise
    except NotApplicableError as reason:
        seconds = {"seconds": time.perf_counter() - start}
        return Outcome(Status.SKIPPED, seconds, _text(str(reason))[:_LONGEST_MESSAGE])
    except (Exception, SystemExit) as error:
        return Outcome(
            Status.FAILED,
            {"seconds": time.perf_counter() - start},
            _text(f"{type(error).__name__}: {error}")[:_LONGEST_MESSAGE],
            _text(traceback.format_exc())[-_LONGEST_TRACEBACK:],
        )
    rounds = learner.trace_ if trace and isinstance(learner, HalfspaceClassifier) else None
    measures["seconds"] = time.perf_counter() - start
    return Outcome(Status.OK, measures, trace=rounds, metric_failures=failures or None)


def _run(
    trial: Trial, supplies: Supplies, fit: Callable[[Any, AnySource, int], Fit]
) -> tuple[Any, AnySource, dict[str, float]]:
    """Draw the problem, fit the learner and measure its error."""
    values, definitions = trial._asdict(), trial.recipe.definitions
    learner = _learner(trial, supplies)
    source: AnySource
    if supplies.table is None:
        target, distribution, noise, meter = (build(k, definitions[k], values) for k in KINDS[1:])
        concept_key = trial.concept_key(target.fixed_instance())
        concept, distribution = draw_problem(concept_key, target, distribution, trial.d, trial.s)
        source = Source(trial.data_key(), trial.d, concept, distribution, noise, trial.eta)
        fitted = fit(learner, source, trial.m)
        error, n_test = meter.measure(lambda X: predict_positive(learner, X.copy()), source)
        vc_dim = float(target.vc_dim(trial.d, trial.s))
    else:
        if trial.m >= (rows := len(supplies.table.X)):
            raise NotApplicableError(
                f"The table has {rows:,} rows, so m must be under that to leave some to test on."
            )
        noise = build("noise", definitions["noise"], values)
        source = RowSource(trial.order_key(), supplies.table, noise, trial.eta)
        fitted = fit(learner, source, trial.m)
        X, positive = source.held_out(trial.m)
        n_test, vc_dim = float(len(X)), math.nan
        error = np.count_nonzero(predict_positive(learner, X) != positive) / n_test
    measures = {
        "error": error,
        "n_test": n_test,
        "train_error": fitted.train_error,
        "vc_dim": vc_dim,
        "inexact": float(getattr(learner, "inexact_", False)),
        "fit_seconds": fitted.seconds,
        "n_shards": float(getattr(learner, "n_shards_", 1)),
    }
    for name in ("n_concepts", "n_regions", "n_rounds"):
        if hasattr(learner, f"{name}_"):
            measures[name] = float(getattr(learner, f"{name}_"))
    return learner, source, measures


def _learner(trial: Trial, supplies: Supplies) -> Any:
    values, definition = trial._asdict(), trial.recipe.definitions["learner"]
    if definition.is_object:
        told = {key: values[key] for key in definition.from_trial}
        return supplies.learners[trial.recipe.versions["learner"]].make(told, trial.random_state())
    if "random_state" in defaults("learner", definition.use):
        seeded = {"random_state": trial.random_state(), **definition.params}
        definition = replace(definition, params=seeded)
    return build("learner", definition, values)


def _in_full(trial: Trial, learner: Any, source: AnySource, measures: dict[str, float]) -> Replay:
    X, positive = source.examples(0, trial.m)
    if isinstance(source, RowSource):
        X_test, truth = source.held_out(trial.m)
    else:
        X_test = source.test_points(0, LEAST_POINTS)
        truth = source.concept(X_test)
    arrays = X, positive.astype(np.int8), X_test, truth.astype(np.int8)
    error, n_test = measures["error"], measures["n_test"]
    return Replay(source.concept, *arrays, learner, trial.s, trial.eta, error, n_test)


def _text(message: str) -> str:
    """Valid Unicode, so that the journal can hold it."""
    return message.encode(errors="backslashreplace").decode()
