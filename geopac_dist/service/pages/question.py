"""What a study's page is asked for. Its address, its form and its report all say the same."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Annotated, NamedTuple
from urllib.parse import urlencode

from fastapi import Depends, Query

from geopac_dist.errors import InputError
from geopac_dist.estimates.goals import DEFAULT_CONFIDENCE, DefaultGoals
from geopac_dist.estimates.listing import format_value
from geopac_dist.service.operations import ServiceDep
from geopac_dist.service.subprocess_jobs import ComplexityQuery, parse_query
from geopac_dist.study.keys import CURVE_DIMS, match_values
from geopac_dist.study.manifest import Manifest

#: The limit on the values of one axis that the form offers, besides those that are chosen.
_MAX_BOXES = 1000


class Box(NamedTuple):
    """A check box for one value of a coordinate."""

    where: str  #: As NAME=VALUE.
    label: str
    checked: bool


@dataclass(frozen=True)
class Question:
    """The goals and the slice as they were typed, even if they are wrong."""

    eps: str
    delta: str
    confidence: str
    method: str
    where: list[str]

    @property
    def url_query(self) -> str:
        """The part of an address that asks this."""
        return urlencode(asdict(self), doseq=True, errors="replace")

    def parsed(self) -> ComplexityQuery:
        """Return the numbers and the slice, or raise InputError."""
        try:
            confidence = float(self.confidence)
        except ValueError:
            raise InputError(
                f"confidence takes one number, such as 0.95, not {self.confidence!r}."
            ) from None
        return parse_query([self.eps], [self.delta], confidence, self.where, method=self.method)

    def boxes(self, manifest: Manifest) -> dict[str, list[Box]]:
        """Return the form's boxes by coordinate. Each part of the slice has one, ticked."""
        axes = manifest.grid.axes
        chosen = defaultdict(set)
        unlisted = defaultdict(list)
        for text in self.where:
            name, _, typed = text.partition("=")
            name = name.strip()
            if name in CURVE_DIMS and (matches := match_values([typed], axes[name])[0]):
                chosen[name].update(matches)
            else:
                unlisted[name].append(Box(text, typed, checked=True))
        boxes = {
            dim: [
                Box(f"{dim}={value}", format_value(value), value in chosen[dim])
                for position, value in enumerate(axes[dim])
                if position < _MAX_BOXES or value in chosen[dim]
            ]
            for dim in CURVE_DIMS
            if len(axes[dim]) > 1 or chosen[dim]
        }
        return boxes | {name: boxes.get(name, []) + more for name, more in unlisted.items()}


def _question(
    name: str,
    service: ServiceDep,
    eps: Annotated[list[str], Query()] = [],  # noqa: B006
    delta: Annotated[list[str], Query()] = [],  # noqa: B006
    confidence: str = "",
    method: str = "",
    where: Annotated[list[str], Query()] = [],  # noqa: B006
) -> Question:
    default = DefaultGoals.of(service.cache.manifest(name))
    return Question(
        eps=",".join(eps) or ",".join(map(str, default.eps)),
        delta=",".join(delta) or ",".join(map(str, default.delta)),
        confidence=confidence or str(DEFAULT_CONFIDENCE),
        method=method or default.method,
        where=list(dict.fromkeys(filter(None, where))),
    )


#: FastAPI passes a parameter of this type the address's question, with the study's defaults.
QuestionDep = Annotated[Question, Depends(_question)]
