"""A study's manifests: numbered files in `plans/`, each of which adds to those before it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from geopac_dist.archive.hashed_files import check_fetched
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.manifest import Manifest

#: The version of the stored format.
FORMAT = 1


def encode(manifest: Manifest) -> str:
    """Return the JSON that a file in `plans/` and the attributes of a Dataset hold."""
    return json.dumps({"format": FORMAT, **manifest.to_json()}, sort_keys=True)


def decode(text: str, origin: object) -> Manifest:
    """Read what `encode` returns. Error messages call the text `origin`."""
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
    """Return the numbers of a study's manifests, in order."""
    stems = (name.removesuffix(".json") for name in (study / "plans").listing(".json"))
    return sorted(int(stem) for stem in stems if stem.isdecimal() and len(stem) == 6)


def no_plans(study: StoragePath) -> DamageError:
    """Return the error for a study that has lost all its manifests."""
    return DamageError(
        f"{study} has no file in `plans`. Restore that folder, or run the study's specs again,"
        " which reuses their rows."
    )


def conflict_copies(study: StoragePath) -> list[StoragePath]:
    """Return the plans that a sync tool has set aside, such as "000002 (conflicted copy).json"."""
    names = (study / "plans").listing(".json")
    return [study / "plans" / name for name in names if re.fullmatch(r"[0-9]{6}.+\.json", name)]


def read_manifests(study: StoragePath) -> tuple[Manifest | None, int]:
    """Return a study's manifests merged into one, or None if it has none, and their number."""

    def read(number: int) -> Manifest:
        path = _path(study, number)
        if (data := path.read()) is None:
            raise DamageError(f"{path} is missing. Restore it from a copy.")
        try:
            check_fetched(data)
            text = data.decode("utf-8-sig")
        except ValueError as error:
            raise DamageError(f"{path} is damaged: {error}.") from error
        return decode(text, path)

    last = max(manifest_numbers(study), default=0)
    if not last:
        return None, 0
    # By number, since a listing may miss a file that is made meanwhile and yet show the next.
    with ThreadPoolExecutor(study.reads_at_once) as pool:
        manifest, *additions = pool.map(read, range(1, last + 1))
    for number, addition in enumerate(additions, 2):
        if clashes := "; ".join(manifest.clashes(addition)):
            raise DamageError(
                f"{_path(study, number)} holds other definitions than the plans before it"
                f" ({clashes}), as when one archive is copied over another. Move `plans` out of"
                " the study, and run the specs that you mean: the rows that they made are reused."
            )
        manifest = manifest.merged_with(addition)
    problems, learners = manifest.grid.axes["problem"], manifest.grid.axes["learner"]
    for problem, learner in [*product(problems, learners[:1]), *product(problems[:1], learners)]:
        try:
            manifest.recipe(problem, learner)
        except (KeyError, ValueError):
            raise DamageError(
                f"{study}/plans does not define {learner!r} on {problem!r}."
            ) from None
    return manifest, last


def create_manifest(study: StoragePath, number: int, manifest: Manifest) -> bool:
    """Store a manifest under a number. Return False if another writer has taken the number."""
    return _path(study, number).create(encode(manifest).encode("utf-8") + b"\n")


def _path(study: StoragePath, number: int) -> StoragePath:
    return study / "plans" / f"{number:06d}.json"
