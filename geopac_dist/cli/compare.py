"""`geopac compare`."""

import json

from geopac_dist.cli.options import (
    Archive,
    Confidence,
    Delta,
    Eps,
    Format,
    Json,
    Study,
    TableMethod,
    Where,
    check_format,
)
from geopac_dist.cli.question import Question


def compare(
    archive: Archive,
    study: Study = None,
    eps: Eps = None,
    delta: Delta = None,
    confidence: Confidence = 0.95,
    method: TableMethod = None,
    where: Where = None,
    table_format: Format = "text",
    as_json: Json = False,
) -> None:
    """Rank the learners by the examples that they need, and say which could be the best."""
    check_format(table_format, as_json)
    question = Question.parse(eps, delta, confidence, method, where)
    from geopac_dist.estimates.ranking import rank_learners
    from geopac_dist.reports.ranking import format_ranking, ranking_json

    ds, goals = question.exact_unless_asked().open(archive, study)
    ranking = rank_learners(ds, goals.eps, goals.delta, confidence, method=goals.method)
    if as_json:
        print(json.dumps({"study": ds.attrs["study"], **ranking_json(ranking)}))
    else:
        print(format_ranking(ds.attrs["study"], ranking, table_format), end="")
