"""`geopac serve` and `geopac submit`."""

import json
import logging
import os
import secrets
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from geopac_dist.cli.options import (
    INTERRUPTED,
    SOME_FAILED,
    WORK_LEFT,
    Cluster,
    Json,
    Retry,
    Scheduler,
    Spec,
)
from geopac_dist.cli.stdout import printing_to, reserve_stdout
from geopac_dist.errors import InputError

_VARIABLE = "GEOPAC_TOKEN"
_SHORT_TOKEN = 16


def _limit(what: str) -> Any:
    return Option(min=1, help=f"The greatest number of {what} to accept.")


def serve(
    archive: Annotated[str, Argument(help="The folder or s3:// URL of the archive to serve.")],
    host: Annotated[str, Option(help="The address to listen at.")] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen at. 0 takes any free one.")
    ] = 8000,
    workers: Annotated[
        int | None, Option(help="The number of local workers. By default, one for each core.")
    ] = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    data: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Let specs name the tables in this folder."),
    ] = None,
    public: Annotated[
        bool, Option("--public", help="Let anyone read. Submitting still needs the token.")
    ] = False,
    max_body: Annotated[int, _limit("bytes in a request")] = 10**6,
    max_trials: Annotated[int, _limit("trials in a run")] = 5 * 10**6,
    max_m: Annotated[int, _limit("examples in a trial")] = 10**7,
    max_d: Annotated[int, _limit("dimensions")] = 100,
    max_runs: Annotated[int, _limit("queued or running runs")] = 32,
    max_threads: Annotated[int, _limit("threads for a trial")] = 4,
    max_timeout: Annotated[
        str, Option(metavar="TIME", help="The longest time that a trial may take.")
    ] = "1h",
    max_memory: Annotated[
        str, Option(metavar="SIZE", help="The most memory that a trial may use.")
    ] = "8GB",
) -> None:
    """Serve an archive over HTTP, and run the studies that are submitted.

    The access token is taken from the variable GEOPAC_TOKEN, or else is made and printed.
    """
    results = reserve_stdout()
    given = _take_token()
    token = given or secrets.token_urlsafe(24)
    if data is not None and not data.is_dir():
        raise InputError(f"--data must be a folder, and {data} is none.")
    try:
        from geopac_dist.service.job_pool import preload

        preload()
        from geopac_dist.service import app
    except ImportError as error:
        raise InputError(
            f'{error}. In a clone of geopac_dist, run: pip install ".[service]"'
        ) from None
    from geopac_dist.archive.storage.paths import locate
    from geopac_dist.engine.clusters.choice import choose_service_cluster
    from geopac_dist.service.settings import Limits, Settings
    from geopac_dist.study.spec.durations import parse_duration
    from geopac_dist.study.spec.fields import bytes_of

    try:
        memory = bytes_of(max_memory)
    except ValueError as error:
        raise InputError(f"--max-memory {error}") from None
    limits = Limits(
        body=max_body,
        trials=max_trials,
        m=max_m,
        d=max_d,
        runs=max_runs,
        timeout=parse_duration(max_timeout),
        memory=memory,
        threads=max_threads,
    )
    settings = Settings(str(locate(archive)), limits, data and data.resolve(), public)

    def announce(port: int) -> None:
        address = f"[{host}]" if ":" in host else host
        with printing_to(results):
            print(f"Serving {settings.archive} at http://{address}:{port}")
            print(f"The token is {_VARIABLE}." if given else f"Token: {token}")

    if given and len(given) < _SHORT_TOKEN:
        print(f"Warning: a token under {_SHORT_TOKEN} characters can be guessed.", file=sys.stderr)
    _log_to_stderr()
    app.serve(
        settings, choose_service_cluster(scheduler, workers, cluster), token, (host, port), announce
    )


def submit(
    spec: Spec,
    url: Annotated[str, Option(help="The service's address.")] = "http://127.0.0.1:8000",
    retry: Retry = False,
    wait: Annotated[bool, Option(help="Follow the run until it ends.")] = True,
    as_json: Json = False,
) -> None:
    """Send a study to a service, and follow its progress. Set GEOPAC_TOKEN to its token."""
    if not (token := _take_token()):
        raise InputError(f"Set {_VARIABLE} to the service's token.")
    from geopac_dist.cli.service_client import ServiceClient, print_ending
    from geopac_dist.study.spec.lines import showing_lines

    with closing(ServiceClient(url, token)) as service:
        with showing_lines(spec):
            run = service.submit(spec, retry)
        print(f"Accepted: {service.page(run)}", file=sys.stderr)
        try:
            run = service.follow(run) if wait else run
        except KeyboardInterrupt:
            print("No longer following. The run goes on; cancel it on its page.", file=sys.stderr)
            raise Exit(INTERRUPTED) from None
    if as_json:
        print(json.dumps(run))
    else:
        print_ending(run)
    if run["state"] in ("failed", "cancelled") or run["failed"]:
        raise Exit(SOME_FAILED if run["state"] == "done" else WORK_LEFT)


def _take_token() -> str:
    """Take the token out of the environment, so that no worker or batch job inherits it."""
    token = os.environ.pop(_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{_VARIABLE} goes in an HTTP header, so it must be printable ASCII.")
    return token


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    for name, level in ("geopac_dist", logging.INFO), ("uvicorn", logging.ERROR):
        logging.getLogger(name).addHandler(handler)
        logging.getLogger(name).setLevel(level)
    # Dask logs a traceback for each loss that the service deals with.
    libraries = "distributed", "tornado", "bokeh"
    for name in [*libraries, *logging.root.manager.loggerDict]:
        if name.partition(".")[0] in libraries:
            logging.getLogger(name).handlers = [logging.NullHandler()]
            logging.getLogger(name).propagate = False
