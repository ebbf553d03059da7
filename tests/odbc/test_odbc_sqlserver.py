"""SQL Server's types and cursors."""

import pytest

from support.odbc import difference

VALUES = [
    ("bit", "1", "t"),
    ("tinyint", "255", "255"),
    ("bigint", "-9223372036854775808", "-9223372036854775808"),
    ("decimal(38, 10)", "-0.5", "-0.5000000000"),
    ("money", "-922337203685477.5808", "-922337203685477.5808"),
    ("smallmoney", "0.0001", "0.0001"),
    ("real", "1.2345678", "1.2345678"),
    ("float", "3.0000000000000004e-1", "0.30000000000000004"),
    ("nvarchar(3)", "N'é😀'", "é😀"),
    ("varchar(2)", "'€ '", "€ "),
    ("nvarchar(3)", "N''", ""),
    ("nvarchar(max)", f"N'{'ü😀' * 9000}'", "ü😀" * 9000),
    ("xml", "N'<a/>'", "<a/>"),
    ("binary(2)", "0x01", "\\x0100"),
    ("varbinary(max)", "0x" + "00ff" * 9000, "\\x" + "00ff" * 9000),
    ("uniqueidentifier", "'6F9619FF-8B86-D011-B42D-00C04FC964FF'",
     "6f9619ff-8b86-d011-b42d-00c04fc964ff"),
    ("date", "'0001-01-01'", "0001-01-01"),
    ("time", "'23:59:59.9999999'", "23:59:59.999999"),
    ("smalldatetime", "'2024-01-31T10:11:00'", "2024-01-31 10:11:00"),
    ("datetime", "'2024-01-31T23:59:59.997'", "2024-01-31 23:59:59.997"),
    ("datetime2", "'9999-12-31 23:59:59.9999999'", "9999-12-31 23:59:59.999999"),
    ("datetime2(0)", "'0001-01-01'", "0001-01-01 00:00:00"),
    ("datetimeoffset", "'2024-01-01 00:00:00.1234567 +05:30'", "2023-12-31 18:30:00.123456+00"),
]


@pytest.fixture
def pipeline(make_pipeline, sqlserver):
    return make_pipeline(source=sqlserver, settings={"tables": [{"name": "dbo.*"}]})


def test_sqlserver_values_arrive_by_copy_query_and_capture(pipeline, sqlserver):
    columns = ", ".join(f"c{number} {kind}" for number, (kind, _, _) in enumerate(VALUES))
    sqlserver.sql(f"CREATE TABLE [Sales ]]é] (id int PRIMARY KEY, {columns});"
                  f"CREATE TABLE captured (id int PRIMARY KEY, {columns})")
    sqlserver.enable_capture("captured")
    pipeline.set(tables=[{"name": "*"}, {"name": "captured", "mode": "cdc"},
                         {"name": "queried", "query": "SELECT * FROM captured"}]).sync()
    for table in "[Sales ]]é]", "captured":
        sqlserver.sql(f"INSERT INTO {table} VALUES (1, {', '.join(sql for _, sql, _ in VALUES)});"
                      f"INSERT INTO {table} (id) VALUES (2)")
    pipeline.sync()
    for table in "Sales ]é", "captured", "queried":
        assert pipeline.target.contents(("dbo", table)) == [
            ("1", *(text for _, _, text in VALUES)), ("2", *[None] * len(VALUES))], table


def test_sqlserver_keeps_the_seventh_digit_in_a_key_or_as_text(pipeline, sqlserver):
    sqlserver.sql("""
        CREATE TABLE t (at datetime2 PRIMARY KEY, zoned datetimeoffset, node hierarchyid);
        INSERT INTO t VALUES ('2024-01-31 10:00:00.0000001', '2024-01-31 10:00:00.1234567 -03:00',
                              '/1/'), ('2024-01-31 10:00:00.0000002', NULL, NULL)""")
    assert 'column "node" has the type hierarchyid' in pipeline.export(status=2).stderr
    pipeline.set(tables=[{"name": "t", "types": {"zoned": "text", "node": "text"}}]).sync()
    assert pipeline.target.contents("dbo.t") == [
        ("2024-01-31 10:00:00.0000001", "2024-01-31 10:00:00.1234567 -03:00", "/1/"),
        ("2024-01-31 10:00:00.0000002", None, None)]


