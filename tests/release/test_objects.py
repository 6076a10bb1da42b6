"""The release's pickles and model files still work, and its objects keep their digests."""

import pickle
import pkgutil
import zipfile

import pytest

from tests.release import stored

PICKLES = stored.recorded("pickles")


def load(name):
    """Load one of the pickles that the release wrote."""
    with zipfile.ZipFile(stored.FIXTURES / "pickles.zip") as file:
        return pickle.loads(file.read(f"{name}.pickle"))


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_loads_and_behaves_the_same(name):
    with stored.depends_on(PICKLES[name]["holds_objects_of"], "The pickled objects"):
        value = load(name)
        libraries = ["numpy"] if name == "noisy-oracle" else []  # Only the oracle draws examples.
        with stored.depends_on(libraries, "The random examples"):
            assert stored.behaviour(value) == PICKLES[name]["behaviour"]


@pytest.mark.parametrize("name", PICKLES)
def test_a_loaded_pickle_keeps_its_digest(name):
    """A user's learner may hold a fitted object, whose state is then part of its version."""
    libraries = ["numpy", "python", *PICKLES[name]["holds_objects_of"]]
    with stored.depends_on(libraries, "The digests of fitted objects"):
        assert stored.digest(load(name)) == PICKLES[name]["digest"]


def test_public_objects_keep_their_digests():
    """A changed digest would make the rows of a user's Pipeline or notebook class stale."""
    objects = stored.public_objects()
    expected = stored.recorded("digests")
    assert {name: stored.digest(objects[name]) for name in expected} == expected


@pytest.mark.parametrize("name", stored.recorded("names"))
def test_a_name_that_pickles_hold_still_imports(name):
    assert callable(pkgutil.resolve_name(name))


@pytest.mark.parametrize("learner", stored.MODELS)
def test_a_model_file_predicts_the_same(learner):
    model = stored.FIXTURES / f"model-{learner}.json"
    answer = stored.geopac("predict", model, stored.INPUTS / "table.csv", "--json").json()
    assert " ".join(answer["predictions"]) == stored.recorded("predictions")[learner]
