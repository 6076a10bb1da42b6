"""Running the `geopac` command in the test's own process, which saves starting an interpreter."""

import contextlib
import io
import logging
import signal
import subprocess
import sys
import warnings
from unittest import mock

from geopac_dist.cli import main


def run_command(*words):
    """Run a command as its script would, and undo its changes to signals, warnings and logging."""
    argv = ["geopac", *map(str, words)]
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in "12")
    handler = signal.getsignal(signal.SIGTERM)
    status = 0
    with (
        mock.patch.object(sys, "argv", argv),
        mock.patch.object(warnings, "formatwarning", warnings.formatwarning),
        warnings.catch_warnings(action="default", category=UserWarning),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        warnings.showwarning = _print_warning
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
        finally:
            signal.signal(signal.SIGTERM, handler)
            logging.disable(logging.NOTSET)
    texts = (stream.buffer.getvalue().decode() for stream in (stdout, stderr))
    return subprocess.CompletedProcess(argv, status, *texts)


def _print_warning(message, category, filename, lineno, *_):
    """Print a warning as Python does where pytest does not record it."""
    sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))
