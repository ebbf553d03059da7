"""`redferry-import load`: what becomes of the table, on both targets."""

import gzip
import json
import os
import signal
import subprocess
from datetime import date, datetime, timezone
from decimal import Decimal

import pytest
import zstandard
from support.loading import Loader


@pytest.fixture
def loader(pipeline):
    return Loader(pipeline)


@pytest.fixture
def pg_loader(pg_pipeline):
    return Loader(pg_pipeline)


@pytest.fixture
def rs_loader(rs_pipeline):
    return Loader(rs_pipeline)


def test_appending_and_merging(loader):
    loader.create("id int, name varchar(20), seen date, note varchar(9) DEFAULT 'none'")
    assert loader.load("id,name,seen\n1,a,2024-01-01\n2,b,2024-01-01\n3,,\n4,d,\n") == (4, 0, 0, 0)
    loader.target.sql("UPDATE t SET note = 'mine' WHERE id = 2")

    day = date(2024, 1, 1)
    changes = "NAME,ID\na,1\nb ,2\n,3\ne,5\n"
    assert loader.load(changes, "--key", "id") == (1, 1, 0, 2)
    assert loader.load(changes, "--key", "id", "--delete-missing") == (0, 0, 1, 4)
    assert loader.rows() == [(1, "a", day, "none"), (2, "b ", day, "mine"),
                             (3, None, None, "none"), (5, "e", None, "none")]

    assert loader.load("id\n1\n6\n", "--key", "id") == (1, 0, 0, 1)
    assert loader.load("id,name\n") == (0, 0, 0, 0)
    loader.refuse("id,name\n", "--key", "id", "--delete-missing", says="would empty public.t")
    assert loader.load('{"id": 1}\n') == (1, 0, 0, 0)
    loader.refuse("id,name\n2,x\n1,y\n", "--key", "id", says="line 3: .*id = 1 matches several")


def test_a_key_of_several_columns_and_blanks(loader):
    loader.create('"order" varchar(9), "line, no" int, v int')
    rows = 'order,"line, no",v\na,1,1\na ,1,2\na,2,3\n'
    key = "--key", "Order", "--key", "line, no"
    assert loader.load(rows, *key) == (3, 0, 0, 0)
    assert loader.load(rows.replace("a ,1,2", "a ,1,9"), *key) == (0, 1, 0, 2)
    assert loader.load(rows, "--key", "order,v") == (1, 0, 0, 2)
    assert loader.rows("v") == [("a", 1, 1), ("a ", 1, 2), ("a", 2, 3), ("a ", 1, 9)]


def test_repeated_keys_and_newer(loader):
    loader.create("id int, v varchar(9), at int")
    loader.target.sql("INSERT INTO t VALUES (1, 'kept', 5), (2, 'old', 5), (3, 'old', NULL),"
                      " (4, 'kept', 5)")
    first = "id,v,at\n1,x,4\n2,new,7\n3,new,1\n4,x,5\n5,x,\n5,new,1\n"
    second = "id,v,at\n2,x,6\n2,new,7\n"
    loader.refuse(first, "--key", "id", says="line 7: the key id = 5 is repeated.*line 6.*--newer")
    assert loader.load([first, second], "--key", "id", "--newer", "at") == (1, 2, 0, 2)
    assert loader.rows() == [(1, "kept", 5), (2, "new", 7), (3, "new", 1), (4, "kept", 5),
                             (5, "new", 1)]
    loader.refuse("id,v,at\n1,a,9\n1,b,9\n", "--key", "id", "--newer", "at", says="neither")
    loader.refuse("id,v\n1,a\n", "--key", "id", "--newer", "at", says='lack column "at"')


@pytest.mark.parametrize("repeated, unusual", [(3, None), (3, 6), (6, 3), (4, 4), (5, 4)])
def test_a_row_that_postgres_refuses_is_found_in_either_format(pg_loader, repeated, unusual):
    pg_loader.create("id int PRIMARY KEY, v text, n numeric")
    rows = "".join(f'{1 if n == repeated else n},"a\nb",{"NaN" if n == unusual else n}\n'
                   for n in range(1, 9))
    pg_loader.refuse(f"id,v,n\n{rows}", says=f"error: [^:]*file1: line {2 * repeated}: .*duplicate")


def test_a_primary_key_is_not_repeated(loader):
    loader.create("id int PRIMARY KEY, v int")
    assert loader.load("id,v\n1,1\n") == (1, 0, 0, 0)
    loader.refuse("id,v\n2,2\n\n1,1\n", says="line 4: .*duplicate")
    loader.refuse("id,v\n3,3\n1,2\n4,4\n", "--key", "v", says="line 3: .*duplicate")


