"""The commands that look after archives, on what a real run has stored."""

import getpass
import json
import os
import platform

import numpy as np
import pandas as pd

import geopac_dist as gp
from tests.support.specs import spec


def test_a_study_goes_to_s3_and_back_with_its_provenance(geopac, tmp_path, s3):
    gp.run(spec(), tmp_path / "results", workers=0)
    gp.run(spec({"m": 32}), shared := f"{s3}/cli", workers=0)
    assert geopac("merge", "results", shared).stdout == "tiny: 4 rows added, 0 already there.\n"
    assert geopac("compact", shared).stdout.endswith("now 1.\n")
    (status,) = json.loads(geopac("status", shared, "--json").stdout)["studies"]
    (entry,) = status["provenance"]
    assert (entry["user"], entry["host"], entry["trials"]) == (
        getpass.getuser(),
        platform.node(),
        6,
    )
    assert entry["geopac_dist"].startswith(gp.__version__)
    assert entry["libraries"]["numpy"] == np.__version__
    assert sorted(one["grid"]["m"] for one in status["specs"]) == [[8, 16], [32]]
    assert geopac("export", shared, "-o", "out.csv", "--anonymous").returncode == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table.m.tolist(), "host" in table) == ([8, 8, 16, 16, 32, 32], False)

    segment, *_ = (tmp_path / "results" / "tiny" / "journal").iterdir()
    os.truncate(segment, 100)
    verdict = geopac("verify", "results")
    assert (verdict.returncode, segment.name in verdict.stdout) == (1, True)
