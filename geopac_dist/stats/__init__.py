"""The interval for m*, and the stopping rule of a search: plain mathematics."""
