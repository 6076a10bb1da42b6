"""A quick proof that no plane of a cone reaches a gain, by cutting the cone into tiles."""
