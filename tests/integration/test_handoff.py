"""The store is the truth: damage in it stops the importer, and no message can mislead it."""

import json
import threading

import pytest

from support import proxy


def prepare(pipeline):
    """A keyless table, so that a batch applied twice shows."""
    pipeline.source.sql("CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL;"
                        "INSERT INTO log VALUES (0)")
    pipeline.sync()
    return pipeline


def publish(pipeline, *numbers):
    for number in numbers:
        pipeline.source.sql("INSERT INTO log VALUES (%s)", [number])
        pipeline.export()


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1:]


def drop_the_entries(data):
    return json.dumps(json.loads(data) | {"entries": []}).encode()


@pytest.mark.parametrize("ending, alter", [
    pytest.param(".zst", None, id="data-missing"),
    pytest.param(".zst", flip_a_bit, id="data-altered"),
    pytest.param(".zst", lambda data: data[:-3], id="data-cut"),
    pytest.param(".zst", lambda data: data + data, id="data-doubled"),
    pytest.param("manifest.json", None, id="manifest-missing"),
    pytest.param("manifest.json", drop_the_entries, id="manifest-emptied"),
    pytest.param("batch", flip_a_bit, id="batch-altered"),
    pytest.param("batch", lambda data: b"", id="batch-emptied"),
])
def test_damage_stops_the_importer_until_it_is_undone(pipeline, ending, alter):
    publish(prepare(pipeline), 1)
    store = pipeline.store
    key = store.batch_keys()[-1] if ending == "batch" else next(
        key for key in store.keys("data/") if key.endswith(ending))
    original = store.read(key)
    if alter:
        store.write(key, alter(original))
    else:
        store.delete(key)
    before = store.keys("data/")

    message = pipeline.import_(status=3).stderr
    assert key in message or (ending == "batch" and f"batch {int(key[8:28])}" in message)
    assert "recover" in message
    assert pipeline.target.contents("log") == [("0",)]
    assert store.keys("data/") == before

    store.write(key, original)
    pipeline.import_()
    pipeline.assert_equal()


def test_a_file_swapped_for_another_valid_one(pipeline):
    publish(prepare(pipeline), 1, 2)
    first, second = pipeline.store.data_files()
    pipeline.store.write(first, pipeline.store.read(second))
    assert first in pipeline.import_(status=3).stderr
    assert pipeline.target.contents("log") == [("0",)]


def test_a_gap_is_never_skipped(pipeline):
    publish(prepare(pipeline), 1, 2)
    missing = pipeline.store.batch_keys()[-2]
    pipeline.store.delete(missing)
    for importer in pipeline.import_(status=3), pipeline.start_importer().wait(status=3):
        assert str(int(missing[8:28])) in importer.stderr and "recover" in importer.stderr
    assert pipeline.target.contents("log") == [("0",)]


def test_a_store_that_starts_anew_never_looks_idle(pg_pipeline):
    publish(prepare(pg_pipeline), 1, 2)
    pg_pipeline.import_()
    importer = pg_pipeline.start_importer()
    for key in pg_pipeline.store.batch_keys() + ["checkpoint.json"]:
        pg_pipeline.store.delete(key)
    pg_pipeline.exporter("teardown", "--yes")
    pg_pipeline.export()
    assert "recover" in importer.wait(status=3).stderr
    assert pg_pipeline.store.data_files()


def test_an_empty_target_cannot_join_in_the_middle(pg_pipeline, make_database, target_cluster):
    publish(prepare(pg_pipeline), 1)
    pg_pipeline.import_()
    publish(pg_pipeline, 2)
    other = make_database(target_cluster)
    pg_pipeline.set(target={"url": other.url}).import_(status=3)
    assert not other.has_table("log")


def settle(pipeline):
    pipeline.start_importer()
    pipeline.wait_equal()
    pipeline.wait_until(lambda: not pipeline.leftovers(), lambda: f"no {pipeline.leftovers()}")
    pipeline.stop_daemons()
    pipeline.assert_equal()


@pytest.mark.parametrize("queue, disturb", [
    pytest.param("standard", lambda bodies: bodies[::-1] * 3, id="reordered-and-duplicated"),
    pytest.param("fifo", lambda bodies: bodies[::-1] * 3, id="fifo-reordered-and-duplicated"),
    pytest.param("fifo", lambda bodies: bodies[:1], id="fifo-last-lost"),
    pytest.param("standard", lambda bodies: bodies[-1:], id="first-lost"),
    pytest.param("standard", lambda bodies: [], id="all-lost"),
])
def test_disturbed_messages(make_pipeline, queue, disturb):
    pipeline = prepare(make_pipeline(queue=queue))
    publish(pipeline, 1, 2, 3)
    bodies = pipeline.queue.take()
    assert len(bodies) >= 3
    for body in disturb(bodies):
        pipeline.queue.send(body)
    settle(pipeline)


def test_a_message_for_a_batch_applied_long_ago(make_pipeline):
    pipeline = prepare(make_pipeline(queue="standard"))
    publish(pipeline, 1, 2)
    bodies = pipeline.queue.take()
    pipeline.import_()
    for body in bodies:
        pipeline.queue.send(body)
    settle(pipeline)


def test_once_leaves_no_message(make_pipeline):
    pipeline = prepare(make_pipeline(queue="standard"))
    publish(pipeline, 1, 2)
    pipeline.import_()
    pipeline.assert_equal()
    pipeline.assert_tidy()


def test_the_exporter_works_in_the_promised_order(make_pipeline):
    pipeline = prepare(make_pipeline(queue="standard", proxy=True))
    pipeline.source.sql("INSERT INTO log VALUES (1)")
    written = pipeline.source.value("SELECT pg_current_wal_lsn()::text")
    watcher, confirmed = pipeline.proxy["export"], []
    watcher.clear()
    watcher.on(proxy.call(after=lambda _: confirmed.append(
        pipeline.slot_value(f"confirmed_flush_lsn >= '{written}'"))), "SQS SendMessage")
    pipeline.export()

    steps = [r"PUT .*\.zst", "PUT .*/manifest.json", "PUT .*/batches/", "SQS SendMessage"]
    places = [watcher.requests.index(watcher.seen(step)[0]) for step in steps]
    assert places == sorted(places)
    assert watcher.seen("PUT .*/batches/")[0].headers["If-None-Match"] == "*"
    assert confirmed == [False]
    assert pipeline.slot_value(f"confirmed_flush_lsn >= '{written}'")


def test_a_batch_with_no_message_yet_is_applied_once(make_pipeline, cleanup):
    pipeline = prepare(make_pipeline(queue="standard", proxy=True))
    release = threading.Event()
    cleanup.callback(release.set)
    held = pipeline.proxy["export"].on(proxy.stall(release), "SQS SendMessage")
    pipeline.source.sql("INSERT INTO log VALUES (1)")
    exporter = pipeline.start("export", "run", "--once")
    exporter.wait_until(lambda: held.hits)
    pipeline.import_()
    release.set()
    exporter.wait()
    settle(pipeline)
