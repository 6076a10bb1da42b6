"""Results with no host, user, path or secret, for publication."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from geopac_dist._text import nested_texts
from geopac_dist.archive.results import Results
from geopac_dist.errors import InputError
from geopac_dist.study.component import Component, describe_label
from geopac_dist.study.grid import GridRequest
from geopac_dist.study.keys import ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC_MESSAGE

# A message or a traceback may quote anything, and so may a spec.
_PRIVATE_COLUMNS = ["host", "user", "message", "traceback", "spec"]

#: Matches in any text that could be a path or an address.
ANY_PATH = r"^~|.[/\\@]|[/\\@]."

#: Matches in an absolute path, a path through a home, a URL or an address, but not in "data/x.csv".
ABSOLUTE_PATH = r"(^|[^\w./\\-])([/~][\w./]|\\\\|[a-z]:[/\\])|\b(home|users)[/\\]|\w@\w"

# The name of a parameter that holds a secret or a machine, such as "hf_token" or "apiKey".
_PRIVATE_NAME = (
    r"(token|secret|passw(or)?d|passphrase|credentials?|authorization|(?<![a-z])(auth|host|server)"
    r"|hostname|(api|access|secret|private)[_-]?key)"
)


def anonymous(results: Results) -> Results:
    """Drop the private columns, and call each path or name in a parameter "path-1" and so on."""
    names = {*results.texts("host"), *results.texts("user")}
    aliases = Aliases.of(parameters_of(results.manifest), names, ANY_PATH, "path")
    manifest = aliases.manifest(results.manifest)
    messages = [METRIC_MESSAGE + name for name in manifest.metrics]

    def without_names(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.drop(columns=[*_PRIVATE_COLUMNS, *messages], errors="ignore")
        for dim in "problem", "learner":
            rows[dim] = rows[dim].cat.rename_categories(aliases.label)
        return rows

    return replace(results.mapped(manifest, without_names), specs={})


def new_prefix() -> str:
    """Return the start of a bundle's aliases.

    Two bundles must not give one alias to two values, or a merge would take those for the same.
    """
    return f"hidden-{secrets.token_hex(4)}"


def check_no_aliases(manifest: Manifest) -> None:
    """Raise InputError if a parameter is a bundle's alias, with which trials would differ."""
    for key, component in manifest.components.items():
        for text in nested_texts(component.params):
            if re.fullmatch(r"hidden-[0-9a-f]{8}-[0-9]+", text):
                raise InputError(
                    f"No trial of the {describe_label(key)} can be computed, because {text!r} only"
                    " stands for a value that a bundle left out. Give the value under a new label."
                )


def parameters_of(manifest: Manifest) -> list[Mapping[str, Any]]:
    """Return the parameters that may hold any text. A built-in component's hold only its words."""
    return [item.params for item in manifest.components.values() if not item.is_self_contained]


@dataclass(frozen=True)
class Aliases:
    """What to write in place of each private text."""

    by_text: Mapping[str, str]  #: The longest text comes first.

    @classmethod
    def of(cls, values: Any, names: Iterable[str], path: str, prefix: str) -> "Aliases":
        """Find the texts that match `path`, have one of the `names` as a word, or are secrets."""
        words = (rf"(?<![^\W_]){re.escape(n.partition('.')[0])}(?![^\W_])" for n in names if n)
        setting = rf"{_PRIVATE_NAME}['\"]?\s*[=:]"  # As in an object's description.
        private = re.compile("|".join([path, setting, *words]), re.IGNORECASE)
        texts = sorted(set(_private_texts(values, private)), key=lambda text: (-len(text), text))
        return cls({text: f"{prefix}-{number}" for number, text in enumerate(texts, 1)})

    def value(self, value: Any) -> Any:
        """Return some JSON with aliases, in the labels that it names too."""
        if isinstance(value, Mapping):
            return {
                key if key.isidentifier() else self.value(key): self.value(item)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.by_text.get(value) or self.label(value)
        return value

    def label(self, label: str) -> str:
        """Return a component's or a problem's label, with aliases in what sweeps have added."""
        parts = []
        for part in label.split("/"):
            base, bracket, swept = part.partition("[")
            for form, alias in self._by_form.items():
                if form in swept:
                    swept = re.sub(rf'(?<![^=",]){re.escape(form)}(?=[]=",])', alias, swept)
            parts.append(base + bracket + swept)
        return "/".join(parts)

    @cached_property
    def _by_form(self) -> dict[str, str]:
        """The aliases, by each form that their texts can have in a label."""
        return {
            ProblemLabel.escape(form): alias
            for text, alias in self.by_text.items()
            for form in (text, json.dumps(text)[1:-1])
        }

    def manifest(self, manifest: Manifest) -> Manifest:
        """Return a manifest with aliases in its parameters and its labels."""
        components = {
            (kind, self.label(label)): self._component(component)
            for (kind, label), component in manifest.components.items()
        }
        requests = tuple(map(self._request, manifest.requests))
        return replace(manifest, components=components, requests=requests)

    def _component(self, component: Component) -> Component:
        if component.is_self_contained:
            return component
        params, swept = self.value(component.params), self.value(component.swept)
        return replace(component, params=params, swept=swept)

    def _request(self, request: GridRequest) -> GridRequest:
        def relabelled(axes: Mapping[str, Any]) -> dict[str, list[Any]]:
            return {
                dim: sorted(self.label(v) if isinstance(v, str) else v for v in values)
                for dim, values in axes.items()
            }

        excludes = [relabelled(exclude) for exclude in request.excludes]
        return replace(request, axes=relabelled(request.axes), excludes=excludes)


def _private_texts(value: Any, private: re.Pattern[str]) -> Iterator[str]:
    """Yield the private strings in a value, but not the keys that could be names of parameters."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if not key.isidentifier():
                yield from _private_texts(key, private)
            is_secret = re.search(rf"{_PRIVATE_NAME}$", key, re.IGNORECASE)
            yield from (
                filter(None, nested_texts(item)) if is_secret else _private_texts(item, private)
            )
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _private_texts(item, private)
    elif isinstance(value, str) and private.search(value):
        yield value
