"""Describes the package's public surface as JSON, and finds what a description has lost.

The descriptions use only what a user can see, so they do not depend on the layout of the source.
"""

import dataclasses
import inspect
import re

import typer.main

import geopac_dist as gp
from geopac_dist.cli import app
from tests.release import stored

#: The pages are not in the service's OpenAPI description, so their paths are listed here.
PAGES = [
    *("/", "/sign-in", "/sign-out", "/new", "/healthz", "/studies/NAME", "/studies/NAME/report"),
    *("/runs/ID", "/runs/ID/curves", "/runs/ID/cancel", "/runs/ID/retry"),
]

#: For each table of a spec, a line that gives that table an unknown key.
UNKNOWN_SPEC_KEYS = {
    "top level": "zzz = 1",
    "problem": "problem.zzz = 1",
    "grid": "grid.zzz = 1",
    "grid.m": "grid.m = { from = 1, to = 2, zzz = 1 }",
    "test": "test.zzz = 1",
    "search": "search = { eps = 0.1, delta = 0.1, zzz = 1 }",
    "exclude": "exclude = [{ zzz = 1 }]",
    "learner.NAME.run": "learner.greedy.run.zzz = 1",
}

#: A `[learner.NAME]` table takes any key as a parameter, so each of its own keys is tried.
LEARNER_TABLE_KEYS = {
    "use": '"sq"',
    "sweep": "{ candidates = [5, 6] }",
    "from_trial": '["eta"]',
    "run": "{}",
}

#: The keys that each kind of cluster file must have. No cluster is started from them.
CLUSTER_FILES = {
    "local": "",
    "ssh": 'hosts = ["127.0.0.1"]',
    "slurm": 'jobs = 1\ncores = 1\nmemory = "1GB"\nwalltime = "1h"',
}


def losses(recorded, current, path="surface"):
    """List what `recorded` has and `current` lacks. Whatever `current` adds is ignored.

    A dict must keep its keys, a list must keep its items in order, and other values must be equal.
    What was required may have become optional.
    """
    if isinstance(recorded, dict) and isinstance(current, dict):
        found = []
        for key, value in recorded.items():
            if key in current:
                found += losses(value, current[key], f"{path} > {key}")
            else:
                found.append(f"{path} > {key} is gone")
        return found
    if isinstance(recorded, list) and isinstance(current, list):
        gone = [f"{path} > {item} is gone" for item in recorded if item not in current]
        if not gone and [item for item in current if item in recorded] != recorded:
            return [f"{path} had the order {recorded}, and has {current}"]
        return gone
    if path.endswith("> required") and set(current.split()) <= set(recorded.split()):
        return []
    if recorded != current:
        return [f"{path} was {recorded!r}, and is {current!r}"]
    return []


def signature(function):
    """The kind, position and default of each parameter, their order, and the required ones."""
    parameters = {}
    required = []
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        text = parameter.kind.description
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            text += f", position {position}"
        if parameter.default is not parameter.empty:
            text += f", default {parameter.default!r}"
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            required.append(name)
        parameters[name] = text
    # The required names are one text, since adding one would break existing calls.
    return {"parameters": parameters, "order": list(parameters), "required": " ".join(required)}


def is_metadata_routing(name):
    """Whether scikit-learn makes this method, so that it comes and goes with its version."""
    return name == "get_metadata_routing" or re.fullmatch(r"set_\w+_request", name) is not None


def public_members(cls):
    """The public methods and properties of a class. Only the package's own have signatures."""
    members = {}
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        if name.startswith("_") or hasattr(BaseException, name) or is_metadata_routing(name):
            continue
        if inspect.isfunction(member) and member.__module__.startswith("geopac_dist"):
            members[name] = signature(member)
        else:
            members[name] = {}
    return members


def describe(value):
    """The signature of a function, or the constructor, fields and members of a class."""
    if inspect.isfunction(value):
        return signature(value)
    if not inspect.isclass(value):
        return {}
    found = {"members": public_members(value)}
    if issubclass(value, Exception):
        found["caught as"] = sorted(b.__name__ for b in value.__mro__ if b.__module__ == "builtins")
    if inspect.isfunction(value.__init__):
        found["constructor"] = signature(value)
    if dataclasses.is_dataclass(value):
        found["fields"] = [field.name for field in dataclasses.fields(value)]
    return found


def python_names(folder):
    """The names in the `__all__` of each public module."""
    modules = {"geopac_dist": gp, "plots": gp.plots, "theory": gp.theory}
    return {
        title: {name: describe(getattr(module, name)) for name in module.__all__}
        for title, module in modules.items()
    }


