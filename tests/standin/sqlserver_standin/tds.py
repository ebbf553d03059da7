"""The wire protocol, as far as a driver needs it for a login, batches and procedure calls."""

import datetime
import io
import select
import socket
import struct
from collections.abc import Iterable
from typing import Any

from .errors import SqlError, unsupported
from .values import DATETIME_STEP, DAY, INTEGERS, MAX, MINUTE, TIMES, Type, ticks_of

BATCH, CALL, REPLY, ATTENTION, LOGIN, PRELOGIN = 1, 3, 4, 6, 16, 18
DONE, DONE_PROC, DONE_IN_PROC = 0xFD, 0xFE, 0xFF
MORE, FAILED, COUNTED, CANCELLED = 0x01, 0x02, 0x10, 0x20
RETURNED = b"\x79" + bytes(4)
PACKET_SIZE = 4096
COLLATION = bytes.fromhex("0904d00034")
YEAR_1900 = ticks_of(datetime.datetime(1900, 1, 1))
FIXED = {name: (0x26, size) for name, size in INTEGERS.items()} | {
    "bit": (0x68, 1), "real": (0x6D, 4), "float": (0x6D, 8), "smallmoney": (0x6E, 4),
    "money": (0x6E, 8), "smalldatetime": (0x6F, 4), "datetime": (0x6F, 8),
    "uniqueidentifier": (0x24, 16)}
SCALED = {"time": 0x29, "datetime2": 0x2A, "datetimeoffset": 0x2B}
STRINGS = {"varbinary": 0xA5, "hierarchyid": 0xA5, "binary": 0xAD, "timestamp": 0xAD,
           "varchar": 0xA7, "char": 0xAF, "nvarchar": 0xE7, "nchar": 0xEF}


