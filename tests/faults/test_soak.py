"""Twenty minutes of steady work, over which nothing may grow. Prints its figures under -s."""

import os
import re
import statistics
import time
from pathlib import Path

import pytest

from support import pgbench
from support.pgbench import Pgbench

MINUTES = 20
SAMPLES_A_MINUTE = 12
MB = 1 << 20
SLACK = {"memory": 8 * MB, "descriptors": 8, "threads": 2, "WAL": 16 * MB, "objects": 20}


def usage(daemon):
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    return {"memory": int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024,
            "threads": int(re.search(r"Threads:\s*(\d+)", status)[1]),
            "descriptors": len(os.listdir(f"/proc/{daemon.pid}/fd"))}


def sample(pipeline, daemons):
    figures = {(side, name): value for side, daemon in zip(("exporter", "importer"), daemons)
               for name, value in usage(daemon).items()}
    figures["slot", "WAL"] = int(pipeline.slot_value("pg_current_wal_lsn() - restart_lsn"))
    figures["store", "objects"] = len(pipeline.store.keys())
    return figures


@pytest.mark.long
@pytest.mark.timeout(MINUTES * 60 + 300)
def test_nothing_grows(make_pipeline, make_cluster, cleanup):
    source, target = (cleanup.enter_context(make_cluster(autovacuum="on").create_database())
                      for _ in range(2))
    pipeline = make_pipeline(target, source, queue="standard",
                             settings={"batch": {"interval": "1s"}})
    samples = []
    with Pgbench(source).live(rate=50):
        exporter = pipeline.start_exporter()
        # A backlog fills the importer's pool of connections, which would else fill by chance.
        pipeline.wait_until(lambda: len(pipeline.store.batch_keys()) > 10)
        daemons = exporter, pipeline.start_importer()
        pgbench.watch(pipeline, states=2)
        for _ in range(MINUTES):
            pipeline.exporter("resync", "public.pgbench_accounts")
            for _ in range(SAMPLES_A_MINUTE):
                time.sleep(60 / SAMPLES_A_MINUTE)
                pipeline.check_daemons()
                pgbench.sums(target)
                samples.append(sample(pipeline, daemons))
    pipeline.wait_equal()
    pipeline.stop_daemons()

    print(f"\n{pgbench.sums(target)} transactions, {int(pipeline.store.batch_keys()[-1][8:28])}"
          " batches; medians of the second and the last quarter, and the peak:")
    quarter, grown = len(samples) // 4, []
    for key in samples[0]:
        series = [figures[key] for figures in samples]
        early, late = map(statistics.median, (series[quarter:2 * quarter], series[-quarter:]))
        print(*key, early, late, max(series))
        if late > early + SLACK[key[1]]:
            grown.append(key)
    assert not grown
