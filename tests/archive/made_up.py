"""A small study with made-up rows."""

from geopac_dist.archive.journal import write_segment
from geopac_dist.archive.studies import study_to_write
from tests.support.rows import (
    register,
)
from tests.support.specs import plan

MANIFEST = plan().manifest


def filled(archive, *rows, manifest=MANIFEST):
    study = study_to_write(archive, manifest.name)
    register(study, manifest)
    for one in rows:
        write_segment(study.path, [one])
    return study
