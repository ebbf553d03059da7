"""Dispatches a statement by its first word, and runs the small commands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import alter_table, create_table, dml, lexer, load, names, results, show, unload
from .backend import Backend, Result, literal
from .errors import SqlError, not_modelled, syntax, unsupported
from .lexer import Reader
from .query import Query

if TYPE_CHECKING:
    from .session import Session

ENDINGS = ("commit", "end", "rollback", "abort")
QUERIES = ("select", "with", "insert", "update", "delete", "merge", "(")


def _transaction_modes(session: Session, reader: Reader) -> None:
    while reader.more():
        if reader.accept("read", "only"):
            session.transaction.read_only = True
        elif reader.accept("isolation", "level"):
            if not (reader.accept("repeatable", "read") or reader.accept("read", "committed")
                    or reader.accept("read", "uncommitted")):
                reader.expect("serializable")
        elif not reader.accept(","):
            reader.expect("read", "write")


def _begin(session: Session, reader: Reader) -> Result:
    reader.next()
    reader.choose("work", "transaction")
    _transaction_modes(session, reader)
    session.transaction.begin()
    return Result("BEGIN")


def _end(session: Session, reader: Reader) -> Result:
    commit = reader.next().key in ("commit", "end")
    reader.choose("work", "transaction")
    reader.finish()
    return Result(session.transaction.end(commit))


def _set(session: Session, reader: Reader) -> Result:
    reader.next()
    local = reader.choose("session", "local") == "local"
    if reader.accept("transaction") or reader.accept("characteristics", "as", "transaction"):
        if reader.peek() == "snapshot":
            raise reader.error()
        _transaction_modes(session, reader)
        session.transaction.read_only &= session.transaction.open
        return Result("SET")
    if reader.peek() == "authorization":
        return _pass_on(session, reader)
    name = "timezone" if reader.accept("time", "zone") else ".".join(reader.path())
    reader.choose("to", "=")
    parts = lexer.split_list(reader.rest())
    if not all(parts):
        raise syntax()
    value = ", ".join("".join(token.sql if name == "search_path" else token.value for token in part)
                      for part in parts)
    session.transaction.engage()
    session.settings.set(name, None if parts[0][0].key == "default" else value, local)
    if not session.transaction.open:
        session.settings.drop_local()
    return Result("SET")


def _reset(session: Session, reader: Reader) -> Result:
    reader.next()
    if reader.peek() == "session":
        return _pass_on(session, reader)
    session.transaction.engage()
    if reader.accept("all"):
        session.settings.reset_all()
    else:
        session.settings.set(reader.name(), None)
    return Result("RESET")


def _lock(session: Session, reader: Reader) -> Result:
    reader.next()
    reader.accept("table")
    listed = [lexer.qualified(reader.path())]
    while reader.accept(","):
        listed.append(lexer.qualified(reader.path()))
    reader.finish()
    with session.transaction.atomic():
        return session.backend.run(f"LOCK {', '.join(listed)}")


def _truncate(session: Session, reader: Reader) -> Result:
    reader.next()
    reader.accept("table")
    table, transaction = lexer.qualified(reader.path()), session.transaction
    reader.finish()
    transaction.engage()
    session.backend.run(f"TRUNCATE {table}")
    if transaction.open:
        implicit = transaction.implicit
        transaction.end(commit=True)
        transaction.begin(implicit)
    return Result("TRUNCATE TABLE and COMMIT TRANSACTION")


def _pass_on(session: Session, reader: Reader) -> Result:
    session.transaction.engage()
    return session.backend.run(lexer.render(reader.tokens))


def _with_grantees(session: Session, reader: Reader) -> Result:
    """The backend has one kind of role, so the names of Redshift's roles and groups say which."""
    words = Reader(reader.tokens)
    sql = []
    while words.more():
        if kind := words.choose("role", "group"):
            sql += ["role"] * (len(sql) == 1 and sql[0] not in ("grant", "revoke"))
            sql.append(names.quote(f"{kind} {words.name()}"))
        else:
            sql.append(lexer.render([words.next()]))
    session.transaction.engage()
    return session.backend.run(" ".join(sql))


def _create_view(session: Session, reader: Reader) -> Result:
    head = reader.until("as")
    reader.expect("as")
    body = reader.rest()
    late = [token.key for token in body[-4:]] == ["with", "no", "schema", "binding"]
    sql = Query(session, body[:-4] if late else body).sql
    with session.transaction.atomic():
        names.record(session.backend, reader.tokens)
        if late:
            sql = _bind_late(session.backend, sql)
        return session.backend.run(f"CREATE {lexer.render(head)} AS {sql}")


def _bind_late(backend: Backend, sql: str) -> str:
    columns = (f"{names.quote(field.name)} {backend.value(f'SELECT {field.type}::regtype')}"
               for field in backend.describe(sql).fields)
    return f"SELECT * FROM standin.run_query({literal(sql)}) AS late ({', '.join(columns)})"


