"""The listener: start-up packets, cancel requests, login and the statement log."""

import hashlib
import json
import os
import socket
import socketserver
import struct
import threading
from argparse import Namespace

from . import wire
from .control import Control
from .conversation import Conversation
from .errors import Disconnect, SqlError
from .session import Session

_CANCEL, _TLS, _GSS = 80877102, 80877103, 80877104


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.sessions = {}
        self.log_lock = threading.Lock()
        self.log_file = open(options.log, "a", buffering=1) if options.log else None
        super().__init__(("127.0.0.1", options.port), Client)

    def log(self, statement: str) -> None:
        if self.log_file:
            with self.log_lock:
                self.log_file.write(json.dumps(statement) + "\n")


class Client(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.channel = wire.Channel(self.request)
        try:
            try:
                self._serve(self._start_up())
            except SqlError as error:
                self._fatal(error)
            except Disconnect as reason:
                if reason.args:
                    self._fatal(reason.args[0])
        except OSError:
            pass  # The client has gone.
        finally:
            self.channel.close()

    def _fatal(self, error: SqlError) -> None:
        self.channel.send(b"E", wire.encode_report("FATAL", error.code, error.message))
        self.channel.flush()

    def _start_up(self) -> dict:
        while True:
            size, code = struct.unpack("!II", self.channel.read(8))
            if not 8 <= size <= 10000:
                raise SqlError("08P01", "invalid length of startup packet")
            body = self.channel.read(size - 8)
            if code in (_TLS, _GSS):
                self.request.sendall(b"N")
            elif code == _CANCEL:
                if session := self.server.sessions.get(body):
                    session.backend.cancel()
                raise Disconnect()
            elif code != 3 << 16:
                raise SqlError("0A000", "unsupported frontend protocol")
            else:
                parts = body.decode().split("\0")
                return dict(zip(parts[0:-2:2], parts[1::2]))

    def _serve(self, parameters: dict) -> None:
        user = parameters.pop("user", "")
        session = Session(self.server.options, parameters.pop("database", user), self.server.log)
        key = struct.pack("!I", session.backend.pid) + os.urandom(4)
        try:
            self._authenticate(session.control, user)
            session.start(user, parameters)
            self.server.sessions[key] = session
            self.channel.send(b"R", bytes(4))
            self.channel.send(b"K", key)
            Conversation(self.channel, session).run()
        finally:
            self.server.sessions.pop(key, None)
            session.close()

    def _authenticate(self, control: Control, user: str) -> None:
        password, failures = control.account(user)
        password = password or self.server.options.password
        if password is None:
            return
        if password.startswith("sha256|"):
            self.channel.send(b"R", struct.pack("!I", 13))
            self.channel.flush()
            raise Disconnect()
        salt = os.urandom(4)
        self.channel.send(b"R", struct.pack("!I", 5) + salt)
        self.channel.flush()
        answer = self.channel.receive()[1]
        if failures >= 5 and not user.startswith(("IAM:", "IAMA:", "IAMR:")):
            raise SqlError("28000", f'user "{user}" is locked after too many failed logins')
        stored = hashlib.md5((password + user).encode()).hexdigest().encode()
        right = answer == wire.string("md5" + hashlib.md5(stored + salt).hexdigest())
        if failures or not right:
            control.count_login(user, right)
        if not right:
            raise SqlError("28000", f'password authentication failed for user "{user}"')
