"""Reading a journal that is damaged, comes from other tools, or changes meanwhile."""

import hashlib
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from geopac_dist.archive.journal import read_journal
from geopac_dist.archive.upkeep.maintenance import compact
from tests.archive.made_up import MANIFEST, filled
from tests.support.rows import errors, overwrite, register, row, segments
from tests.support.segments import write_segment
from tests.support.specs import plan


def test_a_damaged_segment_is_named_and_left_out(any_study):
    manifest = plan().manifest
    register(any_study, manifest)
    write_segment(any_study.path, [row(manifest, 0.1)])
    (segment,) = segments(any_study)
    write_segment(any_study.path, [row(manifest, 0.2, m=16)])
    overwrite(segment, b"greedy", b"greedz")
    with pytest.warns(UserWarning, match=segment.name):
        assert errors(any_study) == [-1, -1, 0.2, -1]
    with pytest.warns(UserWarning, match=segment.name):
        assert register(any_study, manifest).done(manifest.grid).sum() == 1


def add_as_another_tool(study, change):
    table, file = pd.read_parquet(io.BytesIO(segments(study)[0].read())), io.BytesIO()
    change(table.drop(columns="trace")).to_parquet(file)
    name = f"{hashlib.sha256(file.getvalue()).hexdigest()}.parquet"
    (study.path / "journal" / name).create(file.getvalue())


def test_segments_may_differ_in_columns_and_packing_keeps_them_all(study):
    manifest = plan().manifest
    register(study, manifest)
    write_segment(study.path, [row(manifest, 0.1)])
    add_as_another_tool(
        study,
        lambda rows: rows.drop(columns=["host", "n_rounds"]).assign(
            m=np.int32(16), batch=7, learner="greedy", novel=2.5
        ),
    )
    assert errors(study) == [0.1, -1, 0.1, -1]
    compact(study)
    (packed,) = segments(study)
    assert pd.read_parquet(io.BytesIO(packed.read()))["novel"].sum() == 2.5


def test_a_file_with_the_right_name_and_no_rows_of_ours_is_damage(study):
    manifest = plan().manifest
    register(study, manifest)
    write_segment(study.path, [row(manifest, 0.1)])
    add_as_another_tool(study, lambda rows: rows.drop(columns="m"))
    with pytest.warns(UserWarning, match="have no `m`"):
        assert errors(study) == [0.1, -1, -1, -1]


class Overtaken:
    """A storage path at which `meanwhile` happens just after each of the first listings."""

    reads_at_once = 1

    def __init__(self, path, meanwhile):
        self._path, self._meanwhile = path, meanwhile

    def __truediv__(self, name):
        return Overtaken(self._path / name, self._meanwhile)

    def listing(self, suffix):
        names = self._path.listing(suffix)
        if self._meanwhile:
            self._meanwhile.pop(0)()
        return names

    def read(self):
        return self._path.read()


@pytest.mark.parametrize("listings", [1, 2])
def test_a_reader_that_has_just_listed_the_journal_loses_no_row(new_archive, listings):
    study = filled(new_archive(), row(MANIFEST, 0.1), row(MANIFEST, 0.2, m=16))
    events = [list] * (listings - 1) + [lambda: compact(study)]
    journal = read_journal(Overtaken(study.path, events))
    (rows,) = journal.frames(["error"])
    assert (sorted(rows.error), events) == ([0.1, 0.2], [])


def test_writers_compactors_and_readers_at_once(new_archive):
    manifest = plan({"m": [1, 2]}, trials=15).manifest
    study, written, done = filled(new_archive(), manifest=manifest), [], threading.Event()

    def write(m):
        for trial in range(15):
            write_segment(study.path, [row(manifest, 0.5, m, trial)])
            written.append(trial)

    def pack():
        while not done.is_set():
            compact(study)

    def read():
        while not done.is_set():
            assert len(written) <= len(study.read().rows)

    with ThreadPoolExecutor(5) as pool:
        others = [pool.submit(work) for work in (pack, pack, read)]
        try:
            list(pool.map(write, [1, 2]))
        finally:
            done.set()
    assert [future.result() for future in others] == [None] * 3
    assert (errors(study), len(study.contents().journal)) == ([0.5] * 30, 30)
