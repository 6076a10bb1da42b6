"""Fail each S3 request of `run`, `compact` and `merge` in turn, before and after it takes effect.

Usage: python -m benchmarks.s3_faults [run] [compact] [merge]

Moto's server stands behind a proxy. A command must end well despite a fault that passes, and
despite 15 s of 503. If it is refused from some write on, it must lose nothing, and end well when
it is repeated. It tries over 500 cases, and exits with an error at the first wrong result.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from geopac_dist.errors import InputError
from tests.archive.s3_commands import COMMANDS
from tests.support.failing_proxy import Fault, failing_proxy
from tests.support.servers import s3_server

OUTAGE_SECONDS = 15

READ_FAULTS = [Fault("reset"), Fault("cut"), Fault(503)]
WRITE_FAULTS = [Fault(409), *(Fault(k, after) for k in ("reset", 503) for after in (False, True))]
REFUSALS = [Fault(403), Fault(403, after=True)]


def fail_once(proxy, command, number, fault):
    with proxy.failing(lambda _: fault if len(proxy.requests) == number else None):
        command()
    assert proxy.n_faults == 1
    command.check_done()


def refuse_from(proxy, command, number, fault):
    def rule(_):
        if len(proxy.requests) >= number:
            return fault if len(proxy.requests) == number else Fault(403)
        return None

    with proxy.failing(rule):
        try:
            command()
        except InputError:
            pass
        else:
            raise AssertionError("The command was refused, and reported success.")
    command.check_nothing_lost()
    command()
    command.check_done()


def outage_from(proxy, command, number):
    began = []

    def rule(_):
        if len(proxy.requests) == number:
            began.append(time.monotonic())
        return Fault(503) if began and time.monotonic() < began[0] + OUTAGE_SECONDS else None

    with proxy.failing(rule):
        command()
    assert proxy.n_faults > 1
    command.check_done()


def sweep(proxy, name, new_command):
    command = new_command()
    with proxy.failing(lambda _: None):
        command()
    requests, counts = proxy.requests.copy(), Counter()
    for number, request in enumerate(requests, 1):
        is_write = request.method in ("PUT", "POST", "DELETE")
        print(f"{name}: request {number} of {len(requests)}, {request.method}", file=sys.stderr)
        for fault in WRITE_FAULTS if is_write else READ_FAULTS:
            fail_once(proxy, new_command(), number, fault)
            counts["faults that pass"] += 1
        for fault in REFUSALS if is_write else []:
            refuse_from(proxy, new_command(), number, fault)
            counts["refusals"] += 1
        if request.method == "PUT" and "/journal/" in request.key:
            outage_from(proxy, new_command(), number)
            counts["outages"] += 1
    print(f"{name}: {len(requests)} requests. All was right after {dict(counts)}.", flush=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        s3_server() as (bucket, variables),
        failing_proxy(variables["AWS_ENDPOINT_URL"]) as proxy,
    ):
        os.environ |= variables | {"AWS_ENDPOINT_URL": proxy.url}
        for name in sys.argv[1:] or COMMANDS:
            sweep(proxy, name, lambda name=name: COMMANDS[name](bucket, Path(scratch, "calm")))
