"""What each plot draws, against closed forms and a real study."""

import itertools

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import geopac_dist as gp
from geopac_dist.archive.manifests import encode
from geopac_dist.errors import InputError
from geopac_dist.estimates.bounds import BoundFinder
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import select
from geopac_dist.reports import plots
from geopac_dist.theory import bound
from tests.support.closed_forms import closure_errors, four_a_doubling, grid
from tests.support.specs import plan

M = four_a_doubling(8, 256)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def test_learning_curves_follow_the_closed_form(ax):
    """The median gap to the nearest of m points is 1 - 2^(-1/m)."""
    plots.learning_curves(ax, grid(closure_errors(np.random.default_rng(0), M, 4000, sides=1), M))
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[M, 1 - 0.5 ** (1 / M)], rtol=0.08)


def assert_numbers_stand_apart(axis):
    low, high = axis.get_view_interval()
    ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
    labels = [label for value, label in ticks if low <= value <= high]
    assert len({label.get_text() for label in labels}) == len(labels) >= 2
    boxes = [label.get_window_extent() for label in labels]
    assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


@pytest.mark.parametrize(
    "m",
    [
        *((8, 16), (100, 130), (1200, 1800), (1448, 2896), (12_000, 28_000), (21, 110)),
        *((10**5, 5 * 10**5), (200, 7000), (10**4, 4 * 10**5), (128, 16384), (8, 10**7)),
    ],
    ids=str,
)
def test_the_numbers_along_both_axes_are_present_and_do_not_touch(m):
    figure = Figure(layout="constrained")
    errors = np.outer(0.5 * m[0] / np.array(m), np.ones(5))
    ax = plots.learning_curves(figure.add_subplot(), grid(errors, np.array(m)))
    for inches in 3, 8:
        figure.set_size_inches(inches, 3)
        figure.draw_without_rendering()
        assert_numbers_stand_apart(ax.xaxis)
        assert_numbers_stand_apart(ax.yaxis)


@pytest.mark.parametrize(
    ("eps", "numbers"),
    [([0.3, 0.15, 0.07], ["0.07", "0.15", "0.3"]), ([0.3, 0.05, 0.048], ["0.05", "0.1", "0.2"])],
)
def test_the_values_that_were_run_are_numbered_unless_they_are_close(ax, eps, numbers):
    ds = grid(closure_errors(np.random.default_rng(0), M, 100), M)
    plots.complexity(ax, ds, "eps", eps, 0.1)
    assert set(numbers) <= {label.get_text() for label in ax.get_xticklabels()}
    assert_numbers_stand_apart(ax.xaxis)


def test_the_legend_lies_under_long_labels_and_inside_the_figure():
    rng = np.random.default_rng(0)
    problems = [f"a-target-with-a-long-name[margin=0.{k}]/uniform/flip" for k in range(6)]
    ds = grid([closure_errors(rng, M, 100) for _ in problems], M, "problem", problem=problems)
    figure = Figure((4.4, 6), layout="constrained")
    ax = plots.complexity(figure.add_subplot(), ds, "problem", 0.1, [0.1, 0.2])
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert 0 <= legend.y0 < legend.y1 <= ax.xaxis.label.get_window_extent().y0


def test_failure_probability_follows_the_closed_form(ax):
    simulated = grid(closure_errors(np.random.default_rng(0), M, 4000, sides=1), M)
    plots.failure_probability(ax, simulated, 0.1, 0.05)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 0.9**M, atol=0.02)


@pytest.mark.parametrize(
    ("plot", "measure"), [(plots.cover_size, "n_concepts"), (plots.fit_time, "fit_seconds")]
)
def test_a_measure_is_drawn_by_its_median(ax, ds, plot, measure):
    part = ds.sel(learner="greedy", s=2)
    plot(ax, part)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), part[measure].median("trial").squeeze())


def test_only_bounds_with_constants_that_apply_are_drawn(ax, ds):
    plots.complexity(ax, ds, "s", 0.2, 0.3)
    unbounded = plots.complexity(Figure().add_subplot(), ds, "s", 0.2, 0.3, bounds=False)
    upper = [line for line in ax.lines if "(upper" in line.get_label()]
    assert [line.get_label() for line in upper] == ["theorem-3 (upper)"]
    expected = [bound("theorem-3", d=2, s=s, eps=0.2, delta=0.3).value for s in (1, 2)]
    assert upper[0].get_ydata().tolist() == expected
    assert not any("(" in line.get_label() for line in unbounded.lines)
    with pytest.raises(InputError, match="only an order"):
        plots.complexity(ax, ds, "s", 0.2, 0.3, bounds=["theorem-3-printed"])


