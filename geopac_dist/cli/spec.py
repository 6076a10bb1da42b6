"""`geopac spec`."""

import json
import sys

from geopac_dist.cli.options import Archive, Json, Study


def spec(archive: Archive, study: Study = None, as_json: Json = False) -> None:
    """Print a spec for a stored study. Edit it and run it, to extend the study.

    Comments say what one TOML file cannot express.
    """
    from geopac_dist.archive.studies import find_study
    from geopac_dist.archive.study_spec import study_spec

    stored = find_study(archive, study)
    text = study_spec(stored.read())
    if as_json:
        print(json.dumps({"study": stored.name, "spec": text}))
    else:
        sys.stdout.buffer.write(text.encode("utf-8"))  # TOML is UTF-8 in any locale.
