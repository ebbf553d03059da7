"""Set-up never makes the application's writes fail, and odd sources never lose rows."""

import re
import uuid

import pytest

ITEMS = "CREATE TABLE items (id int PRIMARY KEY, v text); INSERT INTO items VALUES (1, 'a');"
UNSAFE = {
    "no_key": "CREATE TABLE no_key (id int)",
    "only_unique": "CREATE TABLE only_unique (id int NOT NULL UNIQUE)",
    "deferred": "CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)",
    "told_nothing": "CREATE TABLE told_nothing (id int PRIMARY KEY);"
                    "ALTER TABLE told_nothing REPLICA IDENTITY NOTHING",
    "lost_index": "CREATE TABLE lost_index (id int NOT NULL);"
                  "CREATE UNIQUE INDEX gone ON lost_index (id);"
                  "ALTER TABLE lost_index REPLICA IDENTITY USING INDEX gone; DROP INDEX gone",
    "heir": "CREATE TABLE ancestor (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (ancestor)",
    "bare_leaf": "CREATE TABLE tree (id int) PARTITION BY LIST (id);"
                 "ALTER TABLE tree REPLICA IDENTITY FULL;"
                 "CREATE TABLE bare_leaf PARTITION OF tree DEFAULT",
}


def write_to(database, table):
    database.sql(f"INSERT INTO {table} VALUES (1), (2); UPDATE {table} SET id = 3 WHERE id = 2;"
                 f"DELETE FROM {table} WHERE id = 1")


def assert_nothing_was_set_up(pipeline):
    assert pipeline.source.rows("SELECT pubname FROM pg_publication") == []
    assert pipeline.slot_value("slot_name") is None
    assert pipeline.store.batch_keys() == []


def test_every_unsafe_table_is_named_and_nothing_changes(pg_pipeline):
    pg_pipeline.source.sql(ITEMS + ";".join(UNSAFE.values()))
    message = pg_pipeline.export(status=2).stderr
    for words in [*UNSAFE, "REPLICA IDENTITY FULL", "operations", "mode"]:
        assert words in message
    assert_nothing_was_set_up(pg_pipeline)
    for table in UNSAFE:
        write_to(pg_pipeline.source, table)


def test_a_keyless_table_can_be_followed_for_inserts(pipeline):
    pipeline.source.sql(ITEMS + UNSAFE["no_key"])
    pipeline.set(tables=[{"name": "public.*"},
                         {"name": "public.no_key", "operations": ["insert"]}]).sync()
    write_to(pipeline.source, "no_key")
    pipeline.source.sql("UPDATE items SET v = 'b'")
    pipeline.sync()
    pipeline.assert_equal("items")
    assert pipeline.target.contents("no_key") == [("1",), ("2",)]


def test_an_heir_that_is_not_listed_is_not_published(pg_pipeline):
    pg_pipeline.source.sql(UNSAFE["heir"])
    pg_pipeline.set(tables=[{"name": "public.ancestor"}]).sync()
    write_to(pg_pipeline.source, "heir")
    write_to(pg_pipeline.source, "ancestor")
    pg_pipeline.sync()
    pg_pipeline.assert_equal("ancestor")


def test_an_unsafe_table_that_appears_later_is_left_out(pg_pipeline):
    source = pg_pipeline.source
    source.sql(ITEMS)
    pg_pipeline.sync()
    exporter, _ = pg_pipeline.start_both()
    source.sql(UNSAFE["no_key"])
    exporter.wait_for_log("error: .*no_key")
    write_to(source, "no_key")
    source.sql("UPDATE items SET v = 'b'")
    pg_pipeline.wait_equal("items")
    pg_pipeline.wait_until(lambda: "no_key" in pg_pipeline.exporter("status", status=None).stdout)
    source.sql("ALTER TABLE no_key REPLICA IDENTITY FULL")
    pg_pipeline.wait_equal()


def test_generated_columns_under_full_identity_leave_writes_working(pg_pipeline):
    pg_pipeline.source.sql("CREATE TABLE t (id int, twice int GENERATED ALWAYS AS (id * 2) STORED);"
                           "ALTER TABLE t REPLICA IDENTITY FULL")
    exporter, _ = pg_pipeline.sync()
    write_to(pg_pipeline.source, "t")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()
    assert "twice" in pg_pipeline.target.columns("t") or "twice" in exporter.stderr


def test_a_generated_key_is_followed_or_refused(pg_pipeline):
    pg_pipeline.source.sql(
        "CREATE TABLE doubled (id int, k int GENERATED ALWAYS AS (id * 2) STORED PRIMARY KEY)")
    exporter = pg_pipeline.export(status=(0, 2))
    write_to(pg_pipeline.source, "doubled")
    if exporter.status == 0:
        pg_pipeline.sync()
        pg_pipeline.assert_equal()
    else:
        assert "doubled" in exporter.stderr


def test_a_server_without_logical_wal(make_pipeline, make_database, target_cluster):
    pipeline = make_pipeline(source=make_database(target_cluster))
    pipeline.source.sql(ITEMS)
    assert "wal_level" in pipeline.export(status=2).stderr
    assert_nothing_was_set_up(pipeline)


def test_an_unlogged_table_is_refused(pg_pipeline):
    pg_pipeline.source.sql("CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY)")
    assert "scratch" in pg_pipeline.set(tables=[{"name": "scratch"}]).export(status=2).stderr
    assert_nothing_was_set_up(pg_pipeline)


