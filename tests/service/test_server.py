"""One real server with real workers, as programs and browsers use it."""

import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import psutil
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.service.spec_texts import workflows
from tests.support.servers import until
from tests.support.services import MARKUP, TOKEN
from tests.support.specs import TOML, assert_same_results, files, spec

pytestmark = pytest.mark.slow  # Starting the server takes longer than most of its tests do.

LARGE = {"trials": 10_000, "grid": {"m": 20_000}}


def journal_rows(study):
    return sum(len(pd.read_parquet(path)) for path in study.glob("journal/*.parquet"))


def test_a_run_gives_what_the_python_api_gives(service, archive, tmp_path):
    response = service.post("/api/runs", content=TOML, headers={"Content-Type": "application/toml"})
    assert response.status_code == 202
    assert (archive / "tiny" / "runs" / f"{response.json()['id']}.json").is_file()
    run = service.ended(response.json()["id"])
    assert [run[key] for key in ("state", "done", "total", "failed")] == ["done", 4, 4, 0]
    (tmp_path / "tiny.toml").write_text(TOML)
    direct = gp.run(tmp_path / "tiny.toml", tmp_path / "direct", workers=0)
    assert_same_results(gp.open_results(run["snapshot"]), direct)


def test_the_same_spec_at_once_computes_nothing_twice(service, archive):
    with ThreadPoolExecutor(3) as pool:
        ids = list(pool.map(service.submit, [spec(name="twice", trials=10)] * 3))
    runs = [service.ended(run) for run in ids]
    assert [(run["state"], run["done"]) for run in runs] == [("done", 20)] * 3
    assert sorted(run["computed"] for run in runs) == [0, 0, 20]
    assert journal_rows(archive / "twice") == 20


def test_a_form_that_is_sent_twice_makes_one_run_and_another_spec_another(service, signed_in):
    browser, fields = signed_in
    form = fields | {"spec": TOML.replace("tiny", "clicked"), "action": "submit", "form_id": "1"}

    def run_of(changes):
        return browser.post("/new", data=form | changes).headers["location"].rpartition("/")[2]

    with ThreadPoolExecutor(2) as pool:
        (run,) = set(pool.map(run_of, [{}, {}]))
    service.ended(run)
    assert run_of({}) == run
    for changes in {"form_id": "2"}, {"spec": form["spec"] + "# More\n"}:
        service.ended(run_of(changes))
    assert len(service.get("/api/runs?study=clicked").json()["runs"]) == 3


def test_a_small_study_passes_a_large_one_which_can_be_cancelled(service, archive):
    large = service.submit(spec(name="large", **LARGE))
    until(lambda: service.run(large)["done"])
    assert service.ended(service.submit(spec(name="small", trials=4)))["state"] == "done"
    assert service.run(large)["state"] == "running"
    assert service.post(f"/api/runs/{large}/retry").status_code == 409

    behind = [service.submit(spec(name="large", **LARGE)) for _ in range(2)]
    until(lambda: large in (service.run(behind[0])["message"] or ""))
    refused = service.post("/api/runs", json=spec(name="over"))
    assert refused.status_code == 429
    assert "limit of 3" in refused.text
    assert not (archive / "over").exists()

    for run in *behind, large, large:
        assert service.delete(f"/api/runs/{run}").json()["state"] == "cancelled"
    # A later run of the study starts only once those have stopped.
    service.ended(service.submit(spec(name="large", trials=1, grid={"m": 20_000})))
    assert 0 < service.run(large)["done"] <= journal_rows(archive / "large") < 10_000


def test_curves_are_drawn_while_a_run_goes_on_and_again_at_its_end(service):
    run = service.submit(spec(name="live", **LARGE))

    def drawn():
        """The outlines alone, since each drawing has ids of its own."""
        picture = re.search(r'base64,([^"]+)" alt', service.get(f"/runs/{run}/curves").text)
        return picture and re.findall(rb' d="([^"]*)"', base64.b64decode(picture[1]))

    first = until(drawn)
    done = service.run(run)["done"]
    until(lambda: service.run(run)["done"] > done + 5)
    assert service.delete(f"/api/runs/{run}").json()["state"] == "cancelled"
    until(lambda: drawn() not in (first, None))


