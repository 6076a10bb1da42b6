"""The check boxes with which a form shows and chooses a slice of a study."""

from collections import defaultdict
from typing import NamedTuple

from geopac_dist.estimates.listing import format_value
from geopac_dist.study.keys import CURVE_DIMS, match_values
from geopac_dist.study.manifest import Manifest

#: The limit on the values of one axis that the form offers, besides those that are chosen.
_MAX_BOXES = 1000


class Box(NamedTuple):
    """A check box for one value of a coordinate."""

    where: str  #: As NAME=VALUE.
    label: str
    checked: bool


def slice_boxes(where: list[str], manifest: Manifest) -> dict[str, list[Box]]:
    """Return the boxes by coordinate. Each part of the slice, even a wrong one, has one, ticked."""
    axes = manifest.grid.axes
    chosen = defaultdict(set)
    unlisted = defaultdict(list)
    for text in where:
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
