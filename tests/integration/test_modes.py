"""The modes that read tables instead of the log, from each source into each target."""

import pathlib

import pytest

from support import scenario

MODES = {
    "full": {"mode": "full"},
    "timestamp": {"mode": "timestamp", "cursor": "at"},
    "version": {"mode": "version", "cursor": "version"},
    "hash": {"mode": "hash"},
}
CURSORS = ("timestamp", "version")
COLUMNS = "id int PRIMARY KEY, version bigint, at timestamptz, v varchar(40)"


@pytest.fixture(params=["postgres", pytest.param("redshift", marks=pytest.mark.redshift)])
def origin(request, make_redshift):
    return request.getfixturevalue("source") if request.param == "postgres" else make_redshift()


def name(mode, variant=""):
    return f"t_{mode}{variant}"


def entries(modes=MODES, variant="", **rule):
    return [{"name": name(mode, variant)} | MODES[mode] | rule for mode in modes]


def in_each(database, statement, tables):
    for table in tables:
        database.sql(statement.replace("@", table))


def row(key, version, value):
    return f"({key}, {version}, '2020-01-{version:02} 00:00:00+00', '{value}')"


def change(key, version, value):
    return (f"UPDATE @ SET version = {version}, at = '2020-01-{version:02} 00:00:00+00',"
            f" v = '{value}' WHERE id = {key}")


def create(database, tables, *rows):
    in_each(database, f"CREATE TABLE @ ({COLUMNS})", tables)
    in_each(database, "INSERT INTO @ VALUES " + ", ".join(rows), tables)


def staged_rows(pipeline):
    counts = {}
    for _, table, step in pipeline.new_steps():
        counts[table] = counts.get(table, 0) + sum(file["rows"] for file in step["files"])
    return counts


def values(database, table, where="true"):
    return dict(database.rows(f"SELECT id, v FROM {table} WHERE {where}"))


@pytest.mark.parametrize(
    "case", scenario.load(pathlib.Path(__file__).parent / "scenarios/incremental.sql"))
def test_hazard(pg_pipeline, case):
    case.play(pg_pipeline)


def test_each_mode_from_each_source_to_each_target(make_pipeline, origin, target):
    tables = [name(mode) for mode in MODES]
    reconciled = entries(["version"], "_reconciled", reconcile_every="1ms")
    create(origin, tables + [reconciled[0]["name"]], *(row(n, n, "first") for n in range(1, 10)))
    pipeline = make_pipeline(target, origin).set(tables=entries() + reconciled)
    pipeline.export()
    assert set(staged_rows(pipeline).values()) == {9}
    pipeline.import_()
    pipeline.assert_equal()

    for statement in (change(1, 10, "second"), f"INSERT INTO @ VALUES {row(10, 11, 'new')}",
                      "DELETE FROM @ WHERE id = 2"):
        in_each(origin, statement, tables + [reconciled[0]["name"]])
    pipeline.export()
    assert staged_rows(pipeline) == {"t_full": 9, "t_timestamp": 2, "t_version": 2, "t_hash": 3,
                                     "t_version_reconciled": 9}
    pipeline.import_()
    pipeline.assert_equal("t_full", "t_hash", "t_version_reconciled")
    pipeline.assert_equal("t_timestamp", "t_version", target_where="id <> 2")
    assert target.value("SELECT v FROM t_version WHERE id = 2") == "first"

    target.sql("DELETE FROM t_full")
    pipeline.export()
    assert staged_rows(pipeline) == {"t_full": 9}
    pipeline.import_()
    pipeline.assert_equal("t_full")
    pipeline.assert_tidy()
    newest = pipeline.store.batch_keys()
    pipeline.set(tables=entries()[1:] + reconciled).export()
    assert pipeline.store.batch_keys() == newest


