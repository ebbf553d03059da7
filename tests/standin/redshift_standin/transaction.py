"""The client's transaction. The backend's begins late, as Redshift's snapshot does."""

from collections.abc import Iterator
from contextlib import contextmanager

from .backend import Backend
from .errors import SqlError
from .settings import Settings


class Transaction:
    def __init__(self, backend: Backend, settings: Settings) -> None:
        self.backend, self.settings = backend, settings
        self._reset()

    def _reset(self) -> None:
        self.status, self.implicit, self.read_only = b"I", False, False
        self.cursor, self.visible_tables, self.saved_settings = None, set(), None
        self.holds_tables = False

    @property
    def open(self) -> bool:
        return self.status != b"I"

    def begin(self, implicit: bool = False) -> None:
        if not self.open:
            self.status, self.implicit = b"T", implicit
            self.saved_settings = dict(self.settings.values)
        elif not implicit:
            self.implicit = False

    def engage(self) -> None:
        """Precedes any statement whose effect or view belongs to the transaction."""
        if self.open and self.backend.status == b"I":
            self.backend.run("BEGIN READ ONLY" if self.read_only else "BEGIN")

    def end(self, commit: bool) -> str:
        commit = commit and self.status != b"E"
        if not commit and self.open:
            self.settings.values = self.saved_settings
        self._reset()
        if self.backend.status != b"I":
            self.backend.run("COMMIT" if commit else "ROLLBACK")
        self.settings.drop_local()
        return "COMMIT" if commit else "ROLLBACK"

    def end_implicit(self) -> None:
        if self.implicit:
            self.end(commit=True)

    def fail(self) -> None:
        if self.implicit:
            self.end(commit=False)
        elif self.open:
            self.status = b"E"
            if self.backend.status != b"I":
                self.backend.run("ROLLBACK")

    def refuse_inside(self, what: str) -> None:
        if self.open:
            raise SqlError("25001", f"{what} cannot run inside a transaction block")

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Makes several backend statements one. On an error, `fail` rolls them back."""
        alone = not self.open
        self.begin(implicit=self.implicit or alone)
        self.engage()
        yield
        if alone:
            self.end(commit=True)
