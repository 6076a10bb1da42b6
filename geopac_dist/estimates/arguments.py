"""Goals, methods and slices, as users type them on a command line or a page."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from geopac_dist.errors import InputError

if TYPE_CHECKING:
    from geopac_dist.stats.m_star import Method


def parse_method(option: str, given: object) -> "Method":
    """Return the method for m* that an option or an argument names."""
    if not isinstance(given, str) or given not in ("exact", "smooth"):
        raise InputError(f'{option} must be "exact" or "smooth", not {given!r}.')
    return "smooth" if given == "smooth" else "exact"


def parse_numbers(option: str, given: list[str]) -> list[float]:
    """Parse the numbers in some texts, each of which may have several between commas."""
    try:
        return [float(word) for text in given for word in text.split(",")]
    except ValueError:
        raise InputError(
            f"{option} takes numbers, such as 0.1 or 0.1,0.05, not {' '.join(given)!r}."
        ) from None


def parse_slices(option: str, where: Iterable[str]) -> dict[str, list[str]]:
    """Parse texts of the form NAME=VALUE into the values to keep of each coordinate.

    >>> parse_slices("--where", ["d=2", "d=3", "learner=h\\udcc3\\udca2tif"])
    {'d': ['2', '3'], 'learner': ['hâtif']}
    """
    kept = defaultdict(list)
    for text in where:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, such as d=2, not {text!r}.")
        # In an ASCII locale, Python leaves the UTF-8 bytes of an argument undecoded.
        value = value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
        kept[name.strip()].append(value)
    return dict(kept)
