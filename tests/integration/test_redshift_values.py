"""What Redshift as a target makes of types, unfit values and names."""

import json
import re

import pytest

LONGEST = "character varying(65535)"

# The source's type, a value, and the type on Redshift.
TYPES = [
    ("boolean", "true", "boolean"),
    ("smallint", "-32768", "smallint"),
    ("integer", "2147483647", "integer"),
    ("bigint", "-9223372036854775808", "bigint"),
    ("real", "3.4028235e38", "real"),
    ("float8", "0.30000000000000004", "double precision"),
    ("numeric(38,37)", "1." + "9" * 37, "numeric(38,37)"),
    ("numeric(19)", "9" * 19, "numeric(20,0)"),
    ("numeric(39)", "9" * 39, LONGEST),
    ("numeric", "1e-50", LONGEST),
    ("money", "-92233720368547758.08", "numeric(20,2)"),
    ("char(2)", "é", "character varying(8)"),
    ("varchar(3)", "😀😀😀", "character varying(12)"),
    ("varchar(20000)", "x", LONGEST),
    ("text", "x" * 65535, LONGEST),
    ("bytea", r"\x00ff", "binary varying(16777216)"),
    ("date", "0100-01-01", "date"),
    ("time(3)", "24:00:00", "time without time zone"),
    ("timetz", "01:00:00+05:30", "character varying(32)"),
    ("timestamp(2)", "9999-12-31 23:59:59.99", "timestamp without time zone"),
    ("timestamptz", "1850-01-01 00:00:00.000001 Europe/Amsterdam", "timestamp with time zone"),
    ("interval", "1 mon -2 days 00:00:03", "character varying(96)"),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "character varying(36)"),
    ("inet", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:fff0/127", "character varying(64)"),
    ("jsonb", json.dumps({"over 64 KB in all": ["x" * 60000] * 2}), "super"),
    ("json", '"a string"', "super"),
    ("int[]", "{1,NULL}", LONGEST),
]

# The source's type, and SQL for a value that Redshift cannot hold.
UNFIT = {
    "long_text": ("text", "repeat('é', 32768)"),
    "long_json_string": ("jsonb", "jsonb_build_array(repeat('x', 65536))"),
    "deep_json": ("json", "(repeat('[', 1001) || repeat(']', 1001))::json"),
    "long_row": ("bytea", "decode(repeat('ab', 2200000), 'hex')"),
    "nan_float": ("float8", "'NaN'"),
    "infinite_float": ("real", "'-Infinity'"),
    "subnormal_float": ("float8", "'5e-324'"),
    "nan_decimal": ("numeric(5,2)", "'NaN'"),
    "infinite_date": ("date", "'infinity'"),
    "far_date": ("date", "'300000-01-01'"),
    "infinite_time": ("timestamptz", "'-infinity'"),
    "long_number": ("numeric", "repeat('9', 70000)::numeric"),
}
# Redshift can store these, though COPY cannot load them, so they may arrive after all.
STORABLE = ("nan_float", "infinite_float")


def layout(redshift, table):
    """(distribution column, sort columns)."""
    rows = redshift.rows("SELECT attname, attisdistkey, attsortkeyord FROM pg_attribute"
                         f" WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY 3")
    return [name for name, dist, _ in rows if dist], [name for name, _, sort in rows if sort]


def test_each_type_has_its_place_and_keeps_its_values(rs_pipeline):
    source = rs_pipeline.source
    columns = ", ".join(f"c{at} {kind}" for at, (kind, *_) in enumerate(TYPES))
    insert = f"INSERT INTO t VALUES (%s{', %s' * len(TYPES)})"
    source.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    for first in (1, 3):
        source.sql(insert, [first] + [value for _, value, _ in TYPES])
        source.sql(insert, [first + 1] + [None] * len(TYPES))
        rs_pipeline.sync()
        rs_pipeline.assert_equal()
    assert list(rs_pipeline.target.columns("t").values())[1:] == [kind for *_, kind in TYPES]


def test_types_and_keys_follow_the_configuration(rs_pipeline):
    rs_pipeline.source.sql("""
        CREATE TABLE usual (a int, b int, v text, PRIMARY KEY (a, b));
        CREATE TABLE tuned (id int PRIMARY KEY, "Day" date, n numeric, note text, doc jsonb);
        INSERT INTO tuned VALUES (1, '2024-01-01', 1.5, 'é', '{"a": 1}')""")
    rs_pipeline.set(tables=[{"name": "public.*"}, {
        "name": "public.tuned", "distkey": "note", "sortkey": ["Day", "id"],
        "types": {"n": "numeric(6,2)", "note": "varchar(10)", "doc": "varchar(100)"}}]).sync()
    rs_pipeline.source.sql("UPDATE tuned SET note = 'moved'")
    rs_pipeline.sync()
    rs_pipeline.assert_equal()
    target = rs_pipeline.target
    assert layout(target, "usual")[0] in (["a"], ["b"])
    assert layout(target, "tuned") == (["note"], ["day", "id"])
    assert list(target.columns("tuned").values())[2:] == [
        "numeric(6,2)", "character varying(10)", "character varying(100)"]


