"""From a spec to a plan: every name resolved and every parameter checked."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from geopac_dist._processes import forks_end_here
from geopac_dist._typing import Bools
from geopac_dist.errors import InputError
from geopac_dist.plugins.loading import is_import_path
from geopac_dist.plugins.metrics import metric_names
from geopac_dist.plugins.source_hash import check_unedited
from geopac_dist.problems.base import Distribution, ProblemComponent
from geopac_dist.problems.noise import LabelNoise
from geopac_dist.stats.stopping import first_m
from geopac_dist.study import limits
from geopac_dist.study.columns import KeyLabels
from geopac_dist.study.component import (
    PROBLEM_KINDS,
    TEST_KEY,
    Component,
    ComponentKey,
    Kind,
    Origin,
    component_keys,
    describe_label,
    digest,
    problem_keys,
)
from geopac_dist.study.construction import build, check_builds, define, modules_of, resolve
from geopac_dist.study.data import read_data, table_components
from geopac_dist.study.excludes import resolve_exclude
from geopac_dist.study.grid import Grid, GridRequest
from geopac_dist.study.keys import ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.payload import RunPayload
from geopac_dist.study.spec.schema import Spec, TrialLimits
from geopac_dist.study.spec.search import (
    AdaptiveSearchConfig,
    check_held_out,
    check_measurable,
    max_table_m,
)
from geopac_dist.study.variants import Entry, about, expand
from geopac_dist.tables import Table


@dataclass(frozen=True)
class Plan:
    """A checked spec: what to compute, and within which limits."""

    #: The spec's components, each at the version of the code at hand, and its one request.
    manifest: Manifest
    limits: Mapping[ComponentKey, TrialLimits]  #: The `run` table of each label.
    timeout: float | None
    shard: bool | Literal["auto"]
    trace: bool
    search: AdaptiveSearchConfig | None
    spec: Mapping[str, Any]  #: As JSON, with the keys that the user gave.
    payload: RunPayload
    max_memory: int | None = None  #: The most that a trial with no `memory` of its own may use.

    @property
    def request(self) -> GridRequest:
        """The trials that the spec asks for."""
        return self.manifest.requests[0]

    @cached_property
    def labels(self) -> KeyLabels:
        """What the problems and the learners in this plan's arrays of keys stand for."""
        return KeyLabels(self.request.axes["problem"], self.request.axes["learner"])

    @property
    def max_timeout(self) -> float | None:
        """The largest time limit that any trial has, if any has one."""
        timeouts = [self.limits["learner", label].timeout for label in self.request.axes["learner"]]
        if None in timeouts:
            timeouts += [self.timeout, *(table.timeout for table in self.limits.values())]
        return max(filter(None, timeouts), default=None)

    def limits_for(self, problem: str, learner: str) -> TrialLimits:
        """Return a trial's limits, each from the first of its components that sets it."""
        settings: dict[str, Any] = {"timeout": self.timeout}
        for key in reversed(component_keys(problem, learner)):
            settings |= self.limits.get(key, TrialLimits()).model_dump(exclude_none=True)
        return TrialLimits(**settings)


@forks_end_here()
def make_plan(spec: Spec) -> Plan:
    """Resolve and check everything that a spec names."""
    entries = _entries(spec)
    components = {TEST_KEY: define("test", "test", spec.test.model_dump(), [])}
    components |= {key: entry.component for key, entry in entries.items()}
    metrics = _metric_components(spec.metrics)
    _check_unedited([*components.values(), *metrics.values()])

    table = read_data(spec)
    search = spec.search
    if table is not None:
        components |= table_components(table)
        search = search and _within_table(search, len(table.X))
    request = _grid_request(spec, components, search, table)
    _check_components(spec, components, request, search)

    prototypes = {e.component.version: e.prototype for e in entries.values() if e.prototype}
    return Plan(
        manifest=Manifest(spec.name, spec.seed, components | metrics, (request,)),
        limits={key: entry.limits for key, entry in entries.items()},
        timeout=spec.timeout,
        shard=spec.shard,
        trace=spec.trace,
        search=search,
        spec=spec.model_dump(mode="json", exclude_unset=True, fallback=repr),
        payload=RunPayload(table, prototypes),
    )


def _entries(spec: Spec) -> dict[ComponentKey, Entry]:
    """Return the learners, targets, distributions and noise models that the spec lists."""
    listed: dict[Kind, list[str]] = {"learner": spec.learners}
    listed |= {kind: getattr(spec.problem, kind) for kind in PROBLEM_KINDS}
    if spec.problem.data is not None:
        listed |= {"target": [], "distribution": []}
    return {
        (kind, entry.label): entry
        for kind, names in listed.items()
        for entry in expand(kind, names, getattr(spec, kind))
    }


def _metric_components(uses: list[str]) -> dict[ComponentKey, Component]:
    components: dict[ComponentKey, Component] = {}
    for name, use in metric_names(uses).items():
        with about(describe_label(("metric", name))):
            components["metric", name] = define("metric", resolve("metric", use), {}, [])
    return components


