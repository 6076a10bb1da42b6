"""The bounds, against values worked by hand and properties that they must have."""

import itertools
import json
import math
import re
from fractions import Fraction
from math import log2 as lg

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from geopac_dist import theory
from geopac_dist.cli import app
from geopac_dist.errors import InputError
from geopac_dist.problems.registry import TARGETS
from geopac_dist.theory import bound, bounds
from geopac_dist.theory.closures import log_tail
from tests.support.paths import ROOT

GOAL = {"eps": 0.1, "delta": 0.05}


def R(k, d):
    return sum(math.comb(k, i) for i in range(d + 1))


def value(name, **setting):
    return bound(name, **GOAL | setting).value


def tail(p, V):
    return 2 * sum(Fraction(R(k * V, V), 2**k) for k in range(p, p + 200))


@pytest.mark.parametrize(
    ("name", "setting", "expected"),
    [
        *(("theorem-1", {"vc_dim": V}, m) for V, m in [(2, 1124), (3, 1686), (10, 5618)]),
        ("theorem-1", {"vc_dim": 1, "eps": 0.5, "delta": 2.0**-19}, 160),
        ("central-theorem", {"vc_dim": 10}, 5316),
        ("central-theorem", {"vc_dim": 16}, 10240),
        *(("tail-lemma", {"vc_dim": V}, m) for V, m in [(2, 320), (4, 600), (10, 1640)]),
        ("lower-confidence", {}, 27),
        ("lower-confidence-randomised", {}, 21),
        ("lower-dimension", {"vc_dim": 33, "delta": 0.01}, 10),
        ("lower-planes", {"d": 3, "s": 17, "delta": 0.01}, 261),
        ("lemma-3", {"vc_dim": 3, "p": 5, "eps": 0.25}, 2048),
        ("t-lemma-2-printed", {"d": 2, "s": 3}, 324),
    ],
)
def test_exact_values(name, setting, expected):
    assert value(name, **setting) == expected


@pytest.mark.parametrize(
    ("name", "setting", "expected"),
    [
        # 8 * 13 / (13/16) = 128, and lg 16 = 4.
        ("theorem-1", {"vc_dim": 13, "eps": 13 / 16}, 512),
        # 2^5 * 2 * 2 = 128, and lg(8 * 4^2 * 2 * 2) = 9, squared.
        ("theorem-2", {"occam_size": 2, "occam_power": 1, "eps": 0.5}, 10_368),
        # 2^7 * 4 * 2 = 1,024, and lg(8 * 8^4 * 4 * 2) = 18, to the fourth.
        ("theorem-2", {"occam_size": 4, "occam_power": 3, "eps": 0.5}, 107_495_424),
        # 8 * 30.9 passes 32 * 5.
        ("lemma-3", {"vc_dim": 1, "p": 1, "eps": 0.5, "delta": 1e-9}, 248),
        # 12 * 102.47 passes 32 * 33.22.
        ("central-theorem", {"vc_dim": 10, "eps": 0.5, "delta": 1e-30}, 1230),
        # 18 * lg 9 = 57.059, and 80 * 57.059 * 7.0224 = 32,054.95.
        ("vc-printed", {"d": 2, "s": 3}, 57),
        ("theorem-1-planes-printed", {"d": 2, "s": 3}, 32_055),
        # 36^1.5 = 216, and 3 ln 128 = 14.56.
        ("t-printed", {"d": 3, "s": 4}, 216),
        ("t-printed", {"d": 1, "s": 1, "eps": 1 / 16}, 15),
        # The exponent is 1.5 only where both s >= 4 and d >= 2.
        ("t-lemma-2-printed", {"d": 3, "s": 4}, 216),
        ("t-lemma-2-printed", {"d": 4, "s": 3}, 1296),
        ("t-lemma-2-printed", {"d": 1, "s": 4}, 144),
        # With t = 15: 4,096 / 3 * (60 lg 45 * 12 + 4) = 5,404,172.6.
        ("m_u-printed", {"d": 1, "s": 1, "eps": 1 / 16, "delta": 3 / 8}, 5_404_173),
    ],
)
def test_values_worked_by_hand_from_the_papers(name, setting, expected):
    assert value(name, **setting) == expected


