"""The jobs that have a goal: a ratio of the peer's time to ours."""

import functools
import statistics
import threading
import time

import psycopg

from support import pgbench

from . import workloads
from .lab import HOURS, OURS, SHARE, Contender, Run, assert_same, poll

EXPORT = "export", "run", "--once"
IMPORT = "import", "run", "--once"
PSQL = "psql -Xq -v ON_ERROR_STOP=1"


def sync(pipeline):
    pipeline.export(timeout=HOURS)
    pipeline.import_(timeout=HOURS)
    return pipeline


def has_rows(database, table):
    try:
        return database.value(f"SELECT true FROM {table} LIMIT 1")
    except psycopg.errors.UndefinedTable:
        return False


def halves(source, table):
    """Two COPY statements that share the table's pages."""
    middle = source.value("SELECT relpages / 2 FROM pg_class WHERE relname = %s", [table])
    return [f"COPY (SELECT * FROM {table} WHERE ctid {side} '({middle},0)') TO STDOUT (FORMAT csv)"
            for side in ("<", ">=")]


def in_parallel(first, second):
    return f"{first} & {second}; wait $!"


def export(lab, table, gzip_goal):
    source = lab.source()
    getattr(workloads, table)(lab, source)

    def ours(_):
        pipeline = lab.pipeline(source)
        run = lab.time_in_turn(pipeline, EXPORT)
        pipeline.import_(timeout=HOURS)
        assert_same(source, pipeline.target)
        return run

    def script(compressor, _):
        url = lab.s3.client_for("s3", lab.endpoint(lab.s3)).generate_presigned_url(
            "put_object", {"Bucket": lab.s3.bucket, "Key": "peer"}, HOURS)
        return lab.time_shell(
            f"{PSQL} {lab.url(source)} -c 'COPY {table} TO STDOUT (FORMAT csv)'"
            f" | {compressor} > peer; curl -fsS -T peer '{url}'")

    def share(_):
        return lab.time_shell(in_parallel(*(f'{PSQL} {lab.url(source)} -c "{half}" >/dev/null'
                                            for half in halves(source, table))))

    return lab.alternate(
        Contender(OURS, ours),
        Contender("psql, gzip, upload", functools.partial(script, "gzip"), gzip_goal),
        Contender("psql, zstd -1, upload", functools.partial(script, "zstd -1"), 1.2),
        Contender(SHARE, share))


def copy(lab, table):
    source = lab.source()
    getattr(workloads, table)(lab, source)

    def ours(_):
        pipeline = lab.pipeline(source)
        run = lab.time_together(pipeline, lambda: has_rows(pipeline.target, table))
        assert_same(source, pipeline.target)
        return run

    def peer(command, _):
        target = lab.target()
        run = lab.time_shell(command.format(lab.url(source), lab.url(target), lab.name()))
        assert_same(source, target)
        return run

    def share(_):
        target = lab.target()
        lab.shell(f"pg_dump --section=pre-data {source.url} | {PSQL} {target.url};"
                  f"pg_dump --section=post-data {source.url} > key.sql;" + ";".join(
                      f'{PSQL} {source.url} -c "{half}" > half{number}'
                      for number, half in enumerate(halves(source, table))))
        load = f"{PSQL} {lab.url(target)} -c 'COPY {table} FROM STDIN (FORMAT csv)' < half"
        return lab.time_shell(in_parallel(f"{load}0", f"{load}1")
                              + f"; {PSQL} {lab.url(target)} -f key.sql")

    pgcopydb = "pgcopydb clone --source {} --target {} --dir $PWD/{}"
    pgloader = "pgloader --with 'prefetch rows = 10000' {} {}"
    return lab.alternate(
        Contender(OURS, ours),
        Contender("pgcopydb clone", functools.partial(peer, pgcopydb), 1),
        Contender("pgloader", functools.partial(peer, pgloader), 3),
        Contender(SHARE, share))


