"""Reading cluster files."""

import pytest

import geopac_dist as gp
from geopac_dist.engine.clusters.choice import read_cluster_file
from tests.support.paths import ROOT
from tests.support.specs import spec

SLURM = 'kind = "slurm"\njobs = 2\ncores = 4\nmemory = "8GB"\n'


@pytest.mark.parametrize("kind", ["local", "ssh", "slurm"])
def test_the_ready_files_are_valid(kind):
    path = ROOT / "cluster" / f"{kind}.toml"
    assert type(read_cluster_file(path)).__name__.lower() == kind


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("workers = 2", "needs a `kind`"),
        ('kind = "slrum"', "Did you mean 'slurm'"),
        ('kind = "local"\nworker = 2', "Did you mean 'workers'"),
        ('kind = "ssh"\nhosts = ["-oProxyCommand=x"]', "hosts"),
        (SLURM, "'walltime' is missing"),
        (SLURM + 'walltime = "soon"', "such as 90s"),
        (SLURM + 'walltime = "00:10:00"', "may take 590 s, and a worker's walltime.* is 560 s"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_is_written(tmp_path, text, words):
    (file := tmp_path / "cluster.toml").write_text(text)
    with pytest.raises(ValueError, match=words):
        gp.run(spec(timeout=590), tmp_path / "results", cluster=file)
    assert list(tmp_path.iterdir()) == [file]
