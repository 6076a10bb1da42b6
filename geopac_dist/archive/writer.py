"""Storing a run's rows, while its study or one of its labels may be removed at any time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from geopac_dist.archive.anonymity import check_no_aliases
from geopac_dist.archive.journal import write_table
from geopac_dist.archive.manifests import ManifestWatch, RemovedError
from geopac_dist.archive.new_rows import NewRows, table_of_new_rows
from geopac_dist.archive.provenance import write_spec
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.study.columns import KeyLabels
from geopac_dist.study.component import ComponentKey, component_keys, describe_label
from geopac_dist.study.manifest import Manifest


class RunWriter:
    """Writes the files of one run, and raises RemovedError once they would not count.

    A removal changes the plans first, and looks for rows after that. This writes rows first, and
    looks at the plans after that. So one of the two always sees what the other has done.
    """

    def __init__(self, study: StoragePath, planned: Manifest) -> None:
        check_no_aliases(planned)
        self._study = study
        self._planned = planned
        self._watch = ManifestWatch(study)
        self._stop: RemovedError | None = None

    def write_spec(self, spec: Mapping[str, Any]) -> str:
        """Store the run's spec, and return its hash."""
        check_still_defined(self._planned, self._watch.current(), self._study)
        return write_spec(self._study, spec)

    def write_rows(self, labels: KeyLabels, rows: Sequence[NewRows]) -> None:
        """Add rows to the journal. After a removal, only those that it has spared stay there."""
        if self._stop is not None:
            raise self._stop
        segment = write_table(self._study, table_of_new_rows(self._planned, labels, rows))
        stored = None
        try:
            stored = self._watch.current()
            check_still_defined(self._planned, stored, self._study)
        except RemovedError as error:
            self._stop = error
            gone = undefined(self._planned, stored)
            spared = [_without(gone, labels, part) for part in rows]
            if any(len(part.keys) for part in spared):
                write_table(self._study, table_of_new_rows(self._planned, labels, spared))
            segment.delete()
            if stored is None:
                (self._study / "journal").prune()
                self._study.prune()
            raise


def check_still_defined(planned: Manifest, stored: Manifest | None, study: StoragePath) -> None:
    """Raise RemovedError if the study's manifest no longer holds what a run has added to it."""
    if not (gone := undefined(planned, stored)):
        return
    if stored is not None and (labels := gone & stored.removed):
        raise RemovedError(
            f"The {describe_label(min(labels))} was removed from {study} during this run, which has"
            " stopped. Its other trials are kept: run its spec again without that label."
        )
    raise RemovedError(
        f"{study} was removed, or the files in its `plans` were replaced during this run, which has"
        " stopped. If they were replaced, move `plans` out of the study and run it again, which"
        " reuses the rows that it has stored."
    )


def undefined(planned: Manifest, stored: Manifest | None) -> set[ComponentKey]:
    """Return the planned components that the study lacks, or has with another meaning."""
    if stored is None or stored.seed != planned.seed:
        return set(planned.components)
    return {
        key
        for key, component in planned.components.items()
        if key not in stored.components or stored.components[key].differences(component)
    }


def _without(gone: set[ComponentKey], labels: KeyLabels, rows: NewRows) -> NewRows:
    """Return the rows that use none of these components."""
    used = (component_keys(key.problem, key.learner) for key in labels.unpack(rows.keys))
    is_kept = np.array([gone.isdisjoint(keys) for keys in used], np.bool_)
    return rows._replace(keys=rows.keys[is_kept], outcomes=rows.outcomes.select(is_kept))
