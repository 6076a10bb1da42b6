"""m*, scaling laws and comparisons of learners, from a Dataset."""
