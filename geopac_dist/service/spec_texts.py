"""The TOML that the editor starts from: a ready workflow, a run's spec, or a study's."""

import contextlib
import functools
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geopac_dist.archive.results import Results
from geopac_dist.archive.study_spec import file_name, study_spec
from geopac_dist.errors import InputError
from geopac_dist.service.admission import refuse_code
from geopac_dist.study.spec.schema import read_spec
from geopac_dist.study.spec.writing import spec_to_toml

_PACKAGE = Path(__file__).parents[1]


@functools.cache
def workflows() -> dict[str, str]:
    """Return each ready workflow that names no code, with its name in it, the quickstart first."""
    # A wheel has them inside the package, and a clone beside it.
    paths = [*_PACKAGE.glob("workflows/*.toml")] or [*_PACKAGE.parent.glob("workflows/*.toml")]
    texts = {}
    for path in sorted(paths, key=lambda path: (path.stem != "quickstart", path.stem)):
        text = _named(path.read_text(encoding="utf-8"), path.stem)
        with contextlib.suppress(InputError):
            refuse_code(read_spec(tomllib.loads(text)))
            texts[path.stem] = text
    return texts


def toml_of_run(keys: Mapping[str, Any], typed: str | None) -> str:
    """Return a run's spec as it was typed, if that says the same as its keys."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        if typed and tomllib.loads(text := _named(typed, keys["name"])) == keys:
            return text
    try:
        return spec_to_toml(keys)
    except (AttributeError, TypeError):  # Whoever can write to the archive can write any record.
        return json.dumps(keys, indent=2)


def toml_of_study(results: Results, tables: Path | None) -> str:
    """Return a study's spec. It names a table as a submission must, within the folder `tables`."""

    def table_name(path: str) -> str:
        if tables and Path(path).is_relative_to(tables):
            return str(Path(path).relative_to(tables))
        return file_name(path)

    return study_spec(results, table_name)


def _named(text: str, name: str) -> str:
    return text if "name" in tomllib.loads(text) else spec_to_toml({"name": name}) + text
