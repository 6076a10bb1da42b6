"""Processes that do the server's long jobs, within a time and a memory limit."""

import asyncio
import contextlib
import importlib
import multiprocessing
import os
import resource
import sys
import traceback
import warnings
from collections.abc import Callable
from multiprocessing import forkserver
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import psutil
from pebble import ProcessExpired, ProcessPool

from geopac_dist._processes import exit_when_closed
from geopac_dist.errors import HttpError, InputError
from geopac_dist.learners.threads import one_native_thread

_P = ParamSpec("_P")
_T = TypeVar("_T")

_MAX_WAITING = 64
_MIN_MEMORY = 2 * 10**9
_NICENESS = 5  # A pool's processes let the server answer first.
_JOBS_MODULE = "geopac_dist.service.subprocess_jobs"
_FORKS = sys.platform == "linux"  # Elsewhere, forking after native libraries have loaded is unsafe.


def preload(module: str = _JOBS_MODULE) -> None:
    """Start the process from which all pools fork, and let it import a module in the meantime.

    This is the only use of `multiprocessing.forkserver`, which Python does not document.
    """
    if not _FORKS:
        return
    multiprocessing.set_forkserver_preload([module])
    # The fork server must find the same modules as this process, and none in the current folder.
    paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    before = dict(os.environ)
    os.environ.update(PYTHONPATH=paths, PYTHONSAFEPATH="1")
    forkserver.ensure_running()
    os.environ.clear()
    os.environ.update(before)


class JobPool:
    """A few processes for one kind of job. One that passes a limit is killed and replaced."""

    def __init__(
        self,
        subject: str,
        processes: int,
        seconds: float,
        memory: int,
        max_waiting: int = _MAX_WAITING,
    ) -> None:
        self._subject = subject  # Of the sentence that says that a job passed a limit.
        self._seconds = seconds
        self._memory = max(memory, _MIN_MEMORY)
        self._max_waiting = max_waiting  # The jobs that it holds at once.
        self._n_waiting = 0
        context = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
        self._pool = ProcessPool(processes, 0, _set_up_process, [self._memory], context)
        self._pool.schedule(os.getpid)  # The processes start with their first job.

    async def run(self, job: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Return a job's result. Raise InputError if the job passes a limit."""
        if self._n_waiting >= self._max_waiting:
            raise HttpError(
                429, f"{self._max_waiting} requests, the limit, are waiting. Try again."
            )
        self._n_waiting += 1
        try:
            future = self._pool.schedule(_call, [job, *args], kwargs, self._seconds)
            # Cancelling a job would replace its process, perhaps just as the server stops.
            return cast(_T, await asyncio.shield(asyncio.wrap_future(future)))
        except TimeoutError:
            cause = f"passed its limit of {self._seconds:g} s"
        except MemoryError:
            cause = f"passed its limit of {self._memory:,} bytes (--max-memory)"
        except ProcessExpired:
            cause = "ended its process, perhaps for lack of memory"
        finally:
            self._n_waiting -= 1
        raise InputError(f"{self._subject} {cause}. Ask for a smaller part.")

    def close(self) -> None:
        """End the processes."""
        self._pool.stop()
        self._pool.join()


def _call(job: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run a job, and raise only plain errors. One that cannot be unpickled would break the pool."""
    try:
        return job(*args, **kwargs)
    except InputError as error:
        failure: Exception = InputError(str(error))
    except MemoryError:
        failure = MemoryError()
    except Exception:
        failure = RuntimeError(traceback.format_exc())
    raise failure


def _set_up_process(memory: int) -> None:
    importlib.import_module(_JOBS_MODULE)  # Before the memory is measured.
    os.nice(_NICENESS)
    parent = multiprocessing.parent_process()
    assert parent is not None
    exit_when_closed(parent.sentinel, status=1)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    one_native_thread().__enter__()
    with contextlib.suppress(ValueError, OSError, AttributeError):  # Only Linux enforces it.
        limit = psutil.Process().memory_info().data + memory
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
