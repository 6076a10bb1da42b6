"""A study that is handled in many parts on disk gives what it gives as one table in memory."""

import itertools
import math
import pickle
import random
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

from geopac_dist.archive import dataset, scratch, sorting
from geopac_dist.archive.anonymity import anonymous
from geopac_dist.archive.snapshots import content_hash
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep import merge
from geopac_dist.archive.upkeep.export import export
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.estimates.caveats import counts_by_cell
from geopac_dist.reports.reasons import reasons
from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Status
from tests.archive.made_up import filled
from tests.support.rows import at_version, register, row, segments
from tests.support.segments import write_segment
from tests.support.specs import plan


@contextmanager
def in_small_parts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scratch, "FULL_ROWS", 25)
        patch.setattr(scratch, "MAX_HELD_BYTES", 0)
        patch.setattr(scratch, "_MAX_SHARED_TEXT_BYTES", 40)
        patch.setattr(sorting, "_PIECES", 4)
        patch.setattr(merge, "_BATCH_ROWS", 20)
        yield


@pytest.mark.parametrize("seed", range(5))
def test_sorting_keeps_every_row_and_parts_no_equal_keys(seed):
    rng = np.random.default_rng(seed)
    keys = [rng.integers(10 ** (seed % 3 + 1), size=rng.integers(30)) for _ in range(12)]
    texts = [pa.array([f"key {k}" for k in some], pa.string()).dictionary_encode() for some in keys]
    tables = [pa.table({"key": some, "text": text}) for some, text in zip(keys, texts, strict=True)]
    with in_small_parts():
        parts = [table.to_pydict() for table in sorting.in_order(tables, "key")]
    found = [pair for part in parts for pair in zip(part["key"], part["text"], strict=True)]
    assert found == [(k, f"key {k}") for k in sorted(np.concatenate(keys))]
    assert len(parts) > 2
    assert all(one["key"][-1] < other["key"][0] for one, other in itertools.pairwise(parts))


def messy_study(archive):
    """Return a study with repeats, failures, versions and a late metric, and what counts."""
    keys = {"grid": {"m": [1, 2, 3], "eta": [0, 0.1]}, "trials": 12, "learners": ["greedy", "sq"]}
    old = plan(**keys).manifest
    new = at_version(plan(**keys, metrics=["plugins:positives"]).manifest, "2")
    study, rng, best = filled(archive, manifest=old), random.Random(0), {}
    for number, manifest in enumerate([old] * 4 + [new] * 4):
        rows = []
        for key in rng.sample(
            [*itertools.product(keys["learners"], [0, 0.1], [1, 2, 3], range(11))], 15
        ):
            learner, eta, m, trial = key
            status = rng.choice([Status.OK, Status.OK, Status.FAILED, Status.SKIPPED])
            error = rng.random() if status == Status.OK else math.nan
            message = None if status == Status.OK else f"{rng.choice('aé')} {rng.randrange(9)}"
            made = row(
                manifest, error, m, trial, status, learner, eta, message=message, host=learner
            )
            measures = {**made.outcome.measures, "metric_positives": number}
            rows.append(made._replace(outcome=made.outcome._replace(measures=measures)))
            is_newer = manifest is new and learner == "greedy"
            age = number if status == Status.FAILED else -number
            rank = is_newer, status == Status.OK, status == Status.SKIPPED, age
            best[key] = max(best.get(key, ()), (rank, status, error, message))
        write_segment(study.path, rows)
    register(study, new, accept=["greedy"])
    columns = ["learner", "eta", "m", "trial", "status", "error", "message"]
    return study, pd.DataFrame([(*key, *best[key][1:]) for key in sorted(best)], columns=columns)


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    study, expected = messy_study(tmp_path_factory.mktemp("messy"))
    with in_small_parts():
        in_parts = study.read()
    assert len(in_parts.tables) > 2
    return study, expected, study.read(), in_parts


def test_the_same_rows_count(messy):
    _, expected, whole, in_parts = messy
    found = in_parts.rows[expected.columns].astype(expected.dtypes).reset_index(drop=True)
    pd.testing.assert_frame_equal(found.fillna({"message": ""}), expected.fillna({"message": ""}))
    assert whole.rows["metric_positives"].count() > 10
    assert content_hash(in_parts) == content_hash(whole)
    assert in_parts.version_counts() == whole.version_counts()
    wanted = {"retry": True, "metrics": ["positives"]}
    grid = whole.manifest.grid
    assert np.array_equal(in_parts.done(grid, **wanted), whole.done(grid, **wanted))


def test_summaries_add_up_over_the_parts(messy):
    _, expected, whole, in_parts = messy
    assert status_of(in_parts) == status_of(whole)
    assert reasons(in_parts, max_others=2) == reasons(whole, max_others=2)
    pd.testing.assert_frame_equal(counts_by_cell(in_parts), counts_by_cell(whole))
    cells = [cell["trial"].tolist() for _, cell in in_parts.cells(["trial"])]
    assert cells == expected.groupby(["learner", "eta", "m"])["trial"].agg(list).tolist()


def test_a_lazy_dataset_can_be_sent_to_workers(messy, monkeypatch):
    *_, whole, in_parts = messy
    eager = dataset.to_dataset(whole)
    monkeypatch.setattr(dataset, "MAX_EAGER", 0)
    lazy = dataset.to_dataset(in_parts, chunk_size=30)
    assert lazy.error.chunks
    xr.testing.assert_identical(pickle.loads(pickle.dumps(lazy)).compute(scheduler="sync"), eager)


def test_exports_are_the_same(messy, tmp_path):
    *_, whole, in_parts = messy
    with in_small_parts():
        export(in_parts, tmp_path / "parts.csv")
        export(anonymous(in_parts), tmp_path / "parts.parquet")
    export(whole, tmp_path / "whole.csv")
    export(anonymous(whole), tmp_path / "whole.parquet")
    assert (tmp_path / "parts.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    pd.testing.assert_frame_equal(*map(pd.read_parquet, tmp_path.glob("*.parquet")))


@pytest.mark.slow
def test_upkeep_loses_no_row_and_finds_the_same_faults(tmp_path):
    study, _ = messy_study(tmp_path / "a")
    results, snapshot = study.snapshot()
    report = verify(study)
    assert report["conflicts"]
    with in_small_parts():
        assert verify(study) == report
        assert compact(study)["segments_after"] == len(segments(study)) == 4
        added = [merge.merge(tmp_path / "a", tmp_path / "b")[0]["added"] for _ in range(2)]
        assert added == [120, 0]
        assert find_study(tmp_path / "b", None).snapshot()[1].name[7:] == snapshot.name[7:]
        segments(study)[0].delete()
        n_lost = results.n_rows - study.read().n_rows
        assert verify(study)["damage"] == [
            f"The journal has lost {n_lost} trials that {snapshot} holds."
        ]


@pytest.mark.slow
def test_a_large_snapshot_merges_once_however_its_rows_were_cut(tmp_path):
    manifest = plan({"m": 8}, trials=50).manifest
    study = filled(tmp_path / "a", manifest=manifest)
    write_segment(study.path, [row(manifest, trial / 64, trial=trial) for trial in range(50)])
    results, snapshot = study.snapshot()
    merge.merge(str(snapshot), tmp_path / "whole")
    with in_small_parts():
        names = "whole", "cut", "cut"
        assert [merge.merge(str(snapshot), tmp_path / n)[0]["added"] for n in names] == [0, 50, 0]
    merged = find_study(tmp_path / "cut", None).read()
    assert content_hash(replace(merged, software=())) == content_hash(results)
