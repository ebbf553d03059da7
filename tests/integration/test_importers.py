"""More than one importer, for one target or for several, and connections that misbehave."""

import json
import signal

import pytest


def prepare(pipeline, rows=1):
    """A keyless table, so that a row loaded twice shows."""
    pipeline.source.sql("CREATE TABLE log (n int, filler text);"
                        "ALTER TABLE log REPLICA IDENTITY FULL;"
                        f"INSERT INTO log SELECT n, md5(n::text) FROM generate_series(1, {rows}) n")
    pipeline.export()
    return pipeline


def publish(pipeline, *numbers):
    for number in numbers:
        pipeline.source.sql("INSERT INTO log VALUES (%s)", [number])
        pipeline.export()


def race(pipeline):
    for importer in [pipeline.start("import", "run", "--once") for _ in range(3)]:
        importer.wait()
    pipeline.assert_equal()
    pipeline.assert_tidy()


def test_racing_importers_load_everything_once(pipeline):
    race(prepare(pipeline, rows=200 if pipeline.target.is_redshift else 50_000))
    publish(pipeline, 1, 2, 3)
    race(pipeline)


def test_a_backlog_shares_a_transaction(pg_pipeline):
    prepare(pg_pipeline).import_()
    publish(pg_pipeline, -1, -2, -3)
    pg_pipeline.import_()
    pg_pipeline.assert_equal()
    assert pg_pipeline.target.value("SELECT count(DISTINCT xmin::text) FROM log WHERE n < 0") == 1


def test_a_commit_whose_reply_is_lost(make_pipeline, make_tcp_proxy):
    pipeline = prepare(make_pipeline())
    pipeline.import_()
    target = pipeline.target
    link = make_tcp_proxy(target.cluster.port)
    target.sql("CREATE TABLE told (n bigint)")
    pipeline.set(target={"url": target.url_with(port=link.port),
                         "after_sql": "INSERT INTO told SELECT count(*) FROM log"})
    pipeline.import_()
    publish(pipeline, 2)
    link.lose_reply_to(b"COMMIT")
    pipeline.import_()
    assert link.replies_lost == 1
    pipeline.assert_equal("log")
    pipeline.assert_tidy()
    assert target.value("SELECT count(*) FROM told WHERE n = 2") == 1


@pytest.mark.long
def test_a_paused_importer_loses_the_ledger(pg_pipeline):
    prepare(pg_pipeline).import_()
    publish(pg_pipeline, 2)
    with pg_pipeline.target.session() as blocker:
        blocker.sql("BEGIN; LOCK log IN SHARE MODE")
        paused = pg_pipeline.start("import", "run", "--once")
        paused.wait_until(lambda: blocker.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
        paused.signal(signal.SIGSTOP)
    assert "fallen silent" in pg_pipeline.import_().stderr
    paused.signal(signal.SIGCONT)
    paused.wait()
    pg_pipeline.assert_equal()


def test_the_last_consumer_cleans_up(make_pipeline, make_database, target_cluster):
    pipeline = make_pipeline(settings={"consumers": [{"name": "eu"}, {"name": "us"}]})
    targets = {"eu": pipeline.target, "us": make_database(target_cluster)}

    def apply(name):
        pipeline.target = targets[name]
        pipeline.set(target={"name": name, "url": targets[name].url}).import_()
        pipeline.assert_equal()

    prepare(pipeline)
    apply("eu")
    publish(pipeline, 2)
    files = pipeline.store.data_files()
    apply("eu")
    assert pipeline.store.data_files() == files
    apply("us")
    pipeline.assert_tidy()


def test_messages_of_others_are_left_and_harm_nothing(make_pipeline):
    pipeline = prepare(make_pipeline(queue="standard"))
    own = json.loads(pipeline.queue.take()[-1])
    strangers = ["not JSON", "[]", json.dumps(own | {"pipeline": "../other"}),
                 json.dumps(own | {"format": 2}), json.dumps(own | {"batch": "1; DROP"})]
    for body in [*strangers, json.dumps(own)]:
        pipeline.queue.send(body)
    pipeline.import_()
    pipeline.assert_equal()
    assert pipeline.queue.count() == len(strangers)


def test_waiting_ends_with_an_export_that_finds_no_change(pg_pipeline):
    prepare(pg_pipeline).import_()
    pg_pipeline.import_("--wait", "200ms", status=1)
    importer = pg_pipeline.start("import", "run", "--once", "--wait", "1h")
    importer.wait_until(lambda: pg_pipeline.export() and not importer.running())
    importer.wait()
