"""The `geopac` command. `commands.py` lists its commands, and each file is named for its own."""

import signal
import sys
import warnings

from geopac_dist.cli.commands import app
from geopac_dist.cli.options import BAD_INPUT
from geopac_dist.cli.stdout import own_stdout
from geopac_dist.errors import ClusterError, InputError


def main() -> None:
    """Run a command. Bad input gets a short message and no traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    own_stdout()
    try:
        app(prog_name="geopac")
    except (InputError, ClusterError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
