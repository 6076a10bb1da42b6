"""Random operations on two archives, against a dict for each."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

import geopac_dist as gp
from geopac_dist.archive.studies import study_to_write
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.study.records import Status
from tests.support.rows import dataset_of, overwrite, register, row, segments
from tests.support.segments import write_segment
from tests.support.specs import plan

SIDES = st.sampled_from([0, 1])
BEST_FIRST = [Status.OK, Status.SKIPPED, Status.FAILED]


def error_of(m, trial):
    return m / 16 + trial / 256


def content(ds):
    rows = ds.to_dataframe().query("status > 0").reset_index()
    ok = rows[rows.status == Status.OK]
    assert np.array_equal(ok.error, error_of(ok.m, ok.trial))
    return {(r.m, r.trial): r.status for r in rows.itertuples()}


class Archives(RuleBasedStateMachine):
    def __init__(self, new_archive):
        super().__init__()
        self.roots = new_archive(), new_archive()
        self.studies = [study_to_write(root, "tiny") for root in self.roots]
        self.models = {}, {}
        self.snapshots = []
        for study in self.studies:
            register(study, plan({"m": 1}, trials=1).manifest)

    @rule(
        side=SIDES,
        outcomes=st.dictionaries(
            st.tuples(st.integers(1, 4), st.integers(0, 2)), st.sampled_from(BEST_FIRST), min_size=1
        ),
    )
    def extend_and_write(self, side, outcomes):
        sizes, trials = zip(*outcomes, strict=True)
        manifest = plan({"m": sizes}, trials=max(trials) + 1).manifest
        register(self.studies[side], manifest)
        rows = [
            row(manifest, error_of(*key) if status == Status.OK else math.nan, *key, status)
            for key, status in outcomes.items()
        ]
        write_segment(self.studies[side].path, rows)
        self.note(side, outcomes)

    @rule(side=SIDES, killed=st.booleans())
    def compact(self, side, killed):
        """A kill before the deletions leaves both the old segments and the new."""
        old = {segment: segment.read() for segment in segments(self.studies[side]) if killed}
        compact(self.studies[side])
        for segment, data in old.items():
            segment.create(data)
        self.note(side, {})

    @rule(side=SIDES)
    def merge(self, side):
        (report,) = merge(self.roots[1 - side], self.roots[side])
        assert not report["conflicts"]
        self.note(side, self.models[1 - side])

    @rule(side=SIDES)
    def snapshot(self, side):
        self.snapshots.append((str(self.studies[side].snapshot()[1]), dict(self.models[side])))

    @precondition(lambda self: self.snapshots)
    @rule(side=SIDES)
    def merge_a_snapshot(self, side):
        path, model = self.snapshots[-1]
        merge(path, self.roots[side])
        self.note(side, model)

    @rule(side=SIDES)
    def write_a_segment_that_rots(self, side):
        study, before = self.studies[side], set(segments(self.studies[side]))
        write_segment(study.path, [row(plan().manifest, 0.99, m=1)])
        (segment,) = set(segments(study)) - before
        overwrite(segment, b"PAR1", b"PAR2")
        assert any(segment.name in sentence for sentence in verify(study)["damage"])
        self.note(side, {})

    def note(self, side, outcomes):
        model = self.models[side]
        for key, status in outcomes.items():
            model[key] = min(status, model.get(key, status), key=BEST_FIRST.index)
        assert content(dataset_of(self.studies[side])) == model

    def teardown(self):
        for path, model in self.snapshots:
            assert content(gp.open_results(path)) == model


@pytest.mark.slow
def test_any_order_of_operations_keeps_every_row(new_archive):
    examples = 2 if new_archive().startswith("s3:") else 4
    options = settings(
        max_examples=examples,
        stateful_step_count=12,
        deadline=None,
        derandomize=True,
        database=None,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is damaged")
        run_state_machine_as_test(lambda: Archives(new_archive), settings=options)
