"""What this process runs, and where. Workers are asked first, so its imports stay light."""

import functools
import getpass
import hashlib
import importlib.metadata
import json
import os
import platform
from pathlib import Path
from typing import NamedTuple

from geopac_dist._version import __version__

#: What to do about a worker with other code.
VERSION_MISMATCH_HINT = (
    "Install the same geopac_dist for the driver, the scheduler and every worker, and restart any"
    " process that has loaded another."
)

_LIBRARIES = ("dask", "distributed", "numba", "numpy", "scikit-learn", "scipy")


@functools.cache
def code_version() -> str:
    """Return the package's version and a hash of its source, as checkouts may share a version."""
    root = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for path in sorted(root.rglob("[!.]*.py")):
        if ".ipynb_checkpoints" not in path.parts:
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"{__version__}+{digest.hexdigest()[:10]}"


class Environment(NamedTuple):
    """Where a process runs, and with which software. It goes into each row's provenance."""

    host: str
    user: str
    software: str  #: JSON, from each package that a result may depend on to its version.


@functools.cache
def this_environment() -> Environment:
    """Return the environment of this process."""
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    versions |= {"geopac_dist": code_version(), "python": platform.python_version()}
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = str(os.getuid())
    return Environment(platform.node(), user, json.dumps(versions, sort_keys=True))
