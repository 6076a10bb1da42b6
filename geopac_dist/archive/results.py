"""The rows that count: one for each trial that has been run."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from geopac_dist.archive.metrics import failed_metrics, lacking_metrics, with_metrics
from geopac_dist.geometry.arrays import Bools, Ints
from geopac_dist.study.catalogue import Catalogue
from geopac_dist.study.definitions import DIMS, KINDS, PROBLEM_KINDS, Kind, Name
from geopac_dist.study.extent import Extent
from geopac_dist.study.records import MEASURES, METRIC_MESSAGE, METRIC_VERSION, Status

#: Whether failures are to be repeated, or the time before which they are.
Retry: TypeAlias = bool | datetime

#: The measures that depend on how a trial was executed.
TIMINGS = ("fit_seconds", "seconds", "n_shards")


@dataclass(frozen=True, eq=False)
class Results:
    """A study's catalogue and its rows, which are sorted and indexed by flat place in the grid."""

    catalogue: Catalogue
    rows: pd.DataFrame
    #: Each set of package versions that computed a row.
    software: Sequence[Mapping[str, str]] = ()
    #: The specs that were run, by the hashes in the rows' `spec`.
    specs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, catalogue: Catalogue, journal: pd.DataFrame) -> "Results":
        """Drop superseded rows, and choose one where a trial has several.

        The newer versions win, then a success, then a skip; the first written of those, or else
        the last failure, which is what a retry found.
        """
        places = [_find(journal[dim], catalogue.axes[dim]) for dim in DIMS]
        ranks = [_version_ranks(catalogue, journal, kind) for kind in KINDS]
        counting = np.flatnonzero(np.logical_and.reduce([x >= 0 for x in (*places, *ranks)]))
        flat = np.ravel_multi_index([place[counting] for place in places], catalogue.shape)
        order = np.argsort(flat, kind="stable")
        twins, owners = counting[order], np.arange(len(order))
        if not np.diff(flat[order]).all():
            failed, written = failures(journal).to_numpy(), journal["written"].astype("int64")
            keys = (
                journal["batch"].to_numpy(),
                np.where(failed, -written, written),
                (journal["status"].to_numpy() != Status.OK).astype(int) + failed,
                -np.sum(ranks, axis=0),
            )
            order = np.lexsort([*(key[counting] for key in keys), flat])
            wins = np.append(True, np.diff(flat[order]) != 0)
            twins, owners, order = counting[order], np.cumsum(wins) - 1, order[wins]
            same = np.logical_and.reduce([x[twins] == x[counting[order]][owners] for x in ranks])
            twins, owners = twins[same], owners[same]
        rows = journal.take(counting[order]).set_axis(flat[order])
        rows = with_metrics(rows, catalogue, journal, twins, owners)
        software = [json.loads(text) for text in sorted(rows["software"].unique().dropna())]
        return cls(catalogue, rows, software)

    def within(self, extent: Extent, share: Bools) -> pd.DataFrame:
        """The rows of those of an extent's trials that `share` marks, by (trial, *cell)."""
        inside, places = self._locate(extent)
        inside[inside] = share[(places[-1], *places[:-1])]
        return self.rows if inside.all() else self.rows[inside]

    def to_repeat(self, *, retry: Retry, metrics: Sequence[str]) -> Bools:
        """Which rows lack one of these metrics. A retry adds the failures."""
        again = lacking_metrics(self.rows, metrics)
        if retry:
            failed = failures(self.rows) | failed_metrics(self.rows, metrics)
            again |= (
                failed & (self.rows["written"] < retry) if isinstance(retry, datetime) else failed
            )
        return np.asarray(again, np.bool_)

    def todo(self, extent: Extent, *, retry: Retry, metrics: Sequence[str] = ()) -> Bools:
        """Which of an extent's trials have no row or are `to_repeat`, by (trial, *cell)."""
        todo = np.repeat(extent.wanted[None], extent.trials, axis=0)
        inside, places = self._locate(extent)
        todo[(places[-1], *places[:-1])] = self.to_repeat(retry=retry, metrics=metrics)[inside]
        return todo

    def version_counts(self) -> dict[Name, dict[str, int]]:
        """The number of rows for each label, by the version of its code."""
        counts: dict[Name, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for kind in KINDS:
            groups = self.rows.groupby([_owner(kind), f"{kind}_version"], observed=True)
            for (owner, version), n in groups.size().items():
                counts[kind, _label(kind, owner)][version] += n
        for name in self.catalogue.metrics:
            versions = self.rows[METRIC_VERSION + name][self.rows[METRIC_MESSAGE + name].isna()]
            for version, n in versions.groupby(versions, observed=True).size().items():
                counts["metric", name][version] = n
        return {name: dict(versions) for name, versions in counts.items()}

    def planned(self) -> pd.Series:
        """The trials that any request has asked for, by learner. A search's count once run."""
        axes, shape = self.catalogue.axes, self.catalogue.shape
        cells, last = np.divmod(self.rows.index.to_numpy(), shape[-1])
        parts = [pd.Series(last + 1, cells)]
        for extent in self.catalogue.extents:
            if extent.search is None:
                places = self.catalogue.places_of(extent)
                parts.append(pd.Series(extent.trials, np.ravel_multi_index(places, shape[:-1])))
        trials = pd.concat(parts).groupby(level=0).max()
        learners = trials.index // math.prod(shape[2:-1]) % shape[1]
        totals = np.bincount(learners, trials, minlength=shape[1]).astype(np.int64)
        return pd.Series(totals, axes["learner"])

    def _locate(self, extent: Extent) -> tuple[Bools, list[Ints]]:
        """Which rows an extent asks for, and their places along its axes."""
        axes = {**extent.axes, "trial": range(extent.trials)}
        places = [_find(self.rows[dim], axes[dim]) for dim in DIMS]
        inside = np.logical_and.reduce([place >= 0 for place in places])
        inside &= extent.wanted[tuple(places[:-1])]
        return inside, [place[inside] for place in places]


def failures(rows: pd.DataFrame) -> pd.Series:
    """Which rows failed or timed out."""
    return rows["status"].isin([Status.FAILED, Status.TIMEOUT])


def places_in_grid(catalogue: Catalogue, rows: pd.DataFrame) -> Ints:
    """Each row's flat place in the grid, or -1 if it has none."""
    places = [_find(rows[dim], catalogue.axes[dim]) for dim in DIMS]
    flat = np.ravel_multi_index(places, catalogue.shape, mode="clip")
    return np.where(np.min(places, axis=0) < 0, -1, flat)


def conflicts(journal: pd.DataFrame) -> list[dict[str, Any]]:
    """The trials to which one version of the code gave two results, and the values that differ."""
    identity = [*DIMS, *(f"{kind}_version" for kind in KINDS)]
    compared = ["status", *(name for name in MEASURES if name not in TIMINGS)]
    rows = journal.loc[~failures(journal), [*identity, *compared]].drop_duplicates()
    found = []
    for key, group in rows[rows.duplicated(identity, keep=False)].groupby(identity, observed=True):
        values = {name: sorted(group[name].dropna().unique().tolist()) for name in compared}
        if differing := {name: seen for name, seen in values.items() if len(seen) > 1}:
            trial = {dim: np.asarray(value).item() for dim, value in zip(DIMS, key, strict=False)}
            found.append({"trial": trial, "values": differing})
    return found


def _find(column: pd.Series, axis: Sequence[Any]) -> Ints:
    """The place of each value along an axis, or -1."""
    codes, values = pd.factorize(column)
    return np.asarray(pd.Index(axis).get_indexer(np.asarray(values)), np.int32)[codes]  # type: ignore[no-any-return]


def _version_ranks(catalogue: Catalogue, journal: pd.DataFrame, kind: Kind) -> Ints:
    """The place of each row's version among those that count for its label, or -1."""
    owners, versions = journal[_owner(kind)].cat, journal[f"{kind}_version"].cat
    table = np.full((len(owners.categories), len(versions.categories)), -1, np.int16)
    for row, owner in enumerate(owners.categories):
        meaning = catalogue.meanings.get((kind, _label(kind, owner)))
        if meaning is not None:
            table[row] = pd.Index(meaning.versions).get_indexer(versions.categories)
    return np.asarray(table[owners.codes, versions.codes])


def _owner(kind: Kind) -> str:
    """The column that holds the labels of a kind."""
    return "problem" if kind in PROBLEM_KINDS else "learner"


def _label(kind: Kind, owner: str) -> str:
    if kind in PROBLEM_KINDS:
        return f"{owner}//".split("/")[PROBLEM_KINDS.index(kind)]
    return owner if kind == "learner" else "test"
