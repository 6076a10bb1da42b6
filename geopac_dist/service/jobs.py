"""The work that may be long or large. It runs in helper processes, never in the server's own."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geopac_dist.archive.studies import find_study, open_results
from geopac_dist.archive.upkeep.export import export as write_export
from geopac_dist.engine.run import prepare
from geopac_dist.errors import InputError
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import select
from geopac_dist.estimates.listing import answers_json
from geopac_dist.reports.html import report as make_report
from geopac_dist.reports.summary import status_of
from geopac_dist.service.admission import admit, parse
from geopac_dist.service.live_plot import live_plot
from geopac_dist.service.settings import Settings


@dataclass(frozen=True)
class Draft:
    """A spec as it came."""

    body: bytes
    is_json: bool = False
    name: str = "study"  #: The study's, if the spec has none.
    retry: bool = False


@dataclass(frozen=True)
class Checked:
    """A spec that may be run."""

    study: str
    spec: dict[str, Any]
    total: int
    reused: int
    open_ended: bool  #: Whether it is a search, whose total will grow.
    warnings: list[str]


@dataclass(frozen=True)
class Question:
    """What a reader asks of a study."""

    eps: tuple[float, ...]
    delta: tuple[float, ...]
    confidence: float
    where: tuple[tuple[str, tuple[str, ...]], ...]  #: Coordinates, and the values to keep.
    worst_case: bool = False


def check(settings: Settings, draft: Draft, register: bool) -> Checked:
    """Count a spec's trials. With `register`, its study then exists and later specs must fit it."""
    keys = parse(draft.body, draft.is_json, draft.name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            plan = admit(keys, settings)
            stored = json.loads(json.dumps(keys, allow_nan=False))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # A plug-in may raise anything at a wrong parameter.
            raise InputError(f"The spec cannot be used: {type(error).__name__}: {error}") from None
        summary = prepare(plan, settings.archive, retry=draft.retry, dry_run=not register).summary
    notes = list(dict.fromkeys(str(note.message) for note in caught))
    searched = plan.search is not None
    return Checked(plan.manifest.name, stored, summary.planned, summary.reused, searched, notes)


def status(settings: Settings, study: str) -> dict[str, Any]:
    """As `geopac status --json` gives for one study."""
    return status_of(find_study(settings.archive, study).read())


def complexity(settings: Settings, study: str, asked: Question) -> dict[str, Any]:
    """As `geopac complexity --json`."""
    ds = select(open_results(settings.archive, study), dict(asked.where))
    answers = sample_complexity(
        ds, asked.eps, asked.delta, asked.confidence, worst_case=asked.worst_case
    )
    return {"study": study, **answers_json(answers)}


def report(settings: Settings, study: str, asked: Question) -> str:
    """As `geopac report`."""
    return make_report(
        settings.archive,
        study,
        eps=asked.eps,
        delta=asked.delta,
        confidence=asked.confidence,
        where=dict(asked.where),
    )


def curves(settings: Settings, study: str, spec: str) -> list[tuple[str, str]]:
    """`live_plot` for the cells of a spec, which is JSON."""
    axes: Mapping[str, Any] = admit(json.loads(spec), settings).request.axes
    return live_plot(open_results(settings.archive, study), axes)


def export(settings: Settings, study: str, path: Path) -> None:
    """As `geopac export`."""
    write_export(find_study(settings.archive, study).read(), path)
