"""One fit, spread over a cluster."""

import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from distributed import Client, futures_of
from numpy.typing import NDArray
from sklearn.utils import check_X_y

from geopac_dist._labels import distinct_labels
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.choice import shards_by_sample
from geopac_dist.engine.sharding.sealed import Sealed
from geopac_dist.engine.sharding.shards import DaskShards
from geopac_dist.errors import InputError
from geopac_dist.geometry.shards import even_ranges
from geopac_dist.geometry.splits.counts import SamplePart
from geopac_dist.learners.base import PartitionClassifier, binary_classes, check_size, is_positive

L = TypeVar("L")

_NOTICE_SECONDS = 10.0


def fit_sharded(learner: L, X: Any, y: Any, client: Client) -> L:
    """Fit a learner with its work spread over a cluster. The result is exactly that of `fit`.

    `sq` with `candidates` is sharded by sample: each worker keeps a part of the examples and
    returns counts, and Dask arrays never come to the driver. The others are sharded by candidates:
    the driver and every worker hold the whole sample. A fit with a work limit is not sharded.

    Parameters
    ----------
    learner
        A built-in learner, from `make_learner`. It is fitted in place, and returned.
    X, y : NumPy or Dask arrays
        Points of shape (m, d), and their labels.
    client : distributed.Client
        Workers may come and go during the fit.
    """
    if not isinstance(learner, PartitionClassifier):
        raise InputError(f"Only built-in learners can be sharded, not {type(learner).__name__}.")
    if not isinstance(client, Client):
        raise InputError(f"client must be a distributed.Client, not {client!r}.")
    learner.check_params()
    with DaskShards(VerifiedWorkers(client), _waiting_notice(client)) as shards:
        lazy = isinstance(X, da.Array) or isinstance(y, da.Array)
        if lazy and shards_by_sample(learner):
            _fit_to_dask_arrays(learner, X, y, shards)
        else:
            X, y = (client.compute(a).result() if isinstance(a, da.Array) else a for a in (X, y))
            if np.ndim(X) == 2:  # Otherwise the learner says what is wrong.
                m, d = np.shape(X)
                shards.limit_slots(learner.shardable_seconds(d, m))
            learner.fit_on(shards, X, y)
    return learner


def _waiting_notice(client: Client) -> Callable[[], None]:
    """Return a function that says now and then, when it is called, if there is no worker."""
    checked_at = time.monotonic()

    def notice() -> None:
        nonlocal checked_at
        if time.monotonic() > checked_at + _NOTICE_SECONDS:
            checked_at = time.monotonic()
            if not client.nthreads():
                print("fit_sharded: waiting for workers", file=sys.stderr)

    return notice


def _fit_to_dask_arrays(learner: Any, X: Any, y: Any, shards: DaskShards) -> None:
    """Fit a learner that `shards_by_sample`, and leave the examples on the workers."""
    client = shards.client
    with dask.config.set(scheduler=client):
        X, y = (a if isinstance(a, da.Array) else da.from_array(np.asarray(a), -1) for a in (X, y))
        X, y = (a.compute_chunk_sizes() if np.isnan(a.size) else a for a in (X.copy(), y.copy()))
    if X.ndim != 2 or y.shape != X.shape[:1] or not X.size:
        raise InputError(f"X and y must have shapes (m, d) and (m,), not {X.shape} and {y.shape}.")
    m, d = X.shape
    shards.limit_slots(learner.shardable_seconds(d, m))
    bounds = even_ranges(m, shards.slots)
    sizes = tuple(stop - start for start, stop in bounds)
    # Persisted together, so that a graph that makes both runs once.
    X, y = client.persist([X.rechunk((sizes, d)), y.rechunk((sizes,))])
    points, labels = (sorted(futures_of(array), key=lambda f: f.key[1]) for array in (X, y))
    classes = binary_classes(np.concatenate(client.gather(client.map(_some_classes, labels))))
    tasks = [
        (_part, *blocks, Sealed(classes), start)
        for *blocks, (start, _) in zip(points, labels, bounds, strict=True)
    ]
    learner.fit_parts(shards.build(lambda: tasks), m, d, classes)


def _some_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return enough of the distinct labels to tell whether there are too many."""
    return distinct_labels(labels)[:10]


def _part(
    X: NDArray[Any], y: NDArray[Any], classes: Sealed[NDArray[Any]], start: int
) -> SamplePart:
    X, y = check_X_y(X, y, dtype=np.float64, order="C")
    check_size(X)
    return SamplePart(X, is_positive(y, classes.value), start)
