"""Plots, the HTML report and printed tables.

The folder's name is plural because `geopac_dist.report` is a public function.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["plots"])
