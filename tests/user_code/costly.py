"""Learners whose cost is known beforehand."""

import os
import time
import warnings

from unruly import Counting

from geopac_dist import NotApplicableError


class Choosy(Counting):
    """It refuses over 40 examples."""

    def misbehave(self):
        if self.n_rounds_ > 40:
            raise NotApplicableError("too many")


class Endless(Counting):
    def misbehave(self):
        time.sleep(3600)


class Complaining(Counting):
    def misbehave(self):
        with warnings.catch_warnings():  # This makes Python forget what it has shown.
            warnings.warn("it did not converge", stacklevel=1)


class EndlessOnOneNode(Counting):
    def misbehave(self):
        time.sleep(3600 if os.environ.get("SLOW_NODE") else 0.01)
