"""Keeping what a run has computed, whichever executor computes it."""

import math
import time
from dataclasses import replace

import numpy as np

from geopac_dist._progress import ProgressCallback
from geopac_dist.archive.new_rows import NewRows
from geopac_dist.archive.segments import Provenance
from geopac_dist.archive.studies import StoredStudy
from geopac_dist.archive.writer import RunWriter
from geopac_dist.engine.finished import Finished
from geopac_dist.engine.schedule import Schedule
from geopac_dist.errors import OutOfTimeError
from geopac_dist.study.columns import KeyArray
from geopac_dist.study.plan import Plan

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
        self._labels = plan.labels
        self._study = study
        self._schedule = schedule
        self._progress = progress
        self._deadline = deadline  # By `time.monotonic`.
        self._writer = RunWriter(study.path, plan.manifest)
        self._spec_hash = self._writer.write_spec(plan.spec)
        self._stored_request = plan.request
        self._unsaved: list[NewRows] = []
        self._saved_at = -math.inf

    def add(self, finished: Finished) -> KeyArray:
        """Give the schedule some outcomes, and return the trials that it wants because of them.

        Those that it has asked for are kept until the next `save`.
        """
        to_store, to_run = self._schedule.follow(finished)
        for keys, outcomes, environment in to_store:
            self._unsaved.append(NewRows(keys, outcomes, Provenance(self._spec_hash, *environment)))
            self.n_done += len(keys)
        return to_run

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
            self._make_room(np.concatenate([rows.keys for rows in self._unsaved]))
            self._writer.write_rows(self._labels, self._unsaved)
            self._unsaved = []
            self._saved_at = time.monotonic()

    def _make_room(self, keys: KeyArray) -> None:
        """Widen the stored grid if a search has gone beyond it. A row must lie inside it."""
        trials = int(keys["trial"].max()) + 1
        wider = self._stored_request.widened(np.unique(keys["m"]).tolist(), trials)
        if wider != self._stored_request:
            self._study.widen(replace(self._manifest, components={}, requests=(wider,)))
            self._stored_request = wider
