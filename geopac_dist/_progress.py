"""Showing on stderr how far work has come: as a bar on a terminal, and elsewhere as lines."""

import functools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from rich import progress
from rich.console import Console

from geopac_dist._text import plural, printable

#: Takes the number of trials done, the number asked for so far, and the number of slots.
ProgressCallback: TypeAlias = Callable[[int, int, int], None]

_LINE_SECONDS = 5.0


@contextmanager
def show_progress(name: str, *, in_logs: bool, bar: bool = True) -> Iterator[ProgressCallback]:
    """Show a run's trials in a bar, if `bar` is set and stderr is a terminal.

    Otherwise print a line now and then, if `in_logs` is set or there is no worker. Only the
    callback prints those lines, so none appears while a debugger has stopped the run.
    """
    console = Console(stderr=True)
    if bar and console.is_terminal:
        with _bar(console, f"{name}: starting workers", counted=True) as update:
            yield lambda done, total, slots: update(
                completed=done, total=total, description=f"{name}: {_activity(done, slots)}"
            )
        return

    start = time.monotonic()
    printed_at = -_LINE_SECONDS
    printed_done = 0

    def report(done: int, total: int, slots: int) -> None:
        nonlocal printed_at, printed_done
        now = time.monotonic() - start
        due = now - printed_at >= max(_LINE_SECONDS, now / 50)  # Rarer as a long run goes on.
        first_or_last = done != printed_done and (done == total or not printed_done)
        if (due or first_or_last) and (in_logs or (not slots and now > _LINE_SECONDS)):
            printed_at = now
            printed_done = done
            line = f"{name}: {done:,}/{total:,} trials, {now:.0f} s, {_activity(done, slots)}"
            console.out(line, highlight=False)

    yield report


@contextmanager
def waiting(step: str, hint: str = "") -> Iterator[Callable[[], None]]:
    """Show that a step of unknown length is going on. Yield a function that counts its rounds."""
    console = Console(stderr=True)
    state = step = printable(step)
    opening = f"{step} ({hint})" if hint else step
    rounds = 0
    update = None

    def count_round() -> None:
        nonlocal rounds, state
        rounds += 1
        state = f"{step}, {plural(rounds, 'round')} done"
        if update:
            update(description=state)

    if console.is_terminal:
        with _bar(console, opening, counted=False) as update:
            yield count_round
        return

    start = time.monotonic()
    finished = threading.Event()

    def print_lines() -> None:
        while not finished.wait(max(_LINE_SECONDS, (time.monotonic() - start) / 4)):
            console.out(f"{state}: {time.monotonic() - start:.0f} s", highlight=False)

    console.out(opening, highlight=False)
    printer = threading.Thread(target=print_lines, daemon=True)
    printer.start()
    try:
        yield count_round
    finally:
        finished.set()
        printer.join()


@contextmanager
def _bar(console: Console, description: str, *, counted: bool) -> Iterator[Callable[..., None]]:
    """Yield the `update` of a bar that stays, or if not `counted` of a spinner that vanishes."""
    text = progress.TextColumn("{task.description}", markup=False)
    clock = progress.TimeElapsedColumn()
    columns = [progress.SpinnerColumn(), text, clock]
    if counted:
        columns = [text, progress.BarColumn(), progress.MofNCompleteColumn(), clock]
        columns.append(progress.TimeRemainingColumn())
    with progress.Progress(
        *columns,
        console=console,
        refresh_per_second=4,
        transient=not counted,
        redirect_stdout=False,
    ) as display:
        yield functools.partial(display.update, display.add_task(description, total=None))


def _activity(done: int, slots: int) -> str:
    if not slots:
        return "waiting for workers"
    return f"{slots} at a time" if done else "loading code (a first run compiles it)"
