"""The line of a spec that a message is about.

A message names its subject as "grid.eta", "learner 'quick'", "[search]" or "`trials`", or starts
with a key. Within the subject, it means the value that it names, or else the key.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from geopac_dist._text import printable
from geopac_dist.errors import InputError
from geopac_dist.study.component import base_label
from geopac_dist.study.spec.places import MAX_TYPED, Place, places_in

_KIND = "(learner|target|distribution|noise)"
_SYNTAX = re.compile(r".* is not valid TOML \(at line (\d+)\)")


def line_of(message: str, text: str) -> int | None:
    """Return the number of the first line of a spec's text that an error's message is about.

    >>> line_of("grid.m: must be a valid integer", "trials = 2\\n[grid]\\nm = 'x'")
    3
    """
    if found := _SYNTAX.match(message):
        return int(found[1])
    return next(filter(None, _lines_of(message, text)), None)


@contextmanager
def showing_lines(spec: object) -> Iterator[None]:
    """If a spec is a file, follow each complaint in an input error with the line that it means."""
    try:
        yield
    except InputError as error:
        if isinstance(spec, str | os.PathLike) and Path(spec).is_file():  # A pipe is used up.
            with suppress(OSError, UnicodeError), Path(spec).open(encoding="utf-8-sig") as file:
                error.args = (_with_lines(str(error), file.read(MAX_TYPED + 1), Path(spec).name),)
        raise


def _with_lines(message: str, text: str, name: str) -> str:
    if _SYNTAX.match(message):
        return message  # It names its line already.
    lines = text.split("\n")
    shown = []
    for complaint, number in zip(message.split("\n"), _lines_of(message, text), strict=True):
        shown.append(complaint)
        if number:
            shown.append(f"    {name}, line {number}: {printable(lines[number - 1].strip(), 100)}")
    return "\n".join(shown)


def _lines_of(message: str, text: str) -> list[int | None]:
    """Return the line of the spec for each line of a message."""
    places = []
    with suppress(ValueError, RecursionError):
        if len(text) <= MAX_TYPED and tomllib.loads(text):
            places = places_in(text)
    return [_line(complaint.strip(), places) for complaint in message.split("\n")]


def _line(complaint: str, places: Sequence[Place]) -> int | None:
    cause = re.split("Did you mean|Choose from|must be a table", complaint)[0]
    inside, depth, rest = _subject(cause, places)
    rest = re.sub(r"(?<=\d),(?=\d{3})", "", rest)
    values = [place for place in inside if _names_value(rest, place.value)]
    keys = [place for place in inside if len(place.keys) > depth and _names(rest, place.keys[-1])]
    both = [place for place in values if _names(rest, place.keys[-1])]
    return next((place.line for place in (*both, *values, *keys, *inside)), None)


def _subject(cause: str, places: Sequence[Place]) -> tuple[list[Place], int, str]:
    """Return the places of a message's subject, its number of keys, and what is said of it."""

    def within(*keys: str) -> list[Place]:
        return [p for p in places if tuple(map(_plain, p.keys[: len(keys)])) == keys]

    found = re.search(r"(?:^|': )(\w+) (?:=|reaches) ", cause)
    if found and (setting := [place for place in places if place.keys[-1] == found[1]]):
        return setting, len(setting[0].keys), cause
    if found := re.match(rf"(There is no )?{_KIND} (['\"])(.+?)\3[:. ]", cause):
        kind, label = found[2], _plain(base_label(found[4]))
        if not found[1] and (table := within(kind, label)):
            return table, 2, cause[found.end() :]
        listed = within("learners") if kind == "learner" else within("problem", kind)
        named = [place for place in listed if _plain(str(place.value)) == label]
        return named or listed, 2, ""
    if cause.startswith("metric "):
        return within("metrics"), 1, cause
    if found := re.match(r"The key '(?:([\w.]+)\.)?\w+' is missing", cause):
        return (within(*found[1].split("."))[:1] if found[1] else []), 0, ""
    subjects = {place.keys[:n] for place in places for n in range(1, len(place.keys) + 1)}
    named_at = [(span, keys) for keys in subjects if (span := _naming(".".join(keys), cause))]
    if not named_at:
        return [], 0, ""
    # "Remove X" says which of the keys that clash is at fault.
    remove = cause.find("Remove ")
    (_, end), keys = min(named_at, key=lambda item: (item[0][0] < remove, item[0][0], -item[0][1]))
    return within(*map(_plain, keys)), len(keys), cause[end:]


def _naming(key: str, cause: str) -> tuple[int, int] | None:
    """Return where a message names a key. A plain word counts only where it cannot be prose."""
    if key not in cause:
        return None
    escaped = re.escape(key)
    pattern = rf"(?<![\w.]){escaped}(?!\.?\w)"
    if "." not in key:
        pattern = rf"^{escaped}(?=[: ])|(?:(?<=[`\[])|(?<=key ')|(?<=Remove ')){escaped}(?=['`\]])"
    spans = [found.span() for found in re.finditer(pattern, cause)]
    remove = cause.find("Remove ")
    return next((span for span in spans if span[0] >= remove), spans[0]) if spans else None


def _names(words: str, key: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(key)}(?!\w)", words))


def _names_value(words: str, value: object) -> bool:
    if isinstance(value, str):
        return repr(_plain(value)) in words.casefold()
    number = re.escape(str(value).removesuffix(".0"))
    pattern = rf"\b(?:not|is|reaches|now) {number}(?:\.0)?(?!\.?\d)"
    return value is not None and bool(re.search(pattern, words))


def _plain(key: str) -> str:
    return key.strip().casefold()
