"""Tables and transactions. Committed rows never change, so a snapshot is a reference."""

import dataclasses
import datetime
import itertools
from typing import Any

from .errors import SqlError
from .parser import Node
from .values import DATETIME, Type, convert, sort_key, ticks_of

ZONE = datetime.timezone(datetime.timedelta(hours=-5))
Row = dict[int, Any]
object_ids = itertools.count(1000)


def now(zone: datetime.tzinfo = ZONE) -> int:
    return ticks_of(datetime.datetime.now(zone).replace(tzinfo=None))


def getdate() -> Any:
    return convert(now(), DATETIME)


@dataclasses.dataclass
class Column:
    number: int
    name: str
    type: Type
    formula: Node | None = None


class Table:
    """A row maps its columns' numbers to their values."""

    def __init__(self, schema: str, name: str) -> None:
        self.schema, self.name, self.id = schema, name, next(object_ids)
        self.columns: list[Column] = []
        self.key: list[Column] = []
        self.numbers = itertools.count(1)
        self.modified = getdate()

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.lower() == name.lower():
                return column
        raise SqlError(207, f"Invalid column name '{name}'.")

    def heading(self) -> list[tuple[str, Type]]:
        return [(column.name, column.type) for column in self.columns]

    def values(self, row: Row) -> tuple:
        return tuple(row.get(column.number) for column in self.columns)

    def key_of(self, row: Row) -> tuple:
        return tuple(sort_key(row.get(column.number)) for column in self.key)


@dataclasses.dataclass
class Statement:
    """What one statement did to a table, as (row before, row after)."""
    table: Table
    changes: list[tuple[Row | None, Row | None]]


class Transaction:
    def __init__(self) -> None:
        self.snapshot: dict[int, dict[int, Row]] | None = None
        self.writes: dict[int, dict[int, Row | None]] = {}
        self.statements: list[Statement] = []
        self.first_version: int | None = None


class Database:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tables: dict[tuple[str, str], Table] = {}
        self.rows: dict[int, dict[int, Row]] = {}
        self.open: set[Transaction] = set()
        self.allows_snapshots = False
        self.version = 2000
        self.row_ids = itertools.count()

    def find(self, name: list[str]) -> Table | None:
        return self.tables.get(tuple(part.lower() for part in ["dbo", *name][-2:]))

    def table(self, name: list[str]) -> Table:
        if not (table := self.find(name)):
            raise SqlError(208, f"Invalid object name '{'.'.join(name)}'.")
        return table

    def add(self, table: Table) -> None:
        if self.find([table.schema, table.name]):
            raise SqlError(2714, f"There is already an object named '{table.name}'.")
        self.tables[table.schema.lower(), table.name.lower()] = table

    def drop(self, table: Table) -> None:
        del self.tables[table.schema.lower(), table.name.lower()]

    def visible(self, table: Table, transaction: Transaction) -> dict[int, Row]:
        rows = self.rows if transaction.snapshot is None else transaction.snapshot
        return _overlay(rows.get(table.id, {}), transaction.writes.get(table.id, {}))

    def next_version(self, transaction: Transaction) -> bytes:
        self.version += 1
        transaction.first_version = transaction.first_version or self.version
        return self.version.to_bytes(8)

    def least_active_version(self) -> bytes:
        active = (other.first_version for other in self.open if other.first_version)
        return min(active, default=self.version + 1).to_bytes(8)

    def write(self, table: Table, transaction: Transaction, writes: dict[int, Row | None]) -> None:
        if any(writes.keys() & other.writes.get(table.id, {}).keys()
               for other in self.open - {transaction}):
            raise SqlError(1222, "Lock request time out period exceeded.")
        before = self.visible(table, transaction)
        after = _overlay(before, writes)
        if table.key and len(set(map(table.key_of, after.values()))) < len(after):
            raise SqlError(2627, f"Violation of PRIMARY KEY constraint on '{table.name}'.")
        transaction.writes.setdefault(table.id, {}).update(writes)
        transaction.statements.append(
            Statement(table, [(before.get(row_id), row) for row_id, row in writes.items()]))

    def commit(self, writes: dict[int, dict[int, Row | None]]) -> None:
        self.rows = self.rows | {table: _overlay(self.rows.get(table, {}), rows)
                                 for table, rows in writes.items()}


def _overlay(rows: dict[int, Row], writes: dict[int, Row | None]) -> dict[int, Row]:
    if not writes:
        return rows
    return {row_id: row for row_id, row in (rows | writes).items() if row is not None}
