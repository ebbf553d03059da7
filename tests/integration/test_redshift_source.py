"""Redshift as a source."""

import json
import random

import pytest

pytestmark = pytest.mark.redshift

TYPES = """id int PRIMARY KEY, b boolean, s smallint, l bigint, n numeric(38,10), r real, f float8,
    c char(5), v varchar(40), d date, ts timestamp, tz timestamptz, t time, ttz timetz,
    j super, k super, bytes varbyte(100), g geometry"""
ORDINARY = r"""true, -32768, 9007199254740993, 1234567890123456789012345678.0123456789, 0.1, 0.5,
    'ab', ' a,"b"\nc\\ ', '2024-02-29', '2024-02-29 23:59:59.999999', '2024-01-01 00:00:00.5+05:30',
    '23:59:59.25', '01:02:03+00', json_parse('{"a":[1,"x,\\"y"]}'), json_parse('"text"'),
    from_hex('00ff'), st_geomfromtext('POINT(1 2)')"""


@pytest.fixture
def warehouse(make_redshift):
    return make_redshift()


def unloads(database):
    return [text for text in database.statements() if text.startswith("UNLOAD")]


def fill_types(warehouse):
    warehouse.sql(f"CREATE TABLE t ({TYPES})")
    warehouse.sql(f"INSERT INTO t SELECT 1, {ORDINARY}")
    warehouse.sql("INSERT INTO t (id) VALUES (2)")
    warehouse.sql("INSERT INTO t (id, v, c, j) SELECT 3, '', '', json_parse('null')")
    warehouse.sql(r"INSERT INTO t (id, v, k) SELECT 4, '\\N', json_parse('[]')")
    for key, number in enumerate(["0.30000000000000004", "1.7976931348623157e308", "-0",
                                  "-1.2345678901234567e-300", "9007199254740991"], 10):
        warehouse.sql(f"INSERT INTO t (id, f, r) VALUES ({key}, '{number}', '1.2345678')")
    warehouse.sql("INSERT INTO t (id, bytes) SELECT 20, from_hex('')")


def test_values_cross_unchanged(make_pipeline, warehouse, target):
    fill_types(warehouse)
    warehouse.sql("CREATE TABLE alone (v varchar(9))")
    warehouse.sql(r"INSERT INTO alone VALUES (''), ('\\.'), (NULL), (' '), ('x'), ('x')")
    warehouse.sql("CREATE TABLE empty (id int, f float8)")
    warehouse.sql("CREATE TABLE emptied (id int)")
    warehouse.sql("INSERT INTO emptied VALUES (1)")
    pipeline = make_pipeline(target, warehouse)
    pipeline.sync()
    pipeline.assert_equal()
    warehouse.sql("DELETE FROM emptied")
    pipeline.sync()
    pipeline.assert_equal()
    pipeline.assert_tidy()


def test_computed_floats_leave_by_unload_and_arrive_exactly(make_pipeline, warehouse, target):
    chance = random.Random(3)
    numbers = [chance.uniform(-1, 1) * 10 ** chance.randint(-1, 13) for _ in range(1000)]
    numbers += [chance.uniform(-1, 1) * 10.0 ** chance.randint(-300, 300) for _ in range(50)]
    warehouse.sql("CREATE TABLE t (f float8)")
    warehouse.sql("INSERT INTO t VALUES " + ", ".join(f"('{number!r}')" for number in numbers))
    pipeline = make_pipeline(target, warehouse)
    pipeline.export()
    assert sum(file["rows"] for _, _, step in pipeline.new_steps() for file in step["files"]
               if "etag" in file) > 980
    pipeline.import_()
    pipeline.assert_equal()


@pytest.mark.parametrize("store", ["s3", "directory"])
def test_what_redshift_cannot_load_still_reaches_postgres(make_pipeline, warehouse, store):
    fill_types(warehouse)
    warehouse.sql("INSERT INTO t (id, f, r, d) VALUES (30, 'NaN', '-Infinity', '0001-01-01'),"
                  " (31, 'Infinity', 'NaN', NULL)")
    warehouse.sql('CREATE TABLE "Mixed Case" ("Id" int PRIMARY KEY, "it\'s" float8, b boolean)')
    warehouse.sql('INSERT INTO "Mixed Case" VALUES (1, 0.3, true), (2, 1, NULL)')
    pipeline = make_pipeline(source=warehouse, store=store)
    pipeline.set(tables=[{"name": "public.*", "mode": "hash"}]).sync()
    pipeline.assert_equal()
    warehouse.sql("UPDATE t SET k = json_parse('1') WHERE id = 1")
    warehouse.sql('UPDATE "Mixed Case" SET "it\'s" = \'0.30000000000000004\' WHERE "Id" = 1')
    warehouse.sql('UPDATE "Mixed Case" SET b = false WHERE "Id" = 2')
    pipeline.sync()
    pipeline.assert_equal()


