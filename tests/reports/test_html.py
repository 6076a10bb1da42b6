"""The report's page, on a real study."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.engine.run import prepare
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.reports.html import report
from geopac_dist.reports.panels import galleries
from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Outcome, Status
from tests.cli.test_caveats import first_keys, store
from tests.reports.study import ODD
from tests.service.browsing import WIDTH, assert_fits
from tests.service.test_pages import browser  # noqa: F401
from tests.support.specs import plan, spec


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.words = set(), [], []
        self.pictures = {}  # The texts in each, by its description.
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        if tag == "img":
            svg = base64.b64decode(dict(attrs)["src"].partition(",")[2])
            self.pictures[dict(attrs)["alt"]] = set(ElementTree.fromstring(svg).itertext())

    def handle_data(self, data):
        self.words.append(data)


@pytest.fixture(scope="module")
def page(archive):
    return Page(report(archive, eps=0.2, delta=0.3))


def test_a_report_gives_the_answer_then_plots_failures_and_spec(page, ds):
    found = sample_complexity(ds.sel(learner="greedy", s=2).squeeze(), 0.2, 0.3)
    answer = "greedy 2 {:.0f} {:.0f} to {:.0f}".format(
        *found[["m_star", "m_low", "m_high"]].to_array()
    )
    parts = [answer, "Learning curves", "Single trials", "unlucky \\x1b[2J", "plugins:Faulty"]
    positions = [page.text.rindex(part) for part in parts]
    assert positions == sorted(positions)


def test_a_report_needs_no_network_and_escapes_what_it_is_given(page):
    assert f'"{ODD}": {{' in page.text  # In the spec.
    assert not page.tags & {"b", "script", "iframe"}
    assert all(link.startswith(("#", "data:")) for link in page.links)


@pytest.mark.parametrize(
    ("description", "label"),
    [
        ("m* against s. ", "examples needed, m*"),
        ("m* over s and learner. ", "examples needed, m*"),
        ("Learning curves. s = 1", "error"),
        ("Learning curves. s = 2", "error"),
        ("Failure probability. s = 2", "P(error > 0.2)"),
        ("Cover size. s = 2", "concepts in the hypothesis"),
        ("Fit time. s = 2", "seconds for the fit"),
    ],
)
def test_each_kind_of_picture_shows_its_measure_and_names_its_learners(page, description, label):
    failing = f"{ODD}: {24 if description.startswith('m* against') else 12} unknown"
    learners = {"greedy", ODD if description.startswith("m* over") else failing}
    if description.startswith("Cover"):  # The failing learner has no such measure.
        learners = {"greedy"}
    assert {label, *learners} <= page.pictures[description]


def test_only_built_in_learners_are_replayed(page):
    replayed = [text for text in page.pictures if text.startswith("Single trials")]
    assert replayed
    assert all(text.startswith("Single trials. greedy, ") for text in replayed)


def test_a_report_gives_provenance_unless_it_is_anonymous(archive, page):
    (source,) = status_of(find_study(archive, None).read())["provenance"]
    times = f"from {source['first']} to {source['last']} geopac_dist {source['geopac_dist']}"
    assert f"144 trials by {source['user']} on {source['host']} {times}" in page.text
    where = {"learner": ODD, "s": "1", "m": 13}
    anonymous = Page(report(archive, anonymous=True, where=where, replays=False)).text
    assert f"144 trials {times}" in anonymous
    assert f"numpy {np.__version__}" in anonymous
    for private in "unlucky", "Traceback", "Request 1":
        assert private in page.text
        assert private not in anonymous


def test_a_report_of_a_part_that_was_not_run_says_so(tmp_path):
    gp.run(spec({"s": [1, 2]}, trials=1, exclude=[{"s": 1}]), tmp_path, workers=0)
    page = Page(report(tmp_path, where={"s": 1}))
    assert "No trial has been run here yet" in page.text
    assert not page.pictures


def section(html, name):
    return Page(html.partition(f'<h2 id="{name}">')[2].partition("<h2")[0]).text


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("geopac_dist.reports.html.galleries", lambda *_, **__: [])


@pytest.mark.usefixtures("no_pictures")
def test_the_failures_and_the_methods_are_those_of_the_slice(archive):
    html = report(archive, eps=0.2, delta=0.3, where={"s": 2, "m": [13, 200]})
    failures = section(html, "failures")
    assert f"{ODD} 24 12 12 0 0 0 greedy 24 24 0 0 0 0 12 failed , such as" in failures
    assert "s = 2" in failures
    assert section(html, "methods").startswith("Methods We ran 48 trials with the seed 0: 12 for")
    assert "The error is unknown in 12 trials" in section(html, "methods")
    assert section(report(archive, where={"m": 4, "s": 1}), "failures") == "Failures None."


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_the_methods_do_not_count_skipped_trials_as_run(tmp_path):
    gp.run(spec({"d": [2, 3]}, learners=["subdivision"]), tmp_path, workers=0)
    assert re.search("We ran 4 trials.*We skipped 4 more", report(tmp_path))
    skipped = report(tmp_path, where={"d": 3})
    assert "4 skipped , such as" in section(skipped, "failures")
    assert section(skipped, "methods") == ""


def test_the_methods_say_how_the_numbers_were_found(page):
    for words in (
        "144 trials with the seed 0: 12 for each learner, setting and sample size m, with m from 4",
        "on 10,000 fresh test points, which were added until the relative standard error was 5%",
        "for eps = 0.2 and delta = 0.3. Each 95% confidence interval",
        "inverts exact binomial tests. ",
        f"NumPy {np.__version__}",
    ):
        assert words in page.text
    assert "adaptive" not in page.text


@pytest.mark.usefixtures("no_pictures")
def test_messages_that_differ_in_their_numbers_can_all_be_read(tmp_path):
    prepared = prepare(plan(), tmp_path)
    failures = [Outcome(Status.FAILED, {"seconds": 1.0}, f"signal {n}") for n in (9, 11, 9, 6)]
    store(prepared, dict(zip(first_keys(prepared), failures, strict=True)))
    assert sorted(re.findall(r"signal (\d+)", report(tmp_path))) == ["11", "6", "9"]


@pytest.mark.slow
def test_a_report_of_a_search_over_d_draws_m_star_with_its_exponents_and_bounds(
    tmp_path, monkeypatch
):
    first_only = "geopac_dist.reports.html.galleries"  # The others would take seconds.
    monkeypatch.setattr(first_only, lambda *args, **options: [next(galleries(*args, **options))])
    study = {
        "learners": ["greedy", "halfspace"],
        "grid": {"d": [2, 3], "s": 1},
        "search": {"eps": 0.1, "delta": 0.3, "precision": 0.5, "method": "smooth"},
        "test": {"max_points": 10_000},
        "exclude": [{"learner": "halfspace", "d": 3}],
    }
    gp.run(study, tmp_path, workers=0)
    page = Page(report(tmp_path, replays=False))
    fit = gp.fit_scaling(gp.open_results(tmp_path), "d", 0.1, 0.3, method="smooth")
    slope = fit.slope.sel(learner="greedy").item()
    texts = page.pictures["m* against d. "]
    assert any(text.startswith(f"greedy: {slope:.2f} [") for text in texts)
    assert any(text.startswith("halfspace") for text in texts)
    assert {"theorem-3 (upper) for greedy", "compressed scale"} <= texts
    assert "An adaptive search chose" in page.text
    assert "and is approximate: a local line" in page.text


def made_up_study(archive, error_of, **grid):
    """Store 30 trials in each cell of two learners, with errors about `error_of(key)`."""
    prepared = prepare(plan(grid, trials=30, learners=["greedy", "sq"]), archive)
    rng = np.random.default_rng(0)
    measures = (
        (key, {"error": min(error_of(key) * rng.gamma(9, 1 / 9), 1), "seconds": 1.0})
        for key in first_keys(prepared)
    )
    store(prepared, {key: Outcome(Status.OK, values) for key, values in measures})


@pytest.mark.slow
def test_each_panel_draws_the_power_laws_of_its_own_slice(tmp_path, monkeypatch):
    first_only = "geopac_dist.reports.html.galleries"
    monkeypatch.setattr(first_only, lambda *args, **options: [next(galleries(*args, **options))])
    grid = {"d": [1, 2], "s": [1, 2, 3], "m": [2**k for k in range(2, 10)]}
    made_up_study(tmp_path, lambda key: key.d**key.s / key.m, **grid)
    page = Page(report(tmp_path, delta=0.3, replays=False))
    slopes = gp.fit_scaling(gp.open_results(tmp_path), "d", 0.1, 0.3).slope.sel(learner="sq")
    drawn = [texts for title, texts in page.pictures.items() if title.startswith("m* against d")]
    for texts, slope in zip(drawn, slopes.values.ravel(), strict=True):
        assert any(text.startswith(f"sq: {slope:.2f} [") for text in texts)


@pytest.mark.usefixtures("no_pictures")
def test_a_report_says_why_it_has_no_ranking(tmp_path):
    made_up_study(tmp_path, lambda key: 0.4)
    assert "not ranked, since none is shown to meet a goal" in Page(report(tmp_path)).text


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_on_a_phone_no_label_or_number_of_a_table_is_cut_off(browser, tmp_path):  # noqa: F811
    long = "a_label_with_no_place_to_break_" * 3
    learners = {"learners": ["greedy", long], "learner": {long: {"use": "halfspace"}}}
    gp.run(spec({"s": [1, 2], "m": [8, 200]}, trials=8, **learners), tmp_path, workers=0)
    page = browser.new_page(viewport={"width": WIDTH, "height": 800})
    page.set_content(report(tmp_path, eps=0.2, delta=0.45))
    cells = page.locator("table.results").first.locator("td:visible")
    assert long in cells.all_inner_texts()
    assert_fits(page, cells)
