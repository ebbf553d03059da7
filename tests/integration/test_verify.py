"""`verify` and `verify --repair`, from the command to the target's rows."""

import re
from pathlib import Path

import pytest

from support import pgbench, scenario

VALUES = Path(__file__).parent / "scenarios" / "values.sql"


def verify(pipeline, *arguments, status=0):
    """Returns, for each table, whether it was found equal."""
    pipeline.exporter("verify", *arguments)
    return verdicts(pipeline, status)


def verdicts(pipeline, status=0):
    pipeline.export()
    log = pipeline.import_(status=(0, 3)).stderr
    equal = re.findall(r"verified table (.+?): ", log)
    unequal = re.findall(r"table (.+?) differs from its source", log)
    unequal += re.findall(r"could not verify table (.+?): ", log)
    assert pipeline.programs.started[-1].status == status, log
    return dict.fromkeys(equal, True) | dict.fromkeys(unequal, False)


def unequal(found):
    return {table.partition(".")[2] for table, equal in found.items() if not equal}


def test_no_value_raises_a_false_alarm(pipeline):
    """Every script of values.sql plays in a schema of its own."""
    session = pipeline.source.session()
    cases = [case.values[0] for case in scenario.load(VALUES)]
    for number, case in enumerate(cases):
        if int(case.header("since") or 0) <= pipeline.source.cluster.version:
            session.sql(f"CREATE SCHEMA s{number}; SET search_path = s{number}")
            for statement in case.script.split(";\n"):
                session.sql(statement + "\n;SELECT")
    pipeline.source.sql(r"""
        CREATE TABLE spellings (id serial PRIMARY KEY, plain json, parsed jsonb, data bytea);
        INSERT INTO spellings (plain, parsed) SELECT v::json, v::jsonb FROM unnest(ARRAY[
            '{"zz": "\u00e9\ud83d\ude00\/\u001f", "a": [1.50, -0.0, {}]}', ' [ ] ', '"a,  b"',
            (SELECT json_agg(md5(n::text))::text FROM generate_series(1, 3000) n)]) v;
        INSERT INTO spellings (data) SELECT convert_to(repeat('x', n), 'UTF8')
            FROM unnest(ARRAY[32767, 32768, 65534, 100000]) n;
        CREATE TABLE loose (level float8, seen date, body text, doc jsonb);
        ALTER TABLE loose REPLICA IDENTITY FULL;
        INSERT INTO loose VALUES (sqrt(2), '2024-01-10', 'a', '1'), ('NaN', 'infinity', '', NULL),
            (sqrt(2), '2024-01-10', 'a', '1'), (NULL, NULL, repeat('x', 70000), '{}');
        CREATE TABLE converted (id int PRIMARY KEY, a text, b text, c numeric, d numeric,
                                e jsonb, f timestamptz, g text, h text, i int);
        INSERT INTO converted VALUES (1, '007', '{"bb": 1e2, "c": 2}', 1.5, 0.1, '{"a": 1}',
            '2024-01-01 10:00+02', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '2024-01-31', 5)""")
    types = {"a": "integer", "b": "jsonb", "c": "numeric(10,4)", "d": "float8", "e": "text",
             "f": "timestamp", "g": "uuid", "h": "date", "i": "varchar(10)"}
    pipeline.set(target={"unfit": "set_aside"},
                 tables=[{"name": "*.*"}, {"name": "public.converted", "types": types}])
    found = verify(pipeline)
    assert len(found) > len(cases) and not unequal(found)


CHANGES = {
    "boolean": ("true", "false"),
    "bigint": ("9007199254740992", "9007199254740993"),
    "numeric(30,10)": ("100", "100.0000000001"),
    "numeric": ("'10'", "'100'"),
    "real": ("16777214", "16777215"),
    "float8": ("0.3", "0.30000000000000004"),
    "text": ("'a'", "'a '"),
    "varchar(5)": ("''", "NULL"),
    "char(5)": ("'a'", "' a'"),
    "date": ("'2024-01-10'", "'2024-01-01'"),
    "time": ("'10:00:10'", "'10:00:01'"),
    "timestamp": ("'2024-01-10'", "'2024-01-10 00:00:00.000001'"),
    "timestamptz": ("'2024-01-10 01:00+00'", "'2024-01-10 01:00+01'"),
    "interval": ("'1 day'", "'24:00:00'"),
    "bytea": (r"'\x00'", {"postgres": r"'\x0000'", "redshift": "FROM_HEX('0000')"}),
    "jsonb": ("""'["a, b"]'""", {"postgres": """'["a,b"]'""",
                                 "redshift": """JSON_PARSE('["a,b"]')"""}),
}


