"""Writes `fixtures/0.2` from its `inputs`. Run it under release 0.2.0, and never under later code.

Usage: python -m tests.release.write_second_fixtures
"""

import contextlib
import functools
import pickle
import shutil
import tempfile
from pathlib import Path

import geopac_dist as gp
from tests.release import second, stored, write_fixtures
from tests.release.second import FIXTURES

write_json = functools.partial(write_fixtures.write_json, fixtures=FIXTURES)
write_zip = functools.partial(write_fixtures.write_zip, fixtures=FIXTURES)


def geopac(*words):
    """Run a command that must succeed, and return its JSON."""
    finished = stored.geopac(*words, "--json")
    assert finished.status == 0, finished.stderr
    return finished.json()


def write_studies(archive):
    """Record the archive, its grids, the search's findings and a bundle."""
    mistaken = Path("pruned.toml").read_text("utf-8").replace('"halfspace"', '"greedy"')
    Path("mistaken.toml").write_text(f'name = "pruned"\n{mistaken}', "utf-8")
    stored.compute("mistaken.toml", archive)
    geopac("remove", archive, "pruned", "--label", "mine", "--yes")
    grids = {study: stored.compute(f"{study}.toml", archive) for study in second.STUDIES}
    write_json("grids", {study: stored.grid_values(ds) for study, ds in grids.items()})
    write_json("findings", geopac("run", "smooth.toml", "--archive", archive)["findings"])
    geopac("export", archive, "visits", "-o", "bundle.zip")
    shutil.copy("bundle.zip", second.BUNDLE)
    write_zip("archive", archive)


def write_objects():
    """Record a model file, a pickle, and the digests that go into versions of users' learners."""
    geopac("fit", "visits.csv", *second.TABLE[1:], "-o", "model.json")
    shutil.copy("model.json", second.MODEL)
    learner = gp.make_learner("annealed").fit(*stored.sample())
    (FIXTURES / "annealed.pickle").write_bytes(pickle.dumps(learner, protocol=5))
    found = {
        "predictions": " ".join(geopac("predict", "model.json", "visits.csv")["predictions"]),
        "behaviour": stored.behaviour(learner),
        "digests": second.digests(),
    }
    write_json("objects", found)


def write_service_run(archive):
    """Record a search that was submitted as TOML, and return the service's surface."""
    with stored.serving(archive) as service:
        toml = {"Content-Type": "application/toml"}
        spec = Path("smooth.toml").read_bytes()
        sent = service.post("/api/runs?name=smooth", content=spec, headers=toml)
        path = f"/api/runs/{sent.raise_for_status().json()['id']}"
        stored.wait_for(lambda: service.get(path).json()["ended"])
        run, found = service.get(path).json(), second.service(service)
    write_zip("service", archive)
    write_json("run", run | {"snapshot": Path(run["snapshot"]).name})
    return found


def main():
    """Write every fixture. Paths are relative, so that no stored spec holds this machine's."""
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        folder = Path(name)
        shutil.copytree(second.INPUTS, folder, dirs_exist_ok=True)
        with write_fixtures.hide_host_and_user(folder / "site"):
            write_json("versions", stored.library_versions())
            write_studies(folder / "archive")
            write_objects()
            found = {"service": write_service_run(folder / "service")}
            for part, describe in second.PARTS.items():
                (folder / part).mkdir()
                found[part] = describe(folder / part)
            write_json("surface", found)


if __name__ == "__main__":
    main()
