"""How often the intervals hold a known m*, and what an adaptive search costs.

Usage: python -m benchmarks.complexity [--repeats N] [PART ...]
"""

import argparse
import functools

import numpy as np
import xarray as xr

from benchmarks.common import show
from geopac_dist.estimates.comparison import compare_learners
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.scaling import fit_scaling
from geopac_dist.learners.registry import make_learner
from geopac_dist.stats.intervals import LADDER, Tally, m_star_interval
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from tests.support.closed_forms import (
    closure_errors,
    closure_m_star,
    endless,
    four_a_doubling,
    grid,
    padded_errors,
    padded_m_star,
    searched_grid,
)

EPS, DELTA = 0.1, 0.05
CASES = {"closure": (closure_errors, 46), "largest consistent": (padded_errors, 152)}


class RealErrors:
    """One study of a built-in learner: the exact errors of its fits, on nested samples.

    The learner gets its arrays unchecked, since scikit-learn's checks cost ten times the fit.
    """

    def __init__(self, name, seed):
        self.name = name
        self.rng = np.random.default_rng([seed, 1])
        self.learner = make_learner(name, **({} if name == "closure-box" else {"s": 5}))
        self.samples = []
        self.errors = {}

    def __call__(self, m, n):
        self.samples += [self.rng.random((512, 1)) for _ in range(n - len(self.samples))]
        errors = self.errors.setdefault(m, [])
        errors += [self.error(X[:m]) for X in self.samples[len(errors) : n]]
        return np.array(errors[:n])

    def error(self, X):
        if self.name == "closure-box":  # The target is the middle of the unit interval.
            box = self.learner._learn(X, abs(X[:, 0] - 0.5) < 0.3)
            return 0.6 - (box.high[0] - box.low[0]) if self.learner.n_concepts_ else 0.6
        members = self.learner._learn(np.floor(49 * X), np.zeros(len(X), bool)).points
        return np.count_nonzero(members < 49) / 49


def show_coverage(what, low, high, truth, detail=""):
    show(f"{what}: coverage", float(np.mean((low <= truth) & (truth <= high))), detail)


def show_answers(what, found, truth):
    ratio, m_star = np.median(found.m_high / found.m_low), np.median(found.m_star)
    detail = f"median high/low {ratio:.2f}, median m* {m_star:g} for {truth}"
    show_coverage(what, found.m_low, found.m_high, truth, detail)


def grids(repeats):
    rng, m = np.random.default_rng(0), four_a_doubling(8, 512)
    for name, (simulate, truth) in CASES.items():
        ds = grid([simulate(rng, m, 200) for _ in range(repeats)], m, "repeat")
        show_answers(f"{name}, grid", sample_complexity(ds, EPS, DELTA), truth)
    every = np.arange(20, 100)
    ds = grid([closure_errors(rng, every, 200) for _ in range(repeats)], every, "repeat")
    show_answers("closure, every m from 20 to 99", sample_complexity(ds, EPS, DELTA), 46)


def searches(repeats):
    search = AdaptiveSearchConfig(eps=EPS, delta=DELTA, precision=0.1, m_max=100_000)
    for name, (simulate, truth) in CASES.items():
        answers, trials, precise = [], [], 0
        for seed in range(repeats):
            progress, ds = searched_grid(search, endless(simulate, seed))
            answers.append(sample_complexity(ds, EPS, DELTA))
            trials.append(sum(progress.used.values()))
            precise += progress.findings[0].stop == "precise"
        show_answers(f"{name}, search", xr.concat(answers, "repeat"), truth)
        detail = f"90% under {np.quantile(trials, 0.9):,.0f}; {precise} of {repeats} ended precise"
        show(f"{name}, search: median trials, in thousands", np.median(trials) / 1000, detail)
        if name == "closure":
            uniform = uniform_cost(search, repeats)
            show(
                "closure, search / uniform grid", np.median(trials) / uniform, f"{uniform:,} trials"
            )


def real_learners(repeats):
    search = AdaptiveSearchConfig(eps=EPS, delta=DELTA, precision=0.1, m_max=100_000)
    for name, truth, m in (
        ("closure-box", 46, four_a_doubling(16, 128)),
        ("largest-consistent", 152, four_a_doubling(64, 256)),
    ):
        tables, answers, trials = [], [], []
        for seed in range(repeats):
            errors = RealErrors(name, seed)
            tables.append([errors(size, 200) for size in m])
            progress, ds = searched_grid(search, errors)
            answers.append(sample_complexity(ds, EPS, DELTA))
            trials.append(sum(progress.used.values()))
        found = sample_complexity(grid(tables, m, "repeat"), EPS, DELTA)
        show_answers(f"{name} itself, grid", found, truth)
        show_answers(f"{name} itself, search", xr.concat(answers, "repeat"), truth)
        show(f"{name} itself, search: median trials, in thousands", np.median(trials) / 1000)


