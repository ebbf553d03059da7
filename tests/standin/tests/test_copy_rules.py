"""What COPY makes of a file."""

import gzip
import json

import psycopg
import pytest
import zstandard

pytestmark = pytest.mark.standin

TEXT, TWO = "v varchar(8)", "a varchar(8), b int"
AUTO = "CSV DATEFORMAT 'auto' TIMEFORMAT 'auto'"
LONG = b"x" * 65536

# The rule, the columns, the options, the file, and then the values or the load error's code.
FILES = [
    ("ESCAPE keeps the letter", TEXT, "ESCAPE", rb"a\nb\x41", ["anbx41"]),
    ("ESCAPE keeps a raw character", TEXT, "ESCAPE", b"a\\\nb\\|\\\\", ["a\nb|\\"]),
    ("a backslash is data without ESCAPE", TEXT, "", rb"a\nb", [r"a\nb"]),
    ("an escaped marker is NULL too", TEXT, "ESCAPE", b"\\N\n\\\\N", [None, None]),
    ("a custom marker frees the default", TEXT, "ESCAPE NULL 'z'", b"\\N\n\\\\N", ["N", "\\N"]),
    ("empty is NULL except in strings", TWO, "", b"|  \n", ["", None]),
    ("an octal delimiter", TWO, r"DELIMITER '\011'", b"a\t1", ["a", "1"]),
    ("a CR before the line end goes", TEXT, "CSV", b"a\r\n", ["a"]),
    ("edge blanks stay", TEXT, "CSV", b" a \n", [" a "]),
    ("TRIMBLANKS", TEXT, "CSV TRIMBLANKS", b" a \n", [" a"]),
    ("BLANKSASNULL", TEXT, "CSV BLANKSASNULL", b'"  "\n', [None]),
    ("NUL bytes", TEXT, "CSV", b"a\0b\n", 1220),
    ("a surplus delimiter", TWO, "", b"a|1|\n", ["a", "1"]),
    ("no end marker", TEXT, "CSV", b"\\.\na\n", ["\\.", "a"]),
    ("quotes protect", TEXT, "CSV", b'"a,\r\n"""\n', ['a,\r\n"']),
    ("space outside quotes goes", TWO, "CSV", b' "a" ,1\n', ["a", "1"]),
    ("a stray quote", TEXT, "CSV", b'"a"b\n', 1214),
    ("CSV has the default marker", TEXT, "CSV", b"\\N\n", [None]),
    ("an empty CSV string is not NULL", TWO, "CSV", b",\n", ["", None]),
    ("quotes do not shield the marker", TEXT, "CSV NULL 'z'", b'"z"\n', [None]),
    ("quotes do not shield from EMPTYASNULL", TEXT, "CSV EMPTYASNULL", b'""\n', [None]),
    ("a long marker", "a char(2), b int", "CSV NULL 'nothing'", b"nothing,nothing\n", [None] * 2),
    ("a blank line", TEXT, "CSV", b"a\n\n", 1211),
    ("a BOM is data", "v int", "CSV", b"\xef\xbb\xbf1\n", 1207),
    ("too many fields", TWO, "CSV", b"a,1,2\n", 1202),
    ("too few fields", TWO, "CSV", b"a\n", 1214),
    ("FILLRECORD", TWO, "CSV FILLRECORD IGNOREHEADER 1", b"h\na\n", ["a", None]),
    ("MAXERROR skips rows", "v int", "CSV MAXERROR 5", b"x\n1\n", ["1"]),
    ("a row over 4 MB", "v varbyte(16777216)", "CSV", b"00" * (2 << 20) + b"00\n", 1216),
    ("JSON keys match by case", TWO, "JSON 'auto'", b'{"A": "x", "b": 1, "c": 2}', [None, "1"]),
    ("JSON ignoring case", TEXT, "JSON 'auto ignorecase'", b'{"V": ""} {"v": 1}', ["", "1"]),
    ("JSON into SUPER", "v super", "JSON 'auto'", b'{"v": {"a": [1.10]}}', ['{"a":[1.10]}']),
    ("JSON is no array", TEXT, "JSON 'auto'", b'[{"v": "a"}]', 1216),
    ("JSON cuts at NUL", TEXT, "JSON 'auto'", rb'{"v": "a\u0000b"}', ["a"]),
    ("JSON has no TIME", "v time", "JSON 'auto'", b'{"v": "10:00:00"}', 1216),
    ("ISO 8601 needs auto", "v timestamp", "CSV", b"2024-01-01T10:00:00Z\n", 1206),
    ("ISO 8601", "v timestamp", AUTO, b"2024-01-01T10:00:00Z\n", ["2024-01-01 10:00:00"]),
    ("an offset", "v timestamptz", "CSV", b"2024-01-01 10:00:00+05:30\n",
     ["2024-01-01 04:30:00+00"]),
    ("an offset with seconds", "v timestamptz", AUTO, b"1800-01-01 10:00:00+05:30:10\n", 1206),
    ("TIMESTAMP ignores a zone", "v timestamp", AUTO, b"2024-01-01 10:00:00+02\n",
     ["2024-01-01 10:00:00"]),
    ("seven fraction digits", "v timestamp", AUTO, b"2024-01-01 10:00:00.1234567\n", 1206),
    ("an unknown zone", "v timestamptz", AUTO, b"2024-01-01 10:00:00 Nowhere\n", 1206),
    ("year 1000 needs auto", "v date", "CSV", b"1000-01-01\n", 1205),
    ("early years have two digits", "v date", AUTO, b"0001-01-01\n", ["2001-01-01"]),
    ("BC", "v date", AUTO, b"0044-03-15 BC\n", ["0044-03-15 BC"]),
    ("years past 9999", "v date", AUTO, b"10000-01-01\n", 1205),
    ("an infinite date", "v date", AUTO, b"infinity\n", 1205),
    ("ACCEPTANYDATE", "v date", "CSV ACCEPTANYDATE", b"2023-02-29\n", [None]),
    ("TIMETZ is kept in UTC", "v timetz", AUTO, b"01:00:00+02\n", ["23:00:00+00"]),
    ("NaN", "v float8", "CSV", b"NaN\n", 1208),
    ("an infinite float", "v float4", "CSV", b"-Infinity\n", 1208),
    ("a subnormal float", "v float8", "CSV", b"5e-324\n", 1208),
    ("booleans", "v boolean", "CSV", b"yes\n0\n", ["f", "t"]),
    ("no other booleans", "v boolean", "CSV", b"on\n", 1210),
    ("decimals are cut", "v numeric(3,1)", "CSV", b"1.29\n", ["1.2"]),
    ("ROUNDEC", "v numeric(3,1)", "CSV ROUNDEC", b"1.29\n", ["1.3"]),
    ("too many digits", "v numeric(3,1)", "CSV", b"100\n", 1204),
    ("19 digits in 64 bits", "v numeric(19)", "CSV", b"9223372036854775808\n", 1204),
    ("a NaN decimal", "v numeric(3)", "CSV", b"NaN\n", 1209),
    ("integer overflow", "v smallint", "CSV", b"32768\n", 1222),
    ("invalid UTF-8", TEXT, "CSV", b"a\xff\n", 1220),
    ("noncharacters load", TEXT, "CSV", "\uffff\n".encode(), ["\uffff"]),
    ("ACCEPTINVCHARS", TEXT, "CSV ACCEPTINVCHARS", b"\xffa" + "\uffff".encode(), ["?a???"]),
    ("CHAR holds only ASCII", "v char(4)", "CSV", "é\n".encode(), 1220),
    ("length is in bytes", TEXT, "CSV", "ééééé\n".encode(), 1204),
    ("surplus blanks go", TEXT, "CSV", b'"12345678  "\n', ["12345678"]),
    ("TRUNCATECOLUMNS", TEXT, "CSV TRUNCATECOLUMNS", "aéééé\n".encode(), ["aééé"]),
    ("VARBYTE is bare hex", "v varbyte", "CSV", b"\\x00\n", 1207),
    ("empty VARBYTE is NULL", "v varbyte", "CSV", b'""\n00ff\n', ["00ff", None]),
    ("GEOMETRY is hex EWKB", "v geometry", "CSV", b"0101" + b"0a" * 19, ["0101" + "0A" * 19]),
    ("SUPER is JSON", "v super", "CSV", b'"{""a"": [1]}"\n"""x"""\n', ['"x"', '{"a":[1]}']),
    ("a SUPER string needs quotes", "v super", "CSV", b"x\n", 1224),
    ("a long string in SUPER", "v super", "CSV", b'"[""%s""]"\n' % LONG, 1224),
    ("SUPER has 1,000 levels", "v super", "CSV", b"[" * 1001 + b"]" * 1001, 1224),
    ("NULL in NOT NULL", "v int NOT NULL DEFAULT 1", "CSV", b"\\N\n", 1213),
    ("identity is generated", "a int IDENTITY(7, 1), b int", "CSV", b"1\n", ["7", "1"]),
    ("EXPLICIT_IDS", "a int IDENTITY, b int", "CSV EXPLICIT_IDS", b"5,1\n", ["5", "1"]),
]

