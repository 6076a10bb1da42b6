"""What the engine adds to the trials' own time. It takes about two minutes.

Usage: python -m benchmarks.sweep
"""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopac_dist as gp
from benchmarks.common import peak_memory, show

SPEC = """
trials = {trials}
learners = ["greedy"]
timeout = 60
[grid]
d = 2
s = 3
m = [16, 24, 32, 48]
"""


def start(folder, name, trials):
    """Start the real command, with two workers. Its start-up and its snapshot count too."""
    (folder / f"{name}.toml").write_text(SPEC.format(trials=trials // 4))
    command = [sys.executable, "-m", "geopac_dist", "run", f"{name}.toml", "--workers", "2"]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)


def wall_seconds(folder, name, trials):
    began = time.perf_counter()
    assert start(folder, name, trials).wait() == 0
    return time.perf_counter() - began


def throughput(folder):
    fixed, wall = wall_seconds(folder, "few", 4), wall_seconds(folder, "many", 20_000)
    seconds = gp.open_results(folder / "results", "many").seconds
    ideal = float(seconds.sum()) / 2
    detail = f"{wall:.1f} s / {ideal:.1f} s, at {1000 * float(seconds.mean()):.1f} ms a trial"
    show("20,000 trials: whole command / half their summed time", wall / ideal, detail)
    show("The same, less the time of a run of 4 trials", (wall - fixed) / ideal, f"{fixed:.1f} s")


def large_plan(folder):
    began = time.perf_counter()
    with start(folder, "large", 10**6) as driver, peak_memory(driver.pid) as peak:
        while not list(folder.glob("results/large/journal/*.parquet")):
            assert driver.poll() is None
            time.sleep(0.05)
        show("10^6 trials: seconds to the first stored result", time.perf_counter() - began)
        time.sleep(30)
        driver.send_signal(signal.SIGINT)
    show("10^6 trials: driver's peak MB in the next 30 s", peak[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start(Path(scratch), "compile", 4).wait()
        throughput(Path(scratch))
        large_plan(Path(scratch))
