"""Reading the log: peeks for a backlog, streaming at the head, and one leader at a time."""

import signal
import uuid

import pytest

from support import pgbench
from support.pgbench import Pgbench
from support.postgres import binaries
from support.process import Process

CATCHING_UP = "catching up on"


def write_other_log(source, megabytes):
    source.sql("SELECT pg_logical_emit_message(false, 'filler', repeat('x', 1 << 20))"
               " FROM generate_series(1, %s)", [megabytes])


def is_streaming(pipeline):
    return pipeline.source.rows("SELECT 1 FROM pg_stat_replication JOIN pg_replication_slots"
                                " ON pid = active_pid WHERE state = 'streaming'"
                                " AND slot_name = %s", [pipeline.slot])


@pytest.mark.parametrize("kill", [None, "peeking", "streaming again"])
def test_switching_between_streaming_and_peeks(pg_pipeline, kill):
    bench = Pgbench(pg_pipeline.source)
    pg_pipeline.sync()
    exporter, _ = pg_pipeline.start_both()
    pg_pipeline.wait_until(lambda: is_streaming(pg_pipeline))
    exporter.signal(signal.SIGSTOP)
    # A stream that has outrun the socket's buffers falls behind all that follows.
    for _ in range(8):
        pg_pipeline.source.sql("UPDATE pgbench_accounts SET filler = md5(random()::text)")
    with bench.live(rate=300):
        pg_pipeline.source.sql("INSERT INTO pgbench_history (delta) SELECT 0"
                               " FROM generate_series(1, 100000)")
        write_other_log(pg_pipeline.source, 80)
        exporter.signal(signal.SIGCONT)
        exporter.wait_for_log(CATCHING_UP)
        if kill != "peeking":
            pg_pipeline.wait_until(lambda: is_streaming(pg_pipeline))
        if kill:
            exporter.kill()
            pg_pipeline.start_exporter()
        pgbench.watch(pg_pipeline, states=3)
    pg_pipeline.wait_equal()


def test_a_backlog_that_the_source_cannot_spill_is_streamed(pg_pipeline):
    source, role = pg_pipeline.source, f"cramped_{uuid.uuid4().hex[:8]}"
    source.sql(f"CREATE ROLE {role} LOGIN SUPERUSER; ALTER ROLE {role} SET temp_file_limit = 64;"
               "CREATE TABLE pages (id int PRIMARY KEY, body text)")
    pg_pipeline.set(source={"url": source.url_with(user=role)}).sync()
    source.sql("INSERT INTO pages SELECT n, repeat('x', 1 << 20) FROM generate_series(1, 80) n")
    assert "streaming the backlog" in pg_pipeline.export().stderr
    pg_pipeline.import_()
    pg_pipeline.assert_equal()


def test_many_new_rows_beside_changes_to_old_ones(pipeline):
    pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, v text);"
                        "ALTER TABLE t ALTER v SET STORAGE EXTERNAL;"
                        "INSERT INTO t VALUES (1, repeat('x', 9000)), (2, 'b'), (3, 'c')")
    pipeline.sync()
    pipeline.new_steps()
    pipeline.source.sql("UPDATE t SET id = -1 WHERE id = 1; DELETE FROM t WHERE id > 1;"
                        "INSERT INTO t SELECT n FROM generate_series(1, 60000) n WHERE n <> 3;"
                        "UPDATE t SET v = 'later' WHERE id = 9; DELETE FROM t WHERE id = 10")
    pipeline.export()
    assert [step.get("fresh") for _, _, step in pipeline.new_steps()] == [None, True]
    pipeline.import_()
    pipeline.assert_equal()


