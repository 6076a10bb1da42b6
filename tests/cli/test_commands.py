"""The list of commands, their help, and `geopac list`."""

import json
import subprocess
import sys

import pytest
import typer.main

import geopac_dist as gp
from geopac_dist.cli import app
from tests.support.paths import ROOT

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_each_of_its_parameters_has_help(name):
    command = COMMANDS[name]
    assert [item.name for item in [command, *command.params] if not item.help] == []


def test_the_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "geopac_dist", "--help"]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"httpx", "matplotlib", "numpy", "pydantic"}
    assert all(name in finished.stdout for name in COMMANDS)


def test_version(geopac):
    assert geopac("--version").stdout == f"geopac_dist {gp.__version__}\n"


def test_list(geopac):
    assert "lattice" in geopac("list").stdout
    listed = json.loads(geopac("list", "--json").stdout)
    assert {"greedy", "halfspace"} <= {learner["name"] for learner in listed["learners"]}