def test_rules_hold_in_every_mode(make_pipeline, origin):
    variants = {
        "_where": {"where": "v <> 'it''s out' -- a comment"},
        "_deleted": {"keep": "deleted"},
        "_inserts": {"operations": ["insert"]},
        "_no_deletes": {"operations": ["insert", "update"]},
    }
    listed = [entry for variant, rule in variants.items()
              for entry in entries(MODES, variant, **rule)]
    for entry in listed:
        if entry.get("keep") and "cursor" in entry:
            entry["reconcile_every"] = "1ms"
    tables = [entry["name"] for entry in listed] + ["base"]
    query = "SELECT id, version, at, upper(v) AS v FROM base;"
    listed += [entry | {"as": f"elsewhere.{entry['name']}_as"}
               for entry in entries(MODES, "_query", query=query, key=["id"])]
    create(origin, tables, row(1, 1, "a"), row(2, 2, "b"), row(3, 3, "it''s out"), row(4, 4, "d"))
    pipeline = make_pipeline(source=origin).set(tables=listed)
    pipeline.sync()
    for statement in (change(1, 5, "it''s out"), change(3, 6, "in"), "DELETE FROM @ WHERE id = 2",
                      f"INSERT INTO @ VALUES {row(5, 7, 'e')}"):
        in_each(origin, statement, tables)
    pipeline.sync()

    target, out = pipeline.target, "it's out"
    for mode in MODES:
        unseen = {2: "b"} if mode in CURSORS else {}
        now = {1: out, 3: "in", 4: "d", 5: "e"}
        assert values(target, name(mode, "_where")) == {3: "in", 4: "d", 5: "e"} | unseen
        assert values(target, name(mode, "_deleted"), "_deleted_at IS NULL") == now
        assert values(target, name(mode, "_deleted"), "_deleted_at IS NOT NULL") == {2: "b"}
        assert values(target, name(mode, "_inserts")) == {1: "a", 2: "b", 3: out, 4: "d", 5: "e"}
        assert values(target, name(mode, "_no_deletes")) == now | {2: "b"}
        assert values(target, f"elsewhere.{name(mode, '_query_as')}") == {
            key: value.upper() for key, value in (now | unseen).items()}
    pipeline.new_steps()
    pipeline.export()
    assert [table for table in staged_rows(pipeline) if not table.startswith("t_full")] == []


def test_a_cursor_settles_and_an_older_row_never_wins(pg_pipeline):
    pipeline, source = pg_pipeline.set(tables=entries(CURSORS)), pg_pipeline.source
    tables = [name(mode) for mode in CURSORS]
    create(source, tables, row(1, 1, "a"), row(2, 5, "b"))
    pipeline.sync()
    positions = pipeline.store.batches()[-1]["state"]["modes"]["tables"]
    assert positions["public.t_version"]["cursor"] == {"settled": "5"}
    in_each(source, f"INSERT INTO @ VALUES {row(3, 2, 'behind')}", tables)
    in_each(source, change(2, 4, "older"), tables)
    pipeline.set(tables=entries(CURSORS, lookback="240h")).sync()
    assert values(pipeline.target, "t_timestamp") == {1: "a", 2: "b", 3: "behind"}
    assert values(pipeline.target, "t_version") == {1: "a", 2: "b"}


def test_a_first_copy_beside_an_open_transaction_remembers_few_rows(pg_pipeline):
    pipeline, source = pg_pipeline.set(tables=entries(["version"])), pg_pipeline.source
    source.sql(f"CREATE TABLE t_version ({COLUMNS});"
               "INSERT INTO t_version SELECT n, n FROM generate_series(10, 999) n")
    writer = source.session()
    writer.sql(f"BEGIN; SAVEPOINT inner_one; INSERT INTO t_version VALUES {row(1, 1, 'late')}")
    pipeline.export()
    record = pipeline.store.batches()[-1]["state"]["modes"]["tables"]["public.t_version"]
    assert "settled" not in record["cursor"]
    assert sum(file["rows"] for file in record["digests"]["files"]) == 1
    writer.sql("COMMIT")
    pipeline.sync()
    pipeline.assert_equal()


def test_a_prepared_transaction_holds_the_cursor_for_a_plain_role(make_cluster, make_database,
                                                                  make_pipeline):
    source = make_database(make_cluster(max_prepared_transactions=1))
    create(source, ["t_version"], row(1, 1, "a"))
    source.sql("CREATE ROLE reader LOGIN; GRANT SELECT ON t_version TO reader")
    pipeline = make_pipeline(source=source).set(tables=entries(["version"]))
    pipeline.set(source={"url": source.url_with("reader")}).sync()
    writer = source.session()
    writer.sql(f"BEGIN; INSERT INTO t_version VALUES {row(2, 2, 'late')}")
    source.sql(f"INSERT INTO t_version VALUES {row(3, 3, 'c')}")
    pipeline.export()
    writer.sql("PREPARE TRANSACTION 'late'")
    source.sql(f"INSERT INTO t_version VALUES {row(4, 4, 'd')}")
    pipeline.export()
    source.sql("COMMIT PREPARED 'late'")
    pipeline.sync()
    pipeline.assert_equal()


