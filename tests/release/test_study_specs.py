"""Each study that the release stored has a spec, which computes nothing."""

import shutil
import tomllib

import pytest

from geopac_dist.archive.studies import find_studies
from geopac_dist.archive.study_spec import study_spec
from geopac_dist.engine.run import prepare
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec
from tests.release import stored


@pytest.mark.slow
def test_the_spec_of_each_study_asks_for_all_its_rows_or_names_its_objects(archive, tmp_path):
    shutil.copy(stored.INPUTS / "table.csv", tmp_path)
    for study in find_studies(archive, None):
        results = study.read()
        text = study_spec(results)
        if study.name in ("notebook", "pipelines"):
            assert tomllib.loads(text)["learners"] == []
            assert all(f'"{label}" is left out' in text for label in results.rows["learner"])
            continue
        (tmp_path / "a.toml").write_text(text, encoding="utf-8")
        summary = prepare(make_plan(read_spec(tmp_path / "a.toml")), archive, dry_run=True).summary
        assert summary.planned == summary.reused == len(results.rows), study.name
