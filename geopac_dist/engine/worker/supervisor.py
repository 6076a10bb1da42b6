"""A worker's child processes: starting them, keeping them within limits, and ending them.

Pebble, which the service uses, cannot do this job. A Dask worker is daemonic, so `multiprocessing`
may start no process in it. And pebble can neither limit resident memory nor dump a hung stack.
"""

import atexit
import contextlib
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from geopac_dist.engine.worker.calls import Answer, Call, Host
from geopac_dist.errors import ClusterError
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.records import Outcome, Status, Trial

_POLL_SECONDS = 0.1
_FROZEN_SECONDS = 1.0  # A longer gap between two looks at a child counts as only this long.
_DESCENDANTS_SECONDS = 1.0  # How often the memory of a learner's own processes is measured.
_MAX_STACK_LENGTH = 10_000
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # joblib's count of the cores, which LightGBM takes for its threads.
)

# Idle children, by their number of native threads. They outlive a run, as starting one is slow.
_idle: dict[int, list["Child"]] = defaultdict(list)
_lock = threading.Lock()


class WorkOrder(NamedTuple):
    """The trials that a child is sent, and what it needs to run them."""

    trials: list[Trial]
    code_version: str  #: The driver's.
    seconds: float  #: No trial is started after this long.
    trace: bool = False
    payload_digest: str | None = None  #: None if the run has no payload.
    payload: bytes | None = None  #: Left out if the child already has it.
    slots: int | None = None  #: If given, each fit is sharded over up to so many.


class Reply(NamedTuple):
    """A trial's outcome, with the process that sends it and the trial that it is for."""

    pid: int
    key: TrialKey
    outcome: Outcome


class MemoryLimit(NamedTuple):
    """The resident bytes that a trial's processes may have."""

    size: int
    #: If `size` is a share of the worker's memory, the number of trials that each have one.
    shares: int | None = None

    def message(self) -> str:
        """Return the message of a trial that passed this limit."""
        message = f"The trial passed its memory limit of {self.size:,} bytes."
        if self.shares:
            message += (
                " That is its share of its worker's limit. Give the workers more memory or fewer"
                " threads, or set `memory` in the learner's `run` table."
            )
        return message


@dataclass(eq=False)
class StoppedError(Exception):
    """The child was stopped, or died, before its next message."""

    status: Status  #: What that makes of its trial: MISSING if the trial is no longer wanted.
    message: str = ""
    stack: str | None = None  #: Where the child was.
    over_memory: bool = False
    killed_from_outside: bool = False


