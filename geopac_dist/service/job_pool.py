"""Processes that do the server's long jobs, within a time and a memory limit."""

import asyncio
import contextlib
import multiprocessing
import os
import resource
import sys
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing import forkserver
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import psutil
from pebble import ProcessExpired, ProcessPool

from geopac_dist._processes import exit_when_closed
from geopac_dist.errors import InputError
from geopac_dist.learners.threads import one_native_thread
from geopac_dist.service.refusals import RefusalError

_P = ParamSpec("_P")
_T = TypeVar("_T")

#: The jobs that one set of helpers holds at once.
MAX_WAITING = 64

_MIN_MEMORY = 2 * 10**9
_NICENESS = 5  # They let the server answer first.

_FORKS = sys.platform == "linux"  # Elsewhere, forking after native libraries have loaded is unsafe.


def preload() -> None:
    """Start importing, once for all helpers, in the process from which they will be forked."""
    if _FORKS:
        multiprocessing.set_forkserver_preload(["geopac_dist.service.jobs"])
        # It must find the same modules as this process, and not those of the current folder.
        paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
        before = dict(os.environ)
        os.environ.update(PYTHONPATH=paths, PYTHONSAFEPATH="1")
        forkserver.ensure_running()
        os.environ.clear()
        os.environ.update(before)


class JobPool:
    """A few processes for one kind of job. One that passes a limit is killed and replaced."""

    def __init__(self, work: str, processes: int, seconds: float, memory: int) -> None:
        self._work, self._seconds, self._memory = work, seconds, max(memory, _MIN_MEMORY)
        self._waiting = 0
        context = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
        self._pool = ProcessPool(processes, 0, _prepare, [self._memory], context)
        self._pool.schedule(os.getpid)  # They start with their first job.

    async def run(self, job: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """The job's result."""
        if self._waiting >= MAX_WAITING:
            raise RefusalError(429, f"{MAX_WAITING} requests, the limit, are waiting. Try again.")
        self._waiting += 1
        try:
            future = self._pool.schedule(_call, [job, *args], kwargs, self._seconds)
            await _ended(future)
            return cast(_T, future.result())
        except TimeoutError:
            cause = f"passed its limit of {self._seconds:g} s"
        except MemoryError:
            cause = f"passed its limit of {self._memory:,} bytes (--max-memory)"
        except ProcessExpired:
            cause = "ended its process, perhaps for lack of memory"
        finally:
            self._waiting -= 1
        raise InputError(f"{self._work} {cause}. Ask for a smaller part.")

    def close(self) -> None:
        """End the processes."""
        self._pool.stop()
        self._pool.join()


async def _ended(future: Future[Any]) -> None:
    """It never cancels the job, for then a new helper would start just as the server stops."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def tell(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(ended.set)

    future.add_done_callback(tell)
    await ended.wait()


def _call(job: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Only plain errors go back: one that the server could not unpickle would break the pool."""
    try:
        return job(*args, **kwargs)
    except InputError as error:
        failure: Exception = InputError(str(error))
    except MemoryError:
        failure = MemoryError()
    except Exception:
        failure = RuntimeError(traceback.format_exc())
    raise failure


def _prepare(memory: int) -> None:
    import geopac_dist.service.jobs  # noqa: F401

    os.nice(_NICENESS)
    parent = multiprocessing.parent_process()
    assert parent is not None
    exit_when_closed(parent.sentinel, status=1)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    one_native_thread().__enter__()
    with contextlib.suppress(ValueError, OSError, AttributeError):  # Only Linux enforces it.
        most = psutil.Process().memory_info().data + memory
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
