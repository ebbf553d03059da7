"""Every command and mode on every shape of data, to find what is out of line.

Export and import run one after the other, beside a plain dump and restore of the same tables. A
change updates every row in one transaction, so wide-cdc-tenfold is a transaction of about 3 GB.
"""

import functools

from .goals import EXPORT, IMPORT, PSQL, sync
from .lab import OURS, SHARE, Contender, assert_same
from .workloads import SHAPES

FOLLOWING = {
    "cdc": {},
    "wal2json": {},
    "keyless": {},
    "history": {"keep": "history"},
    "deleted": {"keep": "deleted"},
    "full": {"mode": "full"},
    "cursor": {"mode": "timestamp", "cursor": "at"},
    "hash": {"mode": "hash"},
}


def follow(mode, lab, source, tables):
    if mode == "keyless":
        for table in tables:
            source.sql(f"ALTER TABLE {table} REPLICA IDENTITY FULL,"
                       f" DROP CONSTRAINT IF EXISTS {table}_pkey")
    if mode == "wal2json":  # before 2.6 it cannot carry NaN, so numerics are refused
        source.sql("".join(f"ALTER TABLE {table} DROP IF EXISTS price;" for table in tables))
    pipeline = lab.pipeline(source, tables=[{"name": "public.*"} | FOLLOWING[mode]])
    sync(pipeline.set(source={"plugin": "wal2json" if mode == "wal2json" else None}))
    source.sql("".join(f"UPDATE {table} SET quantity = quantity + 1, at = now();"
                       for table in tables))
    return pipeline, [EXPORT, IMPORT]


def first_copy(lab, source, _tables):
    return lab.pipeline(source), [EXPORT, IMPORT]


def request(command, lab, source, tables):
    names = [f"public.{table}" for table in tables]
    return sync(lab.pipeline(source)), [("export", command, *names), EXPORT, IMPORT]


def load(lab, source, tables):
    pipeline = lab.pipeline(source)
    lab.shell(f"pg_dump --schema-only --no-publications {source.url}"
              f" | {PSQL} {pipeline.target.url}")
    for table in tables:
        lab.shell(f"{PSQL} {source.url} -c 'COPY {table} TO STDOUT CSV HEADER' > {table}.csv")
    return pipeline, [("import", "load", "--table", f"public.{table}", "--key", "id",
                       f"{table}.csv") for table in tables]


MODES = {mode: functools.partial(follow, mode) for mode in FOLLOWING} | {
    "copy": first_copy, "load": load, "resync": functools.partial(request, "resync"),
    "verify": functools.partial(request, "verify")}


def job(mode, shape, lab):
    source = lab.source()
    tables = SHAPES[shape].make(lab, source)

    def ours(_):
        pipeline, commands = MODES[mode](lab, source, tables)
        run = lab.time_in_turn(pipeline, *commands)
        assert_same(source, pipeline.target, "_valid_to IS NULL" if mode == "history" else "true")
        return run

    def share(_):
        return lab.time_shell(f"pg_dump --no-publications {lab.url(source)}"
                              f" | {PSQL} -1 {lab.url(lab.target())} -f - >/dev/null")
    return lab.alternate(Contender(OURS, ours), Contender(SHARE, share))


JOBS = {f"wide-{mode}-{shape}": functools.partial(job, mode, shape)
        for mode in MODES for shape in SHAPES}
