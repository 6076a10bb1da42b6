"""The words that `fit` and `predict` take, and the files that they write."""

import ast
import csv
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from geopac_dist._text import printable, spreadsheet_text
from geopac_dist.archive.storage.folder import explained
from geopac_dist.errors import InputError

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_VALUE = re.compile(r"-?[0-9]+(\.[0-9]+)?|true|false", re.IGNORECASE)


def parameters(settings: Iterable[str]) -> dict[str, Any]:
    """The values of --set. What is not a literal that JSON can hold is text.

    >>> parameters(["work_limit=1e9", "shortcut = false", "kernel=rbf"])
    {'work_limit': 1000000000.0, 'shortcut': False, 'kernel': 'rbf'}
    """
    params = {}
    for setting in settings:
        name, _, text = map(str.strip, setting.partition("="))
        if not (name and text):
            raise InputError(f"--set takes NAME=VALUE, such as eta=0.1, not {setting!r}.")
        if name in params:
            raise InputError(f"--set gives {name!r} twice. Keep one.")
        try:
            params[name] = ast.literal_eval(text)
            json.dumps(params[name], allow_nan=False)
        except (ValueError, SyntaxError, TypeError):
            params[name] = _WORDS.get(text.lower(), text)
    return params


def names(lists: Iterable[str]) -> list[str]:
    """The columns in some comma-separated lists.

    >>> names(['a, "b, in cm"', "c"])
    ['a', 'b, in cm', 'c']
    """
    rows = csv.reader((" ".join(text.split()) for text in lists), skipinitialspace=True)
    return [name for row in rows for name in row or [""]]


def print_notes(notes: Iterable[str]) -> None:
    """Tell the user what the reader left out or assumed."""
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a file that cannot be written or that would replace another."""
    taken = [os.path.realpath(path) for path in inputs]
    for path in filter(None, outputs):
        name = printable(str(path))
        with explained("write", Path(name)):
            if os.path.realpath(path) in taken:
                raise InputError(
                    f"Writing {name} would replace a file in use. Choose another name."
                )
            if path.exists() and not path.is_file():
                raise InputError(f"{name} is a folder or a device. Name a file to write.")
            if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
                raise InputError(f"Cannot write {name}: its folder is missing or read-only.")
        taken.append(os.path.realpath(path))


def predictions_csv(rows: Sequence[int], classes: Sequence[str], *, marked: bool) -> bytes:
    """A CSV in UTF-8. `marked` adds the byte-order mark, where Excel would need it."""
    cells = {name: _cell(name) for name in set(classes)}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["row", "prediction"])
    writer.writerows(zip(rows, map(cells.get, classes), strict=True))
    plain = all(cell.isascii() for cell in cells.values())
    return text.getvalue().encode("utf-8-sig" if marked and not plain else "utf-8")


def _cell(name: str) -> str:
    """A class that is a number or a truth value stays one, and any other stays text."""
    return name if _VALUE.fullmatch(name) else spreadsheet_text(printable(name))