def describe_learner(name):
    """A learner's constructor and methods, and the attributes that a fit gives it."""
    X, y = stored.sample()
    # The baselines do not tune themselves on five examples, which saves seconds.
    m = 5 if name in stored.BASELINES else 120
    learner = gp.make_learner(name).fit(X[:m], y[:m])
    fitted = [key for key in dir(learner) if key.endswith("_") and not key.startswith("_")]
    return describe(type(learner)) | {"class": type(learner).__name__, "fitted": fitted}


def learners(folder):
    """Each learner of the first release."""
    return {name: describe_learner(name) for name in stored.LEARNERS}


def registered_names(folder):
    """The learners, targets, distributions and noise models, with their parameters' defaults."""
    listing = stored.geopac("list", "--json").json()
    return {
        kind: {entry["name"]: entry["parameters"] for entry in entries if "package" not in entry}
        for kind, entries in listing.items()
    }


def command_parameters(command):
    """A command's arguments in order, its flags, and which of them must be given."""
    arguments = {}
    flags = {}
    required = []
    for parameter in command.params:
        text = f"default {parameter.default}"
        if parameter.param_type_name == "argument":
            arguments[parameter.name] = f"position {len(arguments)}, {text}"
        else:
            kind = "switch" if parameter.is_flag else "value"
            if parameter.multiple:
                kind = "repeated value"
            flags |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], f"{kind}, {text}")
        if parameter.required:
            required.append(parameter.opts[0])
    return {"arguments": arguments, "flags": flags, "required": " ".join(sorted(required))}


def commands(folder):
    """The arguments and flags of `geopac` and of each of its commands."""
    group = typer.main.get_command(app)
    named = {"geopac": group, **group.commands}
    return {name: command_parameters(command) for name, command in named.items()}


def key_paths(value, path=""):
    """Every key in a JSON value, at any depth, as a sorted list such as `studies[].seed`."""
    paths = set()
    if isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{key}" if path else key
            paths |= {inner, *key_paths(item, inner)}
    elif isinstance(value, list):
        for item in value:
            paths.update(key_paths(item, f"{path}[]"))
    return sorted(paths)


def json_output(*words):
    """The exit status of a command, and the keys that it prints with `--json`."""
    finished = stored.geopac(*words, "--json")
    return {"exit status": finished.status, "keys": key_paths(finished.json())}


def json_outputs(folder):
    """The `--json` output of each command that needs no service. No trial is left to compute."""
    archive = stored.unzip("archive", folder / "archive")
    table = stored.INPUTS / "table.csv"
    goal = ["--eps", 0.2, "--delta", 0.4]
    calls = {
        "run": ["run", stored.spec_of("table"), "--archive", archive],
        "run, a search": ["run", stored.spec_of("search"), "--archive", archive],
        "run, with a timeout": ["run", stored.spec_of("timeout"), "--archive", archive],
        "status, a table": ["status", archive, "table"],
        "status, a search": ["status", archive, "search"],
        "status, with a timeout": ["status", archive, "timeout"],
        "snapshot": ["snapshot", archive, "table"],
        "verify": ["verify", archive, "table"],
        "merge": ["merge", archive / "table", folder / "merged"],
        "compact": ["compact", archive, "table"],
        "export": ["export", archive, "table", "-o", folder / "rows.csv"],
        "complexity": ["complexity", archive, "search", *goal],
        "complexity --worst-case": ["complexity", archive, "search", *goal, "--worst-case"],
        "report": ["report", archive, "timeout", "--no-replays", "-o", folder / "report.html"],
        "bounds": ["bounds", *goal, "--d", 2, "--s", 3],
        "fit": ["fit", table, "--label", "kind"],
        "predict": ["predict", stored.FIXTURES / "model-greedy.json", table],
        "check": ["check", "user_code:NearestMean"],
        "check, with a fault": ["check", "user_code:WrongLabels"],
    }
    found = {name: json_output(*words) for name, words in calls.items()}
    # The parameters in this listing are described by `registered_names`.
    found["list"] = json_output("list")
    found["list"]["keys"] = [key for key in found["list"]["keys"] if ".parameters." not in key]
    return found


def offered_keys(finished):
    """The keys that a command offers when it refuses the unknown key `zzz`."""
    offer = re.search(r"zzz'\. Choose from: (.*)\.", finished.stderr)
    assert offer, f"No keys were offered in place of an unknown one: {finished.stderr}"
    return {"exit status": finished.status, "keys": sorted(offer[1].split(", "))}


def dry_run(folder, text, *flags):
    """Give the text of a spec to `geopac run --dry-run`."""
    spec = folder / "spec.toml"
    spec.write_text(text, encoding="utf-8")
    return stored.geopac("run", spec, "--archive", folder / "unused", "--dry-run", *flags)


