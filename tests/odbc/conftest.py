import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.fixtures import serve
from support.odbc import Mariadb, MariadbServer, Sqlite
from support.sqlserver import REAL_SERVER, SqlServer, SqlServerStandin


@pytest.fixture
def sqlite(tmp_path: Path, cleanup: contextlib.ExitStack) -> Sqlite:
    return cleanup.enter_context(contextlib.closing(Sqlite(tmp_path / "source.db")))


@pytest.fixture(scope="session")
def mariadb_server() -> Iterator[MariadbServer]:
    yield from serve(MariadbServer())


@pytest.fixture
def mariadb(mariadb_server: MariadbServer, cleanup: contextlib.ExitStack) -> Mariadb:
    return cleanup.enter_context(contextlib.closing(mariadb_server.create_database()))


@pytest.fixture(scope="session")
def sqlserver_standin() -> Iterator[SqlServerStandin]:
    yield from serve(SqlServerStandin())


@pytest.fixture
def sqlserver(request: pytest.FixtureRequest, cleanup: contextlib.ExitStack) -> SqlServer:
    is_real = REAL_SERVER and not request.node.get_closest_marker("standin")
    settings = REAL_SERVER if is_real else request.getfixturevalue("sqlserver_standin").settings
    return cleanup.enter_context(contextlib.closing(SqlServer(settings)))
