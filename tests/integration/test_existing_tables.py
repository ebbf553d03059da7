"""What the importer does with tables that it did not make, and with what users add to its own."""

import pytest

ITEMS = "CREATE TABLE public.items (id int PRIMARY KEY, v varchar(20))"


def make_items(database, *ids):
    database.sql(ITEMS)
    for id_ in ids:
        database.sql("INSERT INTO public.items VALUES (%s, %s)", [id_, f"item {id_}"])


def test_an_empty_table_is_used_as_it_is(pipeline):
    pipeline.source.sql("""
        CREATE TABLE companies (id serial PRIMARY KEY, name char(60), type char(60),
                                funding numeric(12,5));
        INSERT INTO companies VALUES (DEFAULT, 'Nordlicht', 'lamps', 17.25),
                                     (DEFAULT, 'Åkesson', NULL, NULL)""")
    pipeline.target.sql("CREATE TABLE public.companies (origin varchar(9) DEFAULT 'shop',"
                        " funding numeric(12,5), id bigint, name varchar(60), type varchar(60))")
    definition = pipeline.target.columns("companies")
    pipeline.sync()
    pipeline.source.sql("UPDATE companies SET funding = 1 WHERE id = 2;"
                        "DELETE FROM companies WHERE id = 1;"
                        "INSERT INTO companies (name) VALUES ('Zeta')")
    pipeline.sync()
    pipeline.assert_equal()
    assert pipeline.target.columns("companies") == definition
    assert pipeline.target.rows("SELECT DISTINCT origin FROM public.companies") == [("shop",)]


@pytest.mark.parametrize("ours, value, theirs", [
    ("numeric(8,4)", "1.2345", "numeric(8,2)"),
    ("text", "'abcdef'", "varchar(3)"),
    ("text", "'abc   '", "varchar(3)"),
    ("bigint", "5000000000", "int"),
    ("float8", "0.1234567890123", "real"),
    ("timestamp", "'2020-01-01 12:00'", "date"),
])
def test_a_narrower_column_never_changes_a_value(pipeline, ours, value, theirs):
    pipeline.source.sql(f"CREATE TABLE t (id int PRIMARY KEY, amount {ours});"
                        f"INSERT INTO t VALUES (1, {value})")
    pipeline.target.sql(f"CREATE TABLE public.t (id int, amount {theirs})")
    pipeline.export()
    importer = pipeline.import_(status=(0, 1, 2, 3))
    if importer.status == 0:
        pipeline.assert_equal()
    else:
        assert "amount" in importer.stderr
        assert pipeline.target.contents("t") == []


def test_foreign_rows_stop_the_importer(pipeline):
    make_items(pipeline.source, 1)
    make_items(pipeline.target, 7)
    pipeline.export()
    message = pipeline.import_(status=3).stderr
    assert "items" in message and "existing" in message
    assert pipeline.target.contents("items") == [("7", "item 7")]

    pipeline.set(target={"existing": "replace"}).import_()
    pipeline.assert_equal()


def test_foreign_rows_stop_a_stream_with_no_copy(pipeline):
    make_items(pipeline.source, 1)
    make_items(pipeline.target, 1)
    pipeline.set(source={"start": "now"}).export()
    pipeline.source.sql("DELETE FROM items")
    pipeline.export()
    assert "items" in pipeline.import_(status=3).stderr
    assert pipeline.target.contents("items") == [("1", "item 1")]


def test_a_rename_never_overwrites_a_foreign_table(pipeline):
    pipeline.source.sql("CREATE TABLE drafts (id int PRIMARY KEY); INSERT INTO drafts VALUES (1)")
    make_items(pipeline.target, 7)
    pipeline.sync()
    pipeline.source.sql("ALTER TABLE drafts RENAME TO items")
    pipeline.export()
    assert "items" in pipeline.import_(status=3).stderr
    assert pipeline.target.contents("items") == [("7", "item 7")]


def test_adopting_another_tool_s_copy(pipeline):
    make_items(pipeline.source, 1, 2, 3)
    make_items(pipeline.target, 1, 2, 3)
    pipeline.set(source={"start": "now"}, target={"existing": "adopt"}).export()
    assert pipeline.tables_copied() == set()
    # The other tool is still running, and applies the first changes too.
    for database in pipeline.source, pipeline.target:
        database.sql("INSERT INTO public.items VALUES (4, 'both')")
        database.sql("DELETE FROM public.items WHERE id = 3")
    pipeline.source.sql("UPDATE items SET v = 'ours' WHERE id = 1")
    pipeline.sync()
    pipeline.assert_equal()


