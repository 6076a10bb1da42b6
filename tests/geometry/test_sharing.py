"""Neither shards nor the gains that climbs promise may change the plane that a search finds."""

import itertools

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import PAIRS
from geopac_dist.geometry.search import best_split, climb, shard, sharing
from geopac_dist.geometry.search.rounds import Round
from geopac_dist.geometry.search.tree import Span
from tests.support.samples import SHAPES, seeded
from tests.support.shards import Many


def sample(shape):
    rng = seeded("sharing", shape)
    X = rng.random((60, 3)) if shape == "uniform" else SHAPES[shape](rng, 60, 3) * 1.0
    return X, rng.random(len(X)) < 0.5


def leaves_of(span, depth):
    tops = [span.start] + [span.start[:fork] + b"\1" for fork in span.forks]
    ends = (itertools.product([0, 1], repeat=depth - len(top)) for top in tops)
    return sorted(top + bytes(end) for top, each in zip(tops, ends, strict=True) for end in each)


@pytest.mark.parametrize("forks", [(4,), (0, 2), (0, 2, 3), (0, 2, 3, 4)])
def test_the_parts_of_a_span_have_each_of_its_leaves_once(forks):
    span = Span(bytes([0, 1, 0, 0, 0]), forks)
    one, other = (leaves_of(part, 6) for part in span.parted())
    assert one
    assert other
    assert sorted(one + other) == leaves_of(span, 6)


@pytest.mark.parametrize("slots", [1, 5])
@pytest.mark.parametrize("shape", ["uniform", "lattice"])
@pytest.mark.parametrize("promise", ["a climb's", "more than any split has"])
def test_the_planes_are_those_of_a_search_that_never_climbs(promise, shape, slots, monkeypatch):
    X, y = sample(shape)
    monkeypatch.setattr(climb, "_MIN_STEPS", np.inf)
    expected = gp.make_learner("greedy").fit(X, y).hyperplanes_
    monkeypatch.setattr(climb, "_MIN_STEPS", 0)
    monkeypatch.setattr(sharing, "_MIN_WORK", 10**5)
    monkeypatch.setattr(sharing, "_MESSAGE_WORK", 0)
    rises = []

    def gain_nearby(round_, leaf, budget):
        gain = climb.gain_nearby(round_, leaf, 10**6) if promise == "a climb's" else len(X) ** 2
        rises.append(gain - leaf.gain)
        return gain

    for module in best_split, shard:
        monkeypatch.setattr(module, "gain_nearby", gain_nearby)
    planes = gp.make_learner("greedy").fit_on(Many(slots), X, y).hyperplanes_
    assert max(rises) > 0
    assert planes.tobytes() == expected.tobytes()


def test_a_climb_from_a_poor_leaf_nears_the_best_gain_and_never_passes_it():
    round_ = Round(Partition.whole(Cloud.of(*sample("uniform"))), PAIRS)
    poor = round_.tree.visit(Span(), 1, 1.0, 20_000).best
    best = round_.tree.visit(Span(), 1, 1.0, 2**62).best
    assert climb.gain_nearby(round_, poor, 10**5) == poor.gain
    assert poor.gain < climb.gain_nearby(round_, poor, 10**8) <= best.gain
