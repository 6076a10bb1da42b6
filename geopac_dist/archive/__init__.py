"""The stored format: plans, the journal and snapshots. `docs/archive.md` specifies it."""
