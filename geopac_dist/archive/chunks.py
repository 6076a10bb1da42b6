"""The shapes of chunks, and sharing the files of equal chunks between snapshots."""

import math
import os
from contextlib import suppress
from pathlib import Path

from geopac_dist.archive.hashed_files import sha256
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest

#: The places in a stored chunk, unless it is meant to be shared.
CHUNK_SIZE = 2**18

#: The least places in a chunk that is meant to be shared. Each is a file for every variable.
_SHARED_SIZE = 2**14

#: Chunks span the first of these that they must. A new value along an axis that they span moves
#: the trials within them, and a study most often gains an m, a learner or a problem.
_STEADIEST_FIRST = ("eta", "s", "d", "m", "learner", "problem")


def consecutive_chunks(shape: tuple[int, ...], size: int = CHUNK_SIZE) -> tuple[int, ...]:
    """Return chunks that fill the last dimensions first, so that each has consecutive indices."""
    chunks = []
    for length in reversed(shape):
        chunks.append(min(length, size))
        size = max(size // length, 1)
    return tuple(reversed(chunks))


def lasting_chunks(manifest: Manifest) -> tuple[int, ...]:
    """Return chunks of which most stay as they are when the study gains a few trials.

    They cut the trials into 8 to 16 runs, whose length changes only when the trials double. A grid
    that is mostly empty gets large chunks, or it would have a file for every few rows.
    """
    grid = manifest.grid
    if grid.size <= CHUNK_SIZE:
        return grid.shape
    lengths = dict(zip(DIMS, grid.shape, strict=True))
    chunk = dict.fromkeys(DIMS, 1)
    chunk["trial"] = min(_power_of_two(lengths["trial"] // 16 + 1), CHUNK_SIZE)
    n_asked = sum(request.n_trials for request in manifest.requests if not request.search)
    is_dense = n_asked >= grid.size / 8
    size = _SHARED_SIZE if is_dense else CHUNK_SIZE
    for dim in _STEADIEST_FIRST if is_dense else reversed(DIMS[:-1]):
        chunk[dim] = min(lengths[dim], _power_of_two(size / math.prod(chunk.values())))
    return tuple(chunk.values())


def _power_of_two(least: float) -> int:
    return 1 << (math.ceil(least) - 1).bit_length()


def share_chunks(draft: Path, earlier: Path) -> None:
    """Replace each chunk of a new snapshot by a hard link, if an earlier one has the same bytes.

    Both stay whole Zarr stores, so either can be read, copied or deleted without the other.
    """
    for array in draft.iterdir():
        # Another user's file may refuse links, and the earlier snapshot may go at any time.
        by_hash = {}
        with suppress(OSError):
            files = (earlier / array.name).glob("c.*")
            by_hash = {sha256(file.read_bytes()): file for file in files if not file.is_symlink()}
        for chunk in list(array.glob("c.*")) if by_hash else ():
            if same := by_hash.get(sha256(chunk.read_bytes())):
                with suppress(OSError):
                    os.link(same, array / "link")
                    (array / "link").replace(chunk)
