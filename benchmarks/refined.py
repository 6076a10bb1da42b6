"""`refined` against the paper's learners and the tuned baselines, on paired trials.

Usage: python -m benchmarks.refined [--archive FOLDER] [--workers N] [parity] [others] [time] [cost]

The trials are kept in the archive, and a second run computes only those that it lacks. `time` fits
the samples again in this process, so that its ratios are of CPU time in one run.
"""

import argparse
import statistics

import geopac_dist as gp
from benchmarks.common import fit_cpu_seconds, header, row

BASELINES = ["knn", "forest", "boosting", "svm", "mlp"]

# Each is (target, distribution, d, s, eta, m).
PARITY = [
    ("parity", "uniform", 2, 3, 0, 1000),
    ("parity", "uniform", 2, 6, 0, 2000),
    ("parity", "uniform", 2, 3, 0.2, 2000),
    ("parity", "uniform", 2, 3, 0.35, 8000),
    ("parity", "uniform", 3, 3, 0, 2000),
    ("parity", "uniform", 3, 3, 0.2, 3000),
]
OTHERS = [
    ("random", "uniform", 2, 3, 0.1, 1000),
    *(("parity", name, 2, 3, 0.1, 1000) for name in ("gaussian", "cauchy", "clusters", "boundary")),
    ("balls", "uniform", 2, 3, 0.1, 1000),
]
PARITY_TRIALS, OTHER_TRIALS = 20, 10

# Each is (d, eta, m).
COSTS = [(2, 0, 30), (2, 0, 1000), (2, 0.35, 8000), (3, 0.2, 30_000)]


def trials_of(setting, learners, trials, options):
    """Return the grid of one setting, over learners and trials."""
    target, distribution, d, s, eta, m = setting
    spec = {
        "name": "refined",
        "trials": trials,
        "shard": False,
        "learners": learners,
        "problem": {"target": target, "distribution": distribution},
        "grid": {"d": d, "s": s, "eta": eta, "m": m},
    }
    if "sq-told" in learners:
        spec["learner"] = {"sq-told": {"use": "sq", "from_trial": ["eta"]}}
    ds = gp.run(spec, options.archive, workers=options.workers)
    ds = ds.sel(problem=f"{target}/{distribution}/flip", d=d, s=s, eta=eta, m=m)
    ds = ds.sel(learner=learners, trial=range(trials)).load()
    if (ds.status != 1).any():
        raise SystemExit(f"Some trials of {setting} are not ok. See geopac status.")
    return ds


def papers(eta):
    return ["sq", "sq-told"] if eta else ["greedy"]


def accuracy(settings, trials, options):
    """Print median errors, their ratios to the best other learners, and counts of trials."""
    head = ["Problem", "d, s, eta, m", "`refined`", "Paper's", *(f"`{b}`" for b in BASELINES)]
    header(*head, "/ paper's", "/ best baseline", "Wins", "s planes")
    for setting in settings:
        target, distribution, d, s, eta, m = setting
        ds = trials_of(setting, ["refined", *papers(eta), *BASELINES], trials, options)
        median = ds.error.median("trial").to_series()
        ours, paper, best = median["refined"], median[papers(eta)].min(), median[BASELINES].idxmin()
        wins = int((ds.error.sel(learner="refined") < ds.error.sel(learner=best)).sum())
        exact = int((ds.n_concepts.sel(learner="refined") == s).sum())
        row(
            f"{target}, {distribution}",
            f"{d}, {s}, {eta}, {m}",
            *(f"{100 * error:.2f}%" for error in (ours, paper, *median[BASELINES])),
            *(f"{ours / error:.2f}" if error else "-" for error in (paper, median[best])),
            f"{wins}/{trials}",
            f"{exact}/{trials}",
        )


def times(options):
    """Print the CPU time of all the fits of `refined`, over that of the paper's learner."""
    header("d, s, eta, m", "Median fit", "/ paper's", "Worst trial", "/ `sq` told eta")
    for setting in PARITY:
        *_, d, s, eta, m = setting
        ds = trials_of(setting, ["knn"], PARITY_TRIALS, options)
        learners = [gp.make_learner("refined"), gp.make_learner(papers(eta)[0])]
        learners += [gp.make_learner("sq", eta=eta)] if eta else []
        samples = [gp.replay(ds, trial=trial) for trial in range(PARITY_TRIALS)]
        for learner in learners:  # The first fit loads compiled code.
            learner.fit(samples[0].X[:500], samples[0].y[:500])
        seconds = [
            [fit_cpu_seconds(learner, sample.X, sample.y) for learner in learners]
            for sample in samples
        ]
        ours, paper, *told = zip(*seconds, strict=True)
        row(
            f"{d}, {s}, {eta}, {m}",
            f"{statistics.median(ours):.2g} s",
            f"{sum(ours) / sum(paper):.1f}",
            f"{max(a / b for a, b in zip(ours, paper, strict=True)):.1f}",
            f"{sum(ours) / sum(told[0]):.1f}" if told else "",
        )


def cost(options):
    """Print the CPU seconds of one fit of each baseline, with its tuning."""
    header("d", "eta", "m", *(f"`{name}`" for name in BASELINES))
    for d, eta, m in COSTS:
        sample = gp.replay(trials_of(("parity", "uniform", d, 3, eta, m), ["knn"], 1, options))
        seconds = (fit_cpu_seconds(gp.make_learner(name), sample.X, sample.y) for name in BASELINES)
        row(d, eta, f"{m:,}", *(f"{value:.2g}" for value in seconds))


PARTS = {
    "parity": lambda options: accuracy(PARITY, PARITY_TRIALS, options),
    "others": lambda options: accuracy(OTHERS, OTHER_TRIALS, options),
    "time": times,
    "cost": cost,
}


def run_parts(parts, description):
    """Run the parts that the command line names."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--archive", default="results")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    for part in options.parts or parts:
        parts[part](options)


if __name__ == "__main__":
    run_parts(PARTS, __doc__)
