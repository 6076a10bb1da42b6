"""The four formats of a table, each read back by a parser of its own where there is one."""

import csv
import io
import math

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from geopac_dist.reports.formats import PrintedTable, format_table

LABELS = ["a_b%", "=x", "a|b\\|", "*a* _b_ `c`", "[a](b)", "<b>&amp;", "~~a~~ $x$", 'a,"b"', "m"]


def table(labels=("a",), interval="1,000 to 2,500", notes=()):
    rows = [[label, "1,200", interval] for label in labels]
    records = [{"learner": label, "m": 1200.0, "high": math.inf, "p": math.nan} for label in labels]
    shared = {"problem": "p_1", "eps": 0.1}
    return PrintedTable("s", shared, ["learner", "m*", "95% interval"], rows, 1, notes, records)


def test_text_is_aligned_and_cannot_steer_a_terminal():
    assert format_table(table(["a\x1b"], notes=["A note."]), "text").splitlines() == [
        "s: p_1, eps = 0.1",
        "  learner     m*    95% interval",
        "  a\\x1b    1,200  1,000 to 2,500",
        "",
        "A note.",
    ]


def test_markdown_renders_each_label_as_it_is():
    text = format_table(table(LABELS, notes=["[1] For m* see `a_b`."]), "markdown")
    page = BeautifulSoup(MarkdownIt("js-default", {"html": True}).render(text), "html.parser")
    assert [row.td.text for row in page.tbody("tr")] == LABELS
    assert [cell["style"][11:] for cell in page("th")] == ["left", "right", "right"]
    assert [p.text for p in page("p")] == ["s: p_1, eps = 0.1", "[1] For m* see a_b."]


def test_csv_has_plain_numbers_and_no_formula():
    rows = list(csv.reader(io.StringIO(format_table(table(LABELS, notes=["A note."]), "csv"))))
    assert rows[:3] == [
        ["learner", "m", "high", "p"],
        ["a_b%", "1200", "inf", ""],
        ["'=x", "1200", "inf", ""],
    ]
    assert [row[0] for row in rows[3:]] == LABELS[2:]


@pytest.mark.parametrize(
    ("label", "interval", "row"),
    [
        ("a_b%", "1,000 to 2,500", r"a\_b\% & 1,200 & 1,000--2,500 \\"),
        ("[m]--", "1.50 or more", r"{[}m]-{}- & 1,200 & $\geq$~1.50 \\"),
        (r"\x{&}", "-", r"\textbackslash{}x\{\&\} & 1,200 & -- \\"),
        ("1 to 2", "skipped", r"1 to 2 & 1,200 & skipped \\"),
    ],
)
def test_latex_escapes_labels_and_sets_symbols_and_intervals(label, interval, row):
    text = format_table(table([label], interval, ["A trial's m* is `--eps`."]), "latex")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[2:9] == [
        r"\caption{s: p\_1, $\varepsilon$ = 0.1}",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"learner & $m^{\ast}$ & 95\% interval \\",
        r"\midrule",
        row,
        r"\bottomrule",
    ]
    assert lines[-2] == r"\par\smallskip A trial's $m^{\ast}$ is \texttt{-{}-eps}."
