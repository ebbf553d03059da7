"""What UNLOAD writes."""

import json

import psycopg
import pytest

pytestmark = pytest.mark.standin

# The rule, the values as SQL, the options, and the file.
VALUES = [
    ("NULL and empty merge", "NULL::varchar, ''", "", b"|\n"),
    ("CSV does not quote empty", "NULL::varchar, ''", "CSV", b",\n"),
    ("the marker is not told apart", "NULL::varchar, 'z'", "CSV NULL 'z'", b"z,z\n"),
    ("CSV quotes only when it must", """' a ', 'b,"', '\\n'""", "CSV", b' a ,"b,""","\n"\n'),
    ("an end marker stays bare", r"'\\.'", "CSV", b"\\.\n"),
    ("ESCAPE keeps raw characters", r"'a\n|\\'", "ESCAPE", b"a\\\n\\|\\\\\n"),
    ("ESCAPE escapes the marker", "NULL::varchar", r"ESCAPE NULL '\\N'", b"\\\\N\n"),
    ("ADDQUOTES and HEADER", "1 AS a", "ADDQUOTES HEADER", b'"a"\n"1"\n'),
    ("booleans and times", "true, '2024-01-01 10:00:00.50+02'::timestamptz", "",
     b"t|2024-01-01 08:00:00.5+00\n"),
    ("non-finite floats", "'NaN'::float8, '-Infinity'::float4", "", b"nan|-inf\n"),
    ("floats lose digits", "0.30000000000000004::float8, 1.2345678::float4", "", b"0.3|1.23457\n"),
    ("SUPER ignores the marker", "NULL::super, JSON_PARSE('[1]')", "NULL 'z'", b"null|[1]\n"),
    ("VARBYTE is bare hex", "FROM_HEX('00ff')", "", b"00ff\n"),
    ("JSON", "true AS a, 1 AS b, NULL::int AS c", "JSON", b'{"a":"t","b":1,"c":null}\n'),
]
REFUSALS = [
    ("SELECT 1", "CSV ESCAPE"), ("SELECT 1", "CSV ADDQUOTES"), ("SELECT 1", "JSON HEADER"),
    ("SELECT 1", "JSON NULL AS 'z'"), ("SELECT 1", "PARQUET GZIP"), ("SELECT 1", "GZIP ZSTD"),
    ("SELECT 1", "CLEANPATH ALLOWOVERWRITE"), ("SELECT 1", "KMS_KEY_ID 'k'"),
    ("SELECT 1", "ENCRYPTED"), ("SELECT 1", "ENCRYPTED AUTO KMS_KEY_ID 'k'"),
    ("SELECT 1", "MAXFILESIZE 4 MB"), ("SELECT 1", "MAXFILESIZE 7 GB"), ("SELECT 1 LIMIT 1", ""),
    ("SELECT relname FROM pg_class", ""), ("SELECT 1 AS a, 2 AS a", "JSON"),
    ("SELECT FROM_HEX('00')", "JSON"),
]


def unload(warehouse, folder, query, options=""):
    literal = query.replace("\\", "\\\\").replace("'", "''")
    warehouse.sql(f"UNLOAD ('{literal}') TO '{folder.url}x' IAM_ROLE default {options}")
    return warehouse.value("SELECT pg_last_unload_count()")


@pytest.mark.parametrize("values, options, data",
                         [pytest.param(*case[1:], id=case[0]) for case in VALUES])
def test_values(warehouse, folder, values, options, data):
    unload(warehouse, folder, f"SELECT {values}", f"PARALLEL OFF {options}")
    assert folder.get("x000") == data


@pytest.mark.parametrize("query, options", REFUSALS)
def test_refusal(warehouse, folder, query, options):
    with pytest.raises(psycopg.Error) as refusal:
        unload(warehouse, folder, query, options)
    assert "stand-in" not in str(refusal.value)
    assert folder.names() == []


def test_the_query_is_a_literal_within_a_literal(warehouse, folder):
    warehouse.sql(r"CREATE TABLE t AS SELECT 'a\\b' AS v")
    assert unload(warehouse, folder, r"SELECT * FROM t WHERE v = 'a\\b'") == 1
    warehouse.sql(rf"UNLOAD ('SELECT * FROM t WHERE v = ''a\\b''') TO '{folder.url}y'"
                  " IAM_ROLE default")
    assert warehouse.value("SELECT pg_last_unload_count()") == 0


