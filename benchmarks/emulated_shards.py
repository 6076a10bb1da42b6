"""A model of a cluster: the shards really run, in turn, and a clock says when each would answer.

The clock is charged the CPU time of the fit's own process, of each request and of each message.
"""

import copy
import heapq
import math
import pickle
import time
from typing import NamedTuple

from geopac_dist.engine.sharding.actor import BRANCHES
from geopac_dist.geometry.shards import Team


class Costs(NamedTuple):
    """What a cluster takes, in seconds."""

    on_driver: float  #: For a request and its answer. The driver handles one at a time.
    on_worker: float  #: The same, at the other end.
    per_byte: float
    start: float  #: For each shard that is set up.


def cpu_timed(function, *arguments):
    start = time.thread_time()
    result = function(*arguments)
    return time.thread_time() - start, result


def size(value):
    buffers = []
    head = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return len(head) + sum(buffer.raw().nbytes for buffer in buffers)


class EmulatedShards:
    """Implements `Shards`. All data pass through one link, the driver's.

    With `magnify`, each request takes so many times as long as it really does.
    """

    def __init__(self, slots, costs, magnify=1):
        self.slots, self.costs, self.magnify = slots, costs, magnify
        self.now = self.serial = self.work = 0.0
        self.messages = 0
        self._left_at = time.thread_time()

    def replicate(self, state):
        return self.distribute([copy.copy(state) for _ in range(self.slots)])

    def distribute(self, states):
        self.enter()
        sent = sum(map(size, states))
        self.now += len(states) * self.costs.start + sent * self.costs.per_byte
        self.leave()
        return EmulatedTeam(states, self)

    def enter(self):
        """Charge what the fit has done by itself since it last called on the shards."""
        seconds = time.thread_time() - self._left_at
        self.now += seconds
        self.serial += seconds

    def leave(self):
        self._left_at = time.thread_time()

    def message(self, value):
        """Return the time for which a request, or an answer, keeps the driver busy."""
        return self.costs.on_driver / 2 + size(value) * self.costs.per_byte

    def run(self, function, state, request):
        """Return the time for which a request keeps its shard busy, and the answer."""
        seconds, answer = cpu_timed(function, state, request)
        seconds *= self.magnify
        self.work += seconds
        self.messages += 1
        return seconds + self.costs.on_worker, answer


class EmulatedTeam(Team):
    def __init__(self, states, cluster):
        self._states, self._cluster = states, cluster
        self._coming = []

    def __len__(self):
        return len(self._states)

    def exchange(self, function, requests):
        cluster = self._cluster
        cluster.enter()
        for shard, request in requests.items():
            cluster.now += cluster.message(request)
            seconds, answer = cluster.run(function, self._states[shard], request)
            heapq.heappush(self._coming, (cluster.now + seconds, shard, answer))
        cluster.now = max(cluster.now, self._coming[0][0])
        answers = {}
        while self._coming and self._coming[0][0] <= cluster.now:
            _, shard, answers[shard] = heapq.heappop(self._coming)
        cluster.now += sum(map(cluster.message, answers.values()))
        cluster.leave()
        return answers

    def total(self, function, request, add):
        """Charge the slowest shard, and a full set of branches for each level of the tree."""
        cluster = self._cluster
        cluster.enter()
        seconds, answers = zip(
            *(cluster.run(function, s, request) for s in self._states), strict=True
        )
        adding, total = cpu_timed(add, list(answers))
        levels = max(math.ceil(math.log(len(self), BRANCHES) - 1e-9), 1)
        branch = cluster.message(request) + cluster.message(total) + adding / len(self)
        cluster.now += max(seconds) + levels * min(BRANCHES, len(self)) * branch
        cluster.leave()
        return total
