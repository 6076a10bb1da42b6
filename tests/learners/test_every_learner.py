"""The rules that every learner keeps. These tests cover whatever the registry holds.

A new learner needs no line here, unless it declares an exception in `EXCEPTIONS`.
"""

import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import geopac_dist as gp
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.registry import LEARNERS
from geopac_dist.plugins.constructors import with_seed
from geopac_dist.study.records import Status
from tests.support.samples import parity
from tests.support.shards import Many
from tests.support.trials import outcome


class FirstTwoColumns:
    """Makes a learner ignore the other columns."""

    def _learn(self, X, *rest):
        return super()._learn(X[:, :2], *rest)

    def _checked_points(self, *arguments):
        return super()._checked_points(*arguments)[:, :2]


class PlanarReweighted(FirstTwoColumns, LEARNERS["reweighted"]):
    """With all of the checks' columns, listing the splits is slow or refused."""


class PlanarParallelCover(FirstTwoColumns, LEARNERS["parallel-cover"]):
    """It too lists the splits."""


class PlanarSubdivision(FirstTwoColumns, LEARNERS["subdivision"]):
    """Most checks have more columns than it takes."""


@dataclass(frozen=True)
class Exceptions:
    """How the tests of one learner differ from the usual ones."""

    #: The checks of scikit-learn that it fails, each with the reason.
    failed_checks: dict = field(default_factory=dict)
    stand_in: type | None = None  #: A subclass that takes scikit-learn's checks in its place.
    slow: bool = False  #: Whether the tests that fit it many times take seconds.
    shortcuts: dict = field(default_factory=dict)  #: Class attributes that make its fits quick.


ONE_SIDED = {"check_classifiers_one_label": "the closure of positives alone is not everything"}
# Five examples are too few to cross-validate. All baselines tune alike, and `knn` does so here.
UNTUNED = {"tuning_examples": 5}

EXCEPTIONS = {
    "parallel-cover": Exceptions(stand_in=PlanarParallelCover, slow=True),
    "refined": Exceptions(slow=True),
    "reweighted": Exceptions(stand_in=PlanarReweighted, slow=True),
    "subdivision": Exceptions(stand_in=PlanarSubdivision),
    "closure-box": Exceptions(ONE_SIDED),
    "closure-hull": Exceptions(ONE_SIDED),
    "closure-set": Exceptions(ONE_SIDED),
    "largest-consistent": Exceptions(ONE_SIDED),
    "boosting": Exceptions(
        slow=True, shortcuts=UNTUNED | {"settings": ({"max_iter": 10, "min_samples_leaf": 1},)}
    ),
    "forest": Exceptions(slow=True, shortcuts=UNTUNED),
    "knn": Exceptions(slow=True, shortcuts={"settings": LEARNERS["knn"].settings[:2]}),
    "mlp": Exceptions(slow=True, shortcuts=UNTUNED),
    "svm": Exceptions(slow=True, shortcuts=UNTUNED),
}

#: Parameters that take a learner through other code than its defaults do.
VARIANTS = [
    ("sq", {"candidates": 10}),
    *(("greedy", {"base": base, "work_limit": 1e4}) for base in ["balls", "thresholds", "boxes"]),
]
DEFAULTS = [(name, {}) for name in LEARNERS]

X, Y = parity(60, s=2, eta=0.05)
NEW_POINTS = parity(500, seed=1)[0]

each_learner = pytest.mark.parametrize("name", LEARNERS)


def exceptions_of(name):
    return EXCEPTIONS.get(name, Exceptions())


def case(name, params, slow=False):
    label = "-".join([name, *map(str, params.values())])
    return pytest.param(name, params, id=label, marks=[pytest.mark.slow] if slow else [])


def seeded_learner(name, **params):
    return gp.make_learner(name, **with_seed(LEARNERS[name], params, 0))


@pytest.fixture(autouse=True)
def _take_shortcuts(monkeypatch):
    for name, exceptions in EXCEPTIONS.items():
        for attribute, value in exceptions.shortcuts.items():
            monkeypatch.setattr(LEARNERS[name], attribute, value)


