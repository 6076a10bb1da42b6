"""The version of users' code: a hash of its modules, and of the user's modules that they import.

Imports are read from the text, so the hash does not depend on what a process has loaded so far.

FROZEN: archives hold versions made from this hash, so any change in what it computes makes users'
rows stale.
"""

import ast
import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from geopac_dist.errors import InputError

_IMPORT = re.compile(
    rb"(?:^|[:;])[ \t]*((?:from[ \t]+[\w.]+[ \t]+)?import\b(?:[ \t]*\([^)]*\)|(?:.*\\\n)*[^;\n]*))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class _File:
    stamp: tuple[int, int]
    digest: str
    imports: tuple[tuple[str, Path], ...]
    #: The module's `__spec__`, once it is loaded. A reload makes a new one.
    loaded_as: object = None


_files: dict[tuple[str, Path], _File] = {}


def source_digest(modules: Iterable[str]) -> str:
    """Return a hash of these modules as this process loaded them. An edit counts from a reload."""
    files = sorted((name, file.digest) for name, _, file in _reachable(modules))
    return hashlib.sha256(repr(files).encode()).hexdigest()


def check_unedited(modules: Iterable[str]) -> None:
    """Raise InputError if a module has been edited, so that workers would load other code."""
    for name, path, file in _reachable(modules):
        if file.stamp != _stamp(path) and file.digest != _read(name, path).digest:
            raise InputError(
                f"{path} has been edited since this process imported it. Reload the module"
                f" {name} with importlib.reload, or restart Python or the service."
            )


def is_library(module: str) -> bool:
    """Return whether a loaded module is this package's, Python's, or an installed package's."""
    path = _path(module)
    return path is None or _is_exempt(module) or _is_site_folder(_home(module, path).parent)


def _reachable(modules: Iterable[str]) -> Iterator[tuple[str, Path, _File]]:
    todo = [(name, path) for name in modules if (path := _path(name)) and not _is_exempt(name)]
    seen = set()
    while todo:
        name, path = todo.pop()
        if name not in seen:
            seen.add(name)
            file = _as_loaded(name, path)
            todo += file.imports
            yield name, path, file


def _as_loaded(name: str, path: Path) -> _File:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    file = _files.get((name, path))
    # A module that was loaded after it was read is taken to be as it was then.
    kept = file is not None and spec is not None and (file.loaded_as or spec) is spec
    if file is None or not (kept or (file.loaded_as is None and file.stamp == _stamp(path))):
        file = _read(name, path)
    if file.loaded_as is not spec:
        file = replace(file, loaded_as=spec)
    _files[name, path] = file
    return file


def _read(name: str, path: Path) -> _File:
    stamp = _stamp(path)
    text = b""
    with contextlib.suppress(OSError):
        text = path.read_bytes().replace(b"\r\n", b"\n")
    home = _home(name, path)
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    found = []
    for candidates in _imports(text, package):
        files = ((other, file) for other in candidates if (file := _find(other, name, home)))
        found.append(next(files, None))
    return _File(stamp, hashlib.sha256(text).hexdigest(), tuple(filter(None, found)))


def _imports(text: bytes, package: str) -> Iterator[list[str]]:
    """Yield, for each imported name, the modules that it may be or be in, the narrowest first."""
    for statement in _IMPORT.findall(text):  # Parsing whole files takes seconds for a library.
        try:
            node = ast.parse(statement).body[0]
        except (SyntaxError, ValueError):  # A line of prose.
            continue
        if isinstance(node, ast.Import):
            yield from ([alias.name] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [start, node.module]))
            yield from ([f"{module}.{alias.name}", module] for alias in node.names)


def _find(name: str, importer: str, home: Path) -> Path | None:
    """Return a module's file, if it is in the importer's package or lies loose beside that."""
    top, *rest = name.split(".")
    if top != importer.partition(".")[0]:
        if not top or _is_exempt(top) or _is_site_folder(home.parent):
            return None
        home = home.parent / top
    stem = home.joinpath(*rest)
    files = stem / "__init__.py", stem.with_name(f"{stem.name}.py")
    return next(filter(Path.is_file, files), None)


def _home(name: str, path: Path) -> Path:
    """Return the folder of a module's top package, or a lone module's path without its suffix."""
    own = path.parent if path.stem == "__init__" else path.with_suffix("")
    return (own, *own.parents)[min(name.count("."), len(own.parents))]


def _path(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file) if file else None


def _is_exempt(module: str) -> bool:
    top = module.partition(".")[0]
    return top in ("geopac_dist", "__main__") or top in sys.stdlib_module_names


@functools.cache
def _is_site_folder(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size
