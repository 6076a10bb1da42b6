"""Results in; tables and replays out."""
