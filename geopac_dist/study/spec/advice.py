"""What to type in place of a wrong key or value of a spec."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from geopac_dist.errors import InputError, nearest, suggestion
from geopac_dist.study.spec.durations import parse_duration

#: For some keys, the words that people bring for them from elsewhere.
_OTHER_WORDS = {
    "d": "dim dims dimension dimensions n_features",
    "s": "size planes halfspaces k",
    "m": "n samples n_samples sample_size sample_sizes sizes examples",
    "eta": "noise_rate noise_level rate",
    "eps": "epsilon error",
    "trials": "n_trials num_trials repeats repetitions reps runs",
    "seed": "random_state random_seed",
    "learners": "learner model models algorithm algorithms classifier classifiers",
    "name": "title study",
    "timeout": "time_limit max_time",
    "data": "file path csv dataset table",
    "label": "y class target_column label_column",
    "m_max": "max_m",
    "m_min": "min_m",
    "from": "start min first",
    "to": "stop end max last",
}
_KEY_FOR = {word: key for key, words in _OTHER_WORDS.items() for word in words.split()}

_EXAMPLES = {
    "learners": '["greedy"]',
    "trials": "50",
    "d": "2",
    "s": "1",
    "m": "[32, 64, 128]",
    "eps": "0.1",
    "delta": "0.05",
    "from": "32",
    "to": "1024",
}

#: The options of `geopac run` that people look for in a spec.
_OPTIONS = ("archive", "workers", "scheduler", "cluster", "retry")

_TOP = "at the top of the file, before any [table]"
_RATE = "The noise rate is eta, under [grid]."


def missing_key(dotted: str) -> str:
    """Return the message for a key that is missing.

    >>> missing_key("grid.d")
    "The key 'grid.d' is missing. Add d = 2, say, under [grid]."
    """
    table, _, key = dotted.rpartition(".")
    if key not in _EXAMPLES:
        return f"The key {dotted!r} is missing."
    where = "in the braces" if key in ("from", "to") else _where(table)
    return f"The key {dotted!r} is missing. Add {key} = {_EXAMPLES[key]}, say, {where}."


def on_unknown_key(model: type[BaseModel], keys: Sequence[str], value: Any) -> str:
    """Return the key that an unknown one may stand for, and its table if that is another."""
    table = model
    for key in keys[:-1]:
        table = _tables(table).get(key, table)
    own = _keys(table)
    homes = dict.fromkeys(own, ".".join(keys[:-1]))
    others = {name: other for name, other in _tables(model).items() if _is_single(model, name)}
    # The later of two tables wins: `noise` is meant as a key of [problem], and not as a table.
    for name, other in [("", model), *others.items()]:
        homes |= {key: name for key in _keys(other) if key not in own}
    typed = keys[-1]
    word = re.sub(r"[\s-]", "_", typed.casefold())
    if isinstance(value, Mapping) and "use" in value and "learners" in own:
        return f"Head a learner's table as [learner.{typed}]."
    if near := [key for key in own if word == f"{key}s" or key in (f"max_{word}", f"{word}_max")]:
        word = near[0]
    elif word == "noise" and "eta" in homes and _is_numbers(value):
        word = "eta"
    elif word not in own and _KEY_FOR.get(word) in homes and not isinstance(value, Mapping):
        word = _KEY_FOR[word]
    if word in _OPTIONS and "learners" in homes:
        return f"Remove it. It is an option of the command: geopac run --{word}."
    meant = word if word in homes else nearest(word, own) or nearest(word, homes)
    if meant is None:
        return suggestion(typed, own)
    guess = "" if meant == typed else f"Did you mean {meant!r}?"
    if meant in own:
        return guess
    advice = f"{guess} It belongs {_where(homes[meant])}.".lstrip()
    if meant in ("eps", "delta"):
        advice += " A grid of m needs none: it is chosen when the results are read."
    return advice


def on_wrong_value(keys: Sequence[str], kind: str, value: Any) -> str:
    """Return what to type for a value that Pydantic refuses with this `kind` of error, or ""."""
    key = keys[-1] if keys else ""
    if key == "noise" and _is_numbers(value):
        return _RATE
    if kind in ("model_type", "dict_type"):
        return _on_table(keys, value)
    if keys[:1] == ["learners"] and isinstance(value, Mapping):
        return 'List names, as in learners = ["quick"], and head each variant as [learner.quick].'
    if kind == "list_type":
        return f"Type: {key} = [{json.dumps(value, default=str)}]" if value is not None else ""
    if kind.startswith("less_than") and key in ("eps", "delta", "confidence", "precision"):
        return on_percentage(value, 100)
    if kind == "string_type" and _is_numbers(value) and not isinstance(value, list):
        return "Text needs quotes." if key == "name" else ""
    if kind not in ("int_type", "float_type", "bool_type"):
        return ""
    if isinstance(value, Mapping):
        return "List the values, as in [1, 2, 3]. Only m takes a ladder." if "from" in value else ""
    if isinstance(value, list):
        return "Give one value, with no brackets around it."
    if kind == "bool_type":
        return "Type true or false, with no quotes."
    return _on_text(key, value) if isinstance(value, str) else ""


def on_percentage(value: Any, limit: float) -> str:
    """Return advice for a share that may have been typed as a percentage, under `limit`."""
    return f"For {value:g}%, type {value / 100:g}." if 1 < value < limit else ""


def on_unknown_name(
    name: str, known: Collection[str], others: Mapping[Any, Collection[str]]
) -> str:
    """Return advice on a name that is not `known`. `others` has the names of each kind."""
    word = name.strip().casefold()
    if len(parts := re.split(r"\s*[,;]\s*|\s+", word)) > 1 and set(parts) <= set(known):
        return f"Give each name its own quotes: {json.dumps(parts)}"
    if found := re.fullmatch(r"([\w.]+?)(?:\.py)?\.([A-Z]\w*)", name.strip()):
        return f'A colon comes before a class of your own: "{found[1]}:{found[2]}"'
    for kind, names in others.items():
        if word in names and kind != "test":
            listed = "learners" if kind == "learner" else f"{kind}, under [problem]"
            return f"That is a {kind}. Name it in {listed}."
    if "flip" in known and (word == "none" or re.fullmatch(r"[\d.]+", word)):
        return f"{_RATE} With eta = 0 there is no noise."
    return suggestion(name, known)


def on_parameters(message: str, params: Mapping[str, Any]) -> str:
    """Return the message about a variant's parameter, with advice if its mistake is a known one."""
    cause = re.split(" Did you mean| Choose from", message)[0]
    for key, value in params.items():
        if re.search(f"(no parameter|Unknown key) {re.escape(repr(key))}", cause):
            if key in ("timeout", "threads", "memory"):
                return f"{cause} A variant's limits go in braces, as in run = {{ {key} = ... }}."
            if key in ("trials", "learners", "seed", "name", "metrics", "shard", "trace"):
                return f"{cause} The study's {key} belongs {_TOP}."
            if key in ("d", "s", "eta", "m"):
                return f"{cause} The study's {key} belongs under [grid]."
        elif re.match(rf"{re.escape(key)}:? must be (a number|a whole|a valid (int|num))", cause):
            if isinstance(value, list):
                return f"{message} To try each, type: sweep = {{ {key} = {json.dumps(value)} }}"
            if isinstance(value, str) and "Type:" not in message:
                return f"{message} {_on_text(key, value)}".rstrip()
    return message


