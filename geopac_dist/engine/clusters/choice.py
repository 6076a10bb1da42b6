"""From a user's arguments to a pool."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from distributed import Client
from distributed.comm.addressing import get_address_host_port
from pydantic import ValidationError

from geopac_dist.engine.clusters.base import Launcher, Pool
from geopac_dist.engine.clusters.local import MAX_WORKERS, Local
from geopac_dist.engine.clusters.slurm import Slurm
from geopac_dist.engine.clusters.ssh import Ssh
from geopac_dist.engine.dask_internals import threads_by_worker
from geopac_dist.errors import ClusterError, InputError, suggestion
from geopac_dist.study.spec.schema import read_toml
from geopac_dist.study.spec.values import explain_validation

_KINDS: dict[str, type[Launcher]] = {"local": Local, "slurm": Slurm, "ssh": Ssh}
_CONNECT_SECONDS = 10


def choose_cluster(
    client: object, workers: object, cluster: object
) -> Client | str | Launcher | None:
    """Check and return the one choice that is given. None leaves a local cluster's size open."""
    if sum(choice is not None for choice in (client, workers, cluster)) > 1:
        raise InputError("Give only one of: a number of workers, a scheduler, a cluster file.")
    if workers is not None:
        if type(workers) is not int or not 1 <= workers <= MAX_WORKERS:
            raise InputError(
                f"workers must be from 1 to {MAX_WORKERS}, not {workers!r}. A run, but not a"
                " service, may also have 0."
            )
        return Local(workers=workers)
    if cluster is not None:
        if not isinstance(cluster, str | os.PathLike):
            raise InputError(f"cluster must be a file's path, not {cluster!r}. Pass a client=.")
        return read_cluster_file(Path(cluster))
    if client is not None and not isinstance(client, Client | str):
        raise InputError(f"client must be a distributed.Client or an address, not {client!r}.")
    if isinstance(client, str):
        try:
            get_address_host_port(client)
        except (ValueError, NotImplementedError) as error:
            raise InputError(
                f"{client!r} is not an address like tcp://HOST:PORT: {error}"
            ) from None
    return client


def count_slots(choice: Client | str | Launcher | None) -> int | None:
    """Return the most trials that would run at once on a choice, without starting any cluster."""
    if choice is None:
        return None
    if isinstance(choice, Launcher):
        slots = choice.max_slots()
    else:
        with connect(choice) as pool:
            slots = sum((threads_by_worker(pool.client) or {}).values())
    if not slots:
        raise InputError(
            "The cluster's size is not known: it has no workers yet, or its file has no `cores`."
            " For an estimate, give --workers in its place."
        )
    return slots


def choose_service_cluster(
    address: str | None, workers: int | None, cluster: Path | None
) -> str | Launcher:
    """Do as `choose_cluster` does for a service, whose own cluster always has a dashboard."""
    choice = choose_cluster(address, workers, cluster) or Local()
    if isinstance(choice, Launcher):
        return choice.model_copy(update={"dashboard": choice.dashboard or 0})
    return str(choice)


def read_cluster_file(path: Path) -> Launcher:
    """Read a TOML file, whose `kind` says which other keys it has."""
    keys = read_toml(path, "cluster file")
    kind = str(keys.pop("kind", "")).strip().casefold()
    if kind not in _KINDS:
        raise InputError(f"{path} needs a `kind`, and has {kind!r}. {suggestion(kind, _KINDS)}")
    try:
        return _KINDS[kind].model_validate(keys)
    except ValidationError as error:
        raise InputError(f"{path}: {explain_validation(error, _KINDS[kind])}") from None


@contextlib.contextmanager
def connect(choice: Client | str | Launcher | Pool) -> Iterator[Pool]:
    """Yield the pool for a choice. Whatever is started for it ends with the context."""
    if isinstance(choice, Pool):
        yield choice
    elif isinstance(choice, Client):
        yield Pool(choice)
    elif isinstance(choice, str):
        try:
            client = Client(choice, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            message = f"Cannot reach a Dask scheduler at {choice}: {str(error).rstrip('.')}."
            if choice.startswith("tls"):
                message += " Check the DASK_DISTRIBUTED__COMM__TLS__ variables."
            raise ClusterError(message) from error
        with client:
            yield Pool(client)
    else:
        with choice.start() as pool:
            yield pool
