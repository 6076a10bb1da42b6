"""A paragraph of methods for a paper, made from what a study has stored."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd
import xarray as xr

from geopac_dist._text import plural
from geopac_dist._version import __version__
from geopac_dist.archive.results import Results
from geopac_dist.estimates import caveats
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.listing import format_value
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.stats.bootstrap import FIRST_REPLICATE, N_DRAWS
from geopac_dist.study.component import TEST_KEY
from geopac_dist.study.manifest import Manifest

#: The software that can change a result, by the key under which a row records its version.
_SOFTWARE = {
    "geopac_dist": "geopac_dist",
    "python": "Python",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "numba": "Numba",
    "scikit-learn": "scikit-learn",
}

#: These only carry trials to workers.
_NOT_CITED = {"dask", "distributed"}


def methods(
    results: Results, ds: xr.Dataset, goals: Goals, answers: xr.Dataset, *, resampled: bool
) -> str:
    """Describe how some answers were found, or return nothing if no trial lies behind them.

    `results` has just the rows of the selection `ds`, of which `answers` is the
    `sample_complexity`. `resampled` says whether ratios or exponents are given too.
    """
    if not (run := answers["n_trials"] > 0).any():
        return ""
    share_searched = float((run & ds.get("searched", False)).sum() / run.sum())
    sentences = [
        *_trials(results, share_searched),
        *_errors(results.manifest, _test_sizes(results)),
        *_intervals(goals, answers, share_searched),
    ]
    if resampled:
        sentences.append(
            "The intervals of ratios and exponents are approximate, and come from"
            f" {N_DRAWS - FIRST_REPLICATE} bootstrap replicates of the trials."
        )
    sentences += _versions(results)
    return " ".join(sentences)


def _trials(results: Results, share_searched: float) -> Iterable[str]:
    cells = caveats.counts_by_cell(results).query("n_trials > 0")
    n_trials = int(cells["n_trials"].sum())
    sizes = results.manifest.grid.coordinates_at(cells.index.to_numpy(), ["m"])["m"]
    yield (
        f"We ran {plural(n_trials, 'trial')} with the seed {results.manifest.seed}:"
        f" {_range(cells['n_trials'])} for each learner, setting and sample size m, with m"
        f" {'=' if sizes.nunique() == 1 else 'from'} {_range(sizes)}. Trials with"
        " the same number share their data."
    )
    if share_searched:
        some = "" if share_searched == 1 else " of some curves"
        yield f"An adaptive search chose the sample sizes and the numbers of trials{some}."
    counts = caveats.total_caveats(cells)
    if counts["n_inexact"]:
        yield f"In {plural(counts['n_inexact'], 'trial')} the fit was inexact; its error counts."
    if counts["n_unknown"]:
        yield (
            f"The error is unknown in {plural(counts['n_unknown'], 'trial')} that failed, timed out"
            " or could not use the sample. Such a trial counts as a success for a lower limit of"
            " m*, and as a failure for an upper one."
        )
    if n_skipped := results.n_rows - n_trials:
        yield f"We skipped {n_skipped:,} more, to which the learner does not apply."


def _test_sizes(results: Results) -> pd.Series:
    """Return the distinct numbers of points behind the errors."""
    return pd.concat(
        rows["n_test"].dropna().drop_duplicates() for rows in results.parts(["n_test"])
    )


def _errors(manifest: Manifest, n_test: pd.Series) -> Iterable[str]:
    if n_test.empty:
        return
    if manifest.table:
        yield (
            f"Each trial drew its sample without replacement from a table of"
            f" {manifest.table['rows']:,} rows. Its error is the share of mistakes on the"
            f" {_range(n_test)} rows that were held out."
        )
        if groups := manifest.table.get("groups"):
            yield (
                f"The rows form {groups:,} groups, which were drawn one after another, and no group"
                " was both in a sample and held out."
            )
        return
    sampled = n_test[n_test < math.inf]
    meter = ErrorMeter(**manifest.components[TEST_KEY].params)
    exact = "computed exactly over the distribution's finite support"
    estimated = (
        f"estimated on {_range(sampled)} fresh test points, which were added until the relative"
        f" standard error was {100 * meter.precision:g}% or they numbered {meter.max_points:,}"
    )
    if sampled.empty:
        how = exact
    elif len(sampled) == len(n_test):
        how = estimated
    else:
        how = f"{exact} where there is one, and otherwise {estimated}"
    yield f"A trial's error is its disagreement with the noise-free target, {how}."


def _intervals(goals: Goals, answers: xr.Dataset, share_searched: float) -> Iterable[str]:
    eps, delta = (_listed(list(map(format_value, values))) for values in goals.coords.values())
    yield (
        "The sample complexity m* is the least m from which on the error is at most eps with"
        f" probability at least 1 \N{MINUS SIGN} delta, for eps = {eps} and delta = {delta}."
    )
    level = f"Each {100 * goals.confidence:g}% confidence interval for m* holds on its own"
    binomial = "exact binomial tests"
    sequential = "likelihood-ratio martingale tests, which stay valid under adaptive stopping"
    mixed = f"{binomial} or, on searched curves, {sequential}"
    tests = {0.0: binomial, 1.0: sequential}.get(share_searched, mixed)
    n_answers = int((answers["n_trials"] > 0).sum())
    n_smooth = int((answers["method"] == "smooth").sum())
    if not n_smooth:
        yield f"{level}, and inverts {tests}. The estimate is interpolated between values of m."
    else:
        yield (
            f"{level}, and is approximate: a local line is fitted to the error's 1 \N{MINUS SIGN}"
            " delta quantile against m, both on logarithmic scales, and trials are resampled for"
            " the standard error of its crossing with eps."
        )
        if n_smooth < n_answers:
            yield (
                f"For {n_answers - n_smooth:,} of the {n_answers:,} values of m* that fit did not"
                f" apply, and the interval inverts {tests}."
            )
    if {"n_missing", "n_unfinished"} & {*caveats.present(answers)}:
        yield "The study is unfinished, so these numbers may change."


def _versions(results: Results) -> Iterable[str]:
    used: Sequence[Mapping[str, str]] = results.software
    if "software" in results.columns:  # A snapshot has versions only for the whole study.
        used = [json.loads(text) for text in results.texts("software")]
    others = sorted({key for versions in used for key in versions} - {*_SOFTWARE, *_NOT_CITED})
    named = [
        f"{_SOFTWARE.get(key, key)} {' or '.join(found)}"
        for key in (*_SOFTWARE, *others)
        if (found := sorted({versions[key] for versions in used if key in versions}))
    ]
    if named:
        yield f"The trials were run with {_listed(named)}."
    yield f"They were analysed with geopac_dist {__version__}."


def _range(counts: pd.Series) -> str:
    low, high = counts.min(), counts.max()
    return f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
