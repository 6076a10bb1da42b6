"""The cache of compiled kernels, shared by unlike processors and on disks that fail."""

import os
import runpy
import subprocess
import sys

import numba
import pytest

from geopac_dist.geometry import jit

KERNEL = "def double(n):\n    return 2 * n\n"

# Prints the kernel's answer, and whether its code came from the cache.
PROGRAM = """
import resource, sys
import doubling
from geopac_dist.geometry import jit
if "full" in sys.argv:
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
compiled = jit._compile(doubling.double, (jit.INT,), "source")
print(compiled(4), bool(compiled.stats.cache_hits))
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text(KERNEL, encoding="utf-8")
    (tmp_path / "program.py").write_text(PROGRAM, encoding="utf-8")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path


def was_cached(home, source="source"):
    double = runpy.run_path(str(home / "doubling.py"), run_name="math")["double"]
    compiled = jit._compile(double, (jit.INT,), source)
    assert compiled(4) == 8
    return bool(compiled.stats.cache_hits)


def start(home, *arguments, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(home / "cache")} | variables
    command = [sys.executable, home / "program.py", *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate(timeout=300)[0].strip()


def test_cached_code_serves_only_the_source_that_it_came_from(home):
    assert [was_cached(home, source) for source in ("old", "new", "old")] == [False, False, True]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_file_is_replaced(home, suffix):
    was_cached(home)
    (path,) = home.rglob(f"*.{suffix}")
    for size in 0, path.stat().st_size // 2:
        os.truncate(path, size)
        assert [was_cached(home), was_cached(home)] == [False, True]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_can_be_neither_read_nor_written_is_done_without(home, suffix):
    was_cached(home)
    (path,) = home.rglob(f"*.{suffix}")
    path.unlink()
    path.mkdir()
    assert not was_cached(home)


@pytest.mark.slow
def test_unlike_processors_share_no_file(home):
    for cached in False, True:
        processes = start(home), start(home, NUMBA_CPU_NAME="generic")
        assert list(map(output, processes)) == [f"8 {cached}"] * 2
    # Each has an index of its own, and so no number to race for.
    assert len(list(home.rglob("*.nbi"))) == len(list(home.rglob("*.1.nbc"))) == 2


@pytest.mark.slow
def test_a_full_disk_only_keeps_code_out_of_the_cache(home):
    assert output(start(home, "full")) == "8 False"
    assert not list(home.rglob("*.nbc*"))
    assert [was_cached(home), was_cached(home)] == [False, True]