def test_adopting_starts_from_the_highest_value(pipeline):
    create(pipeline.source, ["t_version"], row(1, 1, "theirs"), row(2, 5, "b"), row(3, 6, "c"))
    create(pipeline.target, ["t_version"], row(1, 1, "kept"), row(2, 2, "old"), row(9, 3, "own"))
    pipeline.set(tables=entries(["version"]), target={"existing": "adopt"}).sync()
    assert values(pipeline.target, "t_version") == {1: "kept", 2: "b", 3: "c", 9: "own"}


def test_digests_move_only_with_their_batch(make_pipeline, origin):
    create(origin, ["t_hash"], row(1, 1, "a"), row(2, 2, "b"))
    pipeline = make_pipeline(source=origin).set(tables=entries(["hash"]))
    pipeline.sync()
    store = pipeline.store
    before = {key: store.read(key) for key in store.keys()}
    in_each(origin, change(1, 3, "changed"), ["t_hash"])
    origin.sql("DELETE FROM t_hash WHERE id = 2")
    pipeline.export()
    assert not set(before) & set(store.keys("state/"))

    # As if the exporter had been killed with everything stored but the batch.
    store.delete(store.batch_keys()[-1])
    for key, data in before.items():
        store.write(key, data)
    pipeline.new_steps()
    pipeline.sync()
    pipeline.assert_equal()

    for key in store.keys("state/"):
        store.write(key, b"damaged")
    origin.sql(f"INSERT INTO t_hash VALUES {row(3, 4, 'c')}")
    assert "copying table public.t_hash again" in pipeline.sync()[0].stderr
    pipeline.assert_equal()
    pipeline.set(tables=entries(["hash"], mode="full")).sync()
    assert store.keys("state/") == []


