"""Settings for the parts of the service that are tested with no server."""

from geopac_dist.service.settings import Limits, Settings

LIMITS = Limits(body=1, trials=1000, m=500, d=4, runs=1, timeout=60, memory=10**9, threads=2)
SETTINGS = Settings("results", LIMITS)
