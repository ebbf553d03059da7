"""Seeded workloads, with batch borders wherever the dice or the clock put them."""

import pytest

from support.workload import TABLES, Workload

SEEDS = [1, 2] + [pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 40)]


def play_in_rounds(pipeline, workload, resyncs):
    dice = workload.random
    workload.run(15)
    pipeline.sync()
    for _ in range(8):
        if resyncs and dice.random() < 0.4:
            pipeline.exporter("resync", f"public.{dice.choice(TABLES)}")
        workload.run(dice.choice([1, 5, 25]))
        pipeline.export()
        if dice.random() < 0.4:
            pipeline.import_()
            pipeline.assert_equal()
    pipeline.import_()
    pipeline.assert_equal()
    pipeline.assert_tidy()


@pytest.mark.parametrize("seed", SEEDS)
def test_changes(pipeline, seed):
    play_in_rounds(pipeline, Workload(pipeline.source, seed), resyncs=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_changes_with_ddl_and_resyncs(pipeline, seed):
    play_in_rounds(pipeline, Workload(pipeline.source, seed, ddl=True), resyncs=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_changes_through_wal2json(pg_pipeline, wal2json, seed):
    pg_pipeline.set(source={"plugin": "wal2json"})
    play_in_rounds(pg_pipeline, Workload(pg_pipeline.source, seed, ddl=seed % 2), resyncs=True)


@pytest.mark.parametrize("ddl", [False, True], ids=["rows", "ddl"])
@pytest.mark.parametrize("seed", SEEDS[1:])
def test_daemons_under_changes(pipeline, seed, ddl):
    workload = Workload(pipeline.source, 100 + seed, ddl)
    workload.run(20)
    pipeline.start_both()
    for _ in range(3):
        workload.run(60)
        pipeline.exporter("resync", f"public.{workload.random.choice(TABLES)}")
        workload.run(20)
        pipeline.wait_equal()
    pipeline.stop_daemons()
    pipeline.sync()
    pipeline.assert_equal()


def test_a_transaction_larger_than_a_batch(pipeline):
    pipeline.set(batch={"size": "1MB"})
    pipeline.source.sql("""
        CREATE TABLE big (id int PRIMARY KEY, n int, body text);
        ALTER TABLE big ALTER body SET STORAGE EXTERNAL;
        INSERT INTO big SELECT n, 0, repeat(md5(n::text), 80) FROM generate_series(1, 300) n""")
    pipeline.sync()
    pipeline.source.sql("""
        UPDATE big SET id = -id;
        INSERT INTO big SELECT n, 0, repeat(md5(n::text), 81) FROM generate_series(1, 1500) n;
        UPDATE big SET id = id + 10000, n = 1""")
    pipeline.sync()
    pipeline.assert_equal()
