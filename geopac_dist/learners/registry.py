"""The names by which users ask for learners."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from geopac_dist.errors import InputError, suggestion
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.builtin import BUILT_IN
from geopac_dist.plugins.loading import (
    entry_points,
    import_object,
    is_import_path,
    resolve_entry_point,
)

_BASELINES = ("boosting", "forest", "knn", "mlp", "svm")


class _Registry(Mapping[str, type[Any]]):
    """The baselines are imported when one is asked for, which would else slow every start."""

    def __getitem__(self, name: str) -> type[Any]:
        if name in _BASELINES:
            from geopac_dist.learners.baselines import classifiers as baselines

            return baselines.LEARNERS[name]
        return BUILT_IN[name]

    def __contains__(self, name: object) -> bool:
        return name in BUILT_IN or name in _BASELINES

    def __iter__(self) -> Iterator[str]:
        return iter([*BUILT_IN, *_BASELINES])

    def __len__(self) -> int:
        return len(BUILT_IN) + len(_BASELINES)


LEARNERS = _Registry()


def make_learner(name: str, **params: Any) -> Any:
    """An unfitted scikit-learn classifier.

    Parameters
    ----------
    name : str
        A name that `geopac list` shows, in any letter case, or "package.module:Class".
    **params
        The learner's parameters.

    Examples
    --------
    >>> make_learner("greedy", work_limit=1e9)
    GreedyCover(work_limit=1000000000.0)
    """
    return construct(name, params)


def construct(name: str, params: Mapping[str, Any]) -> Any:
    """`make_learner`, for parameters of any name."""
    learner = instance_of(learner_class(name), name, params)
    try:
        ours = name.strip().casefold() in LEARNERS or isinstance(learner, PartitionClassifier)
        if ours and hasattr(learner, "check_params"):
            learner.check_params()
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
    return learner


def instance_of(cls: type[Any], name: str, params: Mapping[str, Any]) -> Any:
    """An instance of any class that a spec calls `name`."""
    parameters = inspect.signature(cls).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in params.keys() - parameters.keys():
            raise InputError(f"{name} has no parameter {key!r}. {suggestion(key, parameters)}")
    try:
        return cls(**params)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
    except Exception as error:  # A user's class may raise anything.
        raise InputError(f"{name} raised {type(error).__name__}: {error}") from error


def full_name(kind: str, name: str, built_in: Collection[str]) -> str:
    """A built-in name in lower case, or else "package.module:Class"."""
    key = name.strip().casefold()
    if is_import_path(name) or key in built_in:
        return name.strip() if is_import_path(name) else key
    installed = entry_points(kind)
    if key not in installed:
        mend = suggestion(name, [*built_in, *installed])
        raise InputError(f"There is no {kind} {name!r}. {mend}")
    return resolve_entry_point(kind, key, installed[key], built_in)


def learner_class(name: str) -> type[Any]:
    """The class that a registered name, or "package.module:Class", stands for."""
    name = full_name("learner", name, LEARNERS)
    if not is_import_path(name):
        return LEARNERS[name]
    cls = import_object(name)
    if not (inspect.isclass(cls) and hasattr(cls, "fit") and hasattr(cls, "predict")):
        raise InputError(f"{name!r} is not a classifier: it must be a class with fit and predict.")
    return cls
