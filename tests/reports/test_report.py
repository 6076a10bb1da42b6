"""The plots, the report and their commands, on a real study."""

import base64
import io
import itertools
import json
import math
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import geopac_dist as gp
from geopac_dist.archive.manifests import encode
from geopac_dist.archive.studies import find_study
from geopac_dist.cli import analyse
from geopac_dist.errors import InputError
from geopac_dist.estimates.bounds import Overlay
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import select
from geopac_dist.estimates.goals import Goals
from geopac_dist.reports import plots
from geopac_dist.reports.html import render, report
from geopac_dist.reports.summary import status_of
from geopac_dist.theory import bound
from tests.support.closed_forms import closure_errors, four_a_doubling, grid
from tests.support.specs import plan, spec

ODD = "_<b>$x^$&"
M = four_a_doubling(8, 256)


@pytest.fixture(scope="module")
def archive(tmp_path_factory, client):
    path = tmp_path_factory.mktemp("archive")
    learners = {
        "learners": ["greedy", ODD],
        "learner": {ODD: {"use": "plugins:Faulty", "how": "raise"}},
    }
    gp.run(spec({"s": [1, 2], "m": [4, 13, 200]}, trials=12, **learners), path, client=client)
    return path


@pytest.fixture(scope="module")
def ds(archive):
    return gp.open_results(archive)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.words = set(), [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)


def test_learning_curves_follow_the_closed_form(ax):
    """The median gap to the nearest of m points is 1 - 2^(-1/m)."""
    plots.learning_curves(ax, grid(closure_errors(np.random.default_rng(0), M, 4000, sides=1), M))
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[M, 1 - 0.5 ** (1 / M)], rtol=0.08)


@pytest.mark.parametrize("inches", [3, 4.2, 8])
@pytest.mark.parametrize(
    ("least", "most"),
    [(128, 16384), (10**5, 5 * 10**5), (8, 10**7), (1200, 1800), (1448, 2896), (12_000, 28_000)],
)
def test_the_numbers_along_m_do_not_touch(least, most, inches):
    ax = Figure((inches, 3), layout="constrained").add_subplot()
    m = np.array([least, most])
    plots.learning_curves(ax, grid(np.full((2, 5), 0.1), m))
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) >= 2
    assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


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
    upper = [line for line in ax.lines if "(upper" in line.get_label()]
    assert [line.get_label() for line in upper] == ["theorem-3 (upper)"]
    expected = [bound("theorem-3", d=2, s=s, eps=0.2, delta=0.3).value for s in (1, 2)]
    assert upper[0].get_ydata().tolist() == expected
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
    request = plan(learners=["subdivision"]).manifest
    cell = {"problem": "parity/uniform/flip", "learner": "subdivision", "d": 2, "s": 2, "eta": 0}
    ds = xr.Dataset(coords=dict(request.grid.axes), attrs={"geopac": encode(request)})
    found = Overlay(ds).applying(cell | {"eps": 0.1, "delta": 0.05})
    assert [item.name for item in found] == ["lower-confidence"]


def test_a_heat_map_puts_each_cell_in_its_place(ax, ds):
    part = ds.sel(learner="greedy")
    plots.heat_map(ax, part, "s", "eps", [0.1, 0.2, 0.3], 0.3)
    expected = sample_complexity(part, [0.1, 0.2, 0.3], 0.3).m_star.squeeze().transpose("eps", "s")
    np.testing.assert_array_equal(ax.collections[-1].get_array(), expected)


def test_a_trial_shows_mistakes_as_large_as_its_error(ax, ds):
    replayed = gp.replay(ds, learner="greedy", s=2, m=200, trial=0)
    plots.trial(ax, replayed)
    assert (ax.images[0].get_array() == 2).mean() == pytest.approx(replayed.error, rel=0.4)
    for line, plane in zip(ax.lines, replayed.learner.hyperplanes_, strict=True):
        np.testing.assert_allclose(line.get_xydata() @ plane[:2], plane[2], atol=1e-9)


def test_too_many_lines_are_refused(ax):
    with pytest.raises(InputError, match="11 lines"):
        plots.learning_curves(ax, grid(np.ones((11, 1, 1)), [8], "s"))


