"""The API's answers, which the pages show too. OpenAPI publishes their names and docstrings."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from geopac_dist.errors import InputError
from geopac_dist.service.operations import Service
from geopac_dist.service.run_queue import SubmittedRun
from geopac_dist.service.settings import Limits
from geopac_dist.study.keys import CELL_DIMS
from geopac_dist.study.manifest import Manifest


class Problem(BaseModel):
    """Why a request was refused."""

    detail: str


class Health(BaseModel):
    """The service is up, with or without its cluster."""

    status: Literal["ok"] = "ok"
    cluster: Literal["starting", "connected", "lost"]


class About(Health):
    """The service, its cluster and its limits."""

    version: str
    slots: int = Field(description="The trials that the cluster can run at once.")
    message: str | None = Field(description="Why the cluster is lost.")
    dashboard: str | None = Field(description="The address of Dask's dashboard.")
    limits: Limits


class Count(BaseModel):
    """What a spec would take."""

    study: str
    total: int = Field(description="Its trials. For a search, those asked for so far.")
    reused: int = Field(description="Those that the archive holds.")
    extends: bool = Field(description="Whether the archive has a study of this name already.")
    warnings: list[str]


class RunState(BaseModel):
    """One run."""

    id: str
    study: str
    state: Literal["queued", "running", "done", "failed", "cancelled"] = Field(
        description="A run is `done` even if some of its trials failed. It is `failed` if it could"
        " not go on."
    )
    done: int = Field(description="Its trials that have a result, reused or computed.")
    total: int = Field(description="Its trials. A search's grow as it goes.")
    computed: int = Field(description="Those that it computed, since the service last started.")
    failed: int | None = Field(description="Those that failed or timed out, once it is `done`.")
    skipped: int | None = Field(
        description="Those to which their learner does not apply, once it is `done`."
    )
    searches: dict[str, int] | None = Field(
        description="In a search, how many pairs of a curve and a goal are `unfinished`, and how"
        " many ended for each reason: `precise`, `unreached`, `below`, `blocked` or `budget`."
    )
    message: str | None = Field(description="Why it waits, or why it failed.")
    submitted: datetime
    ended: datetime | None
    snapshot: str | None = Field(description="The path or URL of the grid, once it is `done`.")

    @classmethod
    def of(cls, run: SubmittedRun, service: Service) -> "RunState":
        """Return a run's present state."""
        state = run.state  # Before the ending, which the run's thread may set at any time.
        ending = run.ending
        counts = run if ending is None else ending
        snapshots = f"{service.settings.archive}/{run.study}/snapshots"
        return cls(
            id=run.id,
            study=run.study,
            state=ending.state if ending else state,
            done=counts.done,
            total=counts.total,
            computed=counts.computed,
            failed=ending.failed if ending else None,
            skipped=ending.skipped if ending else None,
            searches=(counts.searches or {}) if run.submission.spec.get("search") else None,
            message=ending.message if ending else service.reason_for_waiting(run),
            submitted=run.submission.submitted,
            ended=ending.ended if ending else None,
            snapshot=f"{snapshots}/{ending.snapshot}" if ending and ending.snapshot else None,
        )


class RunList(BaseModel):
    """Runs, the newest first."""

    runs: list[RunState]


class Study(BaseModel):
    """What a study has been asked for."""

    name: str
    axes: dict[str, list[str] | list[int] | list[float]]
    trials: int = Field(description="The length of the axis `trial`.")
    message: str | None = Field(default=None, description="Why it cannot be read.")

    @classmethod
    def of(cls, name: str, manifest: Manifest | InputError) -> "Study":
        """Describe a study by its manifest, or by the error of reading that."""
        if isinstance(manifest, InputError):
            return cls(name=name, axes={}, trials=0, message=str(manifest))
        axes = {dim: list(manifest.grid.axes[dim]) for dim in CELL_DIMS}
        return cls(name=name, axes=axes, trials=len(manifest.grid.axes["trial"]))


class StudyList(BaseModel):
    """The archive's studies, whoever wrote them."""

    studies: list[Study]
