"""The names by which users ask for learners."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from geopac_dist.errors import InputError, suggestion
from geopac_dist.learners.base import HalfspaceClassifier
from geopac_dist.learners.builtin import BUILT_IN
from geopac_dist.learners.imports import imported

_BASELINES = ("boosting", "forest", "knn", "mlp", "svm")


class _Registry(Mapping[str, type[Any]]):
    """The baselines are imported when one is asked for, which would else slow every start."""

    def __getitem__(self, name: str) -> type[Any]:
        if name in _BASELINES:
            from geopac_dist.learners import baselines

            return baselines.LEARNERS[name]
        return BUILT_IN[name]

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
    cls = learner_class(name)
    parameters = inspect.signature(cls).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in params.keys() - parameters.keys():
            raise InputError(f"{name} has no parameter {key!r}. {suggestion(key, parameters)}")
    try:
        learner = cls(**params)
        ours = ":" not in name or isinstance(learner, HalfspaceClassifier)
        if ours and hasattr(learner, "check_params"):
            learner.check_params()
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
    return learner


def learner_class(name: str) -> type[Any]:
    """The class that a registered name, or "package.module:Class", stands for."""
    if ":" not in name:
        key = name.strip().casefold()
        if key not in LEARNERS:
            raise InputError(f"There is no learner {name!r}. {suggestion(name, LEARNERS)}")
        return LEARNERS[key]
    cls = imported(name)
    if not (inspect.isclass(cls) and hasattr(cls, "fit") and hasattr(cls, "predict")):
        raise InputError(f"{name!r} is not a classifier: it must be a class with fit and predict.")
    return cls
