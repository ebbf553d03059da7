"""The servers that a benchmark runs on, and how a run is measured and checked."""

import contextlib
import dataclasses
import fnmatch
import itertools
import os
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

from support import compare
from support.database import quote
from support.handoff import Queue, S3Store
from support.pipeline import Pipeline
from support.postgres import Cluster, binaries
from support.process import Process, Programs, clean_environment
from support.proxy import TcpProxy
from support.services import Minio, Moto

OURS = "redferry"
SHARE = "the database's own share"
HOURS = 4 * 3600
SETTINGS = {"fsync": None, "full_page_writes": None, "shared_buffers": "1GB",
            "max_wal_size": "30GB", "checkpoint_timeout": "1d", "max_locks_per_transaction": 1024,
            "wal_retrieve_retry_interval": "10ms"}


@dataclasses.dataclass
class Run:
    seconds: float = 0
    cpu_seconds: float = 0
    machine_cpu_seconds: float = 0
    peak_memory: int = 0
    parts: dict = dataclasses.field(default_factory=dict)

    def add(self, name, process):
        self.cpu_seconds += process.cpu_seconds
        self.peak_memory = max(self.peak_memory, process.peak_memory)
        self.parts[name] = {"cpu_seconds": process.cpu_seconds, "peak_memory": process.peak_memory}


@dataclasses.dataclass
class Contender:
    name: str
    measure: object
    goal: float | None = None
    runs: list = dataclasses.field(default_factory=list)


def machine_cpu_seconds():
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK")


def poll(condition):
    deadline = time.monotonic() + HOURS
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def checksum(database, table, columns, where="true"):
    row = f"ROW({', '.join(map(quote, columns))})::text"
    return database.rows(f"SELECT count(*), sum(hashtextextended({row}, 0))"
                         f" FROM {quote(*table)} WHERE {where}")


def assert_same(source, target, target_where="true"):
    for table in compare.source_tables(source):
        columns = compare.source_layout(source, table)[1]
        expected = checksum(source, table, columns)
        actual = checksum(target, table, columns, target_where)
        assert expected == actual, f"{table} differs: {expected} in the source, {actual} copied"


