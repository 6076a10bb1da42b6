"""Running one trial."""

import time
import traceback
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.arrays import Bools, Floats
from geopac_dist.problems.base import Concept
from geopac_dist.problems.source import Source, draw_concept
from geopac_dist.study.definitions import KINDS
from geopac_dist.study.parts import build, defaults
from geopac_dist.study.records import Outcome, Status, Trial

_LONGEST_MESSAGE = 2000
_LONGEST_TRACEBACK = 10_000


@dataclass(frozen=True, eq=False)
class Replay:
    """One trial in full.

    Attributes
    ----------
    target : callable
        Gives the noise-free labels of points. Its `planes` are rows `(w, b)`.
    X, y : ndarray
        The sample, with its noisy labels of 0 and 1.
    learner
        The fitted classifier.
    error, n_test : float
        As in the grid.
    fit_seconds : float
        The time that this fit took.
    """

    target: Concept
    X: Floats
    y: NDArray[np.int8]
    learner: Any
    error: float
    n_test: float
    fit_seconds: float


def play(trial: Trial) -> Replay:
    """Draw the target and the sample, fit the learner and measure its error."""
    values = trial._asdict()
    learner, target, distribution, noise, meter = (
        build(kind, trial.recipe.definitions[kind], values) for kind in KINDS
    )
    definition = trial.recipe.definitions["learner"]
    if "random_state" in defaults("learner", definition.use).keys() - definition.params.keys():
        learner.random_state = trial.random_state()
    concept_key = trial.concept_key(target.fixed_instance())
    concept = draw_concept(concept_key, target, distribution, trial.d, trial.s)
    source = Source(trial.data_key(), trial.d, concept, distribution, noise, trial.eta)
    X, positive = source.examples(0, trial.m)
    y = positive.astype(np.int8)
    own_X, own_y = X.copy(), y.copy()  # A learner may write to what it is given.

    start = time.perf_counter()
    learner.fit(own_X, own_y)
    fit_seconds = time.perf_counter() - start
    error, n_test = meter.measure(lambda points: _predict(learner, points), source)
    return Replay(concept, X, y, learner, error, n_test, fit_seconds)


def run_trial(trial: Trial) -> Outcome:
    """Play a trial and record its measures. Whatever its learner raises is an outcome too."""
    start = time.perf_counter()
    try:
        measures = _measures(play(trial))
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
    return Outcome(Status.OK, measures | {"seconds": time.perf_counter() - start})


def _measures(replay: Replay) -> dict[str, float]:
    learner = replay.learner
    measures = {
        "error": replay.error,
        "n_test": replay.n_test,
        "train_error": float(np.mean(_predict(learner, replay.X) != replay.y)),
        "inexact": float(getattr(learner, "inexact_", False)),
        "fit_seconds": replay.fit_seconds,
        "n_shards": float(getattr(learner, "n_shards_", 1)),
    }
    for name in ("n_concepts", "n_regions", "n_rounds"):
        if hasattr(learner, f"{name}_"):
            measures[name] = float(getattr(learner, f"{name}_"))
    return measures


def _predict(learner: Any, X: Floats) -> Bools:
    labels = np.asarray(learner.predict(X))
    positive = labels == 1
    if labels.shape != (len(X),) or not (positive | (labels == 0)).all():
        raise ValueError("predict must return one label, 0 or 1, for each row of X.")
    return np.asarray(positive)


def _text(message: str) -> str:
    """Valid Unicode, so that the journal can hold it."""
    return message.encode(errors="backslashreplace").decode()
