"""Where a run's workers come from: this machine, a scheduler's address, or a cluster file."""
