"""Tests that what releases 0.1.0 (commit 8e0ff73) and 0.2.0 stored and offered still works."""
