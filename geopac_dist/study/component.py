"""The components of a trial, as plain data. Nothing here imports the code that they name."""

import enum
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from geopac_dist._text import nested_texts
from geopac_dist.plugins.loading import is_import_path
from geopac_dist.study.keys import ProblemLabel

Kind: TypeAlias = Literal["learner", "target", "distribution", "noise", "test", "metric"]

#: The kinds whose labels make a `ProblemLabel`.
PROBLEM_KINDS: tuple[Kind, ...] = ("target", "distribution", "noise")

#: The kinds on which a trial's result depends. The `[test]` table is one, and a metric is not.
KINDS: tuple[Kind, ...] = ("learner", *PROBLEM_KINDS, "test")

#: The `use`, and the label, of the target and of the distribution in the study of a table.
TABLE_TARGET = "table"
TABLE_DISTRIBUTION = "rows"

#: What the stored `use` of an estimator object starts with. No module has this name.
OBJECT_PREFIX = "(object):"

#: A component's kind and its label, by which a study knows it.
ComponentKey: TypeAlias = tuple[Kind, str]

#: The key of the `[test]` table.
TEST_KEY: ComponentKey = ("test", "test")


class Origin(enum.Enum):
    """Where a component's code or data comes from."""

    BUILT_IN = enum.auto()
    IMPORTED = enum.auto()  #: A user's code, named as "package.module:name".
    OBJECT = enum.auto()  #: An estimator object, which only its spec holds.
    TABLE = enum.auto()  #: A table's rows, in place of a target or a distribution.


@dataclass(frozen=True)
class Component:
    """A learner, a target, a distribution, a noise model, the `[test]` table or a metric."""

    use: str  #: The name of its code.
    params: Mapping[str, Any] = field(default_factory=dict)  #: Without built-in defaults.
    from_trial: tuple[str, ...] = ()  #: The parameters that are given a trial's coordinates.
    #: The versions of its code whose rows count, oldest first. Rows of any other are superseded.
    versions: tuple[str, ...] = ()
    swept: Mapping[str, Any] = field(default_factory=dict)  #: The parameters that a `sweep` set.
    #: For a table: the signs that its errors may flatter. They are no part of its identity.
    signs: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Component":
        """Read what `to_json` returns."""
        from_trial, versions = tuple(data["from_trial"]), tuple(data["versions"])
        signs = data.get("signs", {})
        return cls(data["use"], data["params"], from_trial, versions, data["swept"], signs)

    def to_json(self) -> dict[str, Any]:
        """Return the form that is stored."""
        stored = self.definition() | {"versions": list(self.versions), "swept": dict(self.swept)}
        return stored | {"signs": dict(self.signs)} if self.signs else stored

    def definition(self) -> dict[str, Any]:
        """Return what its label stands for. Seeds are hashes of this, so it must never change."""
        return {"use": self.use, "params": dict(self.params), "from_trial": list(self.from_trial)}

    @property
    def origin(self) -> Origin:
        """Where its code or data comes from."""
        if self.use.startswith(OBJECT_PREFIX):
            return Origin.OBJECT
        if is_import_path(self.use):
            return Origin.IMPORTED
        if self.use in (TABLE_TARGET, TABLE_DISTRIBUTION):
            return Origin.TABLE
        return Origin.BUILT_IN

    @property
    def is_self_contained(self) -> bool:
        """Whether it can be run from an archive alone, and with no code of a user's."""
        names_code = any(map(is_import_path, nested_texts(self.params)))
        return self.origin is Origin.BUILT_IN and not names_code

    @property
    def code_names(self) -> tuple[str, ...]:
        """The names of all its code: `use`, and a user's own base class for the greedy cover."""
        base = self.params.get("base")
        if self.use == "greedy" and isinstance(base, str) and is_import_path(base):
            return self.use, base
        return (self.use,)

    @property
    def version(self) -> str:
        """The newest version of its code."""
        return self.versions[-1]

    def with_versions(self, *versions: str) -> "Component":
        """Return the component with these versions in place of its own."""
        return replace(self, versions=versions)

    def differences(self, new: "Component") -> list[str]:
        """Return, in words, each way in which the definition of `new` differs from this one."""
        before, after = self._settings(), new._settings()
        return [
            f"{key} was {before.get(key, 'the default')}, now {after.get(key, 'the default')}"
            for key in sorted(before.keys() | after.keys())
            if before.get(key) != after.get(key)
        ]

    def _settings(self) -> dict[str, str]:
        settings = {"use": self.use, "from_trial": self.from_trial, **self.params}
        return {key: json.dumps(value, sort_keys=True) for key, value in settings.items()}


def problem_keys(problem: str) -> list[ComponentKey]:
    """Return the keys of a problem's target, distribution and noise model."""
    return list(zip(PROBLEM_KINDS, ProblemLabel.parse(problem), strict=True))


def component_keys(problem: str, learner: str) -> list[ComponentKey]:
    """Return the keys of a trial's five components, in the order of `KINDS`."""
    return [("learner", learner), *problem_keys(problem), TEST_KEY]


def describe_label(key: ComponentKey) -> str:
    """Return a component's kind and label as messages show them."""
    kind, label = key
    return "[test]" if kind == "test" else f"{kind} {label!r}"


def base_label(label: str) -> str:
    """Return a label without the values that a `sweep` has added to it in brackets."""
    return label.partition("[")[0]


def digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()
