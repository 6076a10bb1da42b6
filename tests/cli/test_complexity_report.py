"""`geopac complexity` and `geopac report`, on a real study."""

import io
import json
import math
import re

import pandas as pd
import pytest

import geopac_dist as gp
from geopac_dist.estimates.complexity import sample_complexity
from tests.reports.study import archive_in


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return archive_in(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def ds(archive):
    return gp.open_results(archive).load()


def test_the_complexity_command(geopac, archive, ds):
    finished = geopac("complexity", archive, "--eps", "0.1,0.2", "--delta", 0.3, "--json")
    assert finished.returncode == 0, finished.stderr
    rows = json.loads(finished.stdout, parse_constant=pytest.fail)["answers"]
    found = sample_complexity(ds, [0.1, 0.2], 0.3)
    assert [row["m_high"] or math.inf for row in rows] == found.m_high.values.ravel().tolist()


def test_the_table_says_what_to_run_next(geopac, archive):
    shown = geopac("complexity", archive, "--eps", 0.2, "--delta", 0.01, "--where", "s=1").stdout
    assert re.search(r"greedy .* or more +36 .*\[\d\]", shown)
    assert "needs at least 368 trials" in shown


@pytest.mark.parametrize("command", ["complexity", "compare"])
def test_csv_has_the_fields_and_the_numbers_of_json(geopac, archive, command):
    words = command, archive, "--eps", 0.2, "--delta", 0.3, "--where", "s=2"
    rows = json.loads(geopac(*words, "--json").stdout)["answers"]
    table = pd.read_csv(io.StringIO(geopac(*words, "--format", "csv").stdout))
    table = table.set_index("learner").replace(math.inf, None).fillna({"advice": ""})
    assert table.to_dict("index") == {row.pop("learner"): pytest.approx(row) for row in rows}


def test_a_table_for_a_paper_keeps_its_caveats(geopac, archive):
    shown = geopac("complexity", archive, "--where", "s=2", "--format", "latex").stdout
    assert r"$\varepsilon$ = 0.1, $\delta$ = 0.05}" in shown  # The defaults.
    assert r"\_\textless{}b\textgreater{}\$x\textasciicircum{}\$\& &" in shown
    assert "Some errors are unknown" in shown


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
        (["compare", "--json", "--format", "csv"], "not both"),
        (["report", "--where", "s"], "NAME=VALUE"),
        (["report", "-o", "no/such/folder.html"], "Cannot write"),
    ],
)
def test_bad_options_exit_with_2(geopac, archive, words, message):
    finished = geopac(*words, archive)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert message in finished.stderr
