"""Every kind of passing fault at once, under live pgbench. Prints its tally under -s.

REDFERRY_STORM_SEED picks the faults, though not their timing. With --long each storm lasts
REDFERRY_STORM_MINUTES.
"""

import os
import time

import pytest

from faults.storm import Storm
from faults.weather import Weather

SEED = int(os.environ.get("REDFERRY_STORM_SEED", "1"))
LONG_SECONDS = 60 * float(os.environ.get("REDFERRY_STORM_MINUTES", "20"))
FAULT_RATE = 0.15

pytestmark = pytest.mark.timeout(LONG_SECONDS + 600)


@pytest.fixture
def make_storm(make_pipeline, make_cluster, make_tcp_proxy, cleanup):
    def private(**settings):
        return cleanup.enter_context(make_cluster(autovacuum="on", **settings).create_database())

    def make(target=None, interval="400ms", **options):
        pipeline = make_pipeline(target or private(), private(wal_sender_timeout="2s"),
                                 settings={"batch": {"interval": interval}}, **options)
        links = {}
        for side in ("source", "target"):
            database = getattr(pipeline, side)
            links[side] = make_tcp_proxy(database.cluster.port)
            pipeline.set(**{side: {"url": database.url_with(port=links[side].port)}})
        return Storm(SEED, pipeline, links)
    return make


def rage(storm, long):
    """A round has each upset once, among kills. The first kills fall in the first copy."""
    began = time.monotonic()
    storm.start()
    try:
        storm.suffer([storm.kill] * 3)
        storm.catch_up()
        while True:
            storm.suffer(storm.kinds() + [storm.kill] * (80 if long else 6))
            storm.catch_up()
            if not long or time.monotonic() - began > LONG_SECONDS:
                break
    finally:
        print(f"\nseed {SEED}, {time.monotonic() - began:.0f} s, {storm.transactions} transactions,"
              f" {storm.looks} looks\n{dict(storm.upsets)}")
    assert any("trying again" in daemon.stderr for daemon in storm.pipeline.daemons)


def clear_up(storm):
    pipeline = storm.pipeline
    storm.bench.stop()
    pipeline.wait_equal()
    pipeline.stop_daemons()
    storm.bench.run(1)
    pipeline.sync()
    pipeline.assert_equal()
    assert pipeline.store.keys("data/") == []
    assert len(pipeline.store.batch_keys()) == 1


def rage_in_bad_weather(storm, s3, long):
    pipeline = storm.pipeline
    weather = Weather(SEED, s3, pipeline.queue, FAULT_RATE, long)
    for proxy in pipeline.proxy.values():
        proxy.on(weather, times=None)
    pipeline.env |= {
        "AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None,
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{pipeline.proxy['export'].endpoint}/keys"}
    rage(storm, long)
    weather.calm()
    print(f"{weather.injected.total()} injected: {dict(weather.injected)}")
    assert weather.injected.total() > 20
    clear_up(storm)


def test_storm_into_postgres(make_storm, s3, long):
    rage_in_bad_weather(make_storm(queue="standard", proxy=True), s3, long)


@pytest.mark.long
@pytest.mark.standin
def test_storm_into_redshift(make_storm, redshift, s3, long):
    """The stand-in takes seconds over each batch."""
    rage_in_bad_weather(make_storm(redshift, "5s", queue="standard", proxy=True), s3, long)


@pytest.mark.long
def test_storm_through_a_directory(make_storm, long):
    """With the other modes beside the stream, and verifications, which must find nothing."""
    storm = make_storm()
    pipeline, modes = storm.pipeline, ("hash", "full")
    pipeline.set(verify_every="3s", tables=[{"name": "public.*"}] + [
        {"name": f"by_{mode}", "query": "SELECT * FROM pgbench_accounts", "key": ["aid"],
         "as": f"public.by_{mode}", "mode": mode, "every": "1s"} for mode in modes])
    rage(storm, long)
    storm.pause_the_ledgers_holder(until_replaced=True)
    clear_up(storm)
    for mode in modes:
        pipeline.assert_equal("pgbench_accounts", as_=f"by_{mode}")
    logs = "".join(daemon.stderr for daemon in pipeline.daemons)
    assert "verified table" in logs and "differs" not in logs and " error: " not in logs