class Child:
    """The worker's handle on one process that runs `worker.child`."""

    def __init__(self, threads: int) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._poller = select.poll()  # `Connection.poll` would make a new one each time.
        self._poller.register(self._connection, select.POLLIN)
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(p).absolute()) for p in sys.path)
        # Dask tells glibc to give memory back at once, which makes every large array slow.
        environment["MALLOC_TRIM_THRESHOLD_"] = str(2**28)
        environment["MALLOC_MMAP_THRESHOLD_"] = str(2**25)
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._stacks = tempfile.TemporaryFile()  # noqa: SIM115  `close` closes it.
        self.has_run_a_trial = False
        self._payload_digest: str | None = None
        self._measured_at = self._descendants_measured_at = time.monotonic()
        pipes = theirs.fileno(), lifeline.fileno(), self._stacks.fileno()
        # It is unbuffered, so that what a learner has printed is not lost when the child is killed.
        arguments = ["-u", "-P", "-m", "geopac_dist.engine.worker.start_child", *map(str, pipes)]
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
        """Whether the child has not been stopped."""
        return not self._connection.closed

    def start(self, order: WorkOrder, wanted: Callable[[], bool]) -> None:
        """Send trials, and wait until their code is loaded: that time counts against no limit."""
        if order.payload_digest == self._payload_digest:
            order = order._replace(payload=None)
        self._payload_digest = order.payload_digest or self._payload_digest
        with contextlib.suppress(ConnectionError):  # The next line reports how the child died.
            self._connection.send(order)
        if (refusal := self._receive(wanted)) is not None:
            raise self._stop(Status.FAILED, refusal)

    def doze(self, seconds: float) -> None:
        """Sleep, unless a message is waiting. The child goes on meanwhile."""
        if seconds and not self._poller.poll(0):
            time.sleep(seconds)

    def outcome_of(
        self,
        key: TrialKey,
        wanted: Callable[[], bool],
        timeout: float | None = None,
        memory: MemoryLimit | None = None,
        host: Host | None = None,
    ) -> Outcome | None:
        """Return the outcome of the order's next trial, or None if the order's time is up.

        Raise StoppedError at a limit, or once `wanted()` is false. A sharded trial needs a `host`.
        """
        reply: Reply | None = self._receive(wanted, timeout, memory, host)
        if reply is None:
            return None
        if (reply.pid, reply.key) != (self._process.pid, key):
            raise self._out_of_turn(reply)
        self.has_run_a_trial = True
        return reply.outcome

    def finish(self, wanted: Callable[[], bool]) -> None:
        """Wait for the end of an order whose every outcome has come."""
        if (reply := self._receive(wanted)) is not None:
            raise self._out_of_turn(reply)

    def call(self, call: Call, wanted: Callable[[], bool], memory: MemoryLimit | None) -> Any:
        """Have the child run a function between orders, and raise as `outcome_of` does."""
        with contextlib.suppress(ConnectionError):  # The next line reports how the child died.
            self._connection.send(call)
        answer: Answer = self._receive(wanted, memory=memory)
        self.has_run_a_trial = True
        return answer.result()

    def _out_of_turn(self, reply: Reply) -> ClusterError:
        self.close()
        return ClusterError(
            f"Process {reply.pid} sent a result for {reply.key} out of turn, so it is not stored."
            f" Only process {self._process.pid} may send results, in the order of its trials."
        )

    def _receive(
        self,
        wanted: Callable[[], bool],
        timeout: float | None = None,
        memory: MemoryLimit | None = None,
        host: Host | None = None,
    ) -> Any:
        clock = time.monotonic if host is None else host.clock
        seconds, looked_at = 0.0, clock()

        def check() -> None:
            nonlocal seconds, looked_at
            if not wanted():
                raise self._stop(Status.MISSING)
            if memory:
                self._check_memory(memory)
            if self._process.poll() is not None:
                raise self._died()
            # A trial has no time to run while its whole machine is frozen.
            before, looked_at = looked_at, clock()
            seconds += min(looked_at - before, _FROZEN_SECONDS)
            if timeout is not None and seconds > timeout:
                raise self._stop(Status.TIMEOUT, timeout_message(timeout))

        try:
            while True:
                if self._poller.poll(1000 * min(_POLL_SECONDS, timeout or _POLL_SECONDS)):
                    if not wanted():
                        raise self._stop(Status.MISSING)
                    # Quick trials are measured too, since what each leaves behind adds up.
                    if memory and self.has_run_a_trial:
                        self._check_memory(memory)
                    message = self._connection.recv()
                    if host is None or not isinstance(message, Call):
                        return message
                    self._connection.send(host.answer(message, check))
                check()
        except (EOFError, ConnectionError):
            raise self._died() from None

    def close(self) -> None:
        """End the child, and any process that a learner started."""
        if self.usable:
            self._connection.close()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._lifeline.close()
            self._stacks.close()

    def _check_memory(self, limit: MemoryLimit) -> None:
        """Measure the child if that is due, and raise StoppedError if it is over the limit."""
        now = time.monotonic()
        if now < self._measured_at + _POLL_SECONDS:
            return
        self._measured_at = now
        if with_descendants := now > self._descendants_measured_at + _DESCENDANTS_SECONDS:
            self._descendants_measured_at = now
        used = self.resident_bytes(with_descendants)
        if used > limit.size:
            raise self._stop(Status.FAILED, limit.message(), over_memory=True)
        if limit.shares:  # Idle children may keep what would be left if each trial used as much.
            _close_idle(keep_bytes=(limit.size - used) * limit.shares)

    def resident_bytes(self, with_descendants: bool = False) -> int:
        """Return the child's memory. Adding what its descendants do not share with it is slow."""
        try:
            process = psutil.Process(self._process.pid)
            others = process.children(recursive=True) if with_descendants else []
            return int(process.memory_info().rss + sum(p.memory_full_info().uss for p in others))
        except psutil.Error:
            return 0

    def _stop(
        self, status: Status, message: str = "", *, over_memory: bool = False
    ) -> StoppedError:
        if status != Status.MISSING:
            self._process.send_signal(signal.SIGUSR1)  # The child then dumps its stack.
            time.sleep(_POLL_SECONDS)
        return StoppedError(status, message, self._close_with_stack(), over_memory)

    def _close_with_stack(self) -> str | None:
        """End the child, and return the stack that it dumped when it crashed or was asked to."""
        text = os.pread(self._stacks.fileno(), _MAX_STACK_LENGTH, 0).decode(errors="replace")
        self.close()
        return text.partition("\nExtension modules")[0].strip() or None

    def _died(self) -> StoppedError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=2)
        stack = self._close_with_stack()
        code = self._process.returncode
        how = f"exited with status {code}"
        if code < 0:
            how = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        if code == -signal.SIGKILL:
            how += ", which is how a system deals with a lack of memory"
        killed = -code in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
        message = f"The trial's process {how}."
        return StoppedError(Status.FAILED, message, stack, killed_from_outside=killed)


def timeout_message(timeout: float) -> str:
    """Return the message of a trial that ran out of time."""
    return f"The trial passed its limit of {timeout:g} s."


@contextlib.contextmanager
def borrow_child(threads: int, *, fresh: bool) -> Iterator[Child]:
    """Lend an idle child with that many native threads, or a new one if `fresh` or none is idle."""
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


@contextlib.contextmanager
def started_child(
    threads: int, order: WorkOrder, wanted: Callable[[], bool], *, renew: bool
) -> Iterator[Child]:
    """Lend a child that has taken the order. To `renew` is to replace an idle one by a new one."""
    if renew:
        with borrow_child(threads, fresh=False) as old:
            old.close()
    for last_try in renew, True:
        with borrow_child(threads, fresh=last_try) as child:
            try:
                child.start(order, wanted)
            except StoppedError as stop:
                if stop.status == Status.MISSING or (last_try and stop.killed_from_outside):
                    raise
                if last_try:
                    raise ClusterError(f"A process cannot run this trial. {stop.message}") from None
                continue  # An idle child may have died, or hold code that has changed.
            yield child
            return


@atexit.register
def _close_idle(keep_bytes: int = 0) -> None:
    """End idle children, until the rest have at most so much memory."""
    with _lock:
        for children in _idle.values():
            for child in children[::-1]:
                if (size := child.resident_bytes()) < keep_bytes:
                    keep_bytes -= size
                else:
                    children.remove(child)
                    child.close()
