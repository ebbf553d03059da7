"""The ways out of a stop: `recover`, and `store.retain` for a restored target."""

import pytest

TABLES = [{"name": "public.*"}, {"name": "public.prices", "keep": "history"},
          {"name": "public.people", "keep": "deleted"}]


def prepare(pipeline):
    pipeline.source.sql("""
        CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL;
        CREATE TABLE prices (id int PRIMARY KEY, v int);
        CREATE TABLE people (LIKE prices INCLUDING ALL);
        INSERT INTO log VALUES (0); INSERT INTO prices VALUES (1, 1), (2, 1);
        INSERT INTO people TABLE prices""")
    pipeline.set(tables=TABLES).export()
    pipeline.source.sql("UPDATE prices SET v = 2 WHERE id = 1; DELETE FROM people WHERE id = 1")
    pipeline.sync()
    pipeline.new_steps()
    return pipeline


def change(pipeline, n):
    pipeline.source.sql(f"INSERT INTO log VALUES ({n}); UPDATE prices SET v = {n} WHERE id = 1")
    pipeline.export()


def assert_mended(pipeline):
    pipeline.assert_equal("log")
    pipeline.assert_equal("prices", target_where="_valid_to IS NULL")
    pipeline.assert_equal("people", target_where="_deleted_at IS NULL")
    versions = pipeline.target.rows("SELECT id, v FROM public.prices ORDER BY id, _valid_from")
    assert versions[:2] == [(1, 1), (1, 2)] and versions.count((2, 1)) == 1
    assert pipeline.target.value("SELECT id FROM public.people WHERE _deleted_at IS NOT NULL") == 1
    assert not [name for _, name in pipeline.target.tables() if name.startswith("side_")]
    pipeline.assert_tidy()


def lose_a_batch(pipeline):
    pipeline.store.delete(pipeline.store.batch_keys()[-2])


def damage_a_batch(pipeline):
    pipeline.store.write(pipeline.store.batch_keys()[-2], b"{}")


def wipe_the_store(pipeline):
    for key in pipeline.store.keys():
        pipeline.store.delete(key)
    pipeline.exporter("teardown", "--yes")
    pipeline.export()


@pytest.mark.parametrize("harm", [lose_a_batch, damage_a_batch, wipe_the_store])
def test_recover_copies_every_table_and_keeps_the_past(pg_pipeline, harm):
    pipeline = prepare(pg_pipeline)
    change(pipeline, 10)
    change(pipeline, 11)
    harm(pipeline)
    assert "redferry-import recover --yes" in pipeline.import_(status=3).stderr
    assert "every table" in pipeline.importer("recover", status=2).stderr
    assert pipeline.store.keys("requests/") == []

    pipeline.importer("recover", "--yes")
    assert "exporter" in pipeline.import_(status=3).stderr
    pipeline.export()
    change(pipeline, 12)
    pipeline.import_()
    assert_mended(pipeline)


def test_a_daemon_waits_for_the_answer_to_recover(pipeline):
    prepare(pipeline)
    change(pipeline, 10)
    change(pipeline, 11)
    lose_a_batch(pipeline)
    pipeline.importer("recover", "--yes")
    pipeline.start_importer().wait_for_log("waiting for the exporter")
    pipeline.export()
    pipeline.wait_until(lambda: not pipeline.leftovers())
    pipeline.stop_daemons()
    assert_mended(pipeline)


def lose_a_file(pipeline):
    (file,) = [file for _, table, step in pipeline.new_steps() if table == "log"
               for file in step["files"]]
    pipeline.store.delete(file["key"])


def drop_the_table(pipeline):
    pipeline.target.sql("DROP TABLE public.log")


@pytest.mark.parametrize("harm", [lose_a_file, drop_the_table])
def test_recover_copies_only_the_affected_table(pipeline, harm):
    change(prepare(pipeline), 10)
    harm(pipeline)
    assert "recover" in pipeline.import_(status=3).stderr
    assert "public.log" in pipeline.importer("recover", "--yes").stdout
    pipeline.import_()
    pipeline.assert_equal("prices", target_where="_valid_to IS NULL")
    assert "stale" in pipeline.importer("status", status=None).stdout

    pipeline.new_steps()
    change(pipeline, 11)
    assert pipeline.tables_copied() == {"log"}
    pipeline.import_()
    assert_mended(pipeline)


def test_a_copy_that_lost_a_file_never_lands(pg_pipeline):
    pipeline = prepare(pg_pipeline)
    pipeline.exporter("resync", "public.log")
    pipeline.export()
    lose_a_file(pipeline)
    pipeline.import_(status=3)
    pipeline.importer("recover", "--yes")
    pipeline.import_()
    assert pipeline.target.contents("log") == [("0",)]
    pipeline.sync()
    assert_mended(pipeline)


def back_up(pipeline, make_database):
    pipeline.target.close()
    return make_database(pipeline.target.cluster, f"TEMPLATE {pipeline.target.name}")


def restore(pipeline, backup):
    pipeline.target = backup
    pipeline.set(target={"url": backup.url})


def test_a_restored_target_catches_up_from_retained_batches(pg_pipeline, make_database):
    pipeline = prepare(pg_pipeline.set(store={"retain": "1h"}))
    backup = back_up(pipeline, make_database)
    change(pipeline, 10)
    change(pipeline, 11)
    pipeline.import_()
    restore(pipeline, backup)
    pipeline.import_()
    pipeline.assert_equal("log")
    assert pipeline.store.data_files()

    pipeline.set(store={"retain": "1s"}).start_importer()
    pipeline.wait_until(lambda: not pipeline.leftovers())


def test_a_restored_target_without_them_needs_recover(pg_pipeline, make_database):
    pipeline = prepare(pg_pipeline)
    backup = back_up(pipeline, make_database)
    change(pipeline, 10)
    pipeline.import_()
    restore(pipeline, backup)
    # The newest batch object stays, but its files have gone.
    pipeline.import_(status=3)
    pipeline.importer("recover", "--yes")
    pipeline.sync()
    assert_mended(pipeline)


def test_orphans_are_swept_and_strangers_are_left(pg_pipeline):
    pipeline = prepare(pg_pipeline)
    orphan, future = (f"data/{number:020}/lost/1/0.csv.zst" for number in (1, 1000))
    for key in orphan, future, "data/notes.txt":
        pipeline.store.write(key, b"x")
    change(pipeline, 10)
    pipeline.import_()
    assert pipeline.store.keys("data/") == [future, "data/notes.txt"]


def test_a_newer_ledger_is_refused(pg_pipeline):
    change(prepare(pg_pipeline), 10)
    pg_pipeline.target.sql("UPDATE redferry.ledger SET format = 2")
    assert "Upgrade" in pg_pipeline.import_(status=3).stderr
    assert pg_pipeline.target.contents("log") == [("0",)]
