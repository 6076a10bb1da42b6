"""From a spec to a plan: every name resolved and every parameter checked."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from geopac_dist.errors import InputError, suggestion
from geopac_dist.geometry.arrays import Bools
from geopac_dist.learners.imports import offers
from geopac_dist.problems.base import Distribution, Generator
from geopac_dist.problems.noise import LabelNoise
from geopac_dist.study import limits
from geopac_dist.study.catalogue import Catalogue, Meaning, describe
from geopac_dist.study.data import read_data, table_meanings
from geopac_dist.study.definitions import (
    PROBLEM_KINDS,
    Definition,
    Kind,
    Name,
    digest,
    family,
    names_of,
)
from geopac_dist.study.extent import CELL_DIMS, Extent
from geopac_dist.study.ladder import first_m
from geopac_dist.study.metrics import metric_names
from geopac_dist.study.objects import Prototype
from geopac_dist.study.parts import (
    REGISTRIES,
    build,
    check_builds,
    define,
    modules_of,
    resolve,
    version_of,
)
from geopac_dist.study.search import Search, check_held_out, check_measurable, most_m
from geopac_dist.study.sources import check_unedited
from geopac_dist.study.spec import Exclude, Limits, Spec
from geopac_dist.study.supplies import Supplies
from geopac_dist.study.variants import about, expand


@dataclass(frozen=True)
class Plan:
    """A checked spec."""

    #: Its definitions, each with the version of the code at hand, and its one extent.
    request: Catalogue
    run_tables: Mapping[Name, Limits]
    timeout: float | None
    shard: bool | Literal["auto"]
    trace: bool
    search: Search | None
    spec: Mapping[str, Any]  #: As JSON, with the keys that the user gave.
    supplies: Supplies

    @property
    def longest_timeout(self) -> float | None:
        """The largest time limit that any trial has, if any has one."""
        own = [self.run_tables["learner", label].timeout for label in self.extent.axes["learner"]]
        if None in own:
            own += [self.timeout, *(table.timeout for table in self.run_tables.values())]
        return max(filter(None, own), default=None)

    @property
    def extent(self) -> Extent:
        """The trials that it asks for."""
        return self.request.extents[0]

    def limits_for(self, problem: str, learner: str) -> Limits:
        """Each limit from the first `run` table that sets it, the learner's first."""
        settings: dict[str, Any] = {"timeout": self.timeout}
        for name in reversed(names_of(problem, learner)):
            settings |= self.run_tables.get(name, Limits()).model_dump(exclude_none=True)
        return Limits(**settings)


def make_plan(spec: Spec) -> Plan:
    """Resolve and check everything that a spec names."""
    test = Meaning(
        define("test", "test", spec.test.model_dump(), []), (version_of("test", "test"),)
    )
    meanings: dict[Name, Meaning] = {("test", "test"): test}
    run_tables: dict[Name, Limits] = {}
    prototypes: dict[str, Prototype] = {}
    listed: dict[Kind, list[str]] = {"learner": spec.learners}
    listed |= {kind: getattr(spec.problem, kind) for kind in PROBLEM_KINDS}
    if spec.problem.data is not None:
        listed |= {"target": [], "distribution": []}
    for kind, names in listed.items():
        for label, meaning, run, prototype in expand(kind, names, getattr(spec, kind)):
            meanings[kind, label], run_tables[kind, label] = meaning, run
            prototypes |= {meaning.versions[0]: prototype} if prototype else {}
    metrics = _metric_meanings(spec.metrics)
    _check_loaded([*meanings.values(), *metrics.values()])
    table = read_data(spec)
    meanings |= table_meanings(table) if table else {}

    labels: dict[str, list[str]] = {
        kind: sorted(label for key, label in meanings if key == kind) for kind in listed
    }
    numbers = {dim: sorted(set(values)) for dim, values in spec.grid if values}
    search, trials = spec.search, spec.trials or 1
    if table is not None:
        numbers = {"d": [len(table.features)], "s": [0]} | numbers
        search = search and _within_table(search, len(table.X))
    if search is not None:
        numbers["m"] = [first_m(search)]
    _check_size(labels | numbers, search.max_trials if search else trials)
    problems = map("/".join, itertools.product(*(labels[kind] for kind in PROBLEM_KINDS)))
    axes = {"problem": sorted(problems), "learner": labels["learner"]} | numbers
    with about("[[exclude]]"):
        excludes = sorted((_resolve(exclude, axes, spec) for exclude in spec.exclude), key=digest)
    extent = Extent(axes, trials, excludes, search.model_dump() if search else None)
    if not extent.n_trials:
        raise InputError("The [[exclude]] tables drop every cell. Remove one, or narrow it.")
    places = defaultdict(list)
    for place, problem in enumerate(axes["problem"]):
        for name in names_of(problem, "")[1:]:
            places[name].append(place)
    places |= {("learner", label): [place] for place, label in enumerate(axes["learner"])}
    for name, meaning in meanings.items():
        wanted = extent.wanted.take(places[name], axis=int(name[0] == "learner"))
        if meaning.definition.is_object or (table and name[0] in ("target", "distribution")):
            continue
        with about(describe(name)):
            _check_definition(name[0], meaning.definition, axes, wanted, on_table=bool(table))
            if search is not None and name[0] == "distribution":
                _check_eps(search.eps[0], spec.test.max_points, meaning.definition, axes, wanted)
    request = Catalogue(spec.name, spec.seed, meanings | metrics, (extent,))
    given = spec.model_dump(mode="json", exclude_unset=True, fallback=repr)
    supplies = Supplies(table, prototypes)
    return Plan(request, run_tables, spec.timeout, spec.shard, spec.trace, search, given, supplies)


