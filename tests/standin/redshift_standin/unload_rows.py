"""How UNLOAD spells values and lines."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import options, results
from .backend import literal
from .errors import SqlError, unsupported
from .wire import Field

if TYPE_CHECKING:
    from .session import Session

_BOOLEAN, _CHAR, _VARCHAR, _NUMERIC = 16, 1042, 1043, 1700
_FLOATS, _INTEGERS = (700, 701), (20, 21, 23)
_NOT_IN_JSON = (results.VARBYTE, 3000, 3001, 2935)
_SPELLINGS = {
    _BOOLEAN: "CASE WHEN {0} THEN 't' WHEN NOT {0} THEN 'f' END",
    _CHAR: "textin(bpcharout({0}))",
    results.SUPER: "coalesce(standin.json_text({0}), 'null')",
    results.VARBYTE: "encode({0}::bytea, 'hex')",
    **dict.fromkeys(_FLOATS, "replace(lower(standin.as_text({0})), 'infinity', 'inf')"),
}
csv.field_size_limit(1 << 30)


class RowWriter:
    def __init__(self, session: Session, sql: str, found: dict) -> None:
        self.backend, self.sql, self.found = session.backend, sql, found
        self.fields = results.present(session, self.backend.describe(sql)).fields
        self.delimiter = options.delimiter(found).decode()
        special = "\r\n\\" + self.delimiter + ("\"'" if "addquotes" in found else "")
        self.escaped = re.compile(f"[{re.escape(special)}]")
        if "json" in found:
            if len({field.name for field in self.fields}) < len(self.fields):
                raise SqlError("42701", "UNLOAD to JSON needs unique column names")
            if any(field.type in _NOT_IN_JSON for field in self.fields):
                raise unsupported("VARBYTE, GEOMETRY and HLLSKETCH unload only as text or CSV")

    def produce(self, write: Callable) -> None:
        """Passes the lines to `write`. The backend's CSV serves as it is, and feeds the others."""
        null = "\x02null" if "json" in self.found else self.found.get("null", "")
        aliases = [f"c{at}" for at in range(len(self.fields))]
        spelled = (_SPELLINGS.get(field.type, "{0}::text").format(alias)
                   for field, alias in zip(self.fields, aliases))
        cells = ", ".join(f"coalesce({cell}, {literal(null)})" for cell in spelled)
        self.backend.copy_out(
            f"COPY (SELECT {cells} FROM ({self.sql}) unloaded ({', '.join(aliases)})) TO "
            f"STDOUT (FORMAT csv, NULL '\x03\x04', DELIMITER {literal(self.delimiter)})",
            lambda lines: write(self._reshape(lines, null)))

    def _reshape(self, lines: list[bytes], null: str) -> list[bytes]:
        if "csv" in self.found:
            if len(self.fields) > 1:
                return lines
            return [b"\\.\n" if line == b'"\\."\n' else line for line in lines]
        rows = csv.reader(io.StringIO(b"".join(lines).decode(), newline=""),
                          delimiter=self.delimiter)
        if "json" in self.found:
            return [self._json_line(row or [""], null) for row in rows]
        return [self._text_line(row or [""]) for row in rows]

    def _text_line(self, cells: list[str]) -> bytes:
        if "escape" in self.found:
            cells = [self.escaped.sub(r"\\\g<0>", cell) for cell in cells]
        if "addquotes" in self.found:
            cells = [f'"{cell}"' for cell in cells]
        return (self.delimiter.join(cells) + "\n").encode()

    def _json_line(self, cells: list[str], null: str) -> bytes:
        def spell(field: Field, cell: str) -> str:
            if cell == null:
                return "null"
            bare = field.type in (results.SUPER, _NUMERIC, *_FLOATS, *_INTEGERS)
            return cell if bare else json.dumps(cell, ensure_ascii=False)
        members = (f"{json.dumps(field.name)}:{spell(field, cell)}"
                   for field, cell in zip(self.fields, cells))
        return ("{" + ",".join(members) + "}\n").encode()

    def header(self) -> bytes:
        return self._text_line([field.name for field in self.fields])

    def elements(self) -> list[dict]:
        """The verbose manifest's description of the columns."""
        listed = ", ".join(f"standin.format_type({field.type}, NULL)" for field in self.fields)
        found = []
        for field, base in zip(self.fields, self.backend.rows(f"SELECT {listed}")[0]):
            kind = {"base": "character varying" if base == "text" else base}
            size = field.modifier - 4
            if field.type in (_CHAR, _VARCHAR) and size > 0:
                kind["max_length"] = size
            elif field.type == _NUMERIC and size > 0:
                kind.update(max_precision=size >> 16, max_scale=size & 0xffff)
            found.append({"name": field.name, "type": kind})
        return found