@pytest.mark.parametrize("mode", ["cdc", "full"])
def test_views_and_grants_survive_a_reload(pipeline, mode):
    make_items(pipeline.source, 1)
    pipeline.set(tables=[{"name": "public.items", "mode": mode}]).sync()
    pipeline.target.sql("CREATE VIEW public.report AS SELECT id FROM public.items")
    pipeline.target.sql("GRANT SELECT ON public.items TO PUBLIC")
    grants = "SELECT relacl FROM pg_class WHERE relname = 'items'"
    before = pipeline.target.text_rows(grants)
    pipeline.source.sql("UPDATE items SET id = 2")
    pipeline.exporter("resync", "public.items")
    pipeline.sync()
    assert pipeline.target.rows("SELECT id FROM public.report") == [(2,)]
    assert pipeline.target.text_rows(grants) == before


@pytest.mark.parametrize("rows", [(), (1,)], ids=["empty", "filled"])
def test_two_pipelines_never_share_a_table(pipeline, make_pipeline, make_database, rows):
    make_items(pipeline.source, *rows)
    pipeline.sync()
    second = make_pipeline(pipeline.target, make_database(pipeline.source.cluster), name="depot")
    make_items(second.source, 2)
    second.export()
    message = second.import_(status=(2, 3)).stderr
    assert "items" in message and pipeline.name in message
    pipeline.assert_equal()

    second.set(target={"schema": "depot"}).import_()
    second.assert_equal("items", as_="depot.items")


def test_two_tables_cannot_be_sent_to_one(pg_pipeline):
    make_items(pg_pipeline.source, 1)
    pg_pipeline.source.sql("CREATE SCHEMA eu; CREATE TABLE eu.items (LIKE items INCLUDING ALL);"
                           "INSERT INTO eu.items VALUES (2, 'other')")
    pg_pipeline.set(tables=[{"name": "*.items"}], target={"schema": "flat"}).export()
    assert "items" in pg_pipeline.import_(status=(2, 3)).stderr


def test_a_parked_table_lets_the_others_flow(pg_pipeline):
    pipeline, target = pg_pipeline, pg_pipeline.target
    make_items(pipeline.source, 1)
    pipeline.source.sql("CREATE TABLE healthy (id int PRIMARY KEY)")
    pipeline.sync()
    target.sql("ALTER TABLE items ADD CONSTRAINT small CHECK (id < 5)")
    pipeline.source.sql("INSERT INTO items VALUES (9, 'refused'); INSERT INTO healthy VALUES (1)")
    pipeline.export()
    assert "items" in pipeline.import_(status=(1, 3)).stderr
    assert target.contents("healthy") == []

    pipeline.set(target={"on_table_error": "park"})
    assert "items" in pipeline.import_(status=(0, 3)).stderr
    target.sql("ALTER TABLE items DROP CONSTRAINT small")
    pipeline.source.sql("INSERT INTO items VALUES (2, 'skipped'); INSERT INTO healthy VALUES (2)")
    pipeline.export()
    pipeline.import_(status=(0, 3))
    pipeline.assert_equal("healthy")
    assert target.contents("items") == [("1", "item 1")]
    assert "stale" in pipeline.importer("status", status=None).stdout

    pipeline.exporter("resync", "public.items")
    pipeline.sync()
    pipeline.source.sql("DELETE FROM items WHERE id = 1")
    pipeline.sync()
    pipeline.assert_equal()


def test_an_unfit_value_parks_its_table_alone(rs_pipeline):
    rs_pipeline.source.sql("CREATE TABLE essays (id int PRIMARY KEY, body text);"
                           "CREATE TABLE healthy (id int PRIMARY KEY)")
    rs_pipeline.set(target={"on_table_error": "park"}).sync()
    rs_pipeline.source.sql("INSERT INTO essays VALUES (1, repeat('x', 70000));"
                           "INSERT INTO healthy VALUES (1)")
    rs_pipeline.export()
    assert "essays" in rs_pipeline.import_(status=(0, 3)).stderr
    rs_pipeline.assert_equal("healthy")
    rs_pipeline.source.sql("UPDATE essays SET body = 'short'")
    rs_pipeline.exporter("resync", "public.essays")
    rs_pipeline.sync()
    rs_pipeline.assert_equal()
