"""The numbered plans of a study, which together make its manifest."""

import functools
import json
from concurrent.futures import ThreadPoolExecutor

from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.manifest import Manifest

#: The version of the stored format.
FORMAT = 1


def encode(manifest: Manifest) -> str:
    """The JSON of a plan file, or of a snapshot's manifest."""
    return json.dumps({"format": FORMAT, **manifest.to_json()}, sort_keys=True)


def decode(text: str | bytes, origin: object) -> Manifest:
    """The inverse of `encode`."""
    try:
        data = json.loads(text)
        if data["format"] <= FORMAT:
            manifest = Manifest.from_json(data)
            if all(manifest.grid.shape):
                return manifest
            raise ValueError("an empty axis")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DamageError(f"{origin} is damaged ({error!r}). Restore it from a copy.") from error
    raise InputError(
        f"{origin} has format {data['format']}, and this geopac_dist reads formats up to {FORMAT}."
        " Upgrade geopac_dist."
    )


def manifest_numbers(study: StoragePath) -> list[int]:
    """The numbers of a study's plans, in order. A folder with none is not a study."""
    stems = (name.removesuffix(".json") for name in (study / "plans").listing(".json"))
    return sorted(int(stem) for stem in stems if stem.isdecimal() and len(stem) == 6)


def read_manifests(study: StoragePath) -> tuple[Manifest | None, int]:
    """The study's manifest, if it has a plan yet, and the number of its last plan."""

    def read(number: int) -> Manifest:
        data = _plan(study, number).read()
        if data is None:
            raise DamageError(f"{_plan(study, number)} is missing. Restore it from a copy.")
        return decode(data, _plan(study, number))

    last = max(manifest_numbers(study), default=0)
    if not last:
        return None, 0
    # By number, since a listing may miss a plan that is made meanwhile and yet show the next.
    with ThreadPoolExecutor(study.reads_at_once) as pool:
        manifest = functools.reduce(Manifest.merged_with, pool.map(read, range(1, last + 1)))
    problems, learners = manifest.grid.axes["problem"], manifest.grid.axes["learner"]
    pairs = [*((p, learners[0]) for p in problems), *((problems[0], name) for name in learners)]
    for problem, learner in pairs:
        try:
            manifest.recipe(problem, learner)
        except (KeyError, ValueError):
            raise DamageError(f"No plan of {study} defines {learner!r} on {problem!r}.") from None
    return manifest, last


def create_manifest(study: StoragePath, number: int, request: Manifest) -> bool:
    """Store a request under a number, unless another writer has taken it."""
    return _plan(study, number).create(encode(request).encode() + b"\n")


def _plan(study: StoragePath, number: int) -> StoragePath:
    return study / "plans" / f"{number:06d}.json"
