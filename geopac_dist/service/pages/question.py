"""What a study's pages are asked for. An address, its form and its answer all say the same."""

from dataclasses import asdict, dataclass
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, Query

from geopac_dist.errors import InputError
from geopac_dist.estimates.goals import DEFAULT_CONFIDENCE, DefaultGoals
from geopac_dist.service import queries
from geopac_dist.service.operations import ServiceDep

#: By default a forecast is for this multiple of the study's largest m.
_DEFAULT_EXTRAPOLATION = 4

_Texts = Annotated[list[str], Query(default_factory=list)]


@dataclass(frozen=True)
class Question:
    """A slice and a confidence as they were typed, even if they are wrong."""

    where: list[str]
    confidence: str

    @property
    def url_query(self) -> str:
        """The part of an address that asks this."""
        typed = {name: value for name, value in asdict(self).items() if value}
        return urlencode(typed, doseq=True, errors="replace")

    def _parsed_confidence(self) -> float:
        try:
            return float(self.confidence)
        except ValueError:
            raise InputError(
                f"confidence takes one number, such as 0.95, not {self.confidence!r}."
            ) from None


@dataclass(frozen=True)
class ReportQuestion(Question):
    """What a report is asked for."""

    eps: str
    delta: str
    method: str

    def parsed(self) -> queries.ComplexityQuery:
        """Return the numbers and the slice, or raise InputError."""
        confidence = self._parsed_confidence()
        return queries.parse_query(
            [self.eps], [self.delta], confidence, self.where, method=self.method
        )


@dataclass(frozen=True)
class ForecastQuestion(Question):
    """What a forecast is asked for. One of `m` and `error` should be empty."""

    m: str
    error: str

    def parsed(self) -> queries.ForecastQuery:
        """Return the numbers and the slice, or raise InputError."""
        m, error = ([text] if text else [] for text in (self.m, self.error))
        return queries.parse_forecast_query(m, error, self._parsed_confidence(), self.where)


def _report_question(
    name: str,
    service: ServiceDep,
    where: _Texts,
    eps: _Texts,
    delta: _Texts,
    confidence: str = "",
    method: str = "",
) -> ReportQuestion:
    default = DefaultGoals.of(service.cache.manifest(name))
    return ReportQuestion(
        where=_distinct(where),
        confidence=confidence or str(DEFAULT_CONFIDENCE),
        eps=",".join(eps) or ",".join(map(str, default.eps)),
        delta=",".join(delta) or ",".join(map(str, default.delta)),
        method=method or default.method,
    )


def _forecast_question(
    name: str, service: ServiceDep, where: _Texts, m: _Texts, error: _Texts, confidence: str = ""
) -> ForecastQuestion:
    if not any([*m, *error]):
        m = [str(_DEFAULT_EXTRAPOLATION * service.cache.manifest(name).grid.axes["m"][-1])]
    return ForecastQuestion(
        where=_distinct(where),
        confidence=confidence or str(queries.FORECAST_CONFIDENCE),
        m=",".join(m),
        error=",".join(error),
    )


def _distinct(where: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, where)))


#: FastAPI passes a parameter of these types the address's question, with the study's defaults.
ReportQuestionDep = Annotated[ReportQuestion, Depends(_report_question)]
ForecastQuestionDep = Annotated[ForecastQuestion, Depends(_forecast_question)]
