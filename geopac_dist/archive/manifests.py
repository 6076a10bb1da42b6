"""A study's manifests: numbered files in `plans/`, each of which changes those before it."""

import json
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import product

from geopac_dist.archive.hashed_files import check_fetched
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study import limits
from geopac_dist.study.component import ComponentKey
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.removed_labels import without_labels

#: The version of the stored format.
FORMAT = 1

# A plan that removes labels has this format, since a reader of format 1 would go on showing them.
_REMOVAL_FORMAT = 2

# The file in `plans/` that is there while the whole study is being removed.
_REMOVED = "removed"


class RemovedError(InputError):
    """A study, or a label that a run needs, has been removed."""


def encode(manifest: Manifest) -> str:
    """Return the JSON that a file in `plans/` and the attributes of a Dataset hold."""
    return json.dumps({"format": FORMAT, **manifest.to_json()}, sort_keys=True)


def decode(text: str, origin: object) -> Manifest:
    """Read what `encode` returns. Error messages call the text `origin`."""
    with _as_damage(origin):
        data = json.loads(text)
        if data["format"] <= FORMAT:
            manifest = Manifest.from_json(data)
            if all(manifest.grid.shape):
                return manifest
            raise ValueError("an empty axis")
    raise InputError(
        f"{origin} has format {data['format']}, in a form that this geopac_dist does not know."
        " Upgrade geopac_dist."
    )


@contextmanager
def _as_damage(origin: object) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise DamageError(f"{origin} is damaged ({error!r}). Restore it from a copy.") from error


def manifest_numbers(study: StoragePath) -> list[int]:
    """Return the numbers of a study's manifests, in order."""
    return _numbers((study / "plans").listing())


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
    """Return a study's manifests merged into one, or None if it has none, and their number.

    It has the name of the study's folder, whatever that was called when the files were written.
    """
    last = max(_numbers(_names_unless_removed(study)), default=0)
    if not last:
        return None, 0
    # By number, since a listing may miss a file that is made meanwhile and yet show the next.
    with ThreadPoolExecutor(study.reads_at_once) as pool:
        first, *later = pool.map(_read_text, [_path(study, n) for n in range(1, last + 1)])
    manifest = decode(first, _path(study, 1))
    for number, text in enumerate(later, 2):
        manifest = _changed_by(manifest, text, _path(study, number))
    manifest = replace(manifest, name=study.name or manifest.name)  # A bucket's root has no name.
    if max(manifest.grid.shape) > limits.MAX_TRIALS or manifest.grid.size > limits.MAX_GRID_SIZE:
        raise DamageError(f"{study}/plans asks for more trials than any study may have.")
    problems, learners = manifest.grid.axes["problem"], manifest.grid.axes["learner"]
    for problem, learner in [*product(problems, learners[:1]), *product(problems[:1], learners)]:
        try:
            manifest.recipe(problem, learner)
        except (KeyError, ValueError):
            raise DamageError(
                f"{study}/plans does not define {learner!r} on {problem!r}."
            ) from None
    return manifest, last


def _read_text(path: StoragePath) -> str:
    if (data := path.read()) is None:
        raise DamageError(f"{path} is missing. Restore it from a copy.")
    try:
        check_fetched(data)
        return data.decode("utf-8-sig")
    except ValueError as error:
        raise DamageError(f"{path} is damaged: {error}.") from error


def _changed_by(manifest: Manifest, text: str, path: StoragePath) -> Manifest:
    """Return a manifest after the next plan, which adds to it or removes labels from it."""
    with _as_damage(path):
        data = json.loads(text)
        if data["format"] == _REMOVAL_FORMAT and "removes" in data:
            manifest = without_labels(manifest, {(kind, label) for kind, label in data["removes"]})
            if not manifest.requests:
                raise ValueError("it removes every trial")
            return manifest
    addition = decode(text, path)
    if clashes := "; ".join(manifest.clashes(addition)):
        raise DamageError(
            f"{path} holds other definitions than the plans before it ({clashes}), as when one"
            " archive is copied over another. Move `plans` out of the study, and run the specs that"
            " you mean: the rows that they made are reused."
        )
    return manifest.merged_with(addition)


class ManifestWatch:
    """A study's manifest, which is read again only when its plans have changed."""

    def __init__(self, study: StoragePath) -> None:
        self._study = study
        self._seen: tuple[object, Manifest | None] = None, None

    def current(self) -> Manifest | None:
        """Return the manifest as it is now, or None if there is no such study."""
        last = max(_numbers(_names_unless_removed(self._study)), default=0)
        state = last, _path(self._study, last).read()  # A new study of that name starts at 1 again.
        seen, manifest = self._seen
        if state != seen:
            manifest, _ = read_manifests(self._study)
            self._seen = state, manifest
        return manifest


def create_manifest(study: StoragePath, number: int, manifest: Manifest) -> bool:
    """Store a manifest under a number. Return False if another writer has taken the number."""
    return _create(study, number, encode(manifest))


def create_removal(study: StoragePath, number: int, keys: Collection[ComponentKey]) -> bool:
    """Store a plan that removes labels. Return False if another writer has taken the number."""
    return _create(study, number, json.dumps({"format": _REMOVAL_FORMAT, "removes": sorted(keys)}))


def _create(study: StoragePath, number: int, text: str) -> bool:
    path = _path(study, number)
    if not path.create(text.encode("utf-8") + b"\n"):
        return False
    names = (study / "plans").listing()
    if _REMOVED in names or (number > 1 and _path(study, 1).name not in names):
        path.delete()  # The removal may have passed by already.
        raise RemovedError(f"{study} has just been removed. Try again.")
    return True


def is_being_removed(study: StoragePath) -> bool:
    """Return whether the removal of a whole study has begun, and has not ended."""
    return _REMOVED in (study / "plans").listing()


@contextmanager
def marked_as_removed(study: StoragePath) -> Iterator[None]:
    """Stop all use of a study. If the block ends well, delete its plans, and the mark last."""
    plans = study / "plans"
    (plans / _REMOVED).create(b"This study is being removed.\n")
    yield
    for name in plans.listing(".json"):
        (plans / name).delete()
    if not manifest_numbers(study):  # Else the storage has only said that it deleted them.
        plans.delete_folder()


def check_not_removed(study: StoragePath) -> None:
    """Raise RemovedError if the removal of a whole study has begun, and has not ended."""
    _names_unless_removed(study)


def _names_unless_removed(study: StoragePath) -> list[str]:
    names = (study / "plans").listing()
    if _REMOVED in names:
        raise RemovedError(
            f"{study} is being removed. If that was interrupted, finish it with"
            f" `geopac remove ARCHIVE {shlex.quote(study.name)} --yes`."
        )
    return names


def _numbers(names: Iterable[str]) -> list[int]:
    return sorted(int(name[:6]) for name in names if re.fullmatch(r"[0-9]{6}\.json", name))


def _path(study: StoragePath, number: int) -> StoragePath:
    return study / "plans" / f"{number:06d}.json"
