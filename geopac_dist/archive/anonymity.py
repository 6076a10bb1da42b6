"""Results with no host, user or path, for publication."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from geopac_dist.archive.results import Results
from geopac_dist.study.keys import ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC_MESSAGE

# A message or a traceback may quote anything, and so may a spec.
_PRIVATE_COLUMNS = ["host", "user", "message", "traceback", "spec"]


def anonymous(results: Results) -> Results:
    """Drop the private columns, and call each path or name in a parameter "path-1" and so on."""
    private = _private_texts(results)
    aliases = {text: f"path-{number}" for number, text in enumerate(private, 1)}

    def hidden(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {hidden(key): hidden(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [hidden(item) for item in value]
        if not isinstance(value, str):
            return value
        if value in aliases:
            return aliases[value]
        label, bracket, swept = value.partition("[")
        for text, alias in aliases.items():
            for form in text, json.dumps(text)[1:-1]:  # The forms that it has in a sweep's labels.
                swept = swept.replace(ProblemLabel.escape(form), alias)
        return label + bracket + swept

    manifest = Manifest.from_json(hidden(results.manifest.to_json()))
    messages = [METRIC_MESSAGE + name for name in manifest.metrics]
    rows = results.rows.drop(columns=[*_PRIVATE_COLUMNS, *messages], errors="ignore")
    for dim in "problem", "learner":
        rows[dim] = rows[dim].cat.rename_categories(hidden)
    rows = rows.set_axis(manifest.grid.indices_of(rows)).sort_index()
    return replace(results, manifest=manifest, rows=rows, specs={})


def _private_texts(results: Results) -> list[str]:
    """Return the parameters' texts that look like a path or name a host or user, longest first."""
    columns = results.rows.columns.intersection(["host", "user"])
    names = {name for column in columns for name in results.rows[column].unique().dropna()}
    words = (rf"\b{re.escape(name.partition('.')[0])}\b" for name in names if name)
    private = re.compile("|".join([r"^~", r".[/\\@]|[/\\@].", *words]), re.IGNORECASE)
    texts = set(_texts([component.params for component in results.manifest.components.values()]))
    return sorted(filter(private.search, texts), key=lambda text: (-len(text), text))


def _texts(value: Any) -> Iterator[str]:
    """Yield each string in a value, but not the keys that could be names of parameters."""
    if isinstance(value, Mapping):
        yield from _texts([*value.values()])
        yield from (key for key in value if not key.isidentifier())
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
