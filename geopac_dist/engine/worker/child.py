"""The process in which a worker's trials run, so that one can be killed without the worker.

The worker sends a `WorkOrder`. The child answers with None once it has loaded the code, or else
with the reason why it cannot. It then sends a `Reply` for each trial that it starts in time, and
ends with None.

For a sharded trial, either side may also send a `Call`, and the other sends its `Answer`.
"""

import contextlib
import faulthandler
import fcntl
import functools
import importlib
import os
import pickle
import signal
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from geopac_dist._processes import exit_when_closed, forks_end_here
from geopac_dist.engine.sharding.in_child import sharded_fit
from geopac_dist.engine.software import VERSION_MISMATCH_HINT, code_version
from geopac_dist.engine.worker.calls import Answer, Call
from geopac_dist.engine.worker.repeated_warnings import show_each_warning_once
from geopac_dist.engine.worker.supervisor import Reply, WorkOrder
from geopac_dist.errors import InputError
from geopac_dist.geometry.jit import warm_up
from geopac_dist.study.component import Origin
from geopac_dist.study.construction import version_of
from geopac_dist.study.payload import EMPTY_PAYLOAD, RunPayload
from geopac_dist.study.records import Recipe
from geopac_dist.study.trial import fit_here, run_trial


def serve(connection: Connection) -> None:
    """Run batches until the worker hangs up."""
    last_payload = EMPTY_PAYLOAD
    ask = functools.partial(_ask, connection)
    while True:
        order: WorkOrder | Call = connection.recv()
        if isinstance(order, Call):
            connection.send(_answer(order))
            continue
        try:
            if order.code_version != code_version():
                raise InputError(
                    f"Its geopac_dist is {code_version()}, and the driver's is"
                    f" {order.code_version}. {VERSION_MISMATCH_HINT}"
                )
            with forks_end_here():
                if order.payload is not None:
                    last_payload = _unpickle(order.payload)
                payload = EMPTY_PAYLOAD if order.payload_digest is None else last_payload
                for recipe in {id(trial.recipe): trial.recipe for trial in order.trials}.values():
                    _check_versions(recipe, payload)
        except InputError as refusal:
            connection.send(str(refusal))
            return
        warm_up()
        connection.send(None)
        end = time.monotonic() + order.seconds
        for trial in order.trials:
            fit = sharded_fit(trial, order.slots, ask) if order.slots else fit_here
            with forks_end_here():
                outcome = run_trial(trial, fit, payload=payload, trace=order.trace)
            connection.send(Reply(os.getpid(), trial.key, outcome))
            if time.monotonic() > end:
                break
        connection.send(None)


def _answer(call: Call) -> Answer:
    try:
        return Answer(call.function(*call.arguments))
    except Exception as error:  # The caller raises it.
        return Answer.failure(error)


def _ask(connection: Connection, call: Call) -> Any:
    connection.send(call)
    return connection.recv().result()


def _unpickle(data: bytes) -> RunPayload:
    try:
        payload: RunPayload = pickle.loads(data)
        for prototype in payload.learners.values():
            for module in prototype.modules:
                importlib.import_module(module)
    except Exception as error:  # Unpickling runs the user's code.
        raise InputError(
            f"It cannot load the spec's estimators or table ({type(error).__name__}: {error})."
            " Give every worker the driver's version of Python and the modules that they use."
        ) from error
    return payload


def _check_versions(recipe: Recipe, payload: RunPayload) -> None:
    """Raise InputError if this process's code for a component or a metric is not the driver's."""
    components = [*recipe.components.items()]
    components += [("metric", metric) for metric in recipe.metrics.values()]
    for kind, component in components:
        if component.origin is Origin.OBJECT:
            version = payload.learners[component.version].version()
        else:
            version = version_of(kind, component)
        if version != component.version:
            raise InputError(
                f"Its {kind} {component.use!r} is version {version}, and the driver's is"
                f" {component.version}. Install the same code everywhere, and restart any Python"
                " process that imported an older one."
            )


def _end_with_worker(lifeline: int) -> None:
    """End this process when the pipe `lifeline` closes, as it does however the worker ends."""
    exit_when_closed(lifeline, status=1)
    # A learner that hangs with the GIL stops that thread. On Linux SIGIO then ends the whole group.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _private_connection(descriptor: int) -> Connection:
    """Return the connection to the worker, which no process that a learner starts will have."""
    connection = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=connection.close)
    return connection


def main() -> None:
    """Serve the worker whose file descriptors are on the command line."""
    messages, lifeline, stack_dumps = map(int, sys.argv[1:])
    faulthandler.enable(stack_dumps)
    faulthandler.register(signal.SIGUSR1, stack_dumps)
    _end_with_worker(lifeline)
    sys.stdout = sys.stderr  # As with 0 workers. It takes any character, in any locale.
    show_each_warning_once()
    for stop in signal.SIGTTIN, signal.SIGTTOU:  # A terminal would suspend a background group.
        signal.signal(stop, signal.SIG_IGN)
    with contextlib.suppress(OSError):  # When memory runs out, Linux is to end this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        serve(_private_connection(messages))
    except (EOFError, ConnectionError):
        os._exit(0)
