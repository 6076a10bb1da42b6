"""`run`, `compact` and `merge` on a tiny study, each with a check of what it must leave."""

import uuid

import geopac_dist as gp
from geopac_dist.archive.provenance import write_spec
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.archive.upkeep.merge import merge
from tests.archive.made_up import MANIFEST, filled
from tests.support.rows import errors, row, segments
from tests.support.segments import write_segment
from tests.support.specs import assert_same_results, plan, spec


class Run:
    """A first run. Its grid and its snapshot must be those of a run in a folder."""

    def __init__(self, bucket, folder):
        self.archive = f"{bucket}/{uuid.uuid4().hex}"
        self.expected = gp.open_results(folder) if folder.exists() else self.run_in(folder)

    def run_in(self, archive):
        return gp.run(spec(), archive, workers=0)

    def __call__(self):
        assert_same_results(self.run_in(self.archive), self.expected)

    def check_nothing_lost(self):
        """There was nothing to lose."""

    def check_done(self):
        study = find_study(self.archive, None)
        report = verify(study)  # It checks the snapshot against the hash of these rows.
        assert (report["damage"], report["conflicts"], report["snapshots"]) == ([], [], 1)
        assert errors(study) == self.expected.error.values.ravel().tolist()


class Compact:
    def __init__(self, bucket, folder):
        archive = f"{bucket}/{uuid.uuid4().hex}"
        self.study = filled(archive, row(MANIFEST, 0.1), row(MANIFEST, 0.2, m=16))

    def __call__(self):
        compact(find_study(str(self.study.path), None))

    def check_nothing_lost(self):
        assert errors(self.study) == [0.1, -1, 0.2, -1]

    def check_done(self):
        self.check_nothing_lost()
        assert (len(segments(self.study)), len(self.study.contents().journal)) == (1, 2)


class Merge:
    """A merge between two archives on S3, which adds a plan, a spec and a row."""

    def __init__(self, bucket, folder):
        self.archives = [f"{bucket}/{uuid.uuid4().hex}" for _ in range(2)]
        wider = plan({"m": 32})
        source = filled(self.archives[0], manifest=wider.manifest)
        digest = write_spec(source.path, wider.spec)
        write_segment(source.path, [row(wider.manifest, 0.3, m=32, spec=digest)])
        self.study = filled(self.archives[1], row(MANIFEST, 0.1))

    def __call__(self):
        merge(*self.archives)

    def check_nothing_lost(self):
        assert errors(self.study)[0] == 0.1

    def check_done(self):
        report = verify(self.study)
        assert (report["damage"], report["rows"]) == ([], 2)
        assert errors(self.study) == [0.1, -1, -1, -1, 0.3, -1]


COMMANDS = {"run": Run, "compact": Compact, "merge": Merge}
