"""The noise models."""

from dataclasses import replace

import numpy as np
import pytest

from geopac_dist.problems.registry import NOISES
from tests.problems.sources import source


def test_noise_flips_its_share_of_the_same_points_and_is_nested():
    (X, clean), (X1, some), (X2, more) = (source(eta=e).examples(0, 50_000) for e in (0, 0.1, 0.3))
    assert np.array_equal(X, X1)
    assert np.array_equal(X, X2)
    assert (some != clean).mean() == pytest.approx(0.1, abs=0.005)
    assert (more != clean)[clean].mean() == pytest.approx(0.3, abs=0.015)
    assert (more != clean)[some != clean].all()


@pytest.mark.parametrize("says", ["positive", "negative"])
def test_the_label_adversary_acts_where_a_flip_would(says):
    flipping = source(eta=0.2)
    X, y = replace(flipping, noise=NOISES["adversarial-label"](says=says)).examples(0, 5000)
    truth = flipping.concept(X)
    taken = flipping.examples(0, 5000)[1] != truth
    assert (y[taken] == (says == "positive")).all()
    assert (y[~taken] == truth[~taken]).all()


def test_malicious_examples_outnumber_the_honest_ones_near_the_planes():
    honest = source(s=1, eta=0.1, planes=[[1, 0, 0.5]])
    drawn = replace(honest, noise=NOISES["malicious"]())
    (X, y), (before, flipped) = drawn.examples(0, 50_000), honest.examples(0, 50_000)
    wrong = y != drawn.concept(X)
    assert np.array_equal(wrong, flipped != honest.concept(before))
    assert np.array_equal(X[~wrong], before[~wrong])
    near = np.abs(X[:, 0] - 0.5) <= 0.05
    assert near[wrong].all()
    assert wrong[near].mean() == pytest.approx(1 / 1.9, abs=0.02)
    assert np.array_equal(drawn.examples(4000, 4200)[0], X[4000:4200])
