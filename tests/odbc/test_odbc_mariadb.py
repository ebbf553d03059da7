import os

import pytest

from support.odbc import difference

SANITIZED = "build-" in os.environ.get("REDFERRY_BIN", "")
VALUES = [
    ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
    ("int unsigned", "4294967295", "4294967295"),
    ("int(5) zerofill", "3", "3"),
    ("tinyint(1)", "2", "2"),
    ("decimal(65, 30)", f"-{'9' * 35}.{'0' * 29}1", f"-{'9' * 35}.{'0' * 29}1"),
    ("float", "1.2345678", "1.2345678"),
    ("double", "0.1e0 + 0.2e0", "0.30000000000000004"),
    ("bit(1)", "1", "t"),
    ("bit(64)", "~0", "18446744073709551615"),
    ("year", "2024", "2024"),
    ("date", "'1000-01-01'", "1000-01-01"),
    ("time(6)", "'23:59:59.999999'", "23:59:59.999999"),
    ("datetime(6)", "'2024-01-31 12:00:00.000001'", "2024-01-31 12:00:00.000001"),
    ("timestamp(3) NULL", "'2024-01-31 12:00:00.5'", "2024-01-31 12:00:00.5+00"),
    ("varchar(3)", "'😀😀😀'", "😀😀😀"),
    ("varchar(3) CHARACTER SET latin1", "'é '", "é "),
    ("varchar(3)", "''", ""),
    ("enum('a', 'é')", "'é'", "é"),
    ("set('a', 'b')", "'a,b'", "a,b"),
    ("longtext", "repeat('ü', 300000)", "ü" * 300_000),
    ("text", "''", ""),
    ("blob", "''", "\\x"),
    ("text CHARACTER SET latin1", "repeat('€', 60000)", "€" * 60_000),
    ("varbinary(30000)", "repeat(x'00ff', 15000)", "\\x" + "00ff" * 15_000),
    ("json", """'{"a":  1}'""", '{"a":  1}'),
    ("binary(2)", "x'ff'", "\\xff00"),
    ("varbinary(2)", "''", "\\x"),
    ("longblob", "repeat(x'00ff', 50000)", "\\x" + "00ff" * 50_000),
    ("uuid", "'6F9619FF-8B86-4011-B42D-00C04FC964FF'", "6f9619ff-8b86-4011-b42d-00c04fc964ff"),
    ("inet6", "'::1'", "::1"),
]


@pytest.fixture
def pipeline(make_pipeline, mariadb):
    return make_pipeline(source=mariadb, settings={"tables": [{"name": "*"}]})


def test_values_arrive_exactly_by_page_by_row_and_by_query(pipeline, mariadb):
    columns = ", ".join(f"c{number} {kind}" for number, (kind, _, _) in enumerate(VALUES))
    mariadb.sql(f"CREATE TABLE keyed (id int PRIMARY KEY, {columns});"
                f"INSERT INTO keyed VALUES (1, {', '.join(value for _, value, _ in VALUES)});"
                "INSERT INTO keyed (id) VALUES (0), (2);"
                "CREATE TABLE keyless AS SELECT * FROM keyed")
    pipeline.set(tables=[{"name": "*"}, {"name": "queried", "query": "SELECT * FROM keyed"}]).sync()
    for table in "keyed", "keyless", "queried":
        before, row, after = (row[1:] for row in pipeline.target.contents(table))
        assert before == after == (None,) * len(VALUES)
        assert [(table, kind, str(cell)[:50]) for (kind, _, text), cell in zip(VALUES, row)
                if cell != text] == []


def test_what_no_target_type_holds_is_refused_until_it_is_text(pipeline, mariadb):
    mariadb.sql("CREATE TABLE zero (v date); INSERT INTO zero VALUES ('0000-00-00');"
                "CREATE TABLE span (v time); INSERT INTO span VALUES ('-100:00:00');"
                "CREATE TABLE shape (v point); INSERT INTO shape VALUES (point(1, 2))")
    log = pipeline.export(status=2).stderr
    assert 'column "v" has the type point' in log and 'types = { v = "text"; }' in log
    log = pipeline.set(tables=[{"name": "zero"}, {"name": "span"}]).export(status=3).stderr
    assert 'zero: column "v" holds' in log and 'span: column "v" holds' in log
    pipeline.set(tables=[{"name": "*", "types": {"v": "text"}}]).sync()
    assert [pipeline.target.contents(table) for table in ("zero", "span", "shape")] == [
        [("0000-00-00",)], [("-100:00:00",)], [("POINT(1 2)",)]]


