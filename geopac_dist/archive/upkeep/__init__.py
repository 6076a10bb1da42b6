"""Verifying, compacting, merging and exporting studies."""
