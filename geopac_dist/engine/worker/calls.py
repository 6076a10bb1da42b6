"""Calls between a child process and its parent, which a sharded trial makes in both directions."""

import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol


class Call(NamedTuple):
    """A function for the other process to run, and its arguments."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()


class Answer(NamedTuple):
    """What a call returned, or else what it raised."""

    value: Any = None
    error: Exception | None = None

    @classmethod
    def failure(cls, error: Exception) -> "Answer":
        """Return the answer for an error, with its traceback as a note, which a pickle keeps."""
        error.add_note("".join(["It was raised at:\n", *traceback.format_tb(error.__traceback__)]))
        return cls(error=error)

    def result(self) -> Any:
        """Return the value, or raise the error."""
        if self.error is not None:
            raise self.error
        return self.value


class Host(Protocol):
    """What answers the calls that a child makes during a trial."""

    def answer(self, call: Call, check: Callable[[], None]) -> Answer:
        """Run a call. While it waits it calls `check`, which raises at a limit of the trial's."""
        ...

    def clock(self) -> float:
        """Return the time in seconds, less any that is not to count against the trial."""
        ...
