"""The tables and pictures of docs/explanation/findings.md, from an archive of those studies.

Usage: python -m benchmarks.findings ARCHIVE [STUDY ...] [--pictures FOLDER]
"""

import argparse
import itertools
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import geopac_dist as gp
from geopac_dist.study.spec.schema import read_spec

EPS, DELTA = 0.1, 0.1
SMOOTH = {"method": "smooth"}
WORKFLOWS = Path(__file__).parents[1] / "workflows"


def show(head, rows):
    for row in head, ["---"] * len(head), *rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def count(found):
    """Format one m* and its interval."""
    m_star, low, high = (found[name].item() for name in ("m_star", "m_low", "m_high"))
    if high < math.inf:
        text = f"{m_star:,.0f} ({low:,.0f} to {high:,.0f})" if low > 1 else f"at most {high:,.0f}"
        return f"{text}†" if found.get("n_fallbacks", 0) else text
    return f"over {low - 1:,.0f}" if low > 1 else "-"


def estimate(middle, low, high, digits=2):
    if math.isnan(low):
        return "-"
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def fitted(fit, name="slope"):
    return estimate(*(fit[name + end].item() for end in ("", "_low", "_high")))


def mean(values, digits=1):
    """Format a mean over independent trials, with Student's interval."""
    values = np.ravel(values)[np.isfinite(np.ravel(values))]
    if len(values) < 2:
        return "-"
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():.{digits}f} ± {margin:.{digits}f}"


def bound(name, **setting):
    found = gp.theory.bound(name, **{"eps": EPS, "delta": DELTA} | setting)
    return found.text if found.value else "-"


def panels(n):
    figure = Figure(figsize=(4.2 * n, 3.9), layout="constrained")
    return figure, figure.subplots(1, n)


def quickstart(ds):
    noisy = ds.sel(eta=0.2)
    figure, (left, right) = panels(2)
    gp.plots.learning_curves(left, noisy).set_title("Parity of two lines, 20% of labels flipped")
    replayed = gp.replay(noisy, learner="sq", m=min(1024, ds.m.max().item()), trial=0)
    gp.plots.trial(right, replayed).set_title("One trial of sq")
    return figure


def cover_size(ds):
    rows = []
    for s, learner in itertools.product(ds.s.values, ds.learner.values):
        sizes = ds.n_concepts.sel(s=s, learner=learner).squeeze(["problem", "d", "eta"])
        sizes = sizes.dropna("m", how="all")
        top = sizes.isel(m=slice(-3, None))
        growth = np.polyfit(np.log(top.m), top.values, 1)[0] / s
        guarantee = s * np.log(sizes.m**2 / 4) + 1  # m+ m- is at most m^2 / 4.
        at = [mean(sizes.reindex(m=[m])) for m in (32, 512)]
        last = f"{mean(sizes[-1])} at {sizes.m[-1].item():,}"
        share = f"{(sizes / guarantee).max().item():.2f}"
        rows.append([s, f"`{learner}`", *at, last, mean(growth, 2), share])
    show(["s", "Learner", "m = 32", "512", "The largest m", "Growth", "Share"], rows)
    batches = (ds.n_concepts / ds.n_rounds).sel(learner="parallel-cover")
    print(f"The most planes a round, in one fit of parallel-cover: {batches.max().item():.2f}\n")
    figure, axes = panels(2)
    for ax, s in zip(axes, (2, 8), strict=True):
        gp.plots.cover_size(ax, ds.sel(s=s)).set_title(f"s = {s}")
    return figure


def dimension(ds):
    ds = ds.squeeze(["problem", "s", "eta"])
    found = gp.sample_complexity(ds, EPS, DELTA, **SMOOTH)
    rows = []
    for learner in ds.learner.values:
        own = ds.sel(learner=learner)
        run = own.sel(d=(own.status > 0).any(["m", "trial"]))
        exponent = fitted(gp.fit_scaling(run, "d", EPS, DELTA, **SMOOTH))
        counts = [count(found.sel(learner=learner, d=d)) for d in ds.d.values]
        rows.append([f"`{learner}`", *counts, exponent])
    show(["Learner", *(f"d = {d}" for d in ds.d.values), "Exponent in d"], rows)
    figure = Figure(figsize=(6.4, 5), layout="constrained")
    ax = gp.plots.complexity(figure.subplots(), ds, "d", EPS, DELTA, fit=True, **SMOOTH)
    ax.set_title("Parity of two halfspaces, eps = delta = 0.1")
    return figure


