"""The service's record of its runs: one file for what was asked, and one for how it ended."""

import json
import re
import warnings
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, Field

from geopac_dist.archive.storage.paths import StoragePath

#: A run's id.
ID = r"[0-9a-f]{16}"


class Submission(BaseModel, frozen=True):
    """A run as it was accepted."""

    id: Annotated[str, Field(pattern=f"^{ID}$")]
    submitted: AwareDatetime
    spec: dict[str, Any]  #: As it was sent, but always with its `name`.
    retry: bool  #: Whether trials that had failed or timed out are to be run again.
    total: int
    reused: int


class Ending(BaseModel, frozen=True):
    """How a run ended. One with no ending goes on when the service next starts."""

    state: Literal["done", "failed", "cancelled"]
    ended: AwareDatetime
    total: int
    done: int
    computed: int
    failed: int | None = None
    message: str | None = None
    snapshot: str | None = None  #: Its name in the study's `snapshots`.


_Record = TypeVar("_Record", Submission, Ending)


def write_submission(study: StoragePath, submission: Submission) -> None:
    """Store it durably."""
    (study / "runs" / f"{submission.id}.json").create(_encode(submission))


def write_ending(study: StoragePath, run: str, ending: Ending) -> Ending:
    """Store it durably, unless the run has ended already. Returns the ending that stands."""
    place = study / "runs" / f"{run}.end.json"
    return ending if place.create(_encode(ending)) else _read(place, Ending) or ending


def read_runs(study: StoragePath) -> Iterator[tuple[Submission, Ending | None]]:
    """Every run of a study. One with a damaged file is left out, with a warning."""
    folder = study / "runs"
    names = set(folder.listing(".json"))
    for name in sorted(names):
        if re.fullmatch(rf"{ID}\.json", name) and (submission := _read(folder / name, Submission)):
            last = f"{submission.id}.end.json"
            if last not in names:
                yield submission, None
            elif ending := _read(folder / last, Ending):
                yield submission, ending


def _encode(record: BaseModel) -> bytes:
    return json.dumps(record.model_dump(), default=lambda time: time.isoformat()).encode() + b"\n"


def _read(place: StoragePath, kind: type[_Record]) -> _Record | None:
    try:
        return kind.model_validate(json.loads(place.read() or b""))
    except (ValueError, RecursionError):
        warnings.warn(f"{place} cannot be read, so its run is left out.", stacklevel=2)
        return None
