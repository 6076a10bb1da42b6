"""Measure how many examples learners of geometric concepts need.

The names in `__init__.pyi` are the public API; other submodules are private. Each name is imported
on first use, so that workers and quick commands do not load what they do not need.
"""

import lazy_loader

from geopac_dist import _released_names, errors  # noqa: F401 (`errors` is there from the start)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_released_names.make_importable()
