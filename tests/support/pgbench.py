"""pgbench's workload, in which four sums are equal after every transaction.

Its history table has no key, so a repeated change shows as an extra row.
"""

import itertools
import signal

import psycopg

from .postgres import binaries
from .process import Process

TABLES = [f"pgbench_{name}" for name in ("accounts", "tellers", "branches", "history")]
SCHEMA = """
CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int, filler char(88));
CREATE TABLE pgbench_tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp,
                              filler char(22));
ALTER TABLE pgbench_history REPLICA IDENTITY FULL;
INSERT INTO pgbench_branches SELECT n, 0 FROM generate_series(1, 4) n;
INSERT INTO pgbench_tellers SELECT n, 1, 0 FROM generate_series(1, 10) n;
INSERT INTO pgbench_accounts SELECT n, 1, 0, '' FROM generate_series(1, {accounts}) n;
"""
TRANSACTION = r"""
\set aid random(1, :accounts)
\set tid random(1, 10)
\set bid random(1, 4)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
INSERT INTO pgbench_history VALUES (:tid, :bid, :aid, :delta, now());
END;
"""
SUMS = """
SELECT (SELECT coalesce(sum(abalance), 0) FROM public.pgbench_accounts),
       (SELECT coalesce(sum(tbalance), 0) FROM public.pgbench_tellers),
       (SELECT coalesce(sum(bbalance), 0) FROM public.pgbench_branches),
       (SELECT coalesce(sum("delta"), 0) FROM public.pgbench_history),
       (SELECT count(*) FROM public.pgbench_history)
"""


class Pgbench:
    """Makes the tables. `with bench.live():` keeps transactions coming."""

    def __init__(self, database, accounts=2000):
        self.database, self.accounts = database, accounts
        self._prefix = database.cluster.folder / f"pgbench-{database.name}"
        self._script = self._prefix.with_suffix(".sql")
        self._script.write_text(TRANSACTION)
        self._runs = itertools.count()
        self._process = None
        database.sql(SCHEMA.format(accounts=accounts))

    def _start(self, *options):
        return Process([binaries() / "pgbench", "-n", "-f", self._script, "-D",
                        f"accounts={self.accounts}", *options, self.database.url],
                       f"{self._prefix}-{next(self._runs)}")

    def run(self, transactions):
        self._start("-t", transactions).wait()

    def live(self, rate=150):
        self._process = self._start("-c", 2, "-R", rate, "-T", 86400)
        return self

    def stop(self):
        """Fails if the workload had already ended: a write of the application's was refused."""
        alive = self._process.running()
        self._process.signal(signal.SIGKILL)
        self._process.wait(None)
        assert alive and "abort" not in self._process.stderr, self._process.describe()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def sums(database):
    """Asserts that the four sums agree. Returns the transactions seen, or None with no tables."""
    try:
        *totals, transactions = map(int, database.text_rows(SUMS)[0])
    except psycopg.errors.UndefinedTable:
        return None
    assert len(set(totals)) == 1, f"a state that the source never had: {totals}"
    return transactions


def watch(pipeline, states):
    """Looks at the target until it has shown this many different states, never going back."""
    seen = []

    def look():
        transactions = sums(pipeline.target)
        if transactions is not None and transactions not in seen[-1:]:
            assert transactions > max(seen, default=-1), f"went back: {seen} then {transactions}"
            seen.append(transactions)
        return len(seen) >= states
    pipeline.wait_until(look, lambda: f"{states} states of the target; saw {seen}")
