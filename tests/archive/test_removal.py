"""Removing a study, a label or snapshots: calmly, beside a run, and stopped at any step."""

import contextlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.archive.manifests import RemovedError, create_manifest
from geopac_dist.archive.new_rows import NewRows
from geopac_dist.archive.segments import Provenance
from geopac_dist.archive.storage.folder import FolderPath
from geopac_dist.archive.storage.paths import locate
from geopac_dist.archive.studies import find_studies, find_study
from geopac_dist.archive.upkeep import removal
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.archive.writer import RunWriter
from geopac_dist.engine.executors import InProcessExecutor
from geopac_dist.engine.run import prepare
from geopac_dist.errors import InputError
from geopac_dist.study.columns import KeyLabels, OutcomeColumns
from geopac_dist.study.component import Component
from tests.archive.made_up import MANIFEST, files_under, filled
from tests.archive.test_s3_faults import proxy  # noqa: F401
from tests.support.failing_proxy import Fault
from tests.support.rows import PROBLEM, dataset_of, errors, register, row
from tests.support.segments import write_segment
from tests.support.specs import files, plan


def with_oops(work_limit=9, **keys):
    table = {"use": "greedy", "work_limit": work_limit}
    return plan(learners=["greedy", "oops"], learner={"oops": table}, **keys)


BOTH = with_oops().manifest
ROWS = [row(BOTH, 0.1), row(BOTH, 0.7, learner="oops")]
BEFORE = [0.1, -1, -1, -1, 0.7, -1, 0.8, -1]
AFTER = [0.1, -1, -1, -1]


def mistaken(archive):
    """Return a study with one segment of both learners, and one of only "oops"."""
    study = filled(archive, row(BOTH, 0.8, m=16, learner="oops"), manifest=BOTH)
    write_segment(study.path, ROWS)
    return study


def write(writer, rows):
    labels = KeyLabels([PROBLEM], ["greedy", "oops"])
    trials, outcomes, _ = zip(*rows, strict=True)
    keys = labels.pack([trial.key for trial in trials])
    writer.write_rows(labels, [NewRows(keys, OutcomeColumns.of(outcomes), Provenance())])


def remove_oops(study):
    return removal.remove_labels(study, ["OOPS"], write=True)


def remove_tiny(archive):
    return removal.remove_study(removal.study_to_remove_from(archive, "tiny"), write=True)


def sound_rows(study):
    report = verify(study)
    assert (report["damage"], report["conflicts"]) == ([], [])
    return report["rows"]


@pytest.mark.slow
def test_a_label_goes_only_with_yes_and_can_then_be_used_again(geopac):
    study = mistaken("a")
    _, old = study.snapshot()
    before = files(Path("a"))
    told = geopac("remove", "a", "tiny", "--label", "oops").stdout
    assert all(words in told for words in ("learner oops", "2 trials", str(old), "Add --yes"))
    assert "3 trials" in geopac("remove", "a", "tiny").stdout
    assert files(Path("a")) == before

    done = json.loads(geopac("remove", "a", "tiny", "--label", "oops", "--yes", "--json").stdout)
    assert (done["removed"], done["trials"], done["snapshots"]) == (True, 2, [str(old)])
    assert (errors(study), sound_rows(study), old.listing()) == (AFTER, 1, [])
    (new,) = Path("a/tiny/snapshots").iterdir()
    assert gp.open_results(new).identical(dataset_of(filled("never", row(MANIFEST, 0.1))))

    assert prepare(with_oops(), "a", dry_run=True).summary.reused == 1
    register(study, again := with_oops(10).manifest)
    write_segment(study.path, [row(again, 0.3, learner="oops")])
    assert (errors(study), sound_rows(study)) == ([*AFTER, 0.3, -1, -1, -1], 2)


def test_a_study_goes_and_leaves_its_neighbour_and_the_users_files(geopac):
    mistaken("a")
    filled("a", manifest=plan(name="tiny2").manifest)
    shutil.copytree("a/tiny", "a/copy")
    Path("a/copy/notes.txt").write_text("mine")
    shutil.rmtree("a/copy/plans")
    assert geopac("remove", "a", "tiny", "--yes").returncode == 0
    assert "notes.txt" in geopac("remove", "a", "copy", "--yes").stdout
    left = sorted(str(path) for path in Path("a").glob("*/*"))
    assert (left, Path("a/tiny").exists()) == (["a/copy/notes.txt", "a/tiny2/plans"], False)
    assert geopac("verify", "a").returncode == 0
    assert prepare(plan(seed=1), "a").summary.reused == 0


