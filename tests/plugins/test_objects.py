"""Estimators that a spec holds as objects."""

import json
import re
import subprocess
import sys
import threading

import numpy as np
import plugins
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import geopac_dist as gp
from geopac_dist.errors import InputError
from geopac_dist.plugins.fingerprints import Fingerprint
from geopac_dist.plugins.objects import Prototype
from tests.support.paths import ROOT
from tests.support.specs import files, plan, spec

NOTEBOOK = """
import dataclasses, functools
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

WORDS = {"a", "b", "c", "d"}
SCALE = 2

@dataclasses.dataclass
class Options:
    column: int = 0

@functools.cache
def level(share):
    return share * SCALE / 2

class Base(ClassifierMixin, BaseEstimator):
    @property
    def column(self):
        return Options().column

    @functools.cached_property
    def one(self):
        return 1

    @staticmethod
    def sign():
        return +1

class Stump(Base):
    def __init__(self, share=0.5, spare=None):
        super().__init__()
        self.share, self.spare = share, spare

    def fit(self, X, y):
        self.n_rounds_ = SCALE * self.one + 0 * len(WORDS)
        self.above_ = int(y[X[:, self.column] > level(self.share)].sum() > y.sum() / 2)
        return self

    def predict(self, X):
        return np.array([self.above_ ^ (x < level(self.share)) for x in X[:, 0] * self.sign()])
"""


def component(estimator, **keys):
    manifest = plan(learners="it", learner={"it": {"use": estimator, **keys}}).manifest
    return manifest.components["learner", "it"]


def stump(source=NOTEBOOK, **params):
    cell = {"__name__": "__main__"}
    exec(compile(source, f"<cell {len(source)}>", "exec"), cell)
    return cell["Stump"](**params)


def test_a_class_is_the_same_when_it_is_defined_again_or_has_been_used():
    first = component(stump(share=0.3))
    assert first.params == {"share": 0.3}
    used = stump("# Moved down.\nUNUSED = 1\n" + NOTEBOOK, share=0.3)
    assert component(used.fit(np.eye(2), np.arange(2))) == first
    assert component(type(used), share=0.3) == component(stump(), share=0.3) == first


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("y.sum() / 2", "y.sum() / 3"),
        ("x < level", "x <= level"),
        ("SCALE = 2", "SCALE = 3"),
        ("share * SCALE", "share + SCALE"),
        ("column: int = 0", "column: int = 1"),
        ("Options().column", "-Options().column"),
        ("return +1", "return -1"),
        ('"d"}', '"e"}'),
        ("share=0.5", "share=0.6"),
    ],
)
def test_an_edit_changes_the_version_and_not_the_identity(old, new):
    before, after = component(stump()), component(stump(NOTEBOOK.replace(old, new)))
    assert before.definition() == after.definition()
    assert before.versions != after.versions


def test_parameters_of_every_kind_tell_estimators_apart():
    values = [1, 1.0, True, "1", np.inf, [1], {1: 2}, {1, 2}, {1, 3}, np.eye(2), np.eye(3), np.sin]
    values += [lambda: 1, lambda: 2, np.random.RandomState(0), np.random.RandomState(1)]
    values += [make_pipeline(StandardScaler(with_mean=mean)) for mean in (True, False)]
    components = [component(stump(spare=value)) for value in values]
    assert len({item.versions for item in components}) == len(values)
    stored = {json.dumps(item.definition(), allow_nan=False) for item in components}
    assert len(stored) == len(values) - 3  # The sets, the lambdas and the states share theirs.


def test_a_built_in_object_is_its_name():
    given = component(gp.make_learner("sq", candidates=16), from_trial="eta")
    assert given == component("sq", candidates=16, from_trial="eta")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"learners": [plugins.Constant(0), plugins.Constant(1)]}, "Two learners would be label"),
        ({"learners": [StandardScaler()]}, "a classifier with fit and predict"),
        ({"learners": "a", "learner": {"a": {"use": 3}}}, "`use` must be a name"),
        ({"learners": "a", "learner": {"a": {"use": stump(), "shares": 1}}}, "mean 'share'"),
        ({"learners": "a", "learner": {"a": {"use": stump(), "from_trial": "d"}}}, "parameter 'd'"),
        ({"learners": [plugins.Constant(threading.Lock())]}, "cannot be copied"),
        ({"learners": "a", "learner": {"a": {"use": plugins.Guess(), "share": 1}}}, "its class"),
        ({"learners": [plugins.Slow]}, "'seconds'"),
        (
            {"learners": [stump(NOTEBOOK + "import threading; WORDS = threading.Lock()")]},
            "cannot be sent to the workers",
        ),
    ],
)
def test_a_wrong_object_is_refused_before_anything_is_written(keys, words, tmp_path):
    with pytest.raises(InputError, match=words):
        gp.run(spec(**keys), tmp_path)
    assert not files(tmp_path)