def test_sqlserver_text_with_a_nul_is_unfit(make_pipeline, sqlserver, target):
    sqlserver.sql("CREATE TABLE t (id int PRIMARY KEY, v nvarchar(5));"
                  "INSERT INTO t VALUES (7, N'a' + NCHAR(0) + N'b'), (8, N'c')")
    pipeline = make_pipeline(target, sqlserver, settings={"tables": [{"name": "t"}]})
    pipeline.export()
    assert "NUL" in pipeline.import_(status=3).stderr
    pipeline.set(target={"unfit": "set_aside"}).import_()
    assert pipeline.target.contents("dbo.t") == [("7", None), ("8", "c")]


def test_sqlserver_cursors_miss_no_row_of_the_same_instant(pipeline, sqlserver):
    times = {"datetime2": ["00.0000001", "00.0000002", "00.0000009"],
             "datetimeoffset": ["00.0000001 +02:00", "00.0000002 +02:00", "00.0000009 +02:00"],
             "datetime": ["00.003", "00.003", "00.007"]}
    for kind in times:
        sqlserver.sql(f"CREATE TABLE t_{kind} (id int PRIMARY KEY, at {kind})")
    pipeline.set(tables=[{"name": "dbo.*", "mode": "timestamp", "cursor": "at", "lookback": "1ms"}])
    for number in range(3):
        for kind, seconds in times.items():
            sqlserver.sql(f"INSERT INTO t_{kind}"
                          f" VALUES ({number}, '2024-01-31T10:00:{seconds[number]}')")
        pipeline.sync()
        assert [difference(pipeline, f"t_{kind}", "id", schema="dbo") for kind in times] == [""] * 3


def test_sqlserver_rowversion_waits_for_a_late_commit(pipeline, sqlserver):
    sqlserver.sql("CREATE TABLE t (id int PRIMARY KEY, v int, version rowversion);"
                  "INSERT INTO t (id, v) VALUES (1, 0), (2, 0), (3, 0)")
    pipeline.set(tables=[{"name": "q", "query": "SELECT * FROM t", "key": ["id"]},
                         {"name": "*", "mode": "version", "cursor": "version"}]).sync()
    late = sqlserver.session()
    late.sql("BEGIN TRANSACTION; UPDATE t SET v = 1 WHERE id = 1")
    sqlserver.sql("UPDATE t SET v = 2 WHERE id = 2")
    pipeline.sync()
    pipeline.sync()
    late.sql("COMMIT TRANSACTION")
    pipeline.sync()
    assert not difference(pipeline, "t", "id, v, CAST(version AS bigint)", schema="dbo")
    assert pipeline.target.contents("dbo.q") == pipeline.target.contents("dbo.t")


def test_sqlserver_hooks_may_return_rows_and_are_cancelled_by_a_stop(pipeline, sqlserver):
    sqlserver.sql("CREATE TABLE t (id int)")
    pipeline.set(source={"before_sql": "SELECT 1; SELECT 1, 2; INSERT INTO t VALUES (1)"}).sync()
    assert pipeline.target.contents("dbo.t") == [("1",)]
    pipeline.set(source={"before_sql": "SELECT 1; SELECT nonesuch"})
    assert "nonesuch" in pipeline.export(status=1).stderr
    pipeline.set(source={"before_sql": "DELETE FROM t; WAITFOR DELAY '01:00'"})
    exporter = pipeline.start_exporter()
    pipeline.wait_until(lambda: not sqlserver.rows("SELECT id FROM t"))
    exporter.stop()


def test_sqlserver_is_read_without_snapshots_too(pipeline, sqlserver):
    sqlserver.sql("CREATE TABLE t (code nvarchar(5) PRIMARY KEY); INSERT INTO t VALUES (N'abc')")
    sqlserver.sql("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION OFF")
    exporter, _ = pipeline.set(tables=[{"name": "t", "mode": "hash"}]).sync()
    assert "ALLOW_SNAPSHOT_ISOLATION ON" in exporter.stderr
    sqlserver.sql("UPDATE t SET code = N'ABC'")
    pipeline.sync()
    assert pipeline.target.contents("dbo.t") == [("ABC",)]
