"""What release 0.2.0 added: its fixtures, and descriptions as in `surface.py`."""

import functools

import geopac_dist as gp
from tests.release import stored, surface

FIXTURES = stored.FIXTURES / "0.2"
INPUTS = FIXTURES / "inputs"
BUNDLE = FIXTURES / "bundle.zip"
MODEL = FIXTURES / "model.json"

#: The label `mine` of "pruned" was first a `greedy`. It was removed, and then defined again.
STUDIES = ["annealed", "smooth", "visits", "pruned"]

#: The options with which the table is fitted.
TABLE = [
    *(INPUTS / "visits.csv", "--label", "outcome", "--groups", "patient", "--learner", "annealed"),
    *("--categorical", "auto", "--missing", "impute", "--multiclass"),
]
GOAL = {"eps": 0.3, "delta": 0.3}
PAGES = ["/runs/ID/answer", "/studies/NAME/forecast"]

recorded = functools.partial(stored.recorded, fixtures=FIXTURES)
unzip = functools.partial(stored.unzip, fixtures=FIXTURES)


def spec_of(study):
    """The path of a stored study's spec."""
    return INPUTS / f"{study}.toml"


def digests():
    """The hashes of the public objects, which go into the versions of users' learners."""
    annealed = gp.make_learner("annealed")
    objects = stored.public_objects() | {"annealed": annealed, "its class": type(annealed)}
    return {name: stored.digest(value) for name, value in objects.items()}


def learners(folder):
    """The constructor, methods and fitted attributes of the new learner."""
    return {"annealed": surface.describe_learner("annealed")}


def json_outputs(folder):
    """The `--json` output of the commands that are new, or that have new keys."""
    archive = unzip("archive", folder / "archive")
    calls = {
        "run": ["run", spec_of("visits"), "--archive", archive],
        "run, a search": ["run", spec_of("smooth"), "--archive", archive],
        "status": ["status", archive, "smooth"],
        "status, a bundle": ["status", BUNDLE],
        "spec": ["spec", archive, "smooth"],
        "complexity": ["complexity", archive, "smooth"],
        "compare": ["compare", archive, "smooth"],
        "forecast --m": ["forecast", archive, "visits", "--m", 400],
        "forecast --error": ["forecast", archive, "visits", "--error", 0.1],
        "plot": ["plot", archive, "smooth", "-o", folder / "figure.svg"],
        "export": ["export", archive, "pruned", "-o", folder / "pruned.zip"],
        "remove": ["remove", archive, "pruned"],
        "remove --label": ["remove", archive, "pruned", "--label", "mine"],
        "remove --snapshots": ["remove", archive, "pruned", "--snapshots", "--keep", 1],
        "fit": ["fit", *TABLE],
    }
    return {name: surface.json_output(*words) for name, words in calls.items()}


def computing_outputs(folder):
    """The same for the commands that run trials. An estimate's keys are those of `gp.estimate`."""
    pilot = ["--archive", folder, "--estimate", "--pilot-time", 2]
    calls = {
        "run --estimate": ["run", spec_of("pruned"), *pilot],
        "forecast, a table": ["forecast", *TABLE, "--m", 400, "--workers", 0],
    }
    return {name: surface.json_output(*words) for name, words in calls.items()}


def answers(folder):
    """The layout of each new kind of answer."""
    archive = unzip("archive", folder)
    search, table = gp.open_results(archive, "smooth"), gp.open_results(archive, "visits")
    found = {
        "sample_complexity": gp.sample_complexity(search, **GOAL, method="smooth"),
        "rank_learners": gp.rank_learners(search, **GOAL),
        "forecast of errors": gp.forecast(table, m=[400, 800]),
        "forecast of m": gp.forecast(table, error=[0.1, 0.2]),
    }
    return {name: surface.dataset_layout(ds) for name, ds in found.items()}


def service(client):
    """The routes, schemas and pages of a running service, and the keys of its new answers."""
    questions = {"smooth/compare": GOAL, "smooth/forecast": {"m": 100}}
    return surface.openapi(client) | {
        "answers without a schema": {
            path: surface.key_paths(
                client.get(f"/api/studies/{path}", params=params).raise_for_status().json()
            )
            for path, params in questions.items()
        },
        "pages": {path: surface.page_methods(client, path) for path in PAGES},
    }


#: The parts that need no service. Each function takes an empty folder, and returns JSON.
PARTS = {
    function.__name__: function
    for function in (
        *(surface.python_names, surface.registered_names, surface.commands, surface.spec_keys),
        *(learners, json_outputs, computing_outputs, answers),
    )
}
