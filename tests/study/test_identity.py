"""Where a trial's randomness comes from. Users' archives depend on all of it."""

import numpy as np
import pytest

from geopac_dist.problems.registry import DISTRIBUTIONS, NOISES, TARGETS
from geopac_dist.study.trial import replay_trial
from tests.support.specs import plan
from tests.support.trials import first_trial


def trial(d=2, s=2, eta=0.0, m=20, number=0, **keys):
    manifest = plan(**keys).manifest
    return first_trial(manifest, d, s, eta, m, number)


def test_one_identity_is_pinned():
    pinned = trial(eta=0.25, m=5000, number=7, seed=3)
    assert pinned.data_seed() == "4fb25507cd376c8e9b59339fc5576b27cae5fe2f53103bd6c1fe2a10fae7fb2b"
    assert pinned.recipe.fingerprint == "51c8a83bce83792e6e810116c9677b62"
    assert pinned.random_state() == 10572651


PINNED = {
    ("parity", "uniform"): (0.666503807, -0.514235807, 3055, 0.7135),
    ("parity", "gaussian"): (0.125967783, -0.394776975, 2568, 0.5448),
    ("parity", "cauchy"): (4.481336471, 0.602079012, 2655, 0.584),
    ("parity", "clusters"): (0.976864384, 0.393436534, 2952, 0.6885),
    ("parity", "sphere"): (0.585919143, -0.004121641, 2355, 0.4466),
    ("parity", "lattice"): (2.0, -0.329773573, 2456, 0.485351562),
    ("parity", "boundary"): (0.660988075, -0.22783246, 2757, 0.6257),
    ("random", "uniform"): (0.06039839, -0.325173343, 2977, 0.6856),
    ("random", "gaussian"): (0.372718335, -0.186102196, 2435, 0.4599),
    ("random", "cauchy"): (-14.543309513, -1.055632085, 2993, 0.7216),
    ("random", "clusters"): (0.006200233, -0.514734088, 2469, 0.4804),
    ("random", "sphere"): (-0.232117857, -0.671789529, 2113, 0.3712),
    ("random", "lattice"): (2.0, -13.851234482, 2984, 0.69921875),
    ("random", "boundary"): (0.741475642, 0.413474476, 2061, 0.3629),
    ("intersection", "uniform"): (0.091955613, 0.428645818, 2408, 0.4624),
    ("intersection", "gaussian"): (0.693995945, -0.690841129, 2045, 0.3168),
    ("intersection", "cauchy"): (4.780155024, -0.858754861, 2157, 0.3536),
    ("intersection", "clusters"): (0.003969745, -0.114638134, 3056, 0.7213),
    ("intersection", "sphere"): (-0.363899162, -0.567127582, 2900, 0.6477),
    ("intersection", "lattice"): (20.0, -22.384934266, 2157, 0.361328125),
    ("intersection", "boundary"): (0.607506553, -0.794819657, 2399, 0.452),
    ("union", "uniform"): (0.391194187, 0.072544253, 2711, 0.5578),
    ("union", "gaussian"): (-2.306342345, -0.586065935, 3076, 0.7246),
    ("union", "cauchy"): (-0.704320929, -0.171810186, 2606, 0.5434),
    ("union", "clusters"): (0.595538103, 0.274543051, 3024, 0.7128),
    ("union", "sphere"): (-0.665465936, 0.326194475, 2297, 0.3904),
    ("union", "lattice"): (25.0, -12.257612785, 2793, 0.588867188),
    ("union", "boundary"): (0.251613423, 0.471249092, 2869, 0.6451),
}


@pytest.mark.parametrize(("target", "distribution"), PINNED)
def test_the_generators_are_pinned(target, distribution):
    """If this fails, stored rows can no longer be reproduced: raise the generator's version."""
    assert summary(target, distribution) == pytest.approx(PINNED[target, distribution], abs=1e-8)


def summary(target, distribution):
    problem = {"target": target, "distribution": distribution}
    played = replay_trial(trial(eta=0.25, m=5000, problem=problem, learners=["plugins:Constant"]))
    return played.X[-1, 0], played.target.planes[-1, -1], played.y.sum(), played.error