ROWS = b"1\n"
WIDE_WINDOW = zstandard.ZstdCompressionParameters(window_log=24, write_content_size=False)


def streamed(data, parameters):
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return stream.compress(data) + stream.flush()


# The rule, what follows the URL, the file, and part of the message.
REFUSALS = [
    ("no authorization", "CSV", ROWS, "credentials"),
    ("two authorizations", "IAM_ROLE default ACCESS_KEY_ID 'a' SECRET_ACCESS_KEY 'b'", ROWS, "one"),
    ("default is a bare word", "IAM_ROLE 'default'", ROWS, "Invalid IAM role"),
    ("a chain has no spaces", "IAM_ROLE '{0}, {0}'".format("arn:aws:iam::123456789012:role/a"),
     ROWS, "Invalid IAM role"),
    ("wrong keys", "ACCESS_KEY_ID 'a' SECRET_ACCESS_KEY 'b'", ROWS, "S3ServiceException"),
    ("no option list", "IAM_ROLE default WITH (FORMAT csv)", ROWS, "syntax error"),
    ("no endpoint", "IAM_ROLE default ENDPOINT 'x'", ROWS, "syntax error"),
    ("CSV excludes ESCAPE", "IAM_ROLE default CSV ESCAPE", ROWS, "not supported"),
    ("JSON excludes NULL", "IAM_ROLE default JSON 'auto' NULL AS 'z'", ROWS, "not supported"),
    ("Parquet excludes REGION", "IAM_ROLE default PARQUET REGION 'r'", ROWS, "not supported"),
    ("the codec must be named", "IAM_ROLE default", gzip.compress(ROWS), "Load into table"),
    ("one gzip member", "IAM_ROLE default GZIP", gzip.compress(ROWS) * 2, "decompress"),
    ("one zstd frame", "IAM_ROLE default ZSTD", zstandard.compress(ROWS) * 2, "decompress"),
    ("a whole frame", "IAM_ROLE default ZSTD", zstandard.compress(ROWS)[:-1], "decompress"),
    ("a window of 8 MiB", "IAM_ROLE default ZSTD", streamed(ROWS, WIDE_WINDOW), "decompress"),
    ("a manifest has entries", "IAM_ROLE default MANIFEST", b'{"entries": []}', "Manifest"),
    ("a manifest has no private keys", "IAM_ROLE default MANIFEST",
     b'{"entries": [{"url": "s3://a/b", "rows": 1}]}', "Manifest"),
]


