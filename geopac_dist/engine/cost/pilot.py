"""Which trials a pilot runs, to learn the most of a plan's cost in the time that it has.

It first climbs each curve, from its smallest m as far as the curve's share of the time goes. It
then looks for the sizes that a learner refuses. The rest goes to the cells that cost most.
"""

import heapq
import math
import time
from collections import defaultdict

import numpy as np

from geopac_dist.engine.cost.curve import Curve
from geopac_dist.engine.cost.pilot_process import PilotProcess
from geopac_dist.engine.cost.prediction import predict_seconds, skipped_share
from geopac_dist.engine.cost.searches import sizes_around_goals
from geopac_dist.stats.stopping import first_m
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome

#: The shares of the time by which the climb and the look for refused sizes end.
_CLIMB_END, _REFUSALS_END = 0.4, 0.55

#: The most by which m grows from one trial of a curve to the next.
_MAX_STEP = 4

#: A learner that refuses a sample does so within this time.
_REFUSAL_SECONDS = 0.7

#: The pilot ends once its trials have taken this share of the plan's time, and so many seconds.
_ENOUGH_SHARE, _ENOUGH_SECONDS = 0.2, 1.0

#: About how many trials a search wants on either side of a goal.
_SEARCH_TRIALS = 500


class Pilot:
    """Runs some of a plan's trials, and adds what they show to its curves."""

    def __init__(self, plan: Plan, curves: list[Curve], process: PilotProcess) -> None:
        self.n_trials = 0
        self._plan = plan
        self._curves = curves
        self._process = process
        self._deadline = 0.0
        self._spent = 0.0
        self._rng = np.random.default_rng(0)

    def run(self, seconds: float) -> None:
        """Run trials for at most so long."""
        start = time.monotonic()
        self._deadline = start + seconds
        for n_left, curve in zip(range(len(self._curves), 0, -1), self._curves, strict=True):
            share = (start + _CLIMB_END * seconds - time.monotonic()) / n_left
            self._climb(curve, share, patience=self._time_left() / min(n_left, 3))
        if self._plan.search is None:
            for curve in self._curves:
                self._find_refusals(curve, start + _REFUSALS_END * seconds)
        while self._time_left() > 0 and self._refine():
            pass

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _try(self, curve: Curve, m: int, seconds: float) -> None:
        """Run one more trial of a curve."""
        # A search's own first trials show what it will do. A grid's cells get different targets,
        # so that the luck of one is not that of all.
        number = len(curve.errors[m])
        if self._plan.search is None:
            number = int(self._rng.integers(self._plan.request.trials))
        found = self._process.run(TrialKey(*curve.key, m, number), seconds, self._deadline)
        if isinstance(found, Outcome):
            curve.add(m, number, found)
            self.n_trials += 1
            self._spent += found.seconds
        elif found > 0 and m not in curve.seconds:
            curve.add_unfinished(m, found)

    def _climb(self, curve: Curve, seconds: float, patience: float) -> None:
        """Time a curve at growing sizes for about so many seconds, and at least at its first."""
        end = time.monotonic() + seconds
        search = self._plan.search
        m = first_m(search) if search else curve.sizes[0]
        m = next((size for size in curve.sizes if size >= m), curve.sizes[-1])
        is_known = any(
            other.key.learner == curve.key.learner and other.n_seen for other in self._curves
        )
        while self._time_left() > 0 and (seconds > 0 or not is_known):
            self._try(curve, m, patience)
            larger = [size for size in curve.sizes if size > m]
            is_learned = search is not None and self._is_past_goals(curve, m, search.eps[0])
            if not larger or is_learned or m in curve.unfinished:
                return
            m = max(size for size in larger if size <= max(_MAX_STEP * m, larger[0]))
            if time.monotonic() + predict_seconds(curve, [m], [curve]).seconds[0] > end:
                return

    @staticmethod
    def _is_past_goals(curve: Curve, m: int, eps: float) -> bool:
        return all(error <= eps for error in curve.errors[m].values())

    def _find_refusals(self, curve: Curve, end: float) -> None:
        """Bisect the sizes past a curve's timed ones for the first that is skipped."""
        same = curve.key.learner, curve.key.d
        alike = [other for other in self._curves if (other.key.learner, other.key.d) == same]
        taken = max((m for other in alike for m in [*other.seconds, *other.unfinished]), default=0)
        refused = min(
            (m for other in alike for m in other.n_seen if m > taken and other.is_skipped(m)),
            default=math.inf,
        )
        sizes = [m for m in curve.sizes if taken < m < refused]
        # A size that the pilot will time anyway needs no test, which would cost it its process.
        if refused == math.inf and sizes and self._is_affordable(curve, sizes[-1]):
            return
        k = len(sizes) - 1 if refused == math.inf else len(sizes) // 2
        while sizes and time.monotonic() < end:
            self._try(curve, sizes[k], _REFUSAL_SECONDS)
            sizes = sizes[:k] if curve.is_skipped(sizes[k]) else sizes[k + 1 :]
            k = len(sizes) // 2

    def _is_affordable(self, curve: Curve, m: int) -> bool:
        return bool(predict_seconds(curve, [m], self._curves).seconds[0] < self._time_left() / 5)

    def _refine(self) -> bool:
        """Spend a part of the time where it narrows the estimate most. Return whether to go on."""
        stakes = self._stakes()
        total = sum(stake for stake, _ in stakes.values())
        is_timed = all(m in curve.seconds for curve, m in stakes)
        if is_timed and self._spent > min(total, max(_ENOUGH_SHARE * total, _ENOUGH_SECONDS)):
            return False

        def entry(cell: tuple[Curve, int]) -> tuple[float, int, tuple[Curve, int]]:
            """Order cells by the variance that one more trial removes, for each of its seconds."""
            (curve, m), (stake, seconds) = cell, stakes[cell]
            n = curve.n_timed[m]
            return -(stake**2) / ((n + 0.3) * (n + 1.3)) / seconds, id(cell), cell

        queue = sorted(map(entry, stakes))
        end = time.monotonic() + min(max(self._time_left() / 6, 0.5), max(total / 20, 0.2))
        while queue and time.monotonic() < min(end, self._deadline):
            *_, cell = heapq.heappop(queue)
            curve, m = cell
            was_timed = m in curve.seconds
            self._try(curve, m, self._time_left())
            if was_timed and not curve.is_skipped(m):
                heapq.heappush(queue, entry(cell))
        return bool(stakes)

    def _stakes(self) -> dict[tuple[Curve, int], tuple[float, float]]:
        """Return the plan's seconds that depend on each cell in reach, and a trial's there."""
        stakes: dict[tuple[Curve, int], float] = defaultdict(float)
        costs = {}
        for curve in self._curves:
            if self._plan.search is not None:
                around = sizes_around_goals(curve, self._plan.search)
                curve.left = dict.fromkeys(around, _SEARCH_TRIALS)
            seconds = predict_seconds(curve, curve.sizes, self._curves).seconds
            runs = 1 - skipped_share(curve, curve.sizes, self._curves)
            # A size far past the timed ones may cost far more than it seems.
            beyond = (m for m in curve.sizes if m > curve.largest_timed)
            furthest = max(_MAX_STEP * curve.largest_timed, next(beyond, 0))
            nearest = None
            for m, each, share in zip(curve.sizes, seconds, runs, strict=True):
                if m <= furthest and 0 < each < self._time_left() / 3 and share > 0:
                    nearest = curve, m
                    costs[nearest] = each
                if nearest is not None and m in curve.left and share > 0:
                    stakes[nearest] += curve.left[m] * each * share
        return {cell: (stake, costs[cell]) for cell, stake in stakes.items()}