def wide(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def narrow(data: bytes) -> str:
    return data.decode("utf-16-le", "surrogatepass")


def short_text(text: str) -> bytes:
    return bytes([len(wide(text)) // 2]) + wide(text)


def token(kind: int, body: bytes) -> bytes:
    return struct.pack("<BH", kind, len(body)) + body


def done(status: int = 0, count: int = 0, kind: int = DONE) -> bytes:
    return struct.pack("<BHHQ", kind, status, 0, count)


def error(failure: SqlError) -> bytes:
    text = wide(str(failure))
    return token(0xAA, struct.pack("<IBBH", failure.number, 1, 16, len(text) // 2) + text
                 + short_text("standin") + short_text("") + struct.pack("<I", 1))


def prelogin_reply() -> bytes:
    """The server's version, and no encryption."""
    return struct.pack(">BHHBHHB", 0, 11, 6, 1, 17, 1, 0xFF) + bytes([16, 0, 0, 0, 0, 0, 2])


def read_login(body: bytes) -> tuple[str, str, str]:
    """The user, the password and the database."""
    def field(place: int) -> bytes:
        start, length = struct.unpack_from("<HH", body, place)
        return body[start:start + 2 * length]
    password = bytes((byte ^ 0xA5) >> 4 | (byte ^ 0xA5) << 4 & 0xF0 for byte in field(44))
    return narrow(field(40)), narrow(password), narrow(field(68))


def login_reply(database: str) -> bytes:
    return (token(0xE3, b"\1" + short_text(database) + short_text("master"))
            + token(0xE3, b"\7\5" + COLLATION + b"\0")
            + token(0xAD, b"\1\x74\0\0\4" + short_text("Microsoft SQL Server") + b"\x10\0\x03\xe8")
            + token(0xE3, b"\4" + short_text(str(PACKET_SIZE)) * 2) + done())


def without_headers(body: bytes) -> bytes:
    return body[struct.unpack_from("<I", body)[0]:]


def read_call(body: bytes) -> tuple[str, dict[str, Any]]:
    """A procedure's name and its named arguments."""
    data = io.BytesIO(without_headers(body))

    def number(size: int) -> int:
        return int.from_bytes(data.read(size), "little")
    length = number(2)
    if length == 0xFFFF:
        raise unsupported("prepared statements")
    name, arguments = narrow(data.read(2 * length)), {}
    number(2)
    while length := number(1):
        argument, _, kind = narrow(data.read(2 * length)), number(1), number(1)
        if kind in (0x26, 0x68):
            number(1)
            arguments[argument.lower()] = number(number(1))
        elif kind in (0xE7, 0xA7):
            data.read(2 + len(COLLATION))
            size = number(2)
            text = None if size == 0xFFFF else data.read(size)
            arguments[argument.lower()] = text and (narrow(text) if kind == 0xE7 else text.decode())
        else:
            raise unsupported(f"arguments of type {kind:#x}")
    return name, arguments


def _type_info(kind: Type) -> bytes:
    if kind.name in FIXED:
        return bytes(FIXED[kind.name])
    if kind.name in SCALED:
        return bytes([SCALED[kind.name], kind.scale])
    if kind.name in ("decimal", "numeric"):
        return bytes([0x6A, 17, kind.size, kind.scale])
    if kind.name not in STRINGS:
        return {"date": b"\x28", "xml": b"\xf1\0"}[kind.name]
    size = 0xFFFF if kind.size == MAX else kind.size * (2 if kind.name[0] == "n" else 1)
    return struct.pack("<BH", STRINGS[kind.name], size) + COLLATION * ("char" in kind.name)


def _moment_bytes(kind: Type, value: Any) -> bytes:
    if kind.name in FIXED:
        days, ticks = divmod(value - YEAR_1900, DAY)
        if kind.name == "datetime":
            return struct.pack("<iI", days, ticks // DATETIME_STEP)
        return struct.pack("<HH", days, ticks // MINUTE)
    days, ticks = divmod(value, DAY)
    date = days.to_bytes(3, "little")
    time = (ticks // 10 ** (7 - kind.scale)).to_bytes(3 + (kind.scale > 2) + (kind.scale > 4),
                                                      "little")
    if kind.name == "datetimeoffset":
        return time + date + struct.pack("<h", value.minutes)
    return {"date": date, "time": time, "datetime2": time + date}[kind.name]


def _scalar_bytes(kind: Type, value: Any) -> bytes:
    if kind.name in TIMES:
        return _moment_bytes(kind, value)
    if kind.name == "uniqueidentifier":
        return value.bytes_le
    if kind.name in ("real", "float"):
        return struct.pack("<f" if kind.name == "real" else "<d", value)
    if not isinstance(value, int):
        numerator, denominator = value.as_integer_ratio()
        value = numerator * 10 ** kind.scale // denominator
    if kind.name in ("decimal", "numeric"):
        return bytes([value >= 0]) + abs(value).to_bytes(16, "little")
    data = value.to_bytes(FIXED[kind.name][1], "little", signed=kind.name != "tinyint")
    return data[4:] + data[:4] if kind.name == "money" else data


def _cell(kind: Type, value: Any, text_size: int) -> bytes:
    if kind.name not in STRINGS and kind.name != "xml":
        data = b"" if value is None else _scalar_bytes(kind, value)
        return bytes([len(data)]) + data
    if value is None:
        return b"\xff" * (8 if kind.size == MAX else 2)
    if isinstance(value, str):
        value = wide(value) if kind.name[0] in "nx" else value.encode("cp1252")
    if kind.size != MAX:
        return struct.pack("<H", len(value)) + value
    value = value[:text_size]
    chunks = (value[start:start + 8000] for start in range(0, len(value), 8000))
    return (struct.pack("<Q", len(value))
            + b"".join(struct.pack("<I", len(chunk)) + chunk for chunk in chunks) + bytes(4))


def result(columns: list[tuple[str, Type]], rows: Iterable[tuple], text_size: int) -> bytes:
    parts = [struct.pack("<BH", 0x81, len(columns))]
    parts += [struct.pack("<IH", 80 * (kind.name == "timestamp"), 1) + _type_info(kind)
              + short_text(name) for name, kind in columns]
    parts += [b"\xd1" + b"".join(_cell(kind, value, text_size)
                                 for (_, kind), value in zip(columns, row)) for row in rows]
    return b"".join(parts)


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _read(self, size: int) -> bytes:
        data = self.connection.recv(size, socket.MSG_WAITALL) if size else b""
        if len(data) < size:
            raise ConnectionResetError
        return data

    def receive(self) -> tuple[int, bytes]:
        parts, status = [], 0
        while not status & 1:
            kind, status, length = struct.unpack(">BBH4x", self._read(8))
            parts.append(self._read(length - 8))
        return kind, b"".join(parts)

    def send(self, body: bytes) -> None:
        room = PACKET_SIZE - 8
        for start in range(0, len(body), room):
            part = body[start:start + room]
            self.connection.sendall(
                struct.pack(">BBH4x", REPLY, start + room >= len(body), len(part) + 8) + part)

    def wait(self, seconds: float) -> None:
        """Returns early when the client cancels or goes."""
        select.select([self.connection], [], [], seconds)
