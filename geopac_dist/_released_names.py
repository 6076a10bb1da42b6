"""Where classes and functions were when they were released, for those that have since moved.

Two things that users store hold these paths. A pickle of a fitted learner names the module of each
class in it. The version of an estimator object, such as a Pipeline that holds one of our learners,
is a hash that includes them, so a changed path would make its stored rows stale.

Add a line to `_MOVED` whenever a public name, or a class that a fitted learner holds, is moved or
renamed. If its released module still exists, that module must also export it under its old name.
"""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PREFIX = "geopac_dist."

#: From each released "module:name" to today's. Both leave out the package's name.
_MOVED = {
    "analysis.comparison:compare_learners": "estimates.comparison:compare_learners",
    "analysis.complexity:sample_complexity": "estimates.complexity:sample_complexity",
    "analysis.replay:replay": "engine.replay:replay",
    "analysis.report:report": "reports.html:report",
    "analysis.scaling:fit_scaling": "estimates.scaling:fit_scaling",
    "engine.fits:fit_sharded": "engine.sharding.fit:fit_sharded",
    "engine.runs:run": "engine.run:run",
    "learners.base:HalfspaceClassifier": "learners.base:PartitionClassifier",
    "learners.baselines:Boosting": "learners.baselines.classifiers:Boosting",
    "learners.baselines:Forest": "learners.baselines.classifiers:Forest",
    "learners.baselines:NearestNeighbours": "learners.baselines.classifiers:NearestNeighbours",
    "learners.baselines:NeuralNetwork": "learners.baselines.classifiers:NeuralNetwork",
    "learners.baselines:SupportVectors": "learners.baselines.classifiers:SupportVectors",
    "learners.bases:ConceptLabels": "learners.greedy.base_classes:ConceptLabels",
    "learners.greedy:GreedyCover": "learners.greedy.learner:GreedyCover",
    "learners.heavy_lines:ThickLine": "learners.subdivision.heavy_lines:ThickLine",
    "learners.noisy_oracle:NoisyOracle": "learners.sq.noisy_oracle:NoisyOracle",
    "learners.quartering:Trees": "learners.subdivision.quartering:Trees",
    "learners.refined:RefinedCover": "learners.refined.learner:RefinedCover",
    "learners.sq:StatisticalQueryCover": "learners.sq.learner:StatisticalQueryCover",
    "learners.subdivision:RegionLabels": "learners.subdivision.learner:RegionLabels",
    "learners.subdivision:Regions": "learners.subdivision.learner:Regions",
    "learners.subdivision:Subdivision": "learners.subdivision.learner:Subdivision",
    "learners.tuned:Scaling": "learners.baselines.tuned:Scaling",
    "learners.tuned:TunedClassifier": "learners.baselines.tuned:TunedClassifier",
    "problems.rows:NoTarget": "tables.source:NoTarget",
    "study.conformance:check_plugin": "plugins.conformance:check_plugin",
}

#: From each released module to today's, where it moved whole and was itself public.
_MOVED_MODULES = {"analysis.plots": "reports.plots"}

_RELEASED = {current: released for released, current in _MOVED.items()}
_RELEASED_MODULES = {current: released for released, current in _MOVED_MODULES.items()}


def released_module(module: str) -> str:
    """Return the name under which a module was released."""
    released = _RELEASED_MODULES.get(module.removeprefix(_PREFIX))
    return _PREFIX + released if released and module.startswith(_PREFIX) else module


def released_path(module: str, qualname: str) -> tuple[str, str]:
    """Return the module and the qualified name under which a class or a function was released.

    >>> released_path("geopac_dist.learners.base", "PartitionClassifier.fit")
    ('geopac_dist.learners.base', 'HalfspaceClassifier.fit')
    """
    name, dot, member = qualname.partition(".")
    released = _RELEASED.get(f"{module.removeprefix(_PREFIX)}:{name}")
    if released is None or not module.startswith(_PREFIX):
        return released_module(module), qualname
    module, name = released.split(":")
    return _PREFIX + module, name + dot + member


class _ReleasedModules(MetaPathFinder, Loader):
    """Imports a stand-in for each released module that is gone, whose names lead to today's."""

    def find_spec(self, fullname: str, *_: object) -> ModuleSpec | None:
        paths = (_PREFIX + released for released in (*_MOVED, *_MOVED_MODULES))
        starts = (f"{fullname}:", f"{fullname}.")
        if any(f"{path}:".startswith(starts) for path in paths):
            return ModuleSpec(fullname, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        released = module.__name__.removeprefix(_PREFIX)

        def look_up(name: str) -> Any:
            if released in _MOVED_MODULES:
                home = _MOVED_MODULES[released]
            elif f"{released}:{name}" in _MOVED:
                home, name = _MOVED[f"{released}:{name}"].split(":")
            else:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return getattr(importlib.import_module(_PREFIX + home), name)

        vars(module)["__getattr__"] = look_up


def make_importable() -> None:
    """Let pickles import the released modules. Python asks this finder only after its own."""
    sys.meta_path.append(_ReleasedModules())
