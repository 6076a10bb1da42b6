"""A spec for a stored study, with comments on what one TOML file cannot express."""

import itertools
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from geopac_dist._text import nested_texts, plural, printable
from geopac_dist._typing import Bools, Floats
from geopac_dist.archive.results import Results
from geopac_dist.stats.stopping import advance
from geopac_dist.study.component import OBJECT_PREFIX, PROBLEM_KINDS, base_label
from geopac_dist.study.grid import GridRequest
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import describe_table
from geopac_dist.study.records import METRIC, METRIC_VERSION, Status
from geopac_dist.study.spec.joining import fewest, labels_in, requests_of
from geopac_dist.study.spec.request_keys import is_object, request_keys
from geopac_dist.study.spec.schema import IN_MEMORY
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from geopac_dist.study.spec.writing import spec_to_toml, toml_value
from geopac_dist.tables.reading import shipped

#: Starts each further spec of a study, which follows as comments.
FURTHER_SPEC = "# ---- Another spec of this study ----"

#: What an anonymous export or a bundle has in place of a private value.
_ALIAS = re.compile(r"(path|hidden-[0-9a-f]{8})-[0-9]+")

_WIDTH = 100
_AS_DICT = "In Python, read this file with tomllib, and pass the dict to gp.run"


def study_spec(results: Results, table_path: Callable[[str], str] = str) -> str:
    """Return a TOML spec for a study's finished trials. None of the code that it names is run.

    If no one spec can ask for all the trials, it is that of the largest finished part, and the
    specs of the other parts follow as comments. `table_path` turns the stored path of a table's
    file into the one to show.
    """
    first, *others = sorted(
        _parts(results), key=lambda part: (not part.learners, not part.is_finished, -part.size)
    )
    text = first.text(table_path)
    if others:
        note = (
            "No one spec asks for all of this study's trials. The comments at the end hold"
            f" {plural(len(others), 'more spec')} for the rest. To use one, copy it to a file of"
            ' its own, without the first "# " of each line.'
        )
        text = _comment(note) + text
    for part in others:
        lines = part.text(table_path).split("\n")[:-1]
        text += f"\n{FURTHER_SPEC}\n" + "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return text


def file_name(path: str) -> str:
    """Return a table's path without its folders, for a spec that leaves this machine."""
    return PureWindowsPath(path).name  # It splits at both kinds of slash.


def _parts(results: Results) -> list["_Part"]:
    """Return few parts that hold all the trials. No finished request joins an unfinished one."""
    manifest = results.manifest
    requests = requests_of(manifest)
    parts = [_Part(results, request) for request in fewest(manifest, requests)]
    if all(part.is_finished for part in parts):
        return parts
    done = [request for request in requests if _Part(results, request).is_finished]
    finished = fewest(manifest, done)
    unfinished = fewest(
        manifest, (request for request in requests if request not in done), finished
    )
    return [_Part(results, request) for request in (*finished, *unfinished)]


