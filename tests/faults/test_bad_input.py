"""Stored objects that are well-formed but wrong, or too large: refused, with nothing touched."""

import hashlib
import json
import os

import pytest

MEMORY = 256 << 20
NEWER = b'{"format":2}'


def sealed(batch):
    text = json.dumps(batch, separators=(",", ":"))
    return f'{{"sha256":"{hashlib.sha256(text.encode()).hexdigest()}","batch":{text}}}\n'.encode()


@pytest.fixture
def pending(pg_pipeline):
    """A pipeline with one batch that waits."""
    pg_pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY)")
    pg_pipeline.sync()
    pg_pipeline.source.sql("INSERT INTO t VALUES (1)")
    pg_pipeline.export()
    return pg_pipeline


def test_a_forged_batch_reads_runs_and_deletes_nothing(pending):
    store, target = pending.store, pending.target
    key = store.batch_keys()[-1]
    original, [file], before = store.read(key), store.data_files(), store.keys("data/")
    outsider = store.folder.parent / "outside.csv.zst"
    outsider.write_bytes(store.read(file))
    target.sql("CREATE TABLE bystander (n int)")
    ledger = target.contents("redferry.ledger")

    def step(batch):
        return batch["steps"][0]

    def shape(batch):
        return batch["shapes"][0]

    def column(batch):
        return shape(batch)["columns"][0]

    def first_file(batch):
        return step(batch)["files"][0]

    for part, change, words in [
        (first_file, {"key": "data/../../outside.csv.zst"}, "outside the pipeline"),
        (first_file, {"key": str(outsider)}, "outside the pipeline"),
        (step, {"manifest": "../outside.csv.zst"}, "outside the pipeline"),
        (column, {"type": "int); DROP TABLE bystander; --"}, "unknown type"),
        (shape, {"schema": "redferry", "name": "ledger"}, "reserved"),
        (shape, {"schema": "pg_catalog", "name": "pg_class"}, "reserved"),
        (first_file, {"raw_bytes": 1}, "expands to more"),
        (first_file, {"bytes": 1 << 50}, "recover --yes"),
        (lambda batch: batch, {"format": 2}, "Upgrade redferry"),
    ]:
        batch = json.loads(original)["batch"]
        part(batch).update(change)
        store.write(key, sealed(batch))
        refusal = pending.import_(status=2 if words == "reserved" else 3)
        assert words in refusal.stderr and refusal.peak_memory < MEMORY
        assert store.keys("data/") == before and outsider.exists()
        assert target.contents("redferry.ledger") == ledger and target.has_table("bystander")

    store.write(key, original)
    pending.import_()
    pending.assert_equal()


def test_huge_objects_are_refused_unread(pending):
    store = pending.store
    manifest = next(key for key in store.keys("data/") if key.endswith("manifest.json"))
    for key, run, remedy in [(store.batch_keys()[-1], pending.import_, "recover --yes"),
                             (store.batch_keys()[-1], pending.export, "recover --yes"),
                             (manifest, pending.import_, "recover --yes"),
                             (store.data_files()[0], pending.import_, "recover --yes"),
                             ("checkpoint.json", pending.export, "Delete it")]:
        original = store.read(key)
        os.truncate(store.folder / key, 1 << 40)
        refusal = run(status=3)
        assert key in refusal.stderr and remedy in refusal.stderr and refusal.peak_memory < MEMORY
        store.write(key, original)
    pending.sync()
    pending.assert_equal()


def test_an_altered_checkpoint_skips_no_change(pending):
    pending.source.sql("INSERT INTO t VALUES (2)")
    pending.store.write("checkpoint.json", json.dumps(
        json.loads(pending.store.read("checkpoint.json")) | {
            "batch": pending.store.batches()[-1]["number"],
            "position": pending.source.value("SELECT pg_current_wal_lsn()::text")}).encode())
    assert "damaged" in pending.export().stderr
    pending.import_()
    pending.assert_equal()


def test_a_newer_checkpoint_is_refused(pending):
    pending.store.write("checkpoint.json", NEWER)
    assert "Upgrade redferry" in pending.export(status=3).stderr
    assert pending.store.read("checkpoint.json") == NEWER
