"""Where a SUPER column may not go: through a right or full join or, when large, a window."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import tables
from .errors import SqlError, unsupported
from .lexer import Reader, Token, split_list

if TYPE_CHECKING:
    from .query import Query


def _carried_columns(items: list[Token]) -> set[str]:
    """Those that the select list passes on whole."""
    paths = (Reader(item).until("as") for item in split_list(items[1:]))
    return {path[-1].value for path in paths
            if path and all(token.key == "." for token in path[1::2])}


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
    named = _carried_columns(items)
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
