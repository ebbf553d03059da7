"""QUALIFY, which the backend lacks: the condition becomes a column of an inner query."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import names
from .errors import syntax
from .lexer import Reader, Token

if TYPE_CHECKING:
    from .query import Query


def translate(query: Query, tokens: list[Token]) -> str:
    reader = Reader(tokens)
    before, common = reader.until("with", "select"), reader.until("select")
    items, source = reader.until("from"), reader.until("qualify")
    if all(token.key == "." for token in source[2::2]) and source[-1].is_name and (
            len(source) % 2 == 0):
        raise syntax("QUALIFY")  # after a bare table, it would be read as the alias
    reader.expect("qualify")
    condition, after = reader.until("order", "limit"), reader.rest()
    head, common, select, test, after = map(query.translate,
                                            (before, common, items + source, condition, after))
    fields = query.session.backend.describe(f"{common} {select}", query.session.types).fields
    shown = [names.quote(field.name) for field in fields]
    if any(token.key == "over" for token in condition):
        listed = query.translate(items)
        select, test = f"{listed}, {test} AS qualifies {select[len(listed):]}", "qualifies"
    return f"{head} {common} SELECT {', '.join(shown)} FROM ({select}) rows WHERE {test} {after}"