@pytest.mark.slow
def test_old_snapshots_go_and_the_newest_stay(geopac):
    study, names = filled("a"), []
    for m in 8, 16:
        write_segment(study.path, [row(MANIFEST, 0.1, m=m)])
        names.append(study.snapshot()[1].name)
    names.append("000001-000000003-000000000000.zarr")
    (study.path / "snapshots" / names[-1] / "error" / "c.0").create(b"unfinished")
    for options, left in ("--keep 0", names), ("--yes", names[1:]), ("--keep 0 --yes", []):
        assert geopac("remove", "a", "tiny", "--snapshots", *options.split()).returncode == 0
        assert ((study.path / "snapshots").listing(), sound_rows(study)) == (left, 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tinny", "Did you mean 'tiny'"),
        ("../a/tiny", "There is no study"),
        ("tiny --label ops", "Did you mean 'oops'"),
        ("tiny --label test", "no label 'test'"),
        ("tiny --label parity", "leave out --label"),
        ("tiny --label oops --label greedy", "leave out --label"),
        ("tiny --keep 1", "needs --snapshots"),
        ("tiny --label oops --snapshots", "not both"),
    ],
)
def test_a_wrong_removal_changes_nothing(geopac, words, cause):
    filled("a", manifest=BOTH)
    before = files(Path("a"))
    finished = geopac("remove", "a", *words.split(), "--yes")
    assert (finished.returncode, files(Path("a"))) == (2, before)
    assert cause in finished.stderr


def test_a_label_takes_its_sweep_and_what_was_asked_only_with_it(study):
    kept = plan(learners=["greedy", "x"], learner={"x": {"use": "greedy"}})
    register(study, kept.manifest)
    swept = {"x": {"use": "parity", "sweep": {"instance": [1, 2]}}}
    other = plan({"m": 99}, learners=["refined"], problem={"target": "x"}, target=swept, trials=5)
    register(study, other.manifest)
    with pytest.raises(InputError, match=r"--label learner\.x or --label target\.x"):
        removal.remove_labels(study, ["x"], write=True)
    assert len(removal.remove_labels(study, ["target.x"], write=True)["labels"]) == 2
    assert study.read().manifest == kept.manifest


def test_a_metric_goes_and_its_trials_stay(tmp_path):
    metric = {("metric", "score"): Component("mine:score", versions=("1",))}
    manifest = replace(MANIFEST, components={**MANIFEST.components, **metric})
    scored = row(manifest, 0.1)
    scored.outcome.measures["metric_score"] = 7.0
    study = filled(tmp_path, scored, manifest=manifest)
    removal.remove_labels(study, ["score"], write=True)
    assert "metric_score" not in dataset_of(study)
    register(study, manifest)
    assert (errors(study), dataset_of(study).metric_score.count()) == (AFTER, 0)


