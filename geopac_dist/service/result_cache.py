"""The archive as the server reads it: no result is computed twice while its study is unchanged."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from geopac_dist.archive.manifests import ManifestWatch, encode, manifest_numbers
from geopac_dist.archive.storage.paths import locate
from geopac_dist.errors import HttpError, InputError
from geopac_dist.service.settings import Settings
from geopac_dist.study.manifest import Manifest

_T = TypeVar("_T")

_MAX_ENTRIES = 64

# A live result is renewed so seldom that it takes this share of a core at most.
_LIVE_SHARE = 0.04
_LIVE_SECONDS = 30  # But it is renewed at least this often.


@dataclass
class _CacheEntry:
    version: int  #: The study's, when the job began.
    task: asyncio.Task[Any]
    began: float
    previous: asyncio.Task[Any] | None  #: The finished task that `task` is to replace.
    seconds: float = 0.0

    def is_recent(self) -> bool:
        """Return whether it is too soon to renew a live result."""
        age = time.monotonic() - self.began
        return not self.task.done() or age < min(self.seconds / _LIVE_SHARE, _LIVE_SECONDS)

    def may_stand_in(self) -> bool:
        """Return whether the result may be given while it is renewed.

        An empty one may not, nor one that no page has followed for a while.
        """
        if not self.task.done() or self.task.cancelled() or self.task.exception():
            return False
        age = time.monotonic() - self.began - self.seconds
        return bool(self.task.result()) and age < 2 * _LIVE_SECONDS


class ResultCache:
    """The manifests of the archive's studies, whoever wrote them, and the results of jobs."""

    def __init__(self, settings: Settings, run_job: Callable[..., Any]) -> None:
        self._settings = settings
        self._run_job = run_job  # An async function, such as `JobPool.run`.
        self._root = locate(settings.archive)
        self._watches: dict[str, ManifestWatch] = {}
        self._entries: OrderedDict[Hashable, _CacheEntry] = OrderedDict()

    def manifests(self) -> dict[str, Manifest | InputError]:
        """Return each study's manifest, or why it cannot be read. This blocks."""
        found: dict[str, Manifest | InputError] = {}
        for name in self._root.listing():
            try:
                if manifest := self._current_manifest(name):
                    found[name] = manifest
            except InputError as error:
                found[name] = error
        return found

    def manifest(self, study: str) -> Manifest:
        """Return one study's manifest, or raise a 404. This blocks."""
        # Only a name that the archive lists ever becomes part of a path.
        if study in self._root.listing() and (manifest := self._current_manifest(study)):
            return manifest
        raise HttpError(404, f"There is no study {study!r}.")

    async def result(
        self, job: Callable[..., _T], study: str, *args: Hashable, live: bool = False
    ) -> _T:
        """Return `job(settings, study, *args)`, which is run again only if the study has changed.

        A `live` result may be behind the journal: a recent one is given while it is renewed.
        """
        entry = self._entries.get(key := (job, study, args))
        if entry is None or not (live and entry.is_recent()):
            version = await asyncio.to_thread(self._version_of, study)
            entry = self._entries.get(key)  # Another request may have renewed it meanwhile.
            if entry is None or not (entry.version == version or (live and entry.is_recent())):
                previous = entry.task if entry and entry.may_stand_in() else None
                task = asyncio.create_task(self._run_job(job, self._settings, study, *args))
                entry = self._entries[key] = _CacheEntry(version, task, time.monotonic(), previous)
                task.add_done_callback(lambda _: self._on_done(key, entry))
        self._entries.move_to_end(key)
        while len(self._entries) > _MAX_ENTRIES:
            self._entries.popitem(last=False)
        shown = entry.previous if live and entry.previous else entry.task
        return cast(_T, await asyncio.shield(shown))

    def _on_done(self, key: Hashable, entry: _CacheEntry) -> None:
        entry.previous = None
        if entry.task.cancelled() or entry.task.exception():
            if self._entries.get(key) is entry:
                del self._entries[key]
        elif entry.task.result():  # An empty result gives way to the first rows at once.
            entry.seconds = time.monotonic() - entry.began

    def _current_manifest(self, name: str) -> Manifest | None:
        return self._watches.setdefault(name, ManifestWatch(self._root / name)).current()

    def _version_of(self, study: str) -> int:
        """Hash the names of a study's files. No file ever changes, so they say what it holds."""
        manifest = self.manifest(study)  # A study that is removed and made again may differ in it.
        path = self._root / study
        return hash((*(path / "journal").listing(), *manifest_numbers(path), encode(manifest)))
