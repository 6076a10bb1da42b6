"""The process in which a worker's trials run, so that one can be killed without the worker.

It is sent a list of trials, a number of seconds, and whether to keep traces. It answers with None
when it has loaded their code, or else with the reason why it cannot; then with an outcome for each
trial that it starts within those seconds; then with None.
"""

import faulthandler
import os
import sys
import threading
import time
from multiprocessing.connection import Connection

from geopac_dist.errors import InputError
from geopac_dist.geometry.jit import warm_up
from geopac_dist.study.parts import version_of
from geopac_dist.study.records import Trial
from geopac_dist.study.trial import run_trial


def serve(connection: Connection) -> None:
    """Run batches until the worker hangs up."""
    while True:
        trials, seconds, trace = connection.recv()
        obstacle = _obstacle(trials)
        connection.send(obstacle)
        if obstacle is not None:
            return
        end = time.monotonic() + seconds
        for trial in trials:
            connection.send(run_trial(trial, trace=trace))
            if time.monotonic() > end:
                break
        connection.send(None)


def _obstacle(trials: list[Trial]) -> str | None:
    """Why this process must not run these trials, if its code is not the driver's."""
    for recipe in {id(trial.recipe): trial.recipe for trial in trials}.values():
        for kind, definition in recipe.definitions.items():
            try:
                version = version_of(kind, definition.use)
            except InputError as error:
                return str(error)
            if version != recipe.versions[kind]:
                return (
                    f"Its {kind} {definition.use!r} is version {version}, and the driver's is"
                    f" {recipe.versions[kind]}. Install the same code everywhere, and restart"
                    " any Python process that imported an older one."
                )
    warm_up()
    return None


def _end_with(worker: int) -> None:
    while os.getppid() == worker:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    faulthandler.enable()
    threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)