def test_slices_are_sparse_and_the_manifest_has_nothing_mandatory(warehouse, folder):
    unload(warehouse, folder, "SELECT * FROM (SELECT 'a'::varchar(5) AS v LIMIT 1) x",
           "CSV HEADER GZIP MANIFEST VERBOSE")
    manifest = json.loads(folder.get("xmanifest"))
    assert manifest["entries"][-1] == {
        "url": folder.url + "x0064_part_00.gz",
        "meta": {"content_length": len(folder.get("x0064_part_00.gz")), "record_count": 2}}
    assert manifest["schema"]["elements"] == [
        {"name": "v", "type": {"base": "character varying", "max_length": 5}}]


@pytest.mark.parametrize("form, files", [("CSV", 4), ("JSON", 0)])
def test_no_rows_leave_no_manifest(warehouse, folder, form, files):
    assert unload(warehouse, folder, "SELECT 1 WHERE false", f"{form} ZSTD MANIFEST") == 0
    assert [folder.get(name) for name in folder.names()] == [b""] * files


def test_the_prefix_must_be_empty(warehouse, folder):
    folder.put("xstale", b"")
    with pytest.raises(psycopg.InternalError, match="not empty"):
        unload(warehouse, folder, "SELECT 1")
    unload(warehouse, folder, "SELECT 1", "PARALLEL OFF ALLOWOVERWRITE")
    assert folder.names() == ["x000", "xstale"]
    unload(warehouse, folder, "SELECT 1", "PARALLEL OFF CLEANPATH")
    assert folder.names() == ["x000"]


def test_files_stay_within_maxfilesize(warehouse, folder):
    unload(warehouse, folder, "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r"
           " WHERE n < 100) SELECT REPEAT('x', 60000) FROM r", "PARALLEL OFF CSV MAXFILESIZE 5")
    sizes = [len(folder.get(name)) for name in folder.names()]
    assert sum(sizes) == 6000100 and max(sizes) <= 5 << 20


def test_unload_reads_the_snapshot_and_outlives_a_rollback(warehouse, folder):
    warehouse.sql("CREATE TABLE t AS SELECT 1 AS v")
    warehouse.sql("BEGIN; SELECT * FROM t")
    warehouse.backend.sql("INSERT INTO t VALUES (2)")
    unload(warehouse, folder, "SELECT * FROM t", "PARALLEL OFF")
    warehouse.sql("ROLLBACK")
    assert folder.get("x000") == b"1\n"


COLUMNS = """(id bigint NOT NULL ENCODE az64, name varchar(20), code char(3), price numeric(12,2),
    ratio float8, flag boolean, day date, seen timestamptz, doc super, data varbyte(10),
    PRIMARY KEY (id)) DISTKEY (id) SORTKEY (day, id)"""


@pytest.mark.parametrize("codec", ["", "GZIP", "ZSTD", "BZIP2"])
def test_a_table_crosses(warehouse, folder, codec):
    warehouse.sql(f"CREATE TABLE a {COLUMNS}; CREATE TABLE b (LIKE a)")
    warehouse.sql(r"""INSERT INTO a VALUES
        (1, 'a,"b"\n\\N ', 'x', 1.5, 0.25, true, '2024-02-29', '2024-01-01 10:00:00.5+02',
         JSON_PARSE('{"a": [1, "x y"]}'), FROM_HEX('00ff')),
        (2, '', NULL, NULL, NULL, NULL, NULL, NULL, JSON_PARSE('1'), NULL)""")
    url = folder.url
    options = f"IAM_ROLE default FORMAT AS CSV NULL AS 'zzz' {codec} MANIFEST"
    warehouse.sql(f"UNLOAD ('SELECT * FROM a') TO '{url}' {options} VERBOSE")
    warehouse.sql(f"COPY b FROM '{url}manifest' {options} DATEFORMAT 'auto' TIMEFORMAT 'auto'")
    assert warehouse.rows("SELECT pg_last_unload_count(), pg_last_copy_count()") == [(2, 2)]
    assert warehouse.contents("b") == warehouse.contents("a")
    assert warehouse.contents("b")[0] == (
        "1", 'a,"b"\n\\N ', "x  ", "1.50", "0.25", "t", "2024-02-29", "2024-01-01 08:00:00.5+00",
        '{"a":[1,"x y"]}', "00ff")
