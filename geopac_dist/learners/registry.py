"""The names by which users ask for learners."""

import functools
import inspect
import pkgutil
from collections.abc import Collection, Iterator, Mapping
from typing import Any, cast

from geopac_dist.errors import InputError, suggestion
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.plugins.loading import (
    entry_points,
    import_object,
    is_import_path,
    resolve_entry_point,
)

#: Each built-in learner's name, and its "module:Class" in this folder. A line here is all that the
#: commands, the specs and the common tests need.
_BUILT_IN = {
    "annealed": "annealed.learner:AnnealedPlanes",
    "greedy": "greedy.learner:GreedyCover",
    "halfspace": "halfspace:BestHalfspace",
    "parallel-cover": "parallel_cover:ParallelCover",
    "refined": "refined.learner:RefinedCover",
    "reweighted": "reweighted:ReweightedCover",
    "sq": "sq.learner:StatisticalQueryCover",
    "subdivision": "subdivision.learner:Subdivision",
    "union": "union:UnionCover",
    "closure-box": "closure.classes:BoxClosure",
    "closure-hull": "closure.classes:HullClosure",
    "closure-set": "closure.classes:SetClosure",
    "largest-consistent": "closure.largest:LargestConsistent",
    "boosting": "baselines.classifiers:Boosting",
    "forest": "baselines.classifiers:Forest",
    "knn": "baselines.classifiers:NearestNeighbours",
    "mlp": "baselines.classifiers:NeuralNetwork",
    "svm": "baselines.classifiers:SupportVectors",
}


class _LearnerRegistry(Mapping[str, type[Any]]):
    """The classes of the built-in learners, by name."""

    def __getitem__(self, name: str) -> type[Any]:
        return cast(type[Any], pkgutil.resolve_name(f"geopac_dist.learners.{_BUILT_IN[name]}"))

    def __contains__(self, name: object) -> bool:
        return name in _BUILT_IN

    def __iter__(self) -> Iterator[str]:
        return iter(_BUILT_IN)

    def __len__(self) -> int:
        return len(_BUILT_IN)


LEARNERS = _LearnerRegistry()

# Importing a learner registers its kernels, which must happen before `warm_up`. The baselines have
# none, and would slow every start, so they are imported only when one is asked for.
for _name, _path in _BUILT_IN.items():
    if not _path.startswith("baselines."):
        LEARNERS[_name]


def make_learner(name: str, **params: Any) -> Any:
    """Return an unfitted scikit-learn classifier.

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
    return build_learner(name, params)


def build_learner(name: str, params: Mapping[str, Any]) -> Any:
    """Do as `make_learner` does, but allow any parameter, even one that is called `name`."""
    learner = instantiate(learner_class(name), name, params)
    try:
        ours = name.strip().casefold() in LEARNERS or isinstance(learner, PartitionClassifier)
        if ours and hasattr(learner, "check_params"):
            learner.check_params()
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
    return learner


def instantiate(cls: type[Any], name: str, params: Mapping[str, Any]) -> Any:
    """Return `cls(**params)`, or raise InputError. Messages call the class `name`."""
    parameters = _parameters(cast(Any, cls))
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    unknown = next((key for key in params if key not in parameters), None)
    if unknown is not None and not takes_any:
        raise InputError(f"{name} has no parameter {unknown!r}. {suggestion(unknown, parameters)}")
    try:
        return cls(**params)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
    except Exception as error:  # A user's class may raise anything.
        raise InputError(f"{name} raised {type(error).__name__}: {error}") from error


@functools.lru_cache(maxsize=64)
def _parameters(cls: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls).parameters


def resolve_name(kind: str, name: str, built_in: Collection[str]) -> str:
    """Return a built-in name in lower case, or else "package.module:Class"."""
    if is_import_path(name):
        return name.strip()
    key = name.strip().casefold()
    if key in built_in:
        return key
    installed = entry_points(kind)
    if key not in installed:
        raise InputError(
            f"There is no {kind} {name!r}. {suggestion(name, [*built_in, *installed])}"
        )
    return resolve_entry_point(kind, key, installed[key], built_in)


def learner_class(name: str) -> type[Any]:
    """Return the class that a registered name, or "package.module:Class", stands for."""
    name = resolve_name("learner", name, LEARNERS)
    if not is_import_path(name):
        return LEARNERS[name]
    cls = import_object(name)
    if not (inspect.isclass(cls) and hasattr(cls, "fit") and hasattr(cls, "predict")):
        raise InputError(f"{name!r} is not a classifier: it must be a class with fit and predict.")
    return cls
