"""An MkDocs hook that shows CONTRIBUTING.md as a page of the site."""

from pathlib import Path

from mkdocs.structure.pages import Page

SOURCE = Path(__file__).parents[2] / "CONTRIBUTING.md"


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Return the guide in place of the page that points to it, with links that start in docs/."""
    if page.file.src_uri != "contributing.md":
        return markdown
    return SOURCE.read_text(encoding="utf-8").replace("](docs/", "](")
