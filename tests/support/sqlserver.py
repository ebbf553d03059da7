"""SQL Server through ODBC: the stand-in, or the server that REDFERRY_TEST_SQLSERVER names."""

import ctypes
import functools
import os
import sys
import uuid

from .odbc import PASSWORD
from .process import ROOT, wait_until
from .services import Service

REAL_SERVER = os.environ.get("REDFERRY_TEST_SQLSERVER")
ENVIRONMENT, CONNECTION, STATEMENT = 1, 2, 3
NO_DATA, NULL_TERMINATED, AS_UTF16 = 100, -3, -8
LONGEST_VALUE = 4 << 20


class OdbcError(Exception):
    pass


@functools.cache
def driver_manager() -> ctypes.CDLL:
    return ctypes.CDLL("libodbc.so.2")


def call(name: str, kind: int, handle: ctypes.c_void_p, *arguments: object) -> bool:
    """Returns whether there was data."""
    result = ctypes.c_short(getattr(driver_manager(), name)(handle, *arguments)).value
    if result < 0:
        text = ctypes.create_string_buffer(1000)
        driver_manager().SQLGetDiagRec(kind, handle, 1, None, None, text, len(text), None)
        raise OdbcError(text.value.decode(errors="replace"))
    return result != NO_DATA


def allocate(kind: int, parent: ctypes.c_void_p | None) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    driver_manager().SQLAllocHandle(kind, parent, ctypes.byref(handle))
    return handle


class Connection:
    """Values come as the driver's text."""

    def __init__(self, settings: str) -> None:
        self._environment = allocate(ENVIRONMENT, None)
        call("SQLSetEnvAttr", ENVIRONMENT, self._environment, 200, ctypes.c_void_p(3), 0)
        self._handle = allocate(CONNECTION, self._environment)
        self._room = ctypes.create_string_buffer(LONGEST_VALUE)
        call("SQLDriverConnect", CONNECTION, self._handle, None, f"{settings};".encode(),
             NULL_TERMINATED, None, 0, None, 0)
        self.sql("SET TEXTSIZE 2147483647")

    def _cell(self, statement: ctypes.c_void_p, column: int) -> str | None:
        size = ctypes.c_long()
        call("SQLGetData", STATEMENT, statement, column, AS_UTF16, self._room,
             ctypes.c_long(LONGEST_VALUE), ctypes.byref(size))
        if size.value < 0:
            return None
        return ctypes.string_at(self._room, size.value).decode("utf-16le")

    def rows(self, text: str) -> list[tuple[str | None, ...]]:
        statement, rows, count = allocate(STATEMENT, self._handle), [], ctypes.c_short()
        data = text.encode("utf-16le", "surrogatepass")
        try:
            more = call("SQLExecDirectW", STATEMENT, statement, data, len(data) // 2)
            while more:
                call("SQLNumResultCols", STATEMENT, statement, ctypes.byref(count))
                while count.value and call("SQLFetch", STATEMENT, statement):
                    rows.append(tuple(self._cell(statement, column + 1)
                                      for column in range(count.value)))
                more = call("SQLMoreResults", STATEMENT, statement)
        finally:
            driver_manager().SQLFreeHandle(STATEMENT, statement)
        return rows

    sql = rows

    def close(self) -> None:
        driver_manager().SQLDisconnect(self._handle)
        driver_manager().SQLFreeHandle(CONNECTION, self._handle)
        driver_manager().SQLFreeHandle(ENVIRONMENT, self._environment)


class SqlServerStandin(Service):
    def __init__(self) -> None:
        super().__init__()
        self.launch([sys.executable, "-B", "-m", "sqlserver_standin", self.port, PASSWORD],
                    {"PYTHONPATH": str(ROOT / "tests/standin")})
        self.settings = (f"Driver=FreeTDS;Server=127.0.0.1;Port={self.port};"
                         f"UID=sa;PWD={{{PASSWORD}}}")


class SqlServer(Connection):
    """A new database, which allows snapshots."""
    is_redshift = False

    def __init__(self, settings: str) -> None:
        self.name, self._admin = f"test_{uuid.uuid4().hex[:12]}", Connection(settings)
        self._admin.sql(f"CREATE DATABASE {self.name}")
        self._settings = f"{settings};Database={self.name}"
        self._sessions: list[Connection] = []
        self.url = f"odbc:{self._settings}"
        super().__init__(self._settings)
        self.sql("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON")

    def session(self) -> Connection:
        self._sessions.append(Connection(self._settings))
        return self._sessions[-1]

    def enable_capture(self, *tables: str, instance: str | None = None) -> None:
        self.sql("EXEC sys.sp_cdc_enable_db")
        for table in tables:
            self.sql("EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @role_name = NULL,"
                     f" @source_name = N'{table}'"
                     + (f", @capture_instance = N'{instance}'" if instance else ""))

    def wait_for_capture(self, instance: str, rows: int) -> None:
        wait_until(lambda: int(self.rows(f"SELECT COUNT(*) FROM cdc.{instance}_CT")[0][0]) >= rows,
                   "the capture job")

    def close(self) -> None:
        for session in self._sessions:
            session.close()
        super().close()
        if REAL_SERVER:
            self._admin.sql(f"ALTER DATABASE {self.name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE")
        self._admin.sql(f"DROP DATABASE {self.name}")
        self._admin.close()
