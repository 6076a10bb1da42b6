"""`geopac plot`, on a real study."""

import json
import re

import pytest

from tests.reports.study import ODD, archive_in

GOAL = ["--eps", 0.2, "--delta", 0.3]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return archive_in(tmp_path_factory.getbasetemp())


def texts(path):
    """Return an SVG's texts, each of which stands in a comment beside its outline."""
    return re.findall("<!-- (.*) -->", path.read_text(encoding="utf-8"))


def test_m_star_is_drawn_with_the_learners_in_the_order_given(geopac, archive, tmp_path):
    words = ["--learner", "greedy", "--learner", ODD, "--json"]
    printed = json.loads(geopac("plot", archive, "-o", "a.svg", *GOAL, *words).stdout)
    assert printed["figure"] == str(tmp_path / "a.svg")
    assert printed["caption"].startswith(
        "m* against s, for parity/uniform/flip, d = 2, eta = 0, eps = 0.2, delta = 0.3."
    )
    assert printed["caption"].endswith("Broken lines are bounds.")
    legend = [text for text in texts(tmp_path / "a.svg") if re.search("greedy|unknown", text)]
    assert [text[:6] for text in legend] == ["greedy", "_&lt;b", "theore"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "present", "absent"),
    [
        (["--no-bounds", "--learner", "greedy"], "size of the target, $s$", "theorem"),
        (["--bound", "theorem-1-planes"], "theorem-1-planes (upper)", "theorem-3"),
        (["--kind", "heat-map"], "learner", "theorem"),
        (["--kind", "learning-curves", "--learner", "greedy"], "$s$ = 2", "unknown"),
        (["--kind", "failure-probability", "--where", "s=1"], r"$\delta$ = 0.3", "$s$"),
        (["--kind", "cover-size"], "concepts in the hypothesis", "error"),
        (["--kind", "fit-time"], "seconds for the fit", "error"),
        (
            ["--kind=trial", "--learner=greedy", "--where=s=2", "--where=m=13", "--where=trial=0"],
            "mistakes",
            "inexact",
        ),
    ],
)
def test_each_kind_and_choice_is_drawn(geopac, archive, tmp_path, words, present, absent):
    finished = geopac("plot", archive, "-o", "a.svg", *GOAL, *words)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert present in texts(tmp_path / "a.svg")
    assert absent not in " ".join(texts(tmp_path / "a.svg"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--learner", "gredy"], "no learner = gredy"),
        (["--kind=trial", "--learner=greedy"], "as with --where s=1 --where m=4 --where trial=0"),
        (
            ["--kind=trial", "--learner", ODD, "--where=s=1", "--where=m=4", "--where=trial=0"],
            "never runs",
        ),
        (["--learner=greedy", "--where=s=1"], "needs an axis"),
        (["--kind=cover-size", "--learner", ODD], "No trial of this slice"),
        (["--kind=fit-time", "--along=d"], "--along is for"),
        (["--no-bounds", "--bound=theorem-3"], "cannot go with --no-bounds"),
    ],
)
def test_a_figure_that_cannot_be_drawn_leaves_no_file(geopac, archive, tmp_path, words, message):
    finished = geopac("plot", archive, *words)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert message in finished.stderr
    assert not (tmp_path / "figure.pdf").exists()
