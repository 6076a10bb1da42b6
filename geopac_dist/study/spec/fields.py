"""The kinds of value that users' TOML files share."""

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


def whole(value: Any) -> Any:
    """Plain Python, with 3.0 as 3."""
    return to_json_value(value, whole=True, strict=False)


def listed(value: Any) -> Any:
    """One value stands for a list of it."""
    value = whole(value)
    return value if isinstance(value, list) else [value]


def bytes_of(size: Any) -> int:
    """The bytes in a size such as "8GB"."""
    with contextlib.suppress(ValidationError):
        if (number := int(TypeAdapter(ByteSize).validate_python(size))) >= 10**6:
            return number
    raise ValueError(f'must be a size from 1MB up, such as "8GB", not {size!r}.')


Many = Annotated[
    list[_T], Field(min_length=1, max_length=limits.MAX_VALUES), BeforeValidator(listed)
]
Whole = Annotated[int, BeforeValidator(whole)]
Bytes = Annotated[int, BeforeValidator(bytes_of)]


class StrictModel(BaseModel):
    """A table of a spec or a cluster file."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)
