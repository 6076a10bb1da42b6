"""Whether a user's learner or metric may do arithmetic on labels.

The first release gave labels as int8, on which `np.dot(y, y)` overflows. Rows that such code
computed then are stale. Code that only compares, counts or passes on its labels keeps its rows.

FROZEN: the answer is part of versions, so any change in it makes users' rows stale.
"""

import ast
import dis
import functools
import inspect
import textwrap
from collections.abc import Iterable, Iterator
from types import CellType, CodeType
from typing import Any

import numpy as np

from geopac_dist.plugins.source_hash import is_library

#: The packages whose classifiers give the same results for labels of any type.
_TRUSTED = {"abc", "builtins", "geopac_dist", "lightgbm", "sklearn", "typing", "xgboost"}

# The names that hold labels from the start, the functions that give their labels back, and those
# whose results are safe. NumPy sums in 64 bits, but Python's own `sum` does not.
_LABELS = {"classes_", "predict", "y", "y_test"}
_KEEPING = {"array", "asarray", "check_X_y", "copy", "ravel", "take", "unique", "validate_data"}
_SAFE_METHODS = {"all", "any", "astype", "bincount", "fit", "mean", "shape", "size", "sum"}
_SAFE_FUNCTIONS = {"bool", "float", "int", "len"}

_PRODUCTS = {"convolve", "correlate", "dot", "einsum", "inner", "outer", "sum", "tensordot", "vdot"}


def is_trusted(code: Any) -> bool:
    """Return whether a class or a function is from one of the packages that are known here."""
    return _module_of(code).partition(".")[0] in _TRUSTED


def may_compute_with_labels(plugins: Iterable[Any]) -> bool:
    """Return False only if these classes and functions plainly do no arithmetic on labels."""
    functions = list(_functions(plugins, set()))
    if not all(map(inspect.isfunction, functions)):
        return True
    used = (item for function in functions for item in _globals_used(function).items())
    scores = {name for name, value in used if _module_of(value).startswith("sklearn.metrics.")}
    return _may_compute(tuple(function.__code__ for function in functions), frozenset(scores))


def _functions(values: Iterable[Any], seen: set[int]) -> Iterator[Any]:
    """Yield the user's functions among these, classes' methods, and the helpers that they call."""
    for value in map(inspect.unwrap, values):
        if id(value) in seen or is_trusted(value):
            continue
        seen.add(id(value))
        if inspect.isclass(value):
            members = (item for name, item in vars(value).items() if not name.startswith("__"))
            yield from _functions([*value.__bases__, *filter(callable, members)], seen)
            continue
        yield value
        if inspect.isfunction(value):
            cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
            used = [*_globals_used(value).values(), *cells]
            yield from _functions((item for item in used if _is_helper(item, value)), seen)


def _globals_used(function: Any) -> dict[str, Any]:
    """Return the globals that a function names, and what it names of the modules among them."""
    names = sorted(_names_in(function.__code__))
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    modules = map(vars, filter(inspect.ismodule, used.values()))
    return {name: scope[name] for scope in modules for name in names if name in scope} | used


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(item) for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*inner)


def _is_helper(value: Any, function: Any) -> bool:
    """Return whether a value is a function or a class from the same user as `function`."""
    if not (inspect.isclass(value) or inspect.isroutine(value)):
        return False
    module = _module_of(value)
    same_package = module.partition(".")[0] == _module_of(function).partition(".")[0]
    return same_package or not is_library(module)


def _module_of(value: Any) -> str:
    return str(getattr(value, "__module__", None))


@functools.cache
def _may_compute(codes: tuple[CodeType, ...], scores: frozenset[str]) -> bool:
    """Follow the labels by name through all the code. `scores` name scikit-learn's metrics."""
    names = set(_LABELS)
    nodes: list[ast.AST] = []
    for code in codes:
        try:
            nodes += ast.walk(ast.parse(textwrap.dedent(inspect.getsource(code))))
        except (OSError, SyntaxError):  # It was typed at a prompt, say.
            if _has_arithmetic(code):
                return True
        if code.co_name == "fit":
            arguments = inspect.getargs(code)
            names |= {*arguments.args[2:], arguments.varargs or "y"}
    n_names = 0
    while n_names < len(names):
        n_names = len(names)
        names |= {name for node in nodes for name in _assigned_labels(node, names)}
    return any(
        _holds_labels(child, names) and not _is_safe_use(node, child, names, scores)
        for node in nodes
        for child in ast.iter_child_nodes(node)
    )


def _has_arithmetic(code: CodeType) -> bool:
    """Return whether bytecode has any arithmetic at all, on labels or not."""
    steps = dis.get_instructions(code)
    return (
        any(step.opname == "BINARY_OP" and step.argrepr != "[]" for step in steps)
        or any(n in _PRODUCTS or isinstance(vars(np).get(n), np.ufunc) for n in code.co_names)
        or any(_has_arithmetic(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )


def _holds_labels(node: ast.AST, names: set[str]) -> bool:
    """Return whether an expression's value is labels, or is a tuple that ends with them."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name) if name in names:
            return True
        case ast.Attribute(value, name) if name in _KEEPING:
            return _holds_labels(value, names)
        case ast.Subscript(value) | ast.Tuple([*_, value]):
            return _holds_labels(value, names)
        case ast.Call(function, arguments):
            kept = arguments if _name(function) in _KEEPING else []
            return any(_holds_labels(part, names) for part in (function, *kept))
    return False


def _assigned_labels(node: ast.AST, names: set[str]) -> list[str]:
    """Return the names to which a statement gives labels. A function's name holds its result."""
    match node:
        case ast.Assign(targets, value) if _holds_labels(value, names):
            return list(map(_name, targets))
        case ast.For(target, value) | ast.comprehension(target, value):
            return [_name(target)] if _holds_labels(value, names) else []
        case ast.FunctionDef(name) if name != "fit":
            returned = (part.value for part in ast.walk(node) if isinstance(part, ast.Return))
            return (
                [name] if any(value and _holds_labels(value, names) for value in returned) else []
            )
    return []


def _is_safe_use(node: ast.AST, labels: ast.AST, names: set[str], scores: frozenset[str]) -> bool:
    match node:
        case ast.Compare() | ast.Subscript() | ast.Assign() | ast.Return():
            return True
        case ast.For() | ast.comprehension() | ast.Expr():
            return True
        case ast.Tuple([*_, last]):
            return labels is last
        case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name)) if name in _SAFE_METHODS:
            return True
        case ast.Call(ast.Name(name)) if name in _SAFE_FUNCTIONS:
            return True
        case ast.Call(function) if labels is not function:
            return _name(function) in _KEEPING | scores
    return _holds_labels(node, names)


def _name(node: ast.AST) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
        case ast.Subscript(value) | ast.Tuple([*_, value]):
            return _name(value)
    return ""
