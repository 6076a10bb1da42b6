"""Running one trial."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from geopac_dist._processes import forks_end_here
from geopac_dist._typing import Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import PartitionClassifier, is_inexact, predictor
from geopac_dist.learners.groups import fit_learner
from geopac_dist.learners.multiclass import for_classes, predict_classes
from geopac_dist.learners.registry import learner_class
from geopac_dist.plugins import metrics
from geopac_dist.plugins.constructors import set_inherited_seed, with_seed
from geopac_dist.problems.base import Concept
from geopac_dist.study.component import Origin
from geopac_dist.study.construction import build
from geopac_dist.study.data_source import DataSource, data_source
from geopac_dist.study.payload import EMPTY_PAYLOAD, RunPayload
from geopac_dist.study.records import METRIC, Outcome, Status, Trial

_MAX_MESSAGE_LENGTH = 2000
_MAX_TRACEBACK_LENGTH = 10_000


@dataclass(frozen=True, eq=False)
class Replay:
    """One trial in full. It is also what a metric is given.

    Attributes
    ----------
    target : callable
        Gives the noise-free labels of points. Its `planes` are rows `(w, b)`, if it has any. For
        a table it raises NotApplicableError.
    X, y : ndarray
        The sample, with its noisy labels of 0 and 1, or from 0 up for more classes. A table's
        rows are as the learner saw them: gaps are filled, and each category has a column.
    X_test, y_test : ndarray
        10,000 fresh points, or a table's held-out rows, with their noise-free labels.
    learner
        The fitted classifier.
    s, eta, error, n_test
        As in the grid.
    """

    target: Concept
    X: Floats
    y: Ints
    X_test: Floats
    y_test: Ints
    learner: Any
    s: int
    eta: float
    error: float
    n_test: float


class Fit(NamedTuple):
    """The time that a fit took, and its error on the sample."""

    seconds: float
    train_error: float


def fit_here(learner: Any, source: DataSource, m: int, shards: Shards | None = None) -> Fit:
    """Fit a learner to a sample that is made in this process."""
    X, labels = source.examples(0, m)
    arrays = X.copy(), labels.astype(np.int64)  # A learner may write to what it is given.
    groups = source.groups(m)
    start = time.perf_counter()
    with forks_end_here():
        fit_learner(learner, *arrays, groups, shards)
    seconds = time.perf_counter() - start
    wrong = predict_classes(learner, X, source.n_classes) != labels
    return Fit(seconds, np.count_nonzero(wrong) / m)


#: Fits a learner to the first m examples of a source.
FitFunction: TypeAlias = Callable[[Any, DataSource, int], Fit]


def replay_trial(trial: Trial, payload: RunPayload = EMPTY_PAYLOAD) -> Replay:
    """Run a trial without its metrics, and keep its sample, its target and its fitted learner."""
    return _replay_of(trial, *_fit_and_measure(trial, payload, fit_here))


def run_trial(
    trial: Trial,
    fit: FitFunction = fit_here,
    *,
    payload: RunPayload = EMPTY_PAYLOAD,
    trace: bool = False,
    reraise: tuple[type[Exception], ...] = (),
) -> Outcome:
    """Run a trial and its metrics. An exception makes it failed, unless it is one of `reraise`."""
    start = time.perf_counter()
    metric_failures = {}
    try:
        learner, source, measures = _fit_and_measure(trial, payload, fit)
        for name, metric in trial.recipe.metrics.items():
            # Each metric gets arrays of its own, which it may write to.
            replay = _replay_of(trial, learner, source, measures)
            measures[METRIC + name], failure = metrics.measure(metric.use, replay, reraise)
            if failure is not None:
                metric_failures[name] = _valid_unicode(failure)[:_MAX_MESSAGE_LENGTH]
    except reraise:
        raise
    except NotApplicableError as reason:
        seconds = {"seconds": time.perf_counter() - start}
        return Outcome(Status.SKIPPED, seconds, _valid_unicode(str(reason))[:_MAX_MESSAGE_LENGTH])
    except (Exception, SystemExit) as error:
        return Outcome(
            Status.FAILED,
            {"seconds": time.perf_counter() - start},
            _valid_unicode(f"{type(error).__name__}: {error}")[:_MAX_MESSAGE_LENGTH],
            _valid_unicode(traceback.format_exc())[-_MAX_TRACEBACK_LENGTH:],
        )
    rounds = learner.trace_ if trace and isinstance(learner, PartitionClassifier) else None
    measures["seconds"] = time.perf_counter() - start
    return Outcome(Status.OK, measures, trace=rounds, metric_failures=metric_failures or None)


@forks_end_here()
def _fit_and_measure(
    trial: Trial, payload: RunPayload, fit: FitFunction
) -> tuple[Any, DataSource, dict[str, float]]:
    """Draw the problem, fit the learner, and take each of `MEASURES` but `seconds`."""
    learner = _new_learner(trial, payload)
    source = data_source(trial, payload)
    learner = for_classes(learner, source.n_classes)
    fitted = fit(learner, source, trial.key.m)
    error, n_test = source.measure_error(_predictor(learner, source.n_classes), trial.key.m)
    measures = {
        "error": error,
        "n_test": n_test,
        "train_error": fitted.train_error,
        "vc_dim": source.vc_dim(),
        "inexact": float(is_inexact(learner)),
        "fit_seconds": fitted.seconds,
        "n_shards": float(getattr(learner, "n_shards_", 1)),
    }
    for name in ("n_concepts", "n_regions", "n_rounds"):
        if hasattr(learner, f"{name}_"):
            measures[name] = float(getattr(learner, f"{name}_"))
    return learner, source, measures


def _predictor(learner: Any, n_classes: int) -> Callable[[Floats], Any]:
    if n_classes == 2:
        return predictor(learner)
    return lambda X: predict_classes(learner, X, n_classes)


def _new_learner(trial: Trial, payload: RunPayload) -> Any:
    """Return the trial's learner, unfitted and seeded."""
    component = trial.recipe.components["learner"]
    coordinates = trial.key._asdict()
    if component.origin is Origin.OBJECT:
        params = {name: coordinates[name] for name in component.from_trial}
        return payload.learners[component.version].make(params, trial.random_state())
    params = with_seed(learner_class(component.use), component.params, trial.random_state())
    learner = build("learner", replace(component, params=params), coordinates)
    set_inherited_seed(learner, params, trial.random_state())
    return learner


def _replay_of(
    trial: Trial, learner: Any, source: DataSource, measures: dict[str, float]
) -> Replay:
    X, labels = source.examples(0, trial.key.m)
    X_test, test_labels = source.test_set(trial.key.m)
    return Replay(
        target=source.concept,
        X=X,
        y=labels.astype(np.int64),
        X_test=X_test,
        y_test=test_labels.astype(np.int64),
        learner=learner,
        s=trial.key.s,
        eta=trial.key.eta,
        error=measures["error"],
        n_test=measures["n_test"],
    )


def _valid_unicode(message: str) -> str:
    """Escape any lone surrogates, which the journal could not hold."""
    return message.encode(errors="backslashreplace").decode()
