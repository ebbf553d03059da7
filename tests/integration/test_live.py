"""Both daemons under pgbench, whose sums must agree at every look at the target."""

import signal
import threading

import pytest

from support import pgbench, proxy
from support.pgbench import Pgbench


def finish(pipeline):
    pipeline.wait_equal()
    pipeline.wait_until(lambda: not pipeline.leftovers(), lambda: f"no {pipeline.leftovers()}")
    pipeline.stop_daemons()


@pytest.mark.parametrize("queue", ["standard", "fifo"])
def test_through_s3_and_sqs(make_pipeline, target, queue):
    pipeline = make_pipeline(target, queue=queue)
    with Pgbench(pipeline.source).live():
        pipeline.start_both()
        pgbench.watch(pipeline, states=6)
    finish(pipeline)


def test_through_a_directory(pg_pipeline):
    with Pgbench(pg_pipeline.source).live():
        pg_pipeline.start_both()
        pgbench.watch(pg_pipeline, states=6)
    finish(pg_pipeline)


def test_a_parallel_copy_meets_the_stream_exactly(pg_pipeline):
    pg_pipeline.set(source={"workers": 4})
    with Pgbench(pg_pipeline.source, accounts=150_000).live(rate=300):
        pg_pipeline.start_both()
        pgbench.watch(pg_pipeline, states=3)
    finish(pg_pipeline)


@pytest.mark.parametrize("table", ["pgbench_accounts", "pgbench_history"])
def test_resync(pipeline, table):
    with Pgbench(pipeline.source).live():
        pipeline.start_both()
        pgbench.watch(pipeline, states=2)
        # Damage that leaves the sums alone, in a row that the workload never touches.
        pipeline.target.sql(f"INSERT INTO public.{table} (aid) VALUES (-1)")
        pipeline.exporter("resync", f"public.{table}")

        def mended():
            pgbench.sums(pipeline.target)
            return not pipeline.target.rows(f"SELECT 1 FROM public.{table} WHERE aid = -1")
        pipeline.wait_until(mended, "the new copy")
        pgbench.watch(pipeline, states=3)
    finish(pipeline)


def test_full_tables_share_a_snapshot(pipeline):
    pipeline.set(tables=[{"name": "public.*", "mode": "full", "every": "1s"}])
    with Pgbench(pipeline.source).live():
        pipeline.start_both()
        pgbench.watch(pipeline, states=3)
    pipeline.wait_equal()
    pipeline.stop_daemons()
    assert pipeline.source.rows("SELECT 1 FROM pg_publication") == []
    assert pipeline.slot_value("slot_name") is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_a_signal_is_a_clean_stop(make_pipeline, number):
    pipeline = make_pipeline(queue="standard")
    with Pgbench(pipeline.source).live():
        for _ in range(2):
            daemons = pipeline.start_both()
            pgbench.watch(pipeline, states=3)
            for daemon in daemons:
                daemon.signal(number)
                daemon.wait(status=0)
    pipeline.sync()
    pipeline.assert_equal()


def test_stalled_uploads_do_not_cost_the_replication_connection(make_pipeline, make_cluster,
                                                                cleanup):
    source = cleanup.enter_context(make_cluster(wal_sender_timeout="2s").create_database())
    pipeline = make_pipeline(source=source, proxy=True)
    release = threading.Event()
    cleanup.callback(release.set)
    with Pgbench(source).live():
        pipeline.start_both()
        pgbench.watch(pipeline, states=3)
        sender = pipeline.wait_until(lambda: pipeline.slot_value("active_pid"))
        stalled = pipeline.proxy["export"].on(proxy.stall(release), "PUT .*/data/", times=None)
        pipeline.wait_until(lambda: stalled.hits)
        began = source.value("SELECT now()")
        pipeline.wait_until(lambda: source.value("SELECT now() > %s + interval '5s'", [began]))
        assert pipeline.slot_value("active_pid") == sender
        release.set()
    finish(pipeline)
    assert "replication timeout" not in source.cluster.server.stderr


def wait_until_confirmed(pipeline):
    position = pipeline.source.value("SELECT pg_current_wal_lsn()::text")
    pipeline.wait_until(lambda: pipeline.slot_value(f"confirmed_flush_lsn >= '{position}'"),
                        f"the slot to pass {position}")


def test_the_slot_advances_while_the_tables_are_idle(pg_pipeline):
    source = pg_pipeline.source
    source.sql("CREATE TABLE quiet (id int PRIMARY KEY);"
               "CREATE SCHEMA other; CREATE TABLE other.busy (n int)")
    pg_pipeline.sync()
    batches = pg_pipeline.store.batch_keys()
    exporter = pg_pipeline.start_exporter()
    source.sql("INSERT INTO other.busy SELECT generate_series(1, 20000)")
    wait_until_confirmed(pg_pipeline)
    assert pg_pipeline.store.batch_keys() == batches
    exporter.kill()
    source.sql("INSERT INTO quiet VALUES (1)")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


def test_a_stopped_target_holds_no_wal(pg_pipeline):
    bench = Pgbench(pg_pipeline.source)
    pg_pipeline.export()
    pg_pipeline.start_exporter()
    bench.run(100)
    wait_until_confirmed(pg_pipeline)
    pg_pipeline.import_()
    pg_pipeline.assert_equal()


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("crash", [False, True], ids=["restart", "crash"])
def test_daemons_outlast_a_database_restart(make_pipeline, make_cluster, cleanup, side, crash):
    database = cleanup.enter_context(make_cluster().create_database())
    pipeline = make_pipeline(**{side: database})
    bench = Pgbench(pipeline.source)
    pipeline.sync()
    pipeline.start_both()
    bench.run(50)
    pipeline.wait_equal()
    bench.run(50)
    database.close()
    database.cluster.restart(crash)
    bench.run(50)
    finish(pipeline)
