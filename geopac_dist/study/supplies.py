"""What trials need that their definitions only name: a table's rows, and estimator objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from geopac_dist.problems.tables import Table
from geopac_dist.study.objects import Prototype


@dataclass(frozen=True, eq=False)
class Supplies:
    """They go from the driver to the workers, and never into an archive."""

    table: Table | None = None
    learners: Mapping[str, Prototype] = field(default_factory=dict)  #: By version.

    def __bool__(self) -> bool:
        return self.table is not None or bool(self.learners)


#: For trials that need none.
NO_SUPPLIES = Supplies()