@pytest.mark.parametrize(
    ("name", "params"),
    [case(name, params, exceptions_of(name).slow) for name, params in DEFAULTS + VARIANTS],
)
def test_it_passes_the_checks_of_scikit_learn(name, params):
    exceptions = exceptions_of(name)
    learner = (exceptions.stand_in or LEARNERS[name])(**params)
    results = check_estimator(learner, on_skip=None, on_fail=None)
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    undeclared = [
        f"\n{check}: {type(error).__name__}: {error}"
        for check, error in failures.items()
        if check not in exceptions.failed_checks
    ]
    assert not undeclared, (
        f"{name} must pass each check in sklearn.utils.estimator_checks, unless EXCEPTIONS gives"
        f" a reason. It fails:{''.join(undeclared)}"
    )
    passed = exceptions.failed_checks.keys() - failures.keys()
    assert not passed, f"{name} passes {passed}, so take that out of EXCEPTIONS."


@pytest.mark.parametrize(
    ("name", "params"), [case(name, {}, exceptions_of(name).slow) for name in LEARNERS]
)
def test_it_keeps_the_rules_of_a_plug_in(name, params):
    gp.check_plugin(name, params)  # Its error names each broken rule.


@each_learner
def test_it_describes_itself_for_the_listing_and_the_archive(name):
    cls = LEARNERS[name]
    assert name == name.strip().casefold(), "A name must be in lower case, or it is never found."
    assert cls.__doc__, f"{name} needs a docstring, whose first line `geopac list` shows."
    assert isinstance(getattr(cls, "version", None), str), (
        f'{name} needs a `version`, such as "1", to store with its rows. BinaryClassifier has one.'
    )


@each_learner
def test_a_trial_of_a_study_succeeds_and_repeats(name):
    first, again = (outcome(name, m=40) for _ in range(2))
    assert first.status == Status.OK, f"{name} must run at d = 2 and m = 40: {first.message}"
    assert first.measures["error"] == again.measures["error"], (
        f"One trial of {name} gave two errors. Draw only from a `random_state` parameter."
    )


@each_learner
def test_a_fit_repeats_and_survives_pickling(name):
    learner = seeded_learner(name).fit(X, Y)
    expected = learner.predict(NEW_POINTS)
    assert np.array_equal(pickle.loads(pickle.dumps(learner)).predict(NEW_POINTS), expected), (
        f"A fitted {name} must predict the same after pickling."
    )
    refitted = clone(learner).fit(X[:20], ~Y[:20]).fit(X, Y)
    assert np.array_equal(refitted.predict(NEW_POINTS), expected), (
        f"A fit of {name} must depend only on the sample and the parameters. Draw only from"
        " `random_state`, and keep nothing from an earlier fit."
    )


@each_learner
def test_a_third_class_is_refused(name):
    try:
        gp.make_learner(name).fit([[0], [1], [2]], [0, 1, 2])
        message = ""
    except ValueError as error:
        message = str(error)
    assert "binary" in message, f"{name} must refuse three classes, as `_checked_examples` does."


PARTITIONING = [
    case(name, {key: value for key, value in params.items() if key != "work_limit"})
    for name, params in DEFAULTS + VARIANTS
    if issubclass(LEARNERS[name], PartitionClassifier)
]


@pytest.mark.parametrize(("name", "params"), PARTITIONING)
def test_shards_change_nothing(name, params):
    points, labels = parity(150)
    whole = seeded_learner(name, **params).fit(points, labels)
    sharded = clone(whole).fit_on(Many(3), points, labels)
    assert np.array_equal(sharded.predict(NEW_POINTS), whole.predict(NEW_POINTS)), (
        f"A sharded fit of {name} must give the hypothesis that `fit` does."
    )
    assert (sharded.n_shards_ == 3) == (sharded.shardable_seconds(2, 150) > 0), (
        f"`shardable_seconds` of {name} must be over 0 just when `_learn` uses its shards."
    )


@pytest.mark.parametrize(("name", "params"), PARTITIONING)
def test_it_says_whether_a_model_can_hold_its_hypothesis(name, params):
    learner = seeded_learner(name, **params).fit(X, Y)
    assert learner.labels_cells() == isinstance(learner.get_hypothesis(), CellLabels), (
        f"`labels_cells` of {name} must say whether `_learn` returns a CellLabels."
    )
