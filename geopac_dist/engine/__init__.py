"""Running plans on Dask."""
