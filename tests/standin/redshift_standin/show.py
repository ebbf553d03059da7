"""SHOW, for settings, tables, columns and keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import lexer, wire
from .backend import Result, literal
from .lexer import Reader

if TYPE_CHECKING:
    from .session import Session


def _table(session: Session, reader: Reader) -> str:
    table = literal(lexer.qualified(reader.path()))
    reader.finish()
    return session.backend.value(f"SELECT {table}::regclass::oid")


def run(session: Session, reader: Reader) -> Result:
    reader.next()
    if reader.accept("columns", "from", "table"):
        sql = f"SELECT * FROM standin.show_columns({_table(session, reader)})"
    elif reader.accept("constraints", "primary", "keys", "from", "table"):
        sql = f"SELECT * FROM standin.show_primary_key({_table(session, reader)})"
    elif reader.accept("table"):
        sql = f'SELECT standin.show_table({_table(session, reader)}) AS "Show Table DDL statement"'
    else:
        name = "timezone" if reader.accept("time", "zone") else "_".join(
            token.value for token in reader.rest())
        value = session.settings.show(name).encode()
        return Result("SHOW", [wire.Field(name, type=25)], [wire.encode_row([value])])
    result = session.backend.run(sql)
    result.tag = "SHOW"
    return result