def test_the_operator_offers_a_table_and_a_learner(service, archive, offered):
    (offered / "open").touch()
    (offered / "t.csv").write_text("x,y\n" + "".join(f"{x},{x % 2}\n" for x in range(40)))
    keys = {"name": "offered", "learners": ["gated", "greedy"], "trials": 2, "grid": {"m": 30}}
    keys |= {
        "learner": {"gated": {"gate": str(offered)}},
        "problem": {"data": "t.csv", "label": "y"},
    }
    run = service.ended(service.submit(keys))
    assert (run["state"], run["done"], run["failed"]) == ("done", 4, 0)
    assert (gp.open_results(archive, "offered").n_test == 10).all()

    for address in "/api/studies/offered/spec.toml", "/new?study=offered", f"/new?run={run['id']}":
        assert 'data = "t.csv"' in html.unescape(service.get(address).text)

    # The curves are drawn again without the table.
    assert "data:image/svg" in service.get(f"/runs/{run['id']}/curves").text
    service.ended(service.submit(keys | {"trials": 3}))
    (offered / "t.csv").unlink()
    assert "data:image/svg" in service.get(f"/runs/{run['id']}/curves").text


def test_a_retry_repeats_what_timed_out(service):
    slow = spec(name="slow", trials=1, timeout=0.2, grid={"d": 4, "m": [4, 50_000]})
    first = service.ended(service.submit(slow))
    assert (first["state"], first["done"], first["failed"] >= 1) == ("done", 2, True)
    again = service.ended(service.post(f"/api/runs/{first['id']}/retry").json()["id"])
    assert again["computed"] == first["failed"]
    assert service.delete(f"/api/runs/{first['id']}").json() == first


def test_results_are_those_of_the_archive(service, archive, shown, geopac):
    ds, path = gp.open_results(archive, shown["study"]), f"/api/studies/{shown['study']}"
    table = pd.read_csv(io.BytesIO(service.get(f"{path}/results.csv").content))
    assert sorted(table["error"]) == pytest.approx(sorted(ds["error"].values.flat))
    with xr.open_dataset(io.BytesIO(service.get(f"{path}/results.nc").content)) as grid:
        assert (grid["error"].values == ds["error"].values).all()
    answers = service.get(f"{path}/complexity?eps=0.3,0.4&delta=0.5&where=learner=greedy").json()
    words = "--eps", "0.3,0.4", "--delta", "0.5", "--where", "learner=greedy", "--json"
    assert answers == json.loads(geopac("complexity", archive, shown["study"], *words).stdout)
    query = "eps=0.3,0.4&delta=0.5&where=learner=greedy&method="
    smooth = geopac("complexity", archive, shown["study"], *words, "--method", "smooth").stdout
    assert service.get(f"{path}/complexity?{query}smooth").json() == json.loads(smooth) != answers
    assert service.get(f"{path}/complexity?{query}quick").status_code == 422
    ranked = geopac("compare", archive, shown["study"], "--eps", "0.4", "--delta", "0.5", "--json")
    assert service.get(f"{path}/compare?eps=0.4&delta=0.5").json() == json.loads(ranked.stdout)
    page = f"/studies/{shown['study']}"
    assert "method=smooth" in service.get(f"{page}?{query}smooth").text
    assert "method must be" in service.get(f"{page}/report?{query}quick").text


def test_a_bundle_and_a_spec_hand_a_study_over(service, archive, shown, tmp_path):
    path, ds = f"/api/studies/{shown['study']}", gp.open_results(archive, shown["study"])
    (tmp_path / "sent.zip").write_bytes(service.get(f"{path}/results.zip").content)
    assert_same_results(gp.open_results(tmp_path / "sent.zip"), ds)
    count = service.post("/api/check", json=tomllib.loads(service.get(f"{path}/spec.toml").text))
    assert [count.json()[key] for key in ("total", "reused", "extends")] == [48, 48, True]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"learners": ["os:system"]}, "would import code"),
        ({"problem": {"data": "../t.csv", "label": "y"}, "grid": {"m": 8}}, "not a file in the"),
        ({"trials": 10**7}, "(--max-trials)"),
    ],
)
def test_an_estimate_is_refused_what_a_run_is(service, keys, words):
    response = service.post("/api/estimate", json=tomllib.loads(TOML) | keys)
    assert response.status_code == 422
    assert words in response.json()["detail"]


