"""The tables that scikit-learn installs with itself."""

from dataclasses import replace

from geopac_dist._text import printable
from geopac_dist.errors import InputError, suggestion
from geopac_dist.tables.reading.columns import Sheet
from geopac_dist.tables.reading.typed import from_arrays

#: The start of each shipped table's name.
PREFIX = "sklearn/"

_NAMES = [PREFIX + name for name in ("breast_cancer", "digits", "iris", "wine")]


def shipped_sheet(name: str) -> Sheet:
    """Return the columns of a shipped table, with its classes by their names."""
    from sklearn import datasets

    if name not in _NAMES:
        raise InputError(
            f"{printable(name)}: scikit-learn ships no such table. {suggestion(name, _NAMES)} For a"
            " file, start its path with ./"
        )
    data = getattr(datasets, f"load_{name.removeprefix(PREFIX)}")()
    features = zip(map(str, data.feature_names), data.data.T, strict=True)
    sheet = from_arrays([*features, ("target", data.target_names[data.target])])
    return replace(sheet, label="target")
