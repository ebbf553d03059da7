"""Where a SUPER column may not go: through a right or full join or, when large, a window."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import tables
from .errors import SqlError, unsupported
from .lexer import Reader, Token

if TYPE_CHECKING:
    from .query import Query


def _flatten(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from [token] if token.items is None else _flatten(token.items)


def check(query: Query, tokens: list[Token], own_tables: list[str]) -> None:
    """`tokens` are one level of brackets, and `own_tables` those that it names directly."""
    reader, backend = Reader(tokens), query.session.backend
    reader.until("select")
    items = reader.until("from")
    windowed = any(token.key == "over" for token in items)
    outer = any(token.key in ("right", "full") and following.key in ("outer", "join")
                for token, following in zip(tokens, tokens[1:]))
    if not windowed and not outer:
        return
    named = {token.value for token in _flatten(items) if token.is_name}
    starred = any(token.key == "*" and before.key in ("select", "distinct", ",", ".")
                  for before, token in zip(items, items[1:]))
    for table in set(query.reads):
        for column in tables.columns(backend, table):
            if column.type.base != "super" or not (column.name in named
                                                   or starred and table in own_tables):
                continue
            if outer:
                raise unsupported("SUPER columns are not supported in right or full joins")
            if backend.value(f"SELECT 1 FROM {table} "
                             f"WHERE standin.json_size({column.quoted}) > 65535 LIMIT 1"):
                raise SqlError("XX000", "Invalid input", "code: 8001, SUPER value is too large")
