"""The manual against the code. `make docs` checks the links between its pages."""

import re

import pytest

from docs.hooks import references
from geopac_dist.study.records import MEASURES
from tests.support.paths import ROOT

PACKAGE = ROOT / "geopac_dist"
PAGES = [*sorted((ROOT / "docs").rglob("*.md")), ROOT / "README.md", ROOT / "CONTRIBUTING.md"]

#: A cited path starts in one of these folders, or is that of a Python file.
FOLDERS = [".ci", "benchmarks", "cluster", "docs", "geopac_dist", "tests", "workflows"]
FOLDERS += [file.parent.name for file in PACKAGE.glob("*/__init__.py")]
PATH = re.compile(
    rf"(?<![\w./-])(?:(?:{'|'.join(map(re.escape, FOLDERS))})/[\w./-]*|\w+/[\w/]+\.py\b)"
)


def missing_citations(text):
    """Return the paths and the benchmarks that a text cites, and that do not exist."""
    paths = [path.rstrip(".") for path in PATH.findall(text)]
    paths += [f"benchmarks/{name}.py" for name in re.findall(r"-m\s+benchmarks\.(\w+)", text)]
    return [path for path in paths if not ((ROOT / path).exists() or (PACKAGE / path).exists())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_what_a_page_cites_exists(page):
    assert missing_citations(page.read_text(encoding="utf-8")) == []


def test_a_citation_of_nothing_is_noticed():
    text = "`study/grid.py`, `engine/gone/`, `old/gone.py` and `python -m benchmarks.gone`."
    assert missing_citations(text) == ["engine/gone/", "old/gone.py", "benchmarks/gone.py"]


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_the_links_of_a_page_outside_the_site_lead_somewhere(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = ROOT / (path or name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_key_of_a_spec_has_a_meaning_in_the_reference():
    rows = [
        row for table in references.SPEC_TABLES.values() for row in references.field_rows(table)
    ]
    assert [key for key, *_, meaning in rows if not meaning] == []
    assert ("`d`", "list of integer ≥ 1, ≤ 1,000", "", "The dimension.") in rows


def test_the_reference_explains_every_measure():
    page = (ROOT / "docs" / "reference" / "results.md").read_text(encoding="utf-8")
    assert [name for name in MEASURES if f"`{name}`" not in page] == []
