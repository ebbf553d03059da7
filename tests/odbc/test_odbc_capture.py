"""Mode "cdc" on SQL Server."""

import itertools
import json
import random
import threading

import pytest

from support.odbc import difference

TABLE = ("CREATE TABLE t (id int PRIMARY KEY, v nvarchar(20), body nvarchar(max));"
         "INSERT INTO t VALUES (1, N'a', N'one'), (2, N'b', N'two'), (3, N'c', NULL)")
FOLLOWED = {"name": "t", "mode": "cdc"}


@pytest.fixture
def captured(sqlserver):
    sqlserver.sql(TABLE)
    sqlserver.enable_capture("t")
    return sqlserver


@pytest.fixture
def pipeline(make_pipeline, captured):
    return make_pipeline(source=captured, settings={"tables": [FOLLOWED]})


def assert_synced(pipeline, columns="id, v, body", where="1 = 1"):
    pipeline.sync()
    assert not difference(pipeline, "t", columns, where, "dbo")


def test_sqlserver_changes_arrive_in_order(make_pipeline, captured, target):
    pipeline = make_pipeline(target, captured, settings={"tables": [FOLLOWED]})
    pipeline.exporter("check")
    assert_synced(pipeline)
    pipeline.new_steps()
    captured.sql("""
        UPDATE t SET v = N'kept its body' WHERE id = 1;
        BEGIN TRANSACTION; UPDATE t SET id = id + 1; INSERT INTO t VALUES (1, N'', N'new');
        DELETE FROM t WHERE id = 3; COMMIT TRANSACTION;
        BEGIN TRANSACTION; DELETE FROM t; ROLLBACK TRANSACTION""")
    pipeline.export()
    assert not pipeline.tables_copied()
    assert_synced(pipeline)
    batches = pipeline.store.batch_keys()
    pipeline.export()
    assert pipeline.store.batch_keys() == batches


def test_sqlserver_keep_operations_where_and_masks(make_pipeline, sqlserver):
    rules = {"history": {"keep": "history"}, "deleted": {"keep": "deleted"},
             "appended": {"operations": ["insert"]}, "updated": {"operations": ["update"]},
             "filtered": {"where": "v <> N'out'"}, "masked": {"mask_columns": ["id", "v"]}}
    for name in rules:
        sqlserver.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, v nvarchar(9));"
                      f"INSERT INTO {name} VALUES (1, N'a'), (2, N'out'), (3, N'c'), (4, N'd')")
    sqlserver.enable_capture(*rules)
    pipeline = make_pipeline(source=sqlserver, settings={
        "source": {"mask_key": "a key of thirty-two letters or so"},
        "tables": [{"name": name, "mode": "cdc"} | rule for name, rule in rules.items()]})
    pipeline.sync()
    for name in rules:
        sqlserver.sql(f"UPDATE {name} SET v = N'out' WHERE id = 1;"
                      f"UPDATE {name} SET v = N'b' WHERE id = 2; DELETE FROM {name} WHERE id = 3;"
                      f"UPDATE {name} SET id = 40 WHERE id = 4;"
                      f"INSERT INTO {name} VALUES (5, N'e');"
                      f"UPDATE {name} SET v = N'f' WHERE id = 5")
    pipeline.sync()

    def rows(name, where="true"):
        return " ".join(f"{key}{value}" for key, value in pipeline.target.rows(
            f"SELECT id, v FROM dbo.{name} WHERE {where} ORDER BY id, v"))
    assert rows("history", "_valid_to IS NULL") == "1out 2b 5f 40d"
    assert rows("history", "_valid_to > _valid_from") == "1a 2out 3c 4d 5e"
    assert rows("history", "abs(extract(epoch FROM _valid_from - now())) > 600") == ""
    assert rows("deleted", "_deleted_at IS NOT NULL") == "3c 4d"
    assert rows("appended") == "1a 2out 3c 4d 5e"
    assert rows("updated", "id <> 5") == "1out 2b 3c 40d"
    assert rows("filtered") == "2b 5f 40d"
    masked = pipeline.target.contents("dbo.masked")
    assert [tuple(map(len, row)) for row in masked] == [(64, 64)] * 4


