"""The set-ups of docs/deployment.md that span machines."""

import pytest

from support.pgbench import Pgbench, watch


@pytest.mark.parametrize("queue", ["standard", pytest.param("fifo", marks=pytest.mark.long)])
def test_importers_on_one_queue_take_over_from_each_other(make_pipeline, queue):
    pipeline = make_pipeline(queue=queue)
    bench = Pgbench(pipeline.source)
    first, second, _ = (pipeline.start_importer() for _ in range(3))
    with bench.live():
        pipeline.start_exporter()
        watch(pipeline, 4)
        first.kill()
        second.stop()
        watch(pipeline, 3)
    pipeline.wait_equal()
    pipeline.stop_daemons()


def feed(**targets):
    """Makes the pipelines the consumers of the first one's export."""
    consumers = [{"name": name, "queue": each.queue.url} for name, each in targets.items()]
    store = next(iter(targets.values())).store
    for name, pipeline in targets.items():
        pipeline.store = store
        pipeline.env["AWS_ENDPOINT_URL_SQS"] = pipeline.queue.settings["endpoint"]
        pipeline.set(store=store.settings, queue=None, consumers=consumers, target={"name": name})


def test_one_export_feeds_several_targets(make_pipeline, redshift):
    near, far = make_pipeline(queue="standard"), make_pipeline(redshift, queue="fifo")
    feed(near=near, far=far)
    bench = Pgbench(near.source)
    near.sync()
    bench.run(20)
    near.export()
    staged = near.store.data_files()
    near.import_()
    near.assert_equal()
    assert staged and near.store.data_files() == staged
    assert near.queue.count() == 0 < far.queue.count()

    far.import_()
    far.assert_equal()
    far.assert_tidy()


def test_a_target_joins_later(make_pipeline, make_database, target_cluster):
    old = make_pipeline(queue="standard")
    new = make_pipeline(make_database(target_cluster), queue="standard")
    bench = Pgbench(old.source)
    feed(old=old)
    for _ in range(2):
        bench.run(5)
        old.sync()
    feed(old=old, new=new)
    new.import_(status=3)
    new.importer("recover", "--yes")
    bench.run(5)
    old.export()
    for pipeline in (new, old):
        pipeline.import_()
        pipeline.assert_equal()
    old.assert_tidy()


def test_a_source_is_split_into_pipelines_by_table(make_pipeline, source):
    source.sql("CREATE TABLE big (id int PRIMARY KEY); CREATE TABLE small (id int PRIMARY KEY)")
    parts = [make_pipeline(name="big").set(tables=[{"name": "big"}]),
             make_pipeline(name="rest").set(tables=[{"name": "*"}, {"name": "big", "skip": True}])]
    for number in range(2):
        source.sql(f"INSERT INTO big VALUES ({number}); INSERT INTO small VALUES ({number})")
        for process in [part.start("export", "run", "--once") for part in parts]:
            process.wait()
        for process in [part.start("import", "run", "--once") for part in parts]:
            process.wait()
    parts[0].assert_equal()
