"""Drivers, logins, stops and lost connections."""

import socket

import pytest

from support.odbc import PASSWORD, difference


@pytest.fixture
def pipeline(make_pipeline, mariadb):
    mariadb.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a value')")
    return make_pipeline(source=mariadb, settings={"tables": [{"name": "t"}]})


@pytest.mark.parametrize("settings", ["Driver=Nonesuch", "DSN=nonesuch"])
def test_a_missing_driver_lists_those_there_are(pipeline, settings):
    log = pipeline.set(source={"url": f"odbc:{settings};PWD=hush-hush"}).export(status=2).stderr
    assert "ODBC driver" in log and "{SQLite3}" in log and "hush" not in log


def test_a_missing_sqlite_file_is_not_created(pipeline, tmp_path):
    path = tmp_path / "misspelt.db"
    pipeline.set(source={"url": f"odbc:Driver=SQLite3;Database={path}"})
    assert "a file that exists" in pipeline.export(status=1).stderr
    assert not path.exists()


def test_a_refused_login_is_not_tried_again_and_shows_no_password(pipeline, mariadb):
    pipeline.set(source={"url": mariadb.url_with(password="hush;hush")})
    log = pipeline.exporter("run", status=1).stderr
    assert "cannot log in" in log and "PWD" in log and "hush" not in log


def test_a_dsn_and_a_password_command(pipeline, mariadb, tmp_path):
    (tmp_path / ".odbc.ini").write_text(
        f"[shop]\nDriver=MariaDB Unicode\nServer=127.0.0.1\nPort={mariadb.server.port}\n"
        f"Database={mariadb.name}\nUID=reader\nCHARSET=latin1\n")
    mariadb.sql("INSERT INTO t VALUES (2, 'é😀')")
    pipeline.env["ODBCINI"] = str(tmp_path / ".odbc.ini")
    pipeline.set(source={"url": "odbc:DSN=shop;", "password_command": f"echo '{PASSWORD}'"}).sync()
    assert not difference(pipeline, "t", "id, v")


def test_cdc_is_refused_where_there_is_none(pipeline):
    pipeline.set(tables=[{"name": "t", "mode": "cdc"}])
    assert "only SQL Server" in pipeline.export(status=2).stderr


def test_a_stop_cancels_a_running_statement(pipeline, mariadb):
    def sleepers():
        return mariadb.rows("SELECT 1 FROM information_schema.processlist"
                            " WHERE db = DATABASE() AND state = 'User sleep'")
    exporter = pipeline.set(tables=[{"name": "t", "where": "sleep(600) = 0"}]).start_exporter()
    pipeline.wait_until(sleepers)
    exporter.stop()
    pipeline.wait_until(lambda: not sleepers())


def test_a_stop_ends_the_wait_for_a_silent_server(pipeline, mariadb, make_tcp_proxy):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pipeline.set(source={"url": mariadb.url_with(listener.getsockname()[1])})
        exporter = pipeline.start_exporter()
        with listener.accept()[0]:
            exporter.signal(15)
            exporter.wait(timeout=20)
    proxy = make_tcp_proxy(mariadb.server.port)
    proxy.freeze_on(b"a value")
    exporter = pipeline.set(source={"url": mariadb.url_with(proxy.port)}).start_exporter()
    pipeline.wait_until(lambda: proxy.frozen)
    exporter.stop()


def test_a_read_that_is_cut_off_is_done_again(pipeline, mariadb, make_tcp_proxy):
    mariadb.sql("CREATE TABLE heap AS SELECT seq id, concat('row ', seq) v FROM seq_1_to_5000")
    proxy = make_tcp_proxy(mariadb.server.port)
    proxy.freeze_on(b"row 40")
    pipeline.set(source={"url": mariadb.url_with(proxy.port)}, tables=[{"name": "heap"}])
    exporter = pipeline.start_exporter("--once")
    pipeline.wait_until(lambda: proxy.frozen)
    proxy.cut()
    proxy.thaw()
    exporter.wait()
    pipeline.import_()
    assert not difference(pipeline, "heap", "id, v")


def test_a_driver_with_no_dialect(make_pipeline, source):
    """PostgreSQL's own driver stands for any other: catalog calls, UTF-16 and block fetches."""
    source.sql("""
        CREATE TABLE a_b (id int PRIMARY KEY, name varchar(5), price numeric(30, 10), paid boolean,
                          ratio float8, day date, at timestamp, token uuid);
        INSERT INTO a_b SELECT n, 'é😀' || n % 9, n / 7.0, n % 2 = 0, n / 3.0, '2024-01-31',
          timestamp '2024-01-31' + n * interval '1.000001 s', md5(n::text)::uuid
        FROM generate_series(1, 5000) n;
        INSERT INTO a_b (id, name) VALUES (0, ''), (-1, NULL);
        CREATE TABLE "aéb" (body text, data bytea, free varchar);
        INSERT INTO "aéb" VALUES (repeat(E'ü\\n', 100000), decode(repeat('00ff', 50000), 'hex'),
                                  repeat('x', 5000));
        CREATE TABLE zoned (at timestamptz)""")
    url = (f"odbc:Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={source.cluster.port};"
           f"Database={source.name};UID=postgres;CommLog=0")
    pipeline = make_pipeline(settings={"source": {"url": url}})
    assert "has the type timestamptz" in pipeline.export(status=2).stderr
    source.sql("DROP TABLE zoned")
    pipeline.set(tables=[{"name": "public.*"}, {"name": "public.a_b", "mode": "timestamp",
                                                "cursor": "at", "lookback": "1s"}]).sync()
    source.sql("UPDATE a_b SET at = '2024-03-01', paid = NULL WHERE id = 5")
    pipeline.sync()
    pipeline.assert_equal()


def test_init_writes_a_configuration_that_runs(pipeline, mariadb, mariadb_server, programs,
                                               tmp_path, cleanup):
    other = mariadb_server.create_database()
    cleanup.callback(other.close)
    other.sql("CREATE TABLE not_ours (id int PRIMARY KEY); INSERT INTO not_ours VALUES (1)")
    mariadb.sql("CREATE TABLE shapes (v point)")
    path = tmp_path / "made.conf"
    programs.run("export", "init", "-c", path, mariadb.url, tmp_path / "store")
    assert PASSWORD not in path.read_text() and "has the type point" in path.read_text()
    exporter = programs.run("export", "run", "--once", "-c", path)
    assert "published 1 row" in exporter.stderr
