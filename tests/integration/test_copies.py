"""Copies beside the stream: new tables, resyncs, restarts, and the application's DDL."""

import pytest

ITEMS = "CREATE TABLE items (id int PRIMARY KEY, v text); INSERT INTO items VALUES (1, 'a');"
OTHER = "CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1);"


def test_a_daemon_picks_up_new_tables_and_columns(pipeline):
    pipeline.source.sql(ITEMS)
    pipeline.start_both()
    pipeline.wait_equal()
    pipeline.source.sql(OTHER + "ALTER TABLE items ADD n int DEFAULT 5")
    counter = iter(range(2, 10**6))

    def arrived():
        pipeline.source.sql("INSERT INTO other VALUES (%s)", [next(counter)])
        return pipeline.target.has_table("other")
    pipeline.wait_until(arrived)
    pipeline.wait_equal()


def test_a_transaction_that_spans_the_publishing_of_a_table(pg_pipeline):
    source = pg_pipeline.source
    source.sql(ITEMS)
    pg_pipeline.sync()
    source.sql("CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL")
    with source.session() as writer:
        writer.sql("BEGIN; INSERT INTO log VALUES (1)")
        exporter = pg_pipeline.start("export", "run", "--once")
        exporter.wait_for_log("waits for an open transaction|could not publish")
        writer.sql("INSERT INTO log VALUES (2); COMMIT")
    exporter.wait()
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


@pytest.mark.parametrize("change", [
    "ALTER TABLE items ALTER v TYPE text USING upper(v)",
    "ALTER TABLE items DROP v; ALTER TABLE items ADD v text",
    None,
], ids=["rewrite", "column-replaced", "asked"])
def test_a_resync_copies_one_table_alone(pg_pipeline, change):
    pg_pipeline.source.sql(ITEMS + OTHER)
    pg_pipeline.sync()
    pg_pipeline.tables_copied()
    if change:
        pg_pipeline.source.sql(change)
    else:
        pg_pipeline.target.sql("DELETE FROM items")
        pg_pipeline.exporter("resync", "items")
    for expected in {"items"}, set():
        pg_pipeline.export()
        assert pg_pipeline.tables_copied() == expected
    pg_pipeline.import_()
    pg_pipeline.assert_equal()


def test_resync_of_an_unknown_table(pg_pipeline):
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.sync()
    assert "itmes" in pg_pipeline.exporter("resync", "public.itmes", status=2).stderr


