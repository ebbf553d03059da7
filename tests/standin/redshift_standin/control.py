"""The schema `standin`, through a connection outside the client's transaction."""

import time
from pathlib import Path

from .backend import Backend, literal
from .errors import Disconnect, SqlError

_SCRIPTS = sorted((Path(__file__).parent / "sql").glob("*.sql"))
_INSTALLED = "SELECT oid FROM pg_namespace WHERE nspname = 'standin'"


class Control:
    def __init__(self, url: str, database: str) -> None:
        try:
            self.backend = Backend(url, database)
        except SqlError as error:
            if "does not exist" not in error.message:
                raise
            self.backend = Backend(url)
        if not self.backend.value(_INSTALLED):
            self._install()

    def _install(self) -> None:
        self.backend.run("BEGIN; SELECT pg_advisory_xact_lock(5439)")
        if not self.backend.value(_INSTALLED):
            self.backend.run("\n".join(script.read_text() for script in _SCRIPTS))
        self.backend.run("COMMIT")

    def parameters(self) -> dict:
        return {"isolation": "Snapshot Isolation", "collation": "case_sensitive",
                **dict(self.backend.rows("SELECT name, value FROM standin.parameters"))}

    def account(self, user: str) -> tuple:
        rows = self.backend.rows(
            f"SELECT password, failures FROM standin.users WHERE name = {literal(user)}")
        return (rows[0][0], int(rows[0][1])) if rows else (None, 0)

    def count_login(self, user: str, right: bool) -> None:
        self.backend.run(
            f"INSERT INTO standin.users AS u VALUES ({literal(user)}, NULL, 1) ON CONFLICT (name) "
            f"DO UPDATE SET failures = {'0' if right else 'u.failures + 1'}")

    def bucket_region(self, bucket: str) -> str | None:
        return self.backend.value(
            f"SELECT region FROM standin.buckets WHERE name = {literal(bucket)}")

    def inject_fault(self, statement: str) -> bool:
        """Acts on a fault that is due. True means: run the statement, then drop the client."""
        rows = self.backend.rows(f"SELECT * FROM standin.take_fault({literal(statement[:8000])})")
        for action, code, message, detail, seconds in rows:
            time.sleep(float(seconds))
            if action == "error":
                raise SqlError(code, message, detail)
            if action == "disconnect":
                raise Disconnect()
            return action == "lose_reply"
        return False
