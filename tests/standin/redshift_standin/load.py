"""COPY: finds the files, feeds their rows to the backend, and records what went wrong."""

from __future__ import annotations

import bz2
import json
import re
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import zstandard

from . import dml, lexer, names, options, tables
from .backend import Result, literal
from .errors import SqlError, not_modelled, unsupported
from .lexer import Reader
from .load_rows import RowConverter
from .load_values import LoadError
from .storage import Storage
from .tables import Column

if TYPE_CHECKING:
    from .session import Session

_KINDS = {
    **options.AUTHORIZATION,
    **dict.fromkeys(options.CODECS, "flag"),
    **dict.fromkeys("""csv manifest escape removequotes emptyasnull blanksasnull trimblanks
        acceptanydate roundec truncatecolumns fillrecord ignoreblanklines explicit_ids
        ignoreallerrors noload parquet orc shapefile utf8 encrypted""".split(), "flag"),
    **dict.fromkeys("delimiter null quote dateformat timeformat fixedwidth avro".split(), "string"),
    **dict.fromkeys(("ignoreheader", "maxerror", "comprows"), "number"),
    "json": "optional string", "acceptinvchars": "optional string", "encoding": "word",
    "compupdate": "switch", "statupdate": "switch",
}
_EXCLUSIONS = {
    "csv": ("escape", "removequotes", "fixedwidth", "json"), "parquet": ("region",),
    "orc": ("region",),
    "json": ("null", "escape", "delimiter", "fillrecord", "removequotes", "fixedwidth"),
}


def _manifest_entries(data: bytes) -> list[tuple]:
    try:
        manifest = json.loads(data.decode())
        entries = manifest["entries"]
        if (entries and manifest.keys() <= {"entries", "schema", "meta", "author"}
                and all(entry.keys() <= {"url", "mandatory", "meta"}
                        and isinstance(entry["url"], str)
                        and isinstance(entry.get("mandatory", False), bool) for entry in entries)):
            return [(entry["url"], entry.get("mandatory", False)) for entry in entries]
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise SqlError("XX000", "Manifest file is not in correct json format")


def _entries(storage: Storage, url: str, found: dict) -> list[tuple]:
    if "manifest" in found:
        data = storage.get(url)
        if data is None:
            raise SqlError("XX000", f"Problem reading manifest file - S3ServiceException:The "
                           f"specified key does not exist.,Status 404,Error NoSuchKey: {url}")
        return _manifest_entries(data)
    urls = storage.list(url)
    if not urls:
        raise SqlError("XX000", f"The specified S3 prefix '{url}' does not exist")
    return [(each, True) for each in urls]


def _decompress(data: bytes, found: dict) -> bytes:
    """Takes one frame or member, with a window of at most 8 MiB."""
    if "zstd" in found:
        codec = zstandard.ZstdDecompressor(max_window_size=8 << 20).decompressobj()
    elif "gzip" in found or "bzip2" in found:
        codec = zlib.decompressobj(31) if "gzip" in found else bz2.BZ2Decompressor()
    else:
        return data
    try:
        plain = codec.decompress(data)
    except (zstandard.ZstdError, zlib.error, OSError) as error:
        raise SqlError("XX000", f"Failed to decompress the file: {error}") from None
    if data and (not codec.eof or codec.unused_data):
        raise SqlError("XX000", "Failed to decompress the file: it is not one whole frame")
    return plain


def _loaded_columns(session: Session, table: str, listed: list[str] | None,
                    found: dict) -> list[Column]:
    columns = tables.columns(session.backend, table)
    generated = [column for column in columns if (column.identity or "").startswith('"identity"')]
    if listed is None:
        return [column for column in columns
                if not column.identity or "explicit_ids" in found]
    columns = [tables.find(columns, name) for name in listed]
    if "explicit_ids" not in found and any(column in generated for column in columns):
        raise unsupported("cannot set an identity column to a value without EXPLICIT_IDS")
    return columns


