"""Fixtures that stand for a user's files and installed packages."""

import importlib
import sys

import pytest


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
