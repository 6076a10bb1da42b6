"""A worker's child processes: starting them, keeping them within limits, and ending them."""

import atexit
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from geopac_dist.study.records import Status, Trial

_POLL_SECONDS = 0.1
_FAMILY_SECONDS = 1.0
_MAX_STACK_LENGTH = 10_000
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)

# Idle children, by their number of native threads. They outlive a run, as starting one is slow.
_idle: dict[int, list["Child"]] = defaultdict(list)
_lock = threading.Lock()


class Order(NamedTuple):
    """What a child is sent."""

    trials: list[Trial]
    code: str  #: The driver's `code_version`.
    seconds: float  #: No trial is started after this long.
    trace: bool
    #: The digest of the run's `Parcel`, and its bytes unless the child has them.
    parcel: tuple[str, bytes | None] | None = None


class StoppedError(Exception):
    """The child was stopped, or died, before its next message. MISSING means no longer wanted."""

    def __init__(self, status: Status, message: str = "", stack: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.stack = stack  #: Where the child was.
        self.from_outside = False
        self.swollen = False  #: Whether it passed a memory limit.


class Child:
    """The worker's end of `engine.child`."""

    def __init__(self, threads: int) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(p).absolute()) for p in sys.path)
        # Dask tells glibc to give memory back at once, which makes every large array slow.
        environment["MALLOC_TRIM_THRESHOLD_"] = str(2**28)
        environment["MALLOC_MMAP_THRESHOLD_"] = str(2**25)
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._stacks = tempfile.TemporaryFile()  # noqa: SIM115  `close` closes it.
        self.n_outcomes = 0
        self._parcel: str | None = None
        pipes = theirs.fileno(), lifeline.fileno(), self._stacks.fileno()
        arguments = ["-P", "-m", "geopac_dist.engine.worker.child", *map(str, pipes)]
        with theirs, lifeline:
            # Its own group keeps Ctrl-C from it, and what a learner prints stays out of stdout.
            # In a session of its own, Linux would disregard the worker's niceness.
            self._process = subprocess.Popen(
                [sys.executable, *arguments],
                env=environment,
                pass_fds=pipes,
                stdin=subprocess.DEVNULL,
                stdout=2,
                process_group=0,
            )

    @property
    def usable(self) -> bool:
        """Whether it has not been stopped."""
        return not self._connection.closed

    def start(self, order: Order, wanted: Callable[[], bool]) -> None:
        """Send trials, and wait until their code is loaded: that time counts against no limit."""
        if order.parcel is not None:
            digest, data = order.parcel
            order = order._replace(parcel=(digest, None if digest == self._parcel else data))
            self._parcel = digest
        with contextlib.suppress(ConnectionError):  # The next line reports how it died.
            self._connection.send(order)
        obstacle = self.receive(wanted)
        if obstacle is not None:
            raise self._stop(Status.FAILED, obstacle)

    def receive(
        self, wanted: Callable[[], bool], timeout: float | None = None, memory: int | None = None
    ) -> Any:
        """The next message, if it comes within the limits. `wanted` is asked all the while."""
        start = looked = time.monotonic()
        try:
            while not self._connection.poll(min(_POLL_SECONDS, timeout or _POLL_SECONDS)):
                if not wanted():
                    raise self._stop(Status.MISSING)
                if self._process.poll() is not None:
                    raise EOFError
                if timeout is not None and time.monotonic() - start > timeout:
                    raise self._stop(
                        Status.TIMEOUT, f"The trial passed its limit of {timeout:g} s."
                    )
                family = time.monotonic() > looked + _FAMILY_SECONDS
                looked = time.monotonic() if family else looked
                if memory and self._resident(family) > memory:
                    message = f"The trial passed its memory limit of {memory:,} bytes."
                    stopped = self._stop(Status.FAILED, message)
                    stopped.swollen = True
                    raise stopped
            if not wanted():
                raise self._stop(Status.MISSING)
            return self._connection.recv()
        except (EOFError, ConnectionError):
            raise self._died() from None

    def close(self) -> None:
        """End it, and any process that a learner started."""
        if self.usable:
            self._connection.close()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._lifeline.close()
            self._stacks.close()

    def _resident(self, family: bool) -> int:
        """Its memory. With `family`, which is slow, also what its own children do not share."""
        try:
            process = psutil.Process(self._process.pid)
            others = process.children(recursive=True) if family else []
            return int(process.memory_info().rss + sum(p.memory_full_info().uss for p in others))
        except psutil.Error:
            return 0

    def _stop(self, status: Status, message: str = "") -> StoppedError:
        if status != Status.MISSING:
            self._process.send_signal(signal.SIGUSR1)
            time.sleep(_POLL_SECONDS)
        stack = self._stack()
        self.close()
        return StoppedError(status, message, stack)

    def _stack(self) -> str | None:
        """What the child wrote of its threads' calls, when it crashed or was asked."""
        text = os.pread(self._stacks.fileno(), _MAX_STACK_LENGTH, 0).decode(errors="replace")
        return text.partition("\nExtension modules")[0].strip() or None

    def _died(self) -> StoppedError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=2)
        stack = self._stack()
        self.close()
        code = self._process.returncode
        how = f"exited with status {code}"
        if code < 0:
            how = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        if code == -signal.SIGKILL:
            how += ", which is how a system deals with a lack of memory"
        died = StoppedError(Status.FAILED, f"The trial's process {how}.", stack)
        died.from_outside = -code in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
        return died


@contextlib.contextmanager
def borrow_child(threads: int, *, fresh: bool) -> Iterator[Child]:
    """An idle child with that many native threads, or else a new one."""
    with _lock:
        child = _idle[threads].pop() if _idle[threads] and not fresh else Child(threads)
    try:
        yield child
    except BaseException:
        child.close()
        raise
    if child.usable:
        with _lock:
            _idle[threads].append(child)


@atexit.register
def _close_idle() -> None:
    for children in _idle.values():
        for child in children:
            child.close()