class _Load:
    def __init__(self, session: Session, table: list[str], columns: list[Column],
                 found: dict) -> None:
        self.session, self.table, self.found = session, table, found
        self.storage = Storage(session, found)
        self.converter = RowConverter(columns, found, self._reject)
        self.columns, self.url, self.rejected = columns, "", 0

    def _reject(self, error: LoadError) -> None:
        self._record(error)
        self.rejected += 1
        if "ignoreallerrors" not in self.found and self.rejected >= self.found.get("maxerror", 0):
            raise self._failure()

    def _failure(self) -> SqlError:
        view = "sys_load_error_detail" if self.session.options.serverless else "stl_load_errors"
        return SqlError("XX000", f"Load into table '{self.table[-1]}' failed.  Check '{view}' "
                        "system table for details.")

    def _record(self, error: LoadError) -> None:
        column = error.column
        values = (self.user, self.session.counters["pg_last_copy_id"], self.session.backend.pid,
                  self.oid, self.url, error.line,
                  names.restore(self.session.control.backend, column.name) if column else "",
                  column.type.base if column else "", str(column and column.type.size or ""),
                  error.code, error.reason,
                  error.value[:1024].replace(b"\0", b"").decode(errors="replace"))
        self.session.control.backend.run(
            f"INSERT INTO standin.load_errors VALUES ({', '.join(map(literal, values))})")

    def _chunks(self, entries: list[tuple]) -> Iterator[bytes]:
        for self.url, mandatory in entries:
            data = self.storage.get(self.url)
            if data is not None:
                for chunk in self.converter.convert(_decompress(data, self.found)):
                    yield b"" if "noload" in self.found else chunk
            elif mandatory:
                raise SqlError("XX000", "Mandatory url is not present in manifest file.",
                               f"Manifest file location={self.source} url={self.url}")

    def run(self, url: str) -> int:
        session, table, self.source = self.session, lexer.qualified(self.table), url
        [[self.user, self.oid, may_insert, owns]] = session.backend.rows(
            f"SELECT standin.current_user_id(), oid, has_table_privilege(oid, 'INSERT'), "
            f"pg_has_role(relowner, 'USAGE') FROM pg_catalog.pg_class "
            f"WHERE oid = {literal(table)}::regclass")
        if may_insert != "t":
            raise SqlError("42501", f"permission denied for relation {self.table[-1]}")
        if "statupdate" in self.found and owns != "t":
            raise SqlError("42501", f"only the owner of {self.table[-1]} can name STATUPDATE")
        entries = _entries(self.storage, url, self.found)
        session.counters.update(pg_last_copy_count=0,
                                pg_last_copy_id=session.counters["pg_last_query_id"])
        sql = (f"COPY {table} ({', '.join(column.quoted for column in self.columns)}) FROM STDIN "
               f"(FORMAT csv, NULL {literal(self.converter.null.decode())})")
        try:
            return int(session.backend.copy_in(sql, self._chunks(entries)).tag.split()[1])
        except SqlError as error:
            if not error.fields.get("C", "").startswith(("22", "23")):
                raise
            self._record(self._late_error(error))
            raise self._failure() from None

    def _late_error(self, error: SqlError) -> LoadError:
        """A value that passed the checks here and that the backend refused."""
        where = re.search(r"line (\d+)(?:, column (.*?):)?", error.fields.get("W", ""))
        name = error.fields.get("c") or where and where[2]
        column = next((column for column in self.columns if column.name == name), None)
        codes = {"date": 1205, "timestamp": 1206, "timestamptz": 1206}
        code = codes.get(column and column.type.base, 1204)
        if error.fields["C"] == "23502":
            code = 1213
        return LoadError(code, error.message, column, int(where[1]) if where else 0)


def run(session: Session, reader: Reader) -> Result:
    reader.expect("copy")
    table = reader.path()
    listed = reader.name_list() if reader.peek() == "(" else None
    reader.expect("from")
    url = reader.take("string")
    found = options.read(reader, _KINDS)
    options.refuse_together(found, _EXCLUSIONS)
    for name in ("parquet", "orc", "avro", "shapefile", "fixedwidth", "lzop", "encrypted"):
        if name in found:
            raise not_modelled(f"COPY with {name.upper()}")
    if found.get("encoding", "utf8") != "utf8":
        raise not_modelled("COPY of UTF-16")
    target = lexer.qualified(table)
    dml.enter(session, [target])
    columns = _loaded_columns(session, target, listed, found)
    with dml.writing(session, target, only_adds=True):
        count = _Load(session, table, columns, found).run(url)
    session.counters["pg_last_copy_count"] = count
    session.notices.append(f"Load into table '{table[-1]}' completed, {count} record(s) loaded "
                           "successfully.")
    return Result("COPY")
