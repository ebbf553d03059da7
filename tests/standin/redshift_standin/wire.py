"""PostgreSQL protocol framing, for both the client's side and the backend's."""

from __future__ import annotations

import socket
import struct
from typing import NamedTuple

from .errors import Disconnect


class Field(NamedTuple):
    name: str
    table: int = 0
    column: int = 0
    type: int = 1043
    size: int = -1
    modifier: int = -1
    format: int = 0


class Channel:
    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.reader = sock.makefile("rb", 1 << 16)
        self.pending = []

    def read(self, size: int) -> bytes:
        data = self.reader.read(size)
        if len(data) < size:
            raise Disconnect()
        return data

    def receive(self) -> tuple:
        head = self.read(5)
        return head[:1], self.read(int.from_bytes(head[1:], "big") - 4)

    def send(self, kind: bytes, body: bytes = b"") -> None:
        self.pending.append(kind + (len(body) + 4).to_bytes(4, "big") + body)

    def flush(self) -> None:
        data, self.pending = b"".join(self.pending), []
        self.socket.sendall(data)

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


class Body:
    """Reads the parts of one message in order."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def unpack(self, layout: str) -> tuple:
        values = struct.unpack_from("!" + layout, self.data, self.at)
        self.at += struct.calcsize("!" + layout)
        return values

    def string(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start:self.at - 1].decode(errors="surrogateescape")

    def array(self, layout: str) -> tuple:
        return self.unpack(f"{self.unpack('H')[0]}{layout}")


def string(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\0"


def array(layout: str, values: tuple) -> bytes:
    return struct.pack(f"!H{len(values)}{layout}", len(values), *values)


def decode_fields(data: bytes) -> list[Field]:
    body = Body(data)
    return [Field(body.string(), *body.unpack("IhIhih")) for _ in range(body.unpack("H")[0])]


def encode_fields(fields: list[Field]) -> bytes:
    parts = (string(field.name) + struct.pack("!IhIhih", *field[1:]) for field in fields)
    return struct.pack("!H", len(fields)) + b"".join(parts)


def decode_row(data: bytes) -> list[bytes | None]:
    cells, at = [], 2
    while at < len(data):
        size = int.from_bytes(data[at:at + 4], "big", signed=True)
        at += 4
        cells.append(None if size < 0 else data[at:at + size])
        at += max(size, 0)
    return cells


def encode_row(cells: list[bytes | None]) -> bytes:
    parts = (b"\xff" * 4 if cell is None else len(cell).to_bytes(4, "big") + cell for cell in cells)
    return struct.pack("!H", len(cells)) + b"".join(parts)


def decode_report(data: bytes) -> dict:
    return {chr(part[0]): part[1:].decode(errors="replace") for part in data.split(b"\0") if part}


def encode_report(severity: str, code: str, message: str, detail: str | None = None,
                  hint: str | None = None) -> bytes:
    parts = zip("SCMDH", (severity, code, message, detail, hint))
    return b"".join(string(key + text.replace("\0", "")) for key, text in parts if text) + b"\0"
