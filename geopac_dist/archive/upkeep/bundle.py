"""A bundle: one zip that holds a study's folder, with its grid, its spec and a README."""

import hashlib
import importlib.resources
import json
import tempfile
import zipfile
from pathlib import Path

from geopac_dist._version import __version__
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.folder import FolderPath, replacing
from geopac_dist.archive.storage.zipped import CHECKSUMS
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy
from geopac_dist.archive.study_spec import study_spec
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.archive.upkeep.public_copy import copy_for_public
from geopac_dist.errors import InputError
from geopac_dist.study.spec.schema import study_name

#: What a bundle's name ends in.
SUFFIX = ".zip"

_GRID = "grid.zarr"


def write_bundle(
    stored: StoredStudy | StoredSnapshot, path: Path, *, anonymous: bool = False
) -> int:
    """Write a bundle, and return its number of trials. It appears whole, or not at all."""
    try:
        name = study_name(stored.name)
    except ValueError:
        raise InputError(f"{stored.path} has a name that no study may have. Rename it.") from None
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Give a file's name, in a local folder that exists.")
    with replacing(path) as draft, tempfile.TemporaryDirectory() as scratch:
        if isinstance(stored, StoredSnapshot):
            merge(str(stored.path), Path(scratch, "source"))
            stored = StoredStudy(FolderPath(Path(scratch, "source")) / name)
        folder = FolderPath(Path(scratch, "bundle")) / name
        copy_for_public(stored, folder, anonymous=anonymous)
        n_trials = _add_grid_and_texts(folder)
        _zip(folder, draft)
    return n_trials


def _add_grid_and_texts(folder: FolderPath) -> int:
    """Add what a reader without this package needs, and return the number of trials."""
    study = StoredStudy(folder)
    _, snapshot = study.snapshot()
    Path(str(snapshot)).rename(folder.path / _GRID)
    results = study.read()
    attributes = json.loads((folder.path / _GRID / "zarr.json").read_bytes())["attributes"]
    texts = {
        "README.md": _readme(results, attributes["sha256"]),
        "spec.toml": study_spec(results),
        "versions.json": json.dumps(_versions(results), indent=2, sort_keys=True) + "\n",
    }
    for name, text in texts.items():
        (folder / name).create(text.encode("utf-8"))
    return results.n_rows


def _versions(results: Results) -> dict[str, object]:
    labels: dict[str, dict[str, object]] = {}
    for (kind, label), component in results.manifest.components.items():
        labels.setdefault(kind, {})[label] = {"use": component.use, "versions": component.versions}
    return {"exported_with": __version__, "computed_with": results.software, "labels": labels}


def _readme(results: Results, digest: str) -> str:
    versions = {software.get("geopac_dist") for software in results.software}
    template = importlib.resources.files(__package__) / "bundle_readme.md"
    return template.read_text("utf-8").format(
        name=results.manifest.name,
        seed=results.manifest.seed,
        trials=results.n_rows,
        software=" ".join(["geopac_dist", " and ".join(sorted(filter(None, versions)))]).strip(),
        digest=digest,
    )


def _zip(folder: FolderPath, path: Path) -> None:
    files = sorted(file for file in folder.path.rglob("[!.]*") if file.is_file())
    lines = []
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as bundle:
        for file in files:
            name = file.relative_to(folder.path).as_posix()
            with file.open("rb") as opened:
                lines.append(f"{hashlib.file_digest(opened, 'sha256').hexdigest()}  {name}\n")
            file.chmod(0o644)
            is_packed = file.suffix not in (".json", ".md", ".toml")
            method = zipfile.ZIP_STORED if is_packed else zipfile.ZIP_DEFLATED
            bundle.write(file, f"{folder.name}/{name}", method)
        (folder / CHECKSUMS).create("".join(lines).encode("utf-8"))
        (folder.path / CHECKSUMS).chmod(0o644)
        bundle.write(folder.path / CHECKSUMS, f"{folder.name}/{CHECKSUMS}")
