"""The closure algorithm, and a consistent learner that is as unlike it as can be."""
