"""Which of the journal's rows count."""

import math

from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Status
from tests.support.rows import errors, register, row
from tests.support.segments import write_segment
from tests.support.specs import plan


def test_a_success_beats_a_failure_and_then_the_first_row_stays(study):
    manifest = plan().manifest
    register(study, manifest)
    for error, status in [(math.nan, Status.FAILED), (0.25, Status.OK), (0.5, Status.OK)]:
        write_segment(study.path, [row(manifest, error, status=status)])
    write_segment(study.path, [row(manifest, math.nan, status=Status.TIMEOUT)])
    assert errors(study) == [0.25, -1, -1, -1]


def test_a_skip_beats_a_failure_and_loses_to_a_success(study):
    manifest = plan().manifest
    register(study, manifest)
    found = []
    for status in Status.FAILED, Status.SKIPPED, Status.TIMEOUT, Status.OK, Status.SKIPPED:
        write_segment(study.path, [row(manifest, math.nan, status=status)])
        found += study.read().rows["status"].tolist()
    assert found == [Status.FAILED, Status.SKIPPED, Status.SKIPPED, Status.OK, Status.OK]


def test_of_several_failures_the_last_shows(study):
    manifest = plan().manifest
    register(study, manifest)
    for status in Status.TIMEOUT, Status.FAILED:
        write_segment(study.path, [row(manifest, math.nan, status=status)])
    assert study.read().rows["status"].tolist() == [Status.FAILED]


def test_status_counts_what_any_request_asked_for(study):
    first = plan({"m": [8, 16]}, trials=2).manifest
    second = plan({"m": [16, 32]}, trials=3, exclude=[{"m": 32}]).manifest
    register(study, first)
    register(study, second)
    write_segment(study.path, [row(first, 0.1), row(first, math.nan, 16, status=Status.SKIPPED)])
    status = status_of(study.read())
    assert [status[key] for key in ("planned", "ok", "skipped", "missing")] == [5, 1, 1, 3]
