"""What runs on a Dask worker: a batch's task, and the child process for its trials."""
