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
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from geopac_dist.engine.software import MEND, code_version
from geopac_dist.engine.supervisor import Order
from geopac_dist.errors import InputError
from geopac_dist.geometry.jit import warm_up
from geopac_dist.study.parts import version_of
from geopac_dist.study.records import Recipe
from geopac_dist.study.supplies import NO_SUPPLIES, Supplies
from geopac_dist.study.trial import run_trial


def serve(connection: Connection) -> None:
    """Run batches until the worker hangs up."""
    kept = NO_SUPPLIES
    while True:
        order = connection.recv()
        try:
            if order.code != code_version():
                raise InputError(
                    f"Its geopac_dist is {code_version()}, and the driver's is {order.code}. {MEND}"
                )
            if order.parcel is not None and order.parcel[1] is not None:
                kept = _unpack(order.parcel[1])
            supplies = NO_SUPPLIES if order.parcel is None else kept
            _check_versions(order, supplies)
        except InputError as obstacle:
            connection.send(str(obstacle))
            return
        warm_up()
        connection.send(None)
        end = time.monotonic() + order.seconds
        for trial in order.trials:
            connection.send(run_trial(trial, supplies=supplies, trace=order.trace))
            if time.monotonic() > end:
                break
        connection.send(None)


def _unpack(data: bytes) -> Supplies:
    try:
        supplies: Supplies = pickle.loads(data)
        for prototype in supplies.learners.values():
            for module in prototype.modules:
                importlib.import_module(module)
    except Exception as error:  # Unpickling runs the user's code.
        raise InputError(
            f"It cannot load the spec's estimators or table ({type(error).__name__}: {error})."
            " Give every worker the driver's version of Python and the modules that they use."
        ) from error
    return supplies


def _check_versions(order: Order, supplies: Supplies) -> None:
    """Refuse trials for which this process's code is not the driver's."""
    for recipe in {id(trial.recipe): trial.recipe for trial in order.trials}.values():
        for subject, version, drivers in _versions(recipe, supplies):
            if version != drivers:
                raise InputError(
                    f"Its {subject} is version {version}, and the driver's is {drivers}. Install"
                    " the same code everywhere, and restart any Python process that imported an"
                    " older one."
                )


def _versions(recipe: Recipe, supplies: Supplies) -> Iterator[tuple[str, str, str]]:
    """Each part in words, with its version here and on the driver."""
    for kind, definition in recipe.definitions.items():
        drivers = recipe.versions[kind]
        if definition.is_object:
            version = supplies.learners[drivers].version()
        else:
            version = version_of(kind, *definition.code)
        yield f"{kind} {definition.use!r}", version, drivers
    for use, drivers in recipe.metrics.values():
        yield f"metric {use!r}", version_of("metric", use), drivers


def _end_with_worker(lifeline: int) -> None:
    """The pipe `lifeline` closes when the worker ends, however that comes about."""

    def watch() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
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
