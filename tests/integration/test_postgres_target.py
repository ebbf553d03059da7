"""PostgreSQL as a target: what users have built around their tables, and `check` and `plan`."""

import pytest

ITEMS = "CREATE TABLE items (id int PRIMARY KEY, v varchar(5)); INSERT INTO items VALUES (1, 'a')"


@pytest.fixture
def role(pg_target, cleanup):
    name = f"{pg_target.name}_user"
    pg_target.sql(f"CREATE ROLE {name} LOGIN")
    cleanup.callback(pg_target.sql, f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")
    return name


def test_a_column_widens_under_views(pg_pipeline, role):
    source, target = pg_pipeline.source, pg_pipeline.target
    source.sql(ITEMS)
    pg_pipeline.sync()
    target.sql(f"""
        CREATE VIEW "It's" WITH (security_barrier) AS SELECT id, v FROM items;
        CREATE VIEW outer_view AS SELECT i.id, s.v FROM items i JOIN "It's" s USING (id);
        COMMENT ON VIEW "It's" IS 'kept'; COMMENT ON COLUMN outer_view.v IS 'also';
        GRANT SELECT ON "It's" TO {role} WITH GRANT OPTION;
        GRANT SELECT (v) ON outer_view TO PUBLIC;
        ALTER VIEW outer_view OWNER TO {role}; GRANT SELECT ON items TO {role};
        ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO PUBLIC""")
    views = """
        SELECT relname, attname, reloptions, relowner, obj_description(c.oid), attacl,
          col_description(c.oid, attnum), coalesce(relacl, acldefault('r', relowner))
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relkind = 'v' AND relnamespace = 'public'::regnamespace ORDER BY 1, 2"""
    before = target.text_rows(views)
    source.sql("ALTER TABLE items ALTER v TYPE text; INSERT INTO items VALUES (2, 'much longer')")
    pg_pipeline.sync()
    source.sql("ALTER TABLE items ALTER id TYPE bigint; INSERT INTO items VALUES (5e9, 'b')")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()
    assert target.text_rows(views) == before
    assert target.value("SELECT count(*) FROM outer_view") == 3


def test_a_first_copy_gets_the_schemas_default_grants(pg_pipeline, role):
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.target.sql(
        f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO {role}")
    pg_pipeline.sync()
    assert pg_pipeline.target.value("SELECT has_table_privilege(%s, 'items', 'SELECT')", [role])


def test_a_schema_restored_from_the_source_works(pg_pipeline):
    schema = """
        CREATE TYPE mood AS ENUM ('ok', 'bad'); CREATE DOMAIN code AS varchar(3) NOT NULL;
        CREATE TABLE b_parents (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, m mood,
                                c code UNIQUE, twice int GENERATED ALWAYS AS (id * 2) STORED);
        CREATE TABLE a_children (id int PRIMARY KEY,
                                 parent int REFERENCES b_parents ON DELETE CASCADE)
            PARTITION BY HASH (id);
        CREATE TABLE part PARTITION OF a_children FOR VALUES WITH (MODULUS 1, REMAINDER 0)"""
    source = pg_pipeline.source
    for database in source, pg_pipeline.target:
        database.sql(schema)
    source.sql("INSERT INTO b_parents (m, c) VALUES ('ok', 'x'), ('bad', 'y'), ('ok', 'z');"
               "INSERT INTO a_children VALUES (1, 1), (2, 2), (3, 3)")
    pg_pipeline.sync()
    source.sql("DELETE FROM b_parents WHERE id = 3; UPDATE b_parents SET c = 'z' WHERE id = 1;"
               "UPDATE b_parents SET c = 'x' WHERE id = 2;"
               "UPDATE b_parents SET c = 'y' WHERE id = 1")
    pg_pipeline.sync()
    pg_pipeline.assert_equal()


def test_columns_of_the_targets_own_keep_their_values(pipeline):
    pipeline.source.sql(f"{ITEMS}, (2, 'b'); CREATE TABLE log (n int);"
                        "ALTER TABLE log REPLICA IDENTITY FULL;"
                        "INSERT INTO log VALUES (1), (1), (1)")
    pipeline.sync()
    for table in "items", "log":
        pipeline.target.sql(f"ALTER TABLE public.{table} ADD note varchar(9)")
        pipeline.target.sql(f"UPDATE public.{table} SET note = 'mine'")
    pipeline.source.sql("UPDATE items SET v = 'c' WHERE id = 1;"
                        "DELETE FROM log WHERE ctid = '(0,1)'")
    pipeline.export()
    pipeline.source.sql("INSERT INTO items VALUES (3, 'd')")
    pipeline.exporter("resync", "public.items")
    pipeline.sync()
    assert pipeline.target.contents("items") == [("1", "c", "mine"), ("2", "b", "mine"),
                                                 ("3", "d", None)]
    assert pipeline.target.contents("log") == [("1", "mine")] * 2


def test_history_outlives_a_change_of_type_or_of_keep(pipeline):
    pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, v numeric(6,4));"
                        "INSERT INTO t VALUES (1, 1.2345)")
    pipeline.set(tables=[{"name": "public.t", "keep": "history"}]).sync()
    pipeline.source.sql("ALTER TABLE t ALTER v TYPE numeric(9,1)")
    pipeline.sync()
    versions = "SELECT v::varchar FROM public.t ORDER BY _valid_from"
    assert pipeline.target.rows(versions) == [("1.2345",), ("1.2",)]

    pipeline.set(tables=[{"name": "public.t"}]).export()
    assert "history" in pipeline.import_(status=3).stderr
    pipeline.target.sql("ALTER TABLE public.t RENAME TO t_past")
    pipeline.import_()
    pipeline.assert_equal()


