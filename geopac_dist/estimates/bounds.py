"""The theory's bounds on m*, for the curves of a grid."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.archive.dataset import is_table_study, manifest_of
from geopac_dist.errors import InputError
from geopac_dist.estimates.curves import Curve, map_curves
from geopac_dist.learners.registry import LEARNERS
from geopac_dist.problems.registry import TARGETS
from geopac_dist.study.component import component_keys
from geopac_dist.study.construction import defaults
from geopac_dist.study.keys import DIMS
from geopac_dist.theory import Bound, bound, bounds

#: Bounds that hold for parameters of their own choosing, and not for a learner's defaults.
_FOR_OTHER_PARAMETERS = {"subdivision"}


class BoundFinder:
    """Finds the bounds that have a number at each point of one grid: a curve and a goal."""

    def __init__(self, ds: xr.Dataset) -> None:
        whole = "geopac" in ds.attrs and all(dim in ds.coords for dim in DIMS)
        self._manifest = manifest_of(ds, "The Dataset") if whole else None
        self._fixed = {dim: ds[dim].item() for dim in DIMS if dim in ds.coords and not ds[dim].ndim}
        self._on_table = is_table_study(ds)
        self._vc_dims = map_curves(ds, _vc_dim, "vc_dim") if "vc_dim" in ds else None

    def applying(self, point: Mapping[str, Any]) -> list[Bound]:
        """Return the bounds that cover the learner and the target at a point."""
        if self._manifest is None:
            return []
        point = {**self._fixed, **point}
        learner, target, _, noise, _ = (
            self._manifest.components[name]
            for name in component_keys(point["problem"], point["learner"])
        )
        if target.use not in TARGETS:  # Of a table's or a user's class, nothing is known.
            return []
        # A parameter, such as a work limit, may void a guarantee, and none covers moved points.
        guaranteed = not learner.params and (noise.use != "malicious" or point["eta"] == 0)
        found = bounds(learner=learner.use, target=target.use, **self._setting(point))
        # The lower bound in delta has two forms. The stronger is for learners that never guess.
        steady = learner.use in LEARNERS and "random_state" not in defaults("learner", learner.use)
        stronger = steady and point["eta"] == 0
        other = "lower-confidence-randomised" if stronger else "lower-confidence"
        found = [item for item in found if item.name not in {other, *_FOR_OTHER_PARAMETERS}]
        return [item for item in found if item.value and (guaranteed or item.side == "lower")]

    def named(self, names: Sequence[str], point: Mapping[str, Any]) -> list[Bound]:
        """Return the named bounds whose conditions hold at a point, whatever learner they cover."""
        found = [bound(name, **self._setting({**self._fixed, **point})) for name in names]
        for item in found:
            if not item.explicit or item.quantity != "m":
                cause = f"bounds {item.quantity}" if item.explicit else "is only an order"
                raise InputError(f"{item.name} {cause}, so it is no curve of m. Leave it out.")
        return [item for item in found if item.value]

    def _setting(self, point: Mapping[str, Any]) -> dict[str, Any]:
        setting = {key: point.get(key) for key in ("d", "s", "eta", "eps", "delta")}
        if self._on_table:
            setting["s"] = None
        if self._vc_dims is not None:
            curve = {dim: point[str(dim)] for dim in self._vc_dims.dims}
            setting["vc_dim"] = self._vc_dims.sel(curve).item()
        return setting


def tightest(found: Sequence[Bound], side: str) -> Bound | None:
    """Return the least upper bound or the greatest lower one, of those that have no known fault."""
    sound = [item for item in found if item.side == side and not item.fault]
    best = min if side == "upper" else max
    return best(sound, key=lambda item: item.value or 0, default=None)


def _vc_dim(curve: Curve) -> float:
    known = curve.values[~np.isnan(curve.values)]
    return float(known.max()) if len(known) else math.nan
