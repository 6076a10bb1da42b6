"""Hyperplanes, cells and the exact best-split search. NumPy and Numba only."""
