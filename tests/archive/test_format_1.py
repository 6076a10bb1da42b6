"""An archive as users have stored it."""

import pandas as pd

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import verify
from geopac_dist.reports.summary import status_of
from geopac_dist.study.keys import DIMS
from tests.support.paths import FIXTURES


def test_the_archive_of_format_1_opens_whole():
    """`fixtures/format-1` must never be made again: it stands for what users have stored."""
    folder = FIXTURES / "format-1"
    expected = pd.read_csv(folder / "expected.csv")
    expected = expected.set_index(list(DIMS)).sort_index()
    study = find_study(folder, "fixture")
    for source in folder, *(folder / "fixture" / "snapshots").glob("*.zarr"):
        found = gp.open_results(source).to_dataframe(list(DIMS)).query("status > 0")
        pd.testing.assert_frame_equal(
            found[expected.columns], expected, check_dtype=False, check_index_type=False
        )
    status = status_of(study.read())
    assert {message["status"] for message in status["messages"]} == {"failed", "timeout", "skipped"}
    assert (len(status["specs"]), status["provenance"][0]["host"]) == (2, "node1")
    assert verify(study)["damage"] == []
