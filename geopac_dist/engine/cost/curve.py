"""What is known of one learning curve's cost, from stored rows and from the pilot."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from geopac_dist.study.keys import CurveKey
from geopac_dist.study.records import Outcome, Status


@dataclass(eq=False)
class Curve:
    """The trials that one curve lacks, and those that have been seen. Each mapping is by m."""

    key: CurveKey
    timeout: float  #: The spec's limit for one trial, or infinity.
    sizes: list[int]  #: The values of m at which the pilot may run trials, in rising order.
    #: The trials to compute. For a search this is a guess, which steers the pilot.
    left: dict[int, int] = field(default_factory=dict)
    n_seen: Counter[int] = field(default_factory=Counter)  #: Every trial that was started.
    n_skipped: Counter[int] = field(default_factory=Counter)
    n_timed: Counter[int] = field(default_factory=Counter)  #: Those behind `seconds`.
    seconds: dict[int, float] = field(default_factory=dict)  #: Their sum.
    #: The seconds after which the pilot gave up on a trial.
    unfinished: dict[int, float] = field(default_factory=dict)
    #: Each error by its trial's number, which is NaN if it is unknown. A search follows them.
    errors: dict[int, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    #: The numbers of a search's trials that the archive holds.
    stored: dict[int, set[int]] = field(default_factory=dict)

    def add(self, m: int, trial: int, outcome: Outcome) -> None:
        """Note the outcome of one trial."""
        is_skipped = outcome.status == Status.SKIPPED
        self.add_totals(m, 1, int(is_skipped), 0 if is_skipped else outcome.seconds)
        self.errors[m][trial] = outcome.measures.get("error", math.nan)

    def add_totals(self, m: int, n: int, n_skipped: int, seconds: float) -> None:
        """Note n trials, of which those that were not skipped took so many seconds together."""
        self.n_seen[m] += n
        self.n_skipped[m] += n_skipped
        if seconds > 0:
            self.n_timed[m] += n - n_skipped
            self.seconds[m] = self.seconds.get(m, 0) + seconds

    def add_unfinished(self, m: int, seconds: float) -> None:
        """Note a trial that was still running after so many seconds."""
        self.n_seen[m] += 1
        self.unfinished[m] = max(self.unfinished.get(m, 0), seconds)

    def is_skipped(self, m: int) -> bool:
        """Return whether trials were seen at m, and all were skipped."""
        return 0 < self.n_skipped[m] == self.n_seen[m]

    @property
    def largest_timed(self) -> int:
        """The largest m at which a trial was timed, or 0."""
        return max(self.seconds, default=0)

    def distance(self, other: "Curve") -> float:
        """Return roughly by how much the logarithm of another curve's cost may differ."""
        ours, theirs = self.key, other.key
        return (
            3 * (ours.learner != theirs.learner)
            + 2 * abs(math.log(ours.d / theirs.d))
            + abs(math.log((ours.s + 1) / (theirs.s + 1)))
            + 2 * abs(ours.eta - theirs.eta)
            + 0.3 * (ours.problem != theirs.problem)
        )
