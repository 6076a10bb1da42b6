"""A fitted halfspace learner as versioned JSON, which holds no code."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from geopac_dist._files import read_limited
from geopac_dist._text import printable
from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import InputError
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.splits.candidates import pack
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.tables import Table

FORMAT = "geopac-model"
#: Raise this when a file comes to hold something that older code would misread.
VERSION = 1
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


class Model(_Record):
    """A Boolean function of halfspaces over named columns."""

    format: str = FORMAT
    version: int = VERSION
    origin: dict[str, Any]  #: How it was made. Prediction does not use this.
    label: _Name
    negative: _Name
    positive: _Name
    features: Annotated[list[_Name], Field(min_length=1)]
    decimal: Literal[".", ","] = "."  #: The mark of the table that was fitted.
    planes: list[Plane]
    cells: Annotated[list[Cell], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        """Check that the parts fit each other, since the compiled prediction checks no bounds."""
        if any(len(plane.weights) != len(self.features) for plane in self.planes):
            raise ValueError("each plane needs a weight for each feature")
        if any(len(cell.sides) != len(self.planes) for cell in self.cells):
            raise ValueError("each cell needs a side for each plane")
        if len({cell.sides for cell in self.cells}) < len(self.cells):
            raise ValueError("a cell is listed twice")
        if len(set(self.features)) < len(self.features) or self.negative == self.positive:
            raise ValueError("a name is used twice")
        return self

    def plane_rows(self) -> Floats:
        """Return the planes as rows `(w, b)`."""
        rows = [[*plane.weights, plane.threshold] for plane in self.planes]
        return np.array(rows, float).reshape(len(rows), len(self.features) + 1)

    def predict(self, X: Floats) -> Bools:
        """Return whether each point is positive, by the same code as the learner used."""
        known = pack(np.array([[side == "+" for side in c.sides] for c in self.cells], np.bool_))
        votes = np.array([cell.vote for cell in self.cells], np.int64)
        return CellLabels.by_votes(self.plane_rows(), known, votes)(X)

    def to_json(self) -> str:
        """Return the text of the model's file. Every number reads back as the same one."""
        return json.dumps(self.model_dump(), indent=2) + "\n"


def model_of(learner: PartitionClassifier, table: Table, origin: dict[str, Any]) -> Model:
    """Return the model of a learner that `labels_cells`, and was fitted to labels of 0 and 1."""
    hypothesis = learner.get_hypothesis()
    assert isinstance(hypothesis, CellLabels)
    planes = [Plane(weights=row[:-1], threshold=row[-1]) for row in hypothesis.planes.tolist()]
    # A learner takes a lone class for the negative one, whichever it is.
    votes = np.abs(hypothesis.votes) if learner.classes_[0] == 1 else hypothesis.votes
    cells = [
        Cell(sides="".join("-+"[words[j // 64] >> j % 64 & 1] for j in range(len(planes))), vote=v)
        for words, v in zip(hypothesis.known.tolist(), votes.tolist(), strict=True)
    ]
    return Model(
        origin=origin,
        label=table.label,
        negative=table.classes[0],
        positive=table.classes[1],
        features=list(table.features),
        decimal="," if table.decimal == "," else ".",
        planes=planes,
        cells=sorted(cells, key=lambda cell: (-abs(cell.vote), cell.sides)),
    )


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
        return Model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        fault = first["msg"].removeprefix("Value error, ")
        if where:
            fault = f"{where}: {fault}"
        raise InputError(
            f"The model {name} is damaged ({printable(fault, max_length=200)}). Fit it again."
        ) from None
