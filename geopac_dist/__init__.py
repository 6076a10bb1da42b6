"""Measure how many examples learners of geometric concepts need.

The names in `__all__` are the public API; other submodules are private. Each name is imported
on first use, so that workers and quick commands do not load what they do not need.
"""

import importlib
from typing import TYPE_CHECKING, Any

from geopac_dist._version import __version__
from geopac_dist.errors import NotApplicableError

if TYPE_CHECKING:
    from geopac_dist import theory
    from geopac_dist.analysis import plots
    from geopac_dist.analysis.comparison import compare_learners
    from geopac_dist.analysis.complexity import sample_complexity
    from geopac_dist.analysis.replay import replay
    from geopac_dist.analysis.report import report
    from geopac_dist.analysis.scaling import fit_scaling
    from geopac_dist.archive.studies import open_results
    from geopac_dist.engine.fits import fit_sharded
    from geopac_dist.engine.runs import run
    from geopac_dist.learners.closure.algorithm import ClosureClassifier
    from geopac_dist.learners.noisy_oracle import NoisyOracle
    from geopac_dist.learners.pac import BudgetError, pac_learn
    from geopac_dist.learners.registry import make_learner
    from geopac_dist.study.conformance import check_plugin

__all__ = [
    "BudgetError",
    "ClosureClassifier",
    "NoisyOracle",
    "NotApplicableError",
    "__version__",
    "check_plugin",
    "compare_learners",
    "fit_scaling",
    "fit_sharded",
    "make_learner",
    "open_results",
    "pac_learn",
    "plots",
    "replay",
    "report",
    "run",
    "sample_complexity",
    "theory",
]

_HOMES = {
    "BudgetError": "learners.pac",
    "ClosureClassifier": "learners.closure.algorithm",
    "NoisyOracle": "learners.noisy_oracle",
    "check_plugin": "study.conformance",
    "compare_learners": "analysis.comparison",
    "fit_scaling": "analysis.scaling",
    "fit_sharded": "engine.fits",
    "make_learner": "learners.registry",
    "open_results": "archive.studies",
    "pac_learn": "learners.pac",
    "replay": "analysis.replay",
    "report": "analysis.report",
    "run": "engine.runs",
    "sample_complexity": "analysis.complexity",
}

_MODULES = {"plots": "analysis.plots", "theory": "theory"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
