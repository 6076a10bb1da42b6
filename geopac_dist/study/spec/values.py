"""The values that a spec may hold, and short messages about wrong ones."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from geopac_dist.errors import InputError
from geopac_dist.study.spec.advice import missing_key, on_unknown_key, on_wrong_value

_MAX_COMPLAINTS = 20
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
    """Return Pydantic's first few complaints, one a line, each with its key and what to type."""
    complaints = error.errors()[:_MAX_COMPLAINTS]
    lines = [_explain(item, model) for item in complaints if item["type"] != "missing"]
    for item in complaints:
        # A key that is only misspelt or misplaced has its complaint already.
        if item["type"] == "missing" and not any(f"{item['loc'][-1]}'" in line for line in lines):
            lines.append(missing_key(".".join(map(str, item["loc"]))))
    return "\n".join(list(dict.fromkeys(lines))[:_MAX_MESSAGES])


def _explain(complaint: Mapping[str, Any], model: type[BaseModel]) -> str:
    keys = [str(part) for part in complaint["loc"] if not isinstance(part, int)]
    where = ".".join(keys)
    kind, value = complaint["type"], complaint["input"]
    if kind == "extra_forbidden":
        return f"Unknown key {where!r}. {on_unknown_key(model, keys, value)}"
    if kind == "value_error":
        return f"{where}: {complaint['ctx']['error']}"
    if kind == "too_short":
        return f"{where}: the list is empty. Give it at least one value."
    rule = complaint["msg"].replace("Input should", "must")
    if kind in ("model_type", "dict_type"):
        rule = "must be a table"
    advice = on_wrong_value(keys, kind, value)
    return f"{where}: {rule}, not {reprlib.repr(value)}. {advice}".rstrip()
