"""Where each key and each value stands in a valid TOML text."""

import bisect
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tree_sitter_toml
from tree_sitter import Language, Node, Parser

#: A longer text was made by a program. Its mistakes are not searched for, which would take seconds.
MAX_TYPED = 50_000


class Place(NamedTuple):
    """A key, a table's heading, or a single value."""

    keys: tuple[str, ...]  #: From the top of the file. The items of a list have the list's keys.
    line: int  #: From 1.
    value: Any = None  #: None for a key or a heading.


def places_in(text: str) -> list[Place]:
    """Return the places of a text that tomllib reads, in order.

    >>> [tuple(place) for place in places_in("[grid]\\nd = [\\n  2]")]
    [(('grid',), 1, None), (('grid', 'd'), 2, None), (('grid', 'd'), 3, 2)]
    """
    data = text.encode("utf-8") + b"\n"
    ends = [found.start() for found in re.finditer(b"\n", data)]

    def places(node: Node, keys: tuple[str, ...]) -> Iterator[Place]:
        line = bisect.bisect_left(ends, node.start_byte) + 1
        children = [child for child in node.named_children if child.type != "comment"]
        if node.type in ("pair", "table", "table_array_element"):
            keys += keys_of(source(children.pop(0)))
            yield Place(keys, line)
        elif node.type not in ("document", "array", "inline_table"):
            yield Place(keys, line, tomllib.loads(f"value = {source(node)}")["value"])
            return
        for child in children:
            yield from places(child, keys)

    def source(node: Node) -> str:
        return data[node.start_byte : node.end_byte].decode("utf-8")

    tree = Parser(Language(tree_sitter_toml.language())).parse(data)
    return [] if tree.root_node.has_error else list(places(tree.root_node, ()))


def keys_of(dotted: str) -> tuple[str, ...]:
    """Return the parts of a key as TOML writes it.

    >>> keys_of('learner."a.b".use')
    ('learner', 'a.b', 'use')
    """
    keys = []
    table = tomllib.loads(f"{dotted} = 0")
    while table:
        [(key, table)] = table.items()
        keys.append(key)
    return tuple(keys)