def _select(session: Session, reader: Reader) -> Result:
    """SELECT INTO is CREATE TABLE AS."""
    items = reader.until("into")
    if not reader.accept("into"):
        return dml.run(session, lexer.Reader(items))
    kind = "temp table" if reader.choose("temp", "temporary") else "table"
    reader.accept("table")
    head = f"create {kind} {lexer.render(reader.until('from'))} as"
    return run(session, lexer.Reader(session.read(head).tokens + items + reader.rest()))


def _create_user(session: Session, reader: Reader) -> Result:
    name = reader.name()
    reader.until("password")
    reader.expect("password")
    password = None if reader.accept("disable") else reader.take("string")
    power = "SUPERUSER" if any(token.key == "createuser" for token in reader.tokens) else ""
    session.transaction.engage()
    session.backend.run(f"CREATE USER {names.quote(name)} {power}; INSERT INTO standin.users "
                        f"VALUES ({literal(name)}, {literal(password)}) ON CONFLICT (name) "
                        "DO UPDATE SET password = excluded.password, failures = 0")
    return Result("CREATE USER")


def _create(session: Session, reader: Reader) -> Result:
    reader.next()
    if reader.peek() in ("table", "temp", "temporary", "local"):
        return create_table.run(session, reader)
    if reader.peek() == "view" or reader.peek(2) == "view" and reader.peek() == "or":
        return _create_view(session, reader)
    if reader.accept("user"):
        return _create_user(session, reader)
    if reader.peek() == "schema":
        names.record(session.control.backend, reader.tokens)
    return _manage(session, reader)


def _alter(session: Session, reader: Reader) -> Result:
    reader.next()
    return alter_table.run(session, reader) if reader.accept("table") else _manage(session, reader)


def _drop(session: Session, reader: Reader) -> Result:
    reader.next()
    return (_pass_on if reader.peek() in ("table", "view") else _manage)(session, reader)


def _manage(session: Session, reader: Reader) -> Result:
    kind = reader.peek()
    if kind in ("function", "procedure", "materialized", "external", "or"):
        raise not_modelled("functions, procedures, materialized views or external tables")
    if kind not in ("schema", "database", "user", "group", "role", "default"):
        raise unsupported(f'SQL command "{lexer.render(reader.tokens[:2])}" not supported')
    if kind in ("role", "group", "default"):
        return _with_grantees(session, reader)
    if kind == "database":
        session.transaction.refuse_inside(lexer.render(reader.tokens[:2]).upper())
    return _pass_on(session, reader)


def _analyze(session: Session, reader: Reader) -> Result:
    reader.next()
    reader.accept("verbose")
    session.transaction.engage()
    if reader.more():
        session.backend.run(f"ANALYZE {lexer.qualified(reader.path())}")
    return Result("ANALYZE")


def _vacuum(session: Session, _: object) -> Result:
    session.transaction.refuse_inside("VACUUM")
    return Result("VACUUM")


def _declare(session: Session, reader: Reader) -> Result:
    reader.next()
    name, transaction = reader.name(), session.transaction
    reader.expect("cursor", "for")
    if transaction.cursor:
        raise SqlError("42P03", "opening multiple cursors from within the same client connection "
                       "is not allowed")
    query = Query(session, reader.rest())
    dml.enter(session, query.tables)
    result = session.run_bound(f"DECLARE {names.quote(name)} CURSOR FOR {query.sql}")
    transaction.cursor = name
    return result


def _fetch(session: Session, reader: Reader) -> Result:
    if reader.peek() == "close":
        session.transaction.cursor = None
    return results.present(session, session.run_bound(lexer.render(reader.tokens)))


def _explain(session: Session, reader: Reader) -> Result:
    reader.next()
    reader.accept("verbose")
    if reader.peek() not in QUERIES:
        raise reader.error()
    return session.run_bound(f"EXPLAIN {Query(session, reader.rest()).sql}")


_COMMANDS = {
    **dict.fromkeys(QUERIES, dml.run), **dict.fromkeys(ENDINGS, _end),
    **dict.fromkeys(("grant", "revoke"), _with_grantees), "comment": _pass_on,
    "merge": dml.merge, "begin": _begin, "start": _begin, "set": _set, "reset": _reset,
    "show": show.run, "lock": _lock, "truncate": _truncate, "create": _create, "alter": _alter,
    "drop": _drop, "analyze": _analyze, "vacuum": _vacuum, "declare": _declare, "fetch": _fetch,
    "close": _fetch, "explain": _explain, "copy": load.run, "unload": unload.run,
    "select": _select, "deallocate": lambda *_: Result("DEALLOCATE"),
}


def run(session: Session, reader: Reader) -> Result:
    if reader.peek() not in _COMMANDS:
        raise reader.error()
    if reader.peek() not in QUERIES + ("declare", "explain") and session.types:
        raise SqlError("42P02", "there is no parameter $1")
    if reader.peek() in ("create", "alter", "drop", "lock", "truncate", "grant", "revoke"):
        session.transaction.holds_tables = session.transaction.open
    return _COMMANDS[reader.peek()](session, reader)
