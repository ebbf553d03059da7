"""One connection's statements."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from . import query, system
from .capture import Capture
from .errors import SqlError, unsupported
from .parser import Node, Parser
from .query import Relation, Scope
from .storage import Column, Database, Row, Table, Transaction, getdate
from .values import Type, convert

Outcome = Relation | None


class Session:
    def __init__(self, databases: dict[str, Capture], name: str, user: str) -> None:
        self.databases, self.user = databases, user
        self.capture = databases[name]
        self.database = self.capture.database
        self.transaction: Transaction | None = None
        self.wants_snapshot = False
        self.text_size = 4096

    def relation(self, name: list[str]) -> Relation:
        view = system.view(self, ".".join(name).lower())
        if view and name[0].lower() == "sys":
            return view
        with self._in_transaction() as transaction:
            if view:
                return view
            table = self.database.table(name)
            rows = self.database.visible(table, transaction).values()
        return Relation(table.heading(), list(map(table.values, rows)))

    def function(self, name: str) -> tuple[Type, Callable]:
        return system.function(self, name)

    def run(self, parser: Parser) -> Outcome:
        if parser.peek() == "select":
            return query.select(self, parser.select())
        statements = {
            "insert into": self._insert, "update": self._update, "delete from": self._delete,
            "create table": self._create_table, "alter table": self._alter_table,
            "drop table": self._drop_table, "create database": self._create_database,
            "drop database": lambda _: self.databases.pop(parser.name()) and None,
            "alter database": self._alter_database, "exec": self._exec, "set": self._set,
            "begin transaction": lambda _: self._begin(),
            "commit transaction": lambda _: self.end(True),
            "rollback transaction": lambda _: self.end(False),
        }
        for start, statement in statements.items():
            if parser.take(start):
                return statement(parser)
        raise parser.error()

    def _begin(self) -> None:
        if self.transaction:
            raise unsupported("nested transactions")
        self.transaction = Transaction()
        self.database.open.add(self.transaction)

    def end(self, commit: bool) -> None:
        transaction, self.transaction = self.transaction, None
        if not transaction:
            raise SqlError(3902, "The request has no corresponding BEGIN TRANSACTION.")
        self.database.open.remove(transaction)
        if commit and transaction.statements:
            self.database.commit(transaction.writes)
            if self.capture.enabled:
                self.capture.record(transaction.statements)

    @contextlib.contextmanager
    def _in_transaction(self) -> Iterator[Transaction]:
        """A snapshot starts at the first use of a table."""
        if self.wants_snapshot and not self.database.allows_snapshots:
            raise SqlError(3952, "Snapshot isolation is not allowed in this database.")
        is_own = self.transaction is None
        if is_own:
            self._begin()
        if self.wants_snapshot and self.transaction.snapshot is None:
            self.transaction.snapshot = self.database.rows
        try:
            yield self.transaction
        finally:
            if is_own:
                self.end(True)

    def _set(self, parser: Parser) -> None:
        if parser.take("textsize"):
            self.text_size = parser.integer()
        elif parser.take("lock_timeout"):
            parser.integer()
        elif parser.take("transaction isolation level"):
            self.wants_snapshot = not parser.take("read committed")
            parser.expect("snapshot" * self.wants_snapshot)
        else:
            parser.expect("deadlock_priority low")

    def _constant(self, node: Node) -> Any:
        return Scope(self).value(node)[1](())

    def _exec(self, parser: Parser) -> Outcome:
        def argument() -> tuple[str, Any]:
            name = parser.name().lower()
            parser.expect("=")
            return name, self._constant(parser.expression())
        name = ".".join(parser.dotted_name())
        arguments = parser.list_of(argument) if parser.peek().startswith("@") else []
        return system.procedure(self, name, dict(arguments))

    def _create_database(self, parser: Parser) -> None:
        name = parser.name()
        self.databases[name] = Capture(Database(name))

    def _alter_database(self, parser: Parser) -> None:
        parser.expect("current set allow_snapshot_isolation")
        self.database.allows_snapshots = parser.next()[1].lower() == "on"

    def _define(self, parser: Parser, table: Table) -> None:
        if parser.take("primary key"):
            table.key = list(map(table.column, parser.bracketed_list(parser.name)))
            return
        name = parser.name()
        formula = parser.expression() if parser.take("as") else None
        kind = self._scope(table).value(formula)[0] if formula else parser.type()
        table.columns.append(Column(next(table.numbers), name, kind, formula))
        parser.take("not null")
        if parser.take("primary key"):
            table.key = table.columns[-1:]

    def _create_table(self, parser: Parser) -> None:
        table = Table(*["dbo", *parser.dotted_name()][-2:])
        parser.bracketed_list(lambda: self._define(parser, table))
        self.database.add(table)

    def _alter_table(self, parser: Parser) -> None:
        table = self.database.table(parser.dotted_name())
        table.modified = getdate()
        if parser.take("add"):
            self._define(parser, table)
            return
        parser.expect("drop column")
        table.columns.remove(column := table.column(parser.name()))
        self.database.commit({table.id: {
            row_id: row | {column.number: None}
            for row_id, row in self.database.rows.get(table.id, {}).items()}})

    def _drop_table(self, parser: Parser) -> None:
        table = self.database.table(parser.dotted_name())
        for instance in self.capture.follows(table):
            self.capture.disable(instance.name)
        self.database.drop(table)

    def _scope(self, table: Table) -> Scope:
        return Scope(self).add(table.name, table.heading())

    def _complete(self, table: Table, row: Row, values: dict[str, Any]) -> Row:
        row = row | {table.column(name).number: convert(value, table.column(name).type)
                     for name, value in values.items()}
        for column in table.columns:
            if column.formula:
                row[column.number] = self._scope(table).value(column.formula)[1](table.values(row))
            elif column.type.name == "timestamp":
                row[column.number] = self.database.next_version(self.transaction)
        return row

    def _insert(self, parser: Parser) -> None:
        table = self.database.table(parser.dotted_name())
        names = (parser.bracketed_list(parser.name) if parser.peek() == "("
                 else [column.name for column in table.columns if not column.formula])
        parser.expect("values")
        rows = parser.list_of(lambda: parser.bracketed_list(parser.expression))
        if len(rows) > 1000 or any(len(row) != len(names) for row in rows):
            raise SqlError(213, "The supplied values do not match the table, or exceed 1000 rows.")
        with self._in_transaction() as transaction:
            self.database.write(table, transaction, {
                next(self.database.row_ids):
                self._complete(table, {}, dict(zip(names, map(self._constant, row))))
                for row in rows})

    def _change(self, parser: Parser, table: Table, change: Callable[[Row], Row | None]) -> None:
        where = parser.expression() if parser.take("where") else None
        matches = self._scope(table).condition(where)
        with self._in_transaction() as transaction:
            rows = self.database.visible(table, transaction)
            self.database.write(table, transaction, {
                row_id: change(row) for row_id, row in rows.items() if matches(table.values(row))})

    def _update(self, parser: Parser) -> None:
        def assignment() -> tuple[str, Callable]:
            name = parser.name()
            parser.expect("=")
            return name, self._scope(table).value(parser.expression())[1]
        table = self.database.table(parser.dotted_name())
        parser.expect("set")
        assignments = parser.list_of(assignment)
        self._change(parser, table, lambda row: self._complete(
            table, row, {name: value(table.values(row)) for name, value in assignments}))

    def _delete(self, parser: Parser) -> None:
        self._change(parser, self.database.table(parser.dotted_name()), lambda row: None)
