"""Rows built from columns, against rows built one by one."""

import math

import numpy as np
import pytest

from geopac_dist.archive.new_rows import NewRows, table_of_new_rows
from geopac_dist.archive.segments import Provenance, decode, encode
from geopac_dist.study.columns import OutcomeColumns
from geopac_dist.study.records import Outcome, Status
from tests.support.segments import Row, table_of
from tests.support.specs import plan

ROUND = {"gain": 1.5, "pair_error": 0.25, "cells": 3, "seconds": 0.5}
OUTCOMES = [
    Outcome(Status.OK, {"error": 0.25, "seconds": 1.0, "metric_make_noise": 2.0}),
    Outcome(Status.OK, {"error": 0.0, "vc_dim": math.nan, "n_test": math.inf, "seconds": 2.0}),
    Outcome(Status.OK, {"seconds": 3.0}, trace=[ROUND], metric_failures={"make_noise": "no"}),
    Outcome(Status.FAILED, {"seconds": 4.0}, "it broke", "a traceback"),
    Outcome(Status.SKIPPED, {"seconds": 5.0}, "not here"),
    Outcome(Status.TIMEOUT, {"seconds": 6.0}),
]


@pytest.mark.parametrize("seed", range(4))
def test_columns_give_the_same_segment_as_single_rows(seed):
    rng = np.random.default_rng(seed)
    made = plan(
        {"eta": [0, 0.1]},
        learners=["greedy", "sq"],
        problem={"target": ["parity", "union"]},
        metrics=["unruly:make_noise"] if seed else [],
    )
    (keys,) = made.request.grid.keys_in(np.ones(made.request.grid.shape, np.bool_))
    parts, rows = [], []
    for host, some in enumerate(np.array_split(rng.permutation(keys), 9)):
        outcomes = [OUTCOMES[k] for k in rng.integers(len(OUTCOMES), size=len(some))]
        provenance = Provenance("spec", f"node{host}", None, "{}")
        parts.append(NewRows(some, OutcomeColumns.of(outcomes), provenance))
        trials = map(made.manifest.trial, made.labels.unpack(some))
        rows += [Row(*pair, provenance) for pair in zip(trials, outcomes, strict=True)]
    tables = table_of_new_rows(made.manifest, made.labels, parts), table_of(rows)
    ours, theirs = (decode(encode(t), None).drop_columns(["written", "batch"]) for t in tables)
    assert ours.schema == theirs.schema
    assert repr(ours.to_pylist()) == repr(theirs.to_pylist())  # NaN equals nothing.