def size_and_dimension(ds):
    ds = ds.squeeze(["learner", "eta"])
    found = gp.sample_complexity(ds, EPS, DELTA, **SMOOTH)
    in_s, in_d = (gp.fit_scaling(ds, along, EPS, DELTA, **SMOOTH) for along in "sd")
    rows = []
    for problem, target in zip(ds.problem.values, ds.target.values, strict=True):
        for d in ds.d.values:
            fields = [count(found.sel(problem=problem, d=d, s=s)) for s in ds.s.values]
            rows.append([f"`{target}`", d, *fields, fitted(in_s.sel(problem=problem, d=d))])
        exponents = [fitted(in_d.sel(problem=problem, s=s)) for s in ds.s.values]
        rows.append(["", "Exponent in d", *exponents, ""])
    show(["Target", "d", *(f"s = {s}" for s in ds.s.values), "Exponent in s"], rows)

    names, corners = ["theorem-1-planes-printed", "theorem-1-planes"], [(1, 1), (2, 2), (3, 4)]
    parity = found.sel(problem="parity/uniform/flip")
    rows = [["m* of `parity`", *(count(parity.sel(d=d, s=s)) for d, s in corners)]]
    for name in *names, "theorem-3":
        rows.append([f"`{name}`", *(bound(name, d=d, s=s) for d, s in corners)])
    show(["", *(f"d = {d}, s = {s}" for d, s in corners)], rows)
    figure, (left, right) = panels(2)
    names.append("theorem-3")
    gp.plots.complexity(left, ds.sel(d=3), "s", EPS, DELTA, bounds=names, **SMOOTH).set_title(
        "d = 3"
    )
    gp.plots.complexity(right, ds.sel(s=4), "d", EPS, DELTA, bounds=names, **SMOOTH).set_title(
        "s = 4"
    )
    return figure


def noise_rate(ds):
    found = gp.sample_complexity(ds, EPS, DELTA, **SMOOTH)
    pair = gp.compare_learners(ds, "sq", "sq-told", EPS, DELTA, **SMOOTH)
    rows = []
    for eta in ds.eta.values:
        told, plain = (found.sel(eta=eta, learner=label) for label in ("sq-told", "sq"))
        scaled = told[["m_star", "m_low", "m_high"]] * (1 - 2 * eta) ** 2
        ratio = fitted(pair.sel(eta=eta), "ratio")
        rows.append([f"{eta:g}", count(told), count(scaled), count(plain), ratio])
    show(["eta", "`sq-told`", "Times (1 - 2 eta)^2", "`sq`", "`sq` over `sq-told`"], rows)
    rows = []
    for least in 0, 0.1, 0.2:
        fit = gp.fit_scaling(ds.sel(eta=slice(least, None)), "eta", EPS, DELTA, **SMOOTH)
        rows.append([f"{least:g}", *(fitted(fit.sel(learner=name)) for name in ("sq-told", "sq"))])
    show(["Exponent, from eta =", "`sq-told`", "`sq`"], rows)


def distributions(ds):
    goals = [EPS, 0.02]
    found = gp.sample_complexity(ds, goals, DELTA, **SMOOTH)
    fit = gp.fit_scaling(ds, "eps", goals, DELTA, **SMOOTH)
    rows = []
    for k in np.argsort(-found.m_star.sel(eps=EPS).values.ravel(), kind="stable"):
        fields = [count(found.isel(problem=k).sel(eps=eps)) for eps in goals]
        rows.append([f"`{ds.distribution.values[k]}`", *fields, fitted(fit.isel(problem=k))])
    rows.append(["`theorem-3`", *(bound("theorem-3", d=2, s=3, eps=eps) for eps in goals), ""])
    show(["Distribution", *(f"eps = {eps}" for eps in goals), "Exponent in 1/eps"], rows)


