"""Shards that need no cluster."""

import copy
import random

from geopac_dist.geometry.shards import InProcess, LocalTeam


class Many(InProcess):
    """Any number of shards, which answer in a random order in this thread."""

    def __init__(self, slots):
        self.slots = slots

    def replicate(self, state):
        return Shuffled([copy.copy(state) for _ in range(self.slots)])


class Shuffled(LocalTeam):
    def __init__(self, states):
        super().__init__(states)
        self.random = random.Random(len(states))

    def exchange(self, function, requests):
        self._waiting.rotate(self.random.randrange(len(self)))
        return super().exchange(function, requests)
