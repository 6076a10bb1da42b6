"""The values that a spec may hold, and short messages about wrong ones."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, ValidationError

from geopac_dist.errors import InputError, suggestion

_MAX_MESSAGES = 3


def to_json_value(value: Any, *, whole: bool, strict: bool = True) -> Any:
    """Return a value as JSON holds it. With `whole`, 1e3 becomes 1000.

    A value that JSON cannot hold is refused, or without `strict` is left as it is.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {
            str(key): to_json_value(item, whole=whole, strict=strict) for key, item in value.items()
        }
    if isinstance(value, list | tuple | range):
        return [to_json_value(item, whole=whole, strict=strict) for item in value]
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if whole and value.is_integer() and abs(value) < 2**63 else value
    if value is None or isinstance(value, bool | int | str) or not strict:
        return value
    raise InputError(f"{reprlib.repr(value)} must be a finite number, text, a list or a table.")


def explain_validation(error: ValidationError, model: type[BaseModel]) -> str:
    """Return Pydantic's first few complaints, one a line, each with its key."""
    lines = []
    for complaint in error.errors()[:_MAX_MESSAGES]:
        keys = [str(part) for part in complaint["loc"] if not isinstance(part, int)]
        where = ".".join(keys)
        if complaint["type"] == "extra_forbidden":
            lines.append(f"Unknown key {where!r}. {_advice(model, keys)}")
        elif complaint["type"] == "missing":
            lines.append(f"The key {where!r} is missing.")
        elif complaint["type"] == "value_error":
            lines.append(f"{where}: {complaint['ctx']['error']}")
        else:
            rule = complaint["msg"].replace("Input should", "must")
            if complaint["type"] in ("model_type", "dict_type"):
                rule = "must be a table"
            lines.append(f"{where}: {rule}, not {reprlib.repr(complaint['input'])}.")
    return "\n".join(dict.fromkeys(lines))


def _advice(model: type[BaseModel], keys: list[str]) -> str:
    """Return the table in which an unknown key belongs, or the key that it may misspell."""
    table = model
    for key in keys[:-1]:
        table = _tables(table).get(key, table)
    if table is not model and keys[-1] in model.model_fields:
        return "It belongs at the top of the file, before any [table]."
    for name in ("grid", "problem", "test"):
        other = _tables(model).get(name, table)
        if other is not table and keys[-1] in other.model_fields:
            return f"It belongs under [{name}]."
    return suggestion(keys[-1], [field.alias or name for name, field in table.model_fields.items()])


def _tables(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """Return the model of each field that is a table, or a list of them."""
    return {
        name: option
        for name, field in model.model_fields.items()
        for option in (field.annotation, *get_args(field.annotation))
        if isinstance(option, type) and issubclass(option, BaseModel)
    }
