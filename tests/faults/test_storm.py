"""Every kind of passing fault at once, under live pgbench. Prints its tally under -s.

REDFERRY_STORM_SEED picks the faults, though not their timing. With --long the storm lasts
REDFERRY_STORM_MINUTES.
"""

import itertools
import os
import time

import pytest

from faults.storm import Storm
from faults.weather import Weather

SEED = int(os.environ.get("REDFERRY_STORM_SEED", "1"))
LONG_SECONDS = 60 * float(os.environ.get("REDFERRY_STORM_MINUTES", "20"))
FAULT_RATE = 0.15


@pytest.fixture
def weather_and_storm(make_pipeline, make_cluster, make_tcp_proxy, s3, cleanup, long):
    def make(target=None):
        def private(**settings):
            return cleanup.enter_context(make_cluster(autovacuum="on", **settings)
                                         .create_database())
        interval = "5s" if target else "400ms"  # the stand-in is slow to apply each batch
        pipeline = make_pipeline(target or private(), private(wal_sender_timeout="2s"),
                                 queue="standard", proxy=True,
                                 settings={"batch": {"interval": interval}})
        links = {}
        for side in ("source", "target"):
            database = getattr(pipeline, side)
            links[side] = make_tcp_proxy(database.cluster.port)
            pipeline.set(**{side: {"url": database.url_with(port=links[side].port)}})
        weather = Weather(SEED, s3, pipeline.queue, FAULT_RATE, long)
        for proxy in pipeline.proxy.values():
            proxy.on(weather, times=None)
        pipeline.env |= {
            "AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{pipeline.proxy['export'].endpoint}/keys"}
        return weather, Storm(SEED, pipeline, links)
    return make


def rage(weather, storm, upsets, long):
    """A round has each upset once, among kills. The first begins during the first copy."""
    pipeline, began = storm.pipeline, time.monotonic()
    try:
        for _ in range(3):
            storm.watch(storm.random.uniform(0, 0.4))
            storm.kill()
        for rounds in itertools.count(1):
            storm.catch_up()
            turns = upsets + [storm.kill] * (80 if long else 6)
            for upset in storm.random.sample(turns, len(turns)):
                upset()
                storm.watch(storm.random.uniform(0, 0.7))
                for proxy in pipeline.proxy.values():
                    proxy.requests.clear()
            if not long or time.monotonic() - began > LONG_SECONDS:
                break
        storm.catch_up()
        weather.rate = 0
        storm.bench.stop()
        pipeline.wait_equal()
        pipeline.stop_daemons()
    finally:
        print(f"\nseed {SEED}, {time.monotonic() - began:.0f} s, {storm.transactions} transactions,"
              f" {storm.looks} looks\n{dict(storm.upsets)}\n"
              f"{weather.injected.total()} injected: {dict(weather.injected)}")
    assert weather.injected.total() > 20 * rounds
    assert any("trying again" in daemon.stderr for daemon in pipeline.daemons)

    time.sleep(1.5)  # for the late writes to land
    storm.bench.run(1)
    pipeline.sync()
    pipeline.assert_equal()
    assert pipeline.store.keys("data/") == []
    assert len(pipeline.store.batch_keys()) == 1


def common_upsets(storm):
    return [storm.pause_the_exporters, storm.lose_a_commits_reply, storm.cut_the_connections,
            storm.restart_the_source, storm.resync, storm.resync]


@pytest.mark.timeout(LONG_SECONDS + 600)
def test_storm_into_postgres(weather_and_storm, long):
    weather, storm = weather_and_storm()
    if long:
        storm.catch_up()
        storm.pause_the_ledgers_holder(until_replaced=True)
    rage(weather, storm,
         common_upsets(storm) + [storm.pause_the_ledgers_holder, storm.restart_the_target], long)


@pytest.mark.long
@pytest.mark.standin
@pytest.mark.timeout(LONG_SECONDS + 600)
def test_storm_into_redshift(weather_and_storm, redshift, long):
    weather, storm = weather_and_storm(redshift)
    rage(weather, storm, common_upsets(storm), long)
