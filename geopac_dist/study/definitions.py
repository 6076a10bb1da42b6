"""What a label means, as plain data. Nothing here runs or imports the code that it names."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["learner", "target", "distribution", "noise", "test", "metric"]

#: The parts of a trial. The `[test]` table is one, under the label "test". A metric is not.
KINDS: tuple[Kind, ...] = ("learner", "target", "distribution", "noise", "test")

#: The kinds whose labels, joined by "/", make a problem's label.
PROBLEM_KINDS: tuple[Kind, ...] = ("target", "distribution", "noise")

#: The dimensions of the grid.
DIMS = ("problem", "learner", "d", "s", "eta", "m", "trial")

#: The `use`, and the label, of the target and of the distribution in the study of a table.
TABLE, ROWS = "table", "rows"

#: What the `use` of an estimator object starts with. No module has this name.
OBJECT = "(object):"

Name: TypeAlias = tuple[Kind, str]


@dataclass(frozen=True)
class Definition:
    """Some code and its parameters, without those that equal their defaults."""

    use: str
    params: Mapping[str, Any] = field(default_factory=dict)
    from_trial: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Definition":
        """The inverse of `to_json`."""
        return cls(data["use"], data["params"], tuple(data["from_trial"]))

    def to_json(self) -> dict[str, Any]:
        """The form that is stored and hashed."""
        return {"use": self.use, "params": dict(self.params), "from_trial": list(self.from_trial)}

    @property
    def is_object(self) -> bool:
        """Whether it describes an estimator object, which only its spec can supply."""
        return self.use.startswith(OBJECT)

    @property
    def code(self) -> tuple[str, ...]:
        """The names of all its code: `use`, and a user's own base class for the greedy cover."""
        base = self.params.get("base")
        own_base = self.use == "greedy" and isinstance(base, str) and ":" in base
        return (self.use, str(base)) if own_base else (self.use,)

    def differences(self, new: "Definition") -> list[str]:
        """What would have to change to make this definition into `new`, in words."""
        before, after = self._settings(), new._settings()
        return [
            f"{key} was {before.get(key, 'the default')}, now {after.get(key, 'the default')}"
            for key in sorted(before.keys() | after.keys())
            if before.get(key) != after.get(key)
        ]

    def _settings(self) -> dict[str, str]:
        settings = {"use": self.use, "from_trial": self.from_trial, **self.params}
        return {key: json.dumps(value, sort_keys=True) for key, value in settings.items()}


def names_of(problem: str, learner: str) -> tuple[Name, ...]:
    """The five labels behind a cell, in the order of `KINDS`."""
    return tuple(zip(KINDS, (learner, *problem.split("/"), "test"), strict=True))


def family(label: str) -> str:
    """The label of the table whose `sweep` made this entry, or else the label itself."""
    return label.partition("[")[0]


def digest(value: Any) -> str:
    """The SHA-256 of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()
