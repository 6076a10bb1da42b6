"""How often the smooth method's intervals and a ranking's hold, and what a smooth search costs.

Usage: python -m benchmarks.smooth [--repeats N] [--archive FOLDER] [PART ...]

A part that is named for a learner runs one long pool of its trials, which takes minutes, and draws
each repeat from that. `--archive` keeps the pools for the next time.
"""

import argparse
import functools
import tempfile

import numpy as np
from scipy.stats import binom

import geopac_dist as gp
from benchmarks.common import header, row
from geopac_dist.stats.stopping import advance
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from tests.support.closed_forms import (
    closure_errors,
    closure_m_star,
    endless,
    four_a_doubling,
    grid,
    lost_errors,
    padded_errors,
)

EPS, DELTAS = 0.1, (0.05, 0.2)

#: For each learner: eta, the trials, the test points, and the first and last m. d and s are 2.
POOLS = {
    "greedy": (0, 2500, 20_000, 23, 181),
    "refined": (0.1, 1200, 20_000, 64, 362),
    "tree": (0, 1000, 10_000, 64, 362),
    "annealed": (0.1, 1200, 20_000, 45, 512),
    "knn": (0, 1200, 10_000, 45, 724),
}
DEAR = "annealed", "knn"
PLUG_INS = {"tree": "sklearn.tree:DecisionTreeClassifier"}


class Pool:
    """A long run of a learner, taken as the whole population of its trials.

    Between the values of m that were run, each quantile of the error is interpolated as a power of
    m, and a trial keeps its rank at the nearer value.
    """

    def __init__(self, learner, archive):
        eta, trials, points, first, last = POOLS[learner]
        sizes = (round(2 ** (k / 2)) for k in range(40))
        self.m = [m for m in sizes if first <= m <= last]
        spec = {
            "name": learner,
            "trials": trials,
            "learners": [PLUG_INS.get(learner, learner)],
            "test": {"max_points": points},
            "grid": {"d": 2, "s": 2, "eta": eta, "m": self.m},
        }
        stored = gp.run(spec, archive, workers=0).sel(m=self.m, trial=range(trials))
        errors = stored.error.squeeze().transpose("m", "trial").values
        assert not np.isnan(errors).any()
        self.logs = np.log(np.sort(errors).clip(1e-6))
        self.ranks = errors.argsort().argsort()

    def at(self, m):
        position = np.interp(np.log(m), np.log(self.m), range(len(self.m)))
        under, share = int(position), position % 1
        logs = (1 - share) * self.logs[under] + share * self.logs[min(under + 1, len(self.m) - 1)]
        return np.exp(logs)[self.ranks[round(position)]]

    def m_star(self, delta):
        sizes = range(self.m[0], self.m[-1] + 1)
        return 1 + max(m for m in sizes if np.mean(self.at(m) > EPS * (1 + 1e-9)) > delta)

    def simulate(self, rng, m, trials):
        drawn = rng.integers(self.ranks.shape[1], size=trials)
        return np.array([self.at(size)[drawn] for size in m])

    def endless(self, seed):
        drawn = np.random.default_rng(seed).integers(self.ranks.shape[1], size=100_000)
        return lambda m, n: self.at(m)[drawn[:n]]


def show_row(name, delta, truth, design, low, high, smooth, cost=""):
    covered = (low <= truth) & (truth <= high)
    among = f"{covered[smooth].mean():.1%}" if smooth.any() else ""
    shares = f"{covered.mean():.1%}", f"{smooth.mean():.1%}", among
    row(name, delta, truth, design, *shares, f"{np.median(high / low):.2f}", cost)


def on_grid(name, simulate, delta, truth, m, trials, repeats):
    rng = np.random.default_rng(0)
    ds = grid([simulate(rng, m, trials) for _ in range(repeats)], m, "repeat")
    found = gp.sample_complexity(ds, EPS, delta, method="smooth")
    design = f"{trials:,} trials at {len(m)} m, {m[0]} to {m[-1]}"
    limits = found.m_low.values, found.m_high.values
    show_row(name, delta, truth, design, *limits, found.method.values == "smooth")


