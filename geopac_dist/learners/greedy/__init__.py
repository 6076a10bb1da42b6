"""The learner `greedy`, over halfspaces and other base classes."""

from geopac_dist.learners.greedy.learner import GreedyCover

__all__ = ["GreedyCover"]