class Backlog:
    """One run of changes, read by a slot of its own for each contender and round."""

    def __init__(self, lab, name):
        self.lab, self.workload, self.source = lab, workloads.BACKLOGS[name], lab.source()
        self.workload.make_tables(lab, self.source)
        self.source.sql("CREATE TABLE finish (id int PRIMARY KEY)")
        tables = ", ".join([*self.workload.keys, "finish"])
        self.source.sql(f"CREATE PUBLICATION peer FOR TABLE {tables}")

    def for_each_round(self, contender, make):
        return [make() for _ in range(self.lab.options.rounds * self.lab.wants(contender))]

    def pipeline(self):
        return sync(self.lab.pipeline(self.source))

    def slot(self):
        return self.source.value(
            "SELECT slot_name FROM pg_create_logical_replication_slot(%s, 'pgoutput')",
            [self.lab.name()])

    def clone(self):
        target = self.lab.target()
        self.lab.shell(f"pg_dump --no-publications {self.source.url} | {PSQL} {target.url}")
        workloads.settle(target)
        return target

    def subscriber(self):
        target = self.clone()
        target.sql(f"CREATE SUBSCRIPTION peer CONNECTION '{self.lab.url(self.source)}'"
                   " PUBLICATION peer WITH (enabled = false, copy_data = false,"
                   f" create_slot = false, slot_name = {self.slot()})")
        self.lab.cleanup.callback(target.sql, "DROP SUBSCRIPTION IF EXISTS peer")
        return target

    def write(self):
        self.first_xid = self.source.value("SELECT txid_current()")
        self.workload.make_changes(self.lab, self.source)
        self.source.sql("INSERT INTO finish VALUES (1)")
        self.end = self.source.value("SELECT pg_current_wal_lsn()::text")


def capture(lab, name, goal):
    backlog = Backlog(lab, name)
    pipelines = backlog.for_each_round(OURS, backlog.pipeline)
    slots = backlog.for_each_round("pg_recvlogical", backlog.slot)
    peeked, url = backlog.slot(), lab.url(backlog.source)
    backlog.write()

    def ours(number):
        run = lab.time_in_turn(pipelines[number], EXPORT)
        pipelines[number].import_(timeout=HOURS)
        assert_same(backlog.source, pipelines[number].target)
        return run

    def recvlogical(number):
        return lab.time_shell(
            f"pg_recvlogical -d {url} -S {slots[number]} --start --no-loop -E {backlog.end}"
            " -o proto_version=1 -o publication_names=peer -F 0 -f /dev/null")

    def share(_):
        return lab.time_shell(
            f"""{PSQL} {url} -c "COPY (SELECT data FROM pg_logical_slot_peek_binary_changes(
                '{peeked}', '{backlog.end}', NULL, 'proto_version', '1', 'publication_names',
                'peer')) TO STDOUT (FORMAT binary)" >/dev/null""")

    return lab.alternate(Contender(OURS, ours), Contender("pg_recvlogical", recvlogical, goal),
                         Contender(SHARE, share))


def set_based_script(lab, backlog, target):
    """Writes the net changes to files, and returns the SQL that applies them."""
    lines = ["BEGIN;"]
    for table, key in backlog.workload.keys.items():
        changed = f"SELECT * FROM {table} WHERE xmin::text::bigint > {backlog.first_xid}"
        lab.shell(f'{PSQL} {backlog.source.url} -c "COPY ({changed}) TO STDOUT" > {table}.rows')
        if key:
            stayed = backlog.source.rows(f"SELECT {key} FROM {table} EXCEPT"
                                         f" SELECT {key} FROM ({changed}) changed")
            gone = set(target.rows(f"SELECT {key} FROM {table}")) - set(stayed)
            (lab.folder / f"{table}.keys").write_text("".join(f"{n}\n" for n, in sorted(gone)))
            lines += [f"CREATE TEMP TABLE gone AS SELECT {key} FROM {table} LIMIT 0;",
                      f"\\copy gone FROM {table}.keys", "ANALYZE gone;",
                      f"DELETE FROM {table} t USING gone WHERE t.{key} = gone.{key};",
                      "DROP TABLE gone;"]
        lines.append(f"\\copy {table} FROM {table}.rows")
    return "\n".join([*lines, "INSERT INTO finish VALUES (1);", "COMMIT;"])


def cdc(lab, name, goal):
    backlog = Backlog(lab, name)
    pipelines = backlog.for_each_round(OURS, backlog.pipeline)
    subscribers = backlog.for_each_round("native subscription", backlog.subscriber)
    clones = backlog.for_each_round(SHARE, backlog.clone)
    for pipeline in pipelines:
        workloads.settle(pipeline.target)
    backlog.write()
    if clones:
        (lab.folder / "apply.sql").write_text(set_based_script(lab, backlog, clones[0]))

    def ours(number):
        target = pipelines[number].target
        run = lab.time_together(pipelines[number], lambda: has_rows(target, "finish"))
        assert_same(backlog.source, target)
        return run

    def subscription(number):
        target = subscribers[number]
        with lab.timed() as run:
            target.sql("ALTER SUBSCRIPTION peer ENABLE")
            poll(lambda: has_rows(target, "finish"))
        target.sql("DROP SUBSCRIPTION peer")
        assert_same(backlog.source, target)
        return run

    def share(number):
        run = lab.time_shell(f"{PSQL} {lab.url(clones[number])} -f apply.sql")
        assert_same(backlog.source, clones[number])
        return run

    return lab.alternate(Contender(OURS, ours),
                         Contender("native subscription", subscription, goal),
                         Contender(SHARE, share))


