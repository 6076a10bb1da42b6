"""`geopac spec`."""

import sys

from geopac_dist.cli.options import Archive, Study


def spec(archive: Archive, study: Study = None) -> None:
    """Print a spec for a stored study. Edit it and run it, to extend the study.

    Comments say what one TOML file cannot express.
    """
    from geopac_dist.archive.studies import find_study
    from geopac_dist.archive.study_spec import study_spec

    text = study_spec(find_study(archive, study).read())
    sys.stdout.buffer.write(text.encode("utf-8"))  # TOML is UTF-8 in any locale.
