"""A table of every type leaves by UNLOAD and comes back by COPY."""

import pytest

pytestmark = pytest.mark.standin

COLUMNS = """(id bigint NOT NULL ENCODE az64, name varchar(20), code char(3), price numeric(12,2),
    ratio float8, flag boolean, day date, seen timestamptz, doc super, data varbyte(10),
    PRIMARY KEY (id)) DISTKEY (id) SORTKEY (day, id)"""


@pytest.mark.parametrize("codec", ["", "GZIP", "ZSTD", "BZIP2"])
def test_a_table_crosses(redshift, s3, codec):
    redshift.sql(f"CREATE TABLE a {COLUMNS}; CREATE TABLE b (LIKE a)")
    redshift.sql(r"""INSERT INTO a VALUES
        (1, 'a,"b"\n\\N ', 'x', 1.5, 0.25, true, '2024-02-29', '2024-01-01 10:00:00.5+02',
         JSON_PARSE('{"a": [1, "x y"]}'), FROM_HEX('00ff')),
        (2, '', NULL, NULL, NULL, NULL, NULL, NULL, JSON_PARSE('1'), NULL)""")
    url = f"s3://{s3.bucket}/{redshift.name}/"
    options = f"IAM_ROLE default FORMAT AS CSV NULL AS 'zzz' {codec} MANIFEST"
    redshift.sql(f"UNLOAD ('SELECT * FROM a') TO '{url}' {options} VERBOSE")
    redshift.sql(f"COPY b FROM '{url}manifest' {options} DATEFORMAT 'auto' TIMEFORMAT 'auto'")
    assert redshift.rows("SELECT pg_last_unload_count(), pg_last_copy_count()") == [(2, 2)]
    assert redshift.contents("b") == redshift.contents("a")
    assert redshift.contents("b")[0] == (
        "1", 'a,"b"\n\\N ', "x  ", "1.50", "0.25", "t", "2024-02-29", "2024-01-01 08:00:00.5+00",
        '{"a":[1,"x y"]}', "00ff")
