"""Paired comparisons of two learners, against closed forms."""

import numpy as np
import pytest

from geopac_dist.errors import InputError
from geopac_dist.estimates.comparison import compare_learners
from tests.support.closed_forms import assert_calibrated, closure_errors, four_a_doubling, grid

M = four_a_doubling(8, 180)


def test_the_ratio_of_two_learners_and_their_mean_errors(pairs):
    found = compare_learners(pairs, "interval", "threshold", 0.1, 0.05)
    assert_calibrated(found, "ratio", 45.6 / 28.43)
    assert_calibrated(found.sel(m=32), "difference", 1 / 33)


def test_pairing_cancels_a_shared_sample():
    errors = closure_errors(np.random.default_rng(0), M, 200)
    widths = []
    for other in errors, errors[:, ::-1]:
        ds = grid([errors, 0.9 * other], M, "learner", learner=["a", "b"])
        found = compare_learners(ds, "a", "b", 0.1, 0.05)
        widths.append(float(found.ratio_high - found.ratio_low))
    assert widths[0] < 0.7 * widths[1]


def test_bad_arguments(pairs):
    with pytest.raises(InputError, match="Choose from: interval, threshold"):
        compare_learners(pairs, "interval", "box", 0.1, 0.05)
    with pytest.raises(InputError, match="two different"):
        compare_learners(pairs, "interval", "INTERVAL", 0.1, 0.05)
    with pytest.raises(InputError, match="only one learner"):
        compare_learners(pairs.sel(learner="interval"), "interval", "threshold", 0.1, 0.05)


@pytest.mark.parametrize("first", [["interval", "threshold"], [], "INTERVAL"], ids=str)
def test_an_argument_must_stand_for_one_learner(first):
    ds = grid(np.ones((3, 1, 1)), [8], "learner", learner=["Interval", "interval", "threshold"])
    with pytest.raises(InputError, match="first must name one learner"):
        compare_learners(ds, first, "threshold", 0.1, 0.05)
    found = compare_learners(ds, "interval", ["threshold"], 0.1, 0.05)
    assert (found.attrs["first"], found.attrs["second"]) == ("interval", "threshold")