def test_a_study_from_elsewhere_shows_up_and_is_never_stale(service, archive):
    for trials in 1, 2:
        gp.run(spec(name="elsewhere", trials=trials), archive, workers=0)
        assert service.get("/api/studies/elsewhere").json()["ok"] == 2 * trials
        listed = {study["name"]: study for study in service.get("/api/studies").json()["studies"]}
        assert listed["elsewhere"]["trials"] == trials
    assert 'studies/elsewhere"' in service.get("/").text
    for seed in 1, 2:  # Each is a new study of one plan, under the same name.
        shutil.rmtree(archive / "elsewhere")
        gp.run(spec(name="elsewhere", seed=seed), archive, workers=0)
        assert service.get("/api/studies/elsewhere").json()["seed"] == seed


def test_a_run_whose_label_or_study_is_removed_says_so(service, archive, geopac):
    run = service.ended(service.submit(spec(name="pruned", learners=["greedy", "halfspace"])))
    for words, message in (["--label", "greedy"], "no learner = greedy"), ([], "no study"):
        assert geopac("remove", archive, "pruned", *words, "--yes").returncode == 0
        for part in "answer", "curves":
            assert message in service.get(f"/runs/{run['id']}/{part}").text


def test_a_damaged_study_hides_no_other(service, archive, shown):
    (archive / "broken" / "plans").mkdir(parents=True)
    (archive / "broken" / "plans" / "000001.json").write_text(MARKUP)
    page = service.get("/").text
    assert "is damaged" in page
    assert shown["study"] in page
    assert service.get("/api/studies/broken/results.csv").status_code == 422


def test_every_route_but_the_health_check_needs_the_token(service, shown):
    paths = service.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/healthz"]
    pages = "/", "/new", "/runs/{id}", "/runs/{id}/curves", "/studies/{name}/report", "/nowhere"
    pages += "/runs/{id}/answer", "/studies/{name}", "/studies/{name}/forecast"
    routes += [*(("get", path) for path in (*pages, "/openapi.json")), ("post", "/new")]
    with service.stranger() as stranger:
        assert stranger.get("/healthz").json()["status"] == "ok"
        assert stranger.head("/healthz").status_code == 200
        for method, path in routes:
            url = path.format(id=shown["id"], name=shown["study"])
            for token in None, "", TOKEN[:-1], TOKEN + "x":
                headers = {} if token is None else {"Authorization": f"Bearer {token}".strip()}
                response = stranger.request(method, url, headers=headers, params={"token": TOKEN})
                assert response.status_code == 401, url
                assert "greedy" not in response.text
                assert response.headers["x-content-type-options"] == "nosniff"