def test_sqlserver_says_what_it_cannot_follow(make_pipeline, sqlserver):
    sqlserver.sql(TABLE + "; CREATE TABLE heap (id int); CREATE TABLE other (id int PRIMARY KEY)")
    pipeline = make_pipeline(source=sqlserver)

    def refusal(name, **keys):
        pipeline.set(tables=[{"name": name, "mode": "cdc"} | keys])
        findings = pipeline.exporter("check", status=2).stdout
        return findings if name != "t" else pipeline.export(status=2).stderr
    assert "sp_cdc_enable_db" in refusal("t")
    sqlserver.enable_capture("t", "heap")
    assert "@source_name = N'other'" in refusal("other")
    assert "needs a key" in refusal("heap")
    assert "(max)" in refusal("t", where="body = N'one'")
    assert "clock" in refusal("t", where="GETDATE() > '2024-01-01'")
    sqlserver.sql("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION OFF")
    assert "ALLOW_SNAPSHOT_ISOLATION ON" in refusal("t")
    assert pipeline.store.batch_keys() == []


def test_sqlserver_copy_waits_for_the_capture_job(pipeline, captured):
    """The job owes changes from before the snapshot, which alone would undo what it shows."""
    captured.sql("UPDATE t SET v = N'early' WHERE id = 3")
    captured.wait_for_capture("dbo_t", 2)
    captured.sql("EXEC sys.sp_cdc_stop_job; UPDATE t SET v = N'x'; DELETE FROM t WHERE id = 1")
    exporter = pipeline.start_exporter("--once")
    exporter.wait_for_log("published batch")
    captured.sql("INSERT INTO t VALUES (1, N'after the snapshot', NULL)")
    assert [action for action, _, _ in pipeline.new_steps()] == ["gather"]
    captured.sql("EXEC sys.sp_cdc_start_job")
    exporter.wait()
    pipeline.import_()
    assert not difference(pipeline, "t", "id, v, body", schema="dbo")


@pytest.mark.standin
def test_sqlserver_is_followed_without_view_database_state(pipeline, captured):
    pipeline.set(source={"url": captured.url.replace("UID=sa", "UID=reader")})
    exporter = pipeline.start_exporter("--once")
    exporter.wait_for_log("VIEW DATABASE STATE")
    numbers = itertools.count(10)
    while exporter.running():
        captured.sql(f"INSERT INTO t (id) VALUES ({next(numbers)}); WAITFOR DELAY '00:00:00.05'")
    exporter.wait()
    pipeline.import_()
    assert len(pipeline.target.contents("dbo.t")) > 3


def lose_changes(database, rows):
    database.sql("DELETE FROM t WHERE id = 1; INSERT INTO t (id) VALUES (1)")
    database.wait_for_capture("dbo_t", rows)
    (newest,), = database.rows("SELECT sys.fn_cdc_get_max_lsn()")
    database.sql("EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_t',"
                 f" @low_water_mark = 0x{newest}, @threshold = 5000")


def test_sqlserver_gap_stops_until_someone_decides(pipeline, captured):
    assert_synced(pipeline)
    pipeline.exporter("check")
    lose_changes(captured, 2)
    assert "resync dbo.t" in pipeline.exporter("check", status=3).stdout
    for _ in range(2):
        assert "resync dbo.t" in pipeline.export(status=3).stderr
    pipeline.exporter("resync", "dbo.t")
    assert_synced(pipeline)

    captured.sql("EXEC sys.sp_cdc_disable_table @source_schema = N'dbo', @source_name = N't',"
                 " @capture_instance = N'dbo_t'; DELETE FROM t WHERE id = 2")
    captured.enable_capture("t")
    assert "gap" in pipeline.export(status=3).stderr
    pipeline.importer("recover", "--yes")
    assert_synced(pipeline)

    lose_changes(captured, 2)
    assert_synced(pipeline.set(source={"on_slot_lost": "resync"}))


def test_sqlserver_column_changes(pipeline, captured):
    assert_synced(pipeline)
    captured.sql("ALTER TABLE t ADD extra int")
    captured.sql("UPDATE t SET extra = id")
    assert 'no capture instance has its column "extra"' in pipeline.export(status=2).stderr
    captured.enable_capture("t", instance="second")
    assert_synced(pipeline, "id, v, extra")

    pipeline.start_both()
    captured.sql("ALTER TABLE t DROP COLUMN v")
    captured.sql("UPDATE t SET extra = 9 WHERE id = 1")
    pipeline.wait_until(lambda: not difference(pipeline, "t", "id, extra", schema="dbo"))
    captured.sql("ALTER TABLE t ADD v nvarchar(20)")
    pipeline.daemons[0].wait_for_log('no capture instance has its column "v"')


