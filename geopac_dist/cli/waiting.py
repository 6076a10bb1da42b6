"""Showing on stderr that a step of unknown length is still going."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from geopac_dist._text import printable

_LINE_SECONDS = 5.0


@contextmanager
def waiting(step: str, hint: str = "") -> Iterator[Callable[[], None]]:
    """A spinner and a clock on a terminal. Elsewhere a line, and more as time passes.

    It yields a function to call after each round of the step, if that has rounds.
    """
    step, aside = printable(step), f" ({hint})" * bool(hint)
    console, rounds = Console(stderr=True), 0

    def state() -> str:
        return f"{step}, {rounds:,} round{'s' * (rounds > 1)} done" if rounds else step

    def count() -> None:
        nonlocal rounds
        rounds += 1

    if console.is_terminal:
        columns = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(step + aside, total=None)

            def count_and_show() -> None:
                count()
                bar.update(task, description=state())

            yield count_and_show
        return

    start, done = time.monotonic(), threading.Event()

    def tick() -> None:
        while not done.wait(max(_LINE_SECONDS, (time.monotonic() - start) / 4)):
            print(f"{state()}: {time.monotonic() - start:.0f} s", file=sys.stderr)

    print(step + aside, file=sys.stderr)
    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        yield count
    finally:
        done.set()
        clock.join()
