"""A fitted halfspace learner as versioned JSON, which holds no code."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from geopac_dist._files import read_limited
from geopac_dist._text import printable
from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import InputError
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.splits.candidates import pack
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.multiclass import OneVsOne, vote
from geopac_dist.tables import Table
from geopac_dist.tables.preparation import Preparation, coordinate_names
from geopac_dist.tables.reading.limits import MAX_CLASSES
from geopac_dist.tables.reading.options import Missing

FORMAT = "geopac-model"
#: Raise this when a file comes to hold something that older code would misread.
VERSION = 2
MAX_BYTES = 200 * 10**6

_Name = Annotated[str, Field(min_length=1)]


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)


class Plane(_Record):
    """A hyperplane. A point x is above it when `weights @ x > threshold`."""

    weights: list[float]
    threshold: float


class Cell(_Record):
    """A cell that held some examples."""

    sides: Annotated[str, Field(pattern="^[+-]*$")]  #: For each plane, + if the cell is above it.
    vote: Annotated[int, Field(gt=-(2**32), lt=2**32)]  #: Its examples, negated if it is negative.


class Rule(_Record):
    """A Boolean function of halfspaces, which chooses between two classes."""

    negative: _Name
    positive: _Name
    planes: list[Plane]
    cells: Annotated[list[Cell], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_cells(self) -> Self:
        if any(len(cell.sides) != len(self.planes) for cell in self.cells):
            raise ValueError("each cell needs a side for each plane")
        if len({cell.sides for cell in self.cells}) < len(self.cells):
            raise ValueError("a cell is listed twice")
        if self.negative == self.positive:
            raise ValueError("a name is used twice")
        return self

    def plane_rows(self, d: int) -> Floats:
        """Return the planes, in d dimensions, as rows `(w, b)`."""
        rows = [[*plane.weights, plane.threshold] for plane in self.planes]
        return np.array(rows, float).reshape(len(rows), d + 1)

    def is_positive(self, X: Floats) -> Bools:
        """Return whether each prepared point is positive, by the same code as the learner used."""
        known = pack(np.array([[side == "+" for side in c.sides] for c in self.cells], np.bool_))
        votes = np.array([cell.vote for cell in self.cells], np.int64)
        return CellLabels.by_votes(self.plane_rows(X.shape[1]), known, votes)(X)


class Model(_Record):
    """How named columns are prepared, and the rules that then give a class."""

    format: str = FORMAT
    version: int
    origin: dict[str, Any]  #: How it was made. Prediction does not use this.
    label: _Name
    features: Annotated[list[_Name], Field(min_length=1)]
    decimal: Literal[".", ","] = "."  #: The mark of the table that was fitted.
    missing: Missing = None
    fills: dict[str, float | str] = Field(
        {}
    )  #: For each feature, what stands in for a missing value.
    categories: dict[str, Annotated[list[_Name], Field(min_length=1)]] = Field({})

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        """Check that the parts fit each other, since the compiled prediction checks no bounds."""
        d = len(self.coordinates())
        if any(len(plane.weights) != d for rule in self.rules() for plane in rule.planes):
            raise ValueError("each plane needs a weight for each feature")
        lists = self.features, self.class_names(), *self.categories.values()
        if any(len(set(names)) < len(names) for names in lists):
            raise ValueError("a name is used twice")
        if not {*self.class_names()} >= {c for r in self.rules() for c in (r.negative, r.positive)}:
            raise ValueError("a pair has a class that is not listed")
        if not self.categories.keys() <= {*self.features}:
            raise ValueError("a column with categories is not a feature")
        if self.missing == "impute" and not all(map(self._has_fill, self.features)):
            raise ValueError("each feature needs a fill: a number, or one of its categories")
        return self

    def class_names(self) -> list[str]:
        """Return the classes that it can answer. The first of those that tie wins a vote."""
        raise NotImplementedError

    def rules(self) -> Sequence[Rule]:
        """Return the rule of each pair of classes."""
        raise NotImplementedError

    def coordinates(self) -> list[str]:
        """Return the name of what each weight of a plane multiplies."""
        return coordinate_names(self.features, self.categories)

    def predict(self, X: Floats) -> Ints:
        """Return the position in `class_names` of each row that `read_points` gives."""
        points = self._preparation()(X)
        names = self.class_names()
        answers = (
            ((names.index(rule.negative), names.index(rule.positive)), rule.is_positive(points))
            for rule in self.rules()
        )
        return vote(answers, np.arange(len(names)), len(X))

    def to_json(self) -> str:
        """Return the text of the model's file. Every number reads back as the same one."""
        unused = {key for key in ("missing", "fills", "categories") if not getattr(self, key)}
        return json.dumps(self.model_dump(exclude=unused), indent=2) + "\n"

    def _has_fill(self, name: str) -> bool:
        fill = self.fills.get(name)
        return fill in self.categories[name] if name in self.categories else type(fill) is float

    def _preparation(self) -> Preparation:
        seen = {
            j: np.arange(len(self.categories[name]), dtype=float)
            for j, name in enumerate(self.features)
            if name in self.categories
        }
        if self.missing != "impute":
            return Preparation(None, seen)
        fills = [
            self.categories[name].index(fill) if isinstance(fill := self.fills[name], str) else fill
            for name in self.features
        ]
        return Preparation(np.array(fills, float), seen)


