"""What `complexity`, `compare`, `report` and `plot` are asked: the goals, and for which slice."""

from typing import TYPE_CHECKING, NamedTuple

from geopac_dist.estimates.arguments import parse_method, parse_numbers, parse_slices

if TYPE_CHECKING:
    import xarray as xr

    from geopac_dist.estimates.goals import Goals
    from geopac_dist.stats.m_star import Method


class Question(NamedTuple):
    """The options that those commands share, parsed. None stands for the study's own."""

    eps: list[float] | None
    delta: list[float] | None
    confidence: float
    method: "Method | None"
    where: dict[str, list[str]]

    @classmethod
    def parse(
        cls,
        eps: list[str] | None,
        delta: list[str] | None,
        confidence: float,
        method: str | None,
        where: list[str] | None,
    ) -> "Question":
        """Parse the options, before anything slow is imported."""
        return cls(
            parse_numbers("--eps", eps) if eps else None,
            parse_numbers("--delta", delta) if delta else None,
            confidence,
            None if method is None else parse_method("--method", method),
            parse_slices("--where", where or []),
        )

    def exact_unless_asked(self) -> "Question":
        """Return the question with the exact method, if it has its own eps and names no method."""
        return self._replace(method="exact") if self.eps and not self.method else self

    def open(self, archive: str, study: str | None) -> tuple["xr.Dataset", "Goals"]:
        """Return the slice of a study's grid, and the checked goals."""
        from geopac_dist.archive.studies import open_results
        from geopac_dist.estimates.curves import select
        from geopac_dist.reports.defaults import study_goals

        ds = select(open_results(archive, study), self.where)
        return ds, study_goals(ds, self.eps, self.delta, self.confidence, self.method)
