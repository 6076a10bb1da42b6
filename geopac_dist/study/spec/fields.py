"""The types of field that specs and cluster files share."""

import contextlib
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from geopac_dist.study import limits
from geopac_dist.study.spec.values import to_json_value

_T = TypeVar("_T")


def whole_as_int(value: Any) -> Any:
    """Return a value as plain Python, with each whole float, such as 3.0, as an int."""
    return to_json_value(value, whole=True, strict=False)


def as_list(value: Any) -> Any:
    """Return a list, in which a single value stands for a list of one."""
    value = whole_as_int(value)
    return value if isinstance(value, list) else [value]


def bytes_of(size: Any) -> int:
    """Return the bytes in a size such as "8GB"."""
    with contextlib.suppress(ValidationError):
        if (number := int(TypeAdapter(ByteSize).validate_python(size))) >= 10**6:
            return number
    raise ValueError(f'must be a size from 1MB up, such as "8GB", not {size!r}.')


#: One value, or a list of at least one.
Many = Annotated[
    list[_T], Field(min_length=1, max_length=limits.MAX_VALUES), BeforeValidator(as_list)
]
Whole = Annotated[int, BeforeValidator(whole_as_int)]
Bytes = Annotated[int, BeforeValidator(bytes_of)]


class StrictModel(BaseModel):
    """A table of a spec or a cluster file, which refuses unknown keys and converts no types."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)
