"""The errors that users are meant to see, and the words for them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

#: Two swapped letters in four are this alike. Words that are less so, such as "epsilon" and
#: "precision", mostly share letters by chance.
_MIN_LIKENESS = 0.75

#: The fewest letters by which a word can stand for a longer one.
_MIN_STEM = 3


class InputError(ValueError):
    """A spec, an argument or an archive cannot be used. The message gives the cause and the fix."""


class DamageError(InputError):
    """A file of an archive is not as it was written."""


class ClusterError(RuntimeError):
    """The cluster cannot be reached, or cannot run trials. No trial is to blame."""


class OutOfTimeError(Exception):
    """A run has used its `max_time`. It stops, and keeps what is done."""


class HttpError(Exception):
    """The service refuses a request, with a status of its own. An InputError gets 422."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotApplicableError(ValueError):
    """A learner does not apply to this sample. In a study the trial is `skipped`, not `failed`."""


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` misspells, shortens or lengthens, if there is one.

    >>> nearest("gird", ["grid"]), nearest("random_forest", ["forest"]), nearest("box", ["bob"])
    ('grid', 'forest', None)
    """
    by_key = {name.casefold(): name for name in sorted(known)}
    word = unicodedata.normalize("NFKC", word).strip().casefold()
    if close := difflib.get_close_matches(word, by_key, n=1, cutoff=_MIN_LIKENESS):
        return by_key[close[0]]
    related = [
        name
        for key, name in by_key.items()
        if min(len(key), len(word)) >= _MIN_STEM
        and (key.startswith(word) or word.startswith(key) or key in re.split("[-_ ]", word))
    ]
    return related[0] if len(related) == 1 else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the `nearest` of the known words, or else lists them."""
    names = sorted(set(known))
    if close := nearest(word, names):
        return f"Did you mean {close!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."
