"""Adding one archive's studies to another."""

import math

import pytest

from geopac_dist.archive.provenance import write_spec
from geopac_dist.archive.storage.paths import locate
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import compact
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.errors import InputError
from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Status
from tests.archive.made_up import MANIFEST, files_under, filled
from tests.support.rows import at_version, errors, overwrite, row, segments
from tests.support.segments import write_segment
from tests.support.specs import plan


def test_a_merge_adds_rows_manifests_and_provenance_once(new_archive):
    source, destination, wider = new_archive(), new_archive(), plan({"m": [16, 32]})
    theirs = filled(source, manifest=wider.manifest)
    origin = {"host": "far", "spec": write_spec(theirs.path, wider.spec)}
    write_segment(theirs.path, [row(wider.manifest, 0.3, m=32, **origin)])
    ours = filled(destination, row(MANIFEST, 0.1))
    assert [report["added"] for report in merge(source, destination)] == [1]
    assert errors(ours) == [0.1, -1, -1, -1, 0.3, -1]
    status = status_of(ours.read())
    assert {entry["host"] for entry in status["provenance"]} == {"far", None}
    assert status["specs"] == [wider.spec]
    compact(ours)
    before = files_under(ours.path)
    assert [report["added"] for report in merge(source, destination)] == [0]
    assert files_under(ours.path) == before


def test_one_clashing_study_stops_a_whole_merge(tmp_path):
    source, destination = tmp_path / "a", tmp_path / "b"
    filled(source, manifest=plan(name="another").manifest)
    filled(source, manifest=plan(seed=1).manifest)
    filled(destination)
    before = files_under(locate(destination))
    with pytest.raises(InputError, match="seed was 0, now 1"):
        merge(source, destination)
    assert files_under(locate(destination)) == before


def test_a_merge_reports_two_results_but_not_two_timings_or_a_failure(tmp_path):
    source, destination = tmp_path / "a", tmp_path / "b"
    filled(destination, row(MANIFEST, 0.1), row(MANIFEST, 0.2, trial=1), row(MANIFEST, 0.3, m=16))
    failure = row(MANIFEST, math.nan, m=16, status=Status.FAILED)
    filled(source, row(MANIFEST, 0.1, seconds=9), row(MANIFEST, 0.25, trial=1), failure)
    ((conflict,),) = (report["conflicts"] for report in merge(source, destination))
    assert (conflict["trial"]["trial"], conflict["values"]) == (1, {"error": [0.2, 0.25]})
    assert errors(find_study(destination, None)) == [0.1, 0.2, 0.3, -1]


def test_a_merge_of_another_version_needs_a_decision(tmp_path):
    source, destination, newer = tmp_path / "a", tmp_path / "b", at_version(MANIFEST, "2")
    filled(source, row(newer, 0.5), row(newer, 0.6, m=16), manifest=newer)
    ours = filled(destination, row(MANIFEST, 0.1))
    with pytest.raises(InputError, match=r"'greedy' is at version 2 in the source.*\n.*--accept"):
        merge(source, destination)
    for accept in ["greedy"], []:
        assert not merge(source, destination, accept)[0]["conflicts"]
        assert errors(ours) == [0.1, -1, 0.6, -1]


def test_a_merge_from_a_copy_repairs_damage(new_archive):
    archive, copy = new_archive(), new_archive()
    study = filled(archive, row(MANIFEST, 0.1))
    merge(archive, copy)
    overwrite(segments(study)[0], b"PAR1", b"PAR2")
    with pytest.warns(UserWarning, match="damaged"):
        assert (merge(copy, archive)[0]["added"], errors(study)) == (1, [0.1, -1, -1, -1])
