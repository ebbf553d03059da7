"""Fixtures that run the real programs against real servers, all on loopback.

    def test_an_update_arrives(pipeline):         # runs twice: into PostgreSQL, into the stand-in
        pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT ...")
        pipeline.sync()                           # export run --once, import run --once
        pipeline.source.sql("UPDATE t SET v = 'x'")
        pipeline.sync()
        pipeline.assert_equal()                   # every table in public, cell by cell

Fixtures (support/fixtures.py). Servers start on first use, once for each pytest worker.
    pipeline, pg_pipeline, rs_pipeline   into both targets, PostgreSQL alone, the stand-in alone
    make_pipeline(target=, source=, store="directory"|"s3", queue="standard"|"fifo",
                  proxy=True, name=, settings={...})
    source, pg_target, redshift, target  fresh Databases; `target` is each of the two before it
    make_database(cluster, options), make_redshift(serverless=)   further ones
    source_cluster, target_cluster       shared Clusters: leave their settings and uptime alone
    make_cluster(**settings)             a private Cluster, with stop(), start() and restart()
    s3, sqs                              MinIO and moto: .endpoint, .client (boto3), s3.bucket
    make_http_proxy(endpoint), make_tcp_proxy(port)               see support/proxy.py
    programs                             run("export", "--help", status=0, env=), start(...)

Pipeline (support/pipeline.py)
    set(tables=[{"name": "public.t", "mode": "full"}], target={"existing": "replace"})
                                         merges into .config; None removes a key
    export(status=0), import_(status=0), sync()                   run --once
    exporter("resync", "public.t", status=0), importer("status", "--json")    any command
    start_exporter(), start_importer()   daemons; each call returns a Process
    wait_equal(), wait_until(condition)  poll, and fail at once if a daemon has died
    assert_equal("public.t", as_="other.t", where=, target_where=, columns=), assert_tidy()
    store.keys("data/"), .read(key), .write(key, data), .delete(key), .batches()
    queue.count(), .send(body), .take()
    proxy["export"], proxy["import"]     with proxy=True: what each side sends to S3 and SQS
    new_steps(), tables_copied()         what the batches since the last call hold
    env, name, slot, slot_value(expression)

Process (support/process.py): stdout, stderr, status, peak_memory, wait_for_log(pattern),
    signal(n), kill(), stop() (SIGTERM, expects 0), wait(status). A sanitizer report fails the test.

Database (support/database.py): sql(text, params), rows(text), value(text) (Python values),
    text_rows(text), session() (a further connection), url, is_redshift, has_table(name),
    columns(name); on the stand-in, statements() and backend (the PostgreSQL behind it).

support/pgbench.py has Pgbench(database) and sums(); support/scenario.py plays SQL scripts.
"""
