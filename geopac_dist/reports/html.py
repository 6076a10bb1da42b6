"""A study as one page of HTML."""

import json
from collections.abc import Mapping
from typing import Any

import jinja2
import xarray as xr

from geopac_dist._text import printable_lines
from geopac_dist._version import __version__
from geopac_dist.archive import anonymity
from geopac_dist.archive.dataset import manifest_of, to_dataset
from geopac_dist.archive.storage.paths import ArchiveLike
from geopac_dist.archive.studies import find_study
from geopac_dist.errors import InputError
from geopac_dist.estimates import listing
from geopac_dist.estimates.bounds import Overlay, tightest
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import cell_sizes, select
from geopac_dist.estimates.goals import Chances, Goals
from geopac_dist.estimates.scaling import SCALES, fit_scaling
from geopac_dist.reports.panels import galleries, numeric_axes
from geopac_dist.reports.summary import status_of
from geopac_dist.study.component import Component, Origin
from geopac_dist.study.construction import build
from geopac_dist.study.manifest import Manifest

#: The rows of one table.
MAX_ROWS = 200

#: Cells times goals, past which the exponents are left out.
_MAX_FITTED = 2000

_USUAL_GOAL = {"eps": 0.1, "delta": 0.05}


def report(
    archive: ArchiveLike,
    study: str | None = None,
    *,
    eps: Chances | None = None,
    delta: Chances | None = None,
    confidence: float = 0.95,
    where: Mapping[str, Any] | None = None,
    replays: bool = True,
    anonymous: bool = False,
) -> str:
    """A study's answers, plots, failures, spec and provenance, as HTML that needs no network.

    Parameters
    ----------
    archive, study
        As for `open_results`.
    eps, delta, confidence
        As for `sample_complexity`. By default eps and delta are those of the study's last search,
        or else 0.1 and 0.05.
    where : dict, optional
        For some coordinates, the value or the list of values to keep. They may be given as text.
    replays : bool
        Whether to run a few quick trials of built-in learners again, in order to draw them.
    anonymous : bool
        Whether to leave out hosts, users, paths, messages and the specs as they were written.
    """
    results = find_study(archive, study).read()
    results = anonymity.anonymous(results) if anonymous else results
    status, where = status_of(results), where or {}
    usual = status["searches"][-1] if status["searches"] else _USUAL_GOAL
    eps, delta = usual["eps"] if eps is None else eps, usual["delta"] if delta is None else delta
    goals = Goals.of(ds := select(to_dataset(results), where), eps, delta, confidence)
    return render(ds, status, goals, where=where, replays=replays)


def render(
    ds: xr.Dataset,
    status: Mapping[str, Any],
    goals: Goals,
    *,
    where: Mapping[str, Any],
    replays: bool,
) -> str:
    """The page for a selection that keeps every dimension, and its study's `status_of`."""
    manifest = manifest_of(ds, "The Dataset")
    answers = sample_complexity(ds, goals.eps, goals.delta, goals.confidence)
    page: dict[str, Any] = {"answers": None, "worst": None, "fits": [], "galleries": []}
    if (run := listing.was_run(answers)).any():
        used = {dim: run.any([d for d in run.dims if d != dim]).values for dim in cell_sizes(ds)}
        used = {dim: flags for dim, flags in used.items() if not flags.all()}
        ds, answers = ds.isel(used), answers.isel(used)
        page = {
            "answers": _table(answers, Overlay(ds)),
            "shared": {key: answers[key].item() for key in listing.KEYS if answers[key].size == 1},
            "worst": _worst_case(ds, manifest, goals),
            "fits": _fits(ds, goals) if answers["m_star"].size <= _MAX_FITTED else None,
            "galleries": [g for g in galleries(ds, answers, goals, replays=replays) if g.panels],
        }
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("geopac_dist.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "cell": lambda cell: _unbroken(listing.cell_words(cell)),
        "unbroken": _unbroken,
        "count": listing.count_words,
        "value": listing.value_words,
        "answer": listing.answer_words,
        "json": lambda value, **options: json.dumps(value, ensure_ascii=False, **options),
        "visible": printable_lines,
    }
    return pages.get_template("report.html").render(
        **page, status=status, manifest=manifest, goals=goals, where=where, version=__version__
    )


def _table(answers: xr.Dataset, overlay: Overlay | None) -> dict[str, Any]:
    run = listing.was_run(answers)
    rows = listing.rows_of(answers, run, MAX_ROWS)
    for row in rows:
        found = overlay.applying(row) if overlay and row["n_trials"] else []
        row |= {side: tightest(found, side) for side in ("lower", "upper")}
    shared, keys = listing.split_keys(rows)
    return {
        "rows": rows,
        "total": int(run.sum()),
        "shared": shared,
        "varying": keys,
        "notes": listing.number_advice(rows),
        "sides": [side for side in ("lower", "upper") if any(row[side] for row in rows)],
        "guesses": any(row["m_guess"] < row["m_star"] for row in rows),
        "unknown": any(row["n_unknown"] for row in rows),
    }


def _worst_case(ds: xr.Dataset, manifest: Manifest, goals: Goals) -> dict[str, Any] | None:
    """Over the problems whose target is the same in every trial, if there are several."""
    targets = [manifest.components["target", label] for label in ds["target"].values]
    fixed = [place for place, target in enumerate(targets) if _is_fixed(target)]
    if len(fixed) < 2:
        return None
    part = ds.isel(problem=fixed)
    answers = sample_complexity(part, goals.eps, goals.delta, goals.confidence, worst_case=True)
    return _table(answers, None) | {"problems": len(fixed)}


def _is_fixed(target: Component) -> bool:
    if target.origin is not Origin.BUILT_IN:  # A report must not import a user's class.
        return "instance" in target.params
    try:
        return build("target", target, {"d": 1, "s": 1}).fixed_instance() is not None
    except InputError:  # The archive is from a version with other targets.
        return False


def _fits(ds: xr.Dataset, goals: Goals) -> list[dict[str, Any]]:
    tables = []
    for along in [name for name in numeric_axes(ds, goals) if name != "delta"]:
        fit = fit_scaling(ds, along, goals.eps, goals.delta, goals.confidence)
        fitted = fit["slope"].notnull()
        if rows := listing.rows_of(fit, fitted, MAX_ROWS):
            shared, keys = listing.split_keys(rows)
            table = {"rows": rows, "total": int(fitted.sum()), "shared": shared, "varying": keys}
            tables.append(table | {"scale": SCALES.get(along, along)})
    return tables


def _unbroken(text: str) -> str:
    return text.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