def named(cases):
    return [pytest.param(*case[1:], id=case[0]) for case in cases]


@pytest.mark.parametrize("columns, options, data, expected", named(FILES))
def test_file(warehouse, folder, columns, options, data, expected):
    warehouse.sql(f"CREATE TABLE t ({columns})")
    copy = f"COPY t FROM '{folder.put('f', data)}' IAM_ROLE default {options}"
    if isinstance(expected, int):
        with pytest.raises(psycopg.InternalError, match="Load into table 't' failed"):
            warehouse.sql(copy)
        assert warehouse.rows("SELECT error_code FROM sys_load_error_detail"
                              f" WHERE file_name LIKE '{folder.url}%'") == [(expected,)]
    else:
        warehouse.sql(copy)
        rows = sorted(warehouse.text_rows("SELECT * FROM t"), key=repr)
        assert [cell for row in rows for cell in row] == expected


@pytest.mark.parametrize("options, data, message", named(REFUSALS))
def test_refusal(warehouse, folder, options, data, message):
    warehouse.sql("CREATE TABLE t (v int)")
    with pytest.raises(psycopg.Error, match=message):
        warehouse.sql(f"COPY t FROM '{folder.put('f', data)}' {options}")


def test_a_path_is_a_prefix(warehouse, folder):
    warehouse.sql("CREATE TABLE t (v int, w int DEFAULT 5)")
    folder.put("f2", b"2\n")
    warehouse.sql(f"COPY t (v) FROM '{folder.put('f', ROWS)}' IAM_ROLE default")
    assert warehouse.contents("t") == [("1", "5"), ("2", "5")]


