"""Where a shard's state is kept: in the worker's own process, or in a child that has limits."""

import contextlib
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from distributed import get_worker

from geopac_dist.engine.dask_internals import is_abandoned
from geopac_dist.engine.sharding import in_child
from geopac_dist.engine.software import code_version
from geopac_dist.engine.worker.calls import Call
from geopac_dist.engine.worker.memory import limit_on
from geopac_dist.engine.worker.supervisor import StoppedError, WorkOrder, started_child
from geopac_dist.geometry import jit
from geopac_dist.learners.threads import one_native_thread
from geopac_dist.study.records import Status

_DYING_SECONDS = 1.0  # A worker that is killed together with its child is gone after this long.


class TrialLimits(NamedTuple):
    """The limits on each shard of a trial."""

    memory: int | None  #: The trial's own.
    max_memory: int | None  #: The most that a trial with no limit of its own may use.
    fresh: bool = False  #: Whether a child that has run anything before is to be replaced.


class StateHere:
    """A state in the worker's own process."""

    def __init__(self, make: Call) -> None:
        jit.warm_up()
        self._state = make.function(*make.arguments)

    def apply(self, function: Callable[[Any, Any], Any], request: Any) -> Any:
        """Return `function(state, request)`."""
        with one_native_thread():
            return function(self._state, request)


class StateInChild:
    """A state in a child process, which is watched as that of a whole trial is.

    The child is ended if the state is given up during a call, and is otherwise used again.
    """

    def __init__(self, make: Call, limits: TrialLimits) -> None:
        worker = get_worker()
        key = worker.get_current_task()
        self._wanted = wanted = lambda: not is_abandoned(worker, key)
        self._memory = limit_on(worker, limits.memory, limits.max_memory)
        no_trials = WorkOrder([], code_version(), 0)
        with _stop_as_loss(), contextlib.ExitStack() as stack:
            child = stack.enter_context(started_child(1, no_trials, wanted, renew=limits.fresh))
            child.finish(wanted)
            child.call(Call(in_child.keep_state, (make,)), wanted, self._memory)
            loan = stack.pop_all()

        def give_back() -> None:
            with loan, contextlib.suppress(StoppedError):
                if child.usable:
                    child.call(Call(in_child.forget_state), lambda: True, None)

        self._child = child
        # Dask tells an actor nothing when it drops it.
        weakref.finalize(self, worker.loop.add_callback, worker.executor.submit, give_back)

    def apply(self, function: Callable[[Any, Any], Any], request: Any) -> Any:
        """Return `function(state, request)`. Raise StoppedError at a limit."""
        with _stop_as_loss():
            call = Call(in_child.apply_to_state, (function, request))
            return self._child.call(call, self._wanted, self._memory)


@contextlib.contextmanager
def _stop_as_loss() -> Iterator[None]:
    """Raise ConnectionError if the child was stopped only because its worker is going."""
    try:
        yield
    except StoppedError as stop:
        if stop.status == Status.MISSING:
            raise ConnectionError from None
        if stop.killed_from_outside:
            time.sleep(_DYING_SECONDS)
        raise
