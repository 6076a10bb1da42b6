"""Splitting a study among the jobs of an array, which never talk to each other."""

import re

import numpy as np

from geopac_dist._typing import Bools
from geopac_dist.errors import InputError
from geopac_dist.study.grid import GridRequest

_MAX_PARTS = 10**6


def part_mask(request: GridRequest, part: str | None) -> Bools:
    """Return the mask of the request's trials that belong to the part "I/N", or of all of them.

    It depends on the spec alone. The trials are dealt to the parts in turn, one cell after another.
    The cells are shuffled first, so that no part gets the costly end of an axis every time.
    """
    if part is None:
        return request.grid.trials_of(request.cells)
    index, n_parts = _parse(part)
    # NumPy promises that this generator's stream never changes.
    turns = np.random.RandomState(0).permutation(int(request.cells.sum()))
    first_trial = np.full(request.cells.shape, -1)
    first_trial[request.cells] = (index - turns * request.trials) % n_parts
    return np.asarray(request.grid.trials_of(first_trial) == np.arange(request.trials) % n_parts)


def _parse(part: str) -> tuple[int, int]:
    """Return the part's index, from 0, and the number of parts."""
    match = re.fullmatch(r"\s*(\d{1,7})\s*/\s*(\d{1,7})\s*", str(part))
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MAX_PARTS:
        raise InputError(f"A part is I/N, with 1 <= I <= N <= {_MAX_PARTS:,}, not {part!r}.")
    return int(match[1]) - 1, int(match[2])
