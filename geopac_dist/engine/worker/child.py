"""The process in which a worker's trials run, so that one can be killed without the worker.

It is sent an `Order`. It answers with None when it has loaded the code, or else with the reason why
it cannot; then with an outcome for each trial that it starts in time; then with None.
"""

import contextlib
import faulthandler
import fcntl
import importlib
import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from geopac_dist._processes import exit_when_closed
from geopac_dist.engine.software import VERSION_MISMATCH_HINT, code_version
from geopac_dist.engine.worker.supervisor import Order
from geopac_dist.errors import InputError
from geopac_dist.geometry.jit import warm_up
from geopac_dist.study.component import Origin
from geopac_dist.study.construction import version_of
from geopac_dist.study.payload import EMPTY_PAYLOAD, RunPayload
from geopac_dist.study.records import Recipe
from geopac_dist.study.trial import run_trial


def serve(connection: Connection) -> None:
    """Run batches until the worker hangs up."""
    kept = EMPTY_PAYLOAD
    while True:
        order = connection.recv()
        try:
            if order.code != code_version():
                raise InputError(
                    f"Its geopac_dist is {code_version()}, and the driver's is {order.code}."
                    f" {VERSION_MISMATCH_HINT}"
                )
            if order.parcel is not None and order.parcel[1] is not None:
                kept = _unpack(order.parcel[1])
            payload = EMPTY_PAYLOAD if order.parcel is None else kept
            _check_versions(order, payload)
        except InputError as obstacle:
            connection.send(str(obstacle))
            return
        warm_up()
        connection.send(None)
        end = time.monotonic() + order.seconds
        for trial in order.trials:
            connection.send(run_trial(trial, payload=payload, trace=order.trace))
            if time.monotonic() > end:
                break
        connection.send(None)


def _unpack(data: bytes) -> RunPayload:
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


def _check_versions(order: Order, payload: RunPayload) -> None:
    """Refuse trials for which this process's code is not the driver's."""
    for recipe in {id(trial.recipe): trial.recipe for trial in order.trials}.values():
        for subject, version, drivers in _versions(recipe, payload):
            if version != drivers:
                raise InputError(
                    f"Its {subject} is version {version}, and the driver's is {drivers}. Install"
                    " the same code everywhere, and restart any Python process that imported an"
                    " older one."
                )


def _versions(recipe: Recipe, payload: RunPayload) -> Iterator[tuple[str, str, str]]:
    """Each part in words, with its version here and on the driver."""
    for kind, component in recipe.components.items():
        if component.origin is Origin.OBJECT:
            version = payload.learners[component.version].version()
        else:
            version = version_of(kind, component)
        yield f"{kind} {component.use!r}", version, component.version
    for metric in recipe.metrics.values():
        yield f"metric {metric.use!r}", version_of("metric", metric), metric.version


def _end_with_worker(lifeline: int) -> None:
    """The pipe `lifeline` closes when the worker ends, however that comes about."""
    exit_when_closed(lifeline, status=1)
    # A learner that hangs with the GIL stops that thread. On Linux SIGIO then ends the whole group.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


if __name__ == "__main__":
    faulthandler.enable(int(sys.argv[3]))
    faulthandler.register(signal.SIGUSR1, int(sys.argv[3]))
    _end_with_worker(int(sys.argv[2]))
    for stop in signal.SIGTTIN, signal.SIGTTOU:  # A terminal would suspend a background group.
        signal.signal(stop, signal.SIG_IGN)
    with contextlib.suppress(OSError):  # When memory runs out, Linux is to end this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)