PINNED_SUMS = {
    "parity/uniform/adversarial-label": (15047.5551233, 7308293, 0.4764),
    "parity/uniform/malicious": (15066.8555027, 5815283, 0.4764),
    "parity/simplex/flip": (7520.2335705, 6669806, 0.5552),
    "balls/uniform/flip": (14941.7542526, 5704432, 0.4264),
    "balls/lattice/flip": (467997.0, 6016330, 0.4657288),
    "balls/boundary/malicious": (15025.8156193, 5797479, 0.4429),
    "boxes/uniform/flip": (14928.8689898, 5662311, 0.4327),
    "boxes/lattice/flip": (464395.0, 6565668, 0.5241394),
    "boxes/boundary/malicious": (15102.6083098, 5332544, 0.3632),
    "box/uniform/flip": (14964.0805731, 7166294, 0.6447),
    "box/lattice/flip": (465720.0, 6639381, 0.5570068),
    "box/boundary/malicious": (14902.6253122, 7218095, 0.6574),
    "convex/uniform/flip": (14992.2971102, 5121970, 0.3346),
    "convex/lattice/flip": (461865.0, 7272322, 0.6879883),
    "convex/boundary/malicious": (15031.3208147, 6375704, 0.5185),
    "finite-set/lattice/flip": (462432.0, 3203942, 0.0001831),
    "parity/hard/flip": (2386423.0, 6966960, 0.6111111),
    "random/hard/flip": (2367548.0, 5540906, 0.3888889),
    "intersection/hard/flip": (2348593.0, 5512414, 0.3888889),
    "union/hard/flip": (2434873.0, 6176386, 0.5),
    "balls/hard/flip": (58529.0, 5673009, 0.4166667),
    "boxes/hard/flip": (50221.0, 7419213, 0.6388889),
    "box/hard/flip": (-176.0, 6239629, 0.5),
    "convex/hard/flip": (-17.5692194, 7258940, 0.6666667),
    "finite-set/hard/flip": (12423.0, 4358628, 0.1666667),
    "finite-set/rare/malicious": (4628.0, 3509914, 0.06),
}


@pytest.mark.parametrize("problem", PINNED_SUMS)
def test_whole_samples_are_pinned(problem):
    assert sums(problem) == pytest.approx(PINNED_SUMS[problem], abs=1e-6)


def sums(problem):
    parts = dict(zip(["target", "distribution", "noise"], problem.split("/"), strict=True))
    keys = {"problem": parts, "learners": ["plugins:Constant"]}
    if parts["distribution"] == "rare":
        keys["distribution"] = {"rare": {"use": "hard", "rare": 0.3}}
    played = replay_trial(trial(d=3, s=6, eta=0.25, m=5000, **keys))
    return (played.X @ [1, 2, 3]).sum(), np.flatnonzero(played.y).sum(), played.error


def test_every_generator_has_a_pin():
    pinned = {
        name for parts in [*PINNED, *(key.split("/") for key in PINNED_SUMS)] for name in parts
    }
    assert pinned >= {*TARGETS, *DISTRIBUTIONS, *NOISES}


def test_learner_m_and_eta_leave_the_target_and_the_points_alone():
    one, other = replay_trial(trial()), replay_trial(trial(eta=0.3, m=50, learners=["halfspace"]))
    assert np.array_equal(one.target.planes, other.target.planes)
    assert np.array_equal(one.X, other.X[:20])


def test_labels_and_the_studys_name_are_not_part_of_the_seed():
    keys = {"problem": {"target": "xor"}, "target": {"xor": {"use": "parity"}}, "name": "other"}
    assert np.array_equal(replay_trial(trial(**keys)).X, replay_trial(trial()).X)


@pytest.mark.parametrize("change", [{"number": 1}, {"seed": 1}, {"s": 3}])
def test_another_trial_has_another_target_and_other_points(change):
    one, other = replay_trial(trial()), replay_trial(trial(**change))
    assert not np.isin(one.target.planes, other.target.planes).any()
    assert not np.isin(one.X, other.X).any()


@pytest.mark.parametrize("fixed", [{"instance": 3}, {"planes": [[1, 0, 0.5], [0, 1, 0.5]]}])
def test_a_fixed_target_is_the_same_in_every_trial(fixed):
    keys = {"problem": {"target": "random"}, "target": {"random": fixed}}
    one, other = replay_trial(trial(**keys)), replay_trial(trial(number=1, seed=5, **keys))
    assert np.array_equal(one.target.planes, other.target.planes)
    assert np.array_equal(one.target(other.X), other.y)
    assert not np.isin(one.X, other.X).any()


def test_a_learner_is_seeded_and_told_only_what_from_trial_names():
    told = {"learners": ["c"], "learner": {"c": {"use": "plugins:Constant", "from_trial": "eta"}}}
    assert replay_trial(trial(eta=0.2, **told)).learner.eta == 0.2
    first, again, second = (
        replay_trial(trial(eta=0.2, number=n, learners=["plugins:Constant"])).learner
        for n in (0, 0, 1)
    )
    assert first.eta is None
    assert first.random_state == again.random_state != second.random_state