def uniform_cost(search, repeats):
    """Count the trials of the smallest uniform grid that is as narrow half of the time."""
    m = LADDER[search.m_max >= LADDER]
    for n in range(200, 10_000, 100):
        rng, narrow = np.random.default_rng(n), 0
        for _ in range(min(repeats, 200)):
            # No trial is over eps at m = 256, and its error only falls from there.
            over = np.zeros_like(m)
            over[m <= 256] = (closure_errors(rng, m[m <= 256], n) > EPS).sum(axis=1)
            assert not over[m == 256].any()
            low, high = m_star_interval(Tally(m, np.full_like(m, n), over, 0 * m), DELTA, 0.95)
            narrow += high - low <= search.precision * (high + low)
        if 2 * narrow >= min(repeats, 200):
            return n * len(m)
    raise AssertionError("No uniform grid was narrow enough.")


def fits(repeats):
    eps, deltas = np.array([0.2, 0.1, 0.05]), np.array([0.3, 0.1, 0.05])
    exponent = np.polyfit(-np.log(eps), np.log([closure_m_star(e, DELTA) for e in eps]), 1)[0]
    slope = np.polyfit(-np.log(deltas), [EPS * closure_m_star(EPS, d) for d in deltas], 1)[0]
    ratio = closure_m_star(EPS, DELTA) / closure_m_star(EPS, DELTA, sides=1)
    fine = four_a_doubling(4, 256)
    for trials, m in (80, fine), (200, fine), (1000, fine), (1000, 2 ** np.arange(2, 9)):
        errors = [
            [closure_errors(np.random.default_rng(seed), m, trials, sides) for sides in (2, 1)]
            for seed in range(repeats)
        ]
        ds = grid(errors, m, "repeat", "learner", learner=["interval", "threshold"])
        fit = functools.partial(fit_scaling, ds.sel(learner="interval"))
        results = {
            "exponent in 1/eps": (fit("eps", eps, DELTA), "slope", exponent),
            "eps m* in ln(1/delta)": (fit("delta", EPS, deltas, law="linear"), "slope", slope),
            "ratio of m*": (compare_learners(ds, *ds.learner.values, EPS, DELTA), "ratio", ratio),
        }
        for what, (found, name, truth) in results.items():
            low, high = found[f"{name}_low"], found[f"{name}_high"]
            detail = f"median half-width {np.median(high - low) / 2:.2f} about {truth:.2f}"
            show_coverage(f"{what}, {trials} trials at {len(m)} m", low, high, truth, detail)


def discrete_fits(repeats):
    """The errors of the largest consistent set take only six values."""
    rng, m = np.random.default_rng(0), four_a_doubling(8, 512)
    errors = [[padded_errors(rng, m, 200), closure_errors(rng, m, 200)] for _ in range(repeats)]
    ds = grid(errors, m, "repeat", "learner", learner=["largest", "closure"])
    found = compare_learners(ds, "largest", "closure", EPS, DELTA)
    show_coverage("largest consistent / closure", found.ratio_low, found.ratio_high, 152 / 46)


def steep_fits(repeats):
    """At V = 16 the chance of failure falls from 1 to 0 within a doubling of m."""
    truth = EPS * (padded_m_star(16, 159, DELTA) - padded_m_star(4, 39, DELTA)) / 12
    for m in 2 ** np.arange(4, 11), four_a_doubling(64, 1024):
        rng = np.random.default_rng(0)
        errors = [
            [padded_errors(rng, m, 200, V, 10 * V - 1) for V in (4, 16)] for _ in range(repeats)
        ]
        fit = fit_scaling(grid(errors, m, "repeat", "s", s=[4, 16]), "s", EPS, DELTA, law="linear")
        width = np.median(fit.slope_high - fit.slope_low) / 2
        detail = f"median half-width {width:.2f} about {truth:.2f}"
        show_coverage(f"eps m* in V, at {len(m)} m", fit.slope_low, fit.slope_high, truth, detail)


def searched_fits(repeats):
    """Two searches on the same samples."""
    search, found = AdaptiveSearchConfig(eps=EPS, delta=DELTA), []
    for seed in range(repeats):
        grids = []
        for sides in 2, 1:
            errors = endless(functools.partial(closure_errors, sides=sides), seed, longest=128)
            grids.append(searched_grid(search, errors)[1].expand_dims(learner=[str(sides)]))
        ds = xr.concat(grids, "learner", join="outer", coords="minimal", compat="override")
        pair = compare_learners(ds, "2", "1", EPS, DELTA)
        found.append([pair.ratio_low.item(), pair.ratio_high.item()])
    truth = closure_m_star(EPS, DELTA) / closure_m_star(EPS, DELTA, sides=1)
    show_coverage("ratio of m*, after two searches", *np.transpose(found), truth)


if __name__ == "__main__":
    parts = real_learners, grids, searches, fits, discrete_fits, steep_fits, searched_fits
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(by_name)}; by default all")
    parser.add_argument("--repeats", type=int, default=500)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(by_name):
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in arguments.parts or by_name:
        by_name[name](arguments.repeats)