def test_a_manifest_skips_missing_files_unless_they_are_mandatory(warehouse, folder):
    def copy(*entries):
        manifest = folder.put("manifest", json.dumps({"entries": entries}).encode())
        warehouse.sql(f"COPY t FROM '{manifest}' MANIFEST IAM_ROLE default")
        return warehouse.value("SELECT pg_last_copy_count()")

    warehouse.sql("CREATE TABLE t (v int)")
    present = {"url": folder.put("f", ROWS)}
    assert copy(present, present, {"url": folder.url + "absent"}, {"url": folder.url + "/f"}) == 2
    with pytest.raises(psycopg.InternalError, match="Mandatory url"):
        copy(present, {"url": folder.url + "absent", "mandatory": True})
    assert warehouse.value("SELECT COUNT(*) FROM t") == 2


def test_the_count_is_stale_after_a_syntax_error_and_zero_after_a_load_error(warehouse, folder):
    warehouse.sql("CREATE TABLE t (v int)")
    loaded = warehouse.sql(f"COPY t FROM '{folder.put('good', ROWS)}' IAM_ROLE default")
    assert loaded.statusmessage == "COPY"
    bad = folder.put("bad", b"1\n2\nx\n")
    for options, count in (("NONSENSE", 1), ("CSV", 0)):
        with pytest.raises(psycopg.Error):
            warehouse.sql(f"COPY t FROM '{bad}' IAM_ROLE default {options}")
        assert warehouse.value("SELECT pg_last_copy_count()") == count
    assert warehouse.rows("SELECT file_name, line_number, column_name FROM sys_load_error_detail"
                          f" WHERE file_name = '{bad}'") == [(bad.ljust(256), 3, "v".ljust(127))]


def test_a_bucket_elsewhere_needs_its_region(redshift, folder):
    redshift.sql("CREATE TABLE t (v int)")
    redshift.backend.sql("INSERT INTO standin.buckets VALUES (%s, 'eu-west-1')", [folder.bucket])
    copy = f"COPY t FROM '{folder.put('f', ROWS)}' IAM_ROLE default"
    with pytest.raises(psycopg.InternalError, match="PermanentRedirect"):
        redshift.sql(copy)
    redshift.sql(copy + " REGION 'eu-west-1'")


def test_a_window_function_fails_over_a_large_super(warehouse, folder):
    warehouse.sql("CREATE TABLE t (id int, s super)")
    url = folder.put("f", b"1|[%s1]\n" % (b"1," * 40000))
    warehouse.sql(f"COPY t FROM '{url}' IAM_ROLE default")
    assert warehouse.rows("SELECT id, ROW_NUMBER() OVER (ORDER BY id) FROM t") == [(1, 1)]
    for sql in ("SELECT s, ROW_NUMBER() OVER (ORDER BY id) FROM t",
                "SELECT JSON_SERIALIZE(s) FROM t"):
        with pytest.raises(psycopg.InternalError, match="8001|65535"):
            warehouse.sql(sql)
