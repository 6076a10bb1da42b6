"""The service under a sweep and 50 polling clients, against the service at rest.

Run with no other work on the machine: python -m benchmarks.service [ROUNDS]
"""

import http.client
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import show
from tests.support.servers import until
from tests.support.services import TOKEN, serving

CLIENTS, SECONDS = 50, 30
SWEEP = {"trials": 10**6, "learners": ["greedy"], "grid": {"d": 2, "s": 3, "m": [1000, 4000]}}


def poll(port, paths, phase):
    """One client's latencies, at a request a second, and its errors."""
    connection, start = http.client.HTTPConnection("127.0.0.1", port), time.monotonic()
    latencies, errors = [], 0
    for second in range(SECONDS):
        time.sleep(max(start + second + phase - time.monotonic(), 0))
        sent = time.perf_counter()
        try:
            path = paths[second % len(paths)]
            connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
            response = connection.getresponse()
            errors += not response.read() or response.status != 200
        except (OSError, http.client.HTTPException):
            errors += 1
            connection.close()
        latencies.append(time.perf_counter() - sent)
    connection.close()
    return latencies, errors


def crowd(service, run):
    """Programs follow the run and list the studies. A fifth are browsers on the run's page."""
    program = [f"/api/runs/{run}"] * 4 + ["/api/studies"]
    browser = [f"/runs/{run}", f"/runs/{run}/answer", f"/runs/{run}", f"/runs/{run}/curves"]
    clients = [browser if k % 5 == 0 else program for k in range(CLIENTS)]
    clients = [paths[k % len(paths) :] + paths[: k % len(paths)] for k, paths in enumerate(clients)]
    phases = np.random.default_rng(0).random(CLIENTS)
    with ThreadPoolExecutor(CLIENTS) as pool:
        found = list(pool.map(poll, [service.port] * CLIENTS, clients, phases))
    return [t for latencies, _ in found for t in latencies], sum(errors for _, errors in found)


def speed(service, run, meanwhile):
    """Trials a second, and the result of what is done meanwhile."""
    before, start = service.run(run)["done"], time.monotonic()
    result = meanwhile()
    return (service.run(run)["done"] - before) / (time.monotonic() - start), result


def one_round(service, number):
    run = service.submit(SWEEP | {"name": f"sweep-{number}"})
    until(lambda: service.run(run)["done"] > 100)
    first, _ = speed(service, run, lambda: time.sleep(SECONDS / 2))
    polled, (busy, busy_errors) = speed(service, run, lambda: crowd(service, run))
    time.sleep(5)  # A curve that is still being drawn would slow the sweep that is left alone.
    second, _ = speed(service, run, lambda: time.sleep(SECONDS / 2))
    service.delete(f"/api/runs/{run}")
    time.sleep(5)
    for part in "answer", "curves":
        service.get(f"/runs/{run}/{part}")
    idle, idle_errors = crowd(service, run)
    return 2 * polled / (first + second), busy, idle, busy_errors + idle_errors


def main(rounds):
    with tempfile.TemporaryDirectory() as archive, serving(archive, "--workers", 2) as service:
        kept, busy, idle, errors = zip(*(one_round(service, k) for k in range(rounds)), strict=True)
    show("errors", sum(errors), f"in {2 * rounds * CLIENTS * SECONDS:,} requests")
    for share in 50, 95, 99, 100:
        slow, calm = (1000 * np.percentile(np.concatenate(times), share) for times in (busy, idle))
        show(
            f"latency at percentile {share}, busy / idle",
            slow / calm,
            f"{slow:.1f} ms, {calm:.1f} ms",
        )
    each = ", ".join(f"{share:.2f}" for share in kept)
    show("the sweep's speed, polled / left alone", statistics.mean(kept), each)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