class Lab:
    def __init__(self, options):
        self.options = options
        self.folder = Path(tempfile.mkdtemp(prefix="redferry-bench-"))
        self._numbers = itertools.count(1)
        self._servers = contextlib.ExitStack()
        self.source_cluster, self.target_cluster, self.s3, self.sqs = (
            self._servers.enter_context(contextlib.closing(start()))
            for start in (lambda: Cluster(**SETTINGS), lambda: Cluster(**SETTINGS), Minio, Moto))
        self._ports = {}
        self.programs = Programs(self.folder)

    def close(self):
        with self._servers:
            self.programs.close()
        if self.options.keep:
            print(f"The logs are in {self.folder}", file=sys.stderr)
        else:
            shutil.rmtree(self.folder)

    @contextlib.contextmanager
    def job(self, name):
        self._job = name
        with self.scope():
            yield

    @contextlib.contextmanager
    def scope(self):
        """What is made inside is dropped at the end, once the programs have stopped."""
        outer = getattr(self, "cleanup", None)
        with contextlib.ExitStack() as self.cleanup:
            try:
                yield
            finally:
                self.programs.close()
                self.cleanup = outer

    def scaled(self, count):
        return max(1, round(count * self.options.scale))

    def name(self):
        return f"bench{next(self._numbers)}"

    def database(self, cluster):
        database = cluster.create_database()
        self.cleanup.callback(cluster.drop_database, database)
        return database

    def source(self):
        database = self.database(self.source_cluster)
        database.sql("SELECT setseed(%s)", [1 / (abs(self.options.seed) + 1)])
        return database

    def target(self):
        return self.database(self.target_cluster)

    def port(self, server):
        """The port that contenders use: the server's own, or that of a delaying proxy."""
        if self.options.delay and server.port not in self._ports:
            proxy = TcpProxy(server.port, self.options.delay / 1000)
            self._servers.callback(proxy.close)
            self._ports[server.port] = proxy.port
        return self._ports.get(server.port, server.port)

    def url(self, database):
        return database.url_with(port=self.port(database.cluster))

    def endpoint(self, service):
        return f"http://127.0.0.1:{self.port(service)}"

    def pipeline(self, source, **settings):
        name = self.name()
        store = S3Store(self.s3, "bench", name)
        self.cleanup.callback(lambda: [store.delete(key) for key in store.keys()])
        self.cleanup.callback(self._release_source, source, f"redferry_{name}")
        pipeline = Pipeline(self.programs, name, source, self.target(), store,
                            Queue(self.sqs, name))
        return pipeline.set(
            batch=None, source={"url": self.url(source)}, target={"url": self.url(pipeline.target)},
            store={"endpoint": self.endpoint(self.s3)}, queue={"endpoint": self.endpoint(self.sqs)},
        ).set(**settings)

    def _release_source(self, source, name):
        """So that later runs meet neither the slot nor the publication."""
        slot = f"FROM pg_replication_slots WHERE slot_name = '{name}'"
        poll(lambda: not source.value(f"SELECT active {slot}"))
        source.sql(f"SELECT pg_drop_replication_slot(slot_name) {slot}")
        source.sql(f"DROP PUBLICATION IF EXISTS {name}")

    def start(self, pipeline, side, *arguments):
        """Starts one of our programs in a timed run."""
        under = shlex.split(self.options.under.replace("{side}", side))
        return pipeline.start(side, *arguments, under=under)

    def shell(self, script, run=None):
        """Runs a bash script with PostgreSQL's programs on PATH."""
        prefix = self.folder / self.name()
        env = clean_environment() | {"PATH": f"{binaries()}:{os.environ['PATH']}",
                                     "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        process = Process(["/usr/bin/time", "-f", "%M", "-o", f"{prefix}.peak", "bash", "-ec",
                           f"set -o pipefail; {script}"], prefix, env, cwd=self.folder)
        self.cleanup.callback(process.kill)
        process.wait(timeout=HOURS)
        process.peak_memory = int(Path(f"{prefix}.peak").read_text()) * 1024
        if run:
            run.add("peer", process)

    @contextlib.contextmanager
    def timed(self):
        for cluster in self.source_cluster, self.target_cluster:
            cluster.admin.sql("CHECKPOINT")
        os.sync()
        run, busy, began = Run(), machine_cpu_seconds(), time.monotonic()
        yield run
        run.seconds = time.monotonic() - began
        run.machine_cpu_seconds = machine_cpu_seconds() - busy

    def time_shell(self, script):
        with self.timed() as run:
            self.shell(script, run)
        return run

    def time_in_turn(self, pipeline, *commands):
        """Each command is a side followed by its arguments."""
        with self.timed() as run:
            for side, *arguments in commands:
                began = time.monotonic()
                name = f"{side} {arguments[0]}"
                run.add(name, self.start(pipeline, side, *arguments).wait(timeout=HOURS))
                run.parts[name]["seconds"] = time.monotonic() - began
        return run

    def time_together(self, pipeline, arrived):
        """From the start of both programs until the target shows the last of the data."""
        with self.timed() as run:
            importer = self.start(pipeline, "import", "run")
            exporter = self.start(pipeline, "export", "run", "--once")

            def finished():
                assert importer.running(), importer.describe()
                assert exporter.running() or exporter.status == 0, exporter.describe()
                return arrived()
            poll(finished)
        run.add("export run", exporter.wait(timeout=HOURS))
        run.add("import run", importer.stop(status=None if self.options.under else 0))
        return run

    def wants(self, name):
        return name == OURS or fnmatch.fnmatch(name, self.options.peers)

    def alternate(self, *contenders):
        """Calls each contender's measure(round) in turn, in the opposite order every other time."""
        chosen = [contender for contender in contenders if self.wants(contender.name)]
        for number in range(self.options.rounds):
            for contender in chosen[::-1 if number % 2 else 1]:
                with self.scope():
                    contender.runs.append(run := contender.measure(number))
                print(f"{self._job}: {contender.name}: {run.seconds:.2f} s",
                      *(f"[{name}: {part['cpu_seconds']:.2f} s CPU,"
                        f" {part['peak_memory'] >> 20} MB]" for name, part in run.parts.items()),
                      file=sys.stderr, flush=True)
        return chosen
