"""The measurements behind `geometry/search/reach.py`. It takes about ten minutes.

For each d it raises m until a whole `greedy` fit takes over five seconds, with each search.

Usage: python -m benchmarks.reach [D ...]
"""

import sys

import geopac_dist as gp
from benchmarks.common import median_fit_seconds, sample, show
from geopac_dist.geometry.search import rounds

if __name__ == "__main__":
    learner = gp.make_learner("greedy", work_limit=1e10)
    for d in map(int, sys.argv[1:] or [4, 5, 6, 7, 8, 10, 15]):
        for search in ("cones", "assignments") if d <= 7 else ("assignments",):
            rounds.cones_are_quicker = lambda n, d, search=search: search == "cones"
            learner.fit(*sample(0, d, 8))
            m, seconds = 25, 0.0
            while seconds < 5:
                seconds = median_fit_seconds(learner, d, m, targets=3)
                show(f"seconds by {search}, d = {d}, m = {m:,}", seconds)
                m = round(m * (2 if search == "cones" else 1.4))
