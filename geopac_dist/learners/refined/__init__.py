"""The learner `refined`."""

from geopac_dist.learners.refined.learner import RefinedCover

__all__ = ["RefinedCover"]
