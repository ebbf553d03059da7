"""The data. Each source connection's random() is seeded, so every run gets the same rows."""

import dataclasses

MIXED_COLUMNS = """id bigint PRIMARY KEY, quantity int, price numeric(12,2), at timestamptz,
    paid boolean, token uuid, title text, body text, details jsonb"""
MIXED_ROWS = """
    SELECT n, random() * 1000, random() * 100000,
           timestamptz '2020-01-01' + random() * interval '1000 days', random() < 0.5,
           md5(random()::text)::uuid, 'order ' || left(md5(random()::text), 14),
           'Left at the "side" door, ' || md5(random()::text) || repeat(' and signed for', 3),
           jsonb_build_object('kind', n % 17, 'tags', ARRAY['red', 'box'], 'ref', n * 7)
    FROM generate_series({first}::bigint, {last}) n"""


def settle(database):
    database.sql("VACUUM (FREEZE, ANALYZE)")


def narrow(lab, source):
    source.sql(f"""
        CREATE TABLE narrow (aid int NOT NULL, bid int, abalance int, filler char(84));
        INSERT INTO narrow SELECT n, n / 100000 + 1, 0, ''
        FROM generate_series(1, {lab.scaled(3_000_000)}) n;
        ALTER TABLE narrow ADD PRIMARY KEY (aid)""")
    settle(source)


def mixed(lab, source):
    source.sql(f"CREATE TABLE mixed ({MIXED_COLUMNS}); INSERT INTO mixed"
               + MIXED_ROWS.format(first=1, last=lab.scaled(1_000_000)))
    settle(source)


def pgbench_tables(lab, source):
    lab.shell(f"pgbench -i -q -s {lab.scaled(10)} {source.url}")
    source.sql("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")


def oltp_backlog(lab, source):
    lab.shell(f"PGOPTIONS='-c synchronous_commit=off' pgbench -n -M prepared"
              f" --random-seed={lab.options.seed} -t {lab.scaled(250_000)} {source.url}")


def bulk_backlog(lab, source):
    """Each transaction updates and deletes scattered rows of the original table."""
    rows = lab.scaled(1_000_000)
    for number in range(lab.scaled(1000)):
        first = rows + number * 400 + 1
        scattered = (f"id = ANY (ARRAY(SELECT 1 + n * 7919 % {rows} FROM generate_series("
                     f"{number * 600} + {{}}::bigint, {number * 600} + {{}}) n))")
        source.sql(f"""
            INSERT INTO mixed {MIXED_ROWS.format(first=first, last=first + 399)};
            UPDATE mixed SET quantity = quantity + 1, paid = true WHERE {scattered.format(0, 399)};
            DELETE FROM mixed WHERE {scattered.format(400, 599)}""")


@dataclasses.dataclass
class Backlog:
    make_tables: object
    make_changes: object
    keys: dict  # of each table that changes; None for one that is only appended to


BACKLOGS = {
    "oltp": Backlog(pgbench_tables, oltp_backlog, {
        "pgbench_accounts": "aid", "pgbench_tellers": "tid", "pgbench_branches": "bid",
        "pgbench_history": None}),
    "bulk": Backlog(mixed, bulk_backlog, {"mixed": "id"}),
}


@dataclasses.dataclass
class Shape:
    """Tables that all have the columns id, quantity and at."""

    columns: str
    select: str
    rows: int
    tables: int = 1
    scales: bool = True

    def make(self, lab, source):
        many = self.tables > 1
        rows = lab.scaled(self.rows) if self.scales and not many else self.rows
        names = [f"t{number}" for number in range(lab.scaled(self.tables) if many else 1)]
        for name in names:
            source.sql(f"CREATE TABLE {name} ({self.columns}); INSERT INTO {name} "
                       + self.select.format(first=1, last=rows))
        settle(source)
        return names


def simple_shape(columns, values, rows):
    return Shape(f"id bigint PRIMARY KEY, quantity int, at timestamptz, {columns}",
                 f"SELECT n, 0, '2020-01-01', {values} FROM generate_series({{first}}, {{last}}) n",
                 rows)


SHAPES = {
    "tiny": Shape(MIXED_COLUMNS, MIXED_ROWS, 10, scales=False),
    "mixed": Shape(MIXED_COLUMNS, MIXED_ROWS, 1_000_000),
    "tenfold": Shape(MIXED_COLUMNS, MIXED_ROWS, 10_000_000),
    "tables": Shape(MIXED_COLUMNS, MIXED_ROWS, 10, tables=1000),
    "columns": simple_shape(", ".join(f"c{n} int, d{n} text" for n in range(149)),
                            ", ".join(["random() * 1e6, 'v' || n % 1000"] * 149), 100_000),
    "megabyte": simple_shape("body text", "(SELECT string_agg(md5(n || '/' || part), '')"
                             " FROM generate_series(1, 32768) part)", 300),
}
