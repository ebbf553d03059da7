"""The simple and extended query protocols, between one client and its session."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass

from . import lexer, wire
from .backend import Result
from .errors import Disconnect, SqlError
from .session import Session


@dataclass
class Portal:
    text: str
    types: tuple
    binding: bytes
    result: Result = None


class Conversation:
    def __init__(self, channel: wire.Channel, session: Session) -> None:
        self.channel, self.session = channel, session
        self.statements, self.portals, self.reported = {}, {}, {}

    def run(self) -> None:
        handlers = {b"Q": self._query, b"P": self._parse, b"B": self._bind, b"D": self._describe,
                    b"E": self._execute, b"C": self._close, b"H": lambda _: self.channel.flush()}
        skipping = False
        self._ready()
        while True:
            kind, body = self.channel.receive()
            if kind == b"S":
                skipping = False
            elif kind not in handlers:
                return
            elif not skipping:
                skipping = not self._attempt(handlers[kind], wire.Body(body)) and kind != b"Q"
            if kind in b"SQ":
                self._ready()

    def _attempt(self, handler: Callable, body: wire.Body) -> bool:
        try:
            handler(body)
            return True
        except (Disconnect, OSError):
            raise
        except SqlError as caught:
            error = caught
        except Exception as caught:
            traceback.print_exc()
            error = SqlError("XX000", f"fault in the stand-in: {caught!r}")
        self.session.transaction.fail()
        self.channel.send(b"E", wire.encode_report("ERROR", error.code, error.message,
                                                   error.detail, error.hint))
        return False

    def _ready(self) -> None:
        for name, value in self.session.settings.reported().items():
            if self.reported.get(name) != value:
                self.reported[name] = value
                self.channel.send(b"S", wire.string(name) + wire.string(value))
        self.channel.send(b"Z", self.session.transaction.status)
        self.channel.flush()

    def _split(self, text: str) -> list[str]:
        try:
            return lexer.split(text)
        except SqlError:
            self.session.log(text)
            raise

    def _query(self, body: wire.Body) -> None:
        statements = self._split(body.string())
        if not statements:
            self.channel.send(b"I")
        for text in statements:
            if len(statements) > 1:
                self.session.transaction.begin(implicit=True)
            result = self.session.execute(text)
            if result.fields is not None:
                self._send_fields(result)
            self._send_rows(result)
        self.session.transaction.end_implicit()

    def _parse(self, body: wire.Body) -> None:
        name, statements = body.string(), self._split(body.string())
        if len(statements) > 1:
            raise SqlError("42601", "cannot insert multiple commands into a prepared statement")
        self.statements[name] = ("".join(statements), body.array("I"))
        self.channel.send(b"1")

    def _bind(self, body: wire.Body) -> None:
        name, statement = body.string(), _find(self.statements, body.string())
        self.portals[name] = Portal(*statement, body.data[body.at:])
        self.channel.send(b"2")

    def _describe(self, body: wire.Body) -> None:
        if body.unpack("c")[0] == b"S":
            result = self.session.describe(*_find(self.statements, body.string()))
            self.channel.send(b"t", wire.array("I", result.parameters))
        else:
            result = self._result(body.string())
        self._send_fields(result)

    def _result(self, name: str) -> Result:
        """A portal runs when it is first described or executed."""
        portal = _find(self.portals, name)
        if portal.result is None:
            portal.result = (self.session.execute(portal.text, portal.types, portal.binding)
                             if portal.text else Result())
        return portal.result

    def _execute(self, body: wire.Body) -> None:
        self._send_rows(self._result(body.string()), body.unpack("i")[0])

    def _close(self, body: wire.Body) -> None:
        held = self.statements if body.unpack("c")[0] == b"S" else self.portals
        held.pop(body.string(), None)
        self.channel.send(b"3")

    def _send_fields(self, result: Result) -> None:
        if result.fields is None:
            self.channel.send(b"n")
        else:
            self.channel.send(b"T", wire.encode_fields(result.fields))

    def _send_rows(self, result: Result, limit: int = 0) -> None:
        while self.session.notices:
            self.channel.send(b"N", wire.encode_report("INFO", "00000",
                                                       self.session.notices.pop(0)))
        limit = limit or len(result.rows)
        for row in result.rows[:limit]:
            self.channel.send(b"D", row)
        del result.rows[:limit]
        if result.rows:
            self.channel.send(b"s")
        elif result.tag:
            self.channel.send(b"C", wire.string(result.tag))
        else:
            self.channel.send(b"I")


def _find(held: dict, name: str) -> Portal | tuple:
    if name not in held:
        raise SqlError("26000", f'prepared statement or portal "{name}" does not exist')
    return held[name]
