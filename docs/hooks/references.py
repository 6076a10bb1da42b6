"""An MkDocs hook that writes the references for the API, the commands and the spec from the code.

A page asks for one with a line `<!-- generated: NAME. Any remark. -->`, where NAME is a key of
`GENERATORS`. The pages themselves are committed, so links to them work in the repository too.
"""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import typer
from pydantic import BaseModel

import geopac_dist
from geopac_dist.cli import app
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.study.construction import REGISTRIES
from geopac_dist.study.spec import schema
from geopac_dist.study.spec.search import AdaptiveSearchConfig

#: The heading of each table of a spec, and its model.
SPEC_TABLES: dict[str, type[BaseModel]] = {
    "The top level": schema.Spec,
    "`[problem]`": schema.ProblemConfig,
    "`[grid]`": schema.GridConfig,
    "A ladder of m": schema.Ladder,
    "`[test]`": ErrorMeter,
    "`[search]`": AdaptiveSearchConfig,
    "`[[exclude]]`": schema.Exclude,
    "A variant": schema.Variant,
    "A variant's `run`": schema.TrialLimits,
}

_COMPONENT_HEADINGS = {
    "learner": "Learners",
    "target": "Targets",
    "distribution": "Distributions",
    "noise": "Noise models",
}

_TYPE_NAMES = {"string": "text", "object": "table"}

#: Pydantic names a limit in either of two ways, by where the limit is attached.
_LIMIT_SIGNS = {
    ("minimum", "ge"): "≥",
    ("exclusiveMinimum", "gt"): ">",
    ("maximum", "le"): "≤",
    ("exclusiveMaximum", "lt"): "<",
}

#: A field of a class, with `#:` comments above it or after it.
_FIELD = re.compile(r"^((?:    #: .*\n)*)    (\w+): .*?(?:  #: (.*))?$", re.MULTILINE)


def api() -> Iterator[str]:
    """Yield a mkdocstrings directive for each public name."""
    members = {name: getattr(geopac_dist, name) for name in geopac_dist.__all__}
    for heading, is_kind in ("Functions", inspect.isfunction), ("Classes", inspect.isclass):
        yield f"## {heading}"
        yield from (f"::: geopac_dist.{name}" for name in members if is_kind(members[name]))
    for name, module in members.items():
        if inspect.ismodule(module):
            yield f"## {name}"
            yield from (f"::: geopac_dist.{name}.{member}" for member in module.__all__)


def commands() -> Iterator[str]:
    """Yield each command's usage and options, as its `--help` gives them."""
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        context = typer.Context(command, info_name=f"geopac {name}")
        yield f"## geopac {name}"
        yield command.help
        yield f"```text\n{command.get_usage(context).removeprefix('Usage: ')}\n```"
        records = filter(None, (option.get_help_record(context) for option in command.params))
        rows = [(f"`{usage}`", meaning.replace("<", "&lt;")) for usage, meaning in records]
        yield _table(("Argument or option", "Meaning"), rows)


def spec_keys() -> Iterator[str]:
    """Yield a table of keys for each table of a spec."""
    yield "Wherever a key takes a list, one value stands for a list of it."
    for heading, model in SPEC_TABLES.items():
        yield f"### {heading}"
        if model is not schema.Spec:
            yield _summary(model)
        yield _table(("Key", "Type", "Default", "Meaning"), field_rows(model))


def components() -> Iterator[str]:
    """Yield the summary and the parameters of each built-in component."""
    for kind, heading in _COMPONENT_HEADINGS.items():
        yield f"### {heading}"
        for name, cls in REGISTRIES[kind].items():
            yield f"**`{name}`**: {_summary(cls)}"
            rows = field_rows(cls) if issubclass(cls, BaseModel) else _parameter_rows(cls)
            if rows:
                yield _table(("Parameter", "Type", "Default", "Meaning"), rows)


GENERATORS = {"api": api, "commands": commands, "spec_keys": spec_keys, "components": components}


def on_page_markdown(markdown: str, **_: object) -> str:
    """Return a page with each of its `generated` comments replaced by what it asks for."""
    comment = re.compile(r"^<!-- generated: (\w+).*-->$", re.MULTILINE)
    return comment.sub(lambda found: "\n\n".join(GENERATORS[found[1]]()), markdown)


def field_rows(model: type[BaseModel]) -> list[tuple[str, str, str, str]]:
    """Return the key, type, default and meaning of each field of a model."""
    properties = model.model_json_schema()["properties"]
    comments = _field_comments(model)
    rows = []
    for name, field in model.model_fields.items():
        key = field.alias or name
        # A spec's name is required of the model, but `read_spec` supplies one.
        required = field.is_required() and (model, key) != (schema.Spec, "name")
        default = "required" if required else _default(properties[key].get("default"))
        rows.append((f"`{key}`", _type(properties[key]), default, comments.get(name, "")))
    return rows


def _field_comments(model: type[BaseModel]) -> dict[str, str]:
    """Return the `#:` comment of each field of a model, and of its bases in this package."""
    comments = {}
    for cls in reversed(model.__mro__):
        if cls.__module__.startswith("geopac_dist."):
            for above, name, after in _FIELD.findall(inspect.getsource(cls)):
                comments[name] = after or " ".join(above.replace("#:", "").split())
    return comments


def _type(node: Mapping[str, Any]) -> str:
    """Return the type and the limits of a node of a JSON schema, in words."""
    if "anyOf" in node:
        options = [option for option in node["anyOf"] if option.get("type") != "null"]
        return " or ".join(map(_type, options))
    if "enum" in node or "const" in node:
        return " or ".join(map(_default, node.get("enum") or [node["const"]]))
    if node.get("type") == "array":
        return f"list of {_type(node['items'])}"
    name = "object" if "$ref" in node else node.get("type", "any")
    limits = [
        f"{sign} {_number(node[key])}"
        for keys, sign in _LIMIT_SIGNS.items()
        for key in keys
        if key in node
    ]
    return " ".join([_TYPE_NAMES.get(name, name), ", ".join(limits)]).strip()


def _number(value: float) -> str:
    """Return a limit in full, or as a power if it is a long one of 2 or 10."""
    if value == 2**63:
        return "2^63"
    if power := re.fullmatch(r"(-?)1e([+-]\d+)", f"{value:g}"):
        return f"{power[1]}10^{int(power[2])}"
    return f"{value:,}".removesuffix(".0")


def _default(value: Any) -> str:
    """Return a value as TOML writes it, or nothing for one that is unset, empty or a table."""
    if value is None or value == [] or isinstance(value, dict):
        return ""
    return f"`{json.dumps(value)}`"


def _parameter_rows(learner: type) -> list[tuple[str, str, str, str]]:
    """Return a learner's parameters, with what the NumPy-style docstring nearest to it says."""
    docstrings = "\n".join(inspect.cleandoc(cls.__doc__ or "") for cls in learner.__mro__)
    rows = []
    for name, parameter in inspect.signature(learner).parameters.items():
        found = re.search(rf"^{name} : (.*)((?:\n    .*)*)", docstrings, re.MULTILINE)
        kind, meaning = found.groups() if found else ("", "")
        rows.append((f"`{name}`", kind, _default(parameter.default), " ".join(meaning.split())))
    return rows


def _summary(cls: type) -> str:
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
