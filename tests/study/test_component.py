"""Where a component comes from. The report and the service rest their safety on that."""

import pytest
from sklearn.svm import SVC

from geopac_dist.study.component import Component, Origin
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec
from tests.support.specs import plan


@pytest.mark.parametrize(
    ("use", "origin"),
    [("Greedy", Origin.BUILT_IN), ("sklearn.svm:SVC", Origin.IMPORTED), (SVC(), Origin.OBJECT)],
)
def test_a_learners_origin_survives_being_stored(use, origin):
    made = plan(learners=["it"], learner={"it": {"use": use}}).manifest.components["learner", "it"]
    assert Component.from_json(made.to_json()) == made
    assert made.origin is origin
    assert made.is_self_contained == (origin is Origin.BUILT_IN)


def test_a_table_replaces_the_target_and_the_distribution():
    problem = {"data": "sklearn/breast_cancer"}
    spec = {"trials": 1, "learners": "greedy", "problem": problem, "grid": {"m": 9}}
    components = make_plan(read_spec(spec)).manifest.components
    from_table = {kind for (kind, _), part in components.items() if part.origin is Origin.TABLE}
    assert from_table == {"target", "distribution"}
    assert not components["target", "table"].is_self_contained


@pytest.mark.parametrize("params", [{"base": "os:system"}, {"a": [1, {"b": ["os:system"]}]}])
def test_a_parameter_that_names_code_at_any_depth_is_not_self_contained(params):
    assert not Component("greedy", params).is_self_contained
    assert Component("greedy", {"base": "balls", "a": [1, {"b": ["c"]}]}).is_self_contained


def test_the_definition_leaves_out_versions_and_sweeps():
    component = Component("sq", {"candidates": 4}, ("eta",), ("1", "2"), {"candidates": 4})
    expected = {"use": "sq", "params": {"candidates": 4}, "from_trial": ["eta"]}
    assert component.definition() == expected
