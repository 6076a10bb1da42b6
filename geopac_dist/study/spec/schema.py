"""The keys of a spec, and reading one. Each field's `#:` comment is its entry in the manual."""

import contextlib
import itertools
import math
import os
import re
import reprlib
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
    WithJsonSchema,
)

from geopac_dist._files import from_system_name, read_limited
from geopac_dist.errors import InputError
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.study import limits
from geopac_dist.study.component import PROBLEM_KINDS
from geopac_dist.study.spec.advice import missing_key, on_percentage
from geopac_dist.study.spec.fields import Bytes, Many, StrictModel, Whole, as_list, whole_as_int
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from geopac_dist.study.spec.syntax import parse_toml
from geopac_dist.study.spec.values import explain_validation, to_json_value

SpecLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

#: What a stored spec has for `problem.data` in place of a DataFrame.
IN_MEMORY = "(a DataFrame)"


def round_eta(eta: float) -> float:
    """Return a noise rate as it lies on the axis, so that 0.1 + 0.2 is 0.3."""
    return round(float(eta), 12) + 0.0


def _check_eta(eta: float) -> float:
    if not 0 <= round_eta(eta) < 0.5:
        advice = on_percentage(eta, 50) or "It is the chance that a label is wrong, such as 0.1."
        raise ValueError(f"must be at least 0 and under 0.5, not {eta}. {advice}")
    return round_eta(eta)


def _check_shard(value: Any) -> Any:
    choice = value.strip().casefold() if isinstance(value, str) else value
    if choice != "auto" and not isinstance(choice, bool):
        raise ValueError(f'must be true, false or "auto", not {value!r}.')
    return choice


def study_name(name: str) -> str:
    """Return the name of a study's folder. Raise ValueError if no study may have it."""
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w(?:[\w .+=,()-]{0,98}[\w)])?", name) or len(name.encode()) > 200:
        raise ValueError(
            f"{name!r} cannot be a folder's name. Set `name` to at most 100 letters, digits, spaces"
            " and _ . - + = , ( ), starting and ending with a letter or a digit."
        )
    return name


def _as_text(value: Any) -> Any:
    """Return a path, or a number or a truth value that names a column or a class, as text."""
    if isinstance(value, os.PathLike):
        return os.path.join(os.curdir, value)  # noqa: PTH118  With ./ it cannot be sklearn/iris.
    return str(value).lower() if isinstance(value, int | float) else value


def _check_data(data: Any) -> Any:
    data = _as_text(data)
    if data is None or (isinstance(data, str) and data.strip() and "\0" not in data):
        return data
    import pandas as pd

    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"must be a file's path or a pandas DataFrame, not {reprlib.repr(data)}.")
    return data


def _data_name(data: Any) -> Any:
    """Return what a stored spec says of its table, which is never any of its rows."""
    return data if data is None or isinstance(data, str) else IN_MEMORY


def _code_name(use: Any) -> Any:
    if use is None or isinstance(use, str):
        return use
    return (use if isinstance(use, type) else type(use)).__name__


Text = Annotated[str, BeforeValidator(_as_text)]
Eta = Annotated[float, AfterValidator(_check_eta)]
SampleSize = Annotated[int, Field(ge=1, le=limits.MAX_M)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]


class Ladder(StrictModel):
    """Values of m in equal ratios: round(from * 2^(k / per_doubling)) for k = 0, 1, ..."""

    first: SampleSize = Field(alias="from")  #: The first rung.
    to: SampleSize  #: The m that no rung exceeds.
    per_doubling: Annotated[int, Field(ge=1, le=1000)] = 1  #: Rungs for each doubling of m.

    def values(self) -> list[int]:
        """Return the rungs, from the first as far as `to` allows."""
        if self.to < self.first:
            raise ValueError(f"`to` must be at least `from`, which is {self.first}.")
        rungs = (round(self.first * 2 ** (k / self.per_doubling)) for k in itertools.count())
        return list(itertools.takewhile(lambda m: m <= self.to, rungs))


