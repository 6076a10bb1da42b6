"""`rank_learners`, on simulated learners whose m* is known."""

import json
import math

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.errors import InputError
from geopac_dist.reports.ranking import ranking_json, ranking_table
from tests.support.closed_forms import closure_errors, closure_m_star, grid

M = [8, 16, 32, 64, 128]
EITHER_METHOD = pytest.mark.parametrize("method", ["exact", "smooth"])


def learners(**errors):
    return grid(list(errors.values()), M, "learner", learner=list(errors))


def closure(sides=2):
    return closure_errors(np.random.default_rng(0), M, 200, sides)


@pytest.mark.slow
def test_the_intervals_hold_together_with_two_learners_that_are_equal():
    rng = np.random.default_rng(0)
    errors = [[closure_errors(rng, M, 100) for _ in range(2)] for _ in range(50)]
    ds = grid([[a, b, 2 * a] for a, b in errors], M, "repeat", "learner", learner=[*"abc"])
    found = gp.rank_learners(ds, 0.15, 0.2)
    truth = np.array([1, 1, closure_m_star(0.075, 0.2) / closure_m_star(0.15, 0.2)])
    covered = (found.ratio_low <= truth) & (truth <= found.ratio_high)
    assert covered.all("learner").mean() >= 0.9
    assert found.could_be_best[:, :2].all("learner").mean() >= 0.9
    assert not found.could_be_best[:, 2].any()


@EITHER_METHOD
def test_every_learner_is_ranked(method):
    never, absent = np.full((5, 200), 0.4), np.full((5, 200), np.nan)
    ds = learners(absent=absent, never=never, interval=closure(), threshold=closure(1))
    found = gp.rank_learners(ds, 0.1, 0.05, method=method)
    assert found["rank"].values.tolist() == [4, 3, 2, 1]
    assert found.could_be_best.values.tolist() == [False, False, False, True]
    np.testing.assert_equal(found.ratio.values, [math.nan, *found.m_star[1:] / found.m_star[3]])
    assert 1 < found.ratio_low[2] < 46 / 29 < found.ratio_high[2]
    assert found.ratio_low[1] >= 2
    assert found.ratio[1] == found.ratio_high[1] == math.inf
    assert [row["learner"] for row in ranking_table(found, 9)["rows"]] == [
        "threshold",
        "interval",
        "never",
    ]
    rows = json.loads(json.dumps(ranking_json(found), allow_nan=False))["answers"]
    assert (rows[0]["learner"], rows[0]["ratio"], rows[0]["rank"]) == ("never", None, 3)


@EITHER_METHOD
def test_pairing_tells_apart_learners_whose_own_intervals_overlap(method):
    found = gp.rank_learners(learners(a=closure(), b=1.15 * closure()), 0.1, 0.05, method=method)
    assert found.m_low[1] < found.m_high[0]
    assert found.could_be_best.values.tolist() == [True, False]


def test_more_learners_widen_the_intervals():
    two = {"a": closure(), "b": closure(1)}
    few = gp.rank_learners(learners(**two), 0.1, 0.05)
    many = gp.rank_learners(learners(**two, c=closure(), d=closure()), 0.1, 0.05)
    assert many.ratio_low[0] < few.ratio_low[0] < few.ratio_high[0] < many.ratio_high[0]
    assert many["rank"].values.tolist() == [2, 1, 2, 2]


def test_any_learner_could_be_best_where_none_meets_the_goal():
    found = gp.rank_learners(learners(a=closure(), b=closure(1)), [0.1, 0.001], 0.05)
    assert found.could_be_best.transpose("eps", ...).values.tolist() == [[0, 1], [1, 1]]
    assert found.ratio.sel(eps=0.001).isnull().all()


def test_a_learner_that_is_good_from_the_first_m_leaves_the_others_ratios_open():
    found = gp.rank_learners(learners(a=closure(), b=closure() / 100), 0.1, 0.05)
    assert found.could_be_best.values.tolist() == [False, True]
    assert found.ratio_high[0] >= 46


def test_one_learner_is_refused():
    for ds in learners(a=closure()), grid(closure(), M):
        with pytest.raises(InputError, match="two or more learners"):
            gp.rank_learners(ds, 0.1, 0.05)
