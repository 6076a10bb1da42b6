"""When the cache runs a job again, and which studies it lists."""

import asyncio
import itertools
import shutil
from dataclasses import replace

import pytest

import geopac_dist as gp
from geopac_dist.errors import HttpError, InputError
from geopac_dist.service import result_cache
from geopac_dist.service.result_cache import ResultCache
from tests.service.settings import SETTINGS
from tests.support.specs import spec


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    gp.run(spec(trials=1), archive := tmp_path_factory.mktemp("stored"), workers=0)
    return archive


@pytest.fixture
def archive(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "archive")


@pytest.fixture
def cache(archive):
    """Its jobs are async functions, and run in this process."""
    return ResultCache(replace(SETTINGS, archive=str(archive)), lambda job, *args: job(*args))


class CountingJob:
    """Its result is the number of the call. It ends only while `may_end` is set."""

    def __init__(self, first=1, seconds=0):
        self.calls = itertools.count(first)
        self.seconds = seconds
        self.may_end = asyncio.Event()
        self.may_end.set()

    async def __call__(self, settings, study, *args):
        number = next(self.calls)
        await self.may_end.wait()
        await asyncio.sleep(self.seconds)
        return number


def add_segment(archive):
    journal = archive / "tiny" / "journal"
    segments = sorted(journal.iterdir())
    shutil.copy(segments[0], journal / f"copy-{len(segments)}.parquet")


def test_a_job_runs_again_only_for_other_arguments_or_a_changed_study(cache, archive):
    async def scenario(job):
        assert await asyncio.gather(*(cache.result(job, "tiny") for _ in range(3))) == [1, 1, 1]
        assert await cache.result(job, "tiny", "other") == 2
        assert await cache.result(job, "tiny") == 1
        add_segment(archive)
        assert await cache.result(job, "tiny") == 3
        shutil.copy(archive / "tiny/plans/000001.json", archive / "tiny/plans/000002.json")
        assert await cache.result(job, "tiny") == 4

    asyncio.run(scenario(CountingJob()))


def test_the_result_that_was_used_longest_ago_is_dropped(cache):
    async def scenario(job):
        for argument in [*range(64), 0, 64]:
            await cache.result(job, "tiny", argument)
        assert await cache.result(job, "tiny", 0) == 1
        assert await cache.result(job, "tiny", 1) == 66

    asyncio.run(scenario(CountingJob()))


def test_a_failure_is_not_kept(cache):
    failures = [InputError("Not this time.")]

    async def job(settings, study):
        if failures:
            raise failures.pop()
        return "fine"

    async def scenario():
        with pytest.raises(InputError, match="Not this time"):
            await cache.result(job, "tiny")
        assert await cache.result(job, "tiny") == "fine"

    asyncio.run(scenario())


def test_a_request_that_gives_up_does_not_cancel_the_job(cache):
    async def scenario(job):
        job.may_end.clear()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(cache.result(job, "tiny"), 0.05)
        job.may_end.set()
        assert await cache.result(job, "tiny") == 1

    asyncio.run(scenario(CountingJob()))


def test_a_live_result_is_given_while_it_is_renewed(cache, archive, monkeypatch):
    monkeypatch.setattr(result_cache, "_LIVE_SHARE", float("inf"))  # It is always due.

    async def scenario(job):
        assert await cache.result(job, "tiny", live=True) == 1
        add_segment(archive)
        job.may_end.clear()
        assert [await cache.result(job, "tiny", live=True) for _ in range(2)] == [1, 1]
        job.may_end.set()
        while (renewed := await cache.result(job, "tiny", live=True)) == 1:
            await asyncio.sleep(0)
        assert renewed == 2

    asyncio.run(asyncio.wait_for(scenario(CountingJob()), 60))


@pytest.mark.parametrize(("first", "seconds"), [(0, 30), (1, 0)], ids=["empty", "old"])
def test_an_empty_or_old_live_result_is_not_given(cache, archive, monkeypatch, first, seconds):
    monkeypatch.setattr(result_cache, "_LIVE_SECONDS", seconds)

    async def scenario(job):
        assert await cache.result(job, "tiny", live=True) == first
        add_segment(archive)
        assert await cache.result(job, "tiny", live=True) == first + 1

    asyncio.run(scenario(CountingJob(first)))


@pytest.mark.parametrize("first", [1, 0], ids=["kept", "empty"])
def test_a_live_result_is_not_renewed_soon_unless_it_is_empty(cache, archive, monkeypatch, first):
    monkeypatch.setattr(result_cache, "_LIVE_SHARE", 1e-9)

    async def scenario(job):
        assert await cache.result(job, "tiny", live=True) == first
        add_segment(archive)
        await cache.result(job, "tiny", live=True)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        assert await cache.result(job, "tiny", live=True) == 1
        assert await cache.result(job, "tiny") == first + 1

    asyncio.run(scenario(CountingJob(first, seconds=0.001)))


def test_manifests_follow_the_archive_and_a_damaged_one_hides_no_other(cache, archive):
    assert len(cache.manifest("tiny").grid.axes["trial"]) == 1
    gp.run(spec(trials=2), archive, workers=0)
    (archive / "no study").mkdir()
    (archive / "broken" / "plans").mkdir(parents=True)
    (archive / "broken" / "plans" / "000001.json").write_text("{")
    found = cache.manifests()
    assert sorted(found) == ["broken", "tiny"]
    assert "is damaged" in str(found["broken"])
    assert len(found["tiny"].grid.axes["trial"]) == 2
    shutil.rmtree(archive / "tiny" / "plans")
    assert list(cache.manifests()) == ["broken"]


@pytest.mark.parametrize("name", ["absent", "", "../archive/tiny", "tiny/"])
def test_only_a_listed_name_is_a_study(cache, name):
    with pytest.raises(HttpError, match="no study") as error:
        asyncio.run(cache.result(CountingJob(), name))
    assert error.value.status == 404
