"""The archive as the server reads it: no answer is computed twice while its study is unchanged."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from geopac_dist.archive.manifests import manifest_numbers, read_manifests
from geopac_dist.archive.storage.paths import StoragePath, locate
from geopac_dist.errors import InputError
from geopac_dist.service.job_pool import JobPool
from geopac_dist.service.refusals import RefusalError
from geopac_dist.service.settings import Settings
from geopac_dist.study.manifest import Manifest

_T = TypeVar("_T")

_MAX_KEPT = 64

# A live answer is renewed so seldom that it takes this share of a core at most.
_LIVE_SHARE = 0.04


@dataclass
class _Answer:
    stamp: int
    task: "asyncio.Task[Any]"
    began: float
    earlier: "asyncio.Task[Any] | None"  #: The finished one that it is to replace.
    seconds: float = 0.0


class ResultCache:
    """The studies of the archive, whoever wrote them."""

    def __init__(self, settings: Settings, helpers: JobPool) -> None:
        self._settings, self._helpers = settings, helpers
        self._root = locate(settings.archive)
        self._manifests: dict[str, tuple[int, Manifest]] = {}
        self._answers: OrderedDict[Hashable, _Answer] = OrderedDict()

    def manifests(self) -> dict[str, Manifest | InputError]:
        """Each study's manifest, or why it cannot be read. This blocks."""
        found: dict[str, Manifest | InputError] = {}
        for name in self._root.listing():
            try:
                if manifest := self._manifest(name):
                    found[name] = manifest
            except InputError as error:
                found[name] = error
        return found

    def manifest(self, study: str) -> Manifest:
        """One study's. This blocks."""
        # Only a name that the archive lists ever becomes part of a path.
        if study in self._root.listing() and (manifest := self._manifest(study)):
            return manifest
        raise RefusalError(404, f"There is no study {study!r}.")

    async def answer(
        self, job: Callable[..., _T], study: str, *args: Hashable, live: bool = False
    ) -> _T:
        """`job(settings, study, *args)`.

        A `live` one may be behind the journal: the last is given while it is renewed.
        """
        kept = self._answers.get(key := (job, study, args))
        if kept is None or not (live and _is_recent(kept)):
            stamp = await asyncio.to_thread(self._stamp, study)
            kept = self._answers.get(key)  # Another request may have renewed it meanwhile.
            if kept is None or not (kept.stamp == stamp or (live and _is_recent(kept))):
                earlier = kept.task if kept and kept.task.done() else None
                task = asyncio.create_task(self._helpers.run(job, self._settings, study, *args))
                kept = self._answers[key] = _Answer(stamp, task, time.monotonic(), earlier)
                task.add_done_callback(lambda _: self._settle(key, kept))
        self._answers.move_to_end(key)
        while len(self._answers) > _MAX_KEPT:
            self._answers.popitem(last=False)
        return cast(_T, await asyncio.shield((live and kept.earlier) or kept.task))

    def _settle(self, key: Hashable, answer: _Answer) -> None:
        answer.earlier, failed = None, answer.task.cancelled() or answer.task.exception()
        if not failed and answer.task.result():  # An empty one gives way to the first results.
            answer.seconds = time.monotonic() - answer.began
        if failed and self._answers.get(key) is answer:
            del self._answers[key]

    def _manifest(self, name: str) -> Manifest | None:
        last, manifest = self._manifests.get(name, (0, None))
        if max(manifest_numbers(self._root / name), default=0) != last:
            manifest, last = read_manifests(self._root / name)
            self._manifests.pop(name, None)
            if manifest is not None:
                self._manifests[name] = last, manifest
        return manifest

    def _stamp(self, study: str) -> int:
        """No file ever changes, so the names of a study's files say what it holds."""
        self.manifest(study)
        place: StoragePath = self._root / study
        return hash((*(place / "journal").listing(), *manifest_numbers(place)))


def _is_recent(answer: _Answer) -> bool:
    age = time.monotonic() - answer.began
    return not answer.task.done() or age < min(answer.seconds / _LIVE_SHARE, 30)
