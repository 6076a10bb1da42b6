"""The Dask actor that is one shard. A call to an actor costs a fifth of what a task does."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from distributed import get_worker
from distributed.protocol.serialize import to_serialize

from geopac_dist.engine.sharding.sealed import Sealed
from geopac_dist.engine.sharding.states import StateHere, StateInChild, TrialLimits
from geopac_dist.engine.worker.calls import Call
from geopac_dist.geometry.shards import even_ranges

#: The most shards whose sums the driver, or one shard, collects.
BRANCHES = 8


class Peer(NamedTuple):
    """Where a shard is."""

    worker: str
    key: Any


class Request(NamedTuple):
    """A function of a shard's state and an argument, and any shards whose answers are added in."""

    function: Callable[[Any, Any], Any]
    argument: Any
    add: Callable[[list[Any]], Any] | None = None
    below: Sequence[Peer] = ()

    def branches(self, peers: Sequence[Peer]) -> dict[int, "Request"]:
        """Return the requests that reach all the peers, by the position of the one that gets it."""
        groups = even_ranges(len(peers), BRANCHES)
        return {first: self._replace(below=peers[first + 1 : end]) for first, end in groups}


class ShardActor:
    """Keeps the state that `function(*arguments)` makes. With `limits`, that is in a child."""

    def __init__(
        self, limits: Sealed[TrialLimits | None], function: Callable[..., Any], *arguments: Any
    ) -> None:
        make = Call(function, arguments)
        self._state = StateHere(make) if limits.value is None else StateInChild(make, limits.value)

    async def call(self, sealed: Sealed[Request]) -> Sealed[Any]:
        """Run on one of the threads for tasks. All of a worker's actors would share just one."""
        request = sealed.value
        loop, threads = asyncio.get_running_loop(), get_worker().executor
        own = loop.run_in_executor(threads, self._state.apply, request.function, request.argument)
        if not request.below:
            return Sealed(await own)
        branches = request.branches(request.below).items()
        answers = await asyncio.gather(own, *(_call_peer(request.below[k], r) for k, r in branches))
        assert request.add is not None
        return Sealed(await loop.run_in_executor(threads, request.add, answers))


async def _call_peer(peer: Peer, request: Request) -> Any:
    """Return another shard's answer. A Dask `Actor` would start a client on this worker."""
    try:
        reply = await (
            get_worker()
            .rpc(peer.worker)
            .actor_execute(actor=peer.key, function="call", args=[to_serialize(Sealed(request))])
        )
    except KeyError as error:  # Its worker has dropped it.
        raise ConnectionError from error
    if reply["status"] != "OK":
        raise reply["exception"]
    return reply["result"].value
