"""Loading, versioning and checking users' code."""
