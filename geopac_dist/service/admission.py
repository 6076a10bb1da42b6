"""From a submitted spec to a plan that is safe to run."""

import contextlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from geopac_dist._text import nested_texts
from geopac_dist.errors import InputError, suggestion
from geopac_dist.plugins.loading import is_import_path
from geopac_dist.service.settings import Limits, Settings
from geopac_dist.study.component import PROBLEM_KINDS
from geopac_dist.study.plan import Plan, make_plan
from geopac_dist.study.spec.schema import Spec, Variant, read_spec
from geopac_dist.study.spec.syntax import parse_toml
from geopac_dist.tables.reading import shipped

_MAX_SUGGESTED_FILES = 50
_MAX_DEPTH = 20


def parse_spec(body: bytes, is_json: bool, name: str | None) -> dict[str, Any]:
    """Return the keys of a spec in TOML or JSON. `name` names the study unless the spec does."""
    try:
        text = body.decode("utf-8-sig")
        keys = json.loads(text) if is_json else parse_toml(text)
    except UnicodeDecodeError:
        raise InputError("The spec is not UTF-8 text. Save it so.") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"The spec is not valid JSON: {error}.") from None
    if not isinstance(keys, dict):
        raise InputError("The spec must be a JSON object, with the keys of a spec file.")
    level: list[Any] = [keys]
    for _ in range(_MAX_DEPTH):
        level = [item for value in level for item in _items(value)]
    if level:
        raise InputError(f"The spec nests lists or tables over {_MAX_DEPTH} deep, the limit.")
    if name is None and "name" not in keys:
        raise InputError('The study needs a name. Fill in Name, or add a first line name = "...".')
    return {"name": name, **keys}


def admit(keys: Mapping[str, Any], settings: Settings) -> Plan:
    """Return the plan of a spec that keeps to the limits, and limit its trials' time and memory."""
    spec = read_spec(keys)
    limits = settings.limits
    refuse_code(spec)
    if spec.shard is True:
        raise InputError(
            "shard: this service runs each trial whole, since only then has it a memory limit."
            " Remove the key."
        )
    _check_trial_limits(spec, limits)
    _check_axes(spec.grid.d or [0], spec, limits)
    plan = make_plan(_with_table_path(spec, settings.data))
    _check_axes(plan.request.axes["d"], spec, limits)  # A table's is known only now.
    trials = plan.request.n_trials * (spec.search.max_trials if spec.search else 1)
    asker = "search.max_trials lets the search take" if spec.search else "The spec has"
    _check_limit(limits, "trials", trials, f"{asker} {trials:,} trials")
    timeout = plan.timeout or limits.timeout
    return replace(plan, timeout=timeout, max_memory=limits.memory, shard=False)


def refuse_code(spec: Spec) -> None:
    """Raise InputError if a spec names any code that is not registered."""
    if spec.metrics:
        raise InputError(
            "metrics would import code, which this service never does. Remove the key."
        )
    for key, text in _code_names(spec):
        if is_import_path(text):
            raise InputError(
                f"{key}: {text!r} would import code, which this service never does. Use a"
                " registered name, or ask the operator to install it as a plug-in."
            )


def _variants(spec: Spec) -> Iterator[tuple[str, Variant]]:
    for kind in ("learner", *PROBLEM_KINDS):
        for label, table in getattr(spec, kind).items():
            yield f"{kind}.{label}", table


def _code_names(spec: Spec) -> Iterator[tuple[str, str]]:
    """Yield each text that might name code, with its key. A plug-in may import any parameter."""
    yield from (("learners", name) for name in spec.learners)
    for kind in PROBLEM_KINDS:
        yield from ((f"problem.{kind}", name) for name in getattr(spec.problem, kind))
    for key, table in _variants(spec):
        yield key, key
        for text in nested_texts([table.use, table.model_extra, table.sweep]):
            yield key, text


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _check_limit(limits: Limits, name: str, value: float, asked: str) -> None:
    """Raise InputError if a value is over the limit of that name. `asked` says what asks for it."""
    if value > (limit := getattr(limits, name)):
        raise InputError(f"{asked}; this service's limit is {limit:,.0f} (--max-{name}).")


def _check_trial_limits(spec: Spec, limits: Limits) -> None:
    asked = [("timeout", "timeout", spec.timeout)]
    for key, table in _variants(spec):
        asked += [(f"{key}.run.{name}", name, value) for name, value in table.run]
    for key, name, value in asked:
        if value:
            _check_limit(limits, name, value, f"{key} is {math.ceil(value):,}")


def _check_axes(d: Sequence[int], spec: Spec, limits: Limits) -> None:
    _check_limit(limits, "d", max(d), f"d reaches {max(d):,}")
    key, m = ("search.m_max", [spec.search.m_max]) if spec.search else ("grid.m", spec.grid.m or [])
    _check_limit(limits, "m", max(m), f"{key} reaches {max(m):,}")


def _with_table_path(spec: Spec, folder: Path | None) -> Spec:
    """Return the spec with its table's full path. A refusal tells nothing of files outside."""
    name = spec.problem.data
    if name is None or name.startswith(shipped.PREFIX):
        return spec
    if folder is None:
        raise InputError(
            "problem.data: this service offers no folder of tables. Ask its operator for --data."
        )
    if path := _file_in(folder, name):
        problem = spec.problem.model_copy(update={"data": str(path)})
        return spec.model_copy(update={"problem": problem})
    offered = [file.name for file in sorted(folder.glob("[!.]*")) if _file_in(folder, file.name)]
    raise InputError(
        f"problem.data: {name!r} is not a file in the folder that this service offers."
        f" {suggestion(name, offered[:_MAX_SUGGESTED_FILES])}"
    )


def _file_in(folder: Path, name: str) -> Path | None:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        return None
    with contextlib.suppress(OSError, ValueError):
        path = Path(os.path.realpath(folder / name, strict=True))
        if path.is_relative_to(folder) and path.is_file():
            return path
    return None
