"""stdout holds a command's results and nothing else, though users' code writes and forks."""

import json
import os
import re
import subprocess
import sys

import pytest

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from tests.support.paths import ROOT, USER_CODE
from tests.support.specs import TOML

ROUTES = "print \\xe9", "__stdout__", "descriptor", "C", "subprocess", "logging", "thread", "atexit"

STUDY = """\
name = "étude"
trials = 2
learners = ["é"]
metrics = ["unruly:make_noise", "unruly:fork_in_every_way"]
learner."é".use = "loud:Noisy"
grid = { d = 2, s = 2, m = [8, 16] }
"""


@pytest.fixture(autouse=True)
def loud_module_in_an_ascii_locale(tmp_path, monkeypatch):
    source = "from unruly import *\nmake_noise()\nfork_in_every_way()\n"
    (tmp_path / "loud.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [USER_CODE, ROOT, tmp_path])))
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    for name in "PYTHONUNBUFFERED", "PYTHONIOENCODING":
        monkeypatch.delenv(name, raising=False)


def assert_noise_is_on_stderr(finished):
    assert finished.returncode == 0, finished.stderr
    assert not re.search("^noise ", finished.stdout, re.MULTILINE)
    assert [route for route in ROUTES if f"noise {route}" not in finished.stderr] == []


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_run(geopac_process, tmp_path, workers):
    (tmp_path / "tiny.toml").write_text(STUDY.replace("é", "\\u00e9"))
    finished = geopac_process("run", "tiny.toml", "--workers", workers)
    assert_noise_is_on_stderr(finished)
    assert "\\xe9 on parity" in finished.stdout
    assert finished.stdout.count("4 computed, 0 failed") == 1
    grid = gp.open_results(tmp_path / "results")
    assert ((grid.n_rounds == grid.m) & (grid.metric_fork_in_every_way == 1)).all()
    assert len(find_study(tmp_path / "results", None).contents().journal) == 4
    if not workers:
        assert "\\xe9tude (seed 0)" in geopac_process("status", "results", "étude").stdout


@pytest.mark.slow
def test_fit(geopac_process, tmp_path):
    rows = "".join(f"{x},{x % 3},{'é' if x > 9 else 'e'}\n" for x in range(20))
    (tmp_path / "table.csv").write_text(f"a,b,class\n{rows}", encoding="utf-8")
    finished = geopac_process("fit", "table.csv", "--label", "class", "--learner", "loud:Noisy")
    assert_noise_is_on_stderr(finished)
    assert finished.stdout.count("Features") == 1
    assert "\\xe9" in finished.stdout


@pytest.mark.slow
def test_check(geopac_process):
    finished = geopac_process("check", "loud:Noisy", "--json")
    assert_noise_is_on_stderr(finished)
    assert json.loads(finished.stdout)["kind"] == "learner"


@pytest.mark.slow
def test_list(geopac_process, tmp_path):
    (package := tmp_path / "loud-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: loud\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[geopac_dist.learners]\nloud = loud:Noisy\n")
    finished = geopac_process("list", "--json")
    assert_noise_is_on_stderr(finished)
    assert json.loads(finished.stdout)["learners"][-1]["name"] == "loud"


@pytest.mark.slow
def test_a_breakpoint_takes_commands_and_leaves_the_json_whole(geopac_process, tmp_path):
    source = "from unruly import *\nclass Mine(Counting):\n def misbehave(self):\n"
    (tmp_path / "mine.py").write_text(source + "  breakpoint()\n  pass\n")
    (tmp_path / "tiny.toml").write_text(TOML.replace("greedy", "mine:Mine"))
    typed = "p 1000 + self.n_rounds_\nc\n" * 4
    finished = geopac_process("run", "tiny.toml", "--workers", 0, "--json", input=typed)
    assert json.loads(finished.stdout)["computed"] == 4
    assert finished.stderr.count("(Pdb) 1016") == 2


def run_script(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=300)


def test_a_missing_character_is_escaped_and_the_bytes_of_a_path_are_kept():
    finished = run_script(
        "from geopac_dist.cli.stdout import *\nown_stdout()\n"
        "with printing_to(reserve_stdout()): print('\\xe9\\udcc3\\udca9\\u732b')"
    )
    assert finished.stdout == b"\\xe9\xc3\xa9\\u732b\n"


def test_neither_a_thread_nor_a_fork_nor_garbage_writes_among_the_results():
    finished = run_script(
        """
import os, threading
from geopac_dist.cli.stdout import *
class Garbage:
    def __del__(self): print("garbage")
own_stdout()
results = reserve_stdout()
if not os.fork():
    print("fork", file=results, flush=True)
    os._exit(0)
os.wait()
with printing_to(results):
    cycle = Garbage(); cycle.me = cycle; del cycle
    lists = [[] for _ in range(10**5)]
    thread = threading.Thread(target=print, args=["thread"])
    thread.start(); thread.join()
    print("result")
"""
    )
    assert finished.stdout == b"result\n"
    assert sorted(finished.stderr.split()) == [b"fork", b"garbage", b"thread"]
