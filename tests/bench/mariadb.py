"""An export from MariaDB through ODBC, beside its own client and gzip."""

import contextlib

from support.odbc import Mariadb, MariadbServer

from .goals import EXPORT
from .lab import HOURS, OURS, Contender, Lab, Run

MIXED = """
    CREATE TABLE mixed (id bigint PRIMARY KEY, quantity int, price decimal(12, 2), at datetime(6),
                        paid boolean, token uuid, title varchar(40), body text, details json);
    INSERT INTO mixed
    SELECT seq, rand(1) * 1000, rand(2) * 100000,
           '2020-01-01' + INTERVAL rand(3) * 8e13 MICROSECOND,
           rand(4) < 0.5, insert(insert(md5(seq), 13, 1, '4'), 17, 1, '8'),
           concat('order ', left(md5(-seq), 14)),
           concat('Left at the "side" door, ', md5(seq / 3), repeat(' and signed for', 3)),
           json_object('kind', seq % 17, 'tags', json_array('red', 'box'), 'ref', seq * 7)
    FROM seq_1_to_{rows}"""
ROW_HASH = "md5(concat_ws(',', id, quantity, price, {at}, paid, token, title, body, details))"


def assert_same(source: Mariadb, target: object) -> None:
    ours = ROW_HASH.format(at="at")
    theirs = ROW_HASH.format(at="to_char(at, 'YYYY-MM-DD HH24:MI:SS.US')")
    expected = source.rows(
        f"SELECT count(*), sum(CAST(conv(left({ours}, 15), 16, 10) AS SIGNED)) FROM mixed")
    actual = target.rows(
        f"SELECT count(*), sum(('x' || left({theirs}, 15))::bit(60)::bigint) FROM mixed")
    assert expected == actual, f"{expected} in the source, {actual} copied"


def export(lab: Lab) -> list[Contender]:
    server = lab.cleanup.enter_context(
        contextlib.closing(MariadbServer("--innodb-buffer-pool-size=1G")))
    source = server.create_database()
    source.sql(MIXED.format(rows=lab.scaled(1_000_000)))

    def ours(_: int) -> Run:
        pipeline = lab.pipeline(lab.source(), tables=[{"name": "mixed"}])
        pipeline.set(source={"url": source.url_with(lab.port(server))})
        run = lab.time_in_turn(pipeline, EXPORT)
        pipeline.import_(timeout=HOURS)
        assert_same(source, pipeline.target)
        return run

    def peer(_: int) -> Run:
        return lab.time_shell(
            f"mariadb --no-defaults -h 127.0.0.1 -P {lab.port(server)} -u root --batch --quick"
            f" --init-command='SET sql_select_limit = 100000000'"
            f" -e 'SELECT * FROM mixed' {source.name} | gzip > peer")
    return lab.alternate(Contender(OURS, ours), Contender("mariadb --batch, gzip", peer, 2))


JOBS = {"export-mariadb": export}
