"""What is particular to Redshift as a target: logins, retries, reloads and cost."""

import json
import re
import time
import urllib.parse

import pytest

from support.handoff import Queue
from support.proxy import Response

ONE_TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"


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
def test_a_backlog_costs_no_more_statements_than_one_batch(rs_pipeline):
    source = rs_pipeline.source
    source.sql(ONE_TABLE + """; CREATE TABLE added (id int PRIMARY KEY);
        CREATE TABLE log (v text); ALTER TABLE log REPLICA IDENTITY FULL;
        CREATE TABLE bag (n int, v text); ALTER TABLE bag REPLICA IDENTITY FULL;
        INSERT INTO bag VALUES (0, NULL), (0, NULL), (1, 'a,"b')""")
    rs_pipeline.sync()
    for n, change in enumerate([
            "INSERT INTO t VALUES (3, NULL); INSERT INTO bag VALUES (2, ''), (2, '')",
            "DELETE FROM t WHERE id = 1; DELETE FROM bag WHERE ctid = '(0,1)'",
            "UPDATE t SET id = 1 WHERE id = 2; UPDATE bag SET n = 3 WHERE n = 1",
            "INSERT INTO t VALUES (2, ''), (4, 'brief'); UPDATE bag SET n = 1 WHERE n = 3",
            "DELETE FROM t WHERE id = 4; INSERT INTO bag VALUES (2, '')"]):
        source.sql(f"{change}; INSERT INTO added VALUES ({n}); INSERT INTO log VALUES ('same')")
        rs_pipeline.export()
    statements = sent(rs_pipeline, rs_pipeline.import_)
    rs_pipeline.assert_equal()
    assert len(starting(statements, "COPY")) == 4
    assert rs_pipeline.store.keys("scratch/") == []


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