class BinaryModel(Rule, Model):
    """The model of a table with two classes, which is its own one rule."""

    def class_names(self) -> list[str]:
        return [self.negative, self.positive]

    def rules(self) -> Sequence[Rule]:
        return [self]


class MulticlassModel(Model):
    """A rule for each pair of the classes that had training rows, and a vote among them."""

    classes: Annotated[list[_Name], Field(min_length=1, max_length=MAX_CLASSES)]
    pairs: list[Rule]

    def class_names(self) -> list[str]:
        return self.classes

    def rules(self) -> Sequence[Rule]:
        return self.pairs


def model_of(
    learner: PartitionClassifier | OneVsOne,
    table: Table,
    origin: dict[str, Any],
    preparation: Preparation | None = None,
) -> Model:
    """Return the model of a learner that `labels_cells`, or of one such for each pair."""
    categories = preparation.categories(table) if preparation else {}
    fills = {}
    if preparation and preparation.fills is not None:
        for name, fill in zip(table.features, preparation.fills.tolist(), strict=True):
            fills[name] = table.categories[name][int(fill)] if name in categories else fill
    is_plain = len(table.classes) == 2 and not (categories or table.missing)
    shared: dict[str, Any] = {
        "version": 1 if is_plain else VERSION,  # So that a release that can read it will.
        "origin": origin,
        "label": table.label,
        "features": list(table.features),
        "decimal": "," if table.decimal == "," else ".",
        "missing": table.missing,
        "fills": fills,
        "categories": categories,
    }
    if not isinstance(learner, OneVsOne):
        return BinaryModel(**shared, **dict(_rule_of(learner, *table.classes)))
    pairs = [
        _rule_of(one, table.classes[negative], table.classes[positive])
        for (negative, positive), one in learner.pairs_.items()
    ]
    classes = [table.classes[code] for code in learner.classes_]
    return MulticlassModel(**shared, classes=classes, pairs=pairs)


def _rule_of(learner: PartitionClassifier, negative: str, positive: str) -> Rule:
    hypothesis = learner.get_hypothesis()
    assert isinstance(hypothesis, CellLabels)
    planes = [Plane(weights=row[:-1], threshold=row[-1]) for row in hypothesis.planes.tolist()]
    # A learner takes a lone class for the negative one, whichever it is.
    votes = np.abs(hypothesis.votes) if learner.classes_[0] == 1 else hypothesis.votes
    cells = [
        Cell(sides="".join("-+"[words[j // 64] >> j % 64 & 1] for j in range(len(planes))), vote=v)
        for words, v in zip(hypothesis.known.tolist(), votes.tolist(), strict=True)
    ]
    cells.sort(key=lambda cell: (-abs(cell.vote), cell.sides))
    return Rule(negative=negative, positive=positive, planes=planes, cells=cells)


def read_model(path: Path) -> Model:
    """Read a model's file, or raise InputError."""
    name = printable(str(path))
    text = read_limited(path, "model", MAX_BYTES)
    advice = "Make one with geopac fit -o, and give it before the table."
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a model, as it is not JSON ({error}). {advice}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f'{name} is not a model: it lacks "format": "{FORMAT}". {advice}')
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"The model {name} is damaged: it has no valid version. Fit it again.")
    if version > VERSION:
        raise InputError(
            f"{name} is a model of version {version}, and this geopac_dist reads up to version"
            f" {VERSION}. Upgrade geopac_dist."
        )
    try:
        return (MulticlassModel if "pairs" in data else BinaryModel).model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        fault = first["msg"].removeprefix("Value error, ")
        if where:
            fault = f"{where}: {fault}"
        raise InputError(
            f"The model {name} is damaged ({printable(fault, max_length=200)}). Fit it again."
        ) from None
