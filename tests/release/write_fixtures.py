"""Writes the fixtures. Run it under the release, commit 8e0ff73, and never under later code.

With the release set up in RELEASE, and the commit that added the fixtures checked out in HERE, run
from any other folder:

    PYTHONPATH=RELEASE:HERE RELEASE/.venv/bin/python -m tests.release.write_fixtures

It reads `fixtures/inputs`, and replaces the other files of `fixtures`.
"""

import contextlib
import dataclasses
import io
import json
import os
import pickle
import platform
import shutil
import tempfile
import zipfile
from pathlib import Path

import geopac_dist as gp
from tests.release import stored, surface
from tests.release.stored import FIXTURES, INPUTS

VARIANTS = {
    "greedy-balls": ("greedy", {"base": "balls"}),
    "greedy-boxes": ("greedy", {"base": "boxes"}),
    "greedy-thresholds": ("greedy", {"base": "thresholds"}),
    "greedy-own-class": ("greedy", {"base": "user_code:discs"}),
    "sq-candidates": ("sq", {"candidates": 20, "eta": 0.0}),
    "subdivision-fine": ("subdivision", {"q": 8}),
    "union-intersection": ("union", {"form": "intersection"}),
}
TARGETS = [
    *("parity", "random", "intersection", "union", "balls", "boxes", "box", "convex", "finite-set"),
    "own-target",
]

#: Child processes run this first. A trial that times out then records no stack, and so no paths.
SITE_CUSTOMIZE = """\
import faulthandler, platform, signal
platform.node = lambda: "host"
faulthandler.register = lambda number, *_: signal.signal(number, signal.SIG_IGN)
"""


class NameCollector(pickle.Unpickler):
    """Loads a pickle, and notes the classes and functions that it names."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}:{name}")
        return super().find_class(module, name)


def write_json(name, value, fixtures=FIXTURES):
    """Write one of the fixtures' JSON files."""
    (fixtures / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_zip(name, folder, fixtures=FIXTURES):
    """Pack a folder as one of the fixtures' zip files, without dates or owners."""
    with zipfile.ZipFile(fixtures / f"{name}.zip", "w") as file:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            file.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED, 9)


def write_studies(archive):
    """Run every study, and record the archive, its grids and the search's findings."""
    grids = {}
    for study in [*stored.STUDIES, "timeout"]:
        ds = stored.compute(stored.spec_of(study), archive)
        failed = ds.status.attrs["flag_meanings"].split().index("failed")
        assert not (ds.status == failed).any(), "A traceback would hold this machine's paths."
        grids[study] = stored.grid_values(ds)
    write_zip("archive", archive)
    write_json("grids", grids)
    search = stored.geopac("run", stored.spec_of("search"), "--archive", archive, "--json")
    write_json("findings", search.json()["findings"])


def fitted_learners():
    """Yield a name and a fitted learner for each learner, variant and special case."""
    X, y = stored.sample()
    defaults = {name: (name, {}) for name in stored.LEARNERS}
    for label, (name, params) in (defaults | VARIANTS).items():
        m = 120 if name in ("sq", "subdivision") else 30
        yield label, gp.make_learner(name, **params).fit(X[:m], y[:m])
    yield "greedy-one-class", gp.make_learner("greedy").fit(X[:5], [1] * 5)
    for name in ("closure-box", "closure-hull", "closure-set"):
        yield f"{name}-empty", gp.make_learner(name).fit(X[:5], [0] * 5)
    yield "closure-hull-flat", gp.make_learner("closure-hull").fit(X[:2], [1, 1])
    yield "subdivision-lattice", gp.make_learner("subdivision", q=8).fit(X.round(0), y)


def replays(archive):
    """A replay keeps only its first test points, since all 10,000 would take 160 kB."""
    ds, found = gp.open_results(archive, "problems"), {}
    for target in TARGETS:
        for distribution in ("lattice", "hard"):
            problem = f"{target}/{distribution}/flip"
            if ds.error.sel(problem=problem).notnull().all():
                found[f"{target}-{distribution}"] = gp.replay(ds, problem=problem)
    table, spec = gp.open_results(archive, "table"), stored.spec_of("table")
    found["table"] = gp.replay(table, spec=spec, learner="greedy", eta=0, m=16, trial=0)
    for name, replay in found.items():
        few = {"X_test": replay.X_test[:10].copy(), "y_test": replay.y_test[:10].copy()}
        yield f"replay-{name}", dataclasses.replace(replay, **few)


def other_results():
    """Yield a name and a value for the other things that a user may have pickled.

    Errors lose their tracebacks, which Dask would have pickled along with this machine's paths.
    """
    from user_code import Examples

    yield "pac-learn", gp.pac_learn(Examples(), eps=0.2, delta=0.2, eta=0.1)
    try:
        gp.pac_learn(Examples(), eps=0.05, delta=0.1, eta=0.1, max_examples=300)
    except gp.BudgetError as error:
        yield "budget-error", error.with_traceback(None)
    try:
        gp.make_learner("no-such-learner")
    except ValueError as error:
        yield "input-error", error.with_traceback(None)
    yield "not-applicable-error", gp.NotApplicableError("Too many points.")
    oracle = gp.NoisyOracle(Examples(), eta=0.1)
    yield "sq-oracle", gp.make_learner("sq", candidates=30).fit_oracle(oracle, eps=0.45)
    yield "noisy-oracle", oracle
    yield "bounds", gp.theory.bounds(d=2, s=3, eps=0.1, delta=0.05, vc_dim=12, quantity=None)
    intervals = gp.theory.FiniteClass(range(a, b) for a in range(5) for b in range(a, 6))
    assert intervals.vc_dim == 2
    yield "finite-class", intervals


