"""A study as one page of HTML."""

import functools
import json
import math
from collections.abc import Mapping
from typing import Any

import jinja2
import xarray as xr

from geopac_dist._text import printable_lines
from geopac_dist._version import __version__
from geopac_dist.archive import anonymity
from geopac_dist.archive.dataset import to_dataset
from geopac_dist.archive.storage.paths import ArchiveLike
from geopac_dist.archive.studies import find_study
from geopac_dist.errors import InputError
from geopac_dist.estimates import listing
from geopac_dist.estimates.bounds import BoundFinder, tightest
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import curve_sizes, select
from geopac_dist.estimates.goals import Goals, Probabilities
from geopac_dist.estimates.ranking import rank_learners
from geopac_dist.estimates.scaling import SCALES, fit_scaling
from geopac_dist.reports.panels import MAX_METRICS, MAX_SWEEPS, Subject, galleries
from geopac_dist.reports.ranking import ranking_table
from geopac_dist.reports.reasons import split_reasons
from geopac_dist.reports.summary import answer_table, result_table, status_of
from geopac_dist.reports.terminal import describe_searches
from geopac_dist.stats.m_star import Method
from geopac_dist.study.component import Component, Origin
from geopac_dist.study.construction import build
from geopac_dist.study.manifest import Manifest

#: The limit on the rows of one table.
MAX_ROWS = 200

#: The number of curves times goals past which the ranking and the exponents are left out.
_MAX_FITTED = 2000

_DEFAULT_GOAL: dict[str, Any] = {"eps": 0.1, "delta": 0.05, "method": "exact"}


def report(
    archive: ArchiveLike,
    study: str | None = None,
    *,
    eps: Probabilities | None = None,
    delta: Probabilities | None = None,
    confidence: float = 0.95,
    method: Method | None = None,
    where: Mapping[str, Any] | None = None,
    replays: bool = True,
    anonymous: bool = False,
) -> str:
    """Return a study's answers, plots, failures, spec and provenance, as self-contained HTML.

    Parameters
    ----------
    archive, study
        As for `open_results`.
    eps, delta, confidence, method
        As for `sample_complexity`. By default eps, delta and the method are those of the study's
        last search, or else 0.1, 0.05 and "exact".
    where : dict, optional
        For some coordinates, the value or the list of values to keep. They may be given as text.
    replays : bool
        Whether to run a few quick trials of built-in learners again, in order to draw them.
    anonymous : bool
        Whether to leave out hosts, users, paths, messages and the specs as they were written.
    """
    results = find_study(archive, study).read()
    if anonymous:
        results = anonymity.anonymous(results)
    status = status_of(results)
    default = _DEFAULT_GOAL | (status["searches"][-1] if status["searches"] else {})
    eps = default["eps"] if eps is None else eps
    delta = default["delta"] if delta is None else delta
    chosen = default["method"] if method is None else method
    ds = select(to_dataset(results), where or {})
    goals = Goals.of(ds, eps, delta, confidence, chosen)
    return _template().render(
        **_findings(ds, results.manifest, goals, replays),
        status=status,
        reasons=split_reasons(status["messages"]),
        searches=status["search_progress"] and describe_searches(status["search_progress"]),
        max_rows=MAX_ROWS,
        manifest=results.manifest,
        goals=goals,
        where=where,
        version=__version__,
    )


@functools.cache
def _template() -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("geopac_dist.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "cell": lambda cell: _unbroken(listing.format_coords(cell)),
        "unbroken": _unbroken,
        "count": listing.format_count,
        "value": listing.format_value,
        "answer": listing.format_answer,
        "json": lambda value, **options: json.dumps(value, ensure_ascii=False, **options),
        "visible": printable_lines,
    }
    return pages.get_template("report.html")


def _findings(ds: xr.Dataset, manifest: Manifest, goals: Goals, replays: bool) -> dict[str, Any]:
    """Return the page's tables and pictures, for a selection that keeps every dimension."""
    answers = sample_complexity(ds, goals.eps, goals.delta, goals.confidence, method=goals.method)
    if not (run := listing.was_run(answers)).any():
        return {
            "answers": None,
            "ranking": None,
            "worst": None,
            "fits": [],
            "galleries": [],
            "unshown": [],
        }
    asked = run | (answers["n_missing"] > 0)
    used = {dim: asked.any([d for d in asked.dims if d != dim]).values for dim in curve_sizes(ds)}
    used = {dim: flags for dim, flags in used.items() if not flags.all()}
    ds, answers = ds.isel(used), answers.isel(used)
    subject = Subject(ds, manifest, goals, answers, BoundFinder(ds))
    return {
        "answers": _with_bounds(answer_table(answers, MAX_ROWS), subject.overlay),
        "shared": {
            key: answers[key].item() for key in listing.ANSWER_KEYS if answers[key].size == 1
        },
        "unshown": subject.sweeps()[MAX_SWEEPS:] + subject.metrics()[MAX_METRICS:],
        "ranking": _ranking(subject) if answers["m_star"].size <= _MAX_FITTED else None,
        "worst": _worst_case(subject),
        "fits": _fits(subject) if answers["m_star"].size <= _MAX_FITTED else None,
        "galleries": [kind for kind in galleries(subject, replays=replays) if kind.panels],
    }


def _with_bounds(table: dict[str, Any], overlay: BoundFinder) -> dict[str, Any]:
    sides = "lower", "upper"
    for row in table["rows"]:
        bounds = overlay.applying(row) if row["n_trials"] else []
        row |= {side: tightest(bounds, side) for side in sides}
    return table | {"sides": [side for side in sides if any(row[side] for row in table["rows"])]}


def _ranking(subject: Subject) -> dict[str, Any] | None:
    """Return the ranking of the learners, if there are several and any meets a goal."""
    ds, goals = subject.ds, subject.goals
    if ds.sizes["learner"] < 2 or not (subject.answers["m_star"] < math.inf).any():
        return None
    ranking = rank_learners(ds, goals.eps, goals.delta, goals.confidence, method=goals.method)
    return ranking_table(ranking, MAX_ROWS)


def _worst_case(subject: Subject) -> dict[str, Any] | None:
    """Return the largest m* over the problems whose target is the same in every trial, if many."""
    ds, goals = subject.ds, subject.goals
    targets = [subject.manifest.components["target", label] for label in ds["target"].values]
    fixed = [position for position, target in enumerate(targets) if _is_fixed(target)]
    if len(fixed) < 2:
        return None
    part = ds.isel(problem=fixed)
    answers = sample_complexity(
        part, goals.eps, goals.delta, goals.confidence, worst_case=True, method=goals.method
    )
    return answer_table(answers, MAX_ROWS) | {"sides": [], "problems": len(fixed)}


def _is_fixed(target: Component) -> bool:
    if target.origin is not Origin.BUILT_IN:  # A report must not import a user's class.
        return "instance" in target.params
    try:
        return build("target", target, {"d": 1, "s": 1}).fixed_instance() is not None
    except InputError:  # The archive is from a version with other targets.
        return False


def _fits(subject: Subject) -> list[dict[str, Any]]:
    goals = subject.goals
    tables = []
    for along in [name for name in subject.numeric_axes() if name != "delta"]:
        fit = fit_scaling(
            subject.ds, along, goals.eps, goals.delta, goals.confidence, method=goals.method
        )
        table = result_table(fit, fit["slope"].notnull(), MAX_ROWS)
        if table["rows"]:
            tables.append(table | {"scale": SCALES.get(along, along)})
    return tables


def _unbroken(text: str) -> str:
    return text.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
