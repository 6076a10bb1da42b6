"""The learner `sq`, which withstands label noise, and its statistical-query oracles."""

from geopac_dist.learners.sq.learner import StatisticalQueryCover

__all__ = ["StatisticalQueryCover"]
