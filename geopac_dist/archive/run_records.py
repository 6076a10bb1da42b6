"""The files in a study's `runs/`: one for what a run was asked to do, and one for how it ended.

Only the service writes or reads them. `geopac run` keeps none, and no result depends on them.
"""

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
    text: str | None = None  #: The spec as it was typed, if that was in TOML.


class Ending(BaseModel, frozen=True):
    """How a run ended. A run with no ending goes on when the service next starts."""

    state: Literal["done", "failed", "cancelled"]
    ended: AwareDatetime
    total: int
    done: int
    computed: int
    failed: int | None = None
    skipped: int | None = None
    searches: dict[str, int] | None = None  #: How many ended for each reason, or are unfinished.
    message: str | None = None
    snapshot: str | None = None  #: Its name in the study's `snapshots`.


_Record = TypeVar("_Record", Submission, Ending)


def write_submission(study: StoragePath, submission: Submission) -> None:
    """Store a submission durably."""
    (study / "runs" / f"{submission.id}.json").create(_encode(submission))


def write_ending(study: StoragePath, run: str, ending: Ending) -> Ending:
    """Store an ending durably, unless the run has ended already. Return the ending that stands."""
    path = study / "runs" / f"{run}.end.json"
    if path.create(_encode(ending)):
        return ending
    return _read(path, Ending) or ending


def read_runs(study: StoragePath) -> Iterator[tuple[Submission, Ending | None]]:
    """Yield every run of a study. A run with a damaged file is left out, with a warning."""
    folder = study / "runs"
    names = set(folder.listing(".json"))
    for name in sorted(names):
        if re.fullmatch(rf"{ID}\.json", name) and (submission := _read(folder / name, Submission)):
            end_name = f"{submission.id}.end.json"
            if end_name not in names:
                yield submission, None
            elif ending := _read(folder / end_name, Ending):
                yield submission, ending


def _encode(record: BaseModel) -> bytes:
    text = json.dumps(record.model_dump(), default=lambda time: time.isoformat())
    return text.encode("utf-8") + b"\n"


def _read(path: StoragePath, kind: type[_Record]) -> _Record | None:
    data = path.read() or b""
    try:
        return kind.model_validate(json.loads(data.decode("utf-8-sig")))
    except (ValueError, RecursionError):
        warnings.warn(f"{path} cannot be read, so its run is left out.", stacklevel=2)
        return None
