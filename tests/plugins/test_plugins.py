"""Users' own code: by name, by entry point, and after an edit."""

import importlib
import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import geopac_dist as gp
from geopac_dist.errors import InputError
from geopac_dist.study.construction import build, describe_registries
from geopac_dist.study.records import Status
from geopac_dist.study.trial import replay_trial
from tests.support.paths import ROOT
from tests.support.specs import assert_same_results, plan, spec
from tests.support.trials import first_trial, outcome

PAGE = (ROOT / "docs" / "how-to/plugins.md").read_text()
LEARNER = "class Mine:\n    fit = predict = draw = sample = None\ndef score(trial): ...\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into a folder on the path. What is imported from it is forgotten afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        importlib.invalidate_caches()

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def install(write):
    def install(package, group, lines):
        write(f"{package}-1.dist-info/METADATA", f"Name: {package}\nVersion: 1\n")
        write(f"{package}-1.dist-info/entry_points.txt", f"[geopac_dist.{group}]\n{lines}\n")

    return install


def played(number=0, eta=0.0, **keys):
    request = plan(**keys).manifest
    return replay_trial(first_trial(request, 2, 2, eta, 50, number))


def test_a_target_and_a_distribution_of_ones_own():
    keys = {"problem": {"target": "plugins:Slab", "distribution": "far"}}
    keys["distribution"] = {"far": {"use": "plugins:Shifted", "shift": 7}}
    one, again, other = (played(number, **keys) for number in (0, 0, 1))
    assert 7 < one.X.min() < one.X.max() < 8
    assert one.X[one.y == 1, 0].min() > one.X[one.y == 0, 0].max()
    assert 0 < one.error == again.error < 0.1
    assert not np.array_equal(one.target(one.X_test), other.target(one.X_test))
    keys["target"] = {"plugins:Slab": {"instance": 3}}
    one, other = played(0, **keys), played(1, **keys)
    assert np.array_equal(one.target(one.X_test), other.target(one.X_test))


@pytest.mark.parametrize("part", [{"distribution": "boundary"}, {"noise": "malicious"}])
def test_points_are_moved_only_towards_planes_that_a_target_shows(part):
    problem = {"target": "plugins:Slab", **part}
    assert outcome("greedy", eta=0.2, problem=problem).status == Status.SKIPPED
    trial = played(eta=0.4, problem=problem, target={"plugins:Slab": {"flat": True}})
    ((*_, level),) = trial.target.planes
    assert np.abs(trial.X[:, 0] - level).mean() < 0.22


def test_asking_whether_a_target_is_fixed_imports_nothing(write):
    write("armed.py", LEARNER)
    keys = {"problem": {"target": "t"}, "target": {"t": {"use": "armed:Mine", "instance": 2}}}
    definition = plan(**keys).manifest.components["target", "t"]
    del sys.modules["armed"]
    assert build("target", definition, {}).fixed_instance() == 2
    assert "armed" not in sys.modules


@pytest.mark.parametrize(
    ("kind", "table", "words"),
    [
        ("target", {"use": "plugins:Shifted"}, "must be a class with draw"),
        ("target", {"use": "plugins:Slab", "flatt": 1}, "Did you mean 'flat'"),
        ("target", {"use": "plugins:Slab", "instance": -1}, "instance: must be greater"),
        ("target", {"use": "table"}, "There is no target 'table'"),
        ("target", {"use": len}, "`use` must be a name"),
        ("distribution", {"use": "plugins:Slab"}, "must be a class with sample"),
        ("noise", {"use": "plugins:Slab"}, "must be built in"),
    ],
)
def test_a_wrong_plugin_is_refused(kind, table, words):
    with pytest.raises(InputError, match=words):
        plan(problem={kind: "it"}, **{kind: {"it": table}})


def test_an_entry_point_is_short_for_its_full_name(install):
    install("good", "learners", "Always = plugins:Constant [extra]")
    install("shapes", "targets", "slab = plugins:Slab")
    short = plan(learners="ALWAYS", problem={"target": "slab"}, target={"slab": {"flat": True}})
    components = short.manifest.components
    assert components["learner", "always"].use == "plugins:Constant"
    assert components["target", "slab"].params == {"flat": True}
    assert gp.make_learner("always", label=1).label == 1
    entry = describe_registries()["learners"][-1]
    assert (entry["name"], entry["package"]) == ("always", "good")
    assert entry["version"] == components["learner", "always"].versions[0]


