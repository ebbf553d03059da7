"""What is particular to Redshift as a target: types, unfit values, names, logins and cost."""

import json
import re
import time
import urllib.parse

import pytest

from support.handoff import Queue
from support.proxy import Response

ONE_TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
LONGEST = "character varying(65535)"

# The source's type, a value, and the type on Redshift.
TYPES = [
    ("boolean", "true", "boolean"),
    ("smallint", "-32768", "smallint"),
    ("integer", "2147483647", "integer"),
    ("bigint", "-9223372036854775808", "bigint"),
    ("real", "3.4028235e38", "real"),
    ("float8", "0.30000000000000004", "double precision"),
    ("numeric(38,37)", "1." + "9" * 37, "numeric(38,37)"),
    ("numeric(19)", "9" * 19, "numeric(20,0)"),
    ("numeric(39)", "9" * 39, LONGEST),
    ("numeric", "1e-50", LONGEST),
    ("money", "-92233720368547758.08", "numeric(20,2)"),
    ("char(2)", "é", "character varying(8)"),
    ("varchar(3)", "😀😀😀", "character varying(12)"),
    ("varchar(20000)", "x", LONGEST),
    ("text", "x" * 65535, LONGEST),
    ("bytea", r"\x00ff", "binary varying(16777216)"),
    ("date", "0100-01-01", "date"),
    ("time(3)", "24:00:00", "time without time zone"),
    ("timetz", "01:00:00+05:30", "character varying(32)"),
    ("timestamp(2)", "9999-12-31 23:59:59.99", "timestamp without time zone"),
    ("timestamptz", "1850-01-01 00:00:00.000001 Europe/Amsterdam", "timestamp with time zone"),
    ("interval", "1 mon -2 days 00:00:03", "character varying(96)"),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "character varying(36)"),
    ("inet", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:fff0/127", "character varying(64)"),
    ("jsonb", json.dumps({"over 64 KB in all": ["x" * 60000] * 2}), "super"),
    ("json", '"a string"', "super"),
    ("int[]", "{1,NULL}", LONGEST),
]

# The source's type, and SQL for a value that Redshift cannot hold.
UNFIT = {
    "long_text": ("text", "repeat('é', 32768)"),
    "long_json_string": ("jsonb", "jsonb_build_array(repeat('x', 65536))"),
    "deep_json": ("json", "(repeat('[', 1001) || repeat(']', 1001))::json"),
    "long_row": ("bytea", "decode(repeat('ab', 2200000), 'hex')"),
    "nan_float": ("float8", "'NaN'"),
    "infinite_float": ("real", "'-Infinity'"),
    "subnormal_float": ("float8", "'5e-324'"),
    "nan_decimal": ("numeric(5,2)", "'NaN'"),
    "infinite_date": ("date", "'infinity'"),
    "far_date": ("date", "'300000-01-01'"),
    "infinite_time": ("timestamptz", "'-infinity'"),
    "long_number": ("numeric", "repeat('9', 70000)::numeric"),
}
# Redshift can store these, though COPY cannot load them, so they may arrive after all.
STORABLE = ("nan_float", "infinite_float")


def sent(pipeline, run):
    """The statements that the target receives during run()."""
    pipeline.target.forget_statements()
    run()
    return pipeline.target.statements()


def starting(statements, pattern):
    return [sql for sql in statements if re.match(pattern, sql, re.IGNORECASE)]


def add_fault(redshift, pattern, **fault):
    redshift.backend.sql(f"INSERT INTO standin.faults ({', '.join(['pattern', *fault])})"
                         f" VALUES (%s{', %s' * len(fault)})", [pattern, *fault.values()])


def layout(redshift, table):
    """(distribution column, sort columns)."""
    rows = redshift.rows("SELECT attname, attisdistkey, attsortkeyord FROM pg_attribute"
                         f" WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY 3")
    return [name for name, dist, _ in rows if dist], [name for name, _, sort in rows if sort]


@pytest.fixture
def synced(rs_pipeline):
    rs_pipeline.source.sql(ONE_TABLE)
    rs_pipeline.sync()
    return rs_pipeline


@pytest.fixture
def exported(rs_pipeline):
    rs_pipeline.source.sql(ONE_TABLE)
    rs_pipeline.export()
    return rs_pipeline


