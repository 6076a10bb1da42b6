"""General-purpose classifiers from scikit-learn, tuned, to compare with."""

from geopac_dist.learners.baselines.classifiers import (
    LEARNERS,
    Boosting,
    Forest,
    NearestNeighbours,
    NeuralNetwork,
    SupportVectors,
)

__all__ = ["LEARNERS", "Boosting", "Forest", "NearestNeighbours", "NeuralNetwork", "SupportVectors"]
