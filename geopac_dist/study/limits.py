"""The largest studies that are accepted."""

#: Trials in one request: the product of its axes, before any are excluded.
MOST_TRIALS = 5 * 10**7

#: Places in one study's grid, which spans all its requests and may be mostly empty.
MOST_PLACES = 10**10

#: Values along one axis other than `trial`.
MOST_VALUES = 10**5

#: Entries that the sweeps of one kind make together.
MOST_ENTRIES = 10**4

MOST_EXCLUDES = 1000
MOST_METRICS = 100
MOST_D = 1000
MOST_S = 1000
MOST_M = 10**9

#: The size of a spec file.
MOST_BYTES = 10**7