@pytest.mark.slow
def test_a_merge_from_an_older_copy_brings_a_removed_label_back_whole(tmp_path):
    study = mistaken(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    remove_oops(study)
    assert not merge(tmp_path / "copy", tmp_path / "a")[0]["conflicts"]
    assert errors(study) == BEFORE
    remove_oops(study)
    assert (errors(study), sound_rows(study)) == (AFTER, 1)


@pytest.mark.parametrize("reused", [False, True])
def test_a_run_stops_when_its_label_is_removed_and_keeps_its_other_rows(tmp_path, reused):
    study = filled(tmp_path, manifest=BOTH)
    writer = RunWriter(study.path, BOTH)
    write(writer, [row(BOTH, 0.8, m=16, learner="oops")])
    remove_oops(study)
    if reused:
        register(study, with_oops(10).manifest)
    for _ in range(2):
        with pytest.raises(RemovedError, match="learner 'oops' was removed"):
            write(writer, ROWS)
    assert (errors(study), sound_rows(study)) == (AFTER + [-1] * 4 * reused, 1)


def test_a_search_makes_no_room_for_a_removed_label(tmp_path):
    study = filled(tmp_path, manifest=BOTH)
    remove_oops(study)
    study.widen(replace(BOTH, components={}, requests=(BOTH.requests[0].widened([32], 2),)))
    axes = study.read().manifest.grid.axes
    assert (axes["learner"], axes["m"]) == (["greedy"], [8, 16, 32])


@pytest.mark.parametrize("when", ["before its spec", "before its rows", "before its snapshot"])
@pytest.mark.slow
def test_a_run_whose_study_is_removed_leaves_nothing(tmp_path, monkeypatch, when):
    prepared = prepare(plan(learners=["plugins:Constant"]), tmp_path)
    owner, name = {
        "before its spec": (RunWriter, "write_spec"),
        "before its rows": (RunWriter, "write_rows"),
        "before its snapshot": (FolderPath, "create_folder"),
    }[when]
    step = getattr(owner, name)

    def after_removal(*args, **keys):
        monkeypatch.undo()
        remove_tiny(tmp_path)
        return step(*args, **keys)

    monkeypatch.setattr(owner, name, after_removal)
    with pytest.raises(InputError, match=r"was removed|no file in `plans`"):
        prepared.run(InProcessExecutor(prepared.plan))
    assert list(tmp_path.iterdir()) == []


def test_a_plan_that_comes_after_its_study_has_gone_is_taken_back(tmp_path):
    study = filled(tmp_path)
    remove_tiny(tmp_path)
    with pytest.raises(RemovedError):
        create_manifest(study.path, 2, BOTH)
    assert files(tmp_path) == {}


@pytest.mark.slow
def test_rows_that_a_compaction_packs_meanwhile_go_too(tmp_path, monkeypatch):
    study, write = mistaken(tmp_path), removal.write_table

    def write_and_compact(*args):
        monkeypatch.undo()
        written = write(*args)
        compact(study)
        return written

    monkeypatch.setattr(removal, "write_table", write_and_compact)
    remove_oops(study)
    assert (errors(study), sound_rows(study)) == (AFTER, 1)


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_after(n_steps):
    """Let so many changes to a folder happen, and no more."""
    left = iter(range(n_steps))

    def counted(change):
        def step(*args, **keys):
            if next(left, None) is None:
                raise Killed
            return change(*args, **keys)

        return step

    with pytest.MonkeyPatch.context() as patch:
        for name in "create", "delete", "delete_folder", "create_folder":
            patch.setattr(FolderPath, name, counted(getattr(FolderPath, name)))
        yield


def check_label_is_whole_or_gone(study):
    assert errors(study) in (BEFORE, AFTER)
    sound_rows(study)
    remove_oops(study)
    assert (errors(study), sound_rows(study)) == (AFTER, 1)


def check_study_is_whole_or_gone(archive):
    if files_under(locate(archive)):
        try:
            assert errors(find_study(archive, "tiny")) == BEFORE
        except RemovedError:
            with pytest.raises(RemovedError, match="finish it with"):
                prepare(plan(), archive)
        remove_tiny(archive)
    assert files_under(locate(archive)) == {}


@pytest.mark.parametrize("n_steps", range(1, 4))
@pytest.mark.slow
def test_a_label_is_whole_or_gone_after_a_kill(tmp_path, n_steps):
    study = mistaken(tmp_path / "a")
    with killed_after(n_steps), pytest.raises(Killed):
        remove_oops(study)
    merge(tmp_path / "a", tmp_path / "b")
    assert sound_rows(find_study(tmp_path / "b", None)) == 1
    check_label_is_whole_or_gone(study)


@pytest.mark.parametrize("n_steps", range(7))
@pytest.mark.slow
def test_a_study_is_whole_or_gone_after_a_kill(tmp_path, n_steps):
    mistaken(tmp_path)
    with killed_after(n_steps), pytest.raises(Killed):
        remove_tiny(tmp_path)
    check_study_is_whole_or_gone(tmp_path)


def test_a_study_that_is_half_removed_hides_no_other(tmp_path):
    mistaken(tmp_path)
    filled(tmp_path, manifest=plan(name="other").manifest)
    with killed_after(1), pytest.raises(Killed):
        remove_tiny(tmp_path)
    assert [study.name for study in find_studies(tmp_path, None)] == ["other"]


def test_a_removal_outlasts_the_faults_of_s3(s3, proxy):  # noqa: F811
    rng, faults = np.random.default_rng(0), [Fault(409), Fault("reset"), Fault(503, after=True)]
    study = mistaken(archive := f"{s3}/faults-of-removal")
    with proxy.failing(lambda _: faults[rng.integers(3)] if rng.random() < 0.3 else None):
        remove_oops(study)
        assert (errors(study), sound_rows(study)) == (AFTER, 1)
        remove_tiny(archive)
    assert (proxy.n_faults > 10, files_under(locate(archive))) == (True, {})


def test_a_server_that_only_says_yes_loses_no_row_and_is_noticed(s3, proxy, monkeypatch):  # noqa: F811
    monkeypatch.setattr(removal, "_MAX_PASSES", 2)
    study = mistaken(f"{s3}/forgetful")
    with (
        proxy.failing(lambda r: Fault(200) if r.method == "PUT" and "/journal/" in r.key else None),
        pytest.raises(InputError, match="still holds rows"),
    ):
        remove_oops(study)
    check_label_is_whole_or_gone(study)
