"""The work that may be long or large. It runs in a `JobPool`, never in the server's process."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geopac_dist.archive.studies import find_study, open_results
from geopac_dist.archive.upkeep.export import export as write_export
from geopac_dist.engine.run import prepare
from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import parse_method, parse_numbers, parse_slices
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import select
from geopac_dist.estimates.listing import answers_json
from geopac_dist.reports.html import report as make_report
from geopac_dist.reports.summary import status_of
from geopac_dist.service.admission import admit, parse_spec
from geopac_dist.service.live_plot import live_plot
from geopac_dist.service.settings import Settings
from geopac_dist.stats.m_star import Method
from geopac_dist.study.spec.search import MAX_GOALS

#: Dimensions, each with some of its values. Unlike a dict, it can be part of a cache's key.
Axes = tuple[tuple[str, tuple[Any, ...]], ...]


@dataclass(frozen=True)
class SpecUpload:
    """A spec as a client sent it, not yet parsed."""

    body: bytes
    is_json: bool = False
    name: str = "study"  #: The study's name, if the spec has none.
    retry: bool = False


@dataclass(frozen=True)
class CheckedSpec:
    """A spec that may be run, and the counts of its trials."""

    study: str
    spec: dict[str, Any]
    total: int
    reused: int
    open_ended: bool  #: Whether it is a search, whose total will grow.
    warnings: list[str]


@dataclass(frozen=True)
class ComplexityQuery:
    """The goals at which m* is wanted, and the part of the study to estimate it for."""

    eps: tuple[float, ...]
    delta: tuple[float, ...]
    confidence: float
    where: Axes
    worst_case: bool
    method: Method | None  #: None leaves it to the default.


def parse_query(
    eps: list[str],
    delta: list[str],
    confidence: float,
    where: list[str],
    worst_case: bool = False,
    method: str = "",
) -> ComplexityQuery:
    """Parse a URL's parameters, which are written as on the command line."""
    epsilons, deltas = tuple(parse_numbers("eps", eps)), tuple(parse_numbers("delta", delta))
    if len(epsilons) * len(deltas) > MAX_GOALS:
        raise InputError(f"eps and delta make over {MAX_GOALS} pairs, the limit. List fewer.")
    kept = _frozen(parse_slices("where", filter(None, where)))
    chosen = parse_method("method", method) if method else None
    return ComplexityQuery(epsilons, deltas, confidence, kept, worst_case, chosen)


def check_spec(settings: Settings, upload: SpecUpload, register: bool) -> CheckedSpec:
    """Count a spec's trials. With `register`, its study then exists and later specs must fit it."""
    keys = parse_spec(upload.body, upload.is_json, upload.name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            plan = admit(keys, settings)
            stored = json.loads(json.dumps(keys, allow_nan=False))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # A plug-in may raise anything at a wrong parameter.
            raise InputError(f"The spec cannot be used: {type(error).__name__}: {error}") from None
        prepared = prepare(plan, settings.archive, retry=upload.retry, dry_run=True)
        if register:  # Last, so that a spec that is too large to count leaves nothing behind.
            prepared.study.register(plan.manifest, redo=(), accept=(), write=True)
    notes = list(dict.fromkeys(str(note.message) for note in caught))
    total, reused = prepared.summary.planned, prepared.summary.reused
    return CheckedSpec(plan.manifest.name, stored, total, reused, plan.search is not None, notes)


def status(settings: Settings, study: str) -> dict[str, Any]:
    """Return one study's entry in `geopac status --json`."""
    return status_of(find_study(settings.archive, study).read())


def complexity(settings: Settings, study: str, query: ComplexityQuery) -> dict[str, Any]:
    """Return what `geopac complexity --json` prints."""
    ds = select(open_results(settings.archive, study), dict(query.where))
    answers = sample_complexity(
        ds,
        query.eps,
        query.delta,
        query.confidence,
        worst_case=query.worst_case,
        method=query.method or "exact",
    )
    return {"study": study, **answers_json(answers)}


def report(settings: Settings, study: str, query: ComplexityQuery) -> str:
    """Return the page that `geopac report` writes."""
    return make_report(
        settings.archive,
        study,
        eps=query.eps,
        delta=query.delta,
        confidence=query.confidence,
        method=query.method,
        where=dict(query.where),
    )


def axes(settings: Settings, spec_json: str) -> Axes:
    """Return the axes of the cells that a spec asks for."""
    return _frozen(admit(json.loads(spec_json), settings).request.axes)


def curves(settings: Settings, study: str, cells: Axes) -> list[tuple[str, str]]:
    """Return the `live_plot` of some of a study's cells."""
    return live_plot(open_results(settings.archive, study), dict(cells))


def export(settings: Settings, study: str, path: Path) -> None:
    """Write the file that `geopac export` writes."""
    write_export(find_study(settings.archive, study).read(), path)


def _frozen(values_by_dim: Mapping[str, Sequence[Any]]) -> Axes:
    return tuple((dim, tuple(values)) for dim, values in values_by_dim.items())
