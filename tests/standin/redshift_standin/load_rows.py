"""Splits a COPY input file into rows, and rewrites them as the backend's CSV."""

import json
import re
import secrets
from collections.abc import Callable, Iterator

from . import load_values, names, options
from .errors import not_modelled
from .load_values import LoadError
from .tables import Column

_ROW_LIMIT = 4 << 20
_CHUNK = 1 << 20
_REWRITING = ("emptyasnull", "blanksasnull", "trimblanks", "acceptinvchars", "quote", "delimiter")
_UNESCAPE = re.compile(rb"\\(.)", re.S)
_SPACE = re.compile(r"\s*")


class _Number(str):
    """A JSON number, as it was written."""


def _json_text(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json_text(k)}:{_json_text(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json_text, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


class RowConverter:
    def __init__(self, columns: list[Column], found: dict, reject: Callable) -> None:
        self.columns, self.found, self.reject = columns, found, reject
        self.parsers = [load_values.parser(column, found) for column in columns]
        self.marker = None if "json" in found else found.get("null", "\\N").encode()
        self.delimiter, self.quote = options.delimiter(found), found.get("quote", '"').encode()
        self.field = self._field_pattern()
        self.plain_rows = self._plain_rows_pattern()
        self.null = self.marker if self.plain_rows else secrets.token_hex(8).encode()
        if found.get("json", "auto") not in (True, "auto", "auto ignorecase", "noshred"):
            raise not_modelled("COPY with a JSONPaths file")

    def _field_pattern(self) -> re.Pattern:
        """Groups: the quoted content, the bare content, and what ends the field."""
        stop, quote = re.escape(self.delimiter), re.escape(self.quote)
        escape = rb"\\.|" if "escape" in self.found else b""
        one = rb"(?:%s(?!\r\n)[^%s\n])*+" % (escape, stop)
        if "csv" in self.found:
            blank = rb"(?:(?!%s)[ \t])*" % stop
            quoted = rb"%s%s((?:[^%s]++|%s%s)*+)%s%s" % (blank, *[quote] * 5, blank)
            one = rb"(?!%s%s)" % (blank, quote) + one
        elif "removequotes" in self.found:
            quoted, one = rb'"((?:%s[^"])*+)"' % escape, rb'(?!")' + one
        else:
            quoted = rb"(?!)()"
        return re.compile(rb"(?:%s|(%s))(%s|\r?\n|\Z)" % (quoted, one, stop), re.S)

    def _plain_rows_pattern(self) -> re.Pattern | None:
        """Matches a run of CSV rows that the backend reads just as Redshift does."""
        if ("csv" not in self.found or any(name in self.found for name in _REWRITING)
                or not re.fullmatch(rb"[\w\\]+", self.marker)):
            return None
        marker, fields = re.escape(self.marker), []
        longest = _ROW_LIMIT // len(self.columns) // 3
        for column in self.columns:
            value = load_values.plain_pattern(column, self.found, longest)
            null = b"" if column.not_null else rb"%s(?=[,\n])|" % marker
            fields.append(rb'(?>%s(?!"?%s"?[,\n])(?:%s)(?=[,\n]))' % (null, marker, value))
        return re.compile(rb"(?:(?!\n|\\\.\n)%s\n){1,4096}+" % b",".join(fields))

    def convert(self, data: bytes) -> Iterator[bytes]:
        rows = self._json_rows(data) if "json" in self.found else self._delimited_rows(data)
        pending, size = [], 0
        for row in rows:
            pending.append(row)
            size += len(row)
            if size > _CHUNK:
                yield b"".join(pending)
                pending, size = [], 0
        yield b"".join(pending)

    def _delimited_rows(self, data: bytes) -> Iterator[bytes]:
        at, counted, line = 0, 0, 1
        for _ in range(self.found.get("ignoreheader", 0)):
            at = data.find(b"\n", at) + 1 or len(data)
        plain = self.plain_rows if self.plain_rows and _is_utf8(data) else None
        while at < len(data):
            if plain and (run := plain.match(data, at)):
                yield run[0]
                at = run.end()
                continue
            start = at
            fields, at = self._split(data, at)
            try:
                yield self._delimited_row(fields, data[start:at])
            except LoadError as error:
                line, counted = line + data.count(b"\n", counted, start), start
                error.line = line
                self.reject(error)

    def _split(self, data: bytes, at: int) -> tuple:
        """The next row's fields, or None if its quoting is broken, and where it ends."""
        fields = []
        while match := self.field.match(data, at):
            quoted, bare, ending = match.groups()
            if "csv" in self.found:
                fields.append(bare if quoted is None
                              else quoted.replace(self.quote * 2, self.quote))
            else:
                fields.append(self._text_field(bare if quoted is None else quoted))
            at = match.end()
            if ending != self.delimiter:
                return fields, at
        return None, data.find(b"\n", at) + 1 or len(data)

    def _text_field(self, raw: bytes) -> bytes:
        if "escape" not in self.found or raw == self.marker == b"\\N":
            return raw
        return _UNESCAPE.sub(rb"\1", raw)

    def _delimited_row(self, fields: list[bytes] | None, raw: bytes) -> bytes:
        wanted = len(self.columns)
        if fields is None:
            raise LoadError(1214, "Invalid quote formatting for CSV")
        if len(raw) > _ROW_LIMIT:
            raise LoadError(1216, "Input line exceeds the maximum size of 4 MB")
        if raw in (b"\n", b"\r\n"):
            if "ignoreblanklines" in self.found:
                return b""
            if "fillrecord" not in self.found:
                raise LoadError(1211, "Missing data: the line is empty")
        if len(fields) == wanted + 1 and not fields[-1] and "csv" not in self.found:
            fields.pop()
        if len(fields) > wanted:
            raise LoadError(1202, "Extra column(s) found")
        if len(fields) < wanted and "fillrecord" not in self.found:
            raise LoadError(1214 if len(fields) == 1 else 1203, "Delimiter not found",
                            self.columns[len(fields) - 1])
        return self._row([None if field == self.marker else field for field in fields]
                         + [None] * (wanted - len(fields)))

    def _row(self, fields: list) -> bytes:
        cells = []
        for column, parse, field in zip(self.columns, self.parsers, fields):
            try:
                value = None if field is None else parse(field)
                if value is None and column.not_null:
                    raise LoadError(1213, "Missing data for not-null field")
            except LoadError as error:
                error.column, error.value = column, field or b""
                raise
            cells.append(self.null if value is None else b'"%s"' % value.replace(b'"', b'""'))
        return b",".join(cells) + b"\n"

    def _json_rows(self, data: bytes) -> Iterator[bytes]:
        text = data.decode(errors="surrogateescape")
        decoder = json.JSONDecoder(parse_float=_Number, parse_int=_Number)
        at = line = 0
        while (start := _SPACE.match(text, at).end()) < len(text):
            line += 1
            try:
                record, at = decoder.raw_decode(text, start)
            except ValueError:
                record, at = None, len(text)
            try:
                if not isinstance(record, dict) or at - start > _ROW_LIMIT:
                    raise LoadError(1216, "Invalid JSON: not an object of at most 4 MB")
                yield self._row([self._json_field(record, column) for column in self.columns])
            except LoadError as error:
                error.line = line
                self.reject(error)

    def _json_field(self, record: dict, column: Column) -> bytes | None:
        if self.found["json"] == "auto ignorecase":
            record = {names.fold(key): value for key, value in record.items()}
        value = record if self.found["json"] == "noshred" else record.get(column.name)
        if value is None:
            return None
        if column.type.base == "super" or not isinstance(value, str):
            value = _json_text(value)
        if value.startswith("\0") or column.type.base in ("time", "timetz"):
            raise LoadError(1216, "Invalid value for a JSON load", column)
        return value.partition("\0")[0].encode(errors="surrogateescape")
