"""SELECT, INSERT, UPDATE, DELETE and MERGE: their permitted shapes, and their isolation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from . import lexer, results, tables
from .backend import Result, literal
from .errors import SqlError, unsupported
from .lexer import Reader, Token
from .query import Query

if TYPE_CHECKING:
    from .session import Session


def enter(session: Session, read: list[str]) -> None:
    """Joins the transaction, and applies the rules on tables that its snapshot meets."""
    transaction = session.transaction
    transaction.engage()
    if transaction.open:
        for table in set(read) - transaction.visible_tables:
            if session.backend.value(f"SELECT standin.is_newer({literal(table)})") == "t":
                raise SqlError("XX000", "1018", f"Relation {table} does not exist")
            transaction.visible_tables.add(table)


@contextmanager
def writing(session: Session, table: str, only_adds: bool) -> Iterator[None]:
    """Writers of a table wait for one another, unless all only add rows."""
    with session.transaction.atomic():
        session.backend.run(f"SELECT standin.claim({literal(table)}, {only_adds})")
        yield


def _check_delete(reader: Reader) -> None:
    reader.expect("delete")
    if not reader.accept("from"):
        reader.tokens.insert(reader.at, lexer.Token("word", "from", "from", "from"))
        reader.next()
    reader.path()
    if reader.more() and reader.peek() not in ("using", "where"):
        raise reader.error()


def _check_update(reader: Reader) -> None:
    reader.until("from")
    for token in reader.until("where"):
        if token.key in ("left", "right", "full"):
            raise unsupported("Target table must be part of an equijoin predicate")


def run(session: Session, reader: Reader) -> Result:
    tokens = reader.tokens
    if reader.peek() == "with":
        reader.until("select", "insert", "update", "delete", "merge")
        if reader.peek() in ("merge", "insert"):
            raise reader.error()
    only_adds = reader.peek() == "insert"
    if reader.peek() == "delete":
        _check_delete(reader)
    elif reader.peek() == "update":
        _check_update(reader)
    query = Query(session, tokens)
    if query.tables:
        enter(session, query.tables)
    if query.target:
        with writing(session, query.target, only_adds):
            return results.present(session, session.run_bound(query.sql))
    run_bound = session.read_catalog if query.catalog else session.run_bound
    return results.present(session, run_bound(query.sql))


def _check_when_clauses(reader: Reader) -> None:
    reader.expect("when", "matched", "then")
    if not reader.accept("delete"):
        reader.expect("update", "set")
        _until_when(reader)
    reader.expect("when", "not", "matched", "then", "insert")
    if reader.peek() == "(":
        reader.name_list()
    reader.expect("values")
    reader.take("group")
    reader.finish()


def _until_when(reader: Reader) -> list[Token]:
    start = reader.at
    while reader.until("when", "remove") is not None and reader.more():
        if reader.peek(1) in ("matched", "duplicates") or reader.peek(2) == "matched":
            break
        reader.next()
    return reader.tokens[start:reader.at]


def merge(session: Session, reader: Reader) -> Result:
    reader.expect("merge", "into")
    target = lexer.qualified(reader.path())
    reader.expect("using")
    source_tokens = reader.until("on")
    reader.expect("on")
    condition = _until_when(reader)
    source = Query(session, lexer.parse("select * from", False) + source_tokens)
    same = (f"to_regclass({literal(table)}) = to_regclass({literal(target)})"
            for table in source.reads)
    enter(session, source.reads + [target])
    if session.backend.value(f"SELECT {' OR '.join(same) or 'false'}") == "t":
        raise unsupported("Source view/subquery in Merge statement cannot reference target table")
    if reader.accept("remove", "duplicates"):
        reader.finish()
        return _remove_duplicates(session, target, source.sql, Query(session, condition).sql)
    _check_when_clauses(reader)
    return run(session, Reader(reader.tokens))


def _remove_duplicates(session: Session, target: str, select: str, condition: str) -> Result:
    backend, source = session.backend, select.removeprefix("select * from")
    if len(backend.describe(select).fields) != len(tables.columns(backend, target)):
        raise unsupported("Source and target must have the same number of columns")
    with writing(session, target, only_adds=False):
        backend.run(f"MERGE INTO {target} USING {source} ON {condition} WHEN MATCHED THEN DELETE; "
                    f"INSERT INTO {target} {select}")
    return Result("MERGE")
