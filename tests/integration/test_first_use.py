"""From `init` to a first copy, as a new user meets it."""

import re
import stat
import sys

import pytest

from support import compare
from support.process import free_port

ON_A_TERMINAL = {
    "under": [sys.executable, "-c",
              "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"],
    "env": {"TERM": "xterm"},
}
AWKWARD_TABLES = '''
    CREATE TABLE orders (id int PRIMARY KEY, v text);
    CREATE TABLE keyless (v text);
    CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, v text);
    CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY, v text);
    CREATE TABLE parted (id int, v text) PARTITION BY RANGE (id);
    CREATE TABLE parted_1 PARTITION OF parted DEFAULT;
    CREATE SCHEMA "Odd ""Schema";
    CREATE TABLE "Odd ""Schema"."a.*\\${B}\n# c" (v text)'''
TABLES = [("public", name) for name in ("orders", "keyless", "deferred", "unlogged", "parted")] + [
    ('Odd "Schema', "a.*\\${B}\n# c")]


def change_every_table(source):
    for schema, name in TABLES:
        table = '"' + schema.replace('"', '""') + '"."' + name + '"'
        has_id = name in ("orders", "deferred", "unlogged", "parted")
        values = f"(SELECT count(*) FROM {table}), 'new'" if has_id else "'new'"
        source.sql(f"INSERT INTO {table} VALUES ({values}); UPDATE {table} SET v = v || '!'")


def test_what_init_writes_runs_as_it_is(programs, source, pg_target):
    source.sql(AWKWARD_TABLES)
    programs.run("export", "init", source.url, "store")
    programs.run("import", "init", pg_target.url, "store")
    for side in ("export", "import"):
        assert "No problems found" in programs.run(side, "check").stdout
    assert source.value("SELECT count(*) FROM pg_publication") == 0 and pg_target.tables() == []
    for _ in range(2):
        change_every_table(source)
        for side in ("export", "import"):
            programs.run(side, "run", "--once")
        assert compare.differences(source, pg_target, TABLES) == []


def test_init_overwrites_nothing_and_leaves_nothing_when_it_fails(programs, source, tmp_path):
    path = tmp_path / "redferry.conf"
    programs.run("export", "init", source.url_with(port=free_port()), status=1)
    assert not path.exists()
    programs.run("export", "init", source.url, "one")
    written = path.read_text()
    assert "never overwrites" in programs.run("export", "init", source.url, status=2).stderr
    assert "store.url" in programs.run("import", "init", source.url, "another", status=2).stderr
    assert path.read_text() == written


def test_init_may_be_redirected_into_its_own_file(programs, source):
    programs.run("export", "init", source.url, under=["sh", "-c", '"$@" >redferry.conf', "sh"])
    programs.run("export", "check")


def test_check_lists_every_problem_at_once_with_its_fix(make_pipeline, make_cluster, make_database):
    source = make_database(make_cluster(wal_level="replica"))
    source.sql("CREATE TABLE keyless (v text); CREATE TABLE hidden (id int PRIMARY KEY);"
               "CREATE ROLE reader LOGIN; GRANT SELECT ON keyless TO reader")
    pipeline = make_pipeline(source=source, store="s3", queue="standard")
    pipeline.set(source={"url": source.url_with("reader")},
                 store={"url": "s3://no-such-bucket"},
                 queue={"url": pipeline.queue.url + "-absent"})
    report = pipeline.exporter("check", status=2).stdout
    for words in ("wal_level", "REPLICATION", "REPLICA IDENTITY FULL", "GRANT SELECT",
                  "no-such-bucket", "-absent"):
        assert words in report
    assert report.count("problem: ") == report.count("  fix: ")


def test_check_finds_what_would_not_fit_before_it_is_loaded(rs_pipeline):
    pipeline = rs_pipeline
    pipeline.source.sql("CREATE TABLE t (id bigint PRIMARY KEY, note text, ratio float8);"
                        "INSERT INTO t VALUES (7, repeat('x', 70000), 'NaN')")
    pipeline.target.sql("CREATE TABLE public.t (id bigint, note varchar, ratio real)")
    pipeline.exporter("check")
    scan = pipeline.exporter("check", "--scan", status=(2, 3)).stdout
    assert "note" in scan and "ratio" in scan and "xxxx" not in scan
    pipeline.source.sql("UPDATE t SET note = 'short', ratio = 1")
    pipeline.export()
    assert '"ratio" is real' in pipeline.importer("check", status=(2, 3)).stdout
    assert pipeline.target.tables() == [("public", "t")]