@pytest.mark.slow
def test_objects_in_a_study(client, tmp_path):
    bagged = make_pipeline(StandardScaler(), BaggingClassifier(ExtraTreeClassifier(), 3))
    tables = {
        "bagged": bagged,
        "named": {"use": "sklearn.tree:DecisionTreeClassifier", "max_depth": 2},
        "near": {"use": KNeighborsClassifier(), "sweep": {"n_neighbors": [1, 3]}},
        "told": {"use": plugins.Constant(), "from_trial": "eta"},
    }

    def study(own):
        learners = [own, DecisionTreeClassifier(max_depth=2), *tables]
        return spec({"m": 40, "eta": 0.1}, learners=learners, learner=tables)

    ds = gp.run(study(stump()), tmp_path, client=client)
    error, rounds = ds.error.squeeze(), ds.n_rounds.squeeze().isel(trial=0)
    assert np.array_equal(error.sel(learner="named"), error.sel(learner="DecisionTreeClassifier"))
    assert rounds.sel(learner=["Stump", "told"]).values.tolist() == [2, 0.1]
    assert ds.param_n_neighbors.dropna("learner").values.tolist() == [1, 3]
    assert not hasattr(bagged[0], "mean_")
    for label in "bagged", "near[n_neighbors=3]":
        again = gp.replay(ds, spec=study(stump()), learner=label, trial=1)
        assert again.error == error.sel(learner=label, trial=1)
    assert again.learner.n_neighbors == 3
    with pytest.raises(InputError, match="an estimator object, which no archive holds"):
        gp.replay(ds, learner="Stump", trial=0)
    assert not any(b"cloudpickle" in data or b"above_" in data for data in files(tmp_path).values())

    with pytest.raises(InputError, match=r"share was the default, now 0\.4"):
        gp.run(study(stump(share=0.4)), tmp_path, client=client)
    edited = study(stump(NOTEBOOK.replace("SCALE = 2", "SCALE = 1")))
    with pytest.raises(InputError, match=r"code:\n  learner 'Stump' has 2 rows[^\n]*\nFor each"):
        gp.run(edited, tmp_path, client=client)
    redone = gp.run(edited, tmp_path, client=client, redo="Stump")
    assert (redone.n_rounds.sel(learner="Stump") == 1).all()


@pytest.mark.slow
@pytest.mark.long
def test_a_script_on_standard_input_goes_on_with_its_study(tmp_path):
    page = (ROOT / "docs" / "how-to" / "plugins.md").read_text()
    (example,) = re.findall(r"```python\n(from sklearn.*?)```", page, re.DOTALL)
    example = example.replace('"objects")', '"objects", workers=0)')
    ending = "spec['learners'].append(Stump())\nds = gp.run(spec, 'objects', workers=1)\n"
    ending += "assert (ds.status == 1).all()\nprint(ds.seconds.values.tolist())"

    def script(text):
        command = [sys.executable, "-"]
        return subprocess.run(command, input=text, cwd=tmp_path, capture_output=True, text=True)

    whole = NOTEBOOK + example + ending
    first = script(whole)
    assert first.returncode == 0, first.stderr
    # The same code on other lines reuses every row. Then an edit of it is refused.
    second = script(f"\n\n{whole}\n{whole.replace('return +1', 'return -1')}")
    assert second.stdout == first.stdout, second.stderr
    assert "'Stump' has 3 rows from version" in second.stderr


def test_a_class_is_made_anew_for_each_trial():
    one, other = (Prototype.of(plugins.Guess, {}, ["share"]) for _ in range(2))
    assert one.version() == other.version()
    made = [one.make({"share": 0.1}, seed) for seed in (7, 7, 8)]
    first, again, third = (learner.rng.random() for learner in made)
    assert (first == again != third, made[0].cut) == (True, 0.1)


def test_a_splitter_inside_an_object_is_seeded():
    search = GridSearchCV(KNeighborsClassifier(), {}, cv=KFold(3, shuffle=True))
    assert Prototype.of(search, {}, []).make({}, 7).cv.random_state == 7
    assert search.cv.random_state is None


def test_reading_the_annotations_of_a_class_does_not_change_its_hash():
    """From Python 3.14, it adds attributes to the class."""

    class Annotated:
        share: float = 0.5

    before = Fingerprint(Annotated).digest
    assert Annotated.__annotations__ == {"share": float}
    for name in "__annotate_func__", "__annotations_cache__":  # For earlier versions of Python.
        setattr(Annotated, name, getattr(Annotated, name, None))
    assert Fingerprint(Annotated).digest == before
