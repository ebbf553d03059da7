"""ALTER TABLE, which on Redshift does one of a few things at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import create_table, datatypes, lexer, names, tables
from .backend import Result, literal
from .datatypes import Type
from .errors import SqlError, unsupported
from .lexer import Reader
from .tables import Column

if TYPE_CHECKING:
    from .session import Session


class _Alteration:
    """Each action reads the rest of the statement and gives the backend's statements."""

    def __init__(self, session: Session, table: str, reader: Reader, in_block: bool) -> None:
        self.session, self.table, self.reader, self.in_block = session, table, reader, in_block
        self.columns = tables.columns(session.backend, table)
        self.alter = f"ALTER TABLE {table}"

    def statements(self) -> list[str]:
        for words, action in (
                (("add",), self._add), (("drop", "constraint"), self._drop_key),
                (("drop",), self._drop), (("rename",), self._rename),
                (("owner", "to"), self._owner),
                (("append", "from"), self._append), (("alter", "diststyle"), self._distribute),
                (("alter", "distkey"), self._distribute), (("alter", "sortkey"), self._sort),
                (("alter", "compound", "sortkey"), self._sort), (("alter",), self._change)):
            if self.reader.accept(*words):
                statements = action()
                self.reader.finish()
                return statements
        raise self.reader.error()

    def _column(self) -> Column:
        self.reader.accept("column")
        return tables.find(self.columns, self.reader.name())

    def _refuse_in_block(self, what: str) -> None:
        if self.in_block:
            raise SqlError("25001", f"ALTER TABLE {what} cannot run inside a transaction block")

    def _keys_of(self, column: Column) -> str:
        return (f"standin.keys WHERE relid = {literal(self.table)}::regclass "
                f"AND {column.number} = ANY (columns)")

    def _add(self) -> list[str]:
        if self.reader.peek() in ("constraint", "unique", "primary", "foreign", "check"):
            key = create_table.read_key(self.reader)
            nullable = [name for name in key[1] if not tables.find(self.columns, name).not_null]
            if key[0] == "p" and nullable:
                raise unsupported(f'can not make a nullable column "{nullable[0]}" a primary key')
            return [tables.save_key(self.table, *key)]
        self.reader.accept("column")
        if self.reader.peek() == "if" and self.reader.peek(1) == "not":
            raise SqlError("42601", 'syntax error at or near "NOT"')
        keys = []
        column = create_table.read_column(self.session, lexer.Reader(self.reader.until(",")), keys)
        column.check()
        if keys or column.identity or column.distkey or column.sortkey:
            raise unsupported("ALTER TABLE ADD COLUMN does not support keys or identity columns")
        if column.not_null and not column.default:
            raise SqlError("42601", "ALTER TABLE ADD COLUMN defined as NOT NULL must have a "
                           "non-null default expression")
        return [f"{self.alter} ADD {column.definition()}",
                tables.save_columns(self.table, [column])]

    def _drop_key(self) -> list[str]:
        name = literal(self.reader.name())
        self.reader.choose("cascade", "restrict")
        return [f"SELECT standin.drop_key({literal(self.table)}, {name})"]

    def _drop(self) -> list[str]:
        column = self._column()
        if column.distkey or column.sortkey:
            kind = "distkey" if column.distkey else "sortkey"
            raise unsupported(f'cannot drop {kind} column "{column.name}"')
        if len(self.columns) == 1:
            raise unsupported("cannot drop the only column of a table")
        behaviour = self.reader.choose("cascade", "restrict") or ""
        return [f"{self.alter} DROP {column.quoted} {behaviour}",
                f"DELETE FROM {self._keys_of(column)}"]

    def _rename(self) -> list[str]:
        if self.reader.accept("to"):
            return [f"{self.alter} RENAME TO {names.quote(self.reader.name())}"]
        column = self._column()
        self.reader.expect("to")
        renamed = tables.Column(self.reader.name(), column.type)
        renamed.check()
        return [f"{self.alter} RENAME {column.quoted} TO {renamed.quoted}",
                *(f"{self.alter} DROP CONSTRAINT IF EXISTS {column.constraint_name(kind)}"
                  for kind in column.type.checks("")),
                *(f"{self.alter} ADD {check} NOT VALID" for check in renamed.constraints())]

    def _owner(self) -> list[str]:
        return [f"{self.alter} OWNER TO {names.quote(self.reader.name())}"]

    def _change(self) -> list[str]:
        column = self._column()
        if self.reader.accept("encode"):
            column.encoding = create_table.read_encoding(self.reader)
            column.check()
            return [tables.save_columns(self.table, [column])]
        self.reader.expect("type")
        wanted = datatypes.read(self.reader)
        self._refuse_in_block("ALTER COLUMN")
        if reason := self._resize_refusal(column, wanted):
            raise unsupported(f'cannot alter column "{column.name}", {reason}')
        column.type = wanted
        return [f"{self.alter} DROP CONSTRAINT IF EXISTS {column.constraint_name('length')}, "
                f"ALTER {column.quoted} TYPE {wanted.sql} COLLATE {column.collation}, "
                f"ADD {column.constraints()[0]}"]

    def _resize_refusal(self, column: Column, wanted: Type) -> str | None:
        if wanted.base != "varchar" or column.type.base != "varchar":
            return "target data type is not supported: only VARCHAR can be resized"
        if wanted == column.type:
            return "target column size should be different"
        if column.default:
            return "it has a default value"
        if column.encoding in ("bytedict", "runlength", "text255", "text32k"):
            return f"it has the encoding {column.encoding}"
        if self.session.backend.value(f"SELECT 1 FROM {self._keys_of(column)}"):
            return "it has a primary key, unique or foreign key constraint"
        return None

    def _distribute(self) -> list[str]:
        style, key = "key", None
        if self.reader.peek(-1) == "diststyle":
            style = self.reader.choose(*tables.DISTSTYLES) or self.reader.expect("key")
            if style == "key":
                self.reader.expect("distkey")
        if style == "key":
            key = self._column()
        for column in self.columns:
            column.distkey = column is key
            column.check()
        return [tables.save_columns(self.table, self.columns),
                tables.save_style(self.table, tables.DISTSTYLES[style])]

    def _sort(self) -> list[str]:
        listed = [] if self.reader.choose("auto", "none") else self.reader.name_list()
        order = [tables.find(self.columns, name) for name in listed]
        for column in self.columns:
            column.sortkey = order.index(column) + 1 if column in order else 0
            column.check()
        return [tables.save_columns(self.table, self.columns)]

    def _append(self) -> list[str]:
        source, backend = lexer.qualified(self.reader.path()), self.session.backend
        self._refuse_in_block("APPEND")
        if backend.value("SELECT 1 FROM pg_catalog.pg_class WHERE relpersistence = 't' AND oid IN "
                         f"({literal(source)}::regclass, {literal(self.table)}::regclass)"):
            raise unsupported("ALTER TABLE APPEND needs permanent tables")
        ours, theirs = ({each.name: (each.type, each.encoding, each.distkey, each.sortkey)
                         for each in side}
                        for side in (self.columns, tables.columns(backend, source)))
        if ours != theirs:
            raise unsupported("Columns don't match: types, encodings and keys must be the same")
        listed = ", ".join(column.quoted for column in self.columns)
        return [f"INSERT INTO {self.table} SELECT {listed} FROM {source}", f"TRUNCATE {source}"]


def run(session: Session, reader: Reader) -> Result:
    """`reader` stands after ALTER TABLE."""
    table, in_block = lexer.qualified(reader.path()), session.transaction.open
    with session.transaction.atomic():
        session.backend.run(f"LOCK {table}")
        names.record(session.backend, reader.tokens)
        session.backend.run("; ".join(_Alteration(session, table, reader, in_block).statements()))
    return Result("ALTER TABLE")
