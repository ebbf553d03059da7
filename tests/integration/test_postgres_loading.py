"""The quick ways into a PostgreSQL target, binary COPY and swapping rows, change no result."""

import pytest

# For each type that is sent in binary: random values, and the edges that are still sent so.
VALUES = {
    "boolean": ("random() < 0.5", []),
    "smallint": ("random() * 60000 - 30000", ["-32768", "32767", "0"]),
    "integer": ("random() * 4e9 - 2e9", ["-2147483648", "2147483647"]),
    "bigint": ("(random() - 0.5) * 10 ^ (random() * 19)",
               ["-9223372036854775808", "9223372036854775807"]),
    "real": ("(random() - 0.5) * 10 ^ (random() * 70 - 35)",
             ["NaN", "-Infinity", "-0", "3.4028235e38", "7.038531e-26"]),
    "double precision": ("(random() - 0.5) * 10 ^ (random() * 600 - 300)",
                         ["NaN", "Infinity", "-0", "1.7976931348623157e308"]),
    "numeric": ("round(((random() - 0.5) * 10 ^ (random() * 40 - 20))::numeric, n % 23)",
                ["0", "0.000", "10000", "0.0001", "-9999.99990", "1e400", "1e-400"]),
    "numeric(12,5)": ("random() * 1e6", ["-9999999.99999"]),
    "char(7)": ("left(md5(n::text), n % 8)", ["", " é "]),
    "varchar(9)": ("left(md5(n::text), n % 10)", ["", "\\.", '""', "a\r\nb "]),
    "text": ("repeat('\"', n % 19) || repeat(',\n', n % 3) || repeat('x', n % 37)", ["🙂", "\\N"]),
    "bytea": ("decode(repeat(md5(n::text), n % 3), 'hex')", ["\\x00", "\\xff5c2e"]),
    "date": ("date '0001-01-01' + (random() * 3652058)::int",
             ["0001-01-01", "9999-12-31", "2000-02-29", "1582-10-10"]),
    "time": ("time '00:00' + random() * interval '24h'",
             ["00:00", "23:59:59.999999", "01:02:03.4"]),
    "timestamp": ("timestamp '0001-01-01' + random() * interval '3652058 days'",
                  ["1999-12-31 23:59:59.999999", "2000-01-01", "1969-12-31 00:00:00.01"]),
    "timestamptz(3)": ("now() - random() * interval '50000 days'", ["9999-12-31 23:59:59.999+00"]),
    "uuid": ("md5(n::text)::uuid", []),
    "json": ("json_build_object('a', n, 'b\"', '\\')", ['{"a": 1,  "a": 1e400}', "null"]),
    "jsonb": ("jsonb_build_array(n, random(), 'é')", ['""']),
}
UNUSUAL = {"numeric": "NaN", "date": "0044-03-15 BC", "time": "24:00", "timestamp": "infinity",
           "timestamptz(3)": "10000-01-01", "double precision": "5e-324", "real": "1e-45"}


def copies_sent(pipeline, table):
    """The format of each COPY into the table, in one run of both programs."""
    pipeline.export()
    return [line.partition("FORMAT ")[2].split(",")[0].rstrip(")")
            for line in pipeline.import_("--verbose").stderr.splitlines()
            if f'COPY "public"."{table}"' in line]


def make_table_of_every_type(pipeline):
    columns = ", ".join(f'"{name}" {name}' for name in VALUES)
    pipeline.source.sql(f"CREATE TABLE kinds (id serial PRIMARY KEY, {columns})")
    pipeline.sync()
    names = ", ".join(f'"{name}"' for name in VALUES)
    return (f"INSERT INTO kinds ({names}) SELECT {', '.join(v for v, _ in VALUES.values())}"
            " FROM generate_series(1, 5000) n")


def insert_value(source, name, value):
    source.sql(f'INSERT INTO kinds ("{name}") VALUES (%s::text::{name})', [value])


def test_values_sent_in_binary_arrive_as_they_were(pg_pipeline):
    pg_pipeline.source.sql(make_table_of_every_type(pg_pipeline))
    for name, (_, edges) in VALUES.items():
        for value in edges:
            insert_value(pg_pipeline.source, name, value)
    assert copies_sent(pg_pipeline, "kinds") == ["binary"]
    pg_pipeline.assert_equal()


def test_an_unusual_value_takes_the_rest_of_the_rows_to_csv(pg_pipeline):
    fill = make_table_of_every_type(pg_pipeline).replace("5000", "50")
    for name, value in UNUSUAL.items():
        pg_pipeline.source.sql(fill)
        insert_value(pg_pipeline.source, name, value)
        pg_pipeline.source.sql(fill)
        pg_pipeline.sync()
    pg_pipeline.assert_equal()