def _metric_meanings(uses: list[str]) -> dict[Name, Meaning]:
    meanings: dict[Name, Meaning] = {}
    for name, use in metric_names(uses).items():
        with about(describe(("metric", name))):
            version = version_of("metric", resolve("metric", use))
        meanings["metric", name] = Meaning(Definition(use), (version,))
    return meanings


def _check_loaded(meanings: Iterable[Meaning]) -> None:
    """Refuse any code whose files have changed since this process imported them."""
    definitions = (meaning.definition for meaning in meanings if not meaning.definition.is_object)
    uses = {use for definition in definitions for use in definition.code if ":" in use}
    check_unedited({module for use in uses for module in modules_of(use)})


def _within_table(search: Search, rows: int) -> Search:
    """A search goes as far as leaves enough rows to test on, unless it is told how far."""
    if "m_max" not in search.model_fields_set:
        most = min(search.m_max, max(most_m(search.eps[0], rows), 1))
        search = search.model_copy(update={"m_max": most})
    check_held_out(search.eps[0], rows, search.m_max, "a search.m_max")
    return search


def _check_size(axes: Mapping[str, Sequence[Any]], trials: int) -> None:
    lengths = {dim: len(values) for dim, values in axes.items()} | {"trials": trials}
    total = math.prod(lengths.values())
    if total > limits.MOST_TRIALS:
        factors = " x ".join(f"{n:,} ({dim})" for dim, n in lengths.items() if n > 1)
        raise InputError(
            f"The grid has {factors} = {total:,} trials; the limit is {limits.MOST_TRIALS:,}."
            " Ask for fewer, or split it into several studies."
        )


def _resolve(exclude: Exclude, axes: Mapping[str, list[Any]], spec: Spec) -> dict[str, list[Any]]:
    """The values of each axis that the table names."""
    given = exclude.model_dump(exclude_none=True)
    if not given:
        raise InputError("an empty table would drop every cell. Give it a key, such as learner.")
    resolved: dict[str, list[Any]] = {}
    for key, values in given.items():
        if key in ("d", "s", "eta", "m"):
            resolved[key] = sorted(set(values) & set(axes[key]))
            continue
        dim = "learner" if key == "learner" else "problem"
        parts = {
            label: label.split("/")[PROBLEM_KINDS.index(key)] if key in PROBLEM_KINDS else label
            for label in axes[dim]
        }
        wanted = {value.strip().casefold() for value in values}
        known = {*parts.values(), *map(family, parts.values())}
        if key != "problem":  # It may name something that is not listed just now.
            known |= {*REGISTRIES[cast(Kind, key)], *offers(key), *getattr(spec, key)}
        for value in wanted - {name.casefold() for name in known}:
            raise InputError(f"there is no {key} {value!r}. {suggestion(value, known)}")
        resolved[dim] = [
            label
            for label in resolved.get(dim, axes[dim])
            if {parts[label].casefold(), family(parts[label]).casefold()} & wanted
        ]
    return resolved


def _check_definition(
    kind: Kind,
    definition: Definition,
    axes: Mapping[str, list[Any]],
    wanted: Bools,
    *,
    on_table: bool,
) -> None:
    """Build it as the `wanted` cells that use it will, so that no wrong parameter costs a run."""
    seen = {*definition.from_trial, *(("d", "s") if kind != "learner" else ())}
    dims = [dim for dim in CELL_DIMS if dim in seen]
    others = tuple(axis for axis, dim in enumerate(CELL_DIMS) if dim not in seen)
    for places in np.argwhere(wanted.any(axis=others))[: limits.MOST_ENTRIES]:
        trial = {dim: axes[dim][place] for dim, place in zip(dims, places, strict=True)}
        part = check_builds(kind, definition, trial)
        if on_table and kind == "noise" and not isinstance(part, LabelNoise):
            raise InputError(
                "it moves points towards a target's planes, and a table has none. Use flip or"
                " adversarial-label."
            )
        if isinstance(part, Generator):
            try:
                part.check(trial["d"], trial["s"])
            except ValueError as error:
                raise InputError(
                    f"at d = {trial['d']}, s = {trial['s']}, {error}. Mend it, or drop those cells"
                    " with [[exclude]]."
                ) from None


def _check_eps(
    eps: float,
    max_points: int,
    definition: Definition,
    axes: Mapping[str, list[Any]],
    wanted: Bools,
) -> None:
    """A search needs errors that are exact under this distribution, or fine enough for its eps."""
    try:
        check_measurable(eps, max_points)
    except InputError:
        for k, j in np.argwhere(wanted.any(axis=(0, 1, 4, 5))):
            d = axes["d"][k]
            part = build("distribution", definition, {"d": d, "s": axes["s"][j]})
            if isinstance(part, Distribution) and part.support(d) is None:
                raise
