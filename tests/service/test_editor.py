"""What the spec editor starts from, and the line that it blames for an error."""

import tomllib

import pytest

from geopac_dist.errors import InputError
from geopac_dist.service.admission import admit
from geopac_dist.service.editor import line_of
from geopac_dist.service.spec_texts import workflows
from tests.service.settings import SETTINGS
from tests.support.specs import TOML


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("trials = 2", "trials = ", 2),
        ("trials", "trails", 2),
        ("greedy", "greedo", 3),
        ("d = 2", "d = 9", 6),
        ("\ns = 2", "\ns = 0", 7),
        ("[8, 16]", "[8, 999]", 8),
        ("\ns = 2", "", None),
    ],
)
def test_the_editor_finds_the_line_of_an_error(old, new, line):
    text = TOML.replace(old, new)
    with pytest.raises((InputError, tomllib.TOMLDecodeError)) as error:
        admit(tomllib.loads(text), SETTINGS)
    assert line_of(str(error.value), text) == line


def test_the_editor_names_each_workflow_as_its_file_would():
    assert next(iter(workflows())) == "quickstart"
    assert all(tomllib.loads(text)["name"] for text in workflows().values())
    assert tomllib.loads(workflows()["quickstart"])["name"] == "quickstart"
