"""The stored format: manifests, the journal and snapshots. The manual's reference specifies it."""
