"""The benchmarking service: an HTTP API and pages over one cluster and one archive."""
