"""kill -9 at each step of the hand-off, from the proxy that carries the step's request."""

import itertools
import signal
import threading

import pytest

from support import pgbench
from support.pgbench import Pgbench

STEPS = {
    "export": {"data": r"PUT .*/data/.*\.zst", "manifest": "PUT .*/manifest.json",
               "batch": "PUT .*/batches/", "message": "SQS SendMessage"},
    "import": {"receipt": "SQS ReceiveMessage", "batch": "GET [^?]*/batches/",
               "manifest": "GET .*/manifest.json", "data": r"GET .*/data/.*\.zst",
               "tidying": r"^DELETE |\?delete", "message": "SQS DeleteMessage"},
}
POINTS = [pytest.param(side, pattern, id=f"{side}-{name}")
          for side, steps in STEPS.items() for name, pattern in steps.items()]


def run_until_killed(pipeline, side, pattern, delivered, nth=1, once=True):
    """Whether the program got as far as that request."""
    started = threading.Event()

    def kill(request):
        if delivered:
            request.forward()
        started.wait()
        victim.signal(signal.SIGKILL)

    pipeline.proxy[side].on(kill, pattern, nth)
    victim = pipeline.start(side, "run", *["--once"] * once)
    started.set()
    victim.wait(status=(0, -signal.SIGKILL))
    pipeline.proxy[side].clear()
    return victim.status != 0


def assert_recovers(pipeline, bench):
    pgbench.sums(pipeline.target)
    bench.run(5)
    pipeline.sync()
    pipeline.assert_equal()
    if pipeline.store.keys("data/"):
        # A folder is swept only once no later batch can have files in it.
        bench.run(1)
        pipeline.sync()
    assert pipeline.store.keys("data/") == []


@pytest.mark.parametrize("delivered", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("side, pattern", POINTS)
def test_kill_at_a_named_step(make_pipeline, side, pattern, delivered):
    """Once in the first copy and once in the stream."""
    pipeline = make_pipeline(queue="standard", proxy=True)
    bench = Pgbench(pipeline.source, accounts=100)
    for _ in range(2):
        bench.run(10)
        if side == "import":
            pipeline.export()
        assert run_until_killed(pipeline, side, pattern, delivered, once=side == "export")
        assert_recovers(pipeline, bench)


@pytest.mark.long
@pytest.mark.parametrize("delivered", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("side", ["export", "import"])
def test_kill_at_every_request(make_pipeline, target, side, delivered):
    pipeline = make_pipeline(target, queue="standard", proxy=True)
    bench = Pgbench(pipeline.source, accounts=100)
    pipeline.sync()
    for nth in itertools.count(1):
        bench.run(5)
        if side == "import":
            pipeline.export()
        killed = run_until_killed(pipeline, side, "", delivered, nth)
        assert_recovers(pipeline, bench)
        if not killed:
            break
    assert nth > 5


def test_kill_the_importer_after_its_commit(make_pipeline, target):
    pipeline = make_pipeline(target, proxy=True)
    bench = Pgbench(pipeline.source, accounts=100)
    pipeline.sync()
    bench.run(10)
    pipeline.export()
    for nth in itertools.count(1):
        assert run_until_killed(pipeline, "import", STEPS["import"]["tidying"], False, nth)
        if not pipeline.differences():
            break
    assert_recovers(pipeline, bench)


def test_kill_the_importer_inside_its_transaction(pg_pipeline):
    bench = Pgbench(pg_pipeline.source, accounts=100)
    pg_pipeline.sync()
    bench.run(10)
    pg_pipeline.export()
    for table in pgbench.TABLES:
        with pg_pipeline.target.session() as blocker:
            blocker.sql(f"BEGIN; LOCK {table} IN SHARE MODE")
            importer = pg_pipeline.start("import", "run", "--once")
            importer.wait_until(lambda: blocker.rows(
                "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = %s::regclass", [table]))
            importer.kill()
        assert pgbench.sums(pg_pipeline.target) == 0
    assert_recovers(pg_pipeline, bench)


def test_kill_the_exporter_while_it_waits_for_its_slot(pg_pipeline):
    bench = Pgbench(pg_pipeline.source, accounts=100)
    with pg_pipeline.source.session() as writer:
        writer.sql("BEGIN; SELECT txid_current()")
        exporter = pg_pipeline.start("export", "run", "--once")
        exporter.wait_until(lambda: pg_pipeline.slot_value("slot_name"))
        exporter.kill()
    assert_recovers(pg_pipeline, bench)
