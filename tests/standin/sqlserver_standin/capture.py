"""Change data capture: the log, the capture instances, and the job that fills their tables."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from .errors import SqlError
from .storage import Column, Database, Row, Statement, Table, getdate
from .values import INT, LSN, MAX, Type

DELETE, INSERT, BEFORE, AFTER = 1, 2, 3, 4
START_LSN, SEQVAL, OPERATION, COMMAND_ID = -1, -2, -3, -4


@dataclasses.dataclass
class Instance:
    name: str
    source: Table
    table: Table
    columns: list[Column]
    start: bytes
    created: Any


def _images(statement: Statement) -> Iterator[tuple[int, int, int, Row]]:
    """(command, sequence, operation, row). Moved keys are all deleted first, and then inserted."""
    table, count = statement.table, len(statement.changes)
    moves = any(old and new and table.key_of(old) != table.key_of(new)
                for old, new in statement.changes)
    for place, (old, new) in enumerate(statement.changes):
        if old and new and not moves:
            unchanged = {column.number: None for column in table.columns if column.type.size == MAX
                         and old.get(column.number) == new.get(column.number)}
            yield place, place, BEFORE, old | unchanged
            yield place, place, AFTER, new
            continue
        if old:
            yield place, place, DELETE, old
        if new:
            yield count + place, place, INSERT, new


class Capture:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.enabled = False
        self.running = True
        self.instances: dict[str, Instance] = {}
        self.log: list[tuple[bytes, Any, list[Statement]]] = []
        self.commits: dict[bytes, Any] = {}
        self.scans: list[list] = []
        self._places = itertools.count(0x2A_000000F0_0001, 7)

    def _next_place(self) -> bytes:
        return next(self._places).to_bytes(10)

    def record(self, statements: list[Statement]) -> bytes:
        self.log.append((self._next_place(), getdate(), statements))
        return self.log[-1][0]

    def follows(self, table: Table) -> list[Instance]:
        return [instance for instance in self.instances.values() if instance.source is table]

    def enable(self, source: Table, name: str) -> None:
        if not self.enabled:
            raise SqlError(22901, "The database is not enabled for Change Data Capture.")
        if len(self.follows(source)) == 2:
            raise SqlError(22962, "Two capture instances already exist for the source table.")
        table = Table("cdc", f"{name}_CT")
        columns = [Column(column.number, column.name,
                          Type("binary", 8) if column.type.name == "timestamp" else column.type)
                   for column in source.columns]
        table.columns = [Column(START_LSN, "__$start_lsn", LSN), Column(SEQVAL, "__$seqval", LSN),
                         Column(OPERATION, "__$operation", INT), *columns,
                         Column(COMMAND_ID, "__$command_id", INT)]
        self.database.add(table)
        self.instances[name] = Instance(name, source, table, columns, self.record([]), getdate())

    def disable(self, name: str) -> None:
        self.database.drop(self.instances.pop(name).table)

    def clean_up(self, name: str, low: bytes) -> None:
        instance = self.instances[name]
        instance.start = low
        rows = self.database.rows.get(instance.table.id, {})
        self.database.commit({instance.table.id: {
            row_id: None for row_id, row in rows.items() if row[START_LSN] < low}})
        oldest = min(other.start for other in self.instances.values())
        self.commits = {place: time for place, time in self.commits.items() if place >= oldest}

    def _captured(self, place: bytes, statements: list[Statement]) -> Iterator[tuple[Table, Row]]:
        first = 0
        for statement in statements:
            computed = {column.number: None for column in statement.table.columns if column.formula}
            for instance in self.follows(statement.table):
                for command, sequence, operation, row in _images(statement):
                    if place > instance.start:
                        yield instance.table, row | computed | {
                            START_LSN: place, SEQVAL: (first + sequence).to_bytes(10),
                            OPERATION: operation, COMMAND_ID: first + command}
            first += 2 * len(statement.changes)

    def scan(self) -> None:
        """One run of the job. Empty scans in a row share an entry, which keeps its first start."""
        if not (self.enabled and self.running):
            return
        log, self.log, writes, commits = self.log, [], {}, len(self.commits)
        for place, time, statements in log:
            captured = list(self._captured(place, statements))
            # Nothing promises an order to a query that asks for none.
            for table, row in reversed(captured):
                writes.setdefault(table.id, {})[next(self.database.row_ids)] = row
            if captured or not statements:
                self.commits[place] = time
        self.database.commit(writes)
        count = len(self.commits) - commits
        if count or not self.scans or self.scans[-1][3]:
            number = self.scans[-1][0] + 1 if self.scans else 1
            self.scans = self.scans[-31:] + [[number, getdate(), None, count, 0]]
        self.scans[-1][2] = getdate()