def test_the_definition_is_carried_over(make_pipeline, warehouse, redshift):
    warehouse.sql("""CREATE TABLE t (
        id bigint IDENTITY(100, 5) ENCODE az64, region char(2) NOT NULL ENCODE bytedict,
        day date ENCODE raw, note varchar(300) ENCODE zstd, PRIMARY KEY (region, id))
        DISTKEY (region) COMPOUND SORTKEY (day, id)""")
    warehouse.sql("CREATE TABLE everywhere (a int, b int) DISTSTYLE ALL INTERLEAVED SORTKEY (b, a)")
    warehouse.sql("INSERT INTO t (region) VALUES ('eu'), ('us')")
    pipeline = make_pipeline(redshift, warehouse)
    pipeline.sync()
    pipeline.assert_equal()
    for table in ("t", "everywhere"):
        layout = f"""
            SELECT attname, format_type(atttypid, atttypmod), attnotnull, attencodingtype,
                   attisdistkey, attsortkeyord, reldiststyle
            FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
            WHERE relname = '{table}' AND attnum > 0 AND attname <> 'id' ORDER BY attnum"""
        assert redshift.text_rows(layout) == warehouse.text_rows(layout)
    assert "identity(100,5)" in redshift.value("SHOW TABLE public.t").lower().replace(" ", "")


def test_views_queries_and_hooks(make_pipeline, warehouse):
    warehouse.sql("CREATE TABLE t (id int, v varchar(9))")
    warehouse.sql(r"INSERT INTO t VALUES (1, 'a\\b'), (2, 'it''s'), (3, 'c')")
    warehouse.sql("CREATE VIEW bound AS SELECT id FROM t")
    warehouse.sql("CREATE VIEW unlisted AS SELECT id FROM t")
    warehouse.sql("CREATE VIEW late AS SELECT v FROM public.t WITH NO SCHEMA BINDING")
    pipeline = make_pipeline(source=warehouse).set(
        source={"before_sql": "CREATE TABLE scratch AS SELECT max(id) AS id FROM t",
                "after_sql": "DROP TABLE scratch"},
        tables=[{"name": "public.*"}, {"name": "bound"}, {"name": "late"},
                {"name": "t", "where": r"v IN ('a\\b', 'it''s')"},
                {"name": "best", "query": "SELECT id, 'x' AS mark FROM t ORDER BY 1 LIMIT 1;"}])
    pipeline.sync()
    target = pipeline.target
    assert target.contents("t") == [("1", "a\\b"), ("2", "it's")]
    assert target.contents("best") == [("1", "x")]
    assert target.contents("scratch") == [("3",)]
    assert len(target.contents("bound")) == len(target.contents("late")) == 3
    assert not target.has_table("unlisted") and not warehouse.has_table("scratch")

    pipeline.set(source={"before_sql": None, "after_sql": None},
                 tables=[{"name": "t"}, {"name": "broken", "query": "SELECT missing FROM t"}])
    assert "its query fails" in pipeline.export(status=2).stderr
    pipeline.import_()
    pipeline.assert_equal("t")
    pipeline.set(tables=[{"name": "typo"}])
    assert "no table that matches" in pipeline.export(status=2).stderr


@pytest.mark.standin
def test_a_table_that_may_not_be_read_is_named(make_pipeline, warehouse):
    user = f"reader_{warehouse.name}"
    for statement in ("CREATE TABLE allowed (id int)", "CREATE TABLE barred (id int)",
                      "INSERT INTO allowed VALUES (1)", f"CREATE USER {user} PASSWORD DISABLE",
                      f"GRANT SELECT ON allowed TO {user}"):
        warehouse.sql(statement)
    pipeline = make_pipeline(source=warehouse).set(source={"url": warehouse.url_with(user)})
    report = pipeline.exporter("check", status=2).stdout
    assert "public.barred" in report and "public.allowed" not in report
    assert "SELECT on the table" in pipeline.set(
        tables=[{"name": "public.*", "mode": "hash", "key": ["id"]}]).export(status=2).stderr
    pipeline.import_()
    pipeline.assert_equal("allowed")


@pytest.mark.standin
def test_one_snapshot_one_commit_and_a_whole_manifest(make_pipeline, warehouse):
    for table in "ab":
        warehouse.sql(f"CREATE TABLE {table} (id int)")
        warehouse.sql(f"INSERT INTO {table} VALUES (1), (2), (3)")
    roles = "arn:aws:iam::111111111111:role/near,arn:aws:iam::222222222222:role/far"
    pipeline = make_pipeline(source=warehouse).set(source={"iam_role": roles})
    writer = warehouse.session()
    writer.sql("BEGIN")
    writer.sql("LOCK b")
    warehouse.forget_statements()
    exporter = pipeline.start("export", "run", "--once")
    pipeline.wait_until(lambda: any('"public"."b"' in text for text in warehouse.statements()))
    for statement in ("INSERT INTO a VALUES (4)", "INSERT INTO b VALUES (4)", "COMMIT"):
        writer.sql(statement)
    exporter.wait(0)

    assert len(unloads(warehouse)) == 2
    for text in unloads(warehouse):
        assert f"IAM_ROLE '{roles}' REGION '" in text and "PARALLEL ON" in text
    steps = pipeline.store.batches()[-1]["steps"]
    assert [step["action"] for step in steps].count("replace") == 2
    for _, _, step in pipeline.new_steps():
        if step["action"] == "gather":
            entries = json.loads(pipeline.store.read(step["manifest"]))["entries"]
            assert len(entries) == 3 and all(entry["mandatory"] for entry in entries)
    pipeline.import_()
    pipeline.assert_equal(where="id < 4")


