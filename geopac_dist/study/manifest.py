"""What a study has been asked for so far, and whether a new request fits it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from geopac_dist.errors import InputError
from geopac_dist.study import limits
from geopac_dist.study.component import (
    KINDS,
    TABLE_TARGET,
    Component,
    ComponentKey,
    Kind,
    Origin,
    base_label,
    component_keys,
    describe_label,
)
from geopac_dist.study.grid import Grid, GridRequest
from geopac_dist.study.keys import CELL_DIMS, TrialKey
from geopac_dist.study.records import Recipe, Trial

_STORED_KINDS: tuple[Kind, ...] = (*KINDS, "metric")


@dataclass(frozen=True)
class Manifest:
    """A study's seed, its components, and the requests for trials in the order that they came."""

    name: str
    seed: int
    components: Mapping[ComponentKey, Component]
    requests: tuple[GridRequest, ...]
    #: The labels that have been removed from a stored study, even if they were used again since.
    removed: frozenset[ComponentKey] = field(default=frozenset(), compare=False)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Manifest":
        """Read what `to_json` returns."""
        labels = {"metric": {}} | data["labels"]
        components = {
            (kind, label): Component.from_json(stored)
            for kind in _STORED_KINDS
            for label, stored in labels[kind].items()
        }
        requests = tuple(GridRequest(**stored) for stored in data["extents"])
        return cls(data["study"], data["seed"], components, requests)

    def to_json(self) -> dict[str, Any]:
        """Return the form that is stored."""
        labels: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        for (kind, label), component in sorted(self.components.items()):
            labels.setdefault(kind, {})[label] = component.to_json()
        requests = [request.to_json() for request in self.requests]
        return {"study": self.name, "seed": self.seed, "labels": labels, "extents": requests}

    def merged_with(self, later: "Manifest") -> "Manifest":
        """Return this manifest extended by a later one, whose versions replace the earlier."""
        requests = list(self.requests)
        for new in later.requests:
            for number, old in enumerate(requests):
                if joined := old.joined(new):
                    requests[number] = joined
                    break
            else:
                requests.append(new)
        components = {**self.components, **later.components}
        return replace(self, components=components, requests=tuple(requests))

    @cached_property
    def grid(self) -> Grid:
        """The grid that spans all the requests."""
        axes: dict[str, Sequence[Any]] = {
            dim: sorted({value for request in self.requests for value in request.axes[dim]})
            for dim in CELL_DIMS
        }
        return Grid(axes | {"trial": range(max(request.trials for request in self.requests))})

    @cached_property
    def metrics(self) -> dict[str, Component]:
        """The metrics, by name."""
        return {
            label: component
            for (kind, label), component in sorted(self.components.items())
            if kind == "metric"
        }

    @property
    def table(self) -> Mapping[str, Any] | None:
        """In the study of a table: the `params` that `table_components` gives it."""
        target = self.components.get(("target", TABLE_TARGET))
        return target.params if target and target.origin is Origin.TABLE else None

    def recipe(self, problem: str, learner: str) -> Recipe:
        """Return what the trials of a problem and a learner share."""
        if (problem, learner) not in self._recipes:
            keys = component_keys(problem, learner)
            components = {kind: self.components[kind, label] for kind, label in keys}
            self._recipes[problem, learner] = Recipe(self.seed, components, self.metrics)
        return self._recipes[problem, learner]

    @cached_property
    def _recipes(self) -> dict[tuple[str, str], Recipe]:
        """Trials share their recipe, so that it is hashed once, and pickled once in a batch."""
        return {}

    def trial(self, key: TrialKey) -> Trial:
        """Return the trial at some coordinates, with all that is needed to run it."""
        return Trial(self.recipe(key.problem, key.learner), key)

    def check_fits(self, new: "Manifest") -> None:
        """Refuse a manifest that changes the seed or a definition, or makes the grid too large."""
        if new.components and new.table != self.table:
            raise InputError(
                f"The archive already holds a different study named {self.name!r}:\n"
                f"  its data were {describe_table(self.table)}\n"
                f"  and are now {describe_table(new.table)}\n"
                "A table is known by its values, its classes, categories and groups, and the order"
                " of its rows and features. Restore it and its keys in [problem], or give the study"
                " a new name."
            )
        if clashes := list(self.clashes(new)):
            raise InputError(
                f"The archive already holds a different study named {self.name!r}:\n"
                + "".join(f"  {clash}\n" for clash in clashes)
                + "Give a changed variant a new label, or the study a new name."
            )
        size = self.merged_with(new).grid.size
        if size > limits.MAX_GRID_SIZE:
            raise InputError(
                f"With this request the grid of {self.name!r} would have {size:,} places; the"
                f" limit is {limits.MAX_GRID_SIZE:,}. Give the study a new name."
            )

    def clashes(self, new: "Manifest") -> Iterator[str]:
        """Yield, in words, each way in which the seed or a label means something else in `new`."""
        if new.seed != self.seed:
            yield f"seed was {self.seed}, now {new.seed}"
        spellings = {(kind, label.casefold()): label for kind, label in _base_keys(self.components)}
        for kind, label in _base_keys(new.components):
            if (before := spellings.get((kind, label.casefold()), label)) != label:
                yield f"{describe_label((kind, label))} was spelt {before!r}"
        for key in sorted(self.components.keys() & new.components.keys()):
            for difference in self.components[key].differences(new.components[key]):
                yield f"{describe_label(key)}: {difference}"


def _base_keys(keys: Iterable[ComponentKey]) -> list[ComponentKey]:
    return sorted({(kind, base_label(label)) for kind, label in keys})


def describe_table(table: Mapping[str, Any] | None) -> str:
    """Return a `Manifest.table` as messages show it."""
    if table is None:
        return "drawn from a distribution"
    facts = (
        f"{len(table['classes'])} classes"
        if "classes" in table
        else f"{table['positives']:,} positive"
    )
    if "groups" in table:
        facts += f", {table['groups']:,} groups"
    return (
        f"a table of {table['rows']:,} rows ({facts}) and"
        f" {table['features']:,} features, with the hash {table['hash'][:12]}"
    )
