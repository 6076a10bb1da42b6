"""The pages in one real browser, at a phone's width."""

import json
import re
import ssl
import tomllib

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

import geopac_dist as gp
from tests.service.browsing import assert_fits, editor, new_page, press, report, sign_in, submit
from tests.support.servers import free_port, program, scheduler, tls_proxy, worker
from tests.support.services import TOKEN, serving
from tests.support.specs import TOML, assert_same_results, spec

pytestmark = pytest.mark.slow

NGINX = program("GEOPAC_NGINX", "nginx")
LABEL = "a-halfspace-whose-label-is-far-too-long-for-the-width-of-a-phone"
SEARCH = f"""name = "searched"
learners = ["{LABEL}"]
learner.{LABEL}.use = "halfspace"
grid = {{ d = 1, s = 1 }}
search = {{ eps = 0.05, delta = 0.4, m_max = 400, precision = 0.5 }}
test.max_points = 10_000
"""


@pytest.fixture(scope="module")
def browser():
    """It ends with this module, since Playwright holds the thread's event loop."""
    chromium = program("GEOPAC_CHROMIUM", "chromium", "chromium-browser", "google-chrome")
    if chromium is None:
        pytest.skip("There is no Chromium on PATH, and GEOPAC_CHROMIUM names none.")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, service):
    """A signed-in tab of a phone's width, at the editor."""
    with new_page(browser, service.url) as page:
        page.goto("new")
        sign_in(page)
        yield page


def typed(name):
    return TOML.replace("tiny", name) + "# A comment of mine\n"


def test_the_text_outlasts_a_reload_going_back_and_signing_out(page, service):
    expect(page.locator("#verdict")).to_contain_text("in the study quickstart")
    ready, text = editor(page).input_value(), typed("kept")
    editor(page).fill(text)
    press(page, "Check")
    expect(page.locator("#verdict")).to_contain_text("4 trials in the study kept")
    press(page, "Studies")
    page.go_back()
    expect(editor(page)).to_have_value(text)
    page.reload()
    expect(editor(page)).to_have_value(text)
    expect(page.locator("#verdict")).to_contain_text("in the study kept")

    other_tab = page.context.new_page()
    other_tab.goto("")
    with other_tab.expect_navigation():
        press(other_tab, "Sign out")
    press(page, "Submit")
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    assert service.get("/api/runs?study=kept").json()["runs"] == []
    press(page, "Sign in again")
    sign_in(page)
    expect(editor(page)).to_have_value(text)
    assert_fits(page)
    press(page, "Discard it")
    assert page.evaluate("sessionStorage.length") == 0
    page.reload()
    expect(editor(page)).to_have_value(ready)


def test_a_mistake_is_shown_with_its_line_and_what_to_type(page):
    editor(page).fill(typed("mistaken").replace("greedy", "greedo"))
    expect(page.locator("#verdict")).to_contain_text("Did you mean 'greedy'?")
    press(page, "Line 3")
    selected = "text => text.value.slice(text.selectionStart, text.selectionEnd)"
    assert editor(page).evaluate(selected) == 'learners = ["greedo"]'
    editor(page).fill(typed("mistaken") + "eta = .2\n")
    expect(page.locator("#verdict")).to_contain_text(re.compile(r"Line 10.*0\.2", re.DOTALL))


def test_the_cost_is_told_before_anything_is_submitted(page, archive):
    editor(page).fill(typed("costed"))
    press(page, "Estimate")
    expect(page.locator("#cost")).to_contain_text(re.compile(r"Trials to compute\s*4\s*CPU time"))
    assert not (archive / "costed").exists()
    assert_fits(page)


def test_a_study_is_named_submitted_once_reopened_and_extended(page, service):
    nameless = typed("").partition("\n")[2]
    editor(page).fill(nameless)
    press(page, "Submit")
    expect(page.locator("#verdict")).to_contain_text("The study needs a name")
    page.get_by_label("Name").press_sequentially("mine")
    text = typed("mine")
    expect(editor(page)).to_have_value(text)
    expect(page.locator("#verdict")).to_contain_text("This starts a new study")
    page.get_by_role("button", name="Submit").dblclick()
    page.wait_for_url("**/runs/*")
    (run,) = service.get("/api/runs?study=mine").json()["runs"]
    service.ended(run["id"])
    page.go_back()
    expect(editor(page)).to_have_value(text)

    page.goto(f"runs/{run['id']}")
    press(page, "Edit and extend")
    expect(editor(page)).to_have_value(text)
    expect(page.get_by_label("Name")).to_have_value("mine")
    expect(page.locator("#verdict")).to_contain_text("This extends a study")
    more = service.ended(submit(page, text.replace("trials = 2", "trials = 3")))
    assert (more["done"], more["computed"]) == (6, 2)

    page.goto("studies/mine")
    press(page, "Edit and extend")
    expect(page.locator("#verdict")).to_contain_text("0 to compute, 6 in the archive")
    assert tomllib.loads(editor(page).input_value())["trials"] == 3
    page.goto("new")
    expect(page.get_by_label("Name")).to_have_value("quickstart")


