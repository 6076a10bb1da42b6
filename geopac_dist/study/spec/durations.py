"""Lengths of time, as users write them."""

import math
import re

from geopac_dist.errors import InputError

_NUMBER = r"(\d+(?:\.\d+)?)"
_UNITS = re.compile("".join(rf"(?:{_NUMBER}\s*{unit}\s*)?" for unit in ("d", "h", "m(?:in)?", "s")))
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")
_UNIT_SECONDS = (86400, 3600, 60, 1)
_MAX_SECONDS = 10**9


def parse_duration(duration: object) -> float:
    """Return the seconds in a length of time, which is a number of seconds or text.

    >>> parse_duration("3h50m"), parse_duration("1-00:00:30"), parse_duration("90")
    (13800.0, 86430.0, 90.0)
    """
    text = str(duration).strip().lower()
    seconds = math.nan
    if re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif match := _UNITS.fullmatch(text) or _CLOCK.fullmatch(text):
        counts = map(float, match.groups(default="0"))
        seconds = sum(count * unit for count, unit in zip(counts, _UNIT_SECONDS, strict=True))
    if not 0 < seconds <= _MAX_SECONDS:
        raise InputError(f"{duration!r} is not a time such as 90s, 3h50m or 03:50:00.")
    return seconds


def check_timeout_fits(timeout: float | None, available: float | None, what: str) -> None:
    """Refuse a timeout longer than the workers last, since that trial would never be recorded."""
    if timeout is not None and available is not None and timeout > available:
        raise InputError(
            f"A trial may take {timeout:g} s, and {what} is {available:.0f} s. Lower the spec's"
            " `timeout`, or give the workers more time."
        )
