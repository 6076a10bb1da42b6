"""Spreading one fit over a cluster's workers."""
