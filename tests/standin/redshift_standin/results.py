"""Turns the backend's results into Redshift's: tags, names, type OIDs and value spellings."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import names, wire
from .backend import Backend, Result
from .wire import Field

if TYPE_CHECKING:
    from .session import Session

SUPER, VARBYTE = 4000, 6551
PARSED = b"\x01"  # opens a stored SUPER that is JSON text; any other is a bare string


def own_types(backend: Backend) -> dict:
    return {int(own): int(shown) for own, shown in
            backend.rows("SELECT own, shown FROM standin.types")}


def _super(cell: bytes) -> bytes:
    if cell.startswith(PARSED):
        return cell[1:]
    return json.dumps(cell.decode(), ensure_ascii=False).encode()


def _speller(field: Field) -> Callable | None:
    if field.type == SUPER:
        return _super
    if field.type == VARBYTE and field.format == 0:
        return lambda cell: cell[2:]
    if field.name == "version" and field.table == 0 and field.type == 25:
        return lambda cell: cell + b"\0" if cell.startswith(b"PostgreSQL 8.0.2") else cell
    return None


def present(session: Session, result: Result) -> Result:
    word = result.tag.partition(" ")[0]
    if word in ("SELECT", "MERGE", "FETCH"):
        result.tag = word
    if result.fields is None:
        return result
    result.fields = [field._replace(name=names.restore(session.backend, field.name),
                                    type=session.own_types.get(field.type, field.type))
                     for field in result.fields]
    spellers = [_speller(field) for field in result.fields]
    if any(spellers):
        result.rows = [wire.encode_row([spell(cell) if spell and cell is not None else cell
                                        for spell, cell in zip(spellers, wire.decode_row(row))])
                       for row in result.rows]
    return result