def after_search(name, errors_of, delta, truth, repeats, **keys):
    search = AdaptiveSearchConfig(eps=EPS, delta=delta, method="smooth", **keys)
    ends = []
    for seed in range(repeats):
        progress = advance(search, errors_of(seed))
        (found,) = progress.findings
        fits = sum(progress.used.values())
        ends.append((found.low, found.high, found.method == "smooth", fits, progress.n_stages))
    low, high, smooth, fits, stages = np.transpose(ends)
    cost = (
        f"{np.median(fits):,.0f} fits in {np.median(stages):g} stages;"
        f" {np.mean((fits <= 1500) & (stages <= 6)):.1%} within 1,500 and 6"
    )
    show_row(name, delta, truth, "Search", low, high, smooth > 0, cost)


def closure(repeats):
    for delta in DELTAS:
        case = "Interval closure", closure_errors, delta, closure_m_star(EPS, delta)
        on_grid(*case, [16, 32, 64, 128], 200, repeats)
        errors_of = functools.partial(endless, closure_errors, longest=256)
        after_search(case[0], errors_of, *case[2:], repeats)


def extremes(repeats):
    """Few trials, many trials, many values of m, and errors that break the assumptions."""
    case = "Interval closure", closure_errors, 0.05, 46
    on_grid(*case, [16, 32, 64, 128], 80, repeats)
    on_grid(*case, [16, 32, 64, 128], 3000, repeats)
    on_grid(*case, four_a_doubling(16, 128), 200, repeats)
    on_grid("Largest consistent set", padded_errors, 0.05, 152, [64, 128, 256, 512], 200, repeats)
    m = np.arange(1, 200)
    over = 1 - (1 - 200 / m**2) * binom.sf(1, m, 2 * EPS)
    truth = m[over > 0.05].max() + 1
    on_grid("Closure with lost trials", lost_errors, 0.05, truth, [23, 45, 91, 181], 200, repeats)


def pooled(learner, archive, repeats):
    pool = Pool(learner, archive)
    for delta in DELTAS:
        truth = pool.m_star(delta)
        on_grid(learner, pool.simulate, delta, truth, pool.m[::2], 200, repeats)
        after_search(
            learner, pool.endless, delta, truth, repeats, m_min=pool.m[0], m_max=pool.m[-1]
        )


def ranking(repeats):
    """Two closures that are equal, on samples of their own, and one with 1.5 times the error."""
    m, rng = [16, 32, 64, 128], np.random.default_rng(0)
    errors = [[closure_errors(rng, m, 200) for _ in range(2)] for _ in range(repeats)]
    ds = grid([[a, b, 1.5 * a] for a, b in errors], m, "repeat", "learner", learner=[*"abc"])
    truth = np.array([1, 1, closure_m_star(EPS / 1.5, 0.05) / 46])
    header("Method", "All three ratios covered", "Both equals could be best", "The third could")
    for method in "exact", "smooth":
        found = gp.rank_learners(ds, EPS, 0.05, method=method)
        covered = (found.ratio_low.values <= truth) & (truth <= found.ratio_high.values)
        best = found.could_be_best.values
        shares = covered.all(axis=1), best[:, :2].all(axis=1), best[:, 2]
        row(method, *(f"{share.mean():.1%}" for share in shares))


if __name__ == "__main__":
    simulated = {part.__name__: part for part in (closure, extremes, ranking)}
    default = ["closure", "extremes", *(name for name in POOLS if name not in DEAR), "ranking"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default {default}; also {DEAR}")
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--archive")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*simulated, *POOLS}:
        parser.error(f"there is no part {unknown.pop()!r}")
    counts = "Coverage", "Smooth", "Coverage of those", "Median high/low", "Median cost"
    header("Learner", "delta", "m*", "Design", *counts)
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts or default:
            if name in POOLS:
                pooled(name, arguments.archive or folder, arguments.repeats)
            else:
                simulated[name](arguments.repeats)