def test_hash_compares_more_rows_than_it_keeps_in_memory(pg_pipeline, long):
    pipeline, rows = pg_pipeline.set(tables=entries(["hash"])), 10_000_000 if long else 250_000
    pipeline.source.sql("CREATE TABLE t_hash AS SELECT n AS id, n % 7 AS v"
                        f" FROM generate_series(1, {rows}) n")
    pipeline.set(tables=entries(["hash"], key=["id"])).export(timeout=280)
    pipeline.new_steps()
    pipeline.source.sql("UPDATE t_hash SET v = 9 WHERE id % 1000 = 0;"
                        "DELETE FROM t_hash WHERE id % 1000 = 1")
    exporter = pipeline.export(timeout=280)
    assert staged_rows(pipeline) == {"t_hash": rows // 500}
    assert not long or exporter.peak_memory < 256 << 20
    pipeline.import_(timeout=280)
    totals = "SELECT count(*), sum(id::int8 * v) FROM t_hash"
    assert pipeline.target.rows(totals) == pipeline.source.rows(totals)


def test_a_failing_table_holds_up_no_other(make_pipeline, origin):
    good = ["a_first", "z_last"]
    create(origin, good + ["divides", "repeats", "has_null"], row(1, 1, "a"))
    pipeline = make_pipeline(source=origin).set(tables=[
        {"name": "public.*", "mode": "full"}, {"name": "divides", "where": "1 / (2 - id) > 0"},
        {"name": "repeats", "mode": "hash", "key": ["v"]},
        {"name": "has_null", "mode": "version", "cursor": "id", "key": ["v"]}])
    pipeline.sync()
    in_each(origin, f"INSERT INTO @ VALUES {row(2, 2, 'a')}", good + ["divides", "repeats"])
    origin.sql("INSERT INTO has_null (id) VALUES (2)")
    log = pipeline.export(status=2).stderr
    for cause in ("public.divides: the source says: division by zero", "two rows have the same",
                  "a row has NULL there"):
        assert cause in log
    pipeline.import_()
    pipeline.assert_equal(*good)
    assert values(pipeline.target, "repeats") == {1: "a"}
    assert "division by zero" in pipeline.exporter("status", status=(0, 1, 2, 3)).stdout


def test_unusable_cursors_are_refused_and_limits_are_noted(pg_pipeline):
    source = pg_pipeline.source
    create(source, ["text_cursor", "hidden", "masked", "fine"], row(1, 1, "a"))
    source.sql("CREATE TABLE keyless (version int); CREATE TABLE unsorted (v text)")
    pg_pipeline.set(source={"mask_key": "k" * 32}, tables=[
        {"name": "public.*", "mode": "version", "cursor": "version"},
        {"name": "text_cursor", "cursor": "v"}, {"name": "hidden", "exclude_columns": ["version"]},
        {"name": "masked", "mask_columns": ["version"]},
        {"name": "unsorted", "mode": "hash", "where": "missing = 1"}])
    causes = ["has the type character varying(40)", "not an exported column", "is in mask_columns",
              "a cursor needs a key"]
    log = pg_pipeline.export(status=2).stderr
    assert [cause for cause in causes if cause not in log] == []
    assert pg_pipeline.store.batch_keys() == []
    causes += ["public.fine follows a cursor, so deletes are not seen", "unsorted has no key",
               'column "missing" does not exist']
    report = pg_pipeline.exporter("check", status=2).stdout
    assert [cause for cause in causes if cause not in report] == []


def test_the_daemon_schedules_tables_beside_the_stream(pg_pipeline):
    pipeline, source = pg_pipeline, pg_pipeline.source
    often = [name(mode) for mode in MODES] + ["streamed"]
    create(source, often + ["seldom"], row(1, 1, "a"))
    pipeline.set(tables=[{"name": "public.*"}, {"name": "seldom", "mode": "hash", "every": "24h"},
                         {"name": "later*", "mode": "full", "every": "200ms"},
                         *entries(every="200ms")])
    source.sql("CREATE SEQUENCE runs")
    pipeline.set(source={"after_sql": "SELECT nextval('runs')"}).start_both()
    pipeline.wait_equal()
    create(source, ["later"], row(1, 1, "a"))
    in_each(source, change(1, 2, "b"), often + ["seldom"])
    pipeline.wait_equal(*often, "later")
    assert values(pipeline.target, "seldom") == {1: "a"}
    pipeline.exporter("resync", "public.seldom")
    pipeline.wait_equal()

    def runs():
        return source.value("SELECT last_value FROM runs")
    newest, enough = pipeline.store.batch_keys()[-1], runs() + 3
    pipeline.wait_until(lambda: runs() >= enough)
    assert pipeline.store.batch_keys()[-1] == newest
    pipeline.stop_daemons()


def test_a_table_that_changes_mode_is_copied_anew(pg_pipeline):
    pipeline, source = pg_pipeline, pg_pipeline.source
    create(source, ["t"], row(1, 1, "a"))
    for version, rule in enumerate([MODES["hash"], {}, MODES["hash"], MODES["version"]], 2):
        # Each return to "hash" finds the rows as they were when it left.
        source.sql(f"UPDATE t SET v = '{version % 2}'")
        pipeline.set(tables=[{"name": "t"} | rule]).sync()
        pipeline.assert_equal()


def test_a_comparison_gives_way_to_a_session_that_waits(pg_pipeline):
    pipeline, source = pg_pipeline, pg_pipeline.source
    create(source, ["t_hash"], row(1, 1, "a"))
    source.sql("CREATE TABLE pause AS SELECT 600 AS seconds")
    slow = "(SELECT pg_sleep(seconds) FROM pause) IS NOT NULL"
    pipeline.set(tables=entries(["hash"], where=slow))
    exporter = pipeline.start("export", "run", "--once")
    pipeline.wait_until(lambda: source.value(
        "SELECT count(*) FROM pg_stat_activity"
        " WHERE wait_event = 'PgSleep' AND datname = current_database()"))
    source.sql("UPDATE pause SET seconds = 0")
    source.sql("ALTER TABLE t_hash ADD extra int DEFAULT 1")
    exporter.wait(0)
    pipeline.import_()
    pipeline.assert_equal("t_hash")


def test_recover_copies_every_scheduled_table(pg_pipeline):
    pipeline, tables = pg_pipeline.set(tables=entries()), [name(mode) for mode in MODES]
    create(pipeline.source, tables, row(1, 1, "a"))
    pipeline.sync()
    for version in (2, 3):
        in_each(pipeline.source, f"INSERT INTO @ VALUES {row(version, version, 'b')}", tables)
        pipeline.export()
    pipeline.store.delete(pipeline.store.batch_keys()[1])
    pipeline.import_(status=3)
    pipeline.importer("recover", "--yes")
    pipeline.sync()
    pipeline.assert_equal()
