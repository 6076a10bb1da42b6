"""Finding a study, and adding manifests and versions to it."""

import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import geopac_dist as gp
from geopac_dist.archive.storage.paths import locate
from geopac_dist.archive.studies import find_study, study_to_write
from geopac_dist.archive.upkeep.maintenance import compact
from geopac_dist.errors import InputError
from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Status
from geopac_dist.study.versions import check_still_counts
from tests.archive.made_up import files_under
from tests.support.rows import at_version, dataset_of, errors, overwrite, register, row
from tests.support.segments import write_segment
from tests.support.specs import plan


def test_a_run_learns_that_its_version_was_replaced_meanwhile(study):
    old = plan().manifest
    check_still_counts(old, register(study, old).manifest)
    with pytest.raises(InputError, match="--accept greedy"):
        check_still_counts(old, register(study, at_version(old, "2")).manifest)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"seed": 1}, "seed was 0, now 1"),
        ({"test": {"max_points": 20_000}}, r"\[test\]: max_points was 10000, now 20000"),
        ({"learner": {"greedy": {"work_limit": 9}}}, "'greedy': work_limit was the default, now 9"),
        ({"learner": {"greedy": {"use": "halfspace"}}}, 'use was "greedy", now "halfspace"'),
        ({"target": {"parity": {"instance": 1}}}, "target 'parity': instance"),
    ],
)
def test_a_changed_definition_is_refused_and_named(study, keys, words):
    register(study, plan().manifest)
    before = files_under(study.path)
    with pytest.raises(InputError, match=words):
        register(study, plan(**keys).manifest)
    assert files_under(study.path) == before


@pytest.mark.parametrize(
    "name", [("learner", "greedy"), ("target", "parity"), ("noise", "flip"), ("test", "test")]
)
def test_rows_of_another_version_are_reported_and_then_superseded(study, name):
    old = plan().manifest
    new = at_version(old, "2", name)
    register(study, old)
    write_segment(study.path, [row(old, 0.1), row(old, 0.2, m=16)])
    with pytest.raises(InputError, match=f"2 rows from version 1.*\n.*--redo {name[1]}"):
        register(study, new)
    assert errors(study) == [0.1, -1, 0.2, -1]
    assert not register(study, new, redo=[name[1]]).done(new.grid).any()
    write_segment(study.path, [row(new, 0.3)])
    for redo in [name[1]], []:  # Repeating the command loses nothing.
        register(study, new, redo=redo)
        assert errors(study) == [0.3, -1, -1, -1]
    with pytest.raises(InputError, match="1 rows from version 2"):
        register(study, old)


def test_accepted_rows_stay_until_a_later_redo(study):
    old = plan().manifest
    new = at_version(old, "2")
    register(study, old)
    write_segment(study.path, [row(old, 0.1), row(old, 0.2, trial=1)])
    assert register(study, new, accept=["greedy"]).done(new.grid).sum() == 2
    write_segment(study.path, [row(new, 0.3, trial=1), row(new, 0.4, m=16)])
    register(study, new)
    assert errors(study) == [0.1, 0.3, 0.4, -1]
    assert status_of(study.read())["mixed_versions"][0]["versions"] == ["1", "2"]
    register(study, new, redo=["greedy"])
    assert errors(study) == [-1, 0.3, 0.4, -1]


def test_other_labels_of_the_same_code_go_stale_with_it(study):
    def swept(limit):
        return plan(
            learners=["w"], learner={"w": {"use": "greedy", "sweep": {"work_limit": [limit]}}}
        )

    old = swept(1).manifest
    new = at_version(swept(2).manifest, "2", ("learner", "w[work_limit=2]"))
    register(study, old)
    write_segment(study.path, [row(old, 0.1, learner="w[work_limit=1]")])
    with pytest.raises(InputError, match="--redo w "):
        register(study, new)
    assert register(study, new, redo=["w"]).rows.empty


def test_going_back_to_an_accepted_version_lets_its_retry_count(study):
    old = plan().manifest
    new = at_version(old, "2")
    register(study, old)
    register(study, new, accept=["greedy"])
    write_segment(study.path, [row(new, math.nan, status=Status.FAILED)])
    register(study, old)
    write_segment(study.path, [row(old, 0.1)])
    assert errors(study)[0] == 0.1


def test_a_label_cannot_be_respelt(study):
    register(study, plan(learners=["Q"], learner={"Q": {"use": "greedy"}}).manifest)
    with pytest.raises(InputError, match="'q' was spelt 'Q'"):
        register(study, plan(learners=["Q"], learner={"q": {"use": "halfspace"}}).manifest)


def test_a_new_version_needs_no_decision_while_there_are_no_rows(study):
    register(study, plan().manifest)
    results = register(study, at_version(plan().manifest, "2"))
    assert results.manifest.components["learner", "greedy"].versions == ("2",)


@pytest.mark.parametrize(
    ("redo", "accept", "words"),
    [(["gredy"], [], "Did you mean 'greedy'"), (["greedy"], ["Greedy"], "Choose one")],
)
def test_a_wrong_decision_is_refused(study, redo, accept, words):
    with pytest.raises(InputError, match=words):
        register(study, plan().manifest, redo, accept)


def test_writers_that_race_for_a_manifests_number_all_get_one(any_study):
    manifests = [plan({"m": m}).manifest for m in range(1, 7)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda manifest: register(any_study, manifest), manifests))
    assert dataset_of(any_study).m.values.tolist() == list(range(1, 7))


def test_a_newer_format_is_refused(study):
    register(study, plan().manifest)
    (study.path / "plans" / "000002.json").create(json.dumps({"format": 2}).encode())
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        dataset_of(study)


def test_finding_a_study(new_archive):
    archive = new_archive()
    with pytest.raises(InputError, match="no study in"):
        gp.open_results(archive)
    for name in "first", "second":
        register(study_to_write(archive, name), plan(name=name).manifest)
    before = files_under(locate(archive))
    assert gp.open_results(archive, "second").attrs["study"] == "second"
    assert files_under(locate(archive)) == before
    with pytest.raises(InputError, match="Name one of: first, second"):
        gp.open_results(archive)
    with pytest.raises(InputError, match="Did you mean 'second'"):
        gp.open_results(archive, "secnd")


def test_reading_imports_nothing_that_the_archive_names(study):
    register(study, plan(learners=["plugins:Constant"]).manifest)
    overwrite(study.path / "plans" / "000001.json", b"plugins:", b"this:")
    assert dataset_of(study).learner.item() == "this:Constant"
    assert status_of(study.snapshot()[0])["planned"] == 4
    assert "this" not in sys.modules


def test_a_runs_snapshot_has_the_rows_that_were_added_or_packed_since_it_began(study):
    manifest = plan().manifest
    register(study, manifest)
    write_segment(study.path, [row(manifest, 0.1)])
    register(study, manifest)
    write_segment(study.path, [row(manifest, 0.2, m=16)])
    compact(find_study(str(study.path), None))
    results, path = study.snapshot()
    assert results.rows["error"].tolist() == [0.1, 0.2]
    assert path.name.startswith("000001-000000002-")