def test_a_report_needs_no_network_and_escapes_what_it_is_given(archive, ds):
    page = Page(report(archive, eps=0.2, delta=0.3, where={"s": "2"}))
    found = sample_complexity(ds.sel(learner="greedy", s=2).squeeze(), 0.2, 0.3)
    answer = "greedy {:.0f} {:.0f} to {:.0f}".format(
        *found[["m_star", "m_low", "m_high"]].to_array()
    )
    parts = [answer, "Learning curves", "Single trials", "unlucky \\x1b[2J", "plugins:Faulty"]
    places = [page.text.rindex(part) for part in parts]
    assert places == sorted(places)
    assert ODD in page.text
    assert not page.tags & {"b", "script", "iframe"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    pictures = [
        base64.b64decode(link.partition(",")[2]) for link in page.links if "svg" in link[:20]
    ]
    assert len(pictures) == 6  # The user's own class is not replayed.
    assert ODD in ElementTree.parse(io.BytesIO(pictures[0])).getroot().itertext()


def test_a_report_gives_the_specs_and_provenance(archive, ds):
    source = {"geopac_dist": "0.1", "libraries": {"numpy": "2.0"}, "first": "T0", "last": "T1"}
    status = status_of(find_study(archive, None).read()) | {
        "specs": [{"name": "<i>"}],
        "provenance": [
            source | {"host": "<node>", "user": "runner", "trials": 1200},
            source | {"host": None, "user": None, "trials": 3},
        ],
    }
    unrun = ds.assign(status=0 * ds.status)
    page = Page(render(unrun, status, Goals.of(ds, 0.1, 0.05, 0.95), where={}, replays=False))
    assert '"name": "<i>"' in page.text
    assert "1,200 trials by runner on <node> from T0 to T1 geopac_dist 0.1, numpy 2.0" in page.text
    assert "3 trials from T0" in page.text


def test_an_anonymous_report_has_no_host_user_or_message(archive):
    (source,) = status_of(find_study(archive, None).read())["provenance"]
    private = [f"by {source['user']} on {source['host']}", "unlucky", "Traceback", "Request 1"]
    options = {"where": {"learner": ODD, "s": 1, "m": 13}, "replays": False}
    named, anonymous = (Page(report(archive, anonymous=a, **options)).text for a in (False, True))
    assert all(words in named and words not in anonymous for words in private)
    assert f"numpy {np.__version__}" in anonymous


def test_a_slice_is_given_by_values_or_text(ds):
    part = select(ds, {"learner": "GREEDY", "eta": "0", "m": [4, "200"], "target": "parity"})
    assert (part.learner.values.tolist(), part.m.values.tolist()) == (["greedy"], [4, 200])
    with pytest.raises(InputError, match=r"no s = 3\. Choose from: 1, 2"):
        select(ds, {"s": 3})


def test_the_studys_own_test_points_limit_eps(ds):
    with pytest.raises(InputError, match="at most 10,000 test points"):
        sample_complexity(ds, 0.009, 0.05)


def test_the_complexity_command(geopac, archive, ds):
    finished = geopac("complexity", archive, "--eps", "0.1,0.2", "--delta", 0.3, "--json")
    assert finished.returncode == 0, finished.stderr
    rows = json.loads(finished.stdout, parse_constant=pytest.fail)["answers"]
    found = sample_complexity(ds, [0.1, 0.2], 0.3)
    assert [row["m_high"] or math.inf for row in rows] == found.m_high.values.ravel().tolist()


def test_the_table_says_what_to_run_next(archive, capsys):
    analyse.complexity(str(archive), ["0.2"], ["0.01"], where=["s=1"])
    shown = capsys.readouterr().out
    assert re.search(r"greedy .* or more +36 .*\[\d\]", shown)
    assert "needs at least 368 trials" in shown


@pytest.mark.slow
def test_the_report_command_reads_a_snapshot(geopac, archive, tmp_path):
    (snapshot,) = archive.glob("*/snapshots/*.zarr")
    words = ["--where", "s=1", "--where", "m=4", "--no-replays"]
    finished = geopac("report", snapshot, "-o", "out.html", *words)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "Learning curves" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["complexity", "--eps", "10%", "--delta", 0.1], "--eps takes numbers"),
        (["report", "--where", "s"], "NAME=VALUE"),
        (["report", "-o", "no/such/folder.html"], "Cannot write"),
    ],
)
def test_bad_options_exit_with_2(geopac, archive, words, message):
    finished = geopac(*words, archive)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert message in finished.stderr
