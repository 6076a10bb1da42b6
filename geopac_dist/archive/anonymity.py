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
_PRIVATE = ["host", "user", "message", "traceback", "spec"]


def anonymous(results: Results) -> Results:
    """Drop the private columns, and call each path or name in a parameter "path-1" and so on."""
    settings = [dict(component.params) for component in results.manifest.components.values()]
    names = {
        name
        for key in ("host", "user")
        if key in results.rows
        for name in results.rows[key].unique().dropna()
    }
    words = (rf"\b{re.escape(name.partition('.')[0])}\b" for name in names if name)
    private = re.compile("|".join([r"^~", r".[/\\@]|[/\\@].", *words]), re.IGNORECASE)
    paths = sorted(
        {text for text in _texts(settings) if private.search(text)},
        key=lambda path: (-len(path), path),
    )
    aliases = {path: f"path-{number}" for number, path in enumerate(paths, 1)}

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
        for path, alias in aliases.items():  # The forms that it takes in a sweep's labels.
            for form in path, json.dumps(path)[1:-1]:
                swept = swept.replace(ProblemLabel.escape(form), alias)
        return label + bracket + swept

    manifest = Manifest.from_json(hidden(results.manifest.to_json()))
    failures = [METRIC_MESSAGE + name for name in manifest.metrics]
    rows = results.rows.drop(columns=[*_PRIVATE, *failures], errors="ignore")
    for dim in "problem", "learner":
        rows[dim] = rows[dim].cat.rename_categories(hidden)
    rows = rows.set_axis(manifest.grid.indices_of(rows)).sort_index()
    return replace(results, manifest=manifest, rows=rows, specs={})


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from _texts([*value.values()])
        yield from (key for key in value if not key.isidentifier())
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