@pytest.mark.parametrize(
    "harder", [{"eps": 0.05}, {"delta": 1e-9}, {"vc_dim": 20}, {"d": 3}, {"s": 5}, {"p": 9}]
)
def test_no_bound_falls_when_the_problem_gets_harder(harder):
    easier = {"eps": 0.1, "delta": 0.01, "vc_dim": 10, "d": 2, "s": 4, "p": 2}
    before, after = (
        {b.name: b.value for b in bounds(quantity=None, **setting) if b.value}
        for setting in (easier, easier | harder)
    )
    fallen = {name for name in after if after[name] < before[name]}
    # A smaller delta puts more points in each leaf, so a quarter of the leaves may be enough.
    assert fallen <= ({"subdivision", "subdivision-leaves"} if "delta" in harder else set())
    assert any(after[name] > before[name] for name in after)


@pytest.mark.parametrize("delta", [0.01, 1e-30])
@pytest.mark.parametrize("eps", [0.125, 0.001])
@pytest.mark.parametrize("V", [2, 10, 200])
def test_the_bounds_enclose_what_the_closure_of_boxes_needs(V, eps, delta):
    """Where each of V faces can err apart, the closure fails if under V points fall in mass eps."""
    found = bounds(learner="closure-box", target="box", vc_dim=V, eps=eps, delta=delta)
    upper = [b.value for b in found if b.value and b.side == "upper"]
    lower = [b.value for b in found if b.value and b.side == "lower"]
    assert len(upper) >= 2
    assert len(lower) == 3
    assert stats.binom.cdf(V - 1, min(upper), eps) <= delta
    assert stats.binom.cdf(V - 1, max(lower) - 1, eps) > delta


@pytest.mark.parametrize("delta", [0.2, 1e-3, 1e-30])
@pytest.mark.parametrize("eps", [0.4, 0.1, 0.001])
@pytest.mark.parametrize(
    ("name", "wrong_if_unseen"), [("lower-confidence", 1), ("lower-confidence-randomised", 0.5)]
)
def test_under_the_lower_bound_a_point_is_missed_too_often(name, wrong_if_unseen, eps, delta):
    m = value(name, eps=eps, delta=delta)
    assert wrong_if_unseen * (1 - eps) ** (m - 1) > delta
    assert wrong_if_unseen * (1 - eps) ** (2 * m) < delta


@pytest.mark.parametrize("eps", [0.5, 0.001])
@pytest.mark.parametrize(("size", "power"), [(2, 1), (50, 1), (6, 2), (3, 4)])
def test_theorem_2_is_enough_for_theorem_1_at_the_dimension_that_it_allows(size, power, eps):
    m = value("theorem-2", occam_size=size, occam_power=power, eps=eps)
    assert value("theorem-1", vc_dim=math.floor(size * lg(m) ** power), eps=eps) <= m


@pytest.mark.parametrize(("d", "s"), [(1, 1), (2, 3), (3, 17), (12, 1), (5, 2)])
def test_the_corrected_sizes_solve_their_inequalities(d, s):
    V = value("vc", d=d, s=s)
    assert max(m for m in range(1, 3 * V) if 2**m <= 2 ** R(s, d) * R(m, d) ** s) == V
    assert value("vc-lower", d=d, s=s) == R(s, d) <= V
    assert value("theorem-1-planes", d=d, s=s) == value("theorem-1", vc_dim=V)
    t = next(t for t in itertools.count() if (1 - 1 / (3 * s)) ** t <= 0.01 / (6 * R(t, d)))
    assert value("t", d=d, s=s) == t
    fine = value("theorem-1", vc_dim=V, eps=0.001 / (12 * R(t, d)), delta=0.05 / 3)
    assert value("m_u", d=d, s=s) == pytest.approx(fine)


@pytest.mark.parametrize(("d", "s"), [(1, 1), (1, 4), (2, 1), (2, 2)])
def test_theorem_3_is_the_last_crossing(d, s):
    def bits(m):
        k = math.floor(s * math.log(m * m / 4)) + 1
        return k * lg(R(2 * m, d)) + R(k, d) + lg(2 * k * (k + 1) / 0.05)

    m = np.arange(2, 9000)
    errors = 2 * np.array([bits(int(size)) for size in m]) / m
    for eps in np.linspace(0.6, 0.95, 36):
        assert value("theorem-3", d=d, s=s, eps=eps) == m[errors > eps].max() + 1


