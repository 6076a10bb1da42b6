"""Explicit lists of splits of a sample, and counts and weights over them."""
