"""A row counts only for the definition that made it."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import geopac_dist as gp
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.engine.executors import InProcessExecutor
from geopac_dist.engine.run import prepare
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.component import Component
from tests.archive.made_up import MANIFEST, filled
from tests.archive.test_journal import add_as_another_tool
from tests.support.rows import dataset_of, errors, register, row
from tests.support.segments import write_segment
from tests.support.specs import assert_same_results, plan, spec

OTHER_MEANINGS = [
    {"seed": 1},
    {"learner": {"greedy": {"work_limit": 9}}},
    {"target": {"parity": {"instance": 1}}},
    {"test": {"max_points": 20_000}},
]


@pytest.mark.slow
def test_a_new_seed_after_the_plans_are_lost_reuses_nothing(tmp_path, geopac):
    old = gp.run(spec(), "a", workers=0)
    shutil.rmtree("a/tiny/plans")
    with pytest.raises(DamageError, match="no file in `plans`"):
        gp.open_results("a")
    with pytest.warns(UserWarning, match="4 rows .* do not count"):
        new = gp.run(spec(seed=1), "a", workers=0)
    assert_same_results(new, gp.run(spec(seed=1), "b", workers=0))
    assert not np.array_equal(new.error, old.error)
    assert "4 rows" in geopac("status", "a").stderr
    assert geopac("export", "a", "-o", "rows.csv").returncode == 0
    assert pd.read_csv("rows.csv").error.tolist() == pytest.approx(new.error.values.ravel())

    shutil.rmtree("a/tiny/plans")
    with pytest.warns(UserWarning, match="4 rows .* do not count"):
        assert prepare(plan(), "a").summary.reused == 4
    assert gp.open_results("a").equals(old)


@pytest.mark.parametrize("keys", OTHER_MEANINGS)
def test_an_archive_copied_over_another_takes_none_of_its_rows(tmp_path, keys):
    study = filled(tmp_path / "a", row(MANIFEST, 0.1), row(MANIFEST, 0.2, m=16))
    other = plan(**keys).manifest
    filled(tmp_path / "b", row(other, 0.5), manifest=other)
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    compact(study)
    assert errors(study) == [0.5, -1, -1, -1]
    report = verify(study)
    assert (report["rows"], report["conflicts"], len(report["damage"])) == (3, [], 1)
    assert report["damage"][0].startswith("2 rows of 'greedy'")
    with pytest.warns(UserWarning, match="2 rows .* do not count"):
        assert not merge(tmp_path / "a", tmp_path / "c")[0]["conflicts"]
    assert gp.open_results(tmp_path / "c").equals(dataset_of(study))


def test_a_study_that_has_lost_its_plans_is_not_passed_over(tmp_path, geopac):
    filled("a", row(MANIFEST, 0.1))
    filled("a", manifest=plan(name="another").manifest)
    shutil.rmtree("a/tiny/plans")
    for words, status in (["verify", "a"], 1), (["merge", "a", "b"], 2):
        finished = geopac(*words)
        assert finished.returncode == status
        assert "tiny has no file in `plans`" in finished.stdout + finished.stderr


def test_plans_of_two_archives_that_contradict_each_other_are_refused(tmp_path):
    filled(tmp_path / "a")
    filled(tmp_path / "a", manifest=plan({"m": 32}).manifest)
    filled(tmp_path / "b", manifest=plan(**OTHER_MEANINGS[1]).manifest)
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    with pytest.raises(DamageError, match=r"000002.json holds other.*work_limit was 9"):
        gp.open_results(tmp_path / "a")


def test_a_run_whose_plans_are_replaced_meanwhile_says_so(tmp_path):
    prepared = prepare(plan(), tmp_path)
    shutil.rmtree(tmp_path / "tiny/plans")
    filled(tmp_path, manifest=plan(seed=1).manifest)
    with pytest.raises(InputError, match="replaced during this run"):
        prepared.run(InProcessExecutor(prepared.plan))


def test_a_metric_counts_only_for_the_function_that_gave_it(tmp_path):
    def with_metric(use):  # Two functions of one module have one version.
        metric = {("metric", "score"): Component(use, versions=("source-1",))}
        return replace(MANIFEST, components={**MANIFEST.components, **metric})

    first, second = with_metric("mine:A.score"), with_metric("mine:B.score")
    scored = row(first, 0.1)
    scored.outcome.measures["metric_score"] = 7.0
    study = filled(tmp_path, scored, manifest=first)
    assert dataset_of(study).metric_score.values.flat[0] == 7
    shutil.rmtree(tmp_path / "tiny/plans")
    assert not register(study, second).done(second.grid, metrics=["score"]).any()
    assert dataset_of(study).metric_score.isnull().all()
    assert errors(study) == [0.1, -1, -1, -1]


def test_a_row_that_another_tool_wrote_with_no_fingerprint_counts(study):
    register(study, MANIFEST)
    write_segment(study.path, [row(MANIFEST, 0.1)])
    add_as_another_tool(study, lambda rows: rows.drop(columns="fingerprint").assign(m=16, batch=7))
    assert errors(study) == [0.1, -1, 0.1, -1]