@pytest.mark.parametrize(("V", "delta"), [(1, 0.9), (3, 1e-9), (10, 0.05), (40, 0.3)])
def test_the_tail_lemma_against_exact_fractions(V, delta):
    p = value("tail-lemma", vc_dim=V, delta=delta) // 20
    assert tail(p, V) <= delta < tail(p - 1, V)
    assert log_tail(p, V) == pytest.approx(math.log(tail(p, V)), abs=1e-9)


@pytest.mark.parametrize("delta", [0.5, 1e-40])
@pytest.mark.parametrize("V", [10, 100, 10**9])
def test_the_central_theorem_follows_from_the_tail_lemma(V, delta):
    setting = {"vc_dim": V, "delta": delta}
    assert value("tail-lemma", **setting) <= value("central-theorem", **setting)


@pytest.mark.parametrize("eps", [0.125, 0.01])
@pytest.mark.parametrize("V", [2, 3, 9, 100, 3000])
def test_under_the_lower_bound_even_the_best_guesses_fail(V, eps):
    """V - 1 points share the mass 8 eps, and each unseen one is guessed wrong half the time."""
    m = value("lower-dimension", vc_dim=V, eps=eps, delta=0.01) - 1
    draws = np.arange(min(m, V - 1) + 1)  # At most this many are seen.
    fails = stats.binom.sf((V - 1) / 8, V - 1 - draws, 0.5) @ stats.binom.pmf(draws, m, 8 * eps)
    assert fails > 0.01


@pytest.mark.parametrize("eta", [0, 0.4])
def test_the_subdivision_has_the_fewest_leaves_that_are_enough(eta):
    setting = {"d": 2, "s": 3, "eta": eta}
    leaves, q = value("subdivision-leaves", **setting), value("subdivision-q", **setting)
    assert value("subdivision", **setting) == leaves * q
    assert leaves * stats.binom.sf(math.ceil(q / 2) - 1, q, eta) <= 0.025

    def enough(k):
        q = math.ceil(math.log(4**k / 0.025) / (2 * (0.5 - eta) ** 2))
        scale = 8 * (4 * k + 1 + q + 1) * 3 * 3**k / 0.1
        return 4**k * q >= scale * lg(scale)

    assert leaves == 4 ** next(filter(enough, itertools.count()))


def test_nothing_overflows():
    setting = {"d": 300, "s": 10**12, "vc_dim": 10**12, "eps": 1e-300, "delta": 5e-324}
    found = bounds(quantity=None, p=10**12, occam_size=1e300, occam_power=1000, **setting)
    assert all(b.value for b in found if b.explicit and not b.name.startswith("subdivision"))
    assert bound("vc-lower", **setting).log10 == pytest.approx(math.log10(R(10**12, 300)))
    assert re.fullmatch(
        r"<Bound m_u-printed: \d\.\d+e\+\d{4}>", repr(bound("m_u-printed", **setting))
    )


@pytest.mark.parametrize(
    ("name", "setting", "reason"),
    [
        ("central-theorem", {"vc_dim": 9}, "V >= 10"),
        ("tail-lemma", {"vc_dim": math.inf}, "a finite V"),
        ("theorem-1", {"vc_dim": math.nan}, "needs vc_dim"),
        ("theorem-3", {"d": 2, "s": 3, "eta": 0.1}, "eta = 0"),
        ("theorem-2", {"occam_size": 1, "occam_power": 1}, "occam_size >= 2"),
        ("lower-dimension", {"vc_dim": 5, "eps": 0.2}, "eps <= 1/8 and delta <= 1/100"),
        ("subdivision", {"d": 3, "s": 1}, "d = 2"),
        ("theorem-6", {"d": 2, "s": 3}, "an order"),
    ],
)
def test_no_number_is_given_without_grounds(name, setting, reason):
    found = bound(name, **GOAL | setting)
    assert found.value is found.log10 is None
    assert reason in found.reason


