"""What the target keeps and what leaves the source, in every mode."""

import hashlib
import hmac
import random

import pytest
import zstandard

RULES = {
    "cdc": {},
    "full": {"mode": "full"},
    "hash": {"mode": "hash"},
    "version": {"mode": "version", "cursor": "version"},
}
KEY = "an-unguessable-key-for-the-masks"


def entries(modes=RULES, **rule):
    return [{"name": f"t_{mode}"} | RULES[mode] | rule for mode in modes]


def in_each(database, statement, modes=RULES):
    for mode in modes:
        database.sql(statement.replace("@", f"t_{mode}"))


def state_at(target, table, time):
    return sorted(target.rows(f"SELECT id, v FROM {table} WHERE _valid_from <= %(t)s"
                              " AND (_valid_to IS NULL OR _valid_to > %(t)s)", {"t": time}))


def versions_in(states):
    return sum(len(set(state) - set(before)) for before, state in zip([[]] + states, states))


def test_history_matches_a_log_of_the_sources_states(pipeline):
    source, target, chance = pipeline.source, pipeline.target, random.Random(5)
    in_each(source, "CREATE TABLE @ (id int PRIMARY KEY, v int, version serial)")
    in_each(source, "INSERT INTO @ VALUES (1, 0), (2, 0), (3, 0)")
    listed = entries(keep="history")
    listed[-1]["reconcile_every"] = "1ms"
    pipeline.set(tables=listed)
    commits, runs, serial = [], [], iter(range(1, 1000))

    def record(log):
        log.append((source.value("SELECT clock_timestamp()"),
                    sorted(source.rows("SELECT id, v FROM t_cdc"))))

    def run():
        pipeline.export()
        record(runs)
        record(commits)

    def statement():
        key, value = chance.randint(1, 5), next(serial)
        return chance.choice([
            f"INSERT INTO @ VALUES ({key}, {value}) ON CONFLICT (id)"
            f" DO UPDATE SET v = {value}, version = DEFAULT",
            f"UPDATE @ SET v = {value}, version = DEFAULT WHERE id >= {key}",
            f"UPDATE @ SET v = v WHERE id = {key}", f"DELETE FROM @ WHERE id = {key}"])

    run()
    for turn in range(4):
        for _ in range(6):
            source.sql("BEGIN")
            for text in [statement() for _ in range(chance.randint(1, 3))]:
                in_each(source, text)
            source.sql("COMMIT")
            record(commits)
        run()
        if turn == 1:
            pipeline.import_()
            pipeline.exporter("resync", *(f"public.t_{mode}" for mode in RULES))
            run()
    pipeline.import_()

    for mode in RULES:
        table, log = f"t_{mode}", commits if mode == "cdc" else runs
        for time, state in log:
            assert state_at(target, table, time) == state, f"{table} at {time}"
        assert target.value(f"SELECT count(*) FROM {table}") == versions_in(
            [state for _, state in log]), table


def masked(value):
    return hmac.new(KEY.encode(), value.encode(), hashlib.sha256).hexdigest()


def stored_bytes(store):
    for key in store.keys():
        data = store.read(key)
        packed = key.endswith(".zst") and data
        yield zstandard.ZstdDecompressor().decompressobj().decompress(data) if packed else data


@pytest.mark.parametrize("engine", ["postgres", pytest.param("redshift", marks=[
    pytest.mark.redshift, pytest.mark.standin])])
def test_hidden_values_reach_no_object_and_no_log(request, make_pipeline, make_redshift, engine):
    source = request.getfixturevalue("source") if engine == "postgres" else make_redshift()
    modes = [mode for mode in RULES if engine == "postgres" or mode != "cdc"]
    in_each(source, "CREATE TABLE @ (mail varchar(40) PRIMARY KEY, version int, code char(12),"
                    " salary varchar(40))", modes)
    in_each(source, "INSERT INTO @ VALUES ('SECRET-a', 1, 'SECRET-b', 'SECRET-c'),"
                    " ('SECRET-d', 2, NULL, 'SECRET-e'), ('SECRET-f', 3, '', '')", modes)
    pipeline = make_pipeline(source=source).set(
        source={"mask_key": KEY},
        tables=entries(modes, mask_columns=["mail", "code"], exclude_columns=["salary"]))
    seen = []

    def sync():
        seen.append(pipeline.export("--verbose").stderr.encode())
        seen.extend(stored_bytes(pipeline.store))
        seen.append(pipeline.import_("--verbose").stderr.encode())
    sync()
    in_each(source, "INSERT INTO @ VALUES ('SECRET-g', 4, 'SECRET-b', 'SECRET-h')", modes)
    in_each(source, "DELETE FROM @ WHERE version = 3", modes)
    sync()

    unsalted = hashlib.md5(b"SECRET-a").hexdigest().encode()
    assert [text for text in seen if b"SECRET-" in text or KEY.encode() in text
            or unsalted in text] == []
    assert not source.is_redshift or KEY not in "".join(source.statements())
    for mode in modes:
        assert list(pipeline.target.columns(f"t_{mode}")) == ["mail", "version", "code"]
        assert pipeline.target.rows(
            f"SELECT mail, code FROM t_{mode} WHERE version <> 3 OR '{mode}' <> 'version'"
            " ORDER BY version") == [
                (masked("SECRET-a"), masked("SECRET-b")), (masked("SECRET-d"), None),
                (masked("SECRET-g"), masked("SECRET-b"))]


