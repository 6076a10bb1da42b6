"""What a user does in a browser."""

import contextlib

from playwright.sync_api import expect

from tests.support.services import TOKEN

WIDTH = 390


@contextlib.contextmanager
def new_page(browser, url, **options):
    """Yield a tab. A test fails if a script does, or if anything is asked of another site."""
    viewport = {"width": WIDTH, "height": 800}
    with browser.new_context(base_url=f"{url}/", viewport=viewport, **options) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        urls, faults = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield page
    assert faults == []
    assert [asked for asked in urls if not asked.startswith((f"{url}/", "data:"))] == []


def press(page, name):
    """Press a button or follow a link."""
    named = {"name": name, "exact": True}
    page.get_by_role("button", **named).or_(page.get_by_role("link", **named)).click()


def sign_in(page):
    page.get_by_label("Token").fill(TOKEN)
    with page.expect_navigation():
        press(page, "Sign in")


def editor(page):
    return page.get_by_label("The spec, in TOML")


def submit(page, text):
    """Submit a spec from the editor, and return its run's id."""
    editor(page).fill(text)
    press(page, "Submit")
    page.wait_for_url("**/runs/*")
    return page.url.rpartition("/")[2]


def report(page):
    """Return the report of a study's page, once it is drawn."""
    body = page.frame_locator("#report").locator("body")
    expect(body).to_contain_text("Provenance")
    return body


def assert_fits(page, cells=None):
    """Fail if the page is wider than the phone, or if any of some cells is cut off."""
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    for cell in cells.all() if cells else ():
        box = cell.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= WIDTH, cell.inner_text()
        assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth"), cell.inner_text()
