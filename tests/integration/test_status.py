"""`status`, and what a daemon tells systemd."""

import json
import socket

import pytest


@pytest.fixture
def pipeline(pg_pipeline):
    pg_pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    return pg_pipeline


def status(pipeline, *options, **expected):
    return json.loads(pipeline.exporter("status", "--json", *options, **expected).stdout)


def test_status_follows_a_pipeline_from_its_start_without_a_database(pipeline):
    assert status(pipeline)["exporter"]["state"] == "never run"
    assert "never run" in status(pipeline, "--max-lag", "1h", status=1)["problem"]

    pipeline.export()
    waiting = status(pipeline, "--max-lag", "1h")
    assert waiting["backlog"] == waiting["exporter"]["batch"] > 0
    assert "lag" in status(pipeline, "--max-lag", "1ms", status=1)["problem"]

    pipeline.import_()
    pipeline.set(source={"url": "host=/absent"}, target={"url": "host=/absent"})
    done = status(pipeline, "--max-lag", "1h")
    assert done["backlog"] == 0 and "problem" not in done
    for program in done["exporter"], done["importers"][0]:
        assert (program["state"], program["batch"]) == ("stopped", waiting["backlog"])
        assert program["position"] and program["rows"] == 1
        assert [(table["name"], table["state"]) for table in program["tables"]] == [
            ("public.t", "current")]
    for text in pipeline.exporter("status").stdout, pipeline.importer("status").stdout:
        assert "0 batches" in text and text.count("public.t  current") == 2


def test_status_shows_why_a_program_stopped(pipeline):
    pipeline.target.sql("CREATE TABLE t (id int); INSERT INTO t VALUES (7)")
    pipeline.export()
    pipeline.import_(status=3)
    importer = status(pipeline)["importers"][0]
    assert importer["state"] == "failed" and "existing" in importer["last_error"]["hint"]
    assert importer["last_error"]["message"] in pipeline.importer("status").stdout


def test_a_table_that_is_given_up_stops_counting_against_health(pipeline):
    def states(program):
        return {table["name"].removeprefix("public."): table["state"]
                for table in program["tables"]}

    pipeline.source.sql("CREATE TABLE dropped (id int PRIMARY KEY)")
    pipeline.sync()
    pipeline.source.sql("CREATE TABLE keyless (v text); CREATE TABLE brief (v text)")
    pipeline.export(status=(0, 2))
    assert states(status(pipeline)["exporter"])["keyless"] == "failed"
    pipeline.source.sql("DROP TABLE dropped, brief")
    pipeline.set(tables=[{"name": "public.*"}, {"name": "keyless", "skip": True}]).sync()
    report = status(pipeline)
    assert states(report["exporter"]) == {
        "t": "current", "dropped": "gone", "keyless": "gone", "brief": "gone"}
    assert states(report["importers"][0]) == {"t": "current", "dropped": "gone"}


def test_max_wal_sees_a_slot_grow_while_no_exporter_runs(pipeline):
    pipeline.export()
    status(pipeline, "--max-wal", "1GB")
    pipeline.source.sql("INSERT INTO t SELECT generate_series(2, 50000)")
    assert "WAL" in status(pipeline, "--max-wal", "4MB", status=1)["problem"]


def test_a_killed_program_shows_as_silent(pipeline):
    exporter = pipeline.start_exporter()
    pipeline.wait_until(lambda: status(pipeline)["exporter"]["state"] == "running")
    exporter.kill()
    report = json.loads(pipeline.store.read("status/export.json"))
    report["written"] = "2024-01-31T12:00:00Z"
    pipeline.store.write("status/export.json", json.dumps(report).encode())
    assert status(pipeline, "--max-lag", "30m", status=1)["exporter"]["state"] == "silent"


@pytest.mark.parametrize("side", ["export", "import"])
def test_a_daemon_tells_systemd_that_it_is_ready_alive_and_stopping(pipeline, side, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"redferry-{tmp_path.name[-8:]}-{pipeline.source.cluster.port}"
        systemd.bind("\0" + name)
        systemd.settimeout(60)

        def expect(message):
            while systemd.recv(100).decode() != message:
                pipeline.check_daemons()

        daemon = pipeline.start_daemon(
            side, "--log-format", "json", env={"NOTIFY_SOCKET": "@" + name,
                                               "WATCHDOG_USEC": "900000"})
        expect("READY=1")
        expect("WATCHDOG=1")
        daemon.stop()
        expect("STOPPING=1")
    assert all(json.loads(line)["message"] for line in daemon.stderr.splitlines())
