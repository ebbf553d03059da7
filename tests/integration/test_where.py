"""A table's `where`, applied to its changes."""

import concurrent.futures

import pytest

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"
CONDITIONS = {
    "by_value": "State = 'open' -- a comment",
    "by_key": "by_key.id % 2 = 1",
    "by_large": "length(body) > 100 AND state <> 'shut'",
    "whole_old": "state = 'open'",
    "keyless": "state = 'open'",
    "collated": "state < 'P'",
    "typed": r"""tags @> ARRAY['a\b', '"q"']""",
}


@pytest.mark.parametrize("plugin", ["pgoutput", "wal2json"])
def test_rows_enter_and_leave_with_all_their_values(pg_pipeline, plugin, request):
    if plugin == "wal2json":
        request.getfixturevalue("wal2json")
    pipeline, source = pg_pipeline, pg_pipeline.source
    for table in CONDITIONS:
        source.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, state text, body text, tags text[]);"
                   f"ALTER TABLE {table} ALTER body SET STORAGE EXTERNAL")
    source.sql("ALTER TABLE whole_old REPLICA IDENTITY FULL;"
               "ALTER TABLE keyless DROP CONSTRAINT keyless_pkey, REPLICA IDENTITY FULL;"
               'ALTER TABLE collated ALTER state TYPE text COLLATE "en-x-icu"')
    pipeline.set(source={"plugin": plugin}, tables=[
        {"name": f"public.{table}", "where": where} for table, where in CONDITIONS.items()])
    pipeline.sync()
    for statement in (
        f"INSERT INTO @ SELECT n, (ARRAY['open', 'shut', NULL])[n % 3 + 1], {LARGE} || n,"
        r""" CASE WHEN n > 4 THEN ARRAY['"q"', NULL, 'a\b'] END FROM generate_series(1, 9) n""",
        "UPDATE @ SET state = CASE state WHEN 'open' THEN 'shut' ELSE 'open' END",
        "UPDATE @ SET id = id + 11, state = 'open' WHERE id > 5; DELETE FROM @ WHERE id IN (1, 3);"
        "UPDATE @ SET body = 'short', tags = NULL WHERE id IN (2, 17)",
    ):
        for table in CONDITIONS:
            source.sql(statement.replace("@", table))
        pipeline.sync()
        for table, where in CONDITIONS.items():
            pipeline.assert_equal(f"public.{table}", where=where + "\n")


def test_a_filtered_row_leaves_no_trace(pg_pipeline):
    pipeline = pg_pipeline.set(tables=[{"name": "public.t", "where": "code::int > 0"}])
    pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, code text);"
                        "ALTER TABLE t REPLICA IDENTITY FULL")
    pipeline.sync()
    pipeline.new_steps()
    pipeline.source.sql("INSERT INTO t VALUES (1, '-1'); UPDATE t SET code = '-2'; DELETE FROM t")
    pipeline.export()
    assert pipeline.new_steps() == []
    pipeline.source.sql("INSERT INTO t VALUES (2, 'confidential')")
    exporter = pipeline.export(status=(1, 2))
    assert "22P02" in exporter.stderr and "confidential" not in exporter.stderr


def test_a_condition_that_a_change_cannot_answer_is_refused(pg_pipeline):
    pipeline = pg_pipeline.set(tables=[{"name": "public.t", "where": "twice > 0"}])
    pipeline.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)")
    assert "generated" in pipeline.export(status=2).stderr


def test_a_large_value_is_not_looked_up_before_its_commit_can_be_seen(
        make_pipeline, make_cluster, make_database):
    """A commit that waits for a standby is already in the stream."""
    cluster = make_cluster(synchronous_standby_names="absent", synchronous_commit="local")
    source = make_database(cluster)
    source.sql("CREATE TABLE t (id int PRIMARY KEY, n int, body text);"
               "ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    pipeline = make_pipeline(source=source).set(tables=[{"name": "public.t", "where": "n > 0"}])
    pipeline.start_both()
    pipeline.wait_equal()
    source.sql(f"INSERT INTO t VALUES (1, 1, {LARGE})")
    pipeline.wait_equal()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(source.session().sql, "SET synchronous_commit = on;"
                    "UPDATE t SET body = body || 'new'; UPDATE t SET n = 2")
        try:
            pipeline.wait_until(lambda: source.value(
                "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
                " OR query = 'SELECT txid_current_snapshot()'") == 2, "the exporter to wait")
        finally:
            source.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity"
                       " WHERE wait_event = 'SyncRep'")
    pipeline.wait_equal()