@pytest.mark.parametrize("kind, value", [
    ("numeric(6,2)", "1.005"), ("numeric(6,2)", "10000"), ("varchar(4)", "1.005")])
def test_a_narrower_type_never_cuts_a_value(rs_pipeline, kind, value):
    rs_pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, amount numeric);"
                           f"INSERT INTO t VALUES (4711, {value})")
    rs_pipeline.set(tables=[{"name": "public.t", "types": {"amount": kind}}]).export()
    assert re.search("amount.*4711|4711.*amount", rs_pipeline.import_(status=3).stderr, re.S)


@pytest.mark.parametrize("kind, value", [("numeric(8,3)", "1.005"), ("text", "")])
def test_a_table_made_beforehand_never_rounds_or_nulls_a_value(rs_pipeline, kind, value):
    rs_pipeline.source.sql(f"CREATE TABLE t (id int PRIMARY KEY, amount {kind});"
                           f"INSERT INTO t VALUES (1, '{value}')")
    rs_pipeline.target.sql("CREATE TABLE t (id int, amount numeric(8,2))")
    rs_pipeline.export()
    assert "amount" in rs_pipeline.import_(status=(2, 3)).stderr
    assert rs_pipeline.target.contents("t") == []


def set_aside_values(redshift):
    """{column: [whole values]}, put together from the chunks."""
    whole = {}
    for column, key, chunk in redshift.rows(
            "SELECT column_name, row_key, value FROM redferry.unfit_values ORDER BY chunk"):
        whole[column, key] = whole.get((column, key), "") + chunk
    return {column: value for (column, _), value in whole.items()}


@pytest.mark.parametrize("route", ["copy", "changes"])
def test_each_unfit_value_stops_the_import_or_is_set_aside(rs_pipeline, route):
    source, target = rs_pipeline.source, rs_pipeline.target
    columns = ", ".join(f"{name} {kind}" for name, (kind, _) in UNFIT.items())
    source.sql(f"CREATE TABLE odd (id int PRIMARY KEY, fine text DEFAULT 'fine', {columns})")
    if route == "changes":
        rs_pipeline.sync()
    for key, (name, (_, value)) in enumerate(UNFIT.items(), 4700):
        source.sql(f"INSERT INTO odd (id, {name}) VALUES ({key}, {value})")
    source.sql("INSERT INTO odd (id) VALUES (1)")
    rs_pipeline.export()

    report = rs_pipeline.import_(status=3).stderr
    named = [(name, key) for key, name in enumerate(UNFIT, 4700) if name in report]
    assert named and all(str(key) in report for _, key in named)
    assert "odd" in report and "set_aside" in report
    assert not target.has_table("odd") or target.contents("odd") == []

    rs_pipeline.set(target={"unfit": "set_aside"}).import_()
    rs_pipeline.assert_equal("odd", columns=["id", "fine"])
    kept = set_aside_values(target)
    for name in UNFIT:
        arrived = target.text_rows(f"SELECT {name} FROM odd WHERE {name} IS NOT NULL")
        [(value,)] = source.text_rows(f"SELECT {name} FROM odd WHERE {name} IS NOT NULL")
        if arrived and name in STORABLE:
            assert arrived == [(value,)] and name not in kept
        else:
            assert not arrived and kept[name].removeprefix("\\x") == value.removeprefix("\\x"), name
    rs_pipeline.assert_tidy()


@pytest.mark.parametrize("kind, value", [("date", "infinity"), ("numeric(5,2)", "NaN")])
def test_an_unfit_key_always_stops(rs_pipeline, kind, value):
    rs_pipeline.source.sql(f"CREATE TABLE t (odd_key {kind} PRIMARY KEY);"
                           f"INSERT INTO t VALUES ('{value}')")
    rs_pipeline.set(target={"unfit": "set_aside"}).export()
    assert "odd_key" in rs_pipeline.import_(status=3).stderr


def test_an_unfit_value_is_set_aside_from_a_not_null_column(rs_pipeline):
    rs_pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, until date NOT NULL);"
                           "INSERT INTO t VALUES (1, 'infinity')")
    rs_pipeline.set(target={"unfit": "set_aside"}).sync()
    assert rs_pipeline.target.contents("t") == [("1", None)]


