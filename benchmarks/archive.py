"""A large study's snapshot, against the least that it could cost. It takes about two minutes.

Usage: python -m benchmarks.archive
"""

import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

import geopac_dist as gp
from benchmarks.common import peak_memory, show, timed
from geopac_dist.archive.journal import read_journal, write_segment
from geopac_dist.archive.segments import Provenance, Row
from geopac_dist.archive.studies import find_study, study_to_write
from geopac_dist.archive.upkeep.maintenance import compact
from geopac_dist.engine.software import this_environment
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Outcome, Status
from geopac_dist.study.spec.schema import read_spec

GRID = {"d": [1, 2], "s": [1, 2, 3, 4, 5], "eta": [0, 0.1], "m": list(range(10, 260, 10))}
LEARNERS = ["greedy", "sq"]
PROBLEM = "parity/uniform/flip"


def fill(archive, trials):
    """Store made-up outcomes in segments of 1,000 rows, as two workers leave for trials of 8 ms."""
    spec = {"trials": trials // 1000, "learners": LEARNERS, "grid": GRID}
    manifest = make_plan(read_spec(spec)).manifest
    study = study_to_write(archive, "study")
    rng = np.random.default_rng(0)
    study.register(manifest, (), (), write=True)
    provenance = Provenance("0" * 64, *this_environment())
    cells = list(itertools.product(LEARNERS, GRID["d"], GRID["s"], GRID["eta"], GRID["m"]))
    for number in range(trials // 1000):
        rows = []
        for cell, (a, b, c) in zip(cells, rng.random((1000, 3)).tolist(), strict=True):
            sizes = dict.fromkeys(("n_concepts", "n_regions", "n_rounds"), int(20 * a))
            measures = {"error": round(a / 4, 4), "n_test": 1e4, "train_error": 0, "inexact": 0}
            measures |= sizes | {"fit_seconds": b / 200, "seconds": c / 100, "n_shards": 1}
            outcome = Outcome(Status.OK, measures)
            rows.append(Row(manifest.trial(TrialKey(PROBLEM, *cell, number)), outcome, provenance))
        write_segment(study.path, rows)
    return study


def measure(archive):
    """Time the snapshot, and plain xarray and pyarrow, five times. It needs a fresh process."""
    study = find_study(archive, None)
    folder = Path(archive)
    times = []
    with peak_memory() as peak:
        study.snapshot()
    ds = gp.open_results(archive)
    pq.write_table(pa.concat_tables(read_journal(study.path, None).tables.values()), folder / "all")
    warnings.simplefilter("ignore")
    for _ in range(5):
        shutil.rmtree(folder / "study" / "snapshots")
        ours, (_, path) = timed(study.snapshot)
        write = timed(lambda: ds.to_zarr(folder / "plain", mode="w"))[0]
        read = timed(pq.read_table, folder / "all")[0]
        times.append((ours / (write + read), ours, write, read))
    opening, opened = timed(xr.open_zarr, str(path))
    assert opened.error.chunks
    print(json.dumps([*statistics.median_low(times), peak[0], opening]))


def report(what, archive):
    command = [sys.executable, "-m", "benchmarks.archive", archive]
    child = subprocess.run(command, check=True, stdout=subprocess.PIPE)
    ratio, ours, write, read, peak, opening = json.loads(child.stdout)
    detail = f"{ours:.2f} s / ({write:.2f} + {read:.2f}) s; {peak:.0f} MB; opens in {opening:.2f} s"
    show(f"{what}: snapshot / (xarray + pyarrow)", ratio, detail)
    return np.array([ours, peak])


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(measure(sys.argv[1]))
    with tempfile.TemporaryDirectory() as scratch:
        fill(f"{scratch}/small", 10**5)
        large = fill(f"{scratch}/large", 10**6)
        before = report("10^5 trials", f"{scratch}/small")
        growth = report("10^6 trials", f"{scratch}/large") / before
        show("10^6 / 10^5 trials: time", growth[0])
        show("10^6 / 10^5 trials: peak memory", growth[1])
        compact(large)
        report("10^6 trials, compacted", f"{scratch}/large")