def test_sqlserver_computed_columns_are_left_out_aloud(pipeline, captured):
    captured.sql("ALTER TABLE t ADD twice AS id * 2")
    assert 'column "twice" of table dbo.t is left out' in pipeline.sync()[0].stderr
    assert list(pipeline.target.columns("dbo.t")) == ["id", "v", "body"]


def test_sqlserver_position_from_another_database_is_a_gap(pipeline, captured):
    assert_synced(pipeline)
    newest = pipeline.store.batches()[-1]
    pipeline.store.write("checkpoint.json", json.dumps({
        "format": 1, "stream": newest["stream"], "batch": newest["number"],
        "position": "7f" * 10}).encode())
    assert "restored" in pipeline.export(status=3).stderr


def test_sqlserver_backlog_is_cut_at_commits(pipeline, captured):
    assert_synced(pipeline)
    captured.sql(";".join(f"UPDATE t SET v = N'{number}'" for number in range(1500)))
    captured.wait_for_capture("dbo_t", 9000)
    pipeline.new_steps()
    pipeline.export()
    assert [sum(file["rows"] for file in step["files"])
            for _, _, step in pipeline.new_steps()] == [3, 3]
    assert_synced(pipeline)


def test_sqlserver_can_start_now(pipeline, captured):
    pipeline.set(source={"start": "now"}).sync()
    captured.sql("INSERT INTO t (id) VALUES (4)")
    assert_synced(pipeline, where="id = 4")


class Transfers(threading.Thread):
    """Moves money between two tables, so that every whole state has a total of 0."""

    def __init__(self, database):
        super().__init__(daemon=True)
        self.session, self.ended, self.count = database.session(), threading.Event(), 0
        for table in "debit", "credit":
            database.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, amount int); INSERT INTO"
                         f" {table} VALUES {', '.join(f'({n}, 0)' for n in range(20))}")
        database.enable_capture("debit", "credit")

    def run(self):
        draw = random.Random(1)
        while not self.ended.wait(0.01):
            amount, key = draw.randrange(100), 100 + self.count
            self.session.sql(f"""
                BEGIN TRANSACTION;
                UPDATE debit SET amount = amount - {amount} WHERE id = {draw.randrange(20)};
                INSERT INTO credit VALUES ({key}, {amount}), ({-key}, 0);
                DELETE FROM credit WHERE id < 0 AND id <> {-key}; COMMIT TRANSACTION""")
            self.count += 1

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.join()

    def wait(self, pipeline, more):
        goal = self.count + more
        pipeline.wait_until(lambda: self.count >= goal)


BOTH = [{"name": "debit", "mode": "cdc"}, {"name": "credit", "mode": "cdc"}]
TOTAL = "SELECT (SELECT sum(amount) FROM dbo.debit) + (SELECT sum(amount) FROM dbo.credit)"


def differences(pipeline):
    return "".join(difference(pipeline, table["name"], "id, amount", schema="dbo")
                   for table in BOTH)


def test_sqlserver_survives_kills_with_whole_transactions(make_pipeline, sqlserver, long):
    pipeline = make_pipeline(source=sqlserver, settings={"tables": BOTH,
                                                         "batch": {"interval": "100ms"}})
    draw = random.Random(2)
    with Transfers(sqlserver) as transfers:
        for number in range(60 if long else 7):
            daemons = pipeline.start_both()
            transfers.wait(pipeline, draw.randrange(5, 60))
            for daemon in daemons:
                daemon.kill()
            if number == 3:
                pipeline.sync()
            if number % 5 == 4:
                pipeline.exporter("resync", "dbo.credit")
            assert number < 3 or pipeline.target.value(TOTAL) == 0
    pipeline.sync()
    assert not differences(pipeline)


def test_sqlserver_is_verified_and_repaired_while_it_changes(make_pipeline, sqlserver):
    pipeline = make_pipeline(source=sqlserver, settings={"tables": BOTH})
    with Transfers(sqlserver):
        pipeline.sync()
        pipeline.exporter("verify")
        pipeline.sync()
        tables = json.loads(pipeline.importer("status", "--json").stdout)
        assert json.dumps(tables).count('"equal"') >= 2
        pipeline.target.sql("DELETE FROM dbo.credit WHERE id = 3")
        pipeline.exporter("verify", "--repair")
        pipeline.export()
        pipeline.import_(status=(0, 3))
    pipeline.sync()
    assert not differences(pipeline)
