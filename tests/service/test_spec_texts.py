"""The TOML that the editor starts from."""

import tomllib

import pytest

from geopac_dist.service.spec_texts import toml_of_run, workflows
from tests.support.paths import ROOT
from tests.support.specs import TOML

KEYS = tomllib.loads(TOML)


def test_the_editor_names_each_workflow_as_its_file_would():
    assert next(iter(workflows())) == "quickstart"
    assert all(tomllib.loads(text)["name"] for text in workflows().values())
    assert tomllib.loads(workflows()["quickstart"])["name"] == "quickstart"


def test_the_editor_offers_every_workflow_that_imports_no_code():
    for path in ROOT.glob("workflows/*.toml"):
        keys = tomllib.loads(path.read_text(encoding="utf-8"))
        uses = [table.get("use", "") for table in keys.get("learner", {}).values()]
        imports = any(":" in name for name in [*keys["learners"], *uses]) or "metrics" in keys
        assert (path.stem in workflows()) != imports, path


@pytest.mark.parametrize(
    ("typed", "is_kept"),
    [
        (TOML, True),
        (TOML.partition("\n")[2], True),  # It was named by its file.
        (TOML.replace("tiny", "renamed since"), False),
        ("damaged = ", False),
    ],
)
def test_a_run_reopens_as_it_was_typed_if_that_is_still_its_spec(typed, is_kept):
    text = toml_of_run(KEYS, f"{typed}# Mine\n")
    assert (tomllib.loads(text), "# Mine" in text) == (KEYS, is_kept)


def test_a_record_that_holds_no_spec_can_still_be_shown():
    assert '"grid": 3' in toml_of_run({"name": "tiny", "grid": 3}, None)