def test_values_over_64_kb_can_be_compared(rs_pipeline):
    source = rs_pipeline.source
    source.sql("""
        CREATE TABLE kept (id int PRIMARY KEY, n int, doc jsonb, data bytea);
        INSERT INTO kept SELECT id, 0, jsonb_build_array(repeat('x', 40000), repeat('y', 40000)),
            decode(repeat('ab', 70000), 'hex') FROM generate_series(1, 2) id;
        CREATE TABLE keyless AS SELECT n, doc, data FROM kept;
        INSERT INTO keyless SELECT n, doc, overlay(data PLACING 'z' FROM 70000) FROM kept;
        ALTER TABLE keyless REPLICA IDENTITY FULL""")
    rs_pipeline.set(tables=[{"name": "public.*"}, {"name": "public.kept", "keep": "history"}])
    rs_pipeline.sync()
    source.sql("UPDATE kept SET data = overlay(data PLACING 'z' FROM 70000) WHERE id = 1;"
               "DELETE FROM keyless WHERE ctid = '(0,1)'")
    rs_pipeline.sync()
    rs_pipeline.assert_equal("keyless")
    rs_pipeline.assert_equal("kept", target_where="_valid_to IS NULL")


def test_a_row_with_a_value_set_aside_can_change_and_go(rs_pipeline):
    source, target = rs_pipeline.source, rs_pipeline.target
    source.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n int, v text);
        INSERT INTO t SELECT id, 0, repeat('x', 70000) FROM generate_series(1, 3) id;
        CREATE TABLE keyless AS SELECT * FROM t; ALTER TABLE keyless REPLICA IDENTITY FULL""")
    rs_pipeline.set(target={"unfit": "set_aside"}).sync()
    for table in ("t", "keyless"):
        source.sql(f"UPDATE {table} SET n = 1 WHERE id = 1; DELETE FROM {table} WHERE id = 2;"
                   f"UPDATE {table} SET v = 'short' WHERE id = 3")
    rs_pipeline.sync()
    for table in ("t", "keyless"):
        assert target.contents(table) == [("1", "1", None), ("3", "0", "short")]


def test_empty_binary_is_not_null_even_in_a_narrow_column(rs_pipeline):
    rs_pipeline.source.sql("CREATE TABLE t (k bytea PRIMARY KEY, v bytea);"
                           "INSERT INTO t VALUES ('', ''), ('a', NULL)")
    rs_pipeline.set(tables=[{"name": "public.t", "types": {"v": "varbyte(16)"}}]).sync()
    rs_pipeline.assert_equal()


@pytest.mark.parametrize("collation", [
    None, pytest.param("case_insensitive", marks=pytest.mark.standin)])
def test_keys_that_redshift_takes_for_equal_stay_distinct(rs_pipeline, collation):
    if collation:
        rs_pipeline.target.backend.sql(
            "INSERT INTO standin.parameters VALUES ('collation', %s)", [collation])
    rs_pipeline.source.sql("""
        CREATE TABLE t (k text PRIMARY KEY, n int, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t SELECT k, 0, repeat(k || '.', 3000)
        FROM unnest(ARRAY['a', 'a ', 'a  ', 'A', '', ' ']) k;
        CREATE TABLE keyless AS SELECT k FROM t;
        ALTER TABLE keyless REPLICA IDENTITY FULL""")
    rs_pipeline.sync()
    rs_pipeline.source.sql("""
        UPDATE t SET n = 1 WHERE k = 'a'; DELETE FROM t WHERE k IN ('a ', '');
        UPDATE t SET k = 'a   ' WHERE k = 'a  '; DELETE FROM keyless WHERE k IN ('a ', '', 'A')""")
    rs_pipeline.sync()
    rs_pipeline.assert_equal()


@pytest.mark.parametrize("tables, rule, culprit, remedy", [
    ('t (id int PRIMARY KEY, "Code" int, code int)', {}, "Code", "exclude_columns|rename"),
    ("t (id int PRIMARY KEY, oid int)", {}, "oid", "exclude_columns|rename"),
    ("t (id int PRIMARY KEY, insertxid int)", {}, "insertxid", "exclude_columns|rename"),
    ('"Tt" (id int PRIMARY KEY); CREATE TABLE tt (id int PRIMARY KEY)', {}, "Tt", "`as`"),
    ('"#t" (id int PRIMARY KEY)', {}, "#t", "`as`"),
    ("t (id int PRIMARY KEY)", {"name": "public.t", "as": "n" * 128}, "nnnn", "`as`|127"),
], ids=["columns collide", "oid", "insertxid", "tables collide", "temporary", "too long"])
def test_a_name_that_redshift_cannot_take_is_explained(rs_pipeline, tables, rule, culprit, remedy):
    rs_pipeline.source.sql(f"CREATE TABLE {tables}")
    rs_pipeline.set(tables=[{"name": "public.*"} | rule])
    refusal = rs_pipeline.export(status=(0, 2))
    if refusal.status == 0:
        refusal = rs_pipeline.import_(status=2)
    assert culprit in refusal.stderr and re.search(remedy, refusal.stderr, re.IGNORECASE)