def test_a_run_shows_its_progress_its_curve_and_its_m_star_as_it_goes(page):
    text = TOML.replace("tiny", "browsed").replace("trials = 2", "trials = 20000")
    submit(page, text.replace("[8, 16]", "[100, 10000]"))
    expect(curve := page.get_by_alt_text("The error against m")).to_be_visible()
    assert curve.evaluate("picture => picture.decode().then(() => picture.naturalWidth)") > 100
    expect(page.locator("#m-star")).to_contain_text("eps = 0.1, delta = 0.05")
    # The page moves on with no reload, and leaves the curve where it is.
    expect(done := page.locator("#progress strong")).not_to_have_text(done.inner_text())
    assert curve.is_visible()
    press(page, "Cancel")
    expect(page.locator("#progress")).to_contain_text("cancelled")


def test_a_search_gives_its_m_star_and_says_why_it_ended(page, service, archive):
    short = submit(page, SEARCH.replace("m_max = 400", "m_max = 2"))
    expect(page.locator("#progress .badge")).to_have_text("no m* found")
    expect(page.locator("#m-star")).to_contain_text("did not meet the goal by m_max")
    assert service.run(short)["searches"] == {"unreached": 1}

    press(page, "Edit and extend")
    submit(page, SEARCH)
    expect(page.locator("#progress .badge")).to_have_text("done")
    expect(page.locator("#m-star")).to_contain_text("The search reached the precision")
    found = gp.sample_complexity(gp.open_results(archive, "searched"), 0.05, 0.4)
    m_star, low, high = (int(found[name].item()) for name in ("m_star", "m_low", "m_high"))
    row = page.locator(".answers tbody tr").first.locator("th, td")
    expect(row).to_have_text([LABEL, str(m_star), f"{low} to {high}"])
    assert_fits(page, row)

    press(page, "Report and downloads")
    expect(page.get_by_label("eps")).to_have_value("0.05")
    expect(page.get_by_label("delta")).to_have_value("0.4")
    cells = (
        report(page)
        .locator("tbody tr")
        .first.locator("td")
        .filter(has_text=re.compile(f"^({m_star}|{low} to {high})$"))
    )
    expect(cells).to_have_text([str(m_star), f"{low} to {high}"])
    assert_fits(page, cells)
    # The first run still tells how its own search ended.
    assert "did not meet the goal by m_max" in service.get(f"/runs/{short}/answer").text


def test_skipped_and_failed_trials_are_counted_and_explained(page, service, offered):
    skipping = spec({"d": 3}, name="skipping", learners=["subdivision"], trials=24)
    skipped = service.ended(service.submit(skipping))
    assert (skipped["done"], skipped["skipped"], skipped["failed"]) == (48, 48, 0)
    (offered / "open").touch()
    learner = {"gated": {"gate": str(offered), "fail": True}}
    failing = spec(name="failing", learners=["gated", "greedy"], learner=learner)
    failed = service.ended(service.submit(failing))

    page.goto("")
    listed = page.locator(".runs li")
    expect(listed.filter(has_text="skipping")).to_contain_text("48 of 48 trials, 48 skipped")
    expect(listed.filter(has_text="skipping")).to_contain_text("no m* found")
    expect(listed.filter(has_text="failing")).to_contain_text("4 failed or timed out")
    assert_fits(page)
    page.goto(f"runs/{skipped['id']}")
    expect(page.locator("#failures")).to_contain_text("48 skipped")
    page.goto(f"runs/{failed['id']}")
    expect(page.locator("#failures")).to_contain_text("It was told to fail.")
    expect(page.locator("#m-star")).to_contain_text("press Retry on the run's page")
    assert_fits(page)
    advice = service.get("/studies/failing/report?method=smooth&where=learner=gated").text
    assert "press Retry on the run" in advice
    assert not re.search("--where|--retry|geopac status|geopac complexity", advice)
    with page.expect_navigation():
        page.get_by_role("button", name="Retry").dblclick()
    again, _ = service.get("/api/runs?study=failing").json()["runs"]
    assert service.ended(again["id"])["computed"] == 4


@pytest.fixture(scope="module")
def sliced(server, archive):
    grid = {"d": 1, "s": 1, "eta": [0.0, 0.1], "m": [4, 8, 16, 32, 64]}
    learners = ["greedy", "halfspace", "closure-box"]
    gp.run(spec(grid, name="sliced", trials=12, learners=learners), archive, workers=0)
    return "studies/sliced"


def ticked(page):
    return [box.get_attribute("value") for box in page.locator("[name=where]:checked").all()]


