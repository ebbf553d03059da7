"""What is particular to wal2json. The scenarios and the random workload run through it too."""

import pytest


@pytest.fixture
def wal2json_pipeline(pipeline, wal2json):
    return pipeline.set(source={"plugin": "wal2json"})


def test_changes_arrive_through_the_plugin(wal2json_pipeline):
    pipeline = wal2json_pipeline
    pipeline.source.sql("CREATE TABLE items (id bigint PRIMARY KEY, v text, b bytea, yes boolean)")
    pipeline.sync()
    assert pipeline.slot_value("plugin") == "wal2json"
    pipeline.source.sql(r"INSERT INTO items VALUES (9007199254740993, E'é\n\"\\', '\x00', true)")
    pipeline.sync()
    pipeline.assert_equal()


@pytest.mark.parametrize("kind", ["real", "float8", "numeric"])
@pytest.mark.parametrize("added_later", [False, True], ids=["at-first", "added-later"])
def test_nan_is_carried_or_refused_but_never_nulled(pg_pipeline, wal2json, kind, added_later):
    pipeline = pg_pipeline.set(source={"plugin": "wal2json"})
    pipeline.source.sql("CREATE TABLE readings (id int PRIMARY KEY)")
    if added_later:
        pipeline.sync()
    pipeline.source.sql(f"ALTER TABLE readings ADD level {kind}")
    for statement in "SELECT 1", "INSERT INTO readings VALUES (1, 'NaN')":
        pipeline.source.sql(statement)
        exporter = pipeline.export(status=(0, 2))
        pipeline.import_()
        if exporter.status == 2:
            assert "readings" in exporter.stderr and "level" in exporter.stderr
            assert not pipeline.target.has_table("readings") or not pipeline.target.contents(
                "readings")
        else:
            pipeline.assert_equal()
