"""Finite classes, against the definitions written out with sets."""

import itertools
import math

import pytest

from geopac_dist.theory import FiniteClass
from tests.support.samples import seeded

DOMAIN = frozenset(range(5))


def family(seed):
    rng = seeded("family", seed)
    members = rng.random((rng.integers(1, 15), len(DOMAIN))) < rng.uniform(0.2, 0.8)
    return {frozenset(row.nonzero()[0].tolist()) for row in members}


def subsets(points):
    sizes = range(len(points) + 1)
    return [frozenset(some) for k in sizes for some in itertools.combinations(points, k)]


def closure(concepts, points):
    return DOMAIN.intersection(*(concept for concept in concepts if points <= concept))


def intersections(concepts):
    more = {one & other for one in concepts for other in concepts}
    return concepts if more == concepts else intersections(more)


def meets_the_definition(finite, spans, Y):
    """Given the spans of the subsets of Y."""
    span = spans[Y]
    if not (span <= Y and len(span) <= finite.vc_dim and finite.closure(span) == finite.closure(Y)):
        return False
    return all(span - {x} <= spans[Y - {x}] for x in span)


def can_be_homogeneous(finite):
    """Try every assignment, from the largest sets down."""
    order = [Y for Y in subsets(finite.domain) if any(concept >= Y for concept in finite.concepts)]

    def extend(left, required):
        if not left:
            return True
        Y = left[-1]
        for span in subsets(Y):
            spans = len(span) <= finite.vc_dim and finite.closure(span) == finite.closure(Y)
            if spans and required.get(Y, frozenset()) <= span:
                more = {Y - {x}: required.get(Y - {x}, frozenset()) | span - {x} for x in span}
                if extend(left[:-1], required | more):
                    return True
        return False

    return extend(order, {})


def test_the_vc_dimension_and_sauers_lemma():
    for concepts in map(family, range(80)):
        shattered = [Y for Y in subsets(DOMAIN) if len({Y & c for c in concepts}) == 2 ** len(Y)]
        V = FiniteClass(concepts, DOMAIN).vc_dim
        assert max(map(len, shattered)) == V
        for Y in subsets(DOMAIN):
            assert len({Y & c for c in concepts}) <= sum(math.comb(len(Y), i) for i in range(V + 1))


@pytest.mark.parametrize("V", [0, 2, 5])
def test_the_small_sets_meet_sauers_bound(V):
    assert FiniteClass((Y for Y in subsets(DOMAIN) if len(Y) <= V), DOMAIN).vc_dim == V


def test_closures_and_spans():
    for concepts in map(family, range(80)):
        finite = FiniteClass(concepts, DOMAIN)
        assert finite.is_intersection_closed == (intersections(concepts) == concepts)
        for Y in subsets(DOMAIN):
            assert finite.closure(Y) == closure(concepts, Y)
            spanning = [S for S in subsets(Y) if closure(concepts, S) == closure(concepts, Y)]
            assert set(finite.spans(Y)) == {S for S in spanning if not any(T < S for T in spanning)}


def test_the_span_theorem():
    for concepts in map(intersections, map(family, range(40))):
        finite = FiniteClass(concepts, DOMAIN)
        assert finite.is_intersection_closed
        for Y in subsets(DOMAIN):
            in_a_concept = any(concept >= Y for concept in concepts)
            assert max(map(len, finite.spans(Y))) <= finite.vc_dim + (not in_a_concept)


def test_a_set_in_no_concept_can_need_one_more_point():
    pairs = FiniteClass(Y for Y in subsets(DOMAIN) if len(Y) <= 2)
    assert {len(span) for span in pairs.spans(DOMAIN)} == {pairs.vc_dim + 1}


def test_homogeneous_spans_are_found_where_they_exist():
    for concepts in map(intersections, map(family, range(40))):
        finite = FiniteClass(concepts, DOMAIN)
        spans = finite.homogeneous_spans()
        assert (spans is not None) == can_be_homogeneous(finite)
        if spans is not None:
            assert set(spans) == {Y for concept in concepts for Y in subsets(concept)}
            assert all(meets_the_definition(finite, spans, Y) for Y in spans)
            for Y, span in spans.items():
                assert all(span - Z <= spans[Y - Z] for Z in subsets(span))


def test_rectangles_have_homogeneous_spans():
    points = [(0, 1), (1, 0), (2, 1), (1, 2), (1, 1), (0, 0)]
    ranges = [range(a, b) for a in range(3) for b in range(a, 4)]
    finite = FiniteClass(
        {p for p in points if p[0] in x and p[1] in y} for x in ranges for y in ranges
    )
    spans = finite.homogeneous_spans()
    assert finite.vc_dim == 4
    assert all(meets_the_definition(finite, spans, Y) for Y in subsets(points))


def test_a_class_without_homogeneous_spans():
    concepts = ["01234", "1234", "234", "012", "024", "013", "134"]
    finite = FiniteClass(intersections(set(map(frozenset, concepts))))
    assert finite.homogeneous_spans() is None
    assert not can_be_homogeneous(finite)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: FiniteClass([]), "at least one concept"),
        (lambda: FiniteClass([1, 2]), "set of hashable points"),
        (lambda: FiniteClass([range(17)]), "limit is 16"),
        (lambda: FiniteClass([{1}], domain={2}), "1 is not in the domain"),
        (lambda: FiniteClass([{1}]).closure({"x"}), "'x' is not in the domain"),
        (lambda: FiniteClass([{1}, {2}]).homogeneous_spans(), "intersection-closed"),
        (lambda: FiniteClass([range(9)]).homogeneous_spans(), "spans is 8"),
    ],
)
def test_wrong_use_is_explained(call, words):
    with pytest.raises(ValueError, match=words):
        call()
