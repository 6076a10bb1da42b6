"""Small programs that work with the release, and that lean on more than its recorded surface."""

import subprocess
import sys

import pytest

import geopac_dist as gp
from tests.release import stored


def test_the_errors_are_there_after_a_bare_import():
    program = "import geopac_dist as gp; gp.errors.InputError"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("name", ["closure-box", "knn"])
def test_a_subclass_may_have_its_own_use_for_the_name_check_params(name):
    class Mine(type(gp.make_learner(name))):
        check_params = True

    X, y = (array[:5] for array in stored.sample())
    assert (Mine().fit(X, y).predict(X) == gp.make_learner(name).fit(X, y).predict(X)).all()
