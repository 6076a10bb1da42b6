"""Keeping what a run has computed, whichever executor computes it."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace

from geopac_dist._progress import ProgressCallback
from geopac_dist.archive.segments import Provenance, Row
from geopac_dist.archive.studies import StoredStudy
from geopac_dist.archive.writer import RunWriter
from geopac_dist.engine.schedule import Schedule
from geopac_dist.engine.software import Environment
from geopac_dist.errors import OutOfTimeError
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome

#: Finished trials are saved at least this often.
_SAVE_SECONDS = 4.0


class Recorder:
    """Turns outcomes into rows of the journal, reports progress, and watches the deadline."""

    def __init__(
        self,
        plan: Plan,
        study: StoredStudy,
        schedule: Schedule,
        progress: ProgressCallback,
        deadline: float,
    ) -> None:
        self.n_done = 0
        self._manifest = plan.manifest
        self._study = study
        self._schedule = schedule
        self._progress = progress
        self._deadline = deadline  # By `time.monotonic`.
        self._writer = RunWriter(study.path, plan.manifest)
        self._spec_hash = self._writer.write_spec(plan.spec)
        self._stored_request = plan.request
        self._unsaved: list[Row] = []
        self._saved_at = -math.inf

    def add(self, outcomes: Mapping[TrialKey, Outcome], environment: Environment) -> None:
        """Keep some outcomes until the next `save`."""
        provenance = Provenance(self._spec_hash, *environment)
        for key, outcome in outcomes.items():
            self._unsaved.append(Row(self._manifest.trial(key), outcome, provenance))
        self.n_done += len(outcomes)

    def checkpoint(self) -> None:
        """Raise OutOfTimeError after the deadline, and else `save` if that is due."""
        if time.monotonic() > self._deadline:
            raise OutOfTimeError
        if time.monotonic() > self._saved_at + _SAVE_SECONDS:
            self.save()

    def report(self, slots: int) -> None:
        """Tell how far the run has come, and how many trials it can run at once."""
        self._progress(self.n_done, self._schedule.n_asked, slots)

    def save(self) -> None:
        """Write the unsaved rows to the journal."""
        if self._unsaved:
            self._make_room([row.trial.key for row in self._unsaved])
            self._writer.write_rows(self._unsaved)
            self._unsaved = []
            self._saved_at = time.monotonic()

    def _make_room(self, keys: list[TrialKey]) -> None:
        """Widen the stored grid if a search has gone beyond it. A row must lie inside it."""
        trials = max(key.trial for key in keys) + 1
        wider = self._stored_request.widened({key.m for key in keys}, trials)
        if wider != self._stored_request:
            self._study.widen(replace(self._manifest, components={}, requests=(wider,)))
            self._stored_request = wider
