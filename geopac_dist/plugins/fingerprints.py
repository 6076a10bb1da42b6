"""A hash of a live object and of its code, which is the same in every process that defines it.

A pickle will not do: it holds line numbers, the names of a notebook's cells, and random ids.

FROZEN: archives hold versions made from this hash, so any change in what it computes makes users'
rows stale.
"""

import dis
import functools
import hashlib
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from geopac_dist._released_names import released_module, released_path
from geopac_dist.plugins.source_hash import is_library

# What Python keeps in a class beside what its author wrote. Some appear only once it is pickled,
# or once its annotations are read.
_BOOKKEEPING = {
    *("__annotations__", "__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__"),
    *("__static_attributes__", "__weakref__", "_abc_impl"),
    *("__annotate__", "__annotate_func__", "__annotations_cache__"),  # From Python 3.14.
}
_ATOMS = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes)


class Fingerprint:
    """A value's hash. Code that can be imported counts by its name, and other code by bytecode."""

    def __init__(self, value: object) -> None:
        #: The modules whose source matters too: the user's own, and those of estimators.
        self.modules: set[str] = set()
        self._known: dict[int, tuple[object, str]] = {}
        self.digest = self._hash(value)

    def _hash(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"  # Holding it keeps its id from being reused.
            text = repr([self._hash(part) for part in self._parts(value)])
            self._known[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self._hash, value))]
        if kind in (dict, types.MappingProxyType):
            return ["dict", *value.items()]
        if kind is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
        if isinstance(value, types.ModuleType):
            self._add_module(value.__name__)
            return [released_module(value.__name__)]
        if _importable(value):
            self._add_module(value.__module__, always=hasattr(value, "fit"))
            declared = getattr(value, "version", None)
            path = released_path(value.__module__, value.__qualname__)
            return [*path, isinstance(declared, str) and declared]
        return self._code_parts(value) or self._state(value)

    def _code_parts(self, value: Any) -> list[Any]:
        if isinstance(value, type):
            members = sorted(item for item in vars(value).items() if item[0] not in _BOOKKEEPING)
            return [value.__name__, value.__bases__, *members]
        if isinstance(value, types.FunctionType):
            names = sorted({*_global_names(value.__code__)} & value.__globals__.keys())
            used = [(name, value.__globals__[name]) for name in names]
            cells = value.__closure__ or ()
            return [value.__code__, value.__defaults__, value.__kwdefaults__, used, cells]
        if isinstance(value, types.CodeType):
            tables = value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
            return [value.co_code, value.co_argcount, *tables]
        if isinstance(value, types.CellType):
            return ["cell", value.cell_contents if value != types.CellType() else None]
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if callable(value) or isinstance(value, classmethod):  # Such as Numba's and lru_cache's.
            return [type(value), value.__wrapped__] if hasattr(value, "__wrapped__") else []
        return []

    def _state(self, value: Any) -> list[Any]:
        """Return what pickling would keep."""
        try:
            reduced = value.__reduce_ex__(4)
        except TypeError:  # Such as the descriptor of a slot.
            return [type(value)]
        if isinstance(reduced, str):
            return [reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _add_module(self, module: str, *, always: bool = False) -> None:
        if always or not is_library(module):
            self.modules.add(module)


def _importable(value: Any) -> bool:
    """Return whether a value is a class or a function that a pickle would only name."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str)) or module == "__main__":
        return False
    if module == "builtins" and isinstance(value, type):
        return True
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


def _global_names(code: types.CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)
