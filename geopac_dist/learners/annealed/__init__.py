"""The learner `annealed`."""

from geopac_dist.learners.annealed.learner import AnnealedPlanes

__all__ = ["AnnealedPlanes"]