def spec_keys(folder):
    """The keys of each table of a spec."""
    found = {
        table: offered_keys(dry_run(folder, f'learners = ["greedy"]\n{line}'))
        for table, line in UNKNOWN_SPEC_KEYS.items()
    }
    start = 'trials = 1\nlearners = ["sq"]\ngrid = { d = 2, s = 1, m = 8 }\n'
    found["learner.NAME"] = [
        key
        for key, value in LEARNER_TABLE_KEYS.items()
        if dry_run(folder, f"{start}learner.sq.{key} = {value}").status == 0
    ]
    return found


def cluster_file_keys(folder):
    """The keys of each kind of cluster file."""
    spec = stored.spec_of("served").read_text(encoding="utf-8")
    file = folder / "cluster.toml"
    found = {}
    for kind, required in CLUSTER_FILES.items():
        file.write_text(f'kind = "{kind}"\n{required}\nzzz = 1\n', encoding="utf-8")
        found[kind] = offered_keys(dry_run(folder, spec, "--cluster", file))
    return found


def entry_point_groups(folder):
    """The groups from which `geopac list` takes the plug-ins of an installed package."""
    classes = {"learners": "NearestMean", "targets": "RandomDisc", "distributions": "Squares"}
    package = folder / "example-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: example\nVersion: 1.0\n")
    groups = [f"[geopac_dist.{kind}]\nown = user_code:{name}\n" for kind, name in classes.items()]
    (package / "entry_points.txt").write_text("".join(groups))
    with stored.importable(folder):
        listing = stored.geopac("list", "--json").json()
    return {
        f"geopac_dist.{kind}": sorted(entry)
        for kind, entries in listing.items()
        for entry in entries
        if entry.get("package") == "example"
    }


def dataset_layout(ds):
    """The dimensions and type of each variable and coordinate, and the attributes' names."""

    def layout(arrays):
        return {name: f"{array.dtype} over {array.dims}" for name, array in arrays.items()}

    return {
        "variables": layout(ds.data_vars),
        "coordinates": layout(ds.coords),
        "attributes": sorted(ds.attrs),
    }


def grids(folder):
    """The layout of a grid study, of a search and of an estimate of m*, and the status codes."""
    archive = stored.unzip("archive", folder)
    grid = gp.open_results(archive, "learners")
    search = gp.open_results(archive, "search")
    flags = grid.status.attrs
    return {
        "grid": dataset_layout(grid),
        "search": dataset_layout(search),
        "sample_complexity": dataset_layout(gp.sample_complexity(search, 0.1, 0.4)),
        "status": dict(zip(flags["flag_meanings"].split(), flags["flag_values"], strict=True)),
    }


def route(operation):
    """The parameters, request types and response statuses of one OpenAPI operation."""
    parameters = operation.get("parameters", [])
    return {
        "parameters": {
            item["name"]: f"in {item['in']}, default {item['schema'].get('default')}"
            for item in parameters
        },
        "required": " ".join(sorted(item["name"] for item in parameters if item["required"])),
        "accepts": sorted(operation.get("requestBody", {}).get("content", {})),
        "responses": sorted(operation["responses"]),
    }


def page_methods(client, path):
    """The methods that a path takes. The service names them when it refuses another method."""
    response = client.options(path)
    if response.status_code != 405:
        return []
    return sorted(set(response.headers["Allow"].split(", ")))


def openapi(client):
    """The routes and schemas of a running service."""
    described = client.get("/openapi.json").raise_for_status().json()
    return {
        "routes": {
            f"{method.upper()} {path}": route(operation)
            for path, operations in described["paths"].items()
            for method, operation in operations.items()
        },
        "schemas": {
            name: sorted(schema.get("properties", {}))
            for name, schema in described["components"]["schemas"].items()
        },
    }


def service(client):
    """The routes, schemas and pages of a running service, and the output of `geopac submit`."""
    goal = {"eps": 0.2, "delta": 0.4}
    answers = {
        path: key_paths(client.get(path, params=params).raise_for_status().json())
        for path, params in [("/api/studies/served", {}), ("/api/studies/served/complexity", goal)]
    }
    return openapi(client) | {
        "answers without a schema": answers,
        "pages": {path: page_methods(client, path) for path in PAGES},
        "submit": json_output("submit", stored.spec_of("served"), "--url", client.base_url),
    }


#: The parts that need no service. Each function takes an empty folder, and returns JSON.
PARTS = {
    function.__name__: function
    for function in (
        *(python_names, learners, registered_names, commands, json_outputs),
        *(spec_keys, cluster_file_keys, entry_point_groups, grids),
    )
}
