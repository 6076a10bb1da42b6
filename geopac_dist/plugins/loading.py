"""Finding and importing users' own code, by its import path or by an entry point."""

import contextlib
import functools
import importlib
import importlib.metadata
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from geopac_dist._processes import forks_end_here
from geopac_dist.errors import InputError

_GROUPS = {f"geopac_dist.{kind}s": kind for kind in ("learner", "target", "distribution")}


class EntryPoint(NamedTuple):
    """The package that declares an entry point, and the import path that the entry point gives."""

    package: str
    use: str


def is_import_path(name: str) -> bool:
    """Return whether a name reads "package.module:name", and so stands for a user's own code."""
    return ":" in name


def import_object(name: str) -> Any:
    """Return the object that "package.module:name" stands for."""
    module, _, attribute = name.partition(":")
    try:
        if module not in sys.modules:
            with contextlib.redirect_stdout(sys.stderr), forks_end_here():  # stdout is for results.
                importlib.import_module(module)
        return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:  # Importing runs the user's code.
        message = f"Cannot import {name!r}: {type(error).__name__}: {error}."
        if isinstance(error, ModuleNotFoundError):
            message += " Install its package, or put it on PYTHONPATH."
        raise InputError(message) from error


def entry_points(kind: str) -> Mapping[str, list[EntryPoint]]:
    """Return the installed entry points of a kind, by name in lower case. Nothing is imported."""
    stamps = []
    for folder in sys.path:
        with contextlib.suppress(OSError):
            stamps.append((folder, Path(folder).stat().st_mtime_ns))
    return _entry_points(tuple(stamps)).get(kind, {})


@functools.lru_cache(maxsize=1)
def _entry_points(stamps: object) -> dict[str, dict[str, list[EntryPoint]]]:
    """Read all entry points. This is cached until a folder on the path changes, as on install."""
    found: dict[str, dict[str, list[EntryPoint]]] = {kind: {} for kind in _GROUPS.values()}
    seen = set()
    # Not `importlib.metadata.entry_points`: it raises if any package's list is malformed, even in
    # another group, and that would stop every run.
    for package in importlib.metadata.distributions():
        try:
            points = [point for point in package.entry_points if point.group in _GROUPS]
            name = str(package.name) if points else None
        except (KeyError, TypeError, ValueError, OSError):
            continue
        if name is None or name in seen:  # As for imports, the first on the path counts.
            continue
        seen.add(name)
        for point in points:
            use = "".join(point.value.partition("[")[0].split())  # Without "[extras]" or spaces.
            by_name = found[_GROUPS[point.group]]
            by_name.setdefault(point.name.casefold(), []).append(EntryPoint(name, use))
    return {kind: dict(sorted(named.items())) for kind, named in found.items()}


def resolve_entry_point(
    kind: str, name: str, points: list[EntryPoint], built_in: Collection[str]
) -> str:
    """Return the import path that the entry points of one name agree on, or raise InputError."""
    package, use = points[0]
    about = f"The {kind} {name!r} of the package {package}"
    if name in built_in:
        raise InputError(
            f"{about} is hidden by the built-in one. Rename its entry point, or name it as {use!r}."
        )
    if len({point.use for point in points}) > 1:
        listed = " and ".join(f"{point.use!r} by {point.package}" for point in sorted(points))
        raise InputError(
            f"The {kind} {name!r} is registered as {listed}. Uninstall all but one, or give the"
            " full name of the one that you mean."
        )
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name) or not is_import_path(use):
        raise InputError(
            f"{about} has a faulty entry point. It must read NAME = 'package.module:Class', with a"
            " name of letters, digits and _ . + -"
        )
    return use
