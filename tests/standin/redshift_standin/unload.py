"""UNLOAD: checks the statement, and spreads the query's rows over slices, files and a manifest."""

from __future__ import annotations

import bz2
import json
import zlib
from typing import TYPE_CHECKING

import zstandard

from . import dml, lexer, options
from .backend import Result
from .errors import SqlError, not_modelled, syntax, unsupported
from .lexer import Reader
from .query import Query
from .storage import Storage
from .unload_rows import RowWriter

if TYPE_CHECKING:
    from .session import Session

_SLICES = (0, 1, 5, 64)  # neither dense nor to be relied on
_KINDS = {
    **options.AUTHORIZATION,
    **dict.fromkeys("""csv json parquet header addquotes escape gzip bzip2 zstd manifest verbose
        allowoverwrite cleanpath encrypted auto partition include""".split(), "flag"),
    **dict.fromkeys(("delimiter", "fixedwidth", "null", "extension"), "string"),
    "parallel": "switch", "maxfilesize": "size", "rowgroupsize": "size", "by": "group",
}
_SHAPING = ("delimiter", "header", "fixedwidth", "addquotes", "escape", "null")
_EXCLUSIONS = {
    "csv": ("escape", "addquotes", "fixedwidth", "json", "parquet"), "json": _SHAPING,
    "parquet": _SHAPING + options.CODECS, "fixedwidth": ("delimiter", "header"),
    "cleanpath": ("allowoverwrite",), "auto": ("kms_key_id",), "kms_key_id": ("credentials",),
}
_NEEDS = {"kms_key_id": "encrypted", "verbose": "manifest", "auto": "encrypted",
          "rowgroupsize": "parquet"}
_CODECS = {
    "gzip": (".gz", lambda: zlib.compressobj(1, wbits=31)), "bzip2": (".bz2", bz2.BZ2Compressor),
    "zstd": (".zst", lambda: zstandard.ZstdCompressor(1).compressobj()),
}
_LARGEST = int(6.2 * (1 << 30))


class _Slice:
    """Writes one series of files."""

    def __init__(self, unload: _Unload, stem: str) -> None:
        self.unload, self.stem, self.part = unload, stem, 0
        self._open()

    def _open(self) -> None:
        self.pieces, self.size, self.records = [], 0, 0
        self.codec = self.unload.new_codec()

    def write(self, lines: list[bytes]) -> None:
        if not lines:
            return
        # The margin covers these lines and what the compressor still holds.
        if self.records and self.size + (1 << 20) > self.unload.file_size:
            self.close()
        if not self.records and self.unload.header:
            lines = [self.unload.header] + lines
        data = b"".join(lines)
        self.pieces.append(self.codec.compress(data) if self.codec else data)
        self.size += len(self.pieces[-1])
        self.records += len(lines)

    def close(self) -> None:
        if self.records and self.codec:
            self.pieces.append(self.codec.flush())
        self.unload.store(f"{self.stem}{self.part:02}", b"".join(self.pieces), self.records)
        self.part += 1
        self._open()


class _Unload:
    def __init__(self, storage: Storage, prefix: str, found: dict, writer: RowWriter) -> None:
        self.storage, self.prefix, self.found, self.writer = storage, prefix, found, writer
        self.file_size = found.get("maxfilesize", _LARGEST)
        self.suffix, self.new_codec = next(
            (codec for name, codec in _CODECS.items() if name in found), ("", lambda: None))
        if "extension" in found:
            self.suffix = "." + found["extension"].lstrip(".")
        self.metadata = {"kms-key-id": found["kms_key_id"]} if "kms_key_id" in found else {}
        self.header = writer.header() if "header" in found else None
        stems = [f"{number:04}_part_" for number in _SLICES] if found.get("parallel", True) else "0"
        self.slices = [_Slice(self, prefix + stem) for stem in stems]
        self.entries, self.count = [], 0

    def store(self, url: str, data: bytes, records: int) -> None:
        self.storage.put(url + self.suffix, data, self.metadata)
        meta = {"content_length": len(data)}
        if "verbose" in self.found:
            meta["record_count"] = records
        self.entries.append({"url": url + self.suffix, "meta": meta})

    def _write(self, lines: list[bytes]) -> None:
        self.count += len(lines)
        for at, each in enumerate(reversed(self.slices)):
            each.write(lines[at::len(self.slices)])

    def run(self) -> int:
        self.writer.produce(self._write)
        for each in self.slices:
            if each.records or "json" not in self.found:
                each.close()
        if self.count and "manifest" in self.found:
            self.storage.put(self.prefix + "manifest", self._manifest(), self.metadata)
        return self.count

    def _manifest(self) -> bytes:
        manifest = {"entries": sorted(self.entries, key=lambda entry: entry["url"])}
        if "verbose" in self.found:
            manifest["schema"] = {"elements": self.writer.elements()}
            manifest["meta"] = {key: sum(entry["meta"][key] for entry in self.entries)
                                for key in ("content_length", "record_count")}
            manifest["author"] = {"name": "Amazon Redshift", "version": "1.0.0"}
        return json.dumps(manifest, indent=2).encode()


def _read_options(reader: Reader) -> dict:
    found = options.read(reader, _KINDS)
    options.refuse_together(found, _EXCLUSIONS)
    for name, needed in _NEEDS.items():
        if name in found and needed not in found:
            raise unsupported(f"{name.upper()} needs {needed.upper()}")
    if "encrypted" in found and not ("auto" in found or "kms_key_id" in found):
        raise unsupported("client-side encryption is not supported")
    if not 5 << 20 <= found.get("maxfilesize", _LARGEST) <= _LARGEST:
        raise SqlError("22023", "MAXFILESIZE must be between 5 MB and 6.2 GB")
    for name in ("parquet", "fixedwidth", "partition"):
        if name in found:
            raise not_modelled(f"UNLOAD with {name.upper()}")
    return found


def _read_query(session: Session, reader: Reader) -> Query:
    inner = lexer.Reader(reader.take("group"))
    statements = lexer.split(inner.take("string"))
    inner.finish()
    if len(statements) != 1:
        raise syntax(";")
    select = session.read(statements[0])
    if select.peek() not in ("select", "with", "("):
        raise select.error()
    if any(token.key in ("limit", "top") for token in select.tokens):
        raise SqlError("42601", "Limit clause is not supported")
    query = Query(session, select.rest())
    query.require_compute_nodes()
    return query


def run(session: Session, reader: Reader) -> Result:
    reader.expect("unload")
    query = _read_query(session, reader)
    reader.expect("to")
    prefix = reader.take("string")
    found = _read_options(reader)
    storage = Storage(session, found)
    dml.enter(session, query.tables)
    writer = RowWriter(session, query.sql, found)
    existing = [] if "allowoverwrite" in found else storage.list(prefix)
    session.counters.update(pg_last_unload_count=0,
                            pg_last_unload_id=session.counters["pg_last_query_id"])
    if existing and "cleanpath" not in found:
        raise SqlError("XX000", "Specified unload destination on S3 is not empty. Consider using a "
                       "different bucket / prefix, manually removing the target files in S3, or "
                       "using the ALLOWOVERWRITE option.")
    for url in existing:
        storage.delete(url)
    count = _Unload(storage, prefix, found, writer).run()
    session.counters["pg_last_unload_count"] = count
    session.notices.append(f"UNLOAD completed, {count} record(s) unloaded successfully.")
    return Result("UNLOAD")
