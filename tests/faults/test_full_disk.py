"""A disk that fills up, under the store and under the target, and is then made room on."""

import subprocess
from pathlib import Path

import pytest

from support import pgbench
from support.pgbench import Pgbench
from support.process import Process


@pytest.fixture
def small_disk(tmp_path, cleanup):
    """A file system of 4 MB, reached through the process in whose namespace it is mounted."""
    point = tmp_path / "disk"
    point.mkdir()
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c",
               'mount -t tmpfs -o size=4m none "$0" && echo mounted >&2 && exec "$@"', point]
    if subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    holder = Process([*mounted, "sleep", "600"], tmp_path / "holder")
    cleanup.callback(holder.kill)
    holder.wait_for_log("mounted")
    return Path(f"/proc/{holder.pid}/root{point}")


def fill(path):
    with open(path, "ab", buffering=0) as ballast, pytest.raises(OSError, match="No space"):
        while True:
            ballast.write(bytes(4096))


def test_the_store_fills_up(pg_pipeline, small_disk):
    pipeline, ballast = pg_pipeline.set(store={"url": str(small_disk)}), small_disk / "ballast"
    with Pgbench(pipeline.source).live(rate=50):
        exporter, _ = pipeline.start_both()
        for _ in range(3):
            pgbench.watch(pipeline, states=2)
            complaints = exporter.stderr.count("No space left on device; trying again")
            pipeline.wait_until(lambda: fill(ballast) or complaints < exporter.stderr.count(
                "No space left on device; trying again"))
            ballast.unlink()
    pipeline.wait_equal()
    pipeline.stop_daemons()


def test_the_target_fills_up(pg_pipeline):
    """The server's own error, raised half-way through the transaction. It must park no table."""
    pipeline, target = pg_pipeline.set(target={"on_table_error": "park"}), pg_pipeline.target
    with Pgbench(pipeline.source).live(rate=50):
        _, importer = pipeline.start_both()
        pgbench.watch(pipeline, states=2)
        target.sql("""
            CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
                AS $$BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END$$;
            CREATE TRIGGER no_room BEFORE INSERT ON pgbench_history EXECUTE FUNCTION no_room();
            ALTER TABLE pgbench_history ENABLE ALWAYS TRIGGER no_room""")
        importer.wait_for_log("(?s)(No space left on device.*trying again.*){2}")
        pgbench.sums(target)
        target.sql("DROP TRIGGER no_room ON pgbench_history")
        pgbench.watch(pipeline, states=2)
    pipeline.wait_equal()
    pipeline.stop_daemons()
