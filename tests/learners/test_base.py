"""What the learners of Bshouty et al. share: awkward samples, and the reach of an exact search."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geopac_dist as gp
from geopac_dist.learners.base import is_inexact
from geopac_dist.study.records import Status
from tests.support.samples import parity
from tests.support.trials import outcome

EXACT = ["greedy", "halfspace", "refined", "union"]
LISTING = ["parallel-cover", "reweighted"]


@pytest.mark.parametrize("name", [*EXACT, *LISTING, "sq"])
@pytest.mark.parametrize(("m", "d"), [(1, 1), (1, 3), (50, 2), (5000, 30)])
@pytest.mark.parametrize("label", [0, 1, "yes"])
def test_one_class_gives_a_constant(name, m, d, label):
    X = np.random.default_rng(0).random((m, d))
    learner = gp.make_learner(name).fit(X, [label] * m)
    assert learner.hyperplanes_.shape == (0, d + 1)
    assert set(learner.predict(X * 5 - 2)) == {label}


@pytest.mark.parametrize("name", ["greedy", "halfspace", *LISTING, "subdivision"])
def test_a_point_with_both_labels_takes_its_majority(name):
    learner = gp.make_learner(name).fit([[0], [0], [0], [1], [1], [1]], list("aababb"))
    assert learner.predict([[0], [1]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("name", EXACT)
def test_a_fit_out_of_reach_is_refused_with_the_way_out(name):
    with pytest.raises(gp.NotApplicableError, match=r"2,000 distinct points in 9 dim.*work_limit"):
        gp.make_learner(name).fit(*parity(2000, d=9))


def test_coordinates_that_would_overflow_are_refused():
    with pytest.raises(ValueError, match="Rescale"):
        gp.make_learner("greedy").fit([[-1e308], [1e308]], [0, 1])


@pytest.mark.parametrize(("work_limit", "expected"), [(None, False), (1, True)])
def test_a_pipeline_and_a_search_are_as_inexact_as_the_learner_inside(work_limit, expected):
    pipeline = make_pipeline(StandardScaler(), gp.make_learner("halfspace", work_limit=work_limit))
    search = GridSearchCV(pipeline, {"standardscaler__with_mean": [True]}, cv=2)
    assert is_inexact(search.fit(*parity(200, eta=0.1))) == expected


@pytest.mark.parametrize("name", [*EXACT, "sq", "parallel-cover", "reweighted", "subdivision"])
def test_a_cell_that_is_out_of_reach_is_skipped_with_a_message_that_names_annealed(name):
    skipped = outcome(name, d=12, m=400)
    assert skipped.status == Status.SKIPPED
    assert "annealed" in skipped.message