def test_a_changed_target_schema_never_gets_part_of_a_table(pg_pipeline):
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.sync()
    pg_pipeline.source.sql("INSERT INTO items VALUES (2, 'b')")
    pg_pipeline.set(target={"schema": "elsewhere"}).export()
    assert "recover" in pg_pipeline.import_(status=3).stderr
    pg_pipeline.importer("recover", "--yes")
    pg_pipeline.sync()
    pg_pipeline.assert_equal("items", as_="elsewhere.items")


@pytest.mark.parametrize("schema", ["redferry", "pg_catalog", "information_schema"])
def test_reserved_schemas_are_refused(pg_pipeline, schema):
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.export()
    assert schema in pg_pipeline.set(target={"schema": schema}).import_(status=2).stderr
    assert not pg_pipeline.target.has_table(f"{schema}.items")


def test_a_small_merge_reads_no_more_than_its_rows(pg_pipeline):
    source, target = pg_pipeline.source, pg_pipeline.target
    source.sql("CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE h (LIKE t INCLUDING ALL);"
               "INSERT INTO t SELECT generate_series(1, 30000), 0; INSERT INTO h TABLE t")
    pg_pipeline.set(tables=[{"name": "public.*"}, {"name": "public.h", "keep": "history"}]).sync()

    def rows_scanned(least_written):
        """A connection reports its counts as it ends."""
        total = "SELECT sum({}) FROM pg_stat_user_tables WHERE relname IN ('t', 'h')".format
        pg_pipeline.wait_until(lambda: not target.rows(
            "SELECT FROM pg_stat_activity WHERE application_name = 'redferry'"
            " AND datname = current_database()"))
        written = total("n_tup_ins + n_tup_upd")
        pg_pipeline.wait_until(lambda: target.value(written) >= least_written)
        return target.value(total("seq_tup_read"))

    scanned = rows_scanned(60000)
    source.sql("UPDATE t SET v = 1 WHERE id % 3000 = 0; UPDATE h SET v = 1 WHERE id % 3000 = 0")
    pg_pipeline.sync()
    assert rows_scanned(60020) == scanned


def test_check_names_each_tables_problem_and_changes_nothing(pg_pipeline, role):
    source, target = pg_pipeline.source, pg_pipeline.target
    pg_pipeline.importer("check")
    for table in "fine", "rounded", "narrow", "taken", "lacking":
        source.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, v float8, w text);"
                   f"INSERT INTO {table} VALUES (1, 0.1, 'long')")
    target.sql("""
        CREATE TABLE rounded (id int, v real, w text); CREATE TABLE lacking (id int, v float8);
        CREATE TABLE narrow (id int, v float8, w varchar(2));
        CREATE TABLE taken AS SELECT 1 AS id, 0::float8 AS v, '' AS w""")
    tables = target.tables()
    pg_pipeline.export()
    problems = [line for line in pg_pipeline.importer("check", status=3).stdout.splitlines()
                if line.startswith("problem")]
    assert sorted(line.split("public.")[1].split(":")[0] for line in problems) == [
        "lacking", "narrow", "rounded", "taken"]
    assert target.tables() == tables

    pg_pipeline.set(target={"url": target.url_with(role)})
    fixes = pg_pipeline.importer("check", status=(1, 2, 3)).stdout
    assert f'GRANT CREATE ON DATABASE "{target.name}"' in fixes
    assert f'GRANT INSERT ON TABLE "public"."taken" TO "{role}"' in fixes


def test_plan_prints_and_changes_nothing(pg_pipeline):
    pg_pipeline.source.sql(ITEMS)
    pg_pipeline.export()
    assert 'RENAME TO "items"' in pg_pipeline.importer("plan").stdout
    assert pg_pipeline.target.tables() == []
    pg_pipeline.import_()
    assert "No batch" in pg_pipeline.importer("plan").stdout
    pg_pipeline.source.sql("DELETE FROM items")
    pg_pipeline.export()
    assert 'DELETE FROM "public"."items"' in pg_pipeline.importer("plan").stdout
    assert pg_pipeline.target.contents("items") == [("1", "a")]


@pytest.mark.parametrize("operations, status", [(["insert", "update"], 3), (["update"], 0)])
def test_a_large_value_that_was_not_resent_never_becomes_null(pg_pipeline, operations, status):
    pg_pipeline.source.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n int, body text);
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 0, repeat('x', 9000))""")
    pg_pipeline.set(source={"start": "now"},
                    tables=[{"name": "public.t", "operations": operations}]).sync()
    pg_pipeline.source.sql("UPDATE t SET n = 1")
    pg_pipeline.export()
    pg_pipeline.import_(status=status)
    assert not pg_pipeline.target.has_table("t") or pg_pipeline.target.contents("t") == []
