"""Usage: python -m sqlserver_standin PORT PASSWORD

The user "sa" may do anything; any other lacks VIEW DATABASE STATE.
"""

import contextlib
import socketserver
import sys
import threading
import time
import traceback

from . import system, tds
from .capture import Capture
from .errors import SqlError, unsupported
from .parser import Parser
from .query import Relation
from .session import Session
from .storage import Database
from .values import SECOND, Type, convert

SCAN_PERIOD = 0.1
lock = threading.Lock()
databases = {"master": Capture(Database("master"))}


class Connection(socketserver.BaseRequestHandler):
    session: Session | None = None

    def handle(self) -> None:
        self.wire = tds.Wire(self.request)
        with contextlib.suppress(ConnectionError):
            while True:
                self.wire.send(self._answer(*self.wire.receive()))
        if self.session and self.session.transaction:
            with lock:
                self.session.end(False)

    def _answer(self, kind: int, body: bytes) -> bytes:
        parts = []
        try:
            if kind == tds.PRELOGIN:
                return tds.prelogin_reply()
            if kind == tds.LOGIN:
                return self._log_in(*tds.read_login(body))
            if kind == tds.ATTENTION:
                return tds.done(tds.CANCELLED)
            if kind == tds.CALL:
                return self._call(*tds.read_call(body))
            if kind != tds.BATCH:
                raise unsupported(f"packets of type {kind}")
            self._run_batch(Parser(tds.narrow(tds.without_headers(body))), parts)
            parts.append(tds.done())
        except Exception as failure:
            if not isinstance(failure, SqlError):
                traceback.print_exc()
                failure = unsupported(f"what to do about {failure!r}")
            parts += [tds.error(failure), tds.done(tds.FAILED)]
        return b"".join(parts)

    def _log_in(self, user: str, password: str, database: str) -> bytes:
        database = database or "master"
        if password != sys.argv[2] or database not in databases:
            raise SqlError(18456, f"Login failed for user '{user}'.")
        self.session = Session(databases, database, user)
        return tds.login_reply(database)

    def _rows(self, relation: Relation | None, ending: int) -> bytes:
        if relation is None:
            return b""
        return (tds.result(relation.columns, relation.rows, self.session.text_size)
                + tds.done(tds.MORE | tds.COUNTED, len(relation.rows), ending))

    def _call(self, name: str, arguments: dict) -> bytes:
        with lock:
            relation = system.procedure(self.session, name, arguments)
        return self._rows(relation, tds.DONE_IN_PROC) + tds.RETURNED + tds.done(kind=tds.DONE_PROC)

    def _run_batch(self, parser: Parser, parts: list[bytes]) -> None:
        while parser.peek():
            if parser.take("waitfor delay"):
                self.wire.wait(convert(parser.expression()[1], Type("time", scale=3)) / SECOND)
            elif not parser.take(";"):
                with lock:
                    relation = self.session.run(parser)
                parts.append(self._rows(relation, tds.DONE))


def run_agent() -> None:
    while True:
        time.sleep(SCAN_PERIOD)
        with lock:
            for capture in databases.values():
                capture.scan()


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 64


threading.Thread(target=run_agent, daemon=True).start()
Server(("127.0.0.1", int(sys.argv[1])), Connection).serve_forever()
