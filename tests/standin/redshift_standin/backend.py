"""A connection to the real PostgreSQL. libpq logs in; after that the protocol is spoken here."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from psycopg import pq
from psycopg.conninfo import make_conninfo

from . import errors, wire

_OPTIONS = ("-c jit=off -c standard_conforming_strings=on -c DateStyle=ISO,MDY -c TimeZone=UTC "
            "-c client_min_messages=warning -c bytea_output=hex -c synchronous_commit=off")
_NO_PARAMETERS = b"\0" * 6


@dataclass
class Result:
    tag: str = ""
    fields: list = None
    rows: list = field(default_factory=list)  # encoded, as they travel
    parameters: tuple = ()


def literal(value: Any) -> str:
    if value is None:
        return "NULL"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


class Backend:
    def __init__(self, url: str, database: str | None = None) -> None:
        info = make_conninfo(url, dbname=database, sslmode="disable", gssencmode="disable",
                             client_encoding="UTF8", options=_OPTIONS)
        self.libpq = pq.PGconn.connect(info.encode())
        if self.libpq.status != pq.ConnStatus.OK:
            raise errors.SqlError("08006", self.libpq.error_message.decode(errors="replace"))
        self.pid, self.database = self.libpq.backend_pid, self.libpq.db.decode()
        self.cancel = self.libpq.get_cancel().cancel
        sock = socket.socket(fileno=os.dup(self.libpq.socket))
        sock.setblocking(True)
        self.channel = wire.Channel(sock)
        self.status = b"I"

    def close(self) -> None:
        self.libpq.finish()
        self.channel.close()

    def run(self, sql: str) -> Result:
        """Runs one or more statements, and gives the last one's result."""
        self.channel.send(b"Q", wire.string(sql))
        return self._collect()

    def rows(self, sql: str) -> list[list[str | None]]:
        return [[cell if cell is None else cell.decode() for cell in wire.decode_row(row)]
                for row in self.run(sql).rows]

    def value(self, sql: str) -> str | None:
        rows = self.rows(sql)
        return rows[0][0] if rows else None

    def run_bound(self, sql: str, types: tuple[int, ...], binding: bytes | None) -> Result:
        self.channel.send(b"P", b"\0" + wire.string(sql) + wire.array("I", types))
        self.channel.send(b"B", b"\0\0" + (binding or _NO_PARAMETERS))
        self.channel.send(b"D", b"P\0")
        self.channel.send(b"E", b"\0" * 5)
        self.channel.send(b"S")
        return self._collect()

    def describe(self, sql: str, types: tuple[int, ...] = ()) -> Result:
        self.channel.send(b"P", b"\0" + wire.string(sql) + wire.array("I", types))
        self.channel.send(b"D", b"S\0")
        self.channel.send(b"S")
        return self._collect()

    def copy_in(self, sql: str, chunks: Iterable) -> Result:
        self.channel.send(b"Q", wire.string(sql))
        self.channel.flush()
        first = self.channel.receive()
        if first[0] != b"G":
            return self._collect(first)
        try:
            for chunk in chunks:
                self.channel.send(b"d", chunk)
                self.channel.flush()
        except Exception:
            self.channel.send(b"f", b"load failed\0")
            try:
                self._collect()
            except errors.SqlError:
                pass
            raise
        self.channel.send(b"c")
        return self._collect()

    def copy_out(self, sql: str, consume: Callable) -> None:
        """Passes the lines to `consume`, some at a time."""
        self.channel.send(b"Q", wire.string(sql))
        self.channel.flush()
        receive, lines, size = self.channel.receive, [], 0
        message = receive()
        try:
            while message[0] in b"Hd":
                if message[0] == b"d":
                    lines.append(message[1])
                    size += len(message[1])
                if size > 1 << 18:
                    consume(lines)
                    lines, size = [], 0
                message = receive()
            consume(lines)
        finally:
            self._collect(message)

    def _collect(self, message: tuple | None = None) -> Result:
        self.channel.flush()
        result, current, failure = Result(), Result(), None
        while True:
            kind, body = message or self.channel.receive()
            message = None
            if kind == b"D":
                current.rows.append(body)
            elif kind == b"T":
                current.fields = wire.decode_fields(body)
            elif kind == b"t":
                result = current
                current.parameters = wire.Body(body).array("I")
            elif kind == b"C":
                current.tag = body[:-1].decode()
                result, current = current, Result()
            elif kind == b"E":
                report = wire.decode_report(body)
                failure = errors.from_backend(report)
                if report.get("V") == "FATAL":
                    raise errors.Disconnect(failure)
            elif kind == b"Z":
                self.status = body
                if failure:
                    raise failure
                return result
