"""Figures for a paper: their size, their fonts and their labels."""

import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.errors import InputError
from tests.support.closed_forms import grid

LONG = "a-label-that-is-far-too-long-for-one-line-of-a-legend-in-a-narrow-column"
ERRORS = np.ones((3, 1, 2, 2)) * [[0.1], [1e-5]]
DS = grid(ERRORS, [8, 10**6], "learner", "eta", learner=["$x^$", "m", LONG], eta=[0.1])


def test_a_pdf_has_its_width_and_its_fonts_and_holds_every_label(tmp_path):
    settings = dict(mpl.rcParams)
    with gp.plots.paper_figure(tmp_path / "a.pdf") as figure:
        ax = gp.plots.learning_curves(figure.add_subplot(), DS)
    assert dict(mpl.rcParams) == settings
    data = (tmp_path / "a.pdf").read_bytes()
    assert re.search(rb"/MediaBox \[ 0 0 237.6 ", data)
    assert b"/FontFile2" in data
    assert b"/Type3" not in data
    assert b"/CreationDate" not in data
    assert ax.get_xlabel() == "examples, $m$"
    texts = [text.get_text().replace("\n", "") for text in ax.get_legend().get_texts()]
    assert texts == [r"\$x^\$", "m", LONG]
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert figure.bbox.contains(*legend.min)
    assert legend.x1 < figure.bbox.x1
    assert legend.y1 < ax.xaxis.label.get_window_extent().y0
    assert ax.bbox.height / figure.dpi > 2


def test_an_svg_needs_no_font_and_has_symbols_and_powers_of_ten(tmp_path):
    with gp.plots.paper_figure(tmp_path / "a.svg", 5, font="DejaVu Sans") as figure:
        gp.plots.failure_probability(figure.add_subplot(), DS.isel(learner=[1]), 0.05, 0.2)
    text = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert ElementTree.fromstring(text).get("width") == "360pt"
    assert "<text" not in text
    assert {r"$\delta$ = 0.2", "$10^{4}$"} <= set(re.findall("<!-- (.*) -->", text))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jpg", {}, "must end in .pdf"),
        ("a.pdf", {"width": 84}, "width must be from 2 to 20 inches, not 84"),
        ("a.pdf", {"height": float("nan")}, "height must be"),
        ("a.pdf", {"font": "DejaVu Sens"}, "not installed.*DejaVu Sans"),
        ("no/a.svg", {}, "Cannot write"),
    ],
)
def test_what_cannot_be_saved_is_refused(tmp_path, name, options, message):
    with (
        pytest.raises(InputError, match=message),
        gp.plots.paper_figure(tmp_path / name, **options),
    ):
        pass
    assert not list(tmp_path.iterdir())
