"""Tests that what release 0.1.0 (commit 8e0ff73) stored and offered still works."""