def test_each_type_has_its_place_and_keeps_its_values(rs_pipeline):
    source = rs_pipeline.source
    columns = ", ".join(f"c{at} {kind}" for at, (kind, *_) in enumerate(TYPES))
    insert = f"INSERT INTO t VALUES (%s{', %s' * len(TYPES)})"
    source.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    for first in (1, 3):
        source.sql(insert, [first] + [value for _, value, _ in TYPES])
        source.sql(insert, [first + 1] + [None] * len(TYPES))
        rs_pipeline.sync()
        rs_pipeline.assert_equal()
    assert list(rs_pipeline.target.columns("t").values())[1:] == [kind for *_, kind in TYPES]


def test_types_and_keys_follow_the_configuration(rs_pipeline):
    rs_pipeline.source.sql("""
        CREATE TABLE usual (a int, b int, v text, PRIMARY KEY (a, b));
        CREATE TABLE tuned (id int PRIMARY KEY, "Day" date, n numeric, note text, doc jsonb);
        INSERT INTO tuned VALUES (1, '2024-01-01', 1.5, 'é', '{"a": 1}')""")
    rs_pipeline.set(tables=[{"name": "public.*"}, {
        "name": "public.tuned", "distkey": "note", "sortkey": ["Day", "id"],
        "types": {"n": "numeric(6,2)", "note": "varchar(10)", "doc": "varchar(100)"}}]).sync()
    rs_pipeline.source.sql("UPDATE tuned SET note = 'moved'")
    rs_pipeline.sync()
    rs_pipeline.assert_equal()
    target = rs_pipeline.target
    assert layout(target, "usual")[0] in (["a"], ["b"])
    assert layout(target, "tuned") == (["note"], ["day", "id"])
    assert list(target.columns("tuned").values())[2:] == [
        "numeric(6,2)", "character varying(10)", "character varying(100)"]


@pytest.mark.parametrize("kind, value", [
    ("numeric(6,2)", "1.005"), ("numeric(6,2)", "10000"), ("varchar(4)", "1.005")])
def test_a_narrower_type_never_cuts_a_value(rs_pipeline, kind, value):
    rs_pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, amount numeric);"
                           f"INSERT INTO t VALUES (4711, {value})")
    rs_pipeline.set(tables=[{"name": "public.t", "types": {"amount": kind}}]).export()
    assert re.search("amount.*4711|4711.*amount", rs_pipeline.import_(status=3).stderr, re.S)


@pytest.mark.parametrize("kind, value", [("numeric(8,3)", "1.005"), ("text", "")])
def test_a_table_made_beforehand_never_rounds_or_nulls_a_value(rs_pipeline, kind, value):
    rs_pipeline.source.sql(f"CREATE TABLE t (id int PRIMARY KEY, amount {kind});"
                           f"INSERT INTO t VALUES (1, '{value}')")
    rs_pipeline.target.sql("CREATE TABLE t (id int, amount numeric(8,2))")
    rs_pipeline.export()
    assert "amount" in rs_pipeline.import_(status=(2, 3)).stderr
    assert rs_pipeline.target.contents("t") == []


def set_aside_values(redshift):
    """{column: [whole values]}, put together from the chunks."""
    whole = {}
    for column, key, chunk in redshift.rows(
            "SELECT column_name, row_key, value FROM redferry.unfit_values ORDER BY chunk"):
        whole[column, key] = whole.get((column, key), "") + chunk
    return {column: value for (column, _), value in whole.items()}


@pytest.mark.parametrize("route", ["copy", "changes"])
def test_each_unfit_value_stops_the_import_or_is_set_aside(rs_pipeline, route):
    source, target = rs_pipeline.source, rs_pipeline.target
    columns = ", ".join(f"{name} {kind}" for name, (kind, _) in UNFIT.items())
    source.sql(f"CREATE TABLE odd (id int PRIMARY KEY, fine text DEFAULT 'fine', {columns})")
    if route == "changes":
        rs_pipeline.sync()
    for key, (name, (_, value)) in enumerate(UNFIT.items(), 4700):
        source.sql(f"INSERT INTO odd (id, {name}) VALUES ({key}, {value})")
    source.sql("INSERT INTO odd (id) VALUES (1)")
    rs_pipeline.export()

    report = rs_pipeline.import_(status=3).stderr
    named = [(name, key) for key, name in enumerate(UNFIT, 4700) if name in report]
    assert named and all(str(key) in report for _, key in named)
    assert "odd" in report and "set_aside" in report
    assert not target.has_table("odd") or target.contents("odd") == []

    rs_pipeline.set(target={"unfit": "set_aside"}).import_()
    rs_pipeline.assert_equal("odd", columns=["id", "fine"])
    kept = set_aside_values(target)
    for name in UNFIT:
        arrived = target.text_rows(f"SELECT {name} FROM odd WHERE {name} IS NOT NULL")
        [(value,)] = source.text_rows(f"SELECT {name} FROM odd WHERE {name} IS NOT NULL")
        if arrived and name in STORABLE:
            assert arrived == [(value,)] and name not in kept
        else:
            assert not arrived and kept[name].removeprefix("\\x") == value.removeprefix("\\x"), name
    rs_pipeline.assert_tidy()


