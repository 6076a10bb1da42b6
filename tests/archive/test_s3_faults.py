"""S3 behind a proxy that fails requests. `benchmarks/s3_faults.py` tries far more."""

import os
import uuid
from collections import Counter

import pytest

import geopac_dist as gp
from geopac_dist.archive.storage import s3_requests
from geopac_dist.archive.storage.paths import locate
from geopac_dist.errors import DamageError, InputError
from tests.archive.s3_commands import COMMANDS, Compact, Merge, Run
from tests.support.failing_proxy import Fault, failing_proxy


@pytest.fixture
def proxy(s3, monkeypatch):
    monkeypatch.setattr(s3_requests, "_FIRST_PAUSE_SECONDS", 0.001)
    with failing_proxy(os.environ["AWS_ENDPOINT_URL"]) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("calm") / "archive"


@pytest.mark.parametrize(
    "fault",
    [Fault(409), Fault("reset"), Fault("cut"), Fault(503, after=True)],
    ids=["conflict", "reset before", "reset after", "busy after"],
)
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_ends_well_though_each_request_fails_at_first(s3, proxy, folder, name, fault):
    command, tries = COMMANDS[name](s3, folder), Counter()

    def every_other_try(request):
        tries[request] += 1
        return fault if tries[request] % 2 else None

    with proxy.failing(every_other_try):
        command()
    assert proxy.n_faults >= len(tries) > 5
    command.check_done()


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("kind", [Compact, Merge])
def test_a_command_that_is_stopped_at_any_write_loses_nothing(s3, proxy, kind, after):
    def stop(request):
        writes = [r for r in proxy.requests if r.method in ("PUT", "POST", "DELETE")]
        return Fault(403, after) if len(writes) > n_stops else None

    for n_stops in range(3):  # noqa: B007  A segment and two deletions; or a plan, a spec and a row.
        command = kind(s3, None)
        with proxy.failing(stop), pytest.raises(InputError, match="AccessDenied"):
            command()
        command.check_nothing_lost()
        command()
        command.check_done()


@pytest.mark.parametrize("kind", [Compact, Merge])
def test_rows_that_the_server_took_and_did_not_keep_are_noticed(s3, proxy, kind):
    def forget(request):
        return Fault(200) if request.method == "PUT" and "/journal/" in request.key else None

    command = kind(s3, None)
    with proxy.failing(forget), pytest.raises(InputError, match="cannot be read back"):
        command()
    command.check_nothing_lost()


def test_a_conflict_that_lasts_is_an_error_and_deletes_nothing(s3, proxy, monkeypatch):
    monkeypatch.setattr(s3_requests, "PATIENCE_SECONDS", 0.05)
    command = Compact(s3, None)
    with (
        proxy.failing(lambda request: Fault(409) if request.method == "PUT" else None),
        pytest.raises(InputError, match=r"Cannot write.*ConditionalRequestConflict"),
    ):
        command()
    command.check_nothing_lost()


def test_a_write_whose_answer_is_lost_knows_its_own_file(s3, proxy):
    file = locate(s3) / uuid.uuid4().hex
    with proxy.failing(lambda _: Fault("reset", True) if len(proxy.requests) == 1 else None):
        assert (file.create(b"ours"), file.create(b"theirs"), file.read()) == (True, False, b"ours")


def test_an_unfinished_snapshot_is_finished_and_an_outage_is_not_damage(s3, proxy, folder):
    def refuse(method):
        return proxy.failing(
            lambda r: Fault(403) if r.method == method and "/error/c" in r.key else None
        )

    command = Run(s3, folder)
    with refuse("PUT"), pytest.raises(InputError, match="AccessDenied"):
        command()
    command()
    (name,) = (locate(command.archive) / "tiny/snapshots").listing()
    with refuse("GET"), pytest.raises(InputError, match="AccessDenied") as caught:
        gp.open_results(f"{command.archive}/tiny/snapshots/{name}")
    assert not isinstance(caught.value, DamageError)
    command.check_done()


def test_a_policy_for_one_prefix_is_enough(s3, proxy, folder):
    """It refuses all keys outside PREFIX/*, and does not say that a key inside is absent."""
    command, written = Run(s3, folder), set()
    prefix = command.archive.removeprefix(f"{s3}/") + "/"

    def policy(request):
        if request.method == "PUT":
            written.add(request.key)
        is_absent = request.method in ("GET", "HEAD") and request.key not in written
        return Fault(403) if is_absent or not request.key.startswith(prefix) else None

    with proxy.failing(policy):
        command()
        command.check_done()
    assert proxy.n_faults
