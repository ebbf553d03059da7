"""Every scheduled mode, from SQLite and MariaDB into both targets."""

import pytest

from support.odbc import difference

COLUMNS = "id, name, changed, version"
MODES = {
    "whole": {},
    "by_time": {"mode": "timestamp", "cursor": "changed"},
    "by_version": {"mode": "version", "cursor": "version"},
    "by_hash": {"mode": "hash"},
}


@pytest.fixture(params=["sqlite", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)


def test_each_mode_follows_inserts_updates_and_deletes(make_pipeline, database, target):
    tables = [{"name": name} | keys for name, keys in MODES.items()]
    pipeline = make_pipeline(target, database, settings={"tables": tables})

    def change(statements):
        for name in MODES:
            database.sql(statements.format(name))
        pipeline.sync()
        assert [difference(pipeline, name, COLUMNS) for name in MODES] == [""] * len(MODES)

    for name in MODES:
        database.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, name varchar(20),"
                     " changed datetime, version bigint)")
        database.insert(name, [(n, f"näme {n}", f"2024-01-{n % 28 + 1:02} 10:00:00", n)
                               for n in range(300)])
    change("UPDATE {} SET name = NULL WHERE id = 1")
    change("INSERT INTO {0} VALUES (300, '', '2024-02-01 00:00:00', 300), (301, 'x', NULL, NULL);"
           "UPDATE {0} SET name = 'new', changed = '2024-02-01 00:00:01', version = 301"
           " WHERE id IN (1, 2)")
    pipeline.set(tables=[table | {"reconcile_every": "1ms"} if "cursor" in table else table
                         for table in tables])
    change("DELETE FROM {} WHERE id % 7 = 0")
    pipeline.exporter("verify")
    pipeline.sync()


def test_a_cursor_run_sends_only_what_changed(make_pipeline, database):
    database.sql("CREATE TABLE t (id int PRIMARY KEY, name text, changed datetime, version int)")
    database.insert("t", [(n, "a", "2024-01-01 10:00:00", n) for n in range(200)])
    pipeline = make_pipeline(source=database, settings={"tables": [
        {"name": "t", "mode": "version", "cursor": "version", "where": "name <> 'out' -- why"}]})
    pipeline.export()
    pipeline.new_steps()
    pipeline.import_()
    database.sql("UPDATE t SET name = 'b', version = 500 WHERE id = 3;"
                 "UPDATE t SET name = 'out', version = 501 WHERE id = 4")
    pipeline.export()
    assert sum(file["rows"] for _, _, step in pipeline.new_steps() for file in step["files"]) == 2
    pipeline.import_()
    assert not difference(pipeline, "t", COLUMNS, "name <> 'out'")


def test_views_queries_keyless_tables_and_odd_names(make_pipeline, database):
    database.sql("""
        CREATE TABLE heap (id int, name text);
        CREATE TABLE `Odd 'é;` (`paid?` int PRIMARY KEY, `{a"b}` text);
        INSERT INTO `Odd 'é;` VALUES (1, 'x');
        CREATE VIEW seen AS SELECT id, name FROM heap WHERE id < 100""")
    database.insert("heap", [(n // 2, "twice") for n in range(400)])
    pipeline = make_pipeline(source=database, settings={"tables": [
        {"name": "*"}, {"name": "total", "query": "SELECT count(*) AS n FROM heap; "}]})
    pipeline.exporter("check")
    pipeline.sync()
    assert not difference(pipeline, "heap", "id, name") + difference(pipeline, "seen", "id, name")
    assert pipeline.target.contents("total") == [("400",)]
    assert pipeline.target.text_rows('''SELECT "paid?", "{a""b}" FROM "Odd 'é;"''') == [("1", "x")]