@pytest.mark.parametrize("kind, value", [("date", "infinity"), ("numeric(5,2)", "NaN")])
def test_an_unfit_key_always_stops(rs_pipeline, kind, value):
    rs_pipeline.source.sql(f"CREATE TABLE t (odd_key {kind} PRIMARY KEY);"
                           f"INSERT INTO t VALUES ('{value}')")
    rs_pipeline.set(target={"unfit": "set_aside"}).export()
    assert "odd_key" in rs_pipeline.import_(status=3).stderr


def test_an_unfit_value_is_set_aside_from_a_not_null_column(rs_pipeline):
    rs_pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, until date NOT NULL);"
                           "INSERT INTO t VALUES (1, 'infinity')")
    rs_pipeline.set(target={"unfit": "set_aside"}).sync()
    assert rs_pipeline.target.contents("t") == [("1", None)]


def test_values_over_64_kb_can_be_compared(rs_pipeline):
    source = rs_pipeline.source
    source.sql("""
        CREATE TABLE kept (id int PRIMARY KEY, n int, doc jsonb, data bytea);
        INSERT INTO kept SELECT id, 0, jsonb_build_array(repeat('x', 40000), repeat('y', 40000)),
            decode(repeat('ab', 70000), 'hex') FROM generate_series(1, 2) id;
        CREATE TABLE keyless AS SELECT n, doc, data FROM kept;
        INSERT INTO keyless SELECT n, doc, overlay(data PLACING 'z' FROM 70000) FROM kept;
        ALTER TABLE keyless REPLICA IDENTITY FULL""")
    rs_pipeline.set(tables=[{"name": "public.*"}, {"name": "public.kept", "keep": "history"}])
    rs_pipeline.sync()
    source.sql("UPDATE kept SET data = overlay(data PLACING 'z' FROM 70000) WHERE id = 1;"
               "DELETE FROM keyless WHERE ctid = '(0,1)'")
    rs_pipeline.sync()
    rs_pipeline.assert_equal("keyless")
    rs_pipeline.assert_equal("kept", target_where="_valid_to IS NULL")


