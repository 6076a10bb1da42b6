"""The reader's options, and their names in messages: a command's flags, or a spec's keys."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, TypeAlias

#: What to do about a cell with no value. None refuses it.
Missing: TypeAlias = Literal["impute", "drop"] | None

#: Among the `categorical` columns, this stands for all that hold text.
AUTO = "auto"

_in_spec: ContextVar[bool | None] = ContextVar("in_spec", default=None)


class Reading(NamedTuple):
    """How to read a file that leaves a doubt. None means that the file must settle it."""

    sheet: str | None = None
    header: int | None = None  #: The header's row, from 1, or 0 for none.
    decimal: str | None = None  #: "." or ",".
    encoding: str | None = None  #: A name that Python knows, such as "shift_jis".


@contextmanager
def as_spec_keys() -> Iterator[None]:
    """Within this context, messages name the keys of `[problem]`, except inside `as_flags`."""
    with _naming(in_spec=_in_spec.get() is not False):
        yield


def as_flags() -> AbstractContextManager[None]:
    """Within this context, messages name flags: for a command that writes a spec of its own."""
    return _naming(in_spec=False)


@contextmanager
def _naming(*, in_spec: bool) -> Iterator[None]:
    token = _in_spec.set(in_spec)
    try:
        yield
    finally:
        _in_spec.reset(token)


def option(name: str) -> str:
    """Return the name by which the user knows an option."""
    return f"problem.{name}" if _in_spec.get() else f"--{name.replace('_', '-')}"


def giving(**values: str | int) -> str:
    """Return the words for giving options these values. Text in capitals stands for a value.

    >>> giving(positive="CLASS", one_vs_rest=True), giving(decimal=",")
    ('pass --positive CLASS --one-vs-rest', "pass --decimal ','")
    >>> with as_spec_keys():
    ...     print(giving(positive="CLASS", one_vs_rest=True))
    set problem.positive = "CLASS" and problem.one_vs_rest = true
    """
    if _in_spec.get():
        return "set " + " and ".join(f"{option(k)} = {json.dumps(v)}" for k, v in values.items())
    words = ["pass"]
    for name, value in values.items():
        text = str(value) if str(value).isalnum() else repr(value)
        words.append(option(name) if value is True else f"{option(name)} {text}")
    return " ".join(words)