def test_pages_follow_the_key_in_the_source_order(pipeline, mariadb):
    mariadb.sql("""
        CREATE TABLE t (name varchar(9), day date, n decimal(30), room varchar(8000),
                        PRIMARY KEY (name, day, n));
        INSERT INTO t SELECT elt(seq % 5 + 1, 'a', 'B', 'é', 'Z', 'a\\\\'''), '2024-01-01'
          + INTERVAL seq % 3 DAY, 100000000000000000000000000 + seq, '' FROM seq_1_to_3000;
        CREATE TABLE e (kind enum('z', 'a'), n int, room varchar(8000), PRIMARY KEY (kind, n));
        INSERT INTO e SELECT seq % 2 + 1, seq, '' FROM seq_1_to_2000""")
    pipeline.set(tables=[{"name": "*"}, {"name": "t", "exclude_columns": ["day"]}]).sync()
    assert not difference(pipeline, "t", "name, n") + difference(pipeline, "e", "kind, n")


@pytest.mark.parametrize("wide", [20, pytest.param(200, marks=pytest.mark.long)])
def test_rows_that_suddenly_grow_are_read_whole_in_bounded_memory(pipeline, mariadb, wide):
    """The driver holds each result whole, and a wide row has 2 MB."""
    mariadb.sql(f"""
        CREATE TABLE keyed (id int PRIMARY KEY, body longtext);
        INSERT INTO keyed
        SELECT seq, repeat(md5(seq), if(seq - 9001e0 BETWEEN 0 AND {wide}, 65536, 1))
        FROM seq_1_to_10000;
        CREATE VIEW keyless AS SELECT * FROM keyed WHERE id > 8990""")
    exporter = pipeline.export()
    assert SANITIZED or exporter.peak_memory < 100 << 20
    pipeline.import_()
    for table in "keyed", "keyless":
        assert not difference(pipeline, table, "id, md5(body)")


def test_all_tables_of_a_run_share_a_snapshot(pipeline, mariadb, make_tcp_proxy):
    mariadb.sql("CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (id int);"
                "INSERT INTO a VALUES (1, 'first table')")
    proxy = make_tcp_proxy(mariadb.server.port)
    proxy.freeze_on(b"first table")
    exporter = pipeline.set(source={"url": mariadb.url_with(proxy.port)}).start_exporter("--once")
    pipeline.wait_until(lambda: proxy.frozen)
    mariadb.sql("INSERT INTO b VALUES (1)")
    proxy.thaw()
    exporter.wait()
    pipeline.import_()
    assert pipeline.target.contents("b") == []


def test_a_name_may_have_its_database(pipeline, mariadb, mariadb_server):
    other = mariadb_server.create_database()
    for number, database in enumerate((mariadb, other)):
        database.sql(f"CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES ({number})")
    pipeline.set(tables=[{"name": f"{mariadb.name}.t"}, {"name": f"{other.name}.*"}]).sync()
    assert pipeline.target.contents(f"{mariadb.name}.t") == [("0",)]
    assert pipeline.target.contents(f"{other.name}.t") == [("1",)]


def test_a_change_of_case_in_a_key_leaves_no_second_row(pipeline, mariadb):
    mariadb.sql("CREATE TABLE t (code varchar(5) PRIMARY KEY, version int);"
                "INSERT INTO t VALUES ('abc', 1), ('B', 2); CREATE TABLE v LIKE t;"
                "INSERT INTO v SELECT * FROM t")
    pipeline.set(tables=[{"name": "t", "mode": "hash"},
                         {"name": "v", "mode": "version", "cursor": "version",
                          "reconcile_every": "1ms"}]).sync()
    for table in "tv":
        mariadb.sql(f"UPDATE {table} SET code = 'ABC', version = 3 WHERE code = 'abc'")
    pipeline.sync()
    assert [difference(pipeline, table, "code, version") for table in "tv"] == ["", ""]


def test_a_copy_gives_way_to_an_alter_table(pipeline, mariadb):
    """Each page takes a second, so the whole copy would take two minutes."""
    mariadb.sql("CREATE TABLE t (id int PRIMARY KEY, room varchar(16000));"
                "INSERT INTO t SELECT seq, '' FROM seq_1_to_30000")
    pipeline.set(tables=[{"name": "t", "where": "sleep(id % 250 = 0 AND room = '') = 0"}])
    exporter = pipeline.start_exporter("--once")
    pipeline.wait_until(lambda: mariadb.rows("SELECT 1 FROM information_schema.processlist"
                                             " WHERE db = DATABASE() AND state = 'User sleep'"))
    mariadb.sql("UPDATE t SET room = 'quick'; SET lock_wait_timeout = 60; ALTER TABLE t ADD n int")
    assert "gave way" in exporter.wait().stderr
    pipeline.import_()
    assert not difference(pipeline, "t", "id, room, n")