def test_any_changed_cell_is_noticed_and_repaired(pipeline):
    tables = {f"t{number}": kind for number, kind in enumerate(CHANGES)}
    for table, kind in tables.items():
        pipeline.source.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, v {kind});"
                            f"INSERT INTO {table} VALUES (1, {CHANGES[kind][0]}), (2, NULL)")
    pipeline.source.sql("CREATE TABLE swapped (id int PRIMARY KEY, v int);"
                        "INSERT INTO swapped VALUES (1, 1), (2, 2);"
                        "CREATE TABLE dropped (LIKE swapped INCLUDING ALL);"
                        "CREATE TABLE untouched (LIKE swapped INCLUDING ALL)")
    pipeline.sync()
    for table, kind in tables.items():
        value = CHANGES[kind][1]
        value = value[pipeline.engine] if isinstance(value, dict) else value
        pipeline.target.sql(f"UPDATE public.{table} SET v = {value} WHERE id = 1")
    pipeline.target.sql("UPDATE public.swapped SET v = 3 - v")
    pipeline.target.sql("DROP TABLE public.dropped")

    assert unequal(verify(pipeline, "--repair", status=3)) == {*tables, "swapped", "dropped"}
    assert "differ" in pipeline.importer("status", status=(0, 1, 3)).stdout
    assert len(verdicts(pipeline)) == len(tables) + 2
    pipeline.assert_equal()
    pipeline.assert_tidy()


ENTRIES = {
    "mirror": {},
    "keyless": {},
    "history": {"keep": "history"},
    "deleted": {"keep": "deleted"},
    "hidden": {"where": "id % 10 > 0", "mask_columns": ["id"], "exclude_columns": ["changed"]},
    "whole": {"mode": "full"},
    "hashed": {"mode": "hash"},
    "timed": {"mode": "timestamp", "cursor": "changed"},
    "archive": {"operations": ["insert", "update"]},
}
ROWS = 1000


def test_three_bad_rows_cost_under_a_tenth_of_any_kind_of_table(pipeline):
    source, target = pipeline.source, pipeline.target
    for table in ENTRIES:
        source.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, n int, changed timestamptz);"
                   f"INSERT INTO {table} SELECT n, n, now() - n * interval '1 hour'"
                   f" FROM generate_series(1, {ROWS}) n")
    source.sql("ALTER TABLE keyless DROP CONSTRAINT keyless_pkey, REPLICA IDENTITY FULL")
    pipeline.set(source={"mask_key": "a key that is long enough for masking"},
                 tables=[{"name": f"public.{name}"} | rule for name, rule in ENTRIES.items()])
    pipeline.sync()
    for table in ENTRIES:
        source.sql(f"UPDATE {table} SET n = -n, changed = now() WHERE id = 501")
        if table != "timed":
            source.sql(f"DELETE FROM {table} WHERE id = 502")
    assert verify(pipeline) == {f"public.{table}": True for table in ENTRIES}

    for table in ENTRIES:
        target.sql(f"UPDATE public.{table} SET n = 0 WHERE n = 601")
        target.sql(f"DELETE FROM public.{table} WHERE n = 602")
        target.sql(f"UPDATE public.{table} SET id = '5000' WHERE n = 603")
    assert unequal(verify(pipeline, "public.mirror", status=3)) == {"mirror"}
    assert not pipeline.store.keys("requests/")
    # A single run reloads a full table before it is checked.
    assert unequal(verify(pipeline, "--repair", status=3)) == set(ENTRIES) - {"whole"}

    pipeline.export()
    sent = dict.fromkeys(ENTRIES, 0)
    for _, table, step in pipeline.new_steps():
        sent[table] += sum(file["rows"] for file in step["files"])
    assert sent.pop("whole") == ROWS - 1
    assert all(3 <= rows < ROWS / 10 for rows in sent.values()), sent
    assert verdicts(pipeline) == {f"public.{table}": True for table in sent}

    pipeline.assert_equal("mirror", "keyless", "whole", "hashed", "timed")
    for table, live in ("history", "_valid_to IS NULL"), ("deleted", "_deleted_at IS NULL"):
        pipeline.assert_equal(f"public.{table}", target_where=live)
    for table in "history", "deleted", "archive":
        assert target.value(f"SELECT COUNT(*) FROM public.{table} WHERE id = 502") == 1
    assert target.value("SELECT COUNT(*) FROM public.history") == ROWS + 3


def test_a_table_of_the_users_making_may_have_wider_types(pipeline):
    pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, a numeric(6,1), b date, c real,"
                        " d boolean, e timestamptz, f bytea);"
                        r"INSERT INTO t VALUES (10, 1.5, '2024-01-10', 0.1, true, now(), '\xff')")
    pipeline.target.sql("CREATE TABLE public.t (id numeric(20,2), a numeric(12,4), b timestamp,"
                        " c float8, d varchar(9), e varchar(40), f varchar(9), extra int)")
    pipeline.sync()
    assert verify(pipeline) == {"public.t": True}
    pipeline.target.sql("INSERT INTO public.t (id) VALUES (20)")
    assert verify(pipeline, "--repair", status=3) == {"public.t": False}
    assert verdicts(pipeline) == {"public.t": True}


