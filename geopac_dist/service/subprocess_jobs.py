"""The work that may be long or large. It runs in a `JobPool`, never in the server's process."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from geopac_dist.archive.manifests import manifest_numbers
from geopac_dist.archive.studies import find_study, open_results
from geopac_dist.archive.upkeep.bundle import write_bundle
from geopac_dist.archive.upkeep.export import export as write_export
from geopac_dist.engine.cost.estimate import estimate_plan
from geopac_dist.engine.run import prepare
from geopac_dist.errors import ClusterError, InputError
from geopac_dist.estimates import forecasts
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.controls import PAGES
from geopac_dist.estimates.curves import select
from geopac_dist.estimates.listing import answers_json
from geopac_dist.estimates.ranking import rank_learners
from geopac_dist.reports.forecast import forecast_json, forecast_table
from geopac_dist.reports.formats import PrintedTable
from geopac_dist.reports.html import render_report
from geopac_dist.reports.ranking import ranking_json
from geopac_dist.reports.summary import stored_status
from geopac_dist.service.admission import admit, parse_spec
from geopac_dist.service.live_plot import live_plot
from geopac_dist.service.queries import Axes, ComplexityQuery, ForecastQuery, frozen_axes
from geopac_dist.service.run_answer import run_answer
from geopac_dist.service.settings import Settings
from geopac_dist.service.spec_texts import toml_of_study
from geopac_dist.study.plan import Plan


@dataclass(frozen=True)
class SpecUpload:
    """A spec as a client sent it, not yet parsed."""

    body: bytes
    is_json: bool = False
    name: str | None = None  #: The study's name, if the spec has none.
    retry: bool = False
    text: str | None = None  #: The TOML from which a body in JSON was made.


@dataclass(frozen=True)
class CheckedSpec:
    """A spec that may be run, and the counts of its trials."""

    study: str
    spec: dict[str, Any]
    text: str | None  #: The spec as it was typed, if that was in TOML.
    total: int
    reused: int
    open_ended: bool  #: Whether it is a search, whose total will grow.
    extends: bool  #: Whether the archive has its study already.
    warnings: list[str]


@dataclass(frozen=True)
class RunScope:
    """The part of a study that a run is about."""

    axes: Axes
    search_json: str  #: Its search's settings, or null.


def check_spec(settings: Settings, upload: SpecUpload, register: bool) -> CheckedSpec:
    """Count a spec's trials. With `register`, its study then exists and later specs must fit it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        plan, stored = _admitted(upload, settings)
        prepared = prepare(plan, settings.archive, retry=upload.retry, dry_run=True)
        extends = bool(manifest_numbers(prepared.study.path))
        if register:  # Last, so that a spec that is too large to count leaves nothing behind.
            prepared.study.register(plan.manifest, redo=(), accept=(), write=True)
    return CheckedSpec(
        study=plan.manifest.name,
        spec=stored,
        text=upload.text if upload.is_json else upload.body.decode("utf-8-sig"),
        total=prepared.summary.planned,
        reused=prepared.summary.reused,
        open_ended=plan.search is not None,
        extends=extends,
        warnings=list(dict.fromkeys(str(note.message) for note in caught)),
    )


def estimate(settings: Settings, upload: SpecUpload, workers: int) -> dict[str, Any]:
    """Return what `gp.estimate` does. Its pilot's trials keep to the service's limits."""
    plan, _ = _admitted(upload, settings)
    try:
        found = estimate_plan(plan, settings.archive, workers=workers, retry=upload.retry)
    except ClusterError as error:
        raise InputError(str(error)) from None
    return {"study": plan.manifest.name} | found


def _admitted(upload: SpecUpload, settings: Settings) -> tuple[Plan, dict[str, Any]]:
    """Return a spec's plan, and its keys as they can be stored."""
    keys = parse_spec(upload.body, upload.is_json, upload.name)
    try:
        return admit(keys, settings), json.loads(json.dumps(keys, allow_nan=False))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A plug-in may raise anything at a wrong parameter.
        raise InputError(f"The spec cannot be used: {type(error).__name__}: {error}") from None


def status(settings: Settings, study: str) -> dict[str, Any]:
    """Return one study's entry in `geopac status --json`."""
    return stored_status(find_study(settings.archive, study))


def complexity(settings: Settings, study: str, query: ComplexityQuery) -> dict[str, Any]:
    """Return what `geopac complexity --json` prints."""
    ds = select(open_results(settings.archive, study), dict(query.where))
    answers = sample_complexity(
        ds,
        query.eps,
        query.delta,
        query.confidence,
        worst_case=query.worst_case,
        method=query.method,
    )
    return {"study": study, **answers_json(answers)}


def compare(settings: Settings, study: str, query: ComplexityQuery) -> dict[str, Any]:
    """Return what `geopac compare --json` prints."""
    ds = select(open_results(settings.archive, study), dict(query.where))
    ranking = rank_learners(ds, query.eps, query.delta, query.confidence, method=query.method)
    return {"study": study, **ranking_json(ranking)}


def forecast(settings: Settings, study: str, query: ForecastQuery) -> dict[str, Any]:
    """Return what `geopac forecast --json` prints."""
    ds = select(open_results(settings.archive, study), dict(query.where))
    return {"study": study, **forecast_json(_forecast(ds, query))}


def shown_forecast(settings: Settings, study: str, query: ForecastQuery) -> PrintedTable:
    """Return the table that `geopac forecast` prints."""
    ds = select(open_results(settings.archive, study), dict(query.where))
    return forecast_table(study, _forecast(ds, query))


def _forecast(ds: xr.Dataset, query: ForecastQuery) -> xr.Dataset:
    return forecasts.forecast(ds, query.m, error=query.error, confidence=query.confidence)


def spec(settings: Settings, study: str) -> str:
    """Return a spec that asks for the trials of a study."""
    return toml_of_study(find_study(settings.archive, study).read(), settings.data)


def report(settings: Settings, study: str, query: ComplexityQuery) -> str:
    """Return the page that `geopac report` writes, with advice that names the pages' controls."""
    return render_report(
        find_study(settings.archive, study).read(),
        eps=query.eps,
        delta=query.delta,
        confidence=query.confidence,
        method=query.method,
        where=dict(query.where),
        replays=True,
        controls=PAGES,
    )


def scope(settings: Settings, spec_json: str) -> RunScope:
    """Return the cells that a spec asks for, and its search."""
    request = admit(json.loads(spec_json), settings).request
    return RunScope(frozen_axes(request.axes), json.dumps(request.search))


def answer(settings: Settings, study: str, run: RunScope) -> dict[str, Any] | None:
    """Return the `run_answer` of a run."""
    results = find_study(settings.archive, study).read()
    return run_answer(results, dict(run.axes), json.loads(run.search_json))


def curves(settings: Settings, study: str, run: RunScope) -> list[tuple[str, str]]:
    """Return the `live_plot` of a run."""
    return live_plot(open_results(settings.archive, study), dict(run.axes))


def export(settings: Settings, study: str, path: Path) -> None:
    """Write the file that `geopac export` writes."""
    stored = find_study(settings.archive, study)
    if path.suffix == ".zip":
        write_bundle(stored, path)
    else:
        write_export(stored.read(), path)
