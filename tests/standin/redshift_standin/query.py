"""Translates a query, a DML statement or an expression, refusing what Redshift lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import calls, datatypes, lexer, names, qualify, super_limits, vocabulary
from .backend import literal
from .errors import SqlError, leader_only, syntax, unsupported
from .lexer import Reader, Token

if TYPE_CHECKING:
    from .session import Session

_ABSENT = (("is", "distinct", "from"), ("is", "not", "distinct", "from"), ("distinct", "on"),
           ("on", "conflict"), ("returning",), ("lateral",), ("for", "update"), ("for", "share"),
           ("tablesample",), ("fetch", "first"), ("fetch", "next"), ("overriding",), ("only",),
           ("as", "materialized"), ("as", "not", "materialized"), ("array", "["))
_ABSENT_OPENERS = {words[0] for words in _ABSENT}
_CLAUSES = ("select", "where", "group", "having", "order", "limit", "offset", "set", "values",
            "union", "intersect", "except", "minus", "delete")
_RESERVED_IN_USE = ("partition", "timestamp", "without", "sysdate", "minus", "top")


class Query:
    """`sql` is the backend's text; `reads` and `target` name the user's tables in it."""

    def __init__(self, session: Session, tokens: list[Token]) -> None:
        self.session = session
        self.reads, self.target, self.common_tables = [], None, set()
        self.system, self.catalog, self.leader_features = [], [], []
        self.sql = self.translate(tokens)
        if self.tables or self.system:
            self.require_compute_nodes()

    def require_compute_nodes(self) -> None:
        for feature in self.leader_features + self.catalog:
            raise leader_only(feature)

    @property
    def tables(self) -> list[str]:
        return self.reads + [self.target] if self.target else self.reads

    def translate(self, tokens: list[Token], clause: str | None = None) -> str:
        if any(token.key == "qualify" for token in tokens):
            return qualify.translate(self, tokens)
        level = _Level(self, tokens, clause)
        sql = level.translate()
        super_limits.check(self, tokens, level.tables)
        return sql

    def relation(self, parts: list[str], written: bool) -> str:
        schema, name = ([None] + parts)[-2:]
        if schema is None and name in self.common_tables:
            return names.quote(name)
        if schema == "information_schema":
            self.catalog.append(f"{schema}.{name}")
            if name in vocabulary.SHADOWED_INFORMATION:
                return f"standin.{name}"
        elif schema in (None, "pg_catalog") and name.startswith("pg_"):
            self.catalog.append(name)
            if name in vocabulary.SHADOWED_CATALOG:
                return f"standin.{name}"
            if name not in vocabulary.PLAIN_CATALOG:
                raise SqlError("42P01", f'relation "{name}" does not exist')
        elif schema in (None, "pg_catalog") and name.startswith(vocabulary.SYSTEM_PREFIXES):
            if self.session.options.serverless and name.startswith(vocabulary.PROVISIONED_PREFIXES):
                raise SqlError("42501", f"permission denied for relation {name}")
            self.system.append(name)
            return f"standin.{name}"
        elif written:
            self.target = lexer.qualified(parts)
        else:
            self.reads.append(lexer.qualified(parts))
        return lexer.qualified(parts)


class _Level:
    """One level of brackets. Each operand becomes one item of `out`, so that `::` can wrap it."""

    def __init__(self, query: Query, tokens: list[Token], clause: str | None) -> None:
        self.query, self.reader, self.clause = query, Reader(tokens), clause
        self.out, self.cases, self.tables, self.limit = [], [], [], ""
        self.expects = "table" if clause == "from" else None
        self.column = self.constant = None

    def translate(self) -> str:
        while self.reader.more():
            self._refuse_absent()
            expects, self.expects = self.expects, None
            if expects == "common table":
                self._common_table()
            elif expects:
                self._table(written=expects == "target")
            elif not self._structure():
                self._operand()
        return " ".join(self.out) + self.limit

    def _refuse_absent(self) -> None:
        reader = self.reader
        if reader.peek() in _ABSENT_OPENERS and reader.peek(-1) != ".":
            for words in _ABSENT:
                if reader.accept(*words):
                    raise syntax(words[-1].upper())
        if reader.peek() == "filter" and reader.peek(-1) == reader.peek(1) == "(":
            raise syntax("FILTER")
        if reader.peek() == "is" and self.clause == "select" and not self.cases:
            if reader.peek(2 if reader.peek(1) == "not" else 1) in ("true", "false"):
                raise unsupported("IS TRUE and IS FALSE are not supported in a select list")

    def _structure(self) -> bool:
        """Follows the keywords that open a clause or announce a table."""
        reader, key = self.reader, self.reader.peek()
        if key == "select" and reader.peek(1) == "top":
            self.limit = f" LIMIT {reader.token(2).sql}"
            self.clause = key
            reader.at += 2
        elif key in _CLAUSES:
            self.clause = key
        elif key == "with" and reader.peek(1) != "time":
            self.clause, self.expects = key, "common table"
        elif key == "into" or key == "update" and reader.peek(1) != "set":
            self.clause, self.expects = "target", "target"
        elif key == "from" and self.clause == "delete":
            self.clause, self.expects = "target", "target"
        elif (key == "join" or key == "from" and self.clause in ("select", "set")
              or key == "using" and self.clause == "target"
              or key == "," and self.clause in ("from", "on")):
            self.clause, self.expects = "from", "table"
        elif key == "," and self.clause == "with":
            self.expects = "common table"
        elif key == "on" and self.clause == "from":
            self.clause = key
        else:
            return False
        reader.next()
        self.out.append("except" if key == "minus" else key)
        return True

    def _common_table(self) -> None:
        if self.reader.accept("recursive"):
            self.out.append("recursive")
        name = self.reader.name()
        self.query.common_tables.add(name)
        self.out.append(names.quote(name))
        self._column_list()

    def _column_list(self) -> None:
        items = self.reader.token().items
        if items and items[0].key not in ("select", "with", "("):
            self.out.append(f"({', '.join(map(names.quote, self.reader.name_list()))})")

    def _table(self, written: bool) -> None:
        reader = self.reader
        if reader.peek() == "(":
            items = reader.take("group")
            first = items[0].key if items else None
            if first == "values":
                raise syntax("VALUES")
            nested = None if first in ("select", "with") else "from"
            self.out.append(f"({self.query.translate(items, nested)})")
        elif not written and reader.peek(1) == "(":
            self._operand()
        else:
            self.out.append(self.query.relation(reader.path(), written))
            self.tables.append(self.out[-1])
            if written:
                self._column_list()

    def _operand(self) -> None:
        token = self.reader.token()
        if token.key == "::":
            return self._cast()
        self.column, self.constant = None, token.is_constant
        if token.is_name:
            return self._name()
        self.reader.next()
        if token.key == "(":
            self._group(token.items)
        elif token.key == "[":
            self.query.leader_features.append("An array")
            self.out[-1] += f"[{self.query.translate(token.items)}]"
        elif token.kind == "string" and self.reader.peek(1) == "regclass":
            path = self.query.session.read(token.value).path()
            self.out.append(literal(lexer.qualified(path)))
        else:
            self.out.append(token.sql)

    def _group(self, items: list[Token]) -> None:
        first, before = items[0].key if items else None, self.reader.peek(-2)
        if first in ("insert", "update", "delete", "values"):
            raise syntax(first.upper())
        is_list = first not in ("select", "with") and any(item.key == "," for item in items)
        if is_list and self.clause not in ("values", "from", "group") and before not in (
                "in", "over", "using", "insert"):
            following = self.reader.token(1).items
            if not (self.reader.peek() == "in" and following and following[0].key == "select"):
                raise unsupported("row constructors are not supported")
        self.out.append(f"({self.query.translate(items)})")

    def _name(self) -> None:
        reader = self.reader
        before, parts = reader.peek(-1), [reader.next()]
        while reader.accept("."):
            parts.append(reader.next())
        last, key = parts[-1], parts[0].key if len(parts) == 1 else None
        is_alias = before == "as" or self.clause == "from" and before not in ("from", "join", ",")
        if reader.peek() == "(" and key not in vocabulary.KEYWORDS and not is_alias:
            return self.out.append(calls.translate(self.query, last.value, reader))
        if key in names.RESERVED and key not in _RESERVED_IN_USE and before != "as":
            raise syntax(key)
        if last.value in names.SYSTEM_COLUMNS and before != "as":
            self.query.leader_features.append(f'Column "{last.value}"')
        if key in vocabulary.LEADER_WORDS and before != "as":
            self.query.leader_features.append(f'Function "{key}"')
        if key == "case":
            self.cases.append(len(self.out))
        self.out.append("standin.sysdate()" if key == "sysdate"
                        else ".".join(part.sql for part in parts))
        if key == "end" and self.cases:
            start = self.cases.pop()
            self.out[start:] = [" ".join(self.out[start:])]
        elif before in ("select", "distinct", ",") and not self.constant:
            self.column = last.sql

    def _cast(self) -> None:
        reader = self.reader
        reader.next()
        if not self.out:
            raise syntax("::")
        self.out[-1] = calls.cast(self.query, self.out[-1], datatypes.read(reader, in_cast=True),
                                  self.constant)
        if reader.peek() == "[":
            self.query.leader_features.append("An array")
            self.out[-1] = self.out[-1] + "[]"
            reader.next()
        ends_item = not reader.more() or reader.peek() in (",", "from", "into", "union")
        if self.column and self.clause == "select" and ends_item:
            self.out.append(f"AS {self.column}")