def _on_table(keys: Sequence[str], value: Any) -> str:
    """Return advice on a value that stands where a table is expected."""
    kinds = "learner", "target", "distribution", "noise"
    tables = isinstance(value, list) and all(isinstance(item, Mapping) for item in value)
    if len(keys) == 1 and keys[0] in kinds:
        if tables:
            return f"Head each variant as [{keys[0]}.LABEL], in single brackets."
        return "Did you mean 'learners'?" if keys[0] == "learner" else "It belongs under [problem]."
    if len(keys) == 2 and keys[0] in kinds and not tables:
        return f"A variant's keys go under a heading with its label, as [{keys[0]}.LABEL]."
    heading = "[[exclude]]" if keys == ["exclude"] else f"[{'.'.join(keys)}]"
    if tables:
        return f"Head it with single brackets: {heading}"
    return f"Type the heading {heading}, and below it each key = value on a line of its own."


def _on_text(key: str, text: str) -> str:
    """Return what to type for text that stands where a number is expected."""
    with suppress(ValueError):
        numbers = [float(part) for part in re.split(r"[\s,;]+", text.strip("[] "))]
        shown = ", ".join(f"{number:.15g}" for number in numbers)
        return f"A number has no quotes. Type: {shown if len(numbers) == 1 else f'[{shown}]'}"
    with suppress(InputError):
        if key == "timeout":
            return f"It is in seconds. Type: timeout = {parse_duration(text):.10g}"
    return ""


def _is_numbers(value: Any) -> bool:
    values = value if isinstance(value, list) else [value]
    return all(type(item) in (int, float) for item in values)


def _where(table: str) -> str:
    return f"under [{table}]" if table else _TOP


def _keys(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _is_single(model: type[BaseModel], name: str) -> bool:
    """Return whether a field is one table, and not several."""
    return get_origin(model.model_fields[name].annotation) not in (list, dict)


def _tables(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """Return the model of each field that is a table, or several of them."""
    return {
        name: option
        for name, field in model.model_fields.items()
        for option in (field.annotation, *get_args(field.annotation))
        if isinstance(option, type) and issubclass(option, BaseModel)
    }
