"""Checks of the files that a command is asked to write."""

import os
from collections.abc import Iterable
from pathlib import Path

from geopac_dist._text import printable
from geopac_dist.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")


def check_picture(plot: Path | None) -> None:
    """Refuse a --plot whose ending names no format."""
    if plot is not None and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot must end in one of {', '.join(_PICTURES)}, to choose the format.")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a file that cannot be written or that would replace another."""
    from geopac_dist.archive.storage.folder import explained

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
