"""`geopac compare`."""

import json

from geopac_dist.cli.options import (
    Archive,
    Confidence,
    Delta,
    Eps,
    Format,
    Json,
    MethodOption,
    Study,
    Where,
    check_format,
)
from geopac_dist.estimates.arguments import parse_method, parse_numbers, parse_slices


def compare(
    archive: Archive,
    eps: Eps,
    delta: Delta,
    study: Study = None,
    confidence: Confidence = 0.95,
    method: MethodOption = "exact",
    where: Where = None,
    table_format: Format = "text",
    as_json: Json = False,
) -> None:
    """Rank the learners by the examples that they need, and say which could be the best."""
    check_format(table_format, as_json)
    goals = parse_numbers("--eps", eps), parse_numbers("--delta", delta)
    kept = parse_slices("--where", where or [])
    chosen = parse_method("--method", method)
    from geopac_dist.archive.studies import open_results
    from geopac_dist.estimates.curves import select
    from geopac_dist.estimates.ranking import rank_learners
    from geopac_dist.reports.ranking import format_ranking, ranking_json

    ds = select(open_results(archive, study), kept)
    ranking = rank_learners(ds, *goals, confidence, method=chosen)
    if as_json:
        print(json.dumps({"study": ds.attrs["study"], **ranking_json(ranking)}))
    else:
        print(format_ranking(ds.attrs["study"], ranking, table_format), end="")
