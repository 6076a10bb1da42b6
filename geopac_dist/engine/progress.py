"""Showing on stderr how far a run has come."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

#: Takes the number of trials done, of those asked for so far, and of workers' threads.
ProgressCallback: TypeAlias = Callable[[int, int, int], None]

_LINE_SECONDS = 5.0


@contextlib.contextmanager
def show_progress(name: str, *, in_logs: bool, bar: bool = True) -> Iterator[ProgressCallback]:
    """A bar on a terminal. Elsewhere a line now and then, if `in_logs` or there is no worker."""
    console = Console(stderr=True)
    if bar and console.is_terminal:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
        )
        with Progress(
            *columns, console=console, refresh_per_second=4, redirect_stdout=False
        ) as display:
            task = display.add_task(f"{name}: starting workers", total=None)
            yield lambda done, total, slots: display.update(
                task, completed=done, total=total, description=f"{name}: {_state(done, slots)}"
            )
        return

    start, last, shown = time.monotonic(), -_LINE_SECONDS, 0

    def report(done: int, total: int, slots: int) -> None:
        nonlocal last, shown
        now = time.monotonic() - start
        # Lines grow rarer as a long run goes on.
        due = now - last >= max(_LINE_SECONDS, now / 50) or (
            done != shown and (done == total or not shown)
        )
        if due and (in_logs or (not slots and now > _LINE_SECONDS)):
            last, shown = now, done
            console.out(
                f"{name}: {done:,}/{total:,} trials, {now:.0f} s, {_state(done, slots)}",
                highlight=False,
            )

    yield report


def _state(done: int, slots: int) -> str:
    if not slots:
        return "waiting for workers"
    return f"{slots} at a time" if done else "loading code (a first run compiles it)"
