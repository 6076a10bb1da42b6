"""The learners that this package implements, by name."""

from typing import Any

from geopac_dist.learners import closure
from geopac_dist.learners.greedy import GreedyCover
from geopac_dist.learners.halfspace import BestHalfspace
from geopac_dist.learners.parallel_cover import ParallelCover
from geopac_dist.learners.refined import RefinedCover
from geopac_dist.learners.reweighted import ReweightedCover
from geopac_dist.learners.sq import StatisticalQueryCover
from geopac_dist.learners.subdivision import Subdivision
from geopac_dist.learners.union import UnionCover

BUILT_IN: dict[str, type[Any]] = {
    "greedy": GreedyCover,
    "halfspace": BestHalfspace,
    "parallel-cover": ParallelCover,
    "refined": RefinedCover,
    "reweighted": ReweightedCover,
    "sq": StatisticalQueryCover,
    "subdivision": Subdivision,
    "union": UnionCover,
    **closure.LEARNERS,
}
