"""The true error of a hypothesis."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from geopac_dist._typing import Bools, Floats
from geopac_dist.problems.base import ProblemComponent
from geopac_dist.problems.source import Source
from geopac_dist.problems.streams import BLOCK

#: The fewest test points behind an estimate.
MIN_POINTS = 10**4

_MAX_STEP = 16 * BLOCK


class ErrorMeter(ProblemComponent):
    """How closely the error is measured."""

    #: The relative standard error at which testing stops.
    precision: Annotated[float, Field(gt=0, le=1)] = 0.05
    #: The most test points behind one error.
    max_points: Annotated[int, Field(ge=MIN_POINTS, le=10**10)] = 10**6

    def measure(self, predict: Callable[[Floats], Bools], source: Source) -> tuple[float, float]:
        """Return the disagreement with the noise-free concept, and the number of points behind it.

        That number is infinite where the whole support was used.
        """

        def mistakes(X: Floats) -> int:
            return int(np.count_nonzero(predict(X) != source.concept(X)))

        support = source.distribution.support(source.d)
        if support is not None:
            masses = source.distribution.masses()
            if masses is None:
                return mistakes(support) / len(support), math.inf
            return math.fsum(masses[predict(support) != source.concept(support)]), math.inf
        wrong = n = 0
        wanted: float = MIN_POINTS
        while n < min(wanted, self.max_points):
            step = BLOCK * math.ceil(min(wanted - n, _MAX_STEP) / BLOCK)
            stop = min(n + step, self.max_points)
            wrong += mistakes(source.test_points(n, stop))
            n = stop
            # The relative standard error of a share p of n points is sqrt((1 - p) / (p n)).
            wanted = (n - wrong) / wrong / self.precision / self.precision if wrong else math.inf
        return wrong / n, float(n)