def beat_lags(pipeline, seconds):
    """Commits a numbered row every 20 ms, and notes when the target first shows each."""
    committed, lags = [], []

    def beat():
        with pipeline.source.session() as session:
            for number in range(round(seconds / 0.02)):
                committed.append(time.monotonic())
                session.sql("INSERT INTO beats VALUES (%s)", [number])
                time.sleep(0.02)

    def all_seen():
        pipeline.check_daemons()
        beating = writer.is_alive()
        arrived = pipeline.target.value("SELECT coalesce(max(id) + 1, 0) FROM beats")
        lags.extend(time.monotonic() - moment for moment in committed[len(lags):arrived])
        return not beating and len(lags) == len(committed)
    writer = threading.Thread(target=beat, daemon=True)
    writer.start()
    poll(all_seen)
    return lags


def lag(lab):
    """The time shown is the 99th percentile of the lag, at 1,000 transactions a second."""
    def ours(_):
        source = lab.source()
        bench = pgbench.Pgbench(source, accounts=lab.scaled(1_000_000))
        source.sql("CREATE TABLE beats (id int PRIMARY KEY)")
        source.sql(f"ALTER DATABASE {source.name} SET synchronous_commit = off")
        pipeline = sync(lab.pipeline(source, batch={"interval": "1s"}))
        daemons = pipeline.start_both()
        with lab.timed() as run, bench.live(rate=1000):
            lags = beat_lags(pipeline, seconds=max(3, lab.scaled(30)))
        run.parts["workload"] = {"cpu_seconds": 0, "peak_memory": 0, "transactions_per_second":
                                 pgbench.sums(source) / run.seconds}
        run.seconds = statistics.quantiles(lags, n=100, method="inclusive")[-1]
        for side, daemon in zip(("export run", "import run"), daemons):
            run.add(side, daemon.stop())
        assert_same(source, sync(pipeline).target)
        return run
    return lab.alternate(Contender(OURS, ours), Contender("the interval", lambda _: Run(1), 0.5))


def incremental(lab, rule, change, goal):
    source = lab.source()
    workloads.mixed(lab, source)
    source.sql("CREATE INDEX ON mixed (at)")
    pipelines = {
        name: sync(lab.pipeline(source, tables=[{"name": "public.mixed"} | settings]))
        for name, settings in ((OURS, rule), ("our own full run", {"mode": "full"}))
        if lab.wants(name)}

    def measure(name, _):
        # One untimed run first, so that each timed one meets exactly one round of changes.
        sync(pipelines[name])
        if change:
            source.sql(f"UPDATE mixed SET {change}")
        run = lab.time_in_turn(pipelines[name], EXPORT, IMPORT)
        assert_same(source, pipelines[name].target)
        return run
    return lab.alternate(*(
        Contender(name, functools.partial(measure, name), None if name == OURS else goal)
        for name in pipelines))


JOBS = {
    "export-mixed": lambda lab: export(lab, "mixed", 4),
    "export-narrow": lambda lab: export(lab, "narrow", 2),
    "copy-mixed": lambda lab: copy(lab, "mixed"),
    "copy-narrow": lambda lab: copy(lab, "narrow"),
    "capture-oltp": lambda lab: capture(lab, "oltp", 3),
    "capture-bulk": lambda lab: capture(lab, "bulk", 2),
    "cdc-oltp": lambda lab: cdc(lab, "oltp", 2),
    "cdc-bulk": lambda lab: cdc(lab, "bulk", 1.2),
    "lag": lag,
    "cursor": lambda lab: incremental(
        lab, {"mode": "timestamp", "cursor": "at"},
        "quantity = quantity + 1, at = now() WHERE random() < 0.01", 10),
    "hash": lambda lab: incremental(lab, {"mode": "hash"}, None, 2),
    # Only once a row has been written does the mode read and hash every value.
    "hash-scan": lambda lab: incremental(
        lab, {"mode": "hash"}, "quantity = quantity WHERE id = 1", 2),
}
