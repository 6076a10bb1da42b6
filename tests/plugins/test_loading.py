"""Finding users' code by its entry points."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import geopac_dist as gp
from geopac_dist.errors import InputError
from geopac_dist.study.construction import describe_registries
from tests.support.paths import ROOT
from tests.support.specs import plan

PAGE = (ROOT / "docs" / "how-to" / "plugins.md").read_text()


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
        if name == "greedy":
            with pytest.warns(UserWarning, match=words):
                plan(learners=name)
        else:
            with pytest.raises(InputError, match=words):
                plan(learners=name)
    assert plan(learners="halfspace").request.axes["learner"] == ["halfspace"]
    assert not capsys.readouterr().out


@pytest.mark.slow
def test_the_example_of_the_manual(geopac, write, tmp_path, monkeypatch):
    blocks = re.findall(r"```(\w+)\n(?:# (\S+)\n)?(.*?)```", PAGE, re.DOTALL)
    for _, name, text in blocks:
        if name:
            write(name, text)
    (commands,) = (text.splitlines() for language, _, text in blocks if language == "sh")
    assert commands[0] == "pip install ."
    offline = ["--no-build-isolation", "--no-index", "--target", "site"]
    subprocess.run([sys.executable, "-m", *commands[0].split(), *offline], cwd=tmp_path, check=True)
    (tmp_path / "rings.py").unlink()
    monkeypatch.syspath_prepend(tmp_path / "site")
    lines = (command.replace("geopac run", "geopac run --workers 0") for command in commands[1:])
    runs = [geopac(*line.split()[1:]) for line in lines]
    assert [run.returncode for run in runs] == [0] * len(runs), [run.stderr for run in runs]
    assert re.search(r"student +Independent .* Takes df\. From rings\.", runs[0].stdout)
    recall = pd.read_csv(tmp_path / "trials.csv").groupby(["learner", "m"]).metric_recall.median()
    assert recall["greedy", 300] > 0.8 > recall["nearest-mean", 300]

    with (tmp_path / "site" / "rings.py").open("a") as file:
        file.write("EDITED = True\n")
    del sys.modules["rings"]  # As in a new process.
    stale = geopac("run", "study.toml", "--workers", 0)
    assert stale.returncode == 2
    for label in (
        "learner 'nearest-mean'",
        "target 'rings'",
        "distribution 'heavy'",
        "metric 'recall'",
    ):
        assert f"{label} has" in stale.stderr

    (tmp_path / "site" / "rings.py").write_text("open('imported', 'w').close()")
    del sys.modules["rings"]
    for words in ["status"], ["verify"], ["snapshot"], ["complexity", "--eps=0.1", "--delta=0.5"]:
        assert geopac(*words, "results").returncode == 0
    assert not (tmp_path / "imported").exists()