def test_m_star_against_labels(ax):
    rng = np.random.default_rng(0)
    errors = [closure_errors(rng, M, 2000, sides) for sides in (1, 2)]
    ds = grid(errors, M, "problem", problem=["threshold/uniform/flip", "box/uniform/flip"])
    plots.complexity(ax, ds, "problem", 0.1, 0.05)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["threshold", "box"]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0, 29], [1, 46]], rtol=0.08)


def test_the_subdivision_is_not_given_the_bound_for_another_q():
    manifest = plan(learners=["subdivision"]).manifest
    cell = {"problem": "parity/uniform/flip", "learner": "subdivision", "d": 2, "s": 2, "eta": 0}
    ds = xr.Dataset(coords=dict(manifest.grid.axes), attrs={"geopac": encode(manifest)})
    found = BoundFinder(ds).applying(cell | {"eps": 0.1, "delta": 0.05})
    assert [item.name for item in found] == ["lower-confidence"]


def test_a_heat_map_puts_each_estimate_in_its_tile(ax, ds):
    part = ds.sel(learner="greedy")
    plots.heat_map(ax, part, "s", "eps", [0.1, 0.2, 0.3], 0.3)
    expected = sample_complexity(part, [0.1, 0.2, 0.3], 0.3).m_star.squeeze().transpose("eps", "s")
    np.testing.assert_array_equal(ax.collections[-1].get_array(), expected)


@pytest.mark.parametrize(
    ("x", "message"), [("eps", "needs two of"), ("s", "at most 1 of the 2 values of learner")]
)
def test_a_heat_map_refuses_what_it_cannot_draw(ax, ds, x, message):
    with pytest.raises(InputError, match=message):
        plots.heat_map(ax, ds, x, "eps", [0.1, 0.2], 0.3)


def test_a_trial_shows_mistakes_as_large_as_its_error(ax, ds):
    replayed = gp.replay(ds, learner="greedy", s=2, m=200, trial=0)
    plots.trial(ax, replayed)
    assert (ax.images[0].get_array() == 2).mean() == pytest.approx(replayed.error, rel=0.4)
    for line, plane in zip(ax.lines, replayed.learner.hyperplanes_, strict=True):
        assert len(line.get_xydata()) >= 2
        np.testing.assert_allclose(line.get_xydata() @ plane[:2], plane[2], atol=1e-9)


def test_too_many_lines_are_refused(ax):
    with pytest.raises(InputError, match="11 lines"):
        plots.learning_curves(ax, grid(np.ones((11, 1, 1)), [8], "s"))


def test_a_slice_is_given_by_values_or_text(ds):
    part = select(ds, {"learner": "GREEDY", "eta": "0", "m": [4, "200"], "target": "parity"})
    assert (part.learner.values.tolist(), part.m.values.tolist()) == (["greedy"], [4, 200])
    with pytest.raises(InputError, match=r"no s = 3\. Choose from: 1, 2"):
        select(ds, {"s": 3})


def test_the_studys_own_test_points_limit_eps(ds):
    with pytest.raises(InputError, match="at most 10,000 test points"):
        sample_complexity(ds, 0.009, 0.05)


