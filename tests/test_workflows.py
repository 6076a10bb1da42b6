"""Every workflow, at a small size, and the page of findings that is made from their results."""

import functools
import itertools
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Status
from geopac_dist.study.spec.schema import read_spec
from tests.support.paths import ROOT

SPECS = sorted((ROOT / "workflows").glob("*.toml"))
PAGE = ROOT / "docs" / "explanation" / "findings.md"

pytestmark = pytest.mark.slow


def load(path):
    spec = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8"))
    spec.pop("timeout", None)  # It needs a worker process.
    return spec


def shrunk(path):
    """Return a workflow with one trial at its first m and at 8 times that, or a short search."""
    plan = make_plan(read_spec(path))  # It must be sound at its full size too.
    spec = load(path)
    if plan.search:
        spec["search"] |= {"delta": 0.5, "m_max": 8, "precision": 0.9, "max_trials": 100}
        spec["search"].pop("m_min", None)
    else:
        m = plan.request.axes["m"]
        spec["grid"]["m"] = [m[0], next(size for size in m if size >= 8 * m[0])]
        spec["trials"] = 1
    return spec


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return tmp_path_factory.mktemp("workflows")


@functools.cache
def run(path, archive):
    return gp.run(shrunk(path), archive, workers=0).load()


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_a_workflow_runs_every_curve_and_its_learners_learn(path, archive, tmp_path):
    ds = run(path, archive)
    spec = shrunk(path)
    wanted = make_plan(read_spec(spec)).request.cells.any(axis=-1)
    assert np.isin(ds.status, [Status.MISSING, Status.OK]).all()
    np.testing.assert_array_equal((ds.status == Status.OK).any(["m", "trial"]), wanted)
    errors = ds.error.values[ds.status == Status.OK]
    assert ((errors >= 0) & (errors <= 1)).all()

    if spec.pop("search", None):  # The short search stops before anything is learned.
        spec["grid"]["m"] = [32, 256]
        ds = gp.run(spec | {"trials": 1}, tmp_path, workers=0)
    errors = ds.error.values.reshape(-1, 2)
    few, many = errors[~np.isnan(errors).any(axis=1)].mean(axis=0)
    assert many < min(0.7 * few, 0.25)


def tables(markdown):
    """Return each table as rows of fields, starting with its header."""
    found = []
    for is_table, lines in itertools.groupby(markdown.splitlines(), lambda line: line[:1] == "|"):
        if is_table:
            header, _, *rows = ([text.strip() for text in line.split("|")[1:-1]] for line in lines)
            found.append([header, *rows])
    return found


def fixed_fields(table):
    """Return the fields that no trial affects: the rows' names, the bounds and the exact m*.

    The rows are sorted, since some tables are in the order of their estimates.
    """
    header, *rows = table
    settings = {"s", "d", "V", "eps", "eta", "Learner"}
    theory = {"Exact", "`tail-lemma`", "`central-theorem`", "`theorem-1`"}
    columns = [k for k, name in enumerate(header) if k == 0 or name in settings | theory]
    return sorted(row if "theorem" in row[0] else [row[k] for k in columns] for row in rows)


def test_the_findings_have_the_tables_and_pictures_of_the_page(archive, tmp_path):
    for path in SPECS:
        run(path, archive)
    command = [sys.executable, "-m", "benchmarks.findings", archive, "--pictures", tmp_path]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    page = PAGE.read_text(encoding="utf-8")
    for made, published in zip(tables(finished.stdout), tables(page), strict=True):
        assert made[0] == published[0]
        assert fixed_fields(made) == fixed_fields(published)
    pictures = {path.name for path in tmp_path.iterdir()}
    assert pictures >= {"quickstart.png", "cover-size.png"}
    assert all((ROOT / "docs" / "pictures" / name).is_file() for name in pictures)


def test_the_pages_cover_sizes_at_the_first_m_come_out_again(tmp_path):
    """The seeds fix each trial, so all of a cell's trials give the published mean."""
    spec = load(ROOT / "workflows" / "cover-size.toml")
    spec["grid"]["m"] = 32
    sizes = gp.run(spec, tmp_path, workers=0).n_concepts.load()
    (header, *rows), *_ = tables(PAGE.read_text(encoding="utf-8"))
    assert (header[:3], len(rows)) == (["s", "Learner", "m = 32"], 9)
    for s, learner, published, *_ in rows:
        mean = sizes.sel(s=int(s), learner=learner.strip("`")).values.astype(float).mean()
        assert published.startswith(f"{mean:.1f} ")
