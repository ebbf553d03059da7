"""SQLite lets any column hold any value."""

import math
import random
import struct

import pytest

LONG = "ü" * 300_000


@pytest.fixture
def pipeline(make_pipeline, sqlite):
    return make_pipeline(source=sqlite, settings={"tables": [{"name": "*"}]})


def test_values_arrive_exactly(pipeline, sqlite):
    sqlite.sql("""CREATE TABLE t (id INTEGER PRIMARY KEY, short VARCHAR(2), data BLOB, loose,
        price DECIMAL(10, 2), exact NUMERIC, at DATETIME, day DATE, paid BOOLEAN,
        twice INT AS (id * 2)); CREATE TABLE floats (x REAL)""")
    sqlite.insert("t", [
        (1, LONG, b"\0\xff" * 50_000, 1.0, 1.5, 1e-7, "2024-01-31T12:00:00.250Z", "2024-02-29", 1),
        (2, "", b"", "X'00'", 3, 2 ** 63 - 1, "2024-01-31", None, "false"),
        (3, None, None, 1, None, 0.1 + 0.2, None, None, None)])
    draw = random.Random(1)
    floats = [x for x in struct.unpack("2000d", draw.randbytes(16000)) if not math.isnan(x)]
    floats += [0.1 + 0.2, 5e-324, 1e15, 1e-5, 123456.789, math.inf]
    sqlite.insert("floats", [(x,) for x in floats])
    pipeline.sync()
    assert pipeline.target.contents("t") == [
        ("1", LONG, "\\x" + "00ff" * 50_000, "1.0", "1.50", "0.0000001", "2024-01-31 12:00:00.25",
         "2024-02-29", "t", "2"),
        ("2", "", "\\x", "X'00'", "3.00", str(2 ** 63 - 1), "2024-01-31 00:00:00", None, "f", "4"),
        ("3", None, None, "1", None, "0.30000000000000004", None, None, None, "6")]
    assert [x for x, in pipeline.target.rows("SELECT x FROM floats ORDER BY x")] == sorted(floats)


MISFITS = [
    ("INT", "'12 apples'", "12 apples"), ("INT", "1.5", "1.5"), ("REAL", "'n/a'", "n/a"),
    ("DECIMAL(10, 2)", "0.125", "0.125"), ("DECIMAL(4, 2)", "100", "100"), ("BOOLEAN", "2", "2"),
    ("DATE", "'2024-02-30'", "2024-02-30"), ("DATE", "'2024-01-31 10:00'", "2024-01-31 10:00"),
    ("DATE", "'24-01-31'", "24-01-31"), ("DATETIME", "1706700000", "1706700000"),
    ("DATETIME", "'2024-01-31 10:00+02:00'", "2024-01-31 10:00+02:00"),
    ("DATETIME", "'2024-01-31 10:00:00.1234567'", "2024-01-31 10:00:00.1234567"),
    ("BLOB", "'text'", "text")]


def test_a_value_that_its_type_would_change_stops_the_table_until_it_is_text(pipeline, sqlite):
    for number, (kind, value, _) in enumerate(MISFITS):
        sqlite.sql(f"CREATE TABLE t{number} (id INTEGER PRIMARY KEY, v {kind});"
                   f"INSERT INTO t{number} VALUES (7, {value})")
    log = pipeline.export(status=3).stderr
    for number in range(len(MISFITS)):
        assert f'table t{number}: column "v" holds' in log
    assert "id = 7" in log and 'types = { v = "text"; }' in log and "apples" not in log
    pipeline.set(tables=[{"name": "*", "types": {"v": "text"}}]).sync()
    assert [pipeline.target.contents(f"t{number}") for number in range(len(MISFITS))] == [
        [("7", text)] for _, _, text in MISFITS]


@pytest.mark.parametrize("row, complaint", [
    ("'k', x'00'", "holds a blob"), ("'k', CAST(x'ff' AS TEXT)", "not valid Unicode"),
    ("NULL, 'v'", 'key column "id" holds NULL')])
def test_what_text_cannot_hold_is_refused(pipeline, sqlite, row, complaint):
    sqlite.sql(f"CREATE TABLE t (id TEXT PRIMARY KEY, v TEXT); INSERT INTO t VALUES ({row})")
    assert complaint in pipeline.export(status=3).stderr


def test_a_cursor_compares_times_however_they_are_spelled(pipeline, sqlite):
    sqlite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME, text_at TEXT)")
    pipeline.set(tables=[
        {"name": "t", "mode": "timestamp", "cursor": "at"},
        {"name": "q", "query": "SELECT * FROM t", "key": ["id"], "mode": "timestamp",
         "cursor": "text_at"}])
    for number, time in enumerate(["2024-01-31T10:00:00Z", "2024-01-31 11:00",
                                   "2024-01-31T11:00:00", "2024-01-31 11:00:00.001"]):
        sqlite.insert("t", [(number, time, time)])
        pipeline.sync()
        assert [len(pipeline.target.contents(table)) for table in "tq"] == [number + 1] * 2
