"""A small study with made-up rows."""

from geopac_dist.archive.studies import study_to_write
from tests.support.rows import register
from tests.support.segments import write_segment
from tests.support.specs import plan

MANIFEST = plan().manifest


def filled(archive, *rows, manifest=MANIFEST):
    study = study_to_write(archive, manifest.name)
    register(study, manifest)
    for one in rows:
        write_segment(study.path, [one])
    return study


def files_under(path):
    """Return the bytes of every file under a storage path, by its full name."""
    if path.is_file():
        return {str(path): path.read()}
    found = {}
    for name in path.listing():
        found |= files_under(path / name)
    return found
