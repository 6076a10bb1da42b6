"""A study as one page of HTML."""

import functools
import json
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import jinja2
import xarray as xr

from geopac_dist._text import printable_lines
from geopac_dist._version import __version__
from geopac_dist.archive import anonymity
from geopac_dist.archive.dataset import to_dataset
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.paths import ArchiveLike
from geopac_dist.archive.studies import find_study
from geopac_dist.errors import InputError
from geopac_dist.estimates import listing
from geopac_dist.estimates.bounds import BoundFinder, tightest
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.controls import COMMANDS, Controls
from geopac_dist.estimates.curves import curve_sizes, select
from geopac_dist.estimates.goals import Goals, Probabilities
from geopac_dist.estimates.ranking import rank_learners
from geopac_dist.estimates.scaling import SCALES
from geopac_dist.reports.defaults import study_goals
from geopac_dist.reports.failures import counts_by_learner, rows_in
from geopac_dist.reports.methods import methods
from geopac_dist.reports.panels import MAX_METRICS, MAX_SWEEPS, Subject, galleries
from geopac_dist.reports.ranking import ranking_table
from geopac_dist.reports.reasons import reasons, split_reasons
from geopac_dist.reports.summary import answer_table, metric_counts, result_table, status_of
from geopac_dist.reports.terminal import describe_searches
from geopac_dist.stats.m_star import Method
from geopac_dist.study.component import Component, Origin
from geopac_dist.study.construction import build
from geopac_dist.study.table_notes import table_notes

#: The limit on the rows of one table.
MAX_ROWS = 200

#: The limit on the messages shown for one reason, which differ only in their numbers.
_MAX_VARIANTS = 20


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
    return render_report(
        anonymity.anonymous(results) if anonymous else results,
        eps=eps,
        delta=delta,
        confidence=confidence,
        method=method,
        where=where,
        replays=replays,
    )


def render_report(
    results: Results,
    *,
    eps: Probabilities | None,
    delta: Probabilities | None,
    confidence: float,
    method: Method | None,
    where: Mapping[str, Any] | None,
    replays: bool,
    controls: Controls = COMMANDS,
) -> str:
    """Return the `report` of some results, with advice that names these controls."""
    status = status_of(results)
    ds = select(to_dataset(results), where or {})
    goals = study_goals(ds, eps, delta, confidence, method)
    rows = rows_in(results, ds.coords)
    counts = counts_by_learner(rows, ds) if where else status["learners"]
    return _template().render(
        **_findings(ds, rows, goals, replays),
        status=status,
        table_notes=table_notes(results.manifest, rows.parts),
        counts=counts,
        totals=sum(map(Counter, counts.values()), Counter[str]()),
        metric_values=metric_counts(rows),
        reasons=split_reasons(reasons(rows, max_others=_MAX_VARIANTS - 1)),
        has_messages="message" in rows.columns,
        searches=status["search_progress"] and describe_searches(status["search_progress"]),
        max_rows=MAX_ROWS,
        manifest=results.manifest,
        goals=goals,
        where=where,
        controls=controls,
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


def _findings(ds: xr.Dataset, results: Results, goals: Goals, replays: bool) -> dict[str, Any]:
    """Return the page's findings, for a selection that keeps every dimension, and its rows."""
    answers = sample_complexity(ds, goals.eps, goals.delta, goals.confidence, method=goals.method)
    if not (run := listing.was_run(answers)).any():
        return {
            "answers": None,
            "ranking": None,
            "is_unranked": False,
            "worst": None,
            "fits": [],
            "galleries": [],
            "unshown": [],
            "methods": None,
        }
    asked = run | (answers["n_missing"] > 0)
    used = {dim: asked.any([d for d in asked.dims if d != dim]).values for dim in curve_sizes(ds)}
    used = {dim: flags for dim, flags in used.items() if not flags.all()}
    ds, answers = ds.isel(used), answers.isel(used)
    subject = Subject(ds, results.manifest, goals, answers, BoundFinder(ds))
    ranking = _ranking(subject) if subject.can_resample else None
    fits = _fits(subject) if subject.can_resample else None
    return {
        "answers": _with_bounds(answer_table(answers, MAX_ROWS), subject.overlay),
        "shared": {
            key: answers[key].item() for key in listing.ANSWER_KEYS if answers[key].size == 1
        },
        "unshown": subject.sweeps()[MAX_SWEEPS:] + subject.metrics()[MAX_METRICS:],
        "ranking": ranking,
        "is_unranked": subject.can_resample and ranking is None and ds.sizes["learner"] > 1,
        "worst": _worst_case(subject),
        "fits": fits,
        "methods": methods(results, ds, goals, answers, resampled=bool(ranking or fits)),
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
    tables = []
    for along, fit in subject.fits.items():
        table = result_table(fit, fit["slope"].notnull(), MAX_ROWS)
        if table["rows"]:
            tables.append(table | {"scale": SCALES.get(along, along)})
    return tables


def _unbroken(text: str) -> str:
    return text.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
