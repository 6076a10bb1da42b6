"""The options of `geopac serve`."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field


class Limits(BaseModel, frozen=True):  # OpenAPI publishes this name.
    """The most that the service accepts. Each is set by the option --max-NAME."""

    body: int = Field(description="Bytes in a request's body.")
    trials: int = Field(description="Trials in one run. A search counts its whole budget.")
    m: int = Field(description="Examples in one trial.")
    d: int = Field(description="Dimensions.")
    runs: int = Field(description="Runs that are queued or running.")
    timeout: float = Field(description="Seconds for one trial, and its limit if it sets none.")
    memory: int = Field(description="Bytes for one trial, and its limit if it sets none.")
    threads: int = Field(description="Threads for one trial.")


@dataclass(frozen=True)
class Settings:
    """All settings but the token, so that they can be sent to other processes."""

    archive: str  #: An absolute path, or a URL.
    limits: Limits
    data: Path | None = None  #: The resolved folder whose tables specs may name.
    public: bool = False  #: Whether anyone may read.