def noise_kinds(ds):
    found, learners = gp.sample_complexity(ds, EPS, DELTA), ["sq-told", "subdivision"]
    rows = []
    for noise, eta in itertools.product(["flip", "adversarial-label", "malicious"], ds.eta.values):
        rows.append([f"`{noise}`", eta])
        for learner in learners:
            curve = {"problem": f"parity/uniform/{noise}", "learner": learner, "eta": eta}
            rows[-1] += [count(found.sel(curve)), mean(ds.error.sel(curve).isel(m=-1), 3)]
    heads = itertools.chain(*((f"m* of `{learner}`", "Its error") for learner in learners))
    show(["Noise", "eta", *heads], rows)
    figure, axes = panels(2)
    for ax, learner in zip(axes, learners, strict=True):
        part = ds.sel(learner=learner, eta=0.3)
        gp.plots.learning_curves(ax, part).set_title(f"{learner}, eta = 0.3")
    axes[1].sharey(axes[0])
    return figure


def union(ds):
    found = gp.sample_complexity(ds, EPS, DELTA)
    pair = gp.compare_learners(ds, "greedy", "union", EPS, DELTA)
    rows = []
    for target, s in itertools.product(["union", "parity"], ds.s.values):
        curve = {"problem": f"{target}/uniform/flip", "s": s}
        counts = [count(found.sel(curve).sel(learner=name)) for name in ("union", "greedy")]
        last = ds.sel(curve).sel(learner="union").isel(m=-1)
        stalled = f"{(last.train_error > 0).mean().item():.0%}"
        ratio = fitted(pair.sel(curve), "ratio")
        rows.append([f"`{target}`", s, *counts, ratio, stalled, mean(last.error, 3)])
    heads = ["m* of `union`", "m* of `greedy`", "Ratio", "`union` stalls", "Its error"]
    show(["Target", "s", *heads], rows)


def exact_m_star(learner, vc_dim, sizes, eps, delta):
    """Return the worst m* over the supports. The error is the mass of up to V unseen points."""
    worst = 0
    for size in sizes:
        unseen = np.arange(1 + (vc_dim if learner == "closure-set" else size))
        chances, m = np.eye(len(unseen))[-1], 0
        while chances[np.minimum(unseen, vc_dim) > eps * size].sum() > delta:
            seen = chances * unseen / size
            chances = chances - seen + np.append(seen[1:], 0)
            m += 1
        worst = max(worst, m)
    return worst


def closure(ds):
    learners, sizes = ["closure-set", "largest-consistent"], np.unique(ds.param_size).astype(int)
    rows = []
    for V, eps in [(2, EPS), (4, EPS), (8, EPS), (16, EPS), (4, 0.0125)]:
        rows.append([V, eps])
        for learner in learners:
            found = gp.sample_complexity(ds.sel(learner=learner, s=V), eps, DELTA, worst_case=True)
            rows[-1] += [count(found), f"{exact_m_star(learner, V, sizes, eps, DELTA):,}"]
        names = "tail-lemma", "central-theorem", "theorem-1"
        rows[-1] += [bound(name, vc_dim=V, eps=eps) for name in names]
    heads = itertools.chain(*((f"`{learner}`", "Exact") for learner in learners))
    show(["V", "eps", *heads, *(f"`{name}`" for name in names)], rows)

    rows, centre = [], {"s": [4], "eps": [EPS], "delta": [DELTA]}
    for words, along, values in (
        ("ln(1/eps)", "eps", [0.1, 0.05, 0.025, 0.0125]),
        ("ln(1/delta)", "delta", [0.4, 0.2, 0.1, 0.05]),
        ("V", "s", [2, 4, 8, 16]),
    ):
        at, x = centre | {along: values}, values if along == "s" else -np.log(values)
        fit = gp.fit_scaling(
            ds.sel(s=at["s"]), along, at["eps"], at["delta"], law="linear", worst_case=True
        )
        rows.append([words])
        for learner in learners:
            exact = [
                eps * exact_m_star(learner, V, sizes, eps, delta)
                for V, eps, delta in itertools.product(*at.values())
            ]
            rows[-1] += [fitted(fit.sel(learner=learner)), f"{np.polyfit(x, exact, 1)[0]:z.2f}"]
    heads = itertools.chain(*((f"`{learner}`", "Exact") for learner in learners))
    show(["Slope of eps m* in", *heads], rows)