def test_faulty_entry_points_stop_only_those_who_name_them(install, write, capsys):
    write("exits.py", "print('bye'); raise SystemExit(1)")
    lines = "gone = absent:X\nexits = exits:X\nbare = plugins\nwrong = plugins:Slab\n"
    install("one", "learners", lines + "twin = plugins:Slow\ngreedy = plugins:Slow")
    install("two", "learners", "twin = plugins:Constant\nfine = plugins:Slow")
    install("garbled", "learners", "no equals sign")
    faults = {
        "bare": "faulty entry point",
        "exits": "SystemExit: 1",
        "gone": "No module named 'absent'",
        "greedy": "hidden by the built-in one",
        "twin": "'plugins:Slow' by one and 'plugins:Constant' by two",
        "wrong": "not a classifier",
    }
    with pytest.warns(UserWarning, match="The learner") as warned:
        listing = json.loads(json.dumps(describe_registries()))
    assert [entry["name"] for entry in listing["learners"] if "package" in entry] == ["fine"]
    for (name, words), warning in zip(faults.items(), warned, strict=True):
        assert re.search(f"learner '{name}'.*{words}", str(warning.message))
        expected = (pytest.warns, UserWarning) if name == "greedy" else (pytest.raises, InputError)
        with expected[0](expected[1], match=words):
            plan(learners=name)
    assert plan(learners="halfspace").request.axes["learner"] == ["halfspace"]
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "keys",
    [
        {"learners": "pack.main:Mine"},
        {"problem": {"target": "pack.main:Mine"}},
        {"problem": {"distribution": "pack.main:Mine"}},
        {"metrics": "pack.main:score"},
    ],
)
def test_an_edit_counts_in_any_file_that_a_plugin_imports(write, keys):
    def versions():
        return [component.versions for component in plan(**keys).manifest.components.values()]

    imports = "from . import (\n    near,  # here\n)\ndef later(): import os; import loose, numpy\n"
    texts = {"pack/main.py": imports + LEARNER, "pack/near.py": "from pack.far import K"}
    texts |= {"pack/far.py": "K = 1", "loose.py": "", "pack/unused.py": "", "pack/__init__.py": ""}
    for name, text in texts.items():
        write(name, text)
    seen = [versions()]
    write("pack/unused.py", "K = 2")
    write("pack/far.py", "K = 1")
    assert versions() == seen[0]
    for module in "pack.main", "pack.near", "pack.far", "loose":
        name = module.replace(".", "/") + ".py"
        write(name, texts[name] + "\nEDITED = 1")
        if module in sys.modules:
            with pytest.raises(InputError, match=f"Reload the module {module} "):
                versions()
            importlib.reload(sys.modules[module])
        assert versions() not in seen
        seen.append(versions())


@pytest.mark.slow
def test_sharding_changes_nothing_for_a_problem_of_ones_own(client, tmp_path):
    keys = {"problem": {"target": "plugins:Slab", "distribution": "plugins:Shifted"}}
    keys |= {"learners": "sq", "learner": {"sq": {"candidates": 16}}, "trials": 1}
    whole, sharded = (
        gp.run(spec({"m": 200}, shard=shard, **keys), tmp_path / str(shard), client=client)
        for shard in (False, True)
    )
    assert_same_results(whole, sharded)
    assert sharded.status.item() == Status.OK


@pytest.mark.slow
def test_a_lasting_worker_never_runs_the_code_from_before_an_edit(write, client, tmp_path):
    source = "from plugins import Constant\nclass A(Constant): ...\nclass B(Constant):\n"
    source += "    def fit(self, X, y):\n        self.n_rounds_ = {}\n"
    client.run(lambda: sys.path.append(str(tmp_path)))
    keys = {"trials": 8, "grid": {"d": 1, "s": 1, "m": 5}}
    write("pair.py", source.format(1))
    gp.run(keys | {"learners": "pair:A"}, tmp_path / "a", client=client)
    write("pair.py", source.format(22))
    importlib.reload(sys.modules["pair"])
    assert (
        gp.run(keys | {"learners": "pair:B"}, tmp_path / "b", client=client).n_rounds == 22
    ).all()


@pytest.mark.slow
def test_the_example_of_the_manual(geopac, tmp_path, monkeypatch):
    blocks = re.findall(r"```(\w+)\n(?:# (\S+)\n)?(.*?)```", PAGE, re.DOTALL)
    for _, name, text in blocks:
        if name:
            (tmp_path / name).write_text(text)
    (commands,) = (text.splitlines() for language, _, text in blocks if language == "sh")
    assert commands[0] == "pip install ."
    offline = ["--no-build-isolation", "--no-index", "--target", "site"]
    subprocess.run([sys.executable, "-m", *commands[0].split(), *offline], cwd=tmp_path, check=True)
    (tmp_path / "rings.py").unlink()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    runs = [geopac(*command.split()[1:]) for command in commands[1:]]
    assert [run.returncode for run in runs] == [0] * len(runs), [run.stderr for run in runs]
    assert re.search(r"student +Independent .* Takes df\. From rings\.", runs[0].stdout)
    medians = (
        pd.read_csv(tmp_path / "trials.csv").groupby(["learner", "m"]).median(numeric_only=True)
    )
    assert (
        medians["metric_recall"]["greedy", 300]
        > 0.8
        > medians["metric_recall"]["nearest-mean", 300]
    )

    with (tmp_path / "site" / "rings.py").open("a") as file:
        file.write("EDITED = True\n")
    stale = geopac("run", "study.toml")
    assert stale.returncode == 2
    for label in (
        "learner 'nearest-mean'",
        "target 'rings'",
        "distribution 'heavy'",
        "metric 'recall'",
    ):
        assert f"{label} has" in stale.stderr

    (tmp_path / "site" / "rings.py").write_text("open('imported', 'w')")
    for words in ["status"], ["verify"], ["snapshot"], ["complexity", "--eps=0.1", "--delta=0.5"]:
        assert geopac(*words, "results").returncode == 0
    assert not (tmp_path / "imported").exists()


def test_a_seed_goes_to_the_constructor():
    first, again, other = (outcome("plugins:Guess", number=k).measures for k in (0, 0, 1))
    assert first["n_rounds"] == again["n_rounds"] != other["n_rounds"]


def test_writing_to_the_test_points_does_not_change_their_labels():
    keys = {"learners": "plugins:Guess", "target": {"parity": {"planes": [[1, 0, 0.3]]}}}
    request = plan({"d": 2, "s": 1, "m": 5}, **keys).manifest
    assert replay_trial(first_trial(request, 2, 1, 0.0, 5, 0)).error == pytest.approx(0.2, abs=0.02)