def test_the_form_holds_the_whole_slice_and_follows_the_report_back(page, sliced):
    learners = "where=learner=greedy&where=learner=Halfspace"
    page.goto(f"{sliced}?eps=0.3&delta=0.5&{learners}&where=eta=0.00&where=m=64")
    chosen = ["learner=greedy", "learner=halfspace", "eta=0.0", "m=64"]
    assert ticked(page) == chosen
    expect(report(page)).to_contain_text("The learners, ranked")
    assert_fits(page)

    page.get_by_label("eps").fill("0.4")
    page.get_by_label("greedy").uncheck()
    with page.expect_navigation():
        press(page, "Show")
    assert ticked(page) == chosen[1:]
    expect(report(page)).to_contain_text("eps = 0.4")
    expect(page.locator("#downloads")).to_contain_text("These do not follow the slice")
    with page.expect_download() as download:
        press(page, "Answers in JSON")
    (row,) = json.loads(download.value.path().read_text())["answers"]
    assert (row["learner"], row["eta"], row["eps"], row["n_trials"]) == ("halfspace", 0, 0.4, 12)

    page.go_back()
    expect(report(page)).to_contain_text("eps = 0.3")
    expect(page.get_by_label("eps")).to_have_value("0.3")
    assert ticked(page) == chosen


def test_a_forecast_is_for_the_slice_and_is_that_of_the_python_api(page, service, archive, sliced):
    page.goto(f"{sliced}?where=learner=halfspace&where=eta=0")
    press(page, "Forecast")
    expect(page.get_by_label("m", exact=True)).to_have_value("256")
    assert ticked(page) == ["learner=halfspace", "eta=0.0"]
    ds = gp.open_results(archive, "sliced").sel(learner="halfspace", eta=0).squeeze()
    shown = page.locator(".answers strong")
    assert float(shown.inner_text()) == pytest.approx(
        gp.forecast(ds, 256)["error"].item(), rel=0.05
    )
    assert_fits(page, page.locator(".answers :is(th, td)"))

    page.get_by_label("error").fill("0.02")
    press(page, "Show")
    expect(page.locator(".error")).to_contain_text("Give either m")
    page.get_by_label("m", exact=True).fill("")
    press(page, "Show")
    m = int(gp.forecast(ds, error=0.02)["m"])
    expect(shown).to_have_text(f"{m:,}")
    with page.expect_download() as download:
        press(page, "This forecast in JSON")
    assert [row["m"] for row in json.loads(download.value.path().read_text())["forecasts"]] == [m]


def test_a_wrong_question_stays_in_the_form_above_its_error(page, sliced):
    page.goto(f"{sliced}?method=quick&where=learner=nobody&where=colour=red")
    assert ticked(page) == ["learner=nobody", "colour=red"]
    expect(page.get_by_label("method")).to_have_value("quick")
    expect(page.frame_locator("#report").locator(".error")).to_contain_text("method must be")


@pytest.mark.skipif(not NGINX, reason="There is no nginx on PATH, and GEOPAC_NGINX names none.")
def test_a_service_on_s3_with_its_own_scheduler_behind_tls_through_a_restart(
    s3, browser, geopac, tmp_path, monkeypatch
):
    archive, port, dask_port = f"{s3}/deployed", free_port(), free_port()
    address = f"tcp://127.0.0.1:{dask_port}"
    more = TOML.replace("trials = 2", "trials = 3")
    with (
        scheduler(dask_port),
        worker(address),
        tls_proxy(NGINX, tmp_path, port) as (url, certificate),
        new_page(browser, url, ignore_https_errors=True) as page,  # It signed its own certificate.
    ):

        def status_with(cookie):
            trusted = ssl.create_default_context(cafile=certificate)
            cookies = {cookie["name"]: cookie["value"]}
            return httpx.get(
                f"{url}/", cookies=cookies, verify=trusted, trust_env=False
            ).status_code

        with serving(archive, "--scheduler", address, port=port) as service:
            page.goto("new")
            sign_in(page)
            (ended,) = page.context.cookies()
            assert (ended["secure"], status_with(ended)) == (True, 200)
            with page.expect_navigation():
                press(page, "Sign out")
            assert status_with(ended) == 401
            sign_in(page)

            page.goto("new")
            submit(page, TOML)
            expect(page.locator("#progress .badge")).to_have_text("done")
            expect(page.locator("#m-star")).to_contain_text("4 trials")
            press(page, "Edit and extend")
            expect(page.locator("#verdict")).to_contain_text("4 in the archive")
            assert service.end() == []
            service.check_log()

        editor(page).fill(more)
        press(page, "Submit")
        expect(page.get_by_text("Your text is kept: press")).to_be_visible()

        with serving(archive, "--scheduler", address, port=port) as service:
            assert status_with(ended) == 401
            press(page, "Submit")
            expect(page.locator("#progress")).to_contain_text("6 of 6 trials; 2 computed now")
            press(page, "Report and downloads")
            expect(report(page)).to_contain_text("6 of 6 planned trials")
            with page.expect_download() as download:
                press(page, "CSV")
            assert download.value.path().read_text().count("\n") == 1 + 6

            (tmp_path / "tiny.toml").write_text(more)
            monkeypatch.setenv("GEOPAC_TOKEN", TOKEN)
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            run = json.loads(geopac("submit", "tiny.toml", "--url", url, "--json").stdout)
            assert (run["state"], run["done"], run["computed"]) == ("done", 6, 0)
            service.check_log()
    direct = gp.run(tmp_path / "tiny.toml", tmp_path / "direct", workers=0)
    assert_same_results(gp.open_results(archive), direct)