def test_a_row_with_a_value_set_aside_can_change_and_go(rs_pipeline):
    source, target = rs_pipeline.source, rs_pipeline.target
    source.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n int, v text);
        INSERT INTO t SELECT id, 0, repeat('x', 70000) FROM generate_series(1, 3) id;
        CREATE TABLE keyless AS SELECT * FROM t; ALTER TABLE keyless REPLICA IDENTITY FULL""")
    rs_pipeline.set(target={"unfit": "set_aside"}).sync()
    for table in ("t", "keyless"):
        source.sql(f"UPDATE {table} SET n = 1 WHERE id = 1; DELETE FROM {table} WHERE id = 2;"
                   f"UPDATE {table} SET v = 'short' WHERE id = 3")
    rs_pipeline.sync()
    for table in ("t", "keyless"):
        assert target.contents(table) == [("1", "1", None), ("3", "0", "short")]


def test_empty_binary_is_not_null_even_in_a_narrow_column(rs_pipeline):
    rs_pipeline.source.sql("CREATE TABLE t (k bytea PRIMARY KEY, v bytea);"
                           "INSERT INTO t VALUES ('', ''), ('a', NULL)")
    rs_pipeline.set(tables=[{"name": "public.t", "types": {"v": "varbyte(16)"}}]).sync()
    rs_pipeline.assert_equal()


@pytest.mark.parametrize("collation", [
    None, pytest.param("case_insensitive", marks=pytest.mark.standin)])
def test_keys_that_redshift_takes_for_equal_stay_distinct(rs_pipeline, collation):
    if collation:
        rs_pipeline.target.backend.sql(
            "INSERT INTO standin.parameters VALUES ('collation', %s)", [collation])
    rs_pipeline.source.sql("""
        CREATE TABLE t (k text PRIMARY KEY, n int, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t SELECT k, 0, repeat(k || '.', 3000)
        FROM unnest(ARRAY['a', 'a ', 'a  ', 'A', '', ' ']) k;
        CREATE TABLE keyless AS SELECT k FROM t;
        ALTER TABLE keyless REPLICA IDENTITY FULL""")
    rs_pipeline.sync()
    rs_pipeline.source.sql("""
        UPDATE t SET n = 1 WHERE k = 'a'; DELETE FROM t WHERE k IN ('a ', '');
        UPDATE t SET k = 'a   ' WHERE k = 'a  '; DELETE FROM keyless WHERE k IN ('a ', '', 'A')""")
    rs_pipeline.sync()
    rs_pipeline.assert_equal()


@pytest.mark.parametrize("tables, rule, culprit, remedy", [
    ('t (id int PRIMARY KEY, "Code" int, code int)', {}, "Code", "exclude_columns|rename"),
    ("t (id int PRIMARY KEY, oid int)", {}, "oid", "exclude_columns|rename"),
    ("t (id int PRIMARY KEY, insertxid int)", {}, "insertxid", "exclude_columns|rename"),
    ('"Tt" (id int PRIMARY KEY); CREATE TABLE tt (id int PRIMARY KEY)', {}, "Tt", "`as`"),
    ('"#t" (id int PRIMARY KEY)', {}, "#t", "`as`"),
    ("t (id int PRIMARY KEY)", {"name": "public.t", "as": "n" * 128}, "nnnn", "`as`|127"),
], ids=["columns collide", "oid", "insertxid", "tables collide", "temporary", "too long"])
def test_a_name_that_redshift_cannot_take_is_explained(rs_pipeline, tables, rule, culprit, remedy):
    rs_pipeline.source.sql(f"CREATE TABLE {tables}")
    rs_pipeline.set(tables=[{"name": "public.*"} | rule])
    refusal = rs_pipeline.export(status=(0, 2))
    if refusal.status == 0:
        refusal = rs_pipeline.import_(status=2)
    assert culprit in refusal.stderr and re.search(remedy, refusal.stderr, re.IGNORECASE)


@pytest.mark.standin
def test_an_ordinary_user_loads_serverless_with_a_role(make_pipeline, make_redshift):
    redshift, role = make_redshift(serverless=True), "arn:aws:iam::123456789012:role/load"
    user = f"loader_{redshift.name}"
    redshift.sql(f"CREATE USER {user} PASSWORD 'Right1234';"
                 f"GRANT CREATE ON DATABASE {redshift.name} TO {user};"
                 f"GRANT ALL ON SCHEMA public TO {user}")
    pipeline = make_pipeline(redshift).set(target={
        "url": redshift.url_with(user), "password_command": "echo Right1234", "iam_role": role})
    pipeline.source.sql(ONE_TABLE)
    pipeline.sync()
    pipeline.importer("check")
    pipeline.source.sql("ALTER TABLE t ADD n int; UPDATE t SET n = 1 WHERE id = 1")
    copies = starting(sent(pipeline, pipeline.sync), "COPY")
    pipeline.assert_equal()
    assert copies and all(f"IAM_ROLE '{role}'" in sql and "REGION" in sql for sql in copies)


@pytest.mark.standin
def test_a_wrong_password_is_tried_once(exported):
    redshift, user = exported.target, f"careless_{exported.target.name}"
    redshift.sql(f"CREATE USER {user} PASSWORD 'Right1234'")
    exported.set(target={"url": redshift.url_with(f"{user}:Wrong1234")})
    report = exported.start_importer().wait(status=(1, 2)).stderr
    assert "password" in report and "Wrong1234" not in report
    assert redshift.backend.value("SELECT failures FROM standin.users") == 1


@pytest.mark.standin
@pytest.mark.parametrize("where, user, action", [
    ({"cluster": "wh"}, "loader", "GetClusterCredentials"),
    ({"cluster": "wh"}, "", "GetClusterCredentialsWithIAM"),
    ({"workgroup": "wh"}, "", "RedshiftServerless.GetCredentials")])
def test_an_iam_login(exported, make_http_proxy, s3, where, user, action):
    redshift, login, password = exported.target, "IAM:loader", "Sh0rt/lived+pass=word"
    redshift.backend.sql("INSERT INTO standin.users VALUES (%s, %s)", [login, password])
    reply = (json.dumps({"dbUser": login, "dbPassword": password}) if "workgroup" in where else
             f"<{action}Response><{action}Result><DbUser>{login}</DbUser><DbPassword>{password}"
             f"</DbPassword></{action}Result></{action}Response>")
    kind = "application/x-amz-json-1.1" if "workgroup" in where else "text/xml"
    aws = make_http_proxy(s3.endpoint)
    aws.on(lambda _: Response(200, reply.encode(), [("Content-Type", kind)]), times=None)
    exported.set(target=where | {"url": redshift.url_with(user).replace("//@", "//"),
                                 "iam_login": True, "region": "eu-west-1"})
    importer = exported.import_(env={"AWS_ENDPOINT_URL_REDSHIFT": aws.endpoint,
                                     "AWS_ENDPOINT_URL_REDSHIFT_SERVERLESS": aws.endpoint})
    exported.assert_equal()
    assert password not in importer.stderr
    request = aws.requests[0]
    if "workgroup" in where:
        assert request.headers["X-Amz-Target"] == action
        assert json.loads(request.body) == {"workgroupName": "wh", "dbName": redshift.name}
        assert "/eu-west-1/redshift-serverless/" in request.headers["Authorization"]
    else:
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        assert (form["Action"], form["ClusterIdentifier"], form.get("DbUser", "")) == (
            action, "wh", user)
        assert "/eu-west-1/redshift/" in request.headers["Authorization"]


@pytest.mark.standin
def test_error_1023_is_retried_wherever_it_strikes(synced):
    for pattern in ("^COPY", "^(DELETE|MERGE)", "^(COMMIT|END)"):
        add_fault(synced.target, pattern)
    synced.source.sql("UPDATE t SET v = 'c' WHERE id = 1; INSERT INTO t VALUES (3, 'd')")
    synced.sync()
    synced.assert_equal()
    assert synced.target.backend.value("SELECT sum(times) FROM standin.faults") == 0


@pytest.mark.standin
def test_a_copy_that_s3_throttles_is_retried(exported):
    add_fault(exported.target, "^COPY", times=3, detail=None,
              message="S3ServiceException:Please reduce your request rate.,Status 503,"
                      "Error SlowDown,Rid 1,ExtRid 2,CanRetry 1")
    exported.import_()
    exported.assert_equal()


@pytest.mark.standin
def test_pipelines_share_a_serializable_warehouse_that_keeps_case(make_pipeline, redshift, source):
    redshift.backend.sql("INSERT INTO standin.parameters VALUES ('isolation', 'Serializable'),"
                         " ('enable_case_sensitive_identifier', 'on')")
    pipelines = [make_pipeline(redshift, name=name).set(tables=[{"name": f"public.{name}"}])
                 for name in ("one", "two")]
    for pipeline in pipelines:
        source.sql(f'CREATE TABLE {pipeline.name} (id int PRIMARY KEY, "V" int, v int);'
                   f"INSERT INTO {pipeline.name} VALUES (1, 2, 3)")
        pipeline.export()
    add_fault(redshift, "^(COMMIT|END)", action="delay", seconds=0.2, times=4)
    for importer in [pipeline.start("import", "run", "--once") for pipeline in pipelines]:
        importer.wait()
    pipelines[0].assert_equal()


@pytest.mark.standin
@pytest.mark.parametrize("serverless", [False, True])
def test_a_failed_copy_names_file_line_column_and_reason(make_pipeline, make_redshift, serverless):
    pipeline = make_pipeline(make_redshift(serverless=serverless))
    pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, quantity text);"
                        "INSERT INTO t VALUES (1, '1'), (2, '2'), (3, 'three')")
    pipeline.set(tables=[{"name": "public.t", "types": {"quantity": "integer"}}]).export()
    [file] = pipeline.store.data_files()
    report = pipeline.import_(status=(1, 3)).stderr
    for part in (file, "line 3", "quantity", "Invalid digit"):
        assert part in report
    assert pipeline.env["AWS_SECRET_ACCESS_KEY"] not in report


@pytest.mark.standin
@pytest.mark.parametrize("size", [1, 9000], ids=["whole rows", "unchanged cells"])
def test_the_statement_budget(rs_pipeline, size):
    def cost(*changed):
        rs_pipeline.source.sql("".join(
            f"UPDATE {table} SET v = v + 1 WHERE id < 50; INSERT INTO {table} SELECT max(id) + 1, 0"
            f" FROM {table}; DELETE FROM {table} WHERE id = (SELECT min(id) FROM {table});"
            for table in changed))
        statements = sent(rs_pipeline, rs_pipeline.sync)
        assert len(starting(statements, "COMMIT|END|TRUNCATE")) == 1
        assert len(starting(statements, "COPY")) == len(changed)
        assert not [sql for sql in statements if "quiet" in sql]
        return len(statements)

    for table in ("a", "b", "c", "quiet"):
        rs_pipeline.source.sql(f"""
            CREATE TABLE {table} (id int PRIMARY KEY, v int, {table}_note text);
            ALTER TABLE {table} ALTER {table}_note SET STORAGE EXTERNAL;
            INSERT INTO {table} SELECT generate_series(1, 100), 0, repeat('x', {size})""")
    rs_pipeline.sync()
    assert cost("a", "b", "c") - cost("a") <= 2 * 6
    rs_pipeline.assert_equal()
    assert sent(rs_pipeline, rs_pipeline.sync) == []


@pytest.mark.standin
def test_idle_daemons_send_nothing(synced):
    synced.start_both()
    synced.source.sql("UPDATE t SET v = 'c'")
    synced.wait_equal()
    synced.wait_until(lambda: not synced.leftovers(), "the clean-up")

    def stay_idle():
        synced.source.sql("CREATE SCHEMA unfollowed; CREATE TABLE unfollowed.t AS SELECT 1")
        time.sleep(1.5)
        synced.stop_daemons()
    assert sent(synced, stay_idle) == []


@pytest.mark.standin
def test_apply_every_gathers_batches_and_disconnects(synced):
    for value in "xyz":
        synced.source.sql(f"UPDATE t SET v = '{value}'")
        synced.export()
    backend, target = synced.target.backend, synced.target
    target.forget_statements()
    target.close()
    synced.set(target={"apply_every": "2s"}).start_importer()
    synced.wait_until(lambda: backend.value("SELECT min(v) FROM t") == "z", "the first round")
    assert len(starting(target.statements(), "COMMIT|END")) == 1
    synced.wait_until(lambda: backend.value(
        "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()"
        " AND backend_type = 'client backend'"), "the importer to disconnect")
    synced.source.sql("DELETE FROM t WHERE id = 1")
    synced.export()
    synced.wait_equal()


def test_once_with_wait_fails_on_silence_and_ends_after_a_batch(synced):
    assert "300ms" in synced.import_("--wait", "300ms", status=1).stderr
    importer = synced.start("import", "run", "--once", "--wait", "2m")
    synced.source.sql("UPDATE t SET v = 'c'")
    synced.export()
    importer.wait()
    synced.assert_equal()


@pytest.mark.standin
def test_plan_prints_what_would_run_and_changes_nothing(synced):
    synced.source.sql("UPDATE t SET v = 'c'")
    synced.export()
    synced.target.forget_statements()
    plan = synced.importer("plan").stdout
    assert not starting(synced.target.statements(), "COPY|INSERT|DELETE|UPDATE|CREATE|ALTER|LOCK")
    assert "COPY" in plan and synced.env["AWS_SECRET_ACCESS_KEY"] not in plan
    changes = [sql for sql in starting(sent(synced, synced.import_), "DELETE|INSERT|MERGE")
               if '"public"."t"' in sql]
    assert changes and all(sql in plan for sql in changes)


def test_views_and_grants_survive_a_reload(synced):
    target = synced.target
    target.sql("CREATE VIEW report AS SELECT id, v FROM t; GRANT SELECT ON t TO PUBLIC")
    grants = "SELECT relacl FROM pg_class WHERE oid = 't'::regclass"
    before = target.text_rows(grants)
    target.sql("DELETE FROM t")
    synced.source.sql("ALTER TABLE t ADD n int DEFAULT 5")
    synced.exporter("resync", "public.t")
    synced.sync()
    synced.assert_equal()
    assert target.rows("SELECT * FROM report ORDER BY id") == [(1, "a"), (2, "b")]
    assert target.text_rows(grants) == before


def test_a_varchar_grows_as_a_key_and_under_a_late_binding_view(rs_pipeline):
    rs_pipeline.source.sql("CREATE TABLE t (k varchar(1) PRIMARY KEY, v varchar(1), w varchar(1));"
                           "INSERT INTO t VALUES ('a', 'a', 'a')")
    rs_pipeline.sync()
    rs_pipeline.target.sql("CREATE VIEW report AS SELECT w FROM public.t WITH NO SCHEMA BINDING")
    rs_pipeline.source.sql("ALTER TABLE t ALTER k TYPE varchar(9), ALTER w TYPE text;"
                           "INSERT INTO t VALUES ('123456789', 'b', '123456789')")
    rs_pipeline.sync()
    rs_pipeline.assert_equal()
    assert rs_pipeline.target.value("SELECT MAX(LEN(w)) FROM report") == 9


@pytest.mark.parametrize("change", ["id TYPE bigint", "v TYPE varchar(9)"])
def test_a_view_that_blocks_a_new_type_is_kept_and_the_remedy_is_named(rs_pipeline, change):
    rs_pipeline.source.sql(ONE_TABLE.replace("text", "varchar(1)"))
    rs_pipeline.sync()
    rs_pipeline.target.sql("CREATE VIEW report AS SELECT id, v FROM t")
    rs_pipeline.source.sql(f"ALTER TABLE t ALTER {change}; DELETE FROM t WHERE id = 1")
    rs_pipeline.export()
    report = rs_pipeline.import_(status=(1, 3)).stderr
    assert "WITH NO SCHEMA BINDING" in report and "CASCADE" not in report
    rs_pipeline.target.sql("DROP VIEW report")
    rs_pipeline.import_()
    rs_pipeline.assert_equal()


@pytest.mark.standin
def test_a_table_that_is_made_anew_keeps_every_kind_of_grant(synced):
    target, name = synced.target, synced.target.name
    target.sql(f"CREATE ROLE {name}; CREATE GROUP {name};"
               f"GRANT SELECT ON t TO ROLE {name}, GROUP {name}; GRANT INSERT ON t TO PUBLIC")
    grants = ("SELECT identity_type, privilege_type FROM svv_relation_privileges"
              " WHERE relation_name = 't' ORDER BY 1")
    synced.source.sql("ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (5e9, 'c')")
    synced.sync()
    synced.assert_equal()
    assert target.rows(grants) == [("group", "SELECT"), ("public", "INSERT"), ("role", "SELECT")]


def test_before_sql_and_after_sql_surround_the_load(synced):
    synced.target.sql("CREATE TABLE seen (moment varchar(9), total bigint)")
    synced.set(target={f"{moment}_sql": [f"INSERT INTO seen SELECT '{moment}', COUNT(*) FROM t"]
                       for moment in ("before", "after")})
    synced.source.sql("INSERT INTO t VALUES (3, 'c')")
    synced.sync()
    synced.sync()
    assert synced.target.contents("seen") == [("after", "3"), ("before", "2")]


@pytest.mark.standin
def test_the_next_job_is_told_only_after_the_commit(synced, sqs):
    jobs = Queue(sqs, f"jobs-{synced.target.name}-{synced.target.cluster.port}")
    job = {"group": "Analytics", "project": "Warehouse", "version": "default",
           "environment": "Production", "job": 'After "load"'}
    synced.set(notify=job | {"queue": jobs.url, "endpoint": sqs.endpoint, "from": "import"})
    synced.source.sql("UPDATE t SET v = 'c'")
    synced.export()
    batch = synced.store.batches()[-1]["number"]
    add_fault(synced.target, "^(COMMIT|END)", sqlstate="42501", message="denied", detail=None)
    synced.import_(status=1)
    assert jobs.take() == []
    synced.import_()
    [message] = map(json.loads, jobs.take())
    variables = message.pop("variables")
    assert message == job and variables["batch_id"] == str(batch)
    assert variables["manifests"].endswith("/manifest.json")
