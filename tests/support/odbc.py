"""Databases that the exporter reads through ODBC. Each has url, sql(text) and rows(text)."""

import collections
import contextlib
import itertools
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

import pymysql

from .compare import sample
from .pipeline import Pipeline
from .process import Process, free_port

PASSWORD = "s3cret;pass"


class Sqlite:
    is_redshift = False

    def __init__(self, path: Path) -> None:
        self.url = f"odbc:Driver=SQLite3;Database={path}"
        self.connection = sqlite3.connect(path, isolation_level=None)
        self.sql("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")

    def sql(self, text: str) -> None:
        self.connection.executescript(text)

    def insert(self, table: str, rows: list[tuple]) -> None:
        self.connection.execute("BEGIN")
        self.connection.executemany(
            f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        self.connection.execute("COMMIT")

    def rows(self, text: str) -> list[tuple]:
        return self.connection.execute(text).fetchall()

    def close(self) -> None:
        self.connection.close()


class MariadbServer:
    """Its own time zone is not UTC, and it limits results, as some real servers do."""

    def __init__(self, *options: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="redferry-mariadb-"))
        self.port = free_port()
        self._numbers = itertools.count(1)
        common = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=32M",
                  "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync",
                  *["--user=root"] * (os.geteuid() == 0)]
        Process(["mariadb-install-db", *common, "--auth-root-authentication-method=normal",
                 "--skip-test-db"], self.folder / "install").wait()
        self.server = Process(
            ["/usr/sbin/mariadbd", *common, "--bind-address=127.0.0.1", f"--port={self.port}",
             f"--socket={self.folder}/socket", "--max-allowed-packet=256M",
             "--default-time-zone=+05:30", *options], self.folder / "server")
        self.server.wait_until(self._accepts_connections, "start-up")
        self.admin.sql(f"CREATE USER reader@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';"
                       "GRANT SELECT ON *.* TO reader@'127.0.0.1';"
                       "SET GLOBAL sql_select_limit = 50")

    def _accepts_connections(self) -> bool:
        with contextlib.suppress(pymysql.OperationalError):
            self.admin = Mariadb(self, "mysql")
            return True
        return False

    def create_database(self) -> "Mariadb":
        name = f"db{next(self._numbers)}"
        self.admin.sql(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        return Mariadb(self, name)

    def close(self) -> None:
        self.server.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Mariadb:
    is_redshift = False

    def __init__(self, server: MariadbServer, name: str) -> None:
        self.server, self.name = server, name
        self.url = self.url_with()
        self.connection = pymysql.connect(
            host="127.0.0.1", port=server.port, user="root", database=name, autocommit=True,
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS, ssl_disabled=True,
            max_allowed_packet=256 << 20,
            init_command="SET time_zone = '+00:00', sql_mode = '', sql_select_limit = 100000000")

    def url_with(self, port: int | None = None, password: str | None = PASSWORD) -> str:
        return (f"odbc:Driver={{MariaDB Unicode}};Server=127.0.0.1;Port={port or self.server.port};"
                f"Database={self.name};UID=reader" + (f";PWD={{{password}}}" if password else ""))

    def sql(self, text: str) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(text)
            while cursor.nextset():
                pass

    def insert(self, table: str, rows: list[tuple]) -> None:
        with self.connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)

    def rows(self, text: str) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(text)
            return list(cursor.fetchall())

    def close(self) -> None:
        self.connection.close()


def difference(pipeline: Pipeline, table: str, columns: str, where: str = "1 = 1",
               schema: str = "public") -> str:
    """How a table's rows differ between the two sides, as text; empty if they do not."""
    def spelled(rows: list[tuple]) -> collections.Counter:
        return collections.Counter(
            tuple(None if cell is None else str(cell) for cell in row) for row in rows)
    if not pipeline.target.has_table((schema, table)):
        return f"{table} is not on the target"
    expected = spelled(pipeline.source.rows(f"SELECT {columns} FROM {table} WHERE {where}"))
    actual = spelled(pipeline.target.text_rows(f"SELECT {columns} FROM {schema}.{table}"))
    return "" if expected == actual else (
        f"{table}: missing {sample(expected - actual)}, surplus {sample(actual - expected)}")
