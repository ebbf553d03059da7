"""Upsets of processes, connections and servers, around two exporters and two importers."""

import collections
import random
import signal
import time
from collections.abc import Callable

import psycopg

from support import pgbench
from support.pgbench import Pgbench
from support.pipeline import Pipeline
from support.process import Process
from support.proxy import TcpProxy

TRANSACTIONS_A_SECOND = 25


class Storm:
    """Every wait looks at the target, and fails on a dead daemon or on sums that disagree."""

    def __init__(self, seed: int, pipeline: Pipeline, links: dict[str, TcpProxy]) -> None:
        self.pipeline, self.links = pipeline, links
        self.random = random.Random(seed)
        self.upsets: collections.Counter[str] = collections.Counter()
        self.looks, self.transactions = 0, -1
        self.bench = Pgbench(pipeline.source)
        self.daemons: dict[str, list[Process]] = {}

    def start(self) -> None:
        self.bench.live(TRANSACTIONS_A_SECOND)
        self.daemons = {side: [self.pipeline.start_daemon(side) for _ in range(2)]
                        for side in ("export", "import")}

    def kinds(self) -> list[Callable[[], None]]:
        """The upsets other than kills."""
        kinds = [self.pause_the_exporters, self.lose_a_commits_reply, self.cut_the_connections,
                 self.restart_the_source, self.resync, self.resync]
        if not self.pipeline.target.is_redshift:
            kinds += [self.pause_the_ledgers_holder, self.restart_the_target]
        return kinds

    def suffer(self, upsets: list[Callable[[], None]]) -> None:
        for upset in self.random.sample(upsets, len(upsets)):
            self.watch(self.random.uniform(0, 0.7))
            upset()
            for proxy in self.pipeline.proxy.values():
                proxy.requests.clear()

    def look(self) -> int:
        target = self.pipeline.target
        try:
            if not target.is_redshift:
                target.sql("SET lock_timeout = '200ms'")  # a paused importer may hold a table
            seen = pgbench.sums(target)
        except psycopg.errors.LockNotAvailable:
            seen = None
        if seen is not None:
            assert seen >= self.transactions, f"went back from {self.transactions} to {seen}"
            self.looks, self.transactions = self.looks + 1, seen
        return self.transactions

    def watch(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.pipeline.wait_until(lambda: self.look() is not None and time.monotonic() >= end)

    def catch_up(self) -> None:
        goal = self.pipeline.source.value("SELECT count(*) FROM pgbench_history")
        self.pipeline.wait_until(lambda: self.look() > goal, f"transaction {goal} to arrive", 240)

    def _replace(self, side: str, daemon: Process) -> None:
        daemon.signal(signal.SIGKILL)
        daemon.wait(-signal.SIGKILL)
        self.daemons[side].remove(daemon)
        self.daemons[side].append(self.pipeline.start_daemon(side))
        self.upsets["kill"] += 1

    def kill(self) -> None:
        side = self.random.choice(list(self.daemons))
        for daemon in self.random.sample(self.daemons[side], self.random.randint(1, 2)):
            self._replace(side, daemon)

    def _signal(self, side: str, number: int) -> None:
        for daemon in self.daemons[side]:
            daemon.signal(number)

    def _pause_while_streaming(self) -> bool:
        """Only then does the source time out its silent leader."""
        self._signal("export", signal.SIGSTOP)
        time.sleep(0.2)
        streaming = self.pipeline.source.rows(
            "SELECT 1 FROM pg_stat_replication WHERE state IN ('catchup', 'streaming')")
        if not streaming:
            self._signal("export", signal.SIGCONT)
            self.watch(0.3)
        return bool(streaming)

    def _wake(self, side: str, twin: Process) -> None:
        self._signal(side, signal.SIGCONT)
        self.watch(0.5)
        twin.wait_for_log("is starting")
        twin.stop()

    def pause_the_exporters(self) -> None:
        """They wake once a third has published batches, and those have been applied."""
        self.pipeline.wait_until(self._pause_while_streaming)
        twin = self.pipeline.start_exporter()
        self.catch_up()
        self.catch_up()
        self._wake("export", twin)
        self.upsets["paused exporter"] += 1

    def pause_the_ledgers_holder(self, until_replaced: bool = False) -> None:
        with self.pipeline.target.session() as blocker:
            blocker.sql("BEGIN; LOCK pgbench_history IN SHARE MODE")
            self.pipeline.wait_until(lambda: blocker.rows(
                "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'relation'"))
            self._signal("import", signal.SIGSTOP)
        twin = self.pipeline.start_importer()
        if until_replaced:
            self.catch_up()
        self.watch(1)
        self._wake("import", twin)
        self.upsets["paused importer"] += 1

    def lose_a_commits_reply(self) -> None:
        link = self.links["target"]
        before = link.replies_lost
        link.lose_reply_to(b"COMMIT")
        self.pipeline.wait_until(lambda: self.look() is not None and link.replies_lost > before)
        self.upsets["lost reply to COMMIT"] += 1

    def cut_the_connections(self) -> None:
        self.random.choice(list(self.links.values())).cut()
        self.upsets["cut connections"] += 1

    def restart_the_source(self) -> None:
        self.bench.stop()
        self.pipeline.source.close()
        self.pipeline.source.cluster.restart(crash=self.random.random() < 0.5)
        self.bench.live(TRANSACTIONS_A_SECOND)
        self.upsets["source restart"] += 1

    def restart_the_target(self) -> None:
        self.pipeline.target.close()
        self.pipeline.target.cluster.restart(crash=self.random.random() < 0.5)
        self.upsets["target restart"] += 1

    def resync(self) -> None:
        """Unlike a daemon, the command gives up on a fault after a few seconds."""
        table = f"public.{self.random.choice(pgbench.TABLES)}"
        self.pipeline.wait_until(
            lambda: self.pipeline.exporter("resync", table, status=(0, 1)).status == 0)
        self.upsets["resync"] += 1