def test_others_flow_while_a_resync_waits_for_a_lock(pg_pipeline):
    source = pg_pipeline.source
    source.sql(ITEMS + OTHER)
    pg_pipeline.sync()
    pg_pipeline.start_both()
    with source.session() as migration:
        migration.sql("BEGIN; LOCK items")
        pg_pipeline.exporter("resync", "items")
        pg_pipeline.wait_until(lambda: source.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
        source.sql("INSERT INTO other VALUES (2)")
        pg_pipeline.wait_equal("other")
        migration.sql("TRUNCATE items; INSERT INTO items VALUES (5, 'new'); COMMIT")
    pg_pipeline.wait_equal()


def test_dropped_things_stay_on_the_target(pipeline):
    pipeline.source.sql(ITEMS + OTHER)
    pipeline.sync()
    pipeline.source.sql("DROP TABLE other; ALTER TABLE items DROP v; INSERT INTO items VALUES (2)")
    pipeline.sync()
    assert pipeline.target.contents("other") == [("1",)]
    assert pipeline.target.contents("items") == [("1", "a"), ("2", None)]


def test_a_table_that_returns_to_the_configuration_is_copied_again(pg_pipeline):
    pg_pipeline.source.sql(ITEMS + OTHER)
    pg_pipeline.sync()
    pg_pipeline.set(tables=[{"name": "public.*"}, {"name": "other", "skip": True}]).sync()
    pg_pipeline.source.sql("UPDATE other SET id = 2")
    pg_pipeline.sync()
    assert pg_pipeline.target.contents("other") == [("1",)]
    pg_pipeline.set(tables=[{"name": "public.*"}]).sync()
    pg_pipeline.assert_equal()


@pytest.mark.parametrize("removal", [
    "DROP TABLE january", "TRUNCATE january", "ALTER TABLE sales DETACH PARTITION january"])
def test_without_truncate_the_rows_of_removed_partitions_stay(pipeline, removal):
    pipeline.source.sql("""
        CREATE TABLE sales (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE january PARTITION OF sales FOR VALUES IN (1);
        CREATE TABLE later PARTITION OF sales DEFAULT;
        INSERT INTO sales VALUES (1), (2), (3)""")
    pipeline.set(tables=[{"name": "sales", "operations": ["insert", "update", "delete"]}]).sync()
    pipeline.source.sql(f"{removal}; DELETE FROM sales WHERE id = 2")
    pipeline.sync()
    assert pipeline.target.contents("sales") == [("1",), ("3",)]
    assert not pipeline.target.has_table("later")


def test_a_restart_keeps_finished_tables(pipeline, make_tcp_proxy):
    source = pipeline.source
    source.sql(ITEMS + "CREATE TABLE slow AS SELECT 1 AS id, repeat('x', 1000) AS v;"
               "ALTER TABLE slow ADD PRIMARY KEY (id)")
    link = make_tcp_proxy(source.cluster.port)
    link.freeze_on(b"x" * 1000)
    exporter = pipeline.set(source={"url": source.url_with(port=link.port)}).start_exporter()
    pipeline.wait_until(lambda: any(b'"copy":{' in pipeline.store.read(key)
                                    for key in pipeline.store.batch_keys()))
    exporter.kill()
    link.thaw()
    pipeline.tables_copied()
    source.sql("UPDATE items SET id = 2; UPDATE slow SET id = 2")
    pipeline.export()
    assert pipeline.tables_copied() == {"slow"}
    pipeline.import_()
    pipeline.assert_equal()


@pytest.mark.parametrize("ddl", ["ALTER TABLE big ADD n int DEFAULT 1", "TRUNCATE big"])
def test_a_copy_gives_way_to_ddl(make_pipeline, make_tcp_proxy, ddl):
    pipeline = make_pipeline()
    source = pipeline.source
    source.sql("CREATE TABLE big (id int PRIMARY KEY, v text);"
               "INSERT INTO big SELECT n, repeat('x', 50000) FROM generate_series(1, 800) n")
    link = make_tcp_proxy(source.cluster.port)
    link.freeze_on(b"x" * 1000)
    pipeline.set(source={"url": source.url_with(port=link.port)}).start_both()
    pipeline.wait_until(lambda: link.frozen, "the copy to begin")
    source.sql(f"SET LOCAL lock_timeout = '30s'; {ddl}; DELETE FROM big WHERE id > 5")
    link.thaw()
    pipeline.wait_equal()


def test_the_cost_of_a_batch_follows_the_tables_that_changed(make_pipeline):
    pipeline = make_pipeline(proxy=True)
    count = 500
    pipeline.source.sql("".join(
        f"CREATE TABLE t{n} (id int PRIMARY KEY); INSERT INTO t{n} VALUES ({n});"
        for n in range(count)))
    pipeline.sync()
    pipeline.new_steps()
    for side in pipeline.proxy.values():
        side.clear()
    pipeline.source.sql("UPDATE t7 SET id = -1; DELETE FROM t400")
    pipeline.export()
    assert sorted(table for _, table, _ in pipeline.new_steps()) == ["t400", "t7"]
    pipeline.import_()
    assert all(len(side.requests) < 50 for side in pipeline.proxy.values())
    everything = " UNION ALL ".join(f"SELECT {n}, id FROM t{n}" for n in range(count))
    assert sorted(pipeline.target.rows(everything)) == sorted(pipeline.source.rows(everything))
