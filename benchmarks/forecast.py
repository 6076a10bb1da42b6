"""A back-test of `gp.forecast`: from 300 rows of a table, to the error that 1,200 rows give.

    python benchmarks/forecast.py [TABLE.csv ...] [--learners NAME ...] [--archive FOLDER]

A pilot is 300 random rows of a table, studied as `geopac forecast` studies them. The truth is the
mean error of fits to 1,200 rows of the whole table. A table's last column is its class. The default
table is `digits`, from scikit-learn. With --archive the trials are kept, so that a second run only
forecasts. A table takes about 30 s with the default learners.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import header, row
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

import geopac_dist as gp
from geopac_dist.estimates.forecasts import forecast
from geopac_dist.study.table_curve import sizes_to_run

PILOT_ROWS = 300
PILOT_TRIALS = 20
WANTED_M = 1200
MAX_ROWS = 5000

QUICK_LEARNERS = {
    "logistic": {"use": "sklearn.linear_model:LogisticRegression", "solver": "liblinear"},
    "tree": {"use": "sklearn.tree:DecisionTreeClassifier"},
    "neighbours": {"use": "sklearn.neighbors:KNeighborsClassifier", "n_neighbors": 3},
    "kernel": {"use": "sklearn.svm:SVC", "C": 3},
}


def read(name):
    """Return at most MAX_ROWS of a table, as standardised numbers and two classes.

    Text becomes a column for each category. The classes, in sorted order, are cut into the two
    groups that are nearest in size.
    """
    if name == "digits":
        frame = load_digits(as_frame=True).frame
    else:
        frame = pd.read_csv(name, header=None, skipinitialspace=True, dtype=str)
        has_header = not frame.iloc[1:, -1].eq(frame.iloc[0, -1]).any()
        frame = pd.read_csv(name, header=0 if has_header else None, skipinitialspace=True)
    frame = frame.sample(min(len(frame), MAX_ROWS), random_state=0)
    classes = frame.pop(frame.columns[-1])
    shares = classes.value_counts(normalize=True).sort_index().cumsum()
    positive = classes > (shares.iloc[:-1] - 0.5).abs().idxmin()
    return scale(pd.get_dummies(frame).to_numpy(float)), positive.to_numpy(int)


def study(name, X, y, learners, m, trials, archive):
    """Return the grid of a study of these rows."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False)
        spec = {
            "name": name,
            "trials": trials,
            "learners": learners,
            "learner": {key: QUICK_LEARNERS[key] for key in learners if key in QUICK_LEARNERS},
            "problem": {"data": str(path), "label": "y"},
            "grid": {"m": m},
        }
        ds = gp.run(spec, archive, workers=0)
    return ds.sel(learner=learners).squeeze(["problem", "d", "s", "eta"])


def back_test(path, learners, pilots, archive):
    """Return a row for each pilot and learner, with its forecast and the truth."""
    X, y = read(path)
    name = Path(path).stem
    if len(X) < WANTED_M + 100:
        raise SystemExit(f"{path} has {len(X):,} rows, and the test needs {WANTED_M + 100:,}.")
    trials = min(max(math.ceil(20_000 / (len(X) - WANTED_M)), 10), 40)
    whole = study(name, X, y, learners, [WANTED_M], trials, archive)
    truth = whole["error"].mean(["m", "trial"])
    found = []
    for pilot in range(pilots):
        rows = np.random.default_rng(pilot).permutation(len(X))[:PILOT_ROWS]
        sizes = sizes_to_run(PILOT_ROWS)
        ds = study(f"{name}-{pilot}", X[rows], y[rows], learners, sizes, PILOT_TRIALS, archive)
        found.append(forecast(ds, m=WANTED_M).assign(truth=truth).to_dataframe())
    return pd.concat(found).reset_index().assign(table=name)


def summary(label, cases):
    """Print one row. A refusal covers nothing, and is left out of the misses and the widths."""
    covered = cases["truth"].between(cases["error_low"], cases["error_high"]).mean()
    given = cases.dropna(subset="error")
    miss, last_miss = (
        (given[key] - given["truth"]).abs().mean() for key in ("error", "last_error")
    )
    width = (given["error_high"] - given["error_low"]).mean()
    figures = f"{100 * miss:.2f}", f"{100 * last_miss:.2f}", f"{miss / last_miss:.2f}"
    row(
        label,
        len(cases),
        len(cases) - len(given),
        *figures,
        f"{covered:.0%}",
        f"{width / miss:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["digits"])
    parser.add_argument("--learners", nargs="+", default=list(QUICK_LEARNERS))
    parser.add_argument("--pilots", type=int, default=6)
    parser.add_argument("--archive")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        archive = given.archive or scratch
        cases = pd.concat(
            back_test(path, given.learners, given.pilots, archive) for path in given.tables
        )
    columns = "Mean miss, points", "Last value's", "Ratio", "Coverage", "Width / miss"
    for key in ("table", "learner"):
        header(key.capitalize(), "Forecasts", "Refused", *columns)
        for label, part in cases.groupby(key, sort=False):
            summary(label, part)
        summary("All", cases)


if __name__ == "__main__":
    main()
