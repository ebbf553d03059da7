"""Throwaway PostgreSQL clusters."""

import functools
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from .database import Database, Session, quote
from .process import Process, clean_environment, free_port

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_replication_slots": 40,
    "max_wal_senders": 40,
    "max_prepared_transactions": 10,
    "max_locks_per_transaction": 256,
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "jit": "off",
    "timezone": "UTC",
}


@functools.cache
def binaries():
    if "REDFERRY_PG_BIN" in os.environ:
        return Path(os.environ["REDFERRY_PG_BIN"])
    found = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert found, "no PostgreSQL server is installed: run tests/run, or set REDFERRY_PG_BIN"
    return max(found, key=lambda path: float(path.parts[-3])).parent


@functools.cache
def plugin_settings():
    """Newer servers load only the output plugins that they are told to."""
    known = subprocess.check_output([binaries() / "postgres", "--describe-config"], text=True)
    if "output_plugin_libraries" not in known:
        return {}
    return {"output_plugin_libraries": "pgoutput,test_decoding,wal2json"}


class Cluster:
    """Trusts every loopback connection. Settings given as None take the server's default."""

    def __init__(self, **settings):
        self.owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="redferry-pg-"))
        if self.owner:
            os.chown(self.folder, self.owner.pw_uid, self.owner.pw_gid)
        self.data = self.folder / "data"
        self.port = free_port()
        self.settings = SETTINGS | plugin_settings() | settings
        self.admin = Session(self.url())
        self.server = None
        self._numbers = itertools.count(1)
        self.tool("initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8",
                  "--locale=C", "--no-sync").wait()
        self.start()
        self.release = self.admin.connection.info.server_version
        self.version = self.release // 10000

    def url(self, database="postgres", user="postgres", port=None):
        return f"postgresql://{user}@127.0.0.1:{port or self.port}/{database}"

    def tool(self, name, *arguments):
        """Starts one of PostgreSQL's programs as the cluster's owner."""
        env = clean_environment() | {"LC_ALL": "C"}
        return Process([binaries() / name, *arguments], self.folder / name, env, self.owner,
                       cwd=self.folder)

    def start(self):
        options = [f"--{name}={value}" for name, value in self.settings.items()
                   if value is not None]
        self.server = self.tool("postgres", "-D", self.data, "-p", self.port, *options)
        self.server.wait_until(self._accepts_connections, "start-up")

    def _accepts_connections(self):
        try:
            return self.admin.value("SELECT true")
        except psycopg.OperationalError:
            return False

    def stop(self, crash=False):
        """Sessions on this cluster must be closed; they reconnect on their next use."""
        self.admin.close()
        self.server.signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.server.wait(None)

    def restart(self, crash=False):
        self.stop(crash)
        self.start()

    def create_database(self, options="", name=None):
        name = name or f"db{next(self._numbers)}"
        # The default strategy would put the whole template in the WAL that slots then read.
        strategy = "STRATEGY FILE_COPY" if self.version >= 15 else ""
        self.admin.sql(f"CREATE DATABASE {quote(name)} {options} {strategy}")
        return Database(self.url(name), name, self)

    def drop_database(self, database):
        database.close()
        if self.server.running():
            self.server.wait_until(lambda: self._try_drop(database.name), "the database to go")

    def _try_drop(self, name):
        try:
            if self.admin.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                               " WHERE datname = %s", [name]):
                return False
            self.admin.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                           " WHERE database = %s", [name])
            self.admin.sql(f"DROP DATABASE IF EXISTS {quote(name)}")
        except (psycopg.errors.ObjectInUse, psycopg.errors.UndefinedObject):
            return False
        return True

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self.folder, ignore_errors=True)
