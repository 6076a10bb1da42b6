"""Text for matplotlib: a user's label stays text, and a symbol may become mathematics."""

import re
import textwrap

import matplotlib as mpl

from geopac_dist._text import printable
from geopac_dist.reports.formats import SYMBOL, SYMBOLS

#: The title of an axis, by its coordinate or measure.
_TITLES = {
    "d": "dimension, d",
    "s": "size of the target, s",
    "eta": "noise rate, eta",
    "eps": "error to reach, eps",
    "delta": "allowed chance of failure, delta",
    "m": "examples, m",
    "m_star": "examples needed, m*",
    "vc_dim": "VC dimension",
}

_COORDINATE = re.compile(rf"{SYMBOL.pattern}(?= = \d|\)? \[[\d.]+% interval)")


def uses_mathematics() -> bool:
    """Return whether matplotlib's settings ask for mathematical labels."""
    return bool(mpl.rcParams["axes.formatter.use_mathtext"])


def literal(text: str, width: int = 48) -> str:
    """Return text wrapped and escaped. Only our own "d = 2" and "d [95% interval]" hold symbols."""
    escaped = "\n".join(textwrap.wrap(printable(text), width)).replace("$", r"\$")
    return _with_symbols(_COORDINATE, escaped)


def axis_title(name: str) -> str:
    """Return the title of the axis for a coordinate or a measure."""
    return _with_symbols(SYMBOL, _TITLES[name]) if name in _TITLES else literal(name)


def _with_symbols(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: f"${SYMBOLS[found[1]]}$", text) if uses_mathematics() else text
