"""The CPU time and the peak memory of the commands that read a large study of made-up rows.

Usage: python -m benchmarks.archive [TRIALS ...]

By default it takes 10^5 and 10^6 trials, in about three minutes. 10^7 take ten, and 4 GB of disk.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.common import header, row
from geopac_dist.archive.journal import write_table
from geopac_dist.archive.segments import Provenance
from geopac_dist.archive.studies import study_to_write
from geopac_dist.engine.software import this_environment
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Outcome, Status
from geopac_dist.study.spec.schema import read_spec
from tests.support.segments import Row, table_of
from tests.support.services import serving

GRID = {"d": [1, 2], "s": [1, 2, 3, 4, 5], "eta": [0, 0.1], "m": list(range(10, 260, 10))}
LEARNERS = ["greedy", "sq"]
N_CELLS = 1000

PAGES = {
    "the service's status of the study": "/api/studies/study",
    "the service's report": "/studies/study/report?eps=0.1&delta=0.05",
}

#: The trials of each cell that one segment holds. 1,000 cells then make four seconds of a driver
#: that stores 2,500 trials a second.
TRIALS_PER_SEGMENT = 10


def fill(archive, trials, first=0, grid=GRID, learners=LEARNERS):
    """Ask for some trials in each cell, and store made-up outcomes for those from `first` on."""
    plan = make_plan(read_spec({"trials": trials, "learners": learners, "grid": grid}))
    study = study_to_write(archive, "study")
    study.register(plan.manifest, (), (), write=True)
    provenance = Provenance(None, *this_environment())
    outcome = Outcome(Status.OK, {"n_test": 1e4, "train_error": 0, "inexact": 0, "n_shards": 1})
    keys = map(plan.manifest.grid.key_at, plan.manifest.grid.first_indices(plan.request))
    cells = table_of([Row(plan.manifest.trial(key), outcome, provenance) for key in keys])
    rng = np.random.default_rng([first, len(cells)])
    step = TRIALS_PER_SEGMENT * N_CELLS // len(cells)
    for start in range(first, trials, step):
        numbers = np.arange(start, min(start + step, trials))
        table = cells.take(np.tile(np.arange(len(cells)), len(numbers)))
        a, b, c = rng.random((3, len(table)))
        columns = dict.fromkeys(("n_concepts", "n_regions", "n_rounds"), np.floor(20 * a))
        columns |= {"error": np.round(a * 10 / table["m"].to_numpy(), 4).clip(0, 1)}
        columns |= {"fit_seconds": b / 200, "seconds": c / 100}
        columns |= {"trial": np.repeat(numbers, len(cells))}
        columns |= {"batch": np.full(len(table), rng.integers(2**62))}
        for name, values in columns.items():
            table = table.set_column(table.schema.names.index(name), name, pa.array(values))
        write_table(study.path, table)
    return study


def cost(*arguments):
    """Run a command, and return its seconds of CPU and its peak memory in MB."""
    command = [sys.executable, "-m", "geopac_dist", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert not process.returncode, command
    per_mb = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_mb


def measure(what, *arguments):
    seconds, memory = cost(*arguments)
    row(what, f"{seconds:.1f}", f"{memory:,.0f}")


def service_pages(archive):
    """Show the CPU time of the server and its helpers for each page, and the largest's peak."""
    with serving(archive, "--workers", 1) as service:
        server = psutil.Process(service.process.pid)

        def family():
            return [server, *server.children(recursive=True)]

        def cpu_seconds():
            return sum(sum(process.cpu_times()[:4]) for process in family())

        for what, path in PAGES.items():
            before, peak = cpu_seconds(), 0
            with ThreadPoolExecutor(1) as pool:
                page = pool.submit(service.get, path, timeout=1800)
                while wait([page], 0.2).not_done:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        peak = max(peak, *(process.memory_info().rss for process in family()))
            page.result().raise_for_status()
            row(what, f"{cpu_seconds() - before:.1f}", f"{peak / 1e6:,.0f}")


def disk(folder):
    """Return the MB that a folder's files take up. A file with several names counts once."""
    files = {found.st_ino: found.st_blocks for found in map(Path.stat, folder.rglob("*"))}
    return sum(files.values()) * 512 / 1e6


def reading(archive):
    measure("status", "status", archive)
    measure("complexity", "complexity", archive, "--eps", 0.1, "--delta", 0.05)
    measure("snapshot", "snapshot", archive)


def full_study(folder, n_rows):
    archive, trials = folder / "results", n_rows // N_CELLS
    fill(archive, trials)
    spec = folder / "study.toml"
    lines = ['name = "study"', f"trials = {trials}", f"learners = {json.dumps(LEARNERS)}", "[grid]"]
    spec.write_text("\n".join([*lines, *(f"{dim} = {values}" for dim, values in GRID.items())]))
    header(f"{n_rows:,} trials", "CPU seconds", "Peak MB")
    reading(archive)
    measure("run, with nothing to do", "run", spec, "--archive", archive, "--workers", 0)
    measure("export to Parquet", "export", archive, "-o", folder / "trials.parquet")
    measure("verify", "verify", archive)
    service_pages(archive)
    measure("merge", "merge", archive, folder / "merged")
    shutil.rmtree(folder / "merged")
    measure("compact", "compact", archive)
    one_cell = {dim: values[:1] for dim, values in GRID.items()} | {"m": [15]}
    for what, addition in {
        "100 trials at a new m": (100, 0, one_cell, LEARNERS[:1]),
        "One more trial in every cell": (trials + 1, trials),
    }.items():
        before = disk(archive)
        fill(archive, *addition).snapshot()
        print(f"{what}: {disk(archive) / before - 1:.1%} more than {before:,.0f} MB.", flush=True)


def ragged_study(folder, n_rows):
    """One cell asks for 100 times the trials of the others, and has not begun them."""
    archive, trials = folder / "ragged", n_rows // N_CELLS
    fill(archive, trials)
    one_cell = {dim: values[:1] for dim, values in GRID.items()}
    fill(archive, 100 * trials, 100 * trials, one_cell, LEARNERS[:1])
    header(f"{n_rows:,} trials in {100 * n_rows:,} places", "CPU seconds", "Peak MB")
    reading(archive)


if __name__ == "__main__":
    for size in [int(float(text)) for text in sys.argv[1:]] or [10**5, 10**6]:
        with tempfile.TemporaryDirectory() as scratch:
            full_study(Path(scratch), size)
            if size <= 10**6:
                ragged_study(Path(scratch), size)