def candidates(ds):
    ds = ds.sortby("param_candidates")
    found = gp.sample_complexity(ds, EPS, DELTA)
    rows = []
    for learner, k in zip(ds.learner.values, ds.param_candidates.values, strict=True):
        errors = [ds.error.sel(learner=learner).reindex(m=[m]) for m in (512, 8192)]
        fields = [count(found.sel(learner=learner)), *(mean(error, 4) for error in errors)]
        rows.append(["Every split" if math.isnan(k) else f"{k:g}", *fields])
    show(["Candidate points", "m*", "Error at m = 512", "At 8,192"], rows)
    print(*(f"{name}: {bound(name, d=2, s=2)}\n" for name in ("m_u-printed", "m_u")), sep="")


def curves_by_eta(ds):
    figure, axes = panels(2)
    for ax, eta in zip(axes, ds.eta.values, strict=True):
        gp.plots.learning_curves(ax, ds.sel(eta=eta)).set_title(f"eta = {eta:g}")
    axes[1].sharey(axes[0])
    return figure


def baselines(ds):
    ds, goal = ds.squeeze(["problem", "d", "s"]), (0.05, 0.5)
    found = gp.sample_complexity(ds, *goal)
    rows = []
    for learner in found.learner.sortby(found.m_star.sel(eta=0, drop=True)).values:
        rows.append([f"`{learner}`"])
        pair = None if learner == "refined" else gp.compare_learners(ds, learner, "refined", *goal)
        for eta in ds.eta.values:
            ratio = "" if pair is None else fitted(pair.sel(eta=eta), "ratio")
            rows[-1] += [count(found.sel(learner=learner, eta=eta)), ratio]
    heads = ((f"m* at eta = {eta:g}", "Over `refined`") for eta in ds.eta.values)
    show(["Learner", *itertools.chain(*heads)], rows)
    return curves_by_eta(ds)


def table(ds):
    settings = list(itertools.product(ds.eta.values, (32, 128, 448)))
    rows = []
    for learner in ds.learner.values:
        errors = 100 * ds.error.sel(learner=learner)
        rows.append([f"`{learner}`"])
        rows[-1] += [mean(errors.sel(eta=eta).reindex(m=[m])) for eta, m in settings]
    heads = [f"m = {m}, eta = {eta:g}" if eta else f"m = {m}" for eta, m in settings]
    show(["Learner", *heads], rows)
    return curves_by_eta(ds)


def main():
    sections = quickstart, cover_size, dimension, size_and_dimension, noise_rate, distributions
    sections += noise_kinds, union, closure, candidates, baselines, table
    studies = {section.__name__.replace("_", "-"): section for section in sections}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("study", nargs="*", help=f"of {', '.join(studies)}; by default all")
    parser.add_argument("--pictures", type=Path, help="a folder to write them in")
    arguments = parser.parse_args()
    if unknown := set(arguments.study) - set(studies):
        parser.error(f"there are no findings for {unknown.pop()!r}")
    for name in arguments.study or studies:
        try:
            ds = gp.open_results(arguments.archive, read_spec(WORKFLOWS / f"{name}.toml").name)
        except ValueError as error:
            parser.exit(2, f"{error} Run workflows/{name}.toml first.\n")
        print(f"## {name}: {np.count_nonzero(ds.status):,} trials\n")
        figure = studies[name](ds)
        if figure and arguments.pictures:
            arguments.pictures.mkdir(parents=True, exist_ok=True)
            figure.savefig(arguments.pictures / f"{name}.png", dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
