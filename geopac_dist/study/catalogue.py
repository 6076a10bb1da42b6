"""What a study has been asked for so far, and whether a new request fits it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from geopac_dist.errors import InputError
from geopac_dist.geometry.arrays import Ints
from geopac_dist.study import limits
from geopac_dist.study.definitions import (
    DIMS,
    KINDS,
    TABLE,
    Definition,
    Kind,
    Name,
    family,
    names_of,
)
from geopac_dist.study.extent import CELL_DIMS, Extent
from geopac_dist.study.records import Metric, Recipe

_LABELLED: tuple[Kind, ...] = (*KINDS, "metric")


@dataclass(frozen=True)
class Meaning:
    """What a label stands for in a study."""

    definition: Definition
    #: The versions of its code whose rows count, oldest first. Rows of any other are superseded.
    versions: tuple[str, ...]
    swept: Mapping[str, Any] = field(default_factory=dict)  #: Its values from a `sweep`.


@dataclass(frozen=True)
class Catalogue:
    """The definitions and cells of one request, or of several in the order that they came."""

    name: str
    seed: int
    meanings: Mapping[Name, Meaning]
    extents: tuple[Extent, ...]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Catalogue":
        """The inverse of `to_json`."""
        meanings = {
            (kind, label): Meaning(
                Definition.from_json(item), tuple(item["versions"]), item["swept"]
            )
            for kind in _LABELLED
            for label, item in ({"metric": {}} | data["labels"])[kind].items()
        }
        extents = tuple(Extent(**extent) for extent in data["extents"])
        return cls(data["study"], data["seed"], meanings, extents)

    def to_json(self) -> dict[str, Any]:
        """The form that is stored."""
        labels: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        for (kind, label), meaning in sorted(self.meanings.items()):
            labels.setdefault(kind, {})[label] = meaning.definition.to_json() | {
                "versions": list(meaning.versions),
                "swept": dict(meaning.swept),
            }
        extents = [extent.to_json() for extent in self.extents]
        return {"study": self.name, "seed": self.seed, "labels": labels, "extents": extents}

    def then(self, later: "Catalogue") -> "Catalogue":
        """This catalogue after a later request, whose versions replace the earlier ones."""
        extents = list(self.extents)
        for new in later.extents:
            for place, old in enumerate(extents):
                if joined := old.joined(new):
                    extents[place] = joined
                    break
            else:
                extents.append(new)
        return replace(self, meanings={**self.meanings, **later.meanings}, extents=tuple(extents))

    @cached_property
    def axes(self) -> dict[str, Sequence[Any]]:
        """The sorted values along each dimension of the grid."""
        axes: dict[str, Sequence[Any]] = {
            dim: sorted({value for extent in self.extents for value in extent.axes[dim]})
            for dim in CELL_DIMS
        }
        return axes | {"trial": range(max(extent.trials for extent in self.extents))}

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the grid."""
        return tuple(len(self.axes[dim]) for dim in DIMS)

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Each metric at its newest version, by name."""
        return {
            label: Metric(meaning.definition.use, meaning.versions[-1])
            for (kind, label), meaning in sorted(self.meanings.items())
            if kind == "metric"
        }

    @property
    def table(self) -> Mapping[str, Any] | None:
        """In the study of a table: its `hash`, and its `rows`, `features` and `positives`."""
        meaning = self.meanings.get(("target", TABLE))
        return meaning.definition.params if meaning and meaning.definition.use == TABLE else None

    def places_of(self, extent: Extent) -> tuple[Ints, ...]:
        """Where the cells that an extent asks for lie, along each axis of the grid."""
        return tuple(
            np.searchsorted(np.array(self.axes[dim], object), extent.axes[dim])[places]
            for dim, places in zip(CELL_DIMS, np.nonzero(extent.wanted), strict=True)
        )

    def recipe(self, problem: str, learner: str) -> Recipe:
        """The recipe of a problem and a learner, with the newest version of each part."""
        meanings = {kind: self.meanings[kind, label] for kind, label in names_of(problem, learner)}
        return Recipe(
            self.seed,
            {kind: meaning.definition for kind, meaning in meanings.items()},
            {kind: meaning.versions[-1] for kind, meaning in meanings.items()},
            self.metrics,
        )

    def check_fits(self, request: "Catalogue") -> None:
        """Refuse a request that gives the seed or a label another meaning, or is too far off."""
        if request.meanings and request.table != self.table:
            raise InputError(
                f"The archive already holds a different study named {self.name!r}:\n"
                f"  its data were {table_words(self.table)}\n"
                f"  and are now {table_words(request.table)}\n"
                "A table is known by its values, its positive class, and the order of its rows and"
                " features. Restore it and its keys in [problem], or give the study a new name."
            )
        clashes = list(self._clashes(request))
        if clashes:
            raise InputError(
                f"The archive already holds a different study named {self.name!r}:\n"
                + "".join(f"  {clash}\n" for clash in clashes)
                + "Give a changed variant a new label, or the study a new name."
            )
        places = math.prod(self.then(request).shape)
        if places > limits.MOST_PLACES:
            raise InputError(
                f"With this request the grid of {self.name!r} would have {places:,} places; the"
                f" limit is {limits.MOST_PLACES:,}. Give the study a new name."
            )

    def _clashes(self, request: "Catalogue") -> Iterable[str]:
        if request.seed != self.seed:
            yield f"seed was {self.seed}, now {request.seed}"
        spellings = {
            (kind, family(label).casefold()): family(label) for kind, label in self.meanings
        }
        for kind, label in sorted({(kind, family(label)) for kind, label in request.meanings}):
            if (before := spellings.get((kind, label.casefold()), label)) != label:
                yield f"{describe((kind, label))} was spelt {before!r}"
        for name in sorted(self.meanings.keys() & request.meanings.keys()):
            old, new = self.meanings[name].definition, request.meanings[name].definition
            for difference in old.differences(new):
                yield f"{describe(name)}: {difference}"


def table_words(table: Mapping[str, Any] | None) -> str:
    """A `Catalogue.table` as messages show it."""
    if table is None:
        return "drawn from a distribution"
    return (
        f"a table of {table['rows']:,} rows ({table['positives']:,} positive) and"
        f" {table['features']:,} features, with the hash {table['hash'][:12]}"
    )


def describe(name: Name) -> str:
    """A label as messages show it."""
    kind, label = name
    return "[test]" if kind == "test" else f"{kind} {label!r}"