def test_a_table_that_cannot_be_measured_does_not_stop_the_others(pipeline):
    pipeline.source.sql("CREATE TABLE a (id int PRIMARY KEY, v int);"
                        "CREATE TABLE b (id int PRIMARY KEY)")
    pipeline.sync()
    pipeline.target.sql("ALTER TABLE public.a DROP COLUMN v")
    pipeline.source.sql("INSERT INTO b VALUES (1)")
    assert verify(pipeline, status=3) == {"public.a": False, "public.b": True}
    pipeline.assert_equal("public.b")
    pipeline.sync()


def test_a_redshift_source_is_verified(make_pipeline, make_redshift, target):
    source = make_redshift()
    source.sql("CREATE TABLE public.t (id int PRIMARY KEY, f float8, c char(5), j super,"
               " b varbyte, at timestamptz, n numeric(8,3), yes boolean)")
    source.sql("""INSERT INTO public.t VALUES (1, 0.1, 'a', JSON_PARSE('{"bb":1,"c":[2.50]}'),
                  FROM_HEX('00ff'), '2024-01-01 00:00:00.5+00', 1.5, true)""")
    source.sql("INSERT INTO public.t (id) VALUES (2)")
    source.sql("CREATE TABLE public.plain (id int PRIMARY KEY, v varchar(10), at timestamp,"
               " f float8, r real, c char(3), n numeric(8,3), yes boolean, d date)")
    source.sql("INSERT INTO public.plain VALUES (1, 'a ', '2024-01-01', 0.1, 0.1, 'x', 1.5, true,"
               " '2024-01-10'), (2, NULL, NULL, 'NaN', NULL, NULL, NULL, NULL, '0050-01-01')")
    pipeline = make_pipeline(source=source, target=target, store="s3")
    pipeline.set(target={"unfit": "set_aside"}, tables=[{"name": "*", "mode": "hash"}]).sync()
    target.sql("UPDATE public.plain SET v = 'a'")
    assert verify(pipeline, "--repair", status=3) == {"public.t": True, "public.plain": False}
    assert verdicts(pipeline) == {"public.plain": True}
    assert target.rows("SELECT v FROM public.plain ORDER BY id") == [("a ",), (None,)]
    assert any("GROUP BY bucket" in statement for statement in source.statements())


def test_live_writes_raise_no_alarm_and_survive_a_repair(pg_pipeline):
    pipeline = pg_pipeline.set(verify_every="300ms")
    with pgbench.Pgbench(pipeline.source).live(rate=400):
        _, importer = pipeline.start_both()
        pipeline.wait_until(lambda: importer.stderr.count("verified table") >= 16, "four rounds")
        assert "differs" not in importer.stderr
        pipeline.target.sql("INSERT INTO pgbench_accounts SELECT -n, 1, 0, ''"
                            " FROM generate_series(1, 200) n;"
                            "INSERT INTO pgbench_history SELECT 0, 0, n, 0"
                            " FROM generate_series(1, 200) n")
        importer.wait_for_log("pgbench_history differs")
        pipeline.exporter("verify", "--repair")
        pipeline.wait_until(lambda: pipeline.target.value(
            "SELECT (SELECT count(*) FROM pgbench_accounts WHERE aid < 0)"
            " + (SELECT count(*) FROM pgbench_history WHERE tid = 0)") == 0, "the repair")
        pgbench.watch(pipeline, 3)
    pipeline.wait_equal()


@pytest.mark.parametrize("repeats", [1, 100], ids=["inline", "toasted"])
def test_rows_may_move_between_buckets_during_a_repair(pg_pipeline, repeats):
    """Copies land together, so a lock on one table keeps the other's repair open."""
    pipeline, source = pg_pipeline, pg_pipeline.source
    source.sql("CREATE TABLE t (id int PRIMARY KEY, n int, body text);"
               "ALTER TABLE t ALTER body SET STORAGE EXTERNAL;"
               f"INSERT INTO t SELECT n, n, repeat(md5(n::text), {repeats})"
               " FROM generate_series(1, 400) n; CREATE TABLE gate (id int PRIMARY KEY)")
    pipeline.sync()
    pipeline.target.sql("UPDATE t SET n = 0 WHERE n <= 100; INSERT INTO gate VALUES (1)")
    assert unequal(verify(pipeline, "--repair", status=3)) == {"t", "gate"}
    gate = source.session()
    gate.sql("BEGIN; LOCK gate")
    exporter, importer = pipeline.start_both()
    exporter.wait_for_log("differing buckets of table public.t")
    source.sql("UPDATE t SET id = id + 1000 WHERE n % 2 = 0; DELETE FROM t WHERE n % 7 = 0")
    pipeline.wait_until(lambda: pipeline.target.value("SELECT max(id) FROM t") > 1000)
    gate.sql("ROLLBACK")
    importer.wait_for_log("verified table public.t")
    pipeline.assert_equal()
    assert ("copy of table public.t again" in exporter.stderr) == (repeats > 1)
