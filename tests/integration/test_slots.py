"""Slots and publications that exist already, that go missing, and that are torn down."""

import pytest

ITEMS = "CREATE TABLE items (id int PRIMARY KEY, v text); INSERT INTO items VALUES (1, 'a');"


def ids(pipeline):
    return [int(row[0]) for row in pipeline.target.contents("items")]


def make_slot(source, name):
    source.sql("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [name])


def use_given_slot(pipeline):
    pipeline.source.sql(ITEMS + "CREATE PUBLICATION given FOR TABLE items")
    make_slot(pipeline.source, "given")
    pipeline.set(source={"slot": "given", "publication": "given"})


def test_a_given_slot_and_publication(pg_pipeline):
    use_given_slot(pg_pipeline)
    source = pg_pipeline.source
    source.sql("INSERT INTO items VALUES (2, 'in the slot and in the copy')")
    pg_pipeline.sync()
    source.sql("UPDATE items SET id = id + 10")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()
    pg_pipeline.exporter("teardown", "--yes")
    assert source.rows("SELECT pubname FROM pg_publication") == [("given",)]
    assert source.rows("SELECT slot_name FROM pg_replication_slots") == [("given",)]


@pytest.mark.parametrize("key", ["slot", "publication"])
def test_a_given_name_must_exist(pg_pipeline, key):
    pg_pipeline.source.sql(ITEMS)
    assert "absent" in pg_pipeline.set(source={key: "absent"}).export(status=(2, 3)).stderr
    assert pg_pipeline.source.rows("SELECT 1 FROM pg_replication_slots") == []


@pytest.mark.parametrize("definition, since", [
    ("", 10), ("FOR TABLE items WITH (publish = 'insert')", 10),
    ("FOR TABLE items WHERE (id > 5)", 15), ("FOR TABLE items (id)", 15),
])
def test_a_given_publication_that_would_lose_changes(pg_pipeline, definition, since):
    if pg_pipeline.source.cluster.version < since:
        pytest.skip("needs a newer PostgreSQL")
    pg_pipeline.source.sql(f"{ITEMS} CREATE PUBLICATION given {definition}")
    assert "given" in pg_pipeline.set(source={"publication": "given"}).export(status=2).stderr


def test_a_given_publication_of_more_tables(pg_pipeline):
    pg_pipeline.source.sql(ITEMS + "CREATE TABLE private (id int PRIMARY KEY);"
                           "CREATE PUBLICATION given FOR ALL TABLES")
    pg_pipeline.set(source={"publication": "given"}, tables=[{"name": "items"}]).sync()
    pg_pipeline.source.sql("INSERT INTO private VALUES (1); UPDATE items SET v = 'b'")
    pg_pipeline.sync()
    pg_pipeline.assert_equal("items")
    assert not pg_pipeline.target.has_table("private")


def test_start_now(pipeline):
    pipeline.source.sql(ITEMS)
    pipeline.set(source={"start": "now"}).sync()
    pipeline.source.sql("INSERT INTO items VALUES (2, 'b')")
    pipeline.sync()
    assert ids(pipeline) == [2]


@pytest.mark.parametrize("marker", ["pg_current_wal_lsn()", "clock_timestamp()"])
def test_start_inside_a_given_slot(pg_pipeline, marker):
    use_given_slot(pg_pipeline)
    source = pg_pipeline.source
    source.sql("INSERT INTO items VALUES (2, 'before')")
    with source.session() as slow:
        slow.sql("BEGIN; INSERT INTO items VALUES (3, 'commits after')")
        start = source.value(f"SELECT {marker}::text")
        slow.sql("COMMIT")
    source.sql("INSERT INTO items VALUES (4, 'after')")
    pg_pipeline.set(source={"start": start}).sync()
    assert ids(pg_pipeline) == [3, 4]


def test_start_before_what_the_slot_holds(pg_pipeline):
    use_given_slot(pg_pipeline)
    assert "0/10" in pg_pipeline.set(source={"start": "0/10"}).export(status=(2, 3)).stderr


@pytest.mark.parametrize("operations, expected", [
    (["insert"], {1: "a", 2: "b", 3: "c", 4: "d"}),
    (["insert", "update"], {1: "changed", 2: "b", 3: "c", 4: "d"}),
    (["insert", "update", "delete"], {1: "changed", 3: "c", 4: "d"}),
    (["insert", "truncate"], {4: "d"}),
])
def test_operations(pipeline, operations, expected):
    pipeline.source.sql(ITEMS + "INSERT INTO items VALUES (2, 'b')")
    pipeline.set(tables=[{"name": "items", "operations": operations}]).sync()
    pipeline.source.sql("""
        UPDATE items SET v = 'changed' WHERE id = 1; DELETE FROM items WHERE id = 2;
        INSERT INTO items VALUES (3, 'c'); TRUNCATE items; INSERT INTO items VALUES (4, 'd')""")
    for _ in range(2):
        pipeline.sync()
        assert sorted(pipeline.target.rows("SELECT * FROM public.items")) == [*expected.items()]
        pipeline.exporter("resync", "public.items")


def drop_slot(pipeline):
    pipeline.wait_until(lambda: not pipeline.slot_value("active"))
    pipeline.source.sql("SELECT pg_drop_replication_slot(%s)", [pipeline.slot])


def make_slot_again(pipeline):
    drop_slot(pipeline)
    make_slot(pipeline.source, pipeline.slot)


def advance_slot(pipeline):
    pipeline.wait_until(lambda: not pipeline.slot_value("active"))
    pipeline.source.sql("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())",
                        [pipeline.slot])


def assert_stops_then_resyncs(pipeline):
    batches = pipeline.store.batch_keys()
    for _ in range(2):
        assert "on_slot_lost" in pipeline.export(status=3).stderr
    assert pipeline.store.batch_keys() == batches
    pipeline.set(source={"on_slot_lost": "resync"}).sync()
    pipeline.assert_equal()
    pipeline.source.sql("UPDATE items SET v = 'flowing again'")
    pipeline.set(source={"on_slot_lost": None}).sync()
    pipeline.assert_equal()


@pytest.mark.parametrize("lose", [drop_slot, make_slot_again, advance_slot])
def test_a_lost_slot(pipeline, lose):
    pipeline.source.sql(ITEMS)
    pipeline.sync()
    pipeline.source.sql("UPDATE items SET id = 2")
    lose(pipeline)
    assert_stops_then_resyncs(pipeline)


def test_an_invalidated_slot(make_pipeline, make_cluster, source_cluster, cleanup):
    if source_cluster.version < 13:
        pytest.skip("slots are invalidated from PostgreSQL 13 on")
    source = cleanup.enter_context(make_cluster(max_slot_wal_keep_size="1MB").create_database())
    pipeline = make_pipeline(source=source)
    source.sql(ITEMS)
    pipeline.sync()

    def invalidated():
        source.sql("UPDATE items SET id = id + 1")
        source.sql("SELECT pg_switch_wal(); CHECKPOINT")
        return pipeline.slot_value("wal_status") == "lost"
    pipeline.wait_until(invalidated)
    assert_stops_then_resyncs(pipeline)


def test_another_server_behind_the_url(pg_pipeline, make_cluster, cleanup):
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.sync()
    other = cleanup.enter_context(make_cluster().create_database(name=pg_pipeline.source.name))
    other.sql(f"{ITEMS} UPDATE items SET id = 2; CREATE PUBLICATION redferry_shop FOR TABLE items")
    make_slot(other, pg_pipeline.slot)
    pg_pipeline.source = other
    assert_stops_then_resyncs(pg_pipeline.set(source={"url": other.url}))


def test_a_dropped_publication_loses_nothing(pg_pipeline):
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.sync()
    pg_pipeline.source.sql("DROP PUBLICATION redferry_shop")
    pg_pipeline.source.sql("UPDATE items SET id = 2")
    if pg_pipeline.export(status=(0, 3)).status == 3:
        pg_pipeline.set(source={"on_slot_lost": "resync"})
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


def test_the_same_name_in_another_database_leaves_the_slot_alone(pg_pipeline, make_pipeline,
                                                                 make_database):
    twin = make_pipeline(source=make_database(pg_pipeline.source.cluster))
    for pipeline in pg_pipeline, twin:
        pipeline.source.sql(ITEMS)
    pg_pipeline.sync()
    pg_pipeline.source.sql("UPDATE items SET id = 2")
    assert twin.slot in twin.export(status=(2, 3)).stderr
    twin.exporter("teardown", "--yes", status=None)
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


def test_the_slot_survives_failover_where_it_can(pg_pipeline):
    if pg_pipeline.source.cluster.version < 17:
        pytest.skip("failover slots came with PostgreSQL 17")
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.export()
    assert pg_pipeline.slot_value("failover")


def test_teardown(pg_pipeline):
    source = pg_pipeline.source
    source.sql(ITEMS + "CREATE PUBLICATION theirs FOR TABLE items")
    pg_pipeline.sync()
    assert "--yes" in pg_pipeline.exporter("teardown", status=2).stderr
    assert pg_pipeline.slot_value("slot_name")
    for _ in range(2):
        pg_pipeline.exporter("teardown", "--yes")
    assert source.rows("SELECT slot_name FROM pg_replication_slots") == []
    assert source.rows("SELECT pubname FROM pg_publication") == [("theirs",)]
    pg_pipeline.assert_equal()