@dataclass(frozen=True, eq=False)
class _Part:
    """The trials of a study that one spec asks for."""

    results: Results
    request: GridRequest

    @cached_property
    def rows(self) -> Results:
        """The stored rows of its trials. A search has all those of its curves."""
        grid = self.request.grid

        def is_its(rows: pd.DataFrame) -> Bools:
            keys = rows.assign(m=grid.axes["m"][0], trial=0) if self.request.search else rows
            indices = grid.indices_of(keys)
            return np.asarray((indices >= 0) & grid.trials_of(self.request.cells).flat[indices])

        return self.results.where(is_its, DIMS)

    @cached_property
    def learners(self) -> list[str]:
        """The labels of the learners that TOML can name."""
        manifest = self.results.manifest
        return [label for label in self.request.axes["learner"] if not is_object(manifest, label)]

    @property
    def size(self) -> int:
        """The number of its rows that TOML can ask for."""
        return sum(
            int(rows["learner"].isin(self.learners).sum()) for rows in self.rows.parts(["learner"])
        )

    @cached_property
    def is_finished(self) -> bool:
        """Whether every trial has a row, or else whether the search has ended on every curve."""
        if self.request.search is None:
            return self.rows.n_rows == self.request.n_trials
        search = AdaptiveSearchConfig.model_construct(**self.request.search)
        curves = itertools.groupby(self.rows.cells(["trial", "error"]), lambda cell: cell[0][:-1])
        ended = [_has_ended(search, {key[-1]: rows for key, rows in cells}) for _, cells in curves]
        return len(ended) == self.request.n_trials and all(ended)

    def text(self, table_path: Callable[[str], str]) -> str:
        """Return its spec, under comments on what that leaves out."""
        manifest = self.results.manifest
        keys = request_keys(manifest, self.request)
        notes = [*self._object_notes(), *_alias_notes(keys)]
        if not self.is_finished:
            notes.append(
                "Some of these trials have not been computed, and running this spec computes them."
            )
        if recorded := [name for name in manifest.metrics if self._has_metric(name)]:
            keys["metrics"] = [manifest.metrics[name].use for name in recorded]
        notes += [
            f"The metric {toml_value(metric.use)} is left out, since some of these trials lack it."
            " Listing it in `metrics` computes those again."
            for name, metric in manifest.metrics.items()
            if name not in recorded
        ]
        if manifest.table is not None:
            table_keys = self._table_keys(table_path)
            keys["problem"] = table_keys | keys["problem"]
            notes += _table_notes(manifest.table, table_keys)
        self._add_execution_keys(keys)
        return "".join(map(_comment, notes)) + spec_to_toml(keys)

    def _has_metric(self, name: str) -> bool:
        # A snapshot has only the values.
        column = (METRIC_VERSION if METRIC_VERSION + name in self.rows.columns else METRIC) + name
        parts = self.rows.parts(["status", column])
        return all(rows[column][rows["status"] == Status.OK].notna().all() for rows in parts)

    def _object_notes(self) -> Iterator[str]:
        for label in self.request.axes["learner"]:
            if label not in self.learners:
                component = self.results.manifest.components["learner", label]
                params = f" with {toml_value(component.params)}" if component.params else ""
                yield (
                    f"The learner {toml_value(label)} is left out. It is a Python object, of the"
                    f" class {component.use.removeprefix(OBJECT_PREFIX)}{params}."
                )
        if len(self.learners) < len(self.request.axes["learner"]):
            yield (
                f'{_AS_DICT} with each such label in "learners", and its object under that label in'
                ' "learner".'
            )

    @cached_property
    def _specs(self) -> list[Mapping[str, Any]]:
        """The stored specs that computed its rows, the latest first."""
        if not self.results.specs or "spec" not in self.rows.columns:
            return []
        parts = self.rows.parts(["spec", "written"])
        written = pd.concat(rows.groupby("spec", observed=True)["written"].max() for rows in parts)
        hashes = written.sort_values(ascending=False).index.unique()
        return [self.results.specs[digest] for digest in hashes if digest in self.results.specs]

    def _table_keys(self, table_path: Callable[[str], str]) -> dict[str, Any]:
        """Return the keys of [problem] that read the table, which only a stored spec has."""
        problem = next(iter([*self._specs, *self.results.specs.values()]), {}).get("problem", {})
        keys = {key: value for key, value in problem.items() if key not in PROBLEM_KINDS}
        path = keys.pop("data", "")
        if path == IN_MEMORY or path.startswith(shipped.PREFIX):
            return {"data": path} | keys
        return {"data": path and table_path(path)} | keys

    def _add_execution_keys(self, keys: dict[str, Any]) -> None:
        """Add the keys that affect no result, as the latest run that set each one had it."""
        for spec in reversed(self._specs):
            keys |= {key: spec[key] for key in ("timeout", "shard", "trace") if key in spec}
            for kind, labels in labels_in(self.request.axes).items():
                tables = {
                    name.strip().casefold(): item for name, item in spec.get(kind, {}).items()
                }
                for label in self.learners if kind == "learner" else labels:
                    if limits := tables.get(base_label(label).casefold(), {}).get("run"):
                        keys[kind].setdefault(base_label(label), {})["run"] = limits
        if self.request.search:
            keys.pop("shard", None)


def _has_ended(search: AdaptiveSearchConfig, cells: Mapping[int, pd.DataFrame]) -> bool:
    """Return whether a search asks for no more than the rows that one curve has at each m."""

    def errors(m: int, n: int) -> Floats | None:
        if m not in cells or not np.array_equal(cells[m]["trial"].iloc[:n], np.arange(n)):
            return None
        return np.asarray(cells[m]["error"].iloc[:n], float)

    return not advance(search, errors).wanted


def _alias_notes(keys: Mapping[str, Any]) -> list[str]:
    texts = set(nested_texts([[*keys[kind].values()] for kind in ("learner", *PROBLEM_KINDS)]))
    return [
        f'"{text}" stands for a value that this copy of the study leaves out. To compute more'
        " trials, give the value itself, under a new label."
        for text in sorted(filter(_ALIAS.fullmatch, texts))
    ]


def _table_notes(table: Mapping[str, Any], keys: Mapping[str, Any]) -> list[str]:
    if keys["data"].startswith(shipped.PREFIX):
        return []
    advice = "Check the path in problem.data. A relative one starts from this file's folder."
    if keys["data"] == IN_MEMORY:
        advice = f"It was a DataFrame, which TOML cannot hold. {_AS_DICT} with it as problem.data."
    elif not keys["data"]:
        advice = "Its file is not recorded. Give it as problem.data, with problem.label."
    return [f"The data are {describe_table(table)}. The study does not hold the table. {advice}"]


def _comment(note: str) -> str:
    lines = textwrap.wrap(
        printable(note), _WIDTH - 2, break_long_words=False, break_on_hyphens=False
    )
    return "".join(f"# {line}\n" for line in lines) + "\n"
