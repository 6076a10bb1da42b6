"""What the package imports, against what `pyproject.toml` declares."""

import ast
import functools
import re
import sys
import tomllib
from importlib.metadata import distributions

from packaging.requirements import Requirement

from tests.support.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]

#: The paths that may also import what an extra brings.
EXTRA_OF = {
    "geopac_dist/cli/serve_submit.py": "service",
    "geopac_dist/engine/clusters/": "cluster",
    "geopac_dist/service/": "service",
}


def imported_libraries(file):
    modules = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.append(node.module)
    return {name.partition(".")[0] for name in modules} - {"geopac_dist", *sys.stdlib_module_names}


@functools.cache
def libraries_of(requirement):
    """Return the names at the top of what a requirement has installed."""
    found = distributions(name=Requirement(requirement).name)
    return {top for each in found for top in re.findall(r"(?m)^\w+", each.read_text("RECORD"))}


def declared_libraries(path):
    extras = [extra for start, extra in EXTRA_OF.items() if path.startswith(start)]
    lines = PROJECT["dependencies"] + [line for extra in extras for line in EXTRAS[extra]]
    return set().union(*map(libraries_of, lines))


def test_the_package_imports_only_what_is_declared():
    undeclared = []
    for file in ROOT.glob("geopac_dist/**/*.py"):
        path = file.relative_to(ROOT).as_posix()
        libraries = imported_libraries(file) - declared_libraries(path)
        undeclared += [f"{path} imports {library}" for library in libraries]
    assert undeclared == []


def test_every_requirement_has_a_lower_bound():
    lines = PROJECT["dependencies"] + [line for extra in EXTRAS.values() for line in extra]
    bounded = {Requirement(line).name for line in lines if ">=" in line}
    assert {Requirement(line).name for line in lines} == bounded