def write_pickles(archive, folder):
    """Record the pickles and their behaviour. Return the package's names that they hold."""
    folder.mkdir()
    entries, names = {}, set()
    for name, value in [*fitted_learners(), *replays(archive), *other_results()]:
        data = pickle.dumps(value, protocol=5)
        (folder / f"{name}.pickle").write_bytes(data)
        collector = NameCollector(data)
        digest = stored.digest(collector.load())
        packages = {found.partition(":")[0].partition(".")[0] for found in collector.names}
        libraries = {"sklearn": "scikit-learn", "scipy": "scipy"}
        entries[name] = {
            "holds_objects_of": sorted(libraries[key] for key in packages & libraries.keys()),
            "digest": digest,
            "behaviour": stored.behaviour(value),
        }
        names |= {found for found in collector.names if found.startswith("geopac_dist")}
    write_zip("pickles", folder)
    write_json("pickles", entries)
    return names


def write_fingerprints(pickled_names):
    """Record the digests of public objects, and every name that a pickle may hold."""
    objects = stored.public_objects()
    write_json("digests", {name: stored.digest(value) for name, value in objects.items()})
    named = [value for value in objects.values() if hasattr(value, "__qualname__")]
    names = pickled_names | {f"{value.__module__}:{value.__qualname__}" for value in named}
    write_json("names", sorted(names))


def write_models():
    """Fit model files to the table, and record their predictions."""
    table, predictions = INPUTS / "table.csv", {}
    shutil.copy(table, table.name)
    for learner in stored.MODELS:
        model = f"model-{learner}.json"
        fit = stored.geopac("fit", table.name, "--label", "kind", "--learner", learner, "-o", model)
        assert fit.status == 0, fit.stderr
        shutil.copy(model, FIXTURES)
        answer = stored.geopac("predict", model, table, "--json").json()
        predictions[learner] = " ".join(answer["predictions"])
    write_json("predictions", predictions)


def write_service_runs(archive):
    """A run that is done, its retry, a cancelled run, and one that the service left unfinished."""
    with stored.serving(archive) as service:

        def post(path, **more):
            return service.post(path, **more).raise_for_status().json()["id"]

        def wait_until_ended(run):
            stored.wait_for(lambda: service.get(f"/api/runs/{run}").json()["ended"])

        toml = {"Content-Type": "application/toml"}
        spec = stored.spec_of("served").read_bytes()
        first = post("/api/runs?name=served", content=spec, headers=toml)
        wait_until_ended(first)
        wait_until_ended(post(f"/api/runs/{first}/retry"))
        grid = {"d": 2, "s": 3, "eta": 0.3, "m": 10**5}
        slow = {"name": "cancelled", "trials": 1, "learners": ["greedy"], "grid": grid}
        cancelled = post("/api/runs", json=slow)
        service.delete(f"/api/runs/{cancelled}").raise_for_status()
        wait_until_ended(cancelled)
        runs = service.get("/api/runs").json()["runs"]
        # A long run takes the only worker, so the last run is still waiting when the service stops.
        blocker = post("/api/runs", json=slow | {"name": "blocker"})
        stored.wait_for(lambda: service.get(f"/api/runs/{blocker}").json()["state"] == "running")
        grid = {"d": 2, "s": 1, "m": 8}
        unfinished = post("/api/runs", json=slow | {"name": "unfinished", "grid": grid})
    shutil.rmtree(archive / "blocker")
    assert not list(archive.glob("unfinished/runs/*.end.json")), "It ended too soon. Try again."
    for run in runs:
        run["snapshot"] = run["snapshot"] and Path(run["snapshot"]).name
    write_zip("service", archive)
    write_json("runs", {"ended": runs, "unfinished": unfinished})


def write_surface(folder):
    """Record the public surface. This reads the fixtures that were written before it."""
    found = {}
    for name, describe in surface.PARTS.items():
        (folder / name).mkdir(parents=True)
        found[name] = describe(folder / name)
    with stored.serving(stored.unzip("service", folder / "served")) as service:
        found["service"] = surface.service(service)
    write_json("surface", found)


def hide_host_and_user(folder):
    """Make this process and its children record a neutral host and user."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    platform.node = lambda: "host"
    os.environ.update(LOGNAME="user", USER="user")
    return stored.importable(folder)


def main():
    """Write every fixture."""
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        folder = Path(name)
        with hide_host_and_user(folder / "site"), stored.importable(INPUTS):
            write_json("versions", stored.library_versions())
            write_studies(folder / "archive")
            write_fingerprints(write_pickles(folder / "archive", folder / "pickles"))
            write_models()
            write_service_runs(folder / "service")
            write_surface(folder / "surface")


if __name__ == "__main__":
    main()
