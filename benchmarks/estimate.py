"""`gp.estimate` against the sum of the trials' `seconds`, on the shipped workflows.

Usage: python -m benchmarks.estimate ARCHIVE [WORKFLOW ...] [--parts N]

Each estimate starts from an empty archive. The workflow is then run into ARCHIVE, which may hold it
already. With --parts N only one of N equal parts of a grid is run, and its time is multiplied.
"""

import argparse
import tempfile
from pathlib import Path

import geopac_dist as gp
from benchmarks.common import header, row, timed
from geopac_dist.study.spec.schema import read_spec

WORKFLOWS = Path(__file__).parents[1] / "workflows"


def compare(path, archive, parts):
    with tempfile.TemporaryDirectory() as empty:
        took, found = timed(gp.estimate, path, empty)
    is_whole = parts == 1 or read_spec(path).search is not None
    ds = gp.run(path, archive, workers=1, part=None if is_whole else f"1/{parts}")
    ran = int((ds.status > 0).sum())
    trials = ran if is_whole else found["trials"]
    seconds = float(ds.seconds.sum()) * trials / ran
    estimate = "{cpu_seconds:.0f} ({cpu_seconds_low:.0f} to {cpu_seconds_high:.0f})".format(**found)
    ratio = f"{found['cpu_seconds'] / seconds:.2f}"
    counts = f"{found['trials']:,} of {trials:,}"
    row(f"`{path.stem}`", f"{seconds:.0f}", estimate, ratio, counts, f"{took:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("workflow", nargs="*", help="by default all but cluster")
    parser.add_argument("--parts", type=int, default=1)
    arguments = parser.parse_args()
    names = arguments.workflow or sorted({p.stem for p in WORKFLOWS.glob("*.toml")} - {"cluster"})
    header("Workflow", "Seconds", "Estimate", "Ratio", "Trials foreseen", "The estimate took")
    for name in names:
        compare(WORKFLOWS / f"{name}.toml", arguments.archive, arguments.parts)


if __name__ == "__main__":
    main()
