"""The exact search for the plane that best splits a partition's cells."""
