"""The learner `subdivision`. Released pickles look for its classes here."""

from geopac_dist.learners.subdivision.learner import RegionLabels, Regions, Subdivision

__all__ = ["RegionLabels", "Regions", "Subdivision"]