@pytest.mark.parametrize("mode", RULES)
def test_privacy_fails_closed(pg_pipeline, mode):
    pipeline, source, table = pg_pipeline, pg_pipeline.source, f"t_{mode}"
    source.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, version serial, mail text, pay text)")
    source.sql(f"INSERT INTO {table} VALUES (1, DEFAULT, 'SECRET-a', 'SECRET-b')")
    rule = {"mask_columns": ["mail"], "exclude_columns": ["pay"]}

    def refused(cause):
        source.sql(f"UPDATE {table} SET version = DEFAULT")
        log = pipeline.export(status=2).stderr
        assert cause in log and "SECRET-" not in log
        assert [data for data in stored_bytes(pipeline.store) if b"SECRET-" in data] == []

    pipeline.set(source={"mask_key": KEY},
                 tables=entries([mode], **rule | {"mask_columns": ["male"]}))
    refused('"male", which is not one of its columns')
    pipeline.set(tables=entries([mode], **rule)).sync()

    source.sql(f"ALTER TABLE {table} RENAME pay TO wage; ALTER TABLE {table} ADD pay text")
    refused("a rename would reveal it")
    source.sql(f"ALTER TABLE {table} DROP pay; ALTER TABLE {table} RENAME wage TO pay")

    pipeline.set(source={"mask_key": KEY[::-1]})
    refused("source.mask_key is not the key")
    pipeline.set(source={"mask_key": KEY}).sync()
    assert pipeline.target.rows(f"SELECT mail, version FROM {table}") == [
        (masked("SECRET-a"), source.value(f"SELECT version FROM {table}"))]


@pytest.mark.parametrize("mode", ["cdc", "full"])
def test_a_skipped_table_stays_out_when_it_is_renamed(pg_pipeline, mode):
    pipeline, source = pg_pipeline, pg_pipeline.source
    source.sql("CREATE TABLE open (id int PRIMARY KEY); CREATE TABLE vault (v text PRIMARY KEY);"
               "INSERT INTO vault VALUES ('SECRET-a')")
    tables = [{"name": "public.*", "mode": mode}, {"name": "vault", "skip": True}]
    assert "to skip" not in pipeline.set(tables=tables).sync()[0].stderr
    source.sql("ALTER TABLE vault RENAME TO vault_old; INSERT INTO vault_old VALUES ('SECRET-b');"
               "INSERT INTO open VALUES (1)")
    for _ in range(2):
        log = pipeline.export(status=2).stderr
        assert "it was skipped as public.vault" in log and "no table vault to skip" in log
    assert [data for data in stored_bytes(pipeline.store) if b"SECRET-" in data] == []
    pipeline.import_()
    pipeline.assert_equal("open")
    pipeline.set(tables=[*tables, {"name": "vault_old"}]).sync()
    pipeline.assert_equal()


def test_versions_keep_their_order_when_commit_times_go_back(pipeline):
    source = pipeline.source
    source.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
    pipeline.set(tables=[{"name": "t", "keep": "history"}]).sync()
    source.sql("SELECT pg_replication_origin_create(current_database())")
    with source.session() as session:
        session.sql("SELECT pg_replication_origin_session_setup(current_database())")
        for n, days in enumerate([-1, 3, 2, 1], 1):
            session.sql(f"SELECT pg_replication_origin_xact_setup('0/{n}', now() + '{days} days');"
                        f"{'TRUNCATE t' if n == 4 else 'DELETE FROM t'};"
                        f"INSERT INTO t VALUES (1, {n})")
            pipeline.sync()
    source.sql("UPDATE t SET n = 5")
    pipeline.exporter("resync", "t")
    pipeline.sync()
    versions = pipeline.target.rows("SELECT n, _valid_from, _valid_to FROM t ORDER BY 2")
    assert [n for n, _, _ in versions] == [0, 1, 2, 3, 4, 5]
    assert [end for _, _, end in versions] == [start for _, start, _ in versions[1:]] + [None]
