"""Running a plan's trials, on a Dask cluster or in the calling process."""