def test_it_listens_on_loopback_and_keeps_the_token_from_its_workers(service, shown):
    server = psutil.Process(service.process.pid)
    family = server.children(recursive=True)
    sockets = [s for process in (server, *family) for s in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert not any(TOKEN in process.environ().values() for process in family)
    assert service.get(service.about()["dashboard"]).status_code == 200


def test_trials_give_way_to_the_server(service):
    service.ended(service.submit(spec(name="nice")))
    server = psutil.Process(service.process.pid)
    family = server.children(recursive=True)
    child = "geopac_dist.engine.worker.start_child"
    trials = [process for process in family if child in process.cmdline()]
    found = {(process.nice(), os.getsid(process.pid)) for process in trials}
    assert found == {(min(server.nice() + 5, 19), os.getsid(server.pid))}


def test_a_session_changes_nothing_for_another_site(service, archive, signed_in):
    browser, fields = signed_in
    form = fields | {"spec": TOML.replace("tiny", "forged"), "action": "submit"}
    for headers in {"Sec-Fetch-Site": "same-site"}, {"Origin": "http://127.0.0.1:1"}:
        assert browser.post("/new", data=form, headers=headers).status_code == 403
        assert browser.post("/sign-in", data={"token": TOKEN}, headers=headers).status_code == 403
    assert browser.post("/new", data=form | {"session": "0" * 32}).status_code == 403
    assert browser.post("/api/runs", json=spec(name="forged")).status_code == 401
    assert not (archive / "forged").exists()
    done = browser.post("/new", data=form, headers={"Origin": service.url}, follow_redirects=True)
    assert service.ended(done.url.path.removeprefix("/runs/"))["study"] == "forged"
    browser.post("/sign-out", data=fields)
    assert browser.get("/").status_code == 401


def test_signing_in_leads_only_to_this_service_and_a_cookie_cannot_be_made_up(service):
    with service.stranger() as browser:
        assert browser.post("/sign-in", data={"token": "wrong"}).status_code == 401
        form = {"token": TOKEN, "then": "//elsewhere.invalid/"}
        response = browser.post("/sign-in", data=form, headers={"X-Forwarded-Proto": "https"})
        assert response.next_request.url.host == "127.0.0.1"
        cookie = response.headers["set-cookie"]
        assert TOKEN not in cookie
        assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
        cookie = cookie.partition(";")[0]
        assert browser.get("/", headers={"Cookie": cookie}).status_code == 200
        assert browser.get("/", headers={"Cookie": cookie.replace("=", "=0")}).status_code == 401


def test_the_editor_counts_trials_and_shows_an_error_by_its_line(archive, signed_in):
    browser, fields = signed_in
    text = TOML.replace("tiny", "counted")
    assert "<strong>4 trials</strong>" in browser.post("/new", data=fields | {"spec": text}).text
    assert not (archive / "counted").exists()
    wrong = text.replace('"greedy"', f'"</textarea>{MARKUP}"')
    page = browser.post("/new", data=fields | {"spec": wrong, "action": "submit"})
    assert page.status_code == 422
    assert "Line 3" in page.text
    assert MARKUP not in page.text
    assert wrong in html.unescape(page.text)


def test_every_ready_workflow_is_within_the_default_limits(service):
    for name, text in workflows().items():
        checked = service.post("/api/check", json=tomllib.loads(text))
        assert checked.status_code == 200, (name, checked.text)


def test_names_and_messages_stay_text_on_every_page(service, shown):
    study, run = f"/studies/{shown['study']}", f"/runs/{shown['id']}"
    asked = f"?eps={MARKUP}&where=learner={MARKUP}"
    paths = "/", study, study + asked, f"{study}/report", f"{study}/report{asked}", run
    paths += f"{study}/forecast", f"{study}/forecast?m={MARKUP}"
    for path in (
        *paths,
        f"{run}/answer",
        f"/new?run={shown['id']}",
        f"/new?study={quote(shown['study'])}",
    ):
        response = service.get(path)
        assert MARKUP not in response.text
        assert "onerror=alert(1)" in response.text, path
        assert "default-src 'none'" in response.headers["content-security-policy"]
    for path in "/studies/", "/runs/", "/new?workflow=", "/new?run=", "/new?study=":
        response = service.get(path + MARKUP)
        assert (response.status_code, MARKUP in response.text) == (404, False)
        assert MARKUP in html.unescape(response.text)


def test_a_page_keeps_each_of_several_values_of_eps(service, shown):
    page = service.get(f"/studies/{shown['study']}?eps=0.2&eps=0.3").text
    assert 'name="eps" value="0.2,0.3"' in page


def test_the_line_of_python_opens_the_study(service, shown):
    page = service.get(f"/studies/{shown['study']}").text
    line, names = html.unescape(re.search(r'<pre class="line">(.*)</pre>', page)[1]), {}
    exec(line, names)
    assert names["ds"].attrs["study"] == shown["study"]


@pytest.mark.parametrize(
    ("body", "kind", "status", "words"),
    [
        (b"#" * 20_001, "toml", 413, "20,000 bytes (--max-body)"),
        ((b"#" * 5000,) * 5, "toml", 413, "20,000 bytes (--max-body)"),
        (TOML, "xml", 415, "application/toml"),
        (b"\xff\xfe", "toml", 422, "UTF-8"),
        ("trials = ", "toml", 422, "not valid TOML"),
        ("[" * 19_000, "json", 422, "not valid JSON"),
        ('{"learners": ' + "[" * 900 + "]" * 900 + "}", "json", 422, "20 deep"),
        ("[]", "json", 422, "JSON object"),
        (json.dumps(spec(name="../out")), "json", 422, "folder's name"),
        (json.dumps(spec(learners=["\ud800"])), "json", 422, "no learner"),
        (json.dumps(spec(timeout=float("nan"))), "json", 422, "timeout"),
        (json.dumps(spec(learners=["os:system"])), "json", 422, "would import code"),
        (json.dumps(spec(trials=10**7)), "json", 422, "5,000,000 (--max-trials)"),
        (json.dumps(spec(name="é (a+b)=1", seed=1)), "json", 422, "seed was 0, now 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_body_is_refused_and_leaves_nothing(
    service, archive, shown, body, kind, status, words
):
    before, content = files(archive.parent), iter(body) if isinstance(body, tuple) else body
    headers = {"Content-Type": f"application/{kind}"}
    response = service.post("/api/runs", content=content, headers=headers)
    assert response.status_code == status
    assert words in response.json()["detail"]
    assert files(archive.parent) == before


@pytest.mark.parametrize(
    "name", ["%2E%2E", "%2E%2E%2F%2E%2E", "%00", "x" * 5000, "%ED%A0%80"], ids=len
)
def test_a_name_in_a_path_reaches_only_a_study(service, name):
    for path in f"/api/studies/{name}/results.csv", f"/studies/{name}", f"/api/runs/{name}":
        assert service.get(path).status_code == 404


def test_submit_follows_a_run_and_says_what_is_wrong(service, geopac, tmp_path, monkeypatch):
    (tmp_path / "by-stem.toml").write_text(TOML.partition("\n")[2])

    def submit(token, url=service.url):
        monkeypatch.setenv("GEOPAC_TOKEN", token)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        return geopac("submit", "by-stem.toml", "--url", url, "--json")

    done = submit(TOKEN)
    assert (done.returncode, "4/4 trials" in done.stderr) == (0, True), done.stderr
    assert [json.loads(done.stdout)[key] for key in ("study", "state")] == ["by-stem", "done"]
    for failed, words in (
        (submit("wrong"), "The token is wrong"),
        (submit(""), "Set GEOPAC_TOKEN"),
        (submit(TOKEN, f"{service.url}/elsewhere"), "answers 404"),
        (submit(TOKEN, "127.0.0.1:1"), "http://"),
    ):
        assert (failed.returncode, words in failed.stderr) == (2, True), failed.stderr


def test_schemathesis_finds_no_fault(service, shown, tmp_path):
    known = {"path.name": shown["study"], "query.eps": "0.3", "query.delta": "0.5"}
    # Left to itself, it hardly ever gets past the refusals of `complexity`.
    pinned = "[parameters]\n" + "".join(f'"{key}" = "{value}"\n' for key, value in known.items())
    # `estimate` reads its body as `check` does, and would run a pilot for each valid one.
    for config, operations in ("", "^(?!estimate)"), (pinned, "complexity"):
        (tmp_path / "schemathesis.toml").write_text(config, encoding="utf-8")
        words = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {TOKEN}", "--seed", "1", "--max-examples", "10"),
            *("--include-operation-id-regex", operations),
            # What makes a spec or a goal valid is more than a schema can say.
            *("--checks", "all", "--exclude-checks", "positive_data_acceptance,use_after_free"),
        ]
        environment = os.environ | {"NO_PROXY": "127.0.0.1"}
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        # The runs that it leaves would fill the queue for later tests.
        for run in service.get("/api/runs", params={"limit": 1000}).json()["runs"]:
            if not run["ended"]:
                service.delete(f"/api/runs/{run['id']}")
                service.ended(run["id"])
