"""A table as it was read, in the words that `fit` and `run` print."""

from collections.abc import Callable, Sequence

import numpy as np

from geopac_dist._text import plural
from geopac_dist.tables import Table


def table_lines(table: Table, listed: Callable[[Sequence[str]], str] = ", ".join) -> dict[str, str]:
    """Return a line of text for each heading. `listed` makes one of many names."""
    lines = {"features": listed(table.features)}
    if table.categories:
        counts = [f"{name} ({len(names):,})" for name, names in table.categories.items()]
        lines["categorical"] = listed(counts)
    if (gaps := np.isnan(table.X)).any():
        names = [table.features[j] for j in np.flatnonzero(gaps.any(axis=0))]
        lines["imputed"] = f"{plural(int(gaps.sum()), 'cell')}, in {listed(names)}"
    if table.groups is not None:
        lines["groups"] = f"{table.n_groups:,}, of up to {np.bincount(table.groups).max():,} rows"
    sizes = np.bincount(table.y).tolist()
    if len(sizes) == 2:
        negative, positive = table.classes
        classes = (
            f"{positive!r} (positive) in {plural(sizes[1], 'row')}, {negative!r} in {sizes[0]:,}"
        )
    else:
        counts = [f"{name!r} ({n:,})" for name, n in zip(table.classes, sizes, strict=True)]
        classes = f"{len(sizes)} classes, with their rows: {listed(counts)}"
    return lines | {"label": f"{table.label}: {classes}"}
