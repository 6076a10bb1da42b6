"""Certificates, as OpenSSL judges them on a host whose clock is wrong."""

import subprocess
import time

import pytest

from geopac_dist.engine.clusters.base import MultiHostLauncher
from tests.support.paths import ROOT

DAY = 86400


def is_valid(certificate, days_from_now):
    moment = str(int(time.time()) + days_from_now * DAY)
    command = ["openssl", "verify", "-attime", moment, "-CAfile", certificate, certificate]
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.parametrize("days", [-1000, 1000])
def test_a_runs_certificate_suits_any_clock(tmp_path, days):
    (file := tmp_path / "tls.crt").write_text(MultiHostLauncher().security().tls_worker_cert)
    assert is_valid(file, days)


def test_the_containers_certificate_suits_a_slow_clock_and_lasts_a_year(tmp_path):
    folder = tmp_path / "my keys"
    subprocess.run([ROOT / "cluster" / "make-certificate.sh", folder], check=True)
    assert [is_valid(folder / "tls.crt", days) for days in (-1000, 364, 366)] == [True, True, False]
    assert (folder / "tls.key").stat().st_mode & 0o077 == 0