def test_values_arrive_exactly(loader):
    redshift = loader.target.is_redshift
    loader.create("id bigint, text varchar(40), amount numeric(38,10), ratio float8, ok boolean,"
                  f" at timestamptz, doc {'super' if redshift else 'jsonb'},"
                  f" bytes {'varbyte' if redshift else 'bytea'}")
    texts = ["007", "", " a ", "\\N", "\\.", 'say "hi",\r\nthen', "NULL", "é😀\t\\", "1e5", None]
    lines = "".join(
        f'{{"id": {2**63 - 1 - i}, "text": {json.dumps(text)}, "ratio": 0.1, "ok": true,'
        ' "amount": 1234567890123456789012345678.0123456789, "bytes": "\\\\x00ff",'
        ' "at": "2024-03-01T01:30:00.000001+02:00", "doc": {"n": [9007199254740993]}}\n'
        for i, text in enumerate(texts))
    assert loader.load(lines, "--key", "id") == (len(texts), 0, 0, 0)
    assert loader.target.rows("SELECT id, text, amount, ratio, ok, at FROM t ORDER BY id DESC") == [
        (2**63 - 1 - i, text, Decimal("1234567890123456789012345678.0123456789"), 0.1, True,
         datetime(2024, 2, 29, 23, 30, 0, 1, timezone.utc)) for i, text in enumerate(texts)]
    doc, binary = loader.target.text_rows("SELECT doc, bytes FROM t")[0]
    assert (json.loads(doc), binary.removeprefix("\\x")) == ({"n": [9007199254740993]}, "00ff")

    assert loader.load(lines, "--key", "id") == (0, 0, 0, len(texts))
    assert loader.load(lines.replace("993]", "992]", 1), "--key", "id") == (0, 1, 0, len(texts) - 1)


def test_compressed_files_in_s3_and_from_a_pipe(make_pipeline, target):
    loader = Loader(make_pipeline(target, store="s3"))
    loader.create("id int")
    store = loader.pipeline.store
    store.write("in/a b.gz", gzip.compress(b"id\n1\n") + gzip.compress(b"2\n"))
    url = f"{store.settings['url']}/shop/in/a b.gz"
    packed = loader.save(zstandard.compress(b'{"id": 3}\n') + zstandard.compress(b'{"id": 4}'))
    with subprocess.Popen(["printf", "id\n5\n"], stdout=subprocess.PIPE) as pipe:
        loader.run(url, packed, "-", stdin=pipe.stdout)
    assert loader.rows() == [(1,), (2,), (3,), (4,), (5,)]
    assert store.keys() == ["in/a b.gz"]
    assert "no such object" in loader.run(url + "x", status=(1, 2)).stderr


def test_only_the_target_needs_configuring(pg_loader):
    pg_loader.target.sql('CREATE SCHEMA s; CREATE TABLE s."Orders" (id int);'
                         "CREATE VIEW v AS SELECT 1 AS id")
    pg_loader.pipeline.config = {"target": {"url": pg_loader.target.url}}
    path = pg_loader.save("id\n1\n")
    assert "1 inserted" in pg_loader.run(path, table="s.Orders").stdout
    assert "nearest name is s.Orders" in pg_loader.run(path, table="s.order", status=2).stderr
    assert "not a table" in pg_loader.run(path, table="v", status=2).stderr
    for words, says in [(["--key", "di"], 'nearest is "id"'), (["--delete-missing"], "needs --key"),
                        (["--encoding", "x"], "not known"), (["--delimiter", "ab"], "one ASCII"),
                        (["--date-format", "MM"], "a day"), (["nowhere.csv"], "No such file")]:
        assert says in pg_loader.run(path, *words, table="s.Orders", status=2).stderr
    assert pg_loader.target.rows('SELECT * FROM s."Orders"') == [(1,)]


def test_what_postgresql_refuses_is_traced_to_its_line(pg_loader):
    pg_loader.target.sql("CREATE TYPE mood AS ENUM ('good'); CREATE DOMAIN cents AS numeric(5,2)")
    pg_loader.create("id int, note text, mood mood, price cents CHECK (price > 0)")
    start = 'id,note,mood,price\n1,"a\nb",good,1\n\n2,"c\n\nd",,2\n'
    for key in [], ["--key", "id"]:
        pg_loader.refuse(start + "3,,bad,1\n4,,,1\n", *key, says="line 8: column mood: .*bad")
        pg_loader.refuse(start + "3,,,-1\n4,,,1\n", *key, says="line 8: .*check constraint")
    pg_loader.refuse(start + "3,,,1.005\n", says='line 8, column "price".*decimal places')


