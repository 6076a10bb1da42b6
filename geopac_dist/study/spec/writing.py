"""Writing a spec's keys as TOML."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Array, Item, Table

from geopac_dist.study.component import PROBLEM_KINDS

_VARIANT_KINDS = ("learner", *PROBLEM_KINDS)

#: The order of the keys that are not tables, and then of those that are.
_VALUES = ("name", "seed", "trials", "learners", "metrics", "timeout", "shard", "trace")
_TABLES = ("problem", "grid", "search", "test")

#: A list of names that is longer than this gets a line for each.
_MAX_LIST_WIDTH = 80


def spec_to_toml(spec: Mapping[str, Any]) -> str:
    """Return the TOML that means the same as a valid spec's keys, as JSON holds them.

    >>> print(spec_to_toml({"learner": {"a": {"max_depth": None}}, "trials": 2, "seed": None}))
    trials = 2
    <BLANKLINE>
    [learner.a]
    max_depth = {none = true}
    <BLANKLINE>
    """
    spec = _given(spec)
    document = tomlkit.document()
    document.update({key: _value(spec[key]) for key in _VALUES if key in spec})
    document.update({key: _table(_given(spec[key])) for key in _TABLES if key in spec})
    for kind in _VARIANT_KINDS:
        if spec.get(kind):
            variants = tomlkit.table(is_super_table=True)
            variants.update({label: _variant(keys) for label, keys in spec[kind].items()})
            document[kind] = variants
    if excludes := spec.get("exclude"):
        tables = tomlkit.aot()
        for exclude in excludes if isinstance(excludes, list) else [excludes]:
            tables.append(_table(_given(exclude)))
        document["exclude"] = tables
    return tomlkit.dumps(document)


def toml_value(value: Any) -> str:
    """Return a value as a spec writes it.

    >>> print(toml_value({"kernel": "rbf", "C": [1.0, None]}))
    {kernel = "rbf", C = [1.0, {none = true}]}
    """
    return _inline(value).as_string()


def _given(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the keys that are None, which in a spec's own tables means that they are not given."""
    return {key: value for key, value in keys.items() if value is not None}


def _variant(keys: Mapping[str, Any]) -> Table:
    keys = {key: value for key, value in keys.items() if key != "use" or value is not None}
    if "run" in keys:
        keys["run"] = _given(keys["run"])
    return _table(keys)


def _table(keys: Mapping[str, Any]) -> Table:
    table = tomlkit.table()
    table.update({key: _value(value) for key, value in keys.items()})
    return table


def _value(value: Any) -> Item:
    """Return the value of a key that starts a line."""
    item = _inline(value)
    if isinstance(item, Array) and len(item.as_string()) > _MAX_LIST_WIDTH:
        return item.multiline(not isinstance(value[0], int | float))
    return item


def _inline(value: Any) -> Item:
    if value is None:
        value = {"none": True}
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    item: Item = tomlkit.item(value)
    return item
