"""Which search to use, and how far an exact one can go. Both come from `benchmarks/reach.py`."""

import sys

# Distinct points, by rank, at which a noise-free greedy fit would take about an hour on one core.
_MAX_POINTS = {3: 10**7, 4: 10**5, 5: 2500, 6: 250, 7: 150, 8: 120, 9: 100, 10: 90}

# The numbers of points, by rank, past which cones are quicker than assignments.
_CROSSOVER = {5: 100, 6: 150, 7: 300}


def max_points_for_exact_search(d: int) -> int:
    """Return the most distinct points, spanning `d` dimensions, that an exact learner takes on."""
    if d <= 2:
        return sys.maxsize
    # With many dimensions for each point, most labellings are separable and quickly settled.
    return _MAX_POINTS.get(d, min(max(80, d + 40), 200))


def search_seconds(n: int, d: int) -> float:
    """Return a rough time for a noise-free greedy fit on one core, or 0 if it is out of reach."""
    if d <= 2:
        return (2e-7, 2e-6)[d - 1] * n
    limit = max_points_for_exact_search(d)
    exponent = {3: 1.3, 4: 1.7, 5: 2.3}.get(d, 8.0)
    return 3600 * float((n / limit) ** exponent) if n <= limit else 0.0


def cones_are_quicker(n: int, d: int) -> bool:
    """Return whether to search `n` points of rank `d` by cones, and not by assignments."""
    return d <= 4 or n > _CROSSOVER.get(d, sys.maxsize)