def fill_wide_table(pipeline, key_columns, key_values, key):
    pipeline.source.sql(f"""
        CREATE TABLE wide ({key_columns}, n int, body text, PRIMARY KEY ({key}));
        INSERT INTO wide SELECT {key_values}, n, repeat(md5(n::text), 8)
        FROM generate_series(1, 15000) n""")
    pipeline.sync()


CHANGES = "UPDATE wide SET body = body || n WHERE n % 5 > 0; DELETE FROM wide WHERE n % 7 = 0"


@pytest.mark.parametrize("columns, values, key, move", [
    ("id numeric", "n", "id", "id = id + 0.0"),
    ("id text", "md5(n::text)", "id", "id = upper(id)"),
    ("id int[]", "ARRAY[n, 1]", "id", "id = id || 2"),
    ("a int, b text", "n % 10 - 5, n", "b, a", "a = a + 20"),
])
def test_many_wide_rows_are_swapped(pg_pipeline, columns, values, key, move):
    fill_wide_table(pg_pipeline, columns, values, key)
    pg_pipeline.source.sql(f"{CHANGES}; UPDATE wide SET {move} WHERE n % 11 = 0")
    assert len(copies_sent(pg_pipeline, "wide")) == 1
    pg_pipeline.assert_equal()


@pytest.mark.parametrize("own, untouched", [
    ("ALTER TABLE wide ADD note text; UPDATE wide SET note = 'mine'",
     "SELECT bool_and(note IS NOT NULL) FROM wide"),
    ("""CREATE TABLE gone (n int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO gone VALUES (OLD.n); RETURN NULL; END';
        CREATE TRIGGER note AFTER DELETE ON wide FOR EACH ROW EXECUTE FUNCTION note()""",
     "SELECT bool_and(n % 7 = 0) FROM gone"),
], ids=["column", "trigger"])
def test_rows_are_updated_in_place_where_the_user_would_notice(pg_pipeline, own, untouched):
    fill_wide_table(pg_pipeline, "id int", "n", "id")
    pg_pipeline.target.sql(own)
    pg_pipeline.source.sql(CHANGES)
    pg_pipeline.sync()
    pg_pipeline.assert_equal()
    assert pg_pipeline.target.value(untouched)


def test_a_refusal_names_its_own_table_though_statements_travel_together(pg_pipeline):
    tables = ["a", "b", "c"]
    pg_pipeline.source.sql("".join(
        f"CREATE TABLE {t} (id int PRIMARY KEY, n int); INSERT INTO {t} VALUES (1, 1);"
        for t in tables))
    pg_pipeline.sync()
    pg_pipeline.source.sql("".join(f"UPDATE {t} SET n = 2;" for t in tables))
    pg_pipeline.export()
    for table in tables:
        pg_pipeline.target.sql(f"ALTER TABLE {table} ADD CONSTRAINT small CHECK (n < 2)")
        assert f"to table public.{table}" in pg_pipeline.import_(status=1).stderr
        pg_pipeline.target.sql(f"ALTER TABLE {table} DROP CONSTRAINT small")
    pg_pipeline.import_()
    pg_pipeline.assert_equal()


@pytest.mark.parametrize("keep", ["current", "deleted"])
def test_large_values_that_did_not_change_are_not_written_again(pg_pipeline, keep):
    source, target = pg_pipeline.source, pg_pipeline.target
    source.sql("""
        CREATE TABLE docs (id numeric PRIMARY KEY, n int, body text, more jsonb);
        INSERT INTO docs SELECT id, 0, body, to_jsonb(body) FROM generate_series(1, 9) id,
          LATERAL (SELECT string_agg(md5(id || '/' || n), '') FROM generate_series(1, 300) n)
          AS long(body)""")
    pg_pipeline.set(tables=[{"name": "docs", "keep": keep}]).sync()
    chunks = target.value("SELECT reltoastrelid::regclass::text FROM pg_class"
                          " WHERE relname = 'docs'")
    values = f"SELECT DISTINCT chunk_id FROM {chunks} ORDER BY 1"
    before = target.rows(values)
    source.sql("UPDATE docs SET n = 1")
    pg_pipeline.sync()
    assert target.rows(values) == before
    source.sql("""
        UPDATE docs SET id = 1.00 WHERE id = 1; UPDATE docs SET id = 12 WHERE id = 2;
        UPDATE docs SET id = 2 WHERE id = 3; UPDATE docs SET id = 3 WHERE id = 12;
        UPDATE docs SET id = 4.0 WHERE id = 4; UPDATE docs SET id = 4 WHERE id = 4;
        UPDATE docs SET more = NULL WHERE id = 5; UPDATE docs SET n = 2 WHERE id IN (6, 7);
        DELETE FROM docs WHERE id = 7""")
    pg_pipeline.sync()
    live = "WHERE _deleted_at IS NULL" * (keep == "deleted")
    rows = "SELECT id::text, n, md5(body), md5(more::text) FROM docs {} ORDER BY 1"
    assert target.rows(rows.format(live)) == source.rows(rows.format(""))
