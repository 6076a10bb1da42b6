"""The keys of a spec, and reading one from TOML."""

import contextlib
import itertools
import math
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    ValidationError,
)

from geopac_dist._files import read_limited
from geopac_dist.errors import InputError
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.study import limits
from geopac_dist.study.component import PROBLEM_KINDS
from geopac_dist.study.spec.fields import Bytes, Many, StrictModel, Whole, listed, whole
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from geopac_dist.study.spec.values import explain_validation, to_json_value

SpecLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def round_eta(eta: float) -> float:
    """The value on the axis, so that 0.1 + 0.2 is 0.3."""
    return round(float(eta), 12) + 0.0


def _noise_rate(eta: float) -> float:
    if not 0 <= round_eta(eta) < 0.5:
        raise ValueError(f"must be at least 0 and under 0.5, not {eta}. Use a smaller rate.")
    return round_eta(eta)


def _shard(value: Any) -> Any:
    choice = value.strip().casefold() if isinstance(value, str) else value
    if choice != "auto" and not isinstance(choice, bool):
        raise ValueError(f'must be true, false or "auto", not {value!r}.')
    return choice


def study_name(name: str) -> str:
    """The name of a study's folder. Raises ValueError if no study may have it."""
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w(?:[\w .+=,()-]{0,98}[\w)])?", name) or len(name.encode()) > 200:
        raise ValueError(
            f"{name!r} cannot be a folder's name. Set `name` to at most 100 letters, digits, spaces"
            " and _ . - + = , ( ), starting and ending with a letter or a digit."
        )
    return name


def _text(value: Any) -> Any:
    """A path, or a number or a truth value that names a column or a class, as text."""
    if isinstance(value, os.PathLike):
        return os.path.join(os.curdir, value)  # noqa: PTH118  It is never a shipped table's name.
    return str(value).lower() if isinstance(value, int | float) else value


def _path(path: str) -> str:
    if not path.strip() or "\0" in path:
        raise ValueError(f"must be a file's path, not {path!r}.")
    return path


def _code_name(use: Any) -> Any:
    if use is None or isinstance(use, str):
        return use
    return (use if isinstance(use, type) else type(use)).__name__


Text = Annotated[str, BeforeValidator(_text)]
Eta = Annotated[float, AfterValidator(_noise_rate)]
Size = Annotated[int, Field(ge=1, le=limits.MAX_M)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]


class Ladder(StrictModel):
    """Values of m in equal ratios."""

    first: Size = Field(alias="from")
    to: Size
    per_doubling: Annotated[int, Field(ge=1, le=1000)] = 1

    def values(self) -> list[int]:
        """From the first, as far as `to` allows."""
        if self.to < self.first:
            raise ValueError(f"`to` must be at least `from`, which is {self.first}.")
        rungs = (round(self.first * 2 ** (k / self.per_doubling)) for k in itertools.count())
        return list(itertools.takewhile(lambda m: m <= self.to, rungs))