def legend_of(ax):
    return [text.get_text().replace("\n", " ") for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def flawed():
    """At s = 2, three fits at the last m are inexact, and two trials at the first failed."""
    errors = closure_errors(np.random.default_rng(0), M, 100)
    ds = grid([errors, errors], M, "s", s=[1, 2])
    ds = ds.assign(inexact=0 * ds.error, n_concepts=ds.error + 1, fit_seconds=ds.error + 1)
    ds["inexact"][1, -1, :3] = 1
    ds["status"][1, 0, :2] = 2
    return ds


@pytest.mark.parametrize(
    ("plot", "arguments", "entry", "ringed"),
    [
        (plots.learning_curves, (), "s = 2: ", [8, 256]),
        (plots.cover_size, (), "s = 2: ", [8, 256]),
        (plots.fit_time, (), "s = 2: ", [8, 256]),
        (plots.failure_probability, (0.1, 0.1), "s = 2: ", [8, 256]),
        (plots.complexity, ("s", 0.1, 0.1), "", [2]),
        (plots.complexity, ("eps", [0.1, 0.2], 0.1), "s = 2: ", [0.1, 0.2]),
    ],
)
def test_a_plot_counts_its_caveats_and_rings_their_points(
    ax, flawed, plot, arguments, entry, ringed
):
    plot(ax, flawed, *arguments)
    assert f"{entry}3 inexact, 2 unknown" in legend_of(ax)
    assert ax.collections[-1].get_offsets()[:, 0].tolist() == ringed


def test_a_heat_map_marks_the_tiles_that_have_caveats(ax, flawed):
    plots.heat_map(ax, flawed, "s", "eps", [0.1, 0.2], 0.1)
    assert legend_of(ax) == ["marked tiles: 3 inexact, 2 unknown"]
    assert ax.lines[0].get_xydata().round().tolist() == [[1, 0], [1, 1]]


def test_a_curve_whose_trials_all_failed_is_still_in_the_legend(ax, flawed):
    plots.learning_curves(ax, flawed.assign(status=flawed.status.where(flawed.s == 1, 2)))
    assert legend_of(ax) == ["s = 1", f"s = 2: {100 * len(M):,} unknown"]


def test_a_tile_with_no_lower_limit_shows_the_upper_limit(ax):
    ds = grid(np.zeros((1, 2, 80)), [8, 64], "s", s=[1])
    ds["error"][0, 0, :3] = 0.5
    found = sample_complexity(ds, 0.1, 0.05)
    assert (found.m_low, found.m_star, found.m_high) == (1, 8, 64)
    plots.heat_map(ax, ds, "s", "eps", 0.1, 0.05)
    assert [text.get_text() for text in ax.texts] == ["\u2264 64"]


def test_m_star_against_a_measure(ax, flawed):
    ds = flawed.assign(vc_dim=0 * flawed.error + 2 * flawed.s).expand_dims(learner=["a", "b"])
    plots.complexity(ax, ds, "vc_dim", 0.1, 0.1)
    assert ax.lines[0].get_xdata().tolist() == [2, 4]


def test_a_plot_counts_the_points_that_it_cannot_place(ax, flawed):
    ds = flawed.assign_coords(k=("s", [np.nan, 5]))
    plots.complexity(ax, ds, "k", 0.1, 0.1)
    assert legend_of(ax)[0] == "3 inexact, 2 unknown, 1 point not drawn"


@pytest.fixture(scope="module")
def two_laws():
    """m* is 29 d for "far", and 29 d^2 for "near", which was run only up to d = 2."""
    m = four_a_doubling(16, 512)
    quantiles = (np.arange(200) + 0.5) / 200
    errors = np.array(
        [[1 - quantiles ** (d**power / m[:, None]) for d in (1, 2, 4)] for power in (1, 2)]
    )
    errors[1, 2] = np.nan
    return grid(errors, m, "learner", "d", learner=["far", "near"], d=[1, 2, 4])


@pytest.mark.parametrize(
    ("along", "at", "eps", "ends"),
    [
        ("d", {}, 0.1, [[[1, 29], [4, 114]], [[1, 29], [2, 114]]]),
        ("eps", {"d": 2}, [0.1, 0.2], [[[0.1, 57], [0.2, 27]], [[0.1, 114], [0.2, 54]]]),
    ],
)
def test_a_power_law_spans_its_own_points_and_gives_its_exponent(
    ax, two_laws, along, at, eps, ends
):
    ds = two_laws.sel(at)
    plots.complexity(ax, ds, along, eps, 0.05, fit=True)
    laws = [line.get_xydata()[[0, -1]] for line in ax.lines if len(line.get_xdata()) > 3]
    np.testing.assert_allclose(laws, ends, rtol=0.05)
    fit = gp.fit_scaling(ds, along, eps, 0.05).sel(learner="near")
    assert f"near: {fit.slope:.2f} [{fit.slope_low:.2f}, {fit.slope_high:.2f}]" in legend_of(ax)


def test_a_far_bound_is_drawn_and_leaves_the_intervals_over_half_of_the_height(ax, ds):
    def shares(ax):
        """Return how high in the plot the intervals reach, and the upper bound."""
        bars = [line.get_ydata() for line in ax.lines if line.get_marker() == "_"]
        (upper,) = [line.get_ydata() for line in ax.lines if "(upper" in line.get_label()]
        heights = np.c_[[1, 1, 1], [np.min(bars), np.max(bars), max(upper)]]
        return (ax.transData - ax.transAxes).transform(heights)[:, 1]

    part = ds.sel(learner="greedy")
    low, high, upper = shares(plots.complexity(ax, part, "s", 0.2, 0.3))
    assert 0 < low < low + 0.55 < high < upper < 1
    assert [text.get_text() for text in ax.texts] == ["compressed scale"]
    assert_numbers_stand_apart(ax.yaxis)
    plain = plots.complexity(Figure().add_subplot(), part, "s", 0.2, 0.3, compress=False)
    low, high, _ = shares(plain)
    assert (plain.get_yscale(), len(plain.texts)) == ("log", 0)
    assert high - low < 0.5


def test_ten_lines_can_be_told_apart_without_colour(ax):
    plots.learning_curves(ax, grid(np.ones((10, 1, 1)), [8], "s"))
    marks = {(line.get_marker(), line.get_markerfacecolor() == "white") for line in ax.lines}
    assert len(marks) == 10
