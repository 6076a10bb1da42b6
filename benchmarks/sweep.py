"""What the engine adds to the trials' own time. It takes about six minutes.

Usage: python -m benchmarks.sweep
"""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopac_dist as gp
from benchmarks.common import peak_memory, show, timed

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


def throughput(folder):
    def run(trials):
        seconds, status = timed(lambda: start(folder, f"n{trials}", trials).wait())
        assert status == 0
        return seconds

    show("4 trials: seconds for the whole command", run(4))
    for trials in 20_000, 100_000:
        wall, seconds = run(trials), gp.open_results(folder / "results", f"n{trials}").seconds
        ideal = float(seconds.sum()) / 2
        detail = f"{wall:.1f} s / {ideal:.1f} s, at {1000 * float(seconds.mean()):.1f} ms a trial"
        show(f"{trials:,} trials: whole command / half their summed time", wall / ideal, detail)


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