def test_a_terminal_shows_progress_bars_and_a_summary(pg_pipeline):
    pipeline = pg_pipeline
    pipeline.source.sql("CREATE TABLE big AS SELECT id, repeat('x', 100) AS v"
                        " FROM generate_series(1, 40000) id; ALTER TABLE big ADD PRIMARY KEY (id);"
                        "ANALYZE big; SELECT pg_advisory_lock(1)")
    halfway = ("CASE WHEN id = 30000 AND current_query() LIKE 'COPY%'"
               " THEN pg_advisory_xact_lock_shared(1) IS NOT NULL ELSE true END")
    pipeline.set(tables=[{"name": "big", "mode": "full", "where": halfway}])
    run = pipeline.start("export", "run", "--once", **ON_A_TERMINAL)
    bar = r"public\.big +\[#+-+\] +\d+% +[\d,]+ rows +[\d,]+ rows/s +\d[\w ]+ left"
    run.wait_until(lambda: re.search(bar, run.stdout), "a progress bar")
    pipeline.source.sql("SELECT pg_advisory_unlock(1)")
    assert re.search(r"big +current +40,000 rows copied\s+Summary: published 40,000 rows",
                     run.wait().stdout)
    assert "Summary: applied 40,000 rows" in pipeline.import_(**ON_A_TERMINAL).stdout


def test_elsewhere_the_summary_is_a_log_line(pg_pipeline):
    pg_pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    for run in pg_pipeline.sync():
        assert run.stdout == "" and "\x1b" not in run.stderr
        assert re.search(r"info: (published|applied) 2 rows", run.stderr.splitlines()[-1])


class TestPasswords:
    PASSWORD = "s3cr3t p@ss/'\"$x"
    ENCODED = "s3cr3t%20p%40ss%2F'%22$x"

    @pytest.fixture
    def pipeline(self, make_pipeline, make_cluster, make_database):
        """Both databases ask the role `app` for its password."""
        cluster = make_cluster()
        cluster.admin.sql("CREATE ROLE app SUPERUSER LOGIN PASSWORD %s", [self.PASSWORD])
        rules = cluster.data / "pg_hba.conf"
        rules.write_text("host all app 127.0.0.1/32 md5\n" + rules.read_text())
        cluster.restart()
        pipeline = make_pipeline(source=make_database(cluster), target=make_database(cluster))
        pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        return pipeline

    def test_a_password_works_from_anywhere_and_shows_nowhere(self, pipeline, programs, tmp_path):
        databases = {"export": pipeline.source, "import": pipeline.target}
        for side, database in databases.items():
            programs.run(side, "init", database.url_with(f"app:{self.ENCODED}"),
                         pipeline.store.settings["url"], "--pipeline", pipeline.name)
        for side in databases:
            programs.run(side, "run", "--once", "--verbose")
        pipeline.assert_equal()
        kept = list(tmp_path.glob("*-password"))
        assert [stat.S_IMODE(path.stat().st_mode) for path in kept] == [0o600] * 2

        pipeline.env["SECRET"] = self.PASSWORD
        for source, status, words in [
            ({"url": pipeline.source.url_with("app:${SECRET}")}, 0, "published"),
            ({"url": pipeline.source.url_with("app:s3cr3t-wrong")}, 1, "authentication failed"),
            ({"url": pipeline.source.url_with("app")}, 1, "no password supplied"),
            ({"password_command": "printf '%s\\r\\n' \"$SECRET\""}, 0, "published"),
        ]:
            run = pipeline.set(source=source).export("--verbose", status=status)
            assert words in run.stderr and run.stderr.count("authentication failed") <= 1
            pipeline.exporter("status", "--json")
        pipeline.set(source={"password_command": "echo $SECRET; false"})
        assert "password_command" in pipeline.exporter("check", status=1).stdout

        for path in tmp_path.rglob("*"):
            is_input = path in kept or re.fullmatch(r"shop-\d+\.conf", path.name)
            assert is_input or path.is_dir() or b"s3cr3t" not in path.read_bytes(), path
