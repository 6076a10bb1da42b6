"""Tuned classifiers from scikit-learn, to compare with. Released pickles look for them here."""

from geopac_dist.learners.baselines.classifiers import (
    Boosting,
    Forest,
    NearestNeighbours,
    NeuralNetwork,
    SupportVectors,
)

__all__ = ["Boosting", "Forest", "NearestNeighbours", "NeuralNetwork", "SupportVectors"]