def test_postgresql_types_and_generated_columns(pg_loader):
    pg_loader.create("id int GENERATED ALWAYS AS IDENTITY, tags text[], grid int[], doc json,"
                     " twice int GENERATED ALWAYS AS (id * 2) STORED")
    line = '{"id": 7, "tags": ["a,\\"b\\\\", null, "null"], "grid": [[1], [2]], "doc": "x"}\n'
    assert pg_loader.load(line, "--key", "id") == (1, 0, 0, 0)
    assert pg_loader.load(line, "--key", "id") == (0, 0, 0, 1)
    assert pg_loader.load('tags\n"{a,b}"\n') == (1, 0, 0, 0)
    assert pg_loader.rows() == [(1, ["a", "b"], None, None, 2),
                                (7, ['a,"b\\', None, "null"], [[1], [2]], "x", 14)]
    pg_loader.refuse("id,twice\n8,16\n", says='--ignore "twice"')


def test_a_merge_into_an_empty_table_keeps_the_order_and_does_not_rescan(pg_loader):
    pg_loader.create("n serial, id int PRIMARY KEY")
    pg_loader.target.sql("ANALYZE t")
    pg_loader.load("id\n" + "".join(f"{-i}\n" for i in range(1, 20001)), "--key", "id")
    pg_loader.pipeline.wait_until(lambda: pg_loader.target.value(
        "SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 't'"))
    assert pg_loader.target.value("SELECT heap_blks_hit FROM pg_statio_user_tables"
                                  " WHERE relname = 't'") < 100_000
    assert pg_loader.rows() == [(i, -i) for i in range(1, 20001)]


def test_a_stopped_load_fails_and_leaves_nothing(pg_loader):
    pg_loader.create("id int")
    holder = pg_loader.target.session()
    holder.sql("BEGIN; INSERT INTO t VALUES (1)")
    process = pg_loader.start(pg_loader.save("id\n1\n2\n"), "--key", "id")
    process.wait_until(lambda: pg_loader.target.value(
        "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 't'::regclass"))
    process.signal(signal.SIGTERM)
    assert "Nothing was loaded" in process.wait(1).stderr
    holder.sql("COMMIT")
    assert pg_loader.rows() == [(1,)]


def test_memory_does_not_grow_with_the_file(pg_loader):
    pg_loader.create("v text")
    row = b"x" * 10_000 + b"\n"
    path = pg_loader.save(zstandard.compress(b"v\n") + zstandard.compress(row * 1000) * 10)
    process = pg_loader.run(path, env={"ASAN_OPTIONS": "exitcode=99:quarantine_size_mb=1"})
    assert "10000 inserted" in process.stdout
    assert process.peak_memory < 90_000_000
    pg_loader.refuse(zstandard.compress(b'v\n"' + row * 2000), says="line 2: .*limit of 16 MB")


def test_what_redshift_cannot_hold(rs_loader):
    rs_loader.create("name varchar(4), code char(2), ratio float8")
    rs_loader.refuse("name\nok\nééé\n", says='line 3, column "name".*too long')
    rs_loader.refuse("code\né\n", says="not ASCII")
    rs_loader.refuse("ratio\nNaN\n", says="NaN or infinite")
    wide = [f"c{i}" for i in range(70)]
    rs_loader.target.sql("DROP TABLE t")
    rs_loader.create(", ".join(f"{name} varchar(60000)" for name in wide))
    rs_loader.refuse(",".join(wide) + "\n" + ",".join(["x" * 60000] * 70), says="line 2: .*4 MB")


@pytest.mark.standin
def test_redshift_gets_one_copy_and_the_store_is_tidied(rs_loader):
    rs_loader.create("id int, v varchar(60000)")
    rs_loader.target.forget_statements()
    assert rs_loader.load(["id\n1\n", "id\n2\n"], "--key", "id") == (2, 0, 0, 0)
    words = [statement.split()[0] + " MANIFEST" * (" MANIFEST" in statement)
             for statement in rs_loader.target.statements()]
    assert (words.count("COPY MANIFEST"), words.count("COMMIT")) == (1, 1)
    enough_for_a_file = "".join(f"1,{os.urandom(30000).hex()}\n" for _ in range(700))
    rs_loader.refuse(f"id,v\n{enough_for_a_file}x,\n", says='line 702, column "id"')
    assert rs_loader.pipeline.store.keys() == []