@pytest.mark.standin
def test_the_warehouse_compares_and_a_late_commit_is_caught(make_pipeline, warehouse):
    for table in ("hashed", "followed"):
        warehouse.sql(f"CREATE TABLE {table} (k varchar(9), n int, a varchar(9), b varchar(9))")
        warehouse.sql(f"INSERT INTO {table} VALUES ('k', 1, 'a,b', 'c'), ('k ', 2, NULL, 'null'),"
                      " ('', 3, '', ''), ('gone', 4, '', '')")
    pipeline = make_pipeline(source=warehouse).set(tables=[
        {"name": "hashed", "mode": "hash", "key": ["k"]},
        {"name": "followed", "mode": "version", "cursor": "n", "key": ["k"]}])
    pipeline.sync()
    writer = warehouse.session()
    writer.sql("BEGIN")
    writer.sql("INSERT INTO followed VALUES ('late', 5, '', '')")
    for statement in ("INSERT INTO followed VALUES ('early', 6, '', '')",
                      "UPDATE hashed SET a = 'a', b = 'b,c' WHERE n = 1",
                      "UPDATE hashed SET a = b, b = a WHERE n = 2",
                      "DELETE FROM hashed WHERE n > 2"):
        warehouse.sql(statement)
    warehouse.forget_statements()
    pipeline.sync()
    assert any("MD5" in text for text in unloads(warehouse))
    writer.sql("COMMIT")
    pipeline.sync()
    pipeline.assert_equal()
    warehouse.forget_statements()
    pipeline.export()
    assert unloads(warehouse) == []


@pytest.mark.standin
def test_the_daemon_unloads_a_full_table_only_when_it_has_changed(make_pipeline, warehouse):
    warehouse.sql("CREATE TABLE t (f float8)")
    warehouse.sql("INSERT INTO t VALUES (0.3)")
    pipeline = make_pipeline(source=warehouse).set(tables=[{"name": "t", "every": "100ms"}])
    pipeline.start_exporter()
    pipeline.wait_until(lambda: sum("STRTOL" in text for text in warehouse.statements()) > 2)
    assert len(unloads(warehouse)) == 1
    warehouse.sql("UPDATE t SET f = '0.30000000000000004'")
    pipeline.start_importer()
    pipeline.wait_equal()
    pipeline.stop_daemons()


@pytest.mark.standin
def test_unload_encrypts_with_the_stores_key(make_pipeline, warehouse):
    warehouse.sql("CREATE TABLE t (id int)")
    warehouse.sql("INSERT INTO t VALUES (1)")
    pipeline = make_pipeline(source=warehouse).set(store={"kms_key": "alias/transfer"})
    exporter = pipeline.start("export", "run", "--once")
    pipeline.wait_until(lambda: unloads(warehouse))
    # The tests' S3 has no key service, and refuses the batch.
    exporter.kill()
    assert unloads(warehouse)[0].endswith("KMS_KEY_ID 'alias/transfer' ENCRYPTED")


def cross(make_pipeline, warehouse, redshift, rows):
    warehouse.sql("CREATE TABLE t (id bigint, amount numeric(12,2), label varchar(32), day date)")
    warehouse.backend.sql("INSERT INTO t SELECT n, n % 9973 / 100.0, md5(n::text),"
                          " date '2020-01-01' + n % 999 FROM generate_series(1, " f"{rows}) n")
    pipeline = make_pipeline(redshift, warehouse)
    pipeline.export(timeout=1500)
    files = [file for _, _, step in pipeline.new_steps() for file in step["files"]]
    assert len(files) > 1 and sum(file["rows"] for file in files) == rows

    lost, data = files[-1]["key"], pipeline.store.read(files[-1]["key"])
    pipeline.store.delete(lost)
    assert lost in pipeline.import_(status=3).stderr
    assert not redshift.has_table("t")
    pipeline.store.write(lost, data)
    pipeline.import_(timeout=1500)
    totals = "SELECT count(*), sum(hashtextextended(t::text, 0)::numeric) FROM public.t"
    assert redshift.backend.rows(totals) == warehouse.backend.rows(totals)


@pytest.mark.standin
def test_a_table_crosses_in_several_files_or_not_at_all(make_pipeline, warehouse, redshift):
    cross(make_pipeline, warehouse, redshift, 10_240)


@pytest.mark.standin
@pytest.mark.long
@pytest.mark.timeout(3600)
def test_ten_million_rows_cross(make_pipeline, warehouse, redshift):
    cross(make_pipeline, warehouse, redshift, 10_240_000)