def log_in_as_reader(pipeline):
    role = f"reader_{uuid.uuid4().hex[:8]}"
    pipeline.source.sql(f"CREATE ROLE {role} LOGIN REPLICATION;"
                        f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    pipeline.set(source={"url": pipeline.source.url_with(user=role)})
    return role


def run_the_suggested_sql(pipeline, message):
    statements = re.findall(r"(?:CREATE|ALTER) PUBLICATION [^;]*;", message)
    assert statements, message
    pipeline.source.sql("".join(dict.fromkeys(statements)))


def test_a_role_that_only_reads_is_shown_the_sql_for_the_owner(pg_pipeline):
    pg_pipeline.source.sql(ITEMS + 'CREATE TABLE "Odd Name" (id int PRIMARY KEY)')
    log_in_as_reader(pg_pipeline)
    message = pg_pipeline.export(status=2).stderr
    assert_nothing_was_set_up(pg_pipeline)
    run_the_suggested_sql(pg_pipeline, message)
    pg_pipeline.sync()
    pg_pipeline.source.sql("UPDATE items SET v = 'b'; ALTER TABLE items ADD w int DEFAULT 3")
    write_to(pg_pipeline.source, '"Odd Name"')
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


@pytest.mark.parametrize("mode", ["cdc", "full"])
def test_row_security_never_hides_rows(pg_pipeline, mode):
    pg_pipeline.source.sql(ITEMS + """
        INSERT INTO items VALUES (2, 'hidden');
        ALTER TABLE items ENABLE ROW LEVEL SECURITY;
        CREATE POLICY few ON items USING (id = 1);
        CREATE PUBLICATION given FOR TABLE items""")
    role = log_in_as_reader(pg_pipeline)
    pg_pipeline.set(source={"publication": "given"}, tables=[{"name": "items", "mode": mode}])
    message = pg_pipeline.export(status=(1, 2)).stderr
    assert "items" in message and "BYPASSRLS" in message
    pg_pipeline.source.sql(f"ALTER ROLE {role} BYPASSRLS")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


ODD_SETTINGS = {
    "DateStyle": "SQL, DMY", "TimeZone": "Asia/Kathmandu", "IntervalStyle": "sql_standard",
    "extra_float_digits": "-10", "bytea_output": "escape", "client_encoding": "LATIN1",
    "standard_conforming_strings": "off", "search_path": "nowhere", "array_nulls": "off",
    "statement_timeout": "1", "idle_in_transaction_session_timeout": "1", "xmloption": "document",
    "default_transaction_isolation": "serializable", "quote_all_identifiers": "on",
}


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_role_s_odd_settings_change_no_value(pg_pipeline, side):
    database, role = getattr(pg_pipeline, side), f"odd_{uuid.uuid4().hex[:8]}"
    database.sql(f"CREATE ROLE {role} LOGIN SUPERUSER")
    for name, value in ODD_SETTINGS.items():
        database.sql(f"ALTER ROLE {role} SET {name} = '{value}'")
    pg_pipeline.set(**{side: {"url": database.url_with(user=role)}})
    pg_pipeline.source.sql(r"""
        CREATE TABLE t (id int PRIMARY KEY, d date, at timestamptz, i interval, f float8, b bytea,
                        "v\" text, list text[], x xml);
        INSERT INTO t VALUES (1, '2020-02-03', '1900-02-03 04:05+00', '-1 day +2 hours',
                              0.1::float8 * 3, '\x005c', '語\', '{NULL}', 'a<b/>')""")
    pg_pipeline.sync()
    pg_pipeline.source.sql("UPDATE t SET id = 2")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


@pytest.mark.parametrize("plugin", ["pgoutput", "wal2json"])
@pytest.mark.parametrize("encoding, word", [("LATIN1", "größe"), ("EUC_JP", "日本語")])
def test_other_encodings(make_pipeline, make_database, source_cluster, request, encoding, word,
                         plugin):
    if plugin == "wal2json":
        request.getfixturevalue("wal2json")
    source = make_database(source_cluster, f"TEMPLATE template0 ENCODING '{encoding}'")
    pipeline = make_pipeline(source=source, settings={"source": {"plugin": plugin}})
    source.sql(f"CREATE TABLE {word} (id text PRIMARY KEY, {word} text);"
               f"INSERT INTO {word} VALUES ('{word}', '{word}')")
    exporter = pipeline.export(status=(0, 2) if plugin == "wal2json" else 0)
    if exporter.status == 2:
        assert encoding in exporter.stderr
        return
    source.sql(f"UPDATE {word} SET {word} = {word} || id")
    pipeline.sync()
    pipeline.assert_equal()


@pytest.mark.parametrize("in_stream", [False, True], ids=["copy", "stream"])
def test_bytes_that_are_no_text_give_an_error(make_pipeline, make_database, source_cluster,
                                              in_stream):
    source = make_database(source_cluster, "TEMPLATE template0 ENCODING 'SQL_ASCII'")
    pipeline = make_pipeline(source=source)
    source.sql(ITEMS)
    if in_stream:
        pipeline.sync()
    source.sql(r"INSERT INTO items VALUES (2, convert_from('\xff41', 'SQL_ASCII'))")
    for _ in range(2):
        assert re.search("UTF-?8", pipeline.export(status=(1, 2, 3)).stderr)
