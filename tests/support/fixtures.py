"""The pytest fixtures; support/__init__.py describes them."""

import contextlib
import os
import uuid

import pytest
from psycopg.conninfo import make_conninfo

from .database import Database, Session, StandinDatabase
from .handoff import DirectoryStore, Queue, S3Store
from .pipeline import Pipeline
from .postgres import Cluster, binaries
from .process import Programs
from .proxy import HttpProxy, TcpProxy
from .services import Minio, Moto, RealBucket, Standin

REAL_REDSHIFT = os.environ.get("REDFERRY_TEST_REDSHIFT_URL")


def serve(server):
    with contextlib.closing(server):
        yield server


def unique_name():
    return f"test_{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def source_cluster():
    yield from serve(Cluster())


@pytest.fixture(scope="session")
def target_cluster():
    """Apart from the source, where its open transactions would hold up the making of slots."""
    yield from serve(Cluster(wal_level="minimal", max_wal_senders=0))


@pytest.fixture(scope="session")
def s3():
    yield from serve(Minio())


@pytest.fixture(scope="session")
def sqs():
    yield from serve(Moto())


@pytest.fixture(scope="session")
def standins(s3):
    """standins(*options) is the running stand-in with those command-line options."""
    running = {}
    with contextlib.ExitStack() as stack:
        backend = stack.enter_context(contextlib.closing(
            Cluster(wal_level="minimal", max_wal_senders=0)))

        def get(*options):
            if options not in running:
                running[options] = Standin(backend, s3, *options)
                stack.callback(running[options].close)
            return running[options]
        yield get


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds once the test's programs have ended."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def programs(tmp_path, cleanup):
    yield from serve(Programs(tmp_path))


def factory(cleanup, kind):
    return lambda *args, **options: cleanup.enter_context(
        contextlib.closing(kind(*args, **options)))


@pytest.fixture
def make_cluster(cleanup):
    return factory(cleanup, Cluster)


@pytest.fixture
def make_http_proxy(cleanup):
    return factory(cleanup, HttpProxy)


@pytest.fixture
def make_tcp_proxy(cleanup):
    return factory(cleanup, TcpProxy)


@pytest.fixture
def make_database(cleanup):
    def make(cluster, options=""):
        database = cluster.create_database(options)
        cleanup.callback(cluster.drop_database, database)
        return database
    return make


def real_redshift_database(cleanup):
    name, admin = unique_name(), cleanup.enter_context(Session(REAL_REDSHIFT, is_redshift=True))
    admin.sql(f"CREATE DATABASE {name}")
    cleanup.callback(admin.sql, f"DROP DATABASE {name}")
    return Database(make_conninfo(REAL_REDSHIFT, dbname=name), name, is_redshift=True)


@pytest.fixture
def make_redshift(request, cleanup, make_database):
    def make(serverless=False):
        if REAL_REDSHIFT and not request.node.get_closest_marker("standin"):
            return cleanup.enter_context(real_redshift_database(cleanup))
        standin = request.getfixturevalue("standins")(*["--serverless"] * serverless)
        return cleanup.enter_context(StandinDatabase(standin, make_database(standin.backend)))
    return make


@pytest.fixture
def source(source_cluster, make_database):
    return make_database(source_cluster)


@pytest.fixture
def pg_target(target_cluster, make_database):
    return make_database(target_cluster)


@pytest.fixture
def redshift(make_redshift):
    return make_redshift()


@pytest.fixture(params=["postgres", pytest.param("redshift", marks=pytest.mark.redshift)])
def target(request):
    return request.getfixturevalue("pg_target" if request.param == "postgres" else "redshift")


@pytest.fixture
def make_pipeline(request, programs, cleanup, make_http_proxy):
    need = request.getfixturevalue

    def make_store(kind, name, real):
        if kind == "directory":
            return DirectoryStore(programs.folder / unique_name(), name)
        if not real:
            return S3Store(need("s3"), unique_name(), name)
        store = S3Store(RealBucket(os.environ["REDFERRY_TEST_S3_URL"]), unique_name(), name)
        cleanup.callback(lambda: [store.delete(key) for key in store.keys()])
        return store

    def make(target=None, source=None, store=None, queue=None, proxy=False, name="shop",
             settings=None):
        source, target = source or need("source"), target or need("pg_target")
        warehouses = [database for database in (source, target) if database.is_redshift]
        real = any(database.cluster is None for database in warehouses)
        if real and proxy:
            pytest.skip("the proxy stands only in front of local servers")
        store = store or ("s3" if warehouses or queue or proxy else "directory")
        pipeline = Pipeline(programs, name, source, target, make_store(store, name, real),
                            queue and Queue(need("sqs"), unique_name(), fifo=queue == "fifo"))
        if proxy:
            endpoints = need("s3").endpoint, queue and need("sqs").endpoint
            pipeline.proxy = {side: make_http_proxy(*endpoints) for side in ("export", "import")}
        return pipeline.set(**(settings or {}))
    return make


@pytest.fixture
def pipeline(make_pipeline, target):
    return make_pipeline(target)


@pytest.fixture
def pg_pipeline(make_pipeline, pg_target):
    return make_pipeline(pg_target)


@pytest.fixture
def rs_pipeline(make_pipeline, redshift):
    return make_pipeline(redshift)


@pytest.fixture
def long(request):
    """Whether --long was given: seeded tests then run many more rounds."""
    return request.config.getoption("--long")


@pytest.fixture
def wal2json():
    if not (binaries().parent / "lib/wal2json.so").exists():
        pytest.skip("this PostgreSQL has no wal2json")