def _expand_ladder(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    try:
        return Ladder.model_validate(whole_as_int(value)).values()
    except ValidationError as error:
        raise ValueError(explain_validation(error, Ladder)) from None


SampleSizes = Annotated[Many[SampleSize], BeforeValidator(_expand_ladder)]


class GridConfig(StrictModel):
    """The numeric axes."""

    d: Many[Annotated[int, Field(ge=1, le=limits.MAX_D)]] | None = None  #: The dimension.
    s: Many[Annotated[int, Field(ge=1, le=limits.MAX_S)]] | None = None  #: The target's size.
    eta: Many[Eta] = [0.0]  #: The noise rate, from 0 to under 0.5. It is rounded to 12 decimals.
    m: SampleSizes | None = None  #: The sample size. A ladder can stand for the list.


class ProblemConfig(StrictModel):
    """The labels whose product makes the problems. `data` replaces the target and distribution."""

    target: Many[str] = ["parity"]  #: Targets, or labels of their variants.
    distribution: Many[str] = ["uniform"]  #: Distributions, or labels of their variants.
    noise: Many[str] = ["flip"]  #: Noise models, or labels of their variants.
    #: A table to draw the examples from: a path relative to the spec, "sklearn/NAME", or in a dict
    #: a pandas DataFrame.
    data: Annotated[
        Any,
        AfterValidator(_check_data),
        PlainSerializer(_data_name),
        WithJsonSchema({"type": "string"}),
    ] = None
    label: Text | None = None  #: The table's column of classes, by name or by number from 1.
    #: The columns to use, at most 1,000. By default, all others.
    features: Many[Text] | None = None
    ignore: Annotated[list[Text], BeforeValidator(as_list)] = []  #: The columns to leave out.
    positive: Text | None = None  #: The positive class. By default, the greater of the two.
    one_vs_rest: bool = False  #: Whether every class but `positive` counts as negative.
    multiclass: bool = False  #: Whether more than two classes are kept apart.
    #: The columns that hold categories, or "auto" for those that hold text.
    categorical: Annotated[list[Text], BeforeValidator(as_list)] = []
    #: Whether to fill the cells that have no value, or to leave out their rows.
    missing: Literal["impute", "drop"] | None = None
    groups: Text | None = None  #: The column of subjects. No split parts the rows of one.
    sheet: Text | None = None  #: The sheet to read, if a workbook has several.
    header: Annotated[Whole, Field(ge=0)] | None = None  #: The header's row, or 0 if there is none.
    decimal: Literal[".", ","] | None = None  #: The table's decimal mark.
    #: The encoding of the table's text, such as "shift_jis", if it is not UTF-8.
    encoding: str | None = None


class Exclude(StrictModel):
    """A rule that drops the cells which match on every key that it gives."""

    problem: Many[str] | None = None  #: Whole problems, such as "parity/uniform/flip".
    target: Many[str] | None = None  #: Labels of targets.
    distribution: Many[str] | None = None  #: Labels of distributions.
    noise: Many[str] | None = None  #: Labels of noise models.
    learner: Many[str] | None = None  #: Labels of learners.
    d: Many[int] | None = None  #: Dimensions.
    s: Many[int] | None = None  #: Sizes of the target.
    eta: Many[Eta] | None = None  #: Noise rates.
    m: SampleSizes | None = None  #: Sample sizes, or a ladder of them.


def _limit_excludes(value: Any) -> Any:
    """Refuse too many tables or rungs before any ladder is expanded into thousands of values."""
    tables = as_list(value)
    if len(tables) > limits.MAX_EXCLUDES:
        raise ValueError(f"has {len(tables):,} tables; the limit is {limits.MAX_EXCLUDES:,}.")
    rungs = 0.0
    for table in tables:
        with contextlib.suppress(ValidationError, KeyError, TypeError):
            ladder = Ladder.model_validate(whole_as_int(table["m"]))
            rungs += ladder.per_doubling * abs(math.log2(ladder.to / ladder.first))
    if rungs > limits.MAX_VALUES:
        raise ValueError(f"its ladders make over {limits.MAX_VALUES:,} values of m, the limit.")
    return tables


class TrialLimits(StrictModel):
    """The limits within which a trial is executed. None of them affects a result."""

    timeout: Seconds | None = None  #: Seconds for one trial, in place of the spec's `timeout`.
    #: Native threads for one trial. By default it has one.
    threads: Annotated[Whole, Field(ge=1, le=1024)] | None = None
    memory: Bytes | None = None  #: The resident size of its processes: bytes, or text like "8GB".


class Variant(StrictModel):
    """A `[learner.NAME]` table, or one of another kind. Its other keys are parameters."""

    model_config = ConfigDict(extra="allow")

    #: A registered name, "package.module:Class", or an estimator object. By default, NAME.
    use: Annotated[Any, PlainSerializer(_code_name)] = None
    #: Lists of parameters' values. Each combination makes a label of its own.
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    #: Which of d, s, eta and m to pass from the trial, as parameters of those names.
    from_trial: Annotated[list[str], BeforeValidator(as_list)] = []
    run: TrialLimits = TrialLimits()  #: Limits for the trials that use this label.

    def n_entries(self) -> int:
        """Return the number of labels that the sweep makes."""
        return math.prod(len(values) for values in self.sweep.values())


class Spec(StrictModel):
    """A spec, checked key by key."""

    #: The study's folder in the archive. By default the file's stem, or "study" for a dict.
    name: Annotated[str, AfterValidator(study_name)]
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0  #: The seed of all the trials' data.
    trials: Annotated[Whole, Field(ge=1)] | None = None  #: Trials in each cell, numbered from 0.
    learners: Many[str]  #: Learners, or labels of their variants.
    timeout: Seconds | None = None  #: Seconds for one trial, without imports and compilation.
    #: Whether to spread single fits over the workers. "auto" does so where it saves time.
    shard: Annotated[bool | Literal["auto"], BeforeValidator(_check_shard)] = "auto"
    trace: bool = False  #: Whether new rows keep each round of their fit in the journal.
    #: Functions, as "package.module:function", that each give a number for every trial.
    metrics: Annotated[
        list[str], Field(max_length=limits.MAX_METRICS), BeforeValidator(as_list)
    ] = []
    problem: ProblemConfig = ProblemConfig()  #: What is to be learnt.
    grid: GridConfig = GridConfig()  #: The values of d, s, eta and m.
    #: How closely each trial's error is measured.
    test: Annotated[ErrorMeter, BeforeValidator(whole_as_int)] = ErrorMeter()
    search: AdaptiveSearchConfig | None = None  #: An adaptive search for m*.
    exclude: Annotated[list[Exclude], BeforeValidator(_limit_excludes)] = []  #: Cells to drop.
    learner: dict[str, Variant] = {}  #: Variants of learners, by label.
    target: dict[str, Variant] = {}  #: Variants of targets, by label.
    distribution: dict[str, Variant] = {}  #: Variants of distributions, by label.
    noise: dict[str, Variant] = {}  #: Variants of noise models, by label.

    _folder: Path = PrivateAttr(Path())

    @property
    def folder(self) -> Path:
        """The folder from which a relative path in the spec starts."""
        return self._folder


def read_spec(source: SpecLike) -> Spec:
    """Read a TOML file, or take a dict of the same shape."""
    if isinstance(source, Mapping):
        data = {"name": "study", **source}
    else:
        data = {"name": from_system_name(Path(source).stem), **read_toml(Path(source), "spec")}
    data = _label_objects(to_json_value(data, whole=False, strict=False))
    _check_data_keys(data)
    try:
        spec = Spec.model_validate(data)
    except ValidationError as error:
        raise InputError(explain_validation(error, Spec)) from None
    spec._folder = Path() if isinstance(source, Mapping) else Path(source).parent
    for key in ("d", "s"):
        if spec.problem.data is None and getattr(spec.grid, key) is None:
            raise InputError(missing_key(f"grid.{key}"))
    _check_design(spec)
    return spec


def _label_objects(data: dict[str, Any]) -> dict[str, Any]:
    """Wrap each bare estimator in a variant. One in `learners` is labelled by its class's name."""
    given = data.get("learners")
    tables = data.get("learner", {})
    if not isinstance(tables, dict):
        return data
    tables = {key: {"use": item} if hasattr(item, "fit") else item for key, item in tables.items()}
    learners = given if isinstance(given, list) else [given]
    taken = {name.strip().casefold() for name in (*learners, *tables) if isinstance(name, str)}
    for position, learner in enumerate(learners):
        if hasattr(learner, "fit"):
            learners[position] = label = _code_name(learner)
            if label.casefold() in taken:
                raise InputError(
                    f"Two learners would be labelled {label!r}. List a label in position of each"
                    ' object, and define it by "learner": {LABEL: estimator}.'
                )
            taken.add(label.casefold())
            tables[label] = {"use": learner}
            data = data | {"learners": learners}
    return data | {"learner": tables} if tables else data


def _check_data_keys(data: Mapping[str, Any]) -> None:
    """Refuse a table's keys without `problem.data`, and a generated problem's keys with it."""
    problem, grid = (data.get(key) for key in ("problem", "grid"))
    if not isinstance(problem, dict):
        return
    if problem.get("data") is None:
        table_keys = ProblemConfig.model_fields.keys() - {*PROBLEM_KINDS, "data"}
        if key := next((key for key in problem if key in table_keys), None):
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
    """Refuse a spec unless it has either `trials` and `grid.m`, or a search."""
    for key, value in ("trials", spec.trials), ("grid.m", spec.grid.m):
        if spec.search is None and value is None:
            raise InputError(f"{missing_key(key)} Or let a [search] table choose it.")
        if spec.search is not None and value is not None:
            raise InputError(f"[search] chooses `trials` and `grid.m` itself. Remove {key!r}.")
    if spec.search is not None and any(exclude.m for exclude in spec.exclude):
        raise InputError("With [search], an [[exclude]] table cannot name m. Use search.m_max.")
    if spec.search is not None and spec.shard is True:
        raise InputError("[search] runs its trials whole. Remove `shard`.")


def read_toml(path: Path, what: str) -> dict[str, Any]:
    """Return the keys of a user's file. Messages call the file `what`."""
    data = read_limited(path, what, limits.MAX_BYTES)
    try:
        return parse_toml(data.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires. Save it so.") from None
