"""The stored format: plans, the journal and snapshots. `docs/reference/format.md` specifies it."""
