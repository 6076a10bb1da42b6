"""Making a learner by its name."""

import subprocess
import sys

import pytest

import geopac_dist as gp


@pytest.mark.parametrize(
    ("name", "params", "words"),
    [
        ("gredy", {}, "Did you mean 'greedy'"),
        ("greedy", {"worklimit": 5}, "Did you mean 'work_limit'"),
        ("greedy", {"work_limit": 0}, "work_limit must be"),
        ("greedy", {"work_limit": "fast"}, "work_limit must be"),
        ("sq", {"eta": 0.5}, "eta must be"),
        ("refined", {"eta": -0.1}, "eta must be"),
        ("refined", {"random_state": "one"}, "cannot be used to seed"),
        ("sq", {"candidates": 1}, "candidates must be"),
        ("parallel-cover", {"beta": 0.1}, "beta must be"),
        ("reweighted", {"random_state": "one"}, "cannot be used to seed"),
        ("subdivision", {"q": 0}, "q must be"),
        ("subdivision", {"q": 2.5}, "q must be"),
        ("union", {"form": "intersect"}, "Did you mean 'intersection'"),
        ("no.such:Class", {}, "Cannot import"),
        ("json:loads", {}, "not a classifier"),
    ],
)
def test_wrong_names_and_parameters(name, params, words):
    with pytest.raises(ValueError, match=words):
        gp.make_learner(name, **params)


def test_a_name_may_have_any_case_and_outer_spaces():
    assert type(gp.make_learner(" Greedy ")) is type(gp.make_learner("greedy"))


@pytest.mark.slow
def test_the_registry_imports_every_learner_but_the_baselines():
    code = "import sys, geopac_dist.learners.registry; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "geopac_dist.learners.refined.learner" in printed.split()
    assert "geopac_dist.learners.baselines" not in printed.split()