def test_a_standby_exporter_takes_over(pg_pipeline):
    with Pgbench(pg_pipeline.source).live():
        leader, _ = pg_pipeline.start_both()
        pgbench.watch(pg_pipeline, states=2)
        standby = pg_pipeline.start_exporter()
        standby.wait_for_log("standing by")
        assert "published" not in standby.stderr
        assert "Stop it first" in pg_pipeline.exporter("teardown", "--yes", status=1).stderr
        leader.kill()
        standby.wait_for_log("published batch")
        pgbench.watch(pg_pipeline, states=3)
    pg_pipeline.wait_equal()


def test_a_table_with_no_identity_joins_while_an_older_transaction_is_open(pg_pipeline):
    """The server cannot decode that transaction under a publication that is younger than it."""
    source = pg_pipeline.source
    source.sql("CREATE TABLE items (id int PRIMARY KEY)")
    pg_pipeline.set(tables=[{"name": "public.*"}, {"name": "log*", "operations": ["insert"]}])
    pg_pipeline.start_both()
    pg_pipeline.wait_equal()
    with source.session() as older:
        older.sql("BEGIN; INSERT INTO items VALUES (1)")
        source.sql("CREATE TABLE log (n int); INSERT INTO log VALUES (1)")
        pg_pipeline.wait_until(lambda: source.value("SELECT count(*) = 2 FROM pg_publication"))
        source.sql("INSERT INTO log VALUES (2); UPDATE log SET n = n")
        older.sql("COMMIT")
    pg_pipeline.wait_equal()
    pg_pipeline.stop_daemons()
    source.sql("INSERT INTO log VALUES (3); INSERT INTO items VALUES (2)")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


def test_a_resync_waits_for_no_open_transaction(pg_pipeline):
    source = pg_pipeline.source
    source.sql("CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL")
    pg_pipeline.sync()
    with source.session() as writer:
        writer.sql("BEGIN; INSERT INTO log VALUES (1)")
        source.sql("INSERT INTO log VALUES (2)")
        pg_pipeline.exporter("resync", "log")
        pg_pipeline.sync()
        pg_pipeline.assert_equal()
        writer.sql("COMMIT")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


def test_a_commit_that_is_logged_but_not_visible(make_pipeline, make_cluster, cleanup, tmp_path):
    """It waits for a standby, so the stream has passed it while no snapshot can see it."""
    cluster = make_cluster(synchronous_standby_names="absent", synchronous_commit="local")
    source = cleanup.enter_context(cluster.create_database())
    pipeline = make_pipeline(source=source)
    source.sql("CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL")
    pipeline.sync()
    pipeline.start_both()
    source.sql("INSERT INTO log VALUES (1)")
    pipeline.wait_equal()
    psql = Process([binaries() / "psql", source.url, "-c", "SET synchronous_commit = on", "-c",
                    "INSERT INTO log VALUES (2)"], tmp_path / "psql")
    cleanup.callback(psql.kill)
    pipeline.wait_until(lambda: pipeline.target.value("SELECT count(*) = 2 FROM log"))
    pipeline.exporter("resync", "log")
    pipeline.wait_until(lambda: not pipeline.store.keys("requests/"))
    source.sql("INSERT INTO log VALUES (3)")
    pipeline.wait_until(lambda: pipeline.target.rows("SELECT 1 FROM log WHERE n = 3"))
    pipeline.target.sql("INSERT INTO log VALUES (-1)")
    source.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
    psql.wait()
    pipeline.wait_equal()


@pytest.mark.long
def test_memory_through_a_huge_transaction(pg_pipeline):
    source = pg_pipeline.source
    source.sql("CREATE TABLE big (id int PRIMARY KEY, body text)")
    pg_pipeline.set(batch=None).sync()
    source.sql("INSERT INTO big SELECT n, repeat(md5(n::text), 32)"
               " FROM generate_series(1, 2000000) n")
    programs = pg_pipeline.export(timeout=3600), pg_pipeline.import_(timeout=3600)
    assert [program.peak_memory < 256 << 20 for program in programs] == [True, True]
    digest = "SELECT count(*), sum(hashtext(body)) FROM big"
    assert pg_pipeline.target.rows(digest) == source.rows(digest)
