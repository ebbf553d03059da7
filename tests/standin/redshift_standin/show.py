"""SHOW, for settings, tables, columns and keys."""

from . import lexer, wire
from .backend import Result, literal


def _table(session, reader):
    table = literal(lexer.qualified(reader.path()))
    reader.finish()
    return session.backend.value(f"SELECT {table}::regclass::oid")


def run(session, reader):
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
