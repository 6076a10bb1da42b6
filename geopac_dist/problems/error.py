"""The true error of a hypothesis."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.cells import MAX_COUNTED_PLANES, CellLabels, count_by_cell
from geopac_dist.problems.base import ProblemComponent
from geopac_dist.problems.source import Source
from geopac_dist.problems.streams import BLOCK
from geopac_dist.problems.targets import Arrangement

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
        support = source.distribution.support(source.d)
        if support is not None:
            is_wrong = predict(support) != source.concept(support)
            masses = source.distribution.masses()
            if masses is None:
                return int(np.count_nonzero(is_wrong)) / len(support), math.inf
            return math.fsum(masses[is_wrong]), math.inf
        wrong = n = 0
        wanted: float = MIN_POINTS
        while n < min(wanted, self.max_points):
            step = BLOCK * math.ceil(min(wanted - n, _MAX_STEP) / BLOCK)
            stop = min(n + step, self.max_points)
            wrong += _mistakes(predict, source, n, stop)
            n = stop
            # The relative standard error of a share p of n points is sqrt((1 - p) / (p n)).
            wanted = (n - wrong) / wrong / self.precision / self.precision if wrong else math.inf
        return wrong / n, float(n)


def _mistakes(predict: Callable[[Floats], Bools], source: Source, start: int, stop: int) -> int:
    """Return how many of these rows of the test stream a hypothesis gets wrong.

    If it and the concept both label the cells of a few planes, then the points are only counted
    by cell, and each cell is labelled once.
    """
    concept = source.concept
    if isinstance(predict, CellLabels) and isinstance(concept, Arrangement):
        s, planes = len(concept.planes), np.concatenate([concept.planes, predict.planes])
        if len(planes) <= MAX_COUNTED_PLANES:
            cells, counts = count_by_cell(source.test_blocks(start, stop, planes), planes)
            return int(counts[predict.of_cells(cells >> s) != concept.of_cells(cells % 2**s)].sum())
    X = source.test_points(start, stop)
    return int(np.count_nonzero(predict(X) != concept(X)))