def test_each_bound_has_a_number_or_a_reason_and_names_real_targets():
    for found in bounds(quantity=None, d=2, s=3, vc_dim=10, **GOAL):
        assert (found.value is None) != (found.reason is None)
        assert found.explicit or found.value is None
        assert found.name.endswith("-printed") == bool(found.fault)
        assert {target for _, target in found.pairs} <= {"*", *TARGETS}


@pytest.mark.parametrize(
    ("learner", "target", "s", "expected"),
    [
        ("closure-box", "box", 3, {"theorem-1", "central-theorem", "tail-lemma"}),
        ("closure-box", "finite-set", 3, set()),
        ("largest-consistent", "finite-set", 3, {"theorem-1"}),
        ("Greedy", "parity", 3, {"theorem-3"}),
        ("halfspace", "parity", 1, {"theorem-1"}),
        ("halfspace", "parity", 3, set()),
    ],
)
def test_a_learner_gets_only_its_own_upper_bounds(learner, target, s, expected):
    found = bounds(learner=learner, target=target, d=2, s=s, vc_dim=10, **GOAL)
    assert {b.name for b in found if b.value and b.side == "upper"} == expected
    assert "lower-confidence" in {b.name for b in found}


@pytest.mark.parametrize("target", ["parity", "random", "intersection", "union"])
@pytest.mark.parametrize(("d", "s"), [(1, 5), (2, 9), (4, 1)])
def test_the_bounds_on_v_that_speak_of_a_target_hold_for_it(target, d, s):
    found = {b.name: b.value for b in bounds(target=target, quantity="V", d=d, s=s)}
    V = TARGETS[target]().vc_dim(d, s)
    assert ("vc-lower" in found) == (target == "random")
    assert math.isnan(V) or found.get("vc-lower", 0) <= V <= found["vc"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"eps": 0}, "eps must be over 0"),
        ({"delta": math.nan}, "delta must be"),
        ({"eta": 0.5}, "eta must be"),
        ({"d": 2.5}, "d must be a whole number"),
        ({"d": 1001}, "from 1 to 1,000"),
        ({"s": "3"}, "s must be a number"),
        ({"s": 10**400}, "too large"),
        ({"vcdim": 3}, "Did you mean 'vc_dim'"),
        ({"quantity": "round"}, "Did you mean 'rounds'"),
    ],
)
def test_wrong_arguments_are_explained(setting, words):
    with pytest.raises(ValueError, match=words):
        bounds(**GOAL | setting)


def command(words):
    words = f"bounds --eps 0.1 --delta 0.05 {words}".split()
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def test_the_command(geopac):
    table = geopac("bounds", "--d", 2, "--s", 3, "--eps", 0.1, "--delta", 0.05).stdout
    assert re.search(r"t-printed +rounds +upper +printed, faulty +77 ", table)
    assert "Fault: It holds for unions" in command("--formulas")
    listed = json.loads(command("--d 2 --s 1 --target box --learner closure-box --json"))["bounds"]
    assert {b["name"]: b["value"] for b in listed}["tail-lemma"] == 600
    huge = {b["name"]: b for b in json.loads(command("--d 200 --s 1000 --json"))["bounds"]}
    assert huge["m_u-printed"]["value"] is None
    assert huge["m_u-printed"]["log10"] > 1000
    with pytest.raises(ValueError, match="Did you mean 'greedy'"):
        command("--learner gredy")


def test_the_manual_lists_every_bound():
    text = (ROOT / "docs" / "reference/bounds.md").read_text()
    assert [b.name for b in bounds(quantity=None) if f"`{b.name}`" not in text] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.bound(["theorem-1"]), "name must be one name"),
        (lambda: theory.bounds(learner=3), "learner must be one name"),
        (lambda: theory.bounds(quantity=["m"]), "quantity must be one name"),
        (lambda: theory.is_net([0.5], eps=None), "eps must be a number"),
        (lambda: theory.net_gap([0.5], p=None), "p must be a number"),
        (lambda: theory.net_gap([[0.5], [0.5, 0.5]]), "array of real numbers"),
        (lambda: theory.FiniteClass([[1]]).closure(1), "Pass a set"),
    ],
)
def test_an_argument_of_the_wrong_type(call, message):
    with pytest.raises(InputError, match=message):
        call()
