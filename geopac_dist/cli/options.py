"""The arguments, options and exit statuses that commands share."""

import ast
import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from geopac_dist.errors import InputError
from geopac_dist.reports.formats import TableFormat

SOME_FAILED = 1
BAD_INPUT = 2
WORK_LEFT = 3
INTERRUPTED = 130

Spec = Annotated[Path, Argument(help="The TOML file that describes the study.")]
Archive = Annotated[str, Argument(help="An archive's folder or s3:// URL, or a snapshot.")]
Study = Annotated[str | None, Argument(help="The study's name, if the archive holds several.")]
Studies = Annotated[str | None, Argument(help="A study's name. By default, every study.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Retry = Annotated[bool, Option("--retry", help="Rerun the trials that failed or timed out.")]
Anonymous = Annotated[
    bool, Option("--anonymous", help="Leave out hosts, users, paths and messages.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use the Dask scheduler at this address.")
]
Cluster = Annotated[
    Path | None,
    Option(metavar="FILE", help="Start the local, SSH or SLURM cluster in this TOML file."),
]
Parameters = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set a parameter of the class. Repeatable."),
]

_EPS = "The error to reach. Repeat the option, or use commas, for several."
_DELTA = "The allowed chance of an error over eps. Repeat the option, or use commas, for several."
_METHOD = "How to find the intervals: exact, or smooth, which is narrower and approximate."

Eps = Annotated[list[str] | None, Option(metavar="E", help=_EPS, show_default="a search's, or 0.1")]
Delta = Annotated[
    list[str] | None, Option(metavar="D", help=_DELTA, show_default="a search's, or 0.05")
]
MethodOption = Annotated[
    str | None, Option(metavar="NAME", help=_METHOD, show_default="a search's, or exact")
]
TableMethod = Annotated[
    str | None,
    Option(metavar="NAME", help=_METHOD, show_default="exact, or a search's without --eps"),
]
Confidence = Annotated[float, Option(help="The confidence level of each interval.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Keep this value of a coordinate, as d=2. Repeatable."),
]
Format = Annotated[TableFormat, Option("--format", help="How to write the table.")]

_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}


def check_format(table_format: TableFormat, as_json: bool) -> None:
    """Raise InputError if --format and --json are both given."""
    if as_json and table_format != "text":
        raise InputError(f"Give --json or --format {table_format}, and not both.")


def parse_parameters(settings: Iterable[str]) -> dict[str, Any]:
    """Return the values of --set. A value that is not a literal that JSON can hold stays text.

    >>> parse_parameters(["work_limit=1e9", "shortcut = false", "kernel=rbf"])
    {'work_limit': 1000000000.0, 'shortcut': False, 'kernel': 'rbf'}
    >>> parse_parameters(["class_weight = { 0 = 1, 1 = 10 }", "max_depth=None"])
    {'class_weight': {'0': 1, '1': 10}, 'max_depth': None}
    """
    params = {}
    for setting in settings:
        name, _, text = map(str.strip, setting.partition("="))
        if not (name and text):
            raise InputError(f"--set takes NAME=VALUE, such as eta=0.1, not {setting!r}.")
        if name in params:
            raise InputError(f"--set gives {name!r} twice. Keep one.")
        try:
            params[name] = _literal(text)
            json.dumps(params[name], allow_nan=False)
        except (ValueError, SyntaxError, TypeError):
            params[name] = _CONSTANTS.get(text.lower(), text)
    return params


def _literal(text: str) -> Any:
    """Return the value that some text has in Python, or else as a table of a spec."""
    try:
        return ast.literal_eval(text)
    except SyntaxError:
        if not text.startswith(("{", "[")):
            raise
        return tomllib.loads(f"value = {text}")["value"]
