"""Every workflow, at a tiny size, and the script that reads their results."""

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

FOLDER = ROOT / "workflows"
SPECS = sorted(FOLDER.glob("*.toml"))

pytestmark = pytest.mark.slow


def shrunk(path):
    """Every cell of the other axes, at the smallest values of m and with few trials."""
    plan = make_plan(read_spec(path))  # It must be sound at its full size too.
    spec = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8"))
    if plan.search:
        spec["search"] |= {"delta": 0.5, "m_max": 8, "precision": 0.9, "max_trials": 100}
    else:
        spec["trials"], spec["grid"]["m"] = 1, plan.request.axes["m"][:2]
    return spec


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return tmp_path_factory.mktemp("workflows")


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_a_workflow_runs(path, archive, client):
    spec = shrunk(path)
    ds = gp.run(spec, archive, client=client)
    wanted = make_plan(read_spec(spec)).request.cells.any(axis=-1)
    assert np.isin(ds.status, [Status.MISSING, Status.OK]).all()
    np.testing.assert_array_equal((ds.status == Status.OK).any(["m", "trial"]), wanted)
    errors = ds.error.values[ds.status == Status.OK]
    assert ((errors >= 0) & (errors <= 1)).all()
    assert np.median(errors) < 0.5


def test_the_findings_have_the_tables_and_pictures_of_the_page(archive, client, tmp_path):
    for path in SPECS:
        if not (archive / path.stem).exists():
            gp.run(shrunk(path), archive, client=client)
    command = [
        sys.executable,
        FOLDER.parent / "benchmarks" / "findings.py",
        archive,
        "--pictures",
        tmp_path,
    ]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr

    def heads(text):
        lines = text.splitlines()
        return [head for head, rule in itertools.pairwise(lines) if rule[:5] == "| ---"]

    docs = FOLDER.parent / "docs"
    assert heads(finished.stdout) == heads((docs / "explanation/findings.md").read_text("utf-8"))
    assert {path.name for path in tmp_path.iterdir()} >= {"quickstart.png", "cover-size.png"}
    assert all((docs / "pictures" / path.name).is_file() for path in tmp_path.iterdir())