def _sizes(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    try:
        return Ladder.model_validate(whole(value)).values()
    except ValidationError as error:
        raise ValueError(explain_validation(error, Ladder)) from None


class GridConfig(StrictModel):
    """The numeric axes."""

    d: Many[Annotated[int, Field(ge=1, le=limits.MAX_D)]] | None = None
    s: Many[Annotated[int, Field(ge=1, le=limits.MAX_S)]] | None = None
    eta: Many[Eta] = [0.0]
    m: Annotated[Many[Size], BeforeValidator(_sizes)] | None = None


class ProblemConfig(StrictModel):
    """The labels whose product makes the problems. A table replaces the first two."""

    target: Many[str] = ["parity"]
    distribution: Many[str] = ["uniform"]
    noise: Many[str] = ["flip"]
    data: Annotated[Text, AfterValidator(_path)] | None = None
    label: Text | None = None
    features: Many[Text] | None = None
    ignore: Annotated[list[Text], BeforeValidator(listed)] = []
    positive: Text | None = None
    one_vs_rest: bool = False
    sheet: Text | None = None
    header: Annotated[Whole, Field(ge=0)] | None = None
    decimal: Literal[".", ","] | None = None


class Exclude(StrictModel):
    """Drops the cells that match on every key given."""

    problem: Many[str] | None = None
    target: Many[str] | None = None
    distribution: Many[str] | None = None
    noise: Many[str] | None = None
    learner: Many[str] | None = None
    d: Many[int] | None = None
    s: Many[int] | None = None
    eta: Many[Eta] | None = None
    m: Annotated[Many[Size], BeforeValidator(_sizes)] | None = None


def _few_excludes(value: Any) -> Any:
    """They are counted first, as a short ladder can stand for thousands of values."""
    tables, rungs = listed(value), 0.0
    if len(tables) > limits.MAX_EXCLUDES:
        raise ValueError(f"has {len(tables):,} tables; the limit is {limits.MAX_EXCLUDES:,}.")
    for table in tables:
        with contextlib.suppress(ValidationError, KeyError, TypeError):
            ladder = Ladder.model_validate(whole(table["m"]))
            rungs += ladder.per_doubling * abs(math.log2(ladder.to / ladder.first))
    if rungs > limits.MAX_VALUES:
        raise ValueError(f"its ladders make over {limits.MAX_VALUES:,} values of m, the limit.")
    return tables


class TrialLimits(StrictModel):
    """How a trial is executed. None of it affects a result."""

    timeout: Seconds | None = None
    threads: Annotated[Whole, Field(ge=1, le=1024)] | None = None
    memory: Bytes | None = None


class Variant(StrictModel):
    """A `[learner.NAME]` table, or one of another kind. Its other keys are parameters."""

    model_config = ConfigDict(extra="allow")

    #: A name, or for a learner an estimator or its class.
    use: Annotated[Any, PlainSerializer(_code_name)] = None
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    from_trial: Annotated[list[str], BeforeValidator(listed)] = []
    run: TrialLimits = TrialLimits()

    def n_entries(self) -> int:
        """The number of entries that its sweep makes."""
        return math.prod(len(values) for values in self.sweep.values())


class Spec(StrictModel):
    """A spec, checked key by key."""

    name: Annotated[str, AfterValidator(study_name)]
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0
    trials: Annotated[Whole, Field(ge=1)] | None = None
    learners: Many[str]
    timeout: Seconds | None = None
    shard: Annotated[bool | Literal["auto"], BeforeValidator(_shard)] = "auto"
    trace: bool = False
    metrics: Annotated[
        list[str], Field(max_length=limits.MAX_METRICS), BeforeValidator(listed)
    ] = []
    problem: ProblemConfig = ProblemConfig()
    grid: GridConfig = GridConfig()
    test: Annotated[ErrorMeter, BeforeValidator(whole)] = ErrorMeter()
    search: AdaptiveSearchConfig | None = None
    exclude: Annotated[list[Exclude], BeforeValidator(_few_excludes)] = []
    learner: dict[str, Variant] = {}
    target: dict[str, Variant] = {}
    distribution: dict[str, Variant] = {}
    noise: dict[str, Variant] = {}

    _folder: Path = PrivateAttr(Path())

    @property
    def folder(self) -> Path:
        """What a relative path in it starts from."""
        return self._folder


def read_spec(source: SpecLike) -> Spec:
    """Read a TOML file, or take a dict of the same shape."""
    if isinstance(source, Mapping):
        data = {"name": "study", **source}
    else:
        data = {"name": Path(source).stem, **read_toml(Path(source), "spec")}
    data = _label_objects(to_json_value(data, whole=False, strict=False))
    _check_data_keys(data)
    try:
        spec = Spec.model_validate(data)
    except ValidationError as error:
        raise InputError(explain_validation(error, Spec)) from None
    spec._folder = Path() if isinstance(source, Mapping) else Path(source).parent
    for key in ("d", "s"):
        if spec.problem.data is None and getattr(spec.grid, key) is None:
            raise InputError(f"The key 'grid.{key}' is missing.")
    _check_design(spec)
    return spec


def _label_objects(data: dict[str, Any]) -> dict[str, Any]:
    """Give each estimator that stands alone a table. In `learners` its class's name labels it."""
    given, tables = data.get("learners"), data.get("learner", {})
    if not isinstance(tables, dict):
        return data
    tables = {key: {"use": item} if hasattr(item, "fit") else item for key, item in tables.items()}
    learners = given if isinstance(given, list) else [given]
    taken = {name.strip().casefold() for name in (*learners, *tables) if isinstance(name, str)}
    for place, learner in enumerate(learners):
        if hasattr(learner, "fit"):
            learners[place] = label = _code_name(learner)
            if label.casefold() in taken:
                raise InputError(
                    f"Two learners would be labelled {label!r}. List a label in place of each"
                    ' object, and define it by "learner": {LABEL: estimator}.'
                )
            taken.add(label.casefold())
            tables[label], data = {"use": learner}, data | {"learners": learners}
    return data | {"learner": tables} if tables else data


def _check_data_keys(data: Mapping[str, Any]) -> None:
    """Refuse the keys that only a table has a use for, or else those that it has none for."""
    problem, grid = (data.get(key) for key in ("problem", "grid"))
    if not isinstance(problem, dict):
        return
    if problem.get("data") is None:
        for key in problem.keys() & ProblemConfig.model_fields.keys() - {*PROBLEM_KINDS, "data"}:
            raise InputError(f"problem.{key} is about a table. Give problem.data, or remove it.")
        return
    unused = [f"problem.{key}" for key in ("target", "distribution") if key in problem]
    unused += [f"grid.{key}" for key in ("d", "s") if isinstance(grid, dict) and key in grid]
    unused += [f"[{key}]" for key in ("target", "distribution", "test") if key in data]
    if unused:
        raise InputError(
            "With problem.data the table gives the points, their labels, d and the rows to test"
            f" on, and s is 0. Remove {', '.join(unused)}."
        )


def _check_design(spec: Spec) -> None:
    """A spec has either `trials` and `grid.m`, or a search."""
    for key, value in ("trials", spec.trials), ("grid.m", spec.grid.m):
        if spec.search is None and value is None:
            raise InputError(f"The key {key!r} is missing. Give it, or a [search] table.")
        if spec.search is not None and value is not None:
            raise InputError(f"[search] chooses `trials` and `grid.m` itself. Remove {key!r}.")
    if spec.search is not None and any(exclude.m for exclude in spec.exclude):
        raise InputError("With [search], an [[exclude]] table cannot name m. Use search.m_max.")
    if spec.search is not None and spec.shard is True:
        raise InputError("[search] runs its trials whole. Remove `shard`.")


def read_toml(path: Path, what: str) -> dict[str, Any]:
    """The keys of a user's file."""
    data = read_limited(path, what, limits.MAX_BYTES)
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires. Save it so.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
