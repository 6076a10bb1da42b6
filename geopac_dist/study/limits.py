"""The largest studies that are accepted."""

#: Trials in one request: the product of its axes, before any are excluded.
MAX_TRIALS = 5 * 10**7

#: The trials that one study's grid has room for. It spans all requests, and may be mostly empty.
MAX_GRID_SIZE = 10**10

#: Values along one axis other than `trial`.
MAX_VALUES = 10**5

#: Entries that the sweeps of one kind make together.
MAX_ENTRIES = 10**4

MAX_EXCLUDES = 1000
MAX_METRICS = 100
MAX_D = 1000
MAX_S = 1000
MAX_M = 10**9

#: The size of a spec file.
MAX_BYTES = 10**7
