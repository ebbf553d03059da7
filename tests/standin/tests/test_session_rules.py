"""Logins, the protocol, limits, the kinds of warehouse, and the means of steering."""

import psycopg
import pytest
from support.database import Session

pytestmark = pytest.mark.standin


def test_the_server_says_what_it_is(warehouse):
    version, info = warehouse.text_rows("SELECT version()")[0][0], warehouse.connection.info
    assert version.startswith("PostgreSQL 8.0.2 on") and version.endswith("Redshift 1.0.436211\0")
    assert info.server_version == 80002 and info.parameter_status("padb_version")
    assert info.parameter_status("standard_conforming_strings") is None


def test_an_unknown_setting_kills_the_login(warehouse):
    with pytest.raises(psycopg.OperationalError, match="standard_conforming_strings"):
        psycopg.connect(warehouse.url, options="-c standard_conforming_strings=on")


def test_five_wrong_passwords_lock_a_user(warehouse):
    warehouse.sql("CREATE USER careless PASSWORD 'Right1234'")
    url = warehouse.url_with("careless")
    psycopg.connect(url, password="Right1234", client_encoding="UTF8").close()
    for _ in range(5):
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(url, password="wrong")
    with pytest.raises(psycopg.OperationalError, match="locked"):
        psycopg.connect(url, password="Right1234")


def test_libpq_cannot_use_a_sha256_password(warehouse):
    warehouse.sql("CREATE USER hashed PASSWORD 'sha256|Right1234'")
    with pytest.raises(psycopg.OperationalError, match="13"):
        psycopg.connect(warehouse.url_with("hashed"), password="Right1234")


def test_parameters_serve_only_queries_and_changes(warehouse):
    def run(sql, *values):
        return warehouse.connection.pgconn.exec_params(sql, values)

    warehouse.sql("CREATE TABLE t (v varchar(5), f boolean, n numeric(5, 1), s super)")
    assert run(b"INSERT INTO t VALUES ($1, $2::boolean, $3::numeric(5, 1), JSON_PARSE($4))",
               b"a\\n", b"t", b"1.5", b"[1]").command_status == b"INSERT 0 1"
    selected = run(b"SELECT s FROM t WHERE v = $1", b"a\\n")
    assert (selected.command_status, selected.ftype(0), selected.ntuples) == (b"SELECT", 4000, 1)
    assert run(b"SELECT 1 FROM pg_class WHERE relname = $1", b"t").ntuples == 1
    assert run(b"CREATE TABLE u AS SELECT $1::int", b"1").error_field(ord("C")) == b"42P02"


def test_a_prepared_statement_is_described(warehouse):
    libpq = warehouse.connection.pgconn
    libpq.prepare(b"p", b"SELECT FROM_HEX($1)")
    described = libpq.describe_prepared(b"p")
    assert (described.nparams, described.ftype(0)) == (1, 6551)
    assert libpq.exec_prepared(b"p", [b"0a"]).get_value(0, 0) == b"0a"


def test_names_are_cut_at_127_bytes(warehouse):
    name = "n" * 126
    with pytest.raises(psycopg.errors.DuplicateColumn):
        warehouse.sql(f"CREATE TABLE t ({name}ab int, {name}ac int)")
    warehouse.sql(f"CREATE TABLE {name}xy ({name}a varchar(1), {name}b int)")
    assert list(warehouse.columns(name + "x")) == [name + "a", name + "b"]
    assert warehouse.sql(f"SELECT * FROM {name}xz").description[0].name == name + "a"


@pytest.mark.parametrize("count, kind, message", [(1601, "int", "1600"),
                                                  (17, "char(4096)", "65535")])
def test_a_table_has_a_greatest_width(warehouse, count, kind, message):
    with pytest.raises(psycopg.Error, match=message):
        warehouse.sql(f"CREATE TABLE t ({', '.join(f'c{n} {kind}' for n in range(count))})")


def test_a_statement_has_at_most_16_mb(warehouse):
    with pytest.raises(psycopg.Error, match="too large"):
        warehouse.sql("SELECT 1" + " " * (16 << 20))


def test_serverless_hides_the_provisioned_tables(make_redshift):
    serverless = make_redshift(serverless=True)
    for table in ("stl_load_errors", "stv_slices"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            serverless.sql(f"SELECT * FROM {table}")
    assert serverless.rows("SELECT * FROM sys_load_error_detail") == []


def configure(redshift, name, value):
    redshift.backend.sql("INSERT INTO standin.parameters VALUES (%s, %s)", [name, value])


def test_under_serializable_writers_of_different_rows_conflict(redshift):
    configure(redshift, "isolation", "Serializable")
    redshift.sql("CREATE TABLE t (v int)")
    redshift.sql("BEGIN; SELECT * FROM t")
    redshift.session().sql("INSERT INTO t VALUES (1)")
    with pytest.raises(psycopg.InternalError, match="1023"):
        redshift.sql("INSERT INTO t VALUES (2)")


def test_a_database_can_ignore_case_and_a_parameter_group_can_keep_it(redshift):
    configure(redshift, "collation", "case_insensitive")
    configure(redshift, "enable_case_sensitive_identifier", "on")
    redshift.sql("RESET ALL")
    redshift.sql('CREATE TABLE t ("V" varchar(1), v varchar(1) COLLATE CASE_SENSITIVE)')
    redshift.sql("INSERT INTO t VALUES ('a', 'a')")
    assert redshift.rows("""SELECT "V" = 'A', v = 'A', db_collation() FROM t""") == [
        (True, False, "case_insensitive")]


def test_faults_strike_the_statements_that_they_match(redshift):
    redshift.sql("CREATE TABLE t (v int)")
    redshift.backend.sql("INSERT INTO standin.faults (pattern, action, skip)"
                         " VALUES ('^insert', 'error', 1), ('^commit', 'lose_reply', 0)")
    redshift.forget_statements()
    redshift.sql("INSERT INTO t VALUES (1)")
    with pytest.raises(psycopg.InternalError, match="1023"):
        redshift.sql("INSERT INTO t VALUES (2)")
    assert redshift.statements() == ["INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)"]
    with Session(redshift.url, is_redshift=True) as other, pytest.raises(psycopg.OperationalError):
        other.sql("BEGIN; INSERT INTO t VALUES (3); COMMIT")
    assert redshift.contents("t") == [("1",), ("3",)]
