"""One client's state, and the path of a statement from its text to its result."""

from argparse import Namespace
from collections.abc import Callable

from . import commands, lexer, results
from .backend import Backend, Result, literal
from .control import Control
from .errors import Disconnect, SqlError
from .lexer import Reader
from .query import Query
from .settings import Settings
from .transaction import Transaction


class Session:
    def __init__(self, options: Namespace, database: str, log: Callable) -> None:
        self.options, self.log = options, log
        self.control = Control(options.backend, database)
        self.backend = Backend(options.backend, self.control.backend.database)
        self.parameters = self.control.parameters()
        self.settings = Settings(self.backend, self.parameters)
        self.transaction = Transaction(self.backend, self.settings)
        self.notices, self.has_temporary_tables = [], False
        self.counters = {"pg_last_copy_count": 0, "pg_last_copy_id": -1,
                         "pg_last_unload_count": 0, "pg_last_unload_id": -1,
                         "pg_last_query_id": -1}
        self.types, self.binding = (), None

    def start(self, user: str, parameters: dict) -> None:
        self.own_types = results.own_types(self.backend)
        # Tables have no indexes and often no statistics, which makes nested loops quadratic.
        self.backend.run(
            "SET default_transaction_isolation = 'repeatable read'; SET enable_nestloop = off; "
            f"SET work_mem = '64MB'; SET standin.isolation = '{self.parameters['isolation']}'; "
            f"SET standin.collation_name = '{self.parameters['collation']}'; "
            "SELECT set_config('session_authorization', rolname, false) FROM pg_roles "
            f"WHERE rolname = {literal(user)}")
        self.settings.start(parameters)

    def close(self) -> None:
        self.backend.close()
        self.control.backend.close()

    def execute(self, text: str, types: tuple[int, ...] = (),
                binding: bytes | None = None) -> Result:
        self.log(text)
        self.types, self.binding = types, binding
        reader = self.read(text)
        if self.transaction.status == b"E" and reader.peek() not in commands.ENDINGS:
            raise SqlError("25P02", "current transaction is aborted, commands ignored until end "
                           "of transaction block")
        lose_reply = self.control.inject_fault(text)
        self.counters["pg_last_query_id"] += 1
        result = commands.run(self, reader)
        if lose_reply:
            raise Disconnect()
        return result

    def describe(self, text: str, types: tuple[int, ...]) -> Result:
        reader, self.types = self.read(text), types
        if reader.peek() == "show":
            return commands.run(self, reader)
        if reader.peek() not in commands.QUERIES:
            return Result(parameters=types)
        query = Query(self, reader.rest())
        return results.present(self, self.backend.describe(query.sql, types))

    def read(self, text: str) -> Reader:
        return lexer.Reader(lexer.parse(text, self.settings.case_sensitive))

    def run_bound(self, sql: str) -> Result:
        """Runs translated SQL with the parameters of the statement in hand."""
        return self.backend.run_bound(sql, self.types, self.binding)

    def read_catalog(self, sql: str) -> Result:
        """Looks past the snapshot, unless only this connection could give the answer."""
        if (self.backend.status == b"I" or self.transaction.holds_tables
                or self.has_temporary_tables):
            return self.run_bound(sql)
        outside = self.control.backend
        try:
            outside.run(f"BEGIN; SET LOCAL search_path = {self.backend.value('SHOW search_path')}; "
                        "SET LOCAL session_authorization = "
                        + literal(self.backend.value("SHOW session_authorization")))
            return outside.run_bound(sql, self.types, self.binding)
        finally:
            outside.run("ROLLBACK")