def _check_unedited(components: Iterable[Component]) -> None:
    """Refuse any code whose files have changed since this process imported them."""
    named = (component for component in components if component.origin is not Origin.OBJECT)
    uses = {use for component in named for use in component.code_names if is_import_path(use)}
    check_unedited({module for use in uses for module in modules_of(use)})


def _within_table(search: AdaptiveSearchConfig, rows: int) -> AdaptiveSearchConfig:
    """Limit a search to the m that leave enough rows to test on, unless the spec sets `m_max`."""
    if "m_max" not in search.model_fields_set:
        m_max = min(search.m_max, max(max_table_m(search.eps[0], rows), 1))
        search = search.model_copy(update={"m_max": m_max})
    check_held_out(search.eps[0], rows, search.m_max, "a search.m_max")
    return search


def _grid_request(
    spec: Spec,
    keys: Iterable[ComponentKey],
    search: AdaptiveSearchConfig | None,
    table: Table | None,
) -> GridRequest:
    """Return the trials that the spec asks for. A search starts with one in each curve."""
    labels: dict[str, list[str]] = {kind: [] for kind in ("learner", *PROBLEM_KINDS)}
    for kind, label in sorted({*keys} - {TEST_KEY}):
        labels[kind].append(label)
    numbers = {dim: sorted(set(values)) for dim, values in spec.grid if values}
    if table is not None:
        numbers = {"d": [len(table.features)], "s": [0]} | numbers
    if search is not None:
        search.check_range()
        numbers["m"] = [first_m(search)]
    trials = spec.trials or 1
    _check_size(labels | numbers, search.max_trials if search else trials)

    triples = itertools.product(*(labels[kind] for kind in PROBLEM_KINDS))
    problems = sorted(str(ProblemLabel(*triple)) for triple in triples)
    axes = {"problem": problems, "learner": labels["learner"]} | numbers
    with about("[[exclude]]"):
        excludes = sorted((resolve_exclude(item, axes, spec) for item in spec.exclude), key=digest)
    request = GridRequest(axes, trials, excludes, search.to_json() if search else None)
    if not request.n_trials:
        raise InputError("The [[exclude]] tables drop every cell. Remove one, or narrow it.")
    return request


def _check_size(axes: Mapping[str, Sequence[Any]], trials: int) -> None:
    lengths = {dim: len(values) for dim, values in axes.items()} | {"trials": trials}
    total = math.prod(lengths.values())
    if total > limits.MAX_TRIALS:
        factors = " x ".join(f"{n:,} ({dim})" for dim, n in lengths.items() if n > 1)
        raise InputError(
            f"The grid has {factors} = {total:,} trials; the limit is {limits.MAX_TRIALS:,}."
            " Ask for fewer, or split it into several studies."
        )


def _check_components(
    spec: Spec,
    components: Mapping[ComponentKey, Component],
    request: GridRequest,
    search: AdaptiveSearchConfig | None,
) -> None:
    """Build each component as the cells that use it will, so no wrong parameter costs a run."""
    problems = defaultdict(list)  # Those that use each component.
    for problem in request.axes["problem"]:
        for key in [*problem_keys(problem), TEST_KEY]:
            problems[key].append(problem)
    for key, component in components.items():
        if component.origin in (Origin.OBJECT, Origin.TABLE):
            continue
        kind, label = key
        if kind == "learner":
            grid, cells = request.grid.select(request.cells, "learner", [label])
        else:
            grid, cells = request.grid.select(request.cells, "problem", problems[key])
        with about(describe_label(key)):
            _check_builds(kind, component, grid, cells, on_table=spec.problem.data is not None)
            if search is not None and kind == "distribution":
                _check_eps(search.eps[0], spec.test.max_points, component, grid, cells)


def _check_builds(
    kind: Kind, component: Component, grid: Grid, cells: Bools, *, on_table: bool
) -> None:
    dims = {*component.from_trial} if kind == "learner" else {*component.from_trial, "d", "s"}
    for coordinates in itertools.islice(grid.combinations(cells, dims), limits.MAX_ENTRIES):
        built = check_builds(kind, component, coordinates)
        if on_table and kind == "noise" and not isinstance(built, LabelNoise):
            raise InputError(
                "it moves points towards a target's planes, and a table has none. Use flip or"
                " adversarial-label."
            )
        if isinstance(built, ProblemComponent):
            d, s = coordinates["d"], coordinates["s"]
            try:
                built.check(d, s)
            except ValueError as error:
                raise InputError(
                    f"at d = {d}, s = {s}, {error}. Correct it, or drop those cells with"
                    " [[exclude]]."
                ) from None


def _check_eps(eps: float, max_points: int, component: Component, grid: Grid, cells: Bools) -> None:
    """Refuse a search whose errors under this distribution are too coarse for its eps."""
    try:
        check_measurable(eps, max_points)
    except InputError:
        for coordinates in grid.combinations(cells, ("d", "s")):
            built = build("distribution", component, coordinates)
            # On a finite support the error is exact.
            if isinstance(built, Distribution) and built.support(coordinates["d"]) is None:
                raise
