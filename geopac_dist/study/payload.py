"""The data that a run sends to its workers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from geopac_dist.plugins.objects import Prototype
from geopac_dist.tables import Table


@dataclass(frozen=True, eq=False)
class RunPayload:
    """A spec's table and estimator objects. Trials need them, and no archive stores them."""

    table: Table | None = None
    learners: Mapping[str, Prototype] = field(default_factory=dict)  #: By version.

    def __bool__(self) -> bool:
        return self.table is not None or bool(self.learners)


#: The payload of a spec that has neither a table nor an estimator object.
EMPTY_PAYLOAD = RunPayload()
