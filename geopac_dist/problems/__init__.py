"""Targets, distributions and noise models, the samples that they make, and the true error."""
