"""The numbered plans of a study, which together make its catalogue."""

import functools
import json
from pathlib import Path

from geopac_dist.archive.folder import create_file, explained, listing
from geopac_dist.errors import InputError
from geopac_dist.study.catalogue import Catalogue

#: The version of the stored format.
FORMAT = 1


def encode(catalogue: Catalogue) -> str:
    """The JSON of a plan file, or of a snapshot's catalogue."""
    return json.dumps({"format": FORMAT, **catalogue.to_json()}, sort_keys=True)


def decode(text: str | bytes, origin: object) -> Catalogue:
    """The inverse of `encode`."""
    try:
        data = json.loads(text)
        if data["format"] <= FORMAT:
            return Catalogue.from_json(data)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{origin} is damaged ({error!r}). Restore it from a copy.") from error
    raise InputError(
        f"{origin} has format {data['format']}, and this geopac_dist reads formats up to {FORMAT}."
        " Upgrade geopac_dist."
    )


def read_plans(study: Path) -> tuple[Catalogue | None, int]:
    """The study's catalogue, if it has a plan yet, and the number of its last plan."""
    paths = [path for path in listing(study / "plans", ".json") if path.stem.isdecimal()]
    if not paths:
        return None, 0
    paths.sort(key=lambda path: int(path.stem))
    with explained("read", study / "plans"):
        plans = [decode(path.read_bytes(), path) for path in paths]
    return functools.reduce(Catalogue.then, plans), int(paths[-1].stem)


def create_plan(study: Path, number: int, request: Catalogue) -> bool:
    """Store a request under a number, unless another writer has taken it."""
    return create_file(study / "plans" / f"{number:06d}.json", encode(request).encode() + b"\n")
