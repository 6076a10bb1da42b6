"""Sorting more rows than fit in memory. Arrow's own sort holds them all."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from geopac_dist.archive.scratch import Scratch, Shelved, gathered, joined, tidied

#: Each sorted table is cut into this many pieces, of which the merge holds one at a time.
_PIECES = 64


def in_order(tables: Iterable[pa.Table], key: str) -> Iterator[pa.Table]:
    """Yield the rows of one or more tables, sorted by a column of integers, in one or more tables.

    Rows with the same key are in the same table.
    """
    runs = (_sorted(table, key) for table in gathered(tables))
    opening = list(itertools.islice(runs, 2))
    if len(opening) == 1:
        yield opening.pop()
        return
    pieces = sorted(_pieces(itertools.chain(opening, runs), key), key=lambda piece: piece[0])
    del opening
    # After so many rows have been read, none that is still unread has a key below this one.
    n_rows = itertools.accumulate(piece.n_rows for _, piece in pieces)
    least_unread = dict(zip(n_rows, (first for first, _ in pieces[1:]), strict=False))
    waiting: list[pa.Table] = []
    n_read = 0
    for new in gathered(piece.load() for _, piece in pieces):
        n_read += len(new)
        table = _sorted(joined([*waiting, new]), key)
        n_ready = int(np.searchsorted(table[key], least_unread.get(n_read, math.inf)))
        waiting = [tidied(table.slice(n_ready))]
        if n_ready:
            yield table.slice(0, n_ready)


def _sorted(table: pa.Table, key: str) -> pa.Table:
    return tidied(table).take(np.argsort(table[key].to_numpy(), kind="stable"))


def _pieces(runs: Iterable[pa.Table], key: str) -> Iterator[tuple[int, Shelved]]:
    """Set sorted tables aside in pieces. Yield each piece after its first key."""
    scratch = Scratch()
    for run in runs:
        length = len(run) // _PIECES + 1
        for start in range(0, len(run), length):
            yield run[key][start].as_py(), scratch.shelve(run.slice(start, length))
