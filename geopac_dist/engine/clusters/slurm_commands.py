"""Asking SLURM's own commands."""

import os
import subprocess

from geopac_dist.errors import ClusterError


def check_script(script: str) -> None:
    """Let SLURM say at once what it would refuse, such as a wrong partition."""
    check = _run(["sbatch", "--test-only"], script)
    if check.returncode:
        raise ClusterError(f"SLURM refuses the workers' job: {' '.join(check.stderr.split())}")


def unfinished_jobs() -> set[str] | None:
    """Return the ids of this user's jobs, in hidden partitions too, or None if SLURM is silent."""
    queue = _run([*unfiltered("squeue"), "--me", "--all", "--noheader", "--format=%i"])
    return None if queue.returncode else set(queue.stdout.split())


def unfiltered(command: str) -> list[str]:
    """Return the words that run a command without its variables, such as SQUEUE_PARTITION.

    Users set those for their own work, and they would make the command pass over our jobs.
    """
    names = [name for name in os.environ if name.startswith(f"{command.upper()}_")]
    return ["env", *(f"-u{name}" for name in names), command]


def _run(words: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words, input=text, capture_output=True, encoding="utf-8", errors="replace"
    )
