"""Loopback proxies that watch and disturb traffic.

    rule = proxy.on(fail(503, "SlowDown"), "PUT .*/data/", nth=2, times=3)
    assert rule.hits == 3 and proxy.seen("SQS SendMessage")

A pattern is searched in the request's label: "PUT /bucket/key?query" or "SQS SendMessage". An
action takes the Request and returns a Response, or None to reset the connection; it calls
request.forward() to reach the real server. The first rule that is due handles a request.
"""

import dataclasses
import http.client
import http.server
import queue
import re
import socket
import socketserver
import sys
import threading
import time
import urllib.parse


@dataclasses.dataclass
class Response:
    status: int
    body: bytes = b""
    headers: list = dataclasses.field(default_factory=list)
    cut_at: int | None = None


@dataclasses.dataclass
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    upstream: str

    @property
    def label(self):
        if target := self.headers.get("X-Amz-Target"):
            return f"SQS {target.rpartition('.')[2]}"
        return f"{self.method} {urllib.parse.unquote(self.path)}"

    def forward(self):
        """The Host header passes unchanged, so signatures stay valid."""
        connection = http.client.HTTPConnection(urllib.parse.urlsplit(self.upstream).netloc)
        try:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            connection.request(self.method, self.path, self.body, headers)
            reply = connection.getresponse()
            return Response(reply.status, reply.read(), reply.getheaders())
        finally:
            connection.close()


def fail(status=500, code="InternalError"):
    def action(request):
        if request.label.startswith("SQS"):
            return Response(status, f'{{"__type":"{code}","message":"injected"}}'.encode())
        return Response(
            status, f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode())
    return action


def reset(_request):
    return None


def drop_reply(request):
    request.forward()


def corrupt(request):
    response = request.forward()
    body = bytearray(response.body)
    if body:
        body[len(body) // 2] ^= 0x55
    return dataclasses.replace(response, body=bytes(body))


def cut(request):
    response = request.forward()
    return dataclasses.replace(response, cut_at=len(response.body) // 2)


def stall(until):
    """Holds the request until the threading.Event is set."""
    return call(before=lambda _: until.wait())


def call(before=None, after=None):
    def action(request):
        if before:
            before(request)
        response = request.forward()
        if after:
            after(request)
        return response
    return action


@dataclasses.dataclass
class Rule:
    action: object
    pattern: str
    nth: int
    times: int | None
    matches: int = 0
    hits: int = 0

    def takes(self, request):
        if not re.search(self.pattern, request.label):
            return False
        self.matches += 1
        due = self.matches >= self.nth and (self.times is None or self.hits < self.times)
        self.hits += due
        return due


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), (OSError, http.client.HTTPException)):
            super().handle_error(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()


class HttpHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        response = None
        if len(body) == length:
            response = self.server.answer(self.command, self.path, self.headers, body)
        if response is None or response.cut_at is not None:
            self.close_connection = True
        if response is not None:
            self.reply(response)

    def reply(self, response):
        self.send_response_only(response.status)
        headers = {name.title(): value for name, value in response.headers}
        if self.command != "HEAD":
            headers["Content-Length"] = len(response.body)
        for name, value in headers.items():
            if name not in ("Connection", "Transfer-Encoding"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body[:response.cut_at])

    do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = relay


class HttpProxy(Server):
    """Sends SQS calls to `sqs_endpoint` if there is one, and all else to `endpoint`."""

    def __init__(self, endpoint, sqs_endpoint=None):
        self._upstreams = endpoint, sqs_endpoint or endpoint
        self._lock = threading.Lock()
        self.rules = []
        self.requests = []
        super().__init__(HttpHandler)
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def on(self, action, pattern="", nth=1, times=1):
        """From the nth matching request, for `times` of them (None: for ever)."""
        self.rules.append(Rule(action, pattern, nth, times))
        return self.rules[-1]

    def clear(self):
        self.rules, self.requests = [], []

    def seen(self, pattern=""):
        return [request for request in self.requests if re.search(pattern, request.label)]

    def answer(self, method, path, headers, body):
        request = Request(method, path, headers, body, self._upstreams["X-Amz-Target" in headers])
        with self._lock:
            self.requests.append(dataclasses.replace(request, body=body[:1 << 16]))
            rule = next((rule for rule in self.rules if rule.takes(request)), None)
        return rule.action(request) if rule else request.forward()


class TcpHandler(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            ends = self.request, upstream
            for end in ends:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.server.links.add(ends)
            self.doomed = False
            replies = threading.Thread(target=self.pump, args=[*ends[::-1], False], daemon=True)
            replies.start()
            self.pump(*ends, True)
            replies.join()
            self.server.links.discard(ends)

    def pump(self, source, sink, from_client):
        """Reading runs ahead of writing, so a delay adds latency without limiting throughput."""
        in_flight = queue.Queue(256)
        writer = threading.Thread(target=deliver, args=[in_flight, sink], daemon=True)
        writer.start()
        try:
            while (data := source.recv(1 << 18)) and (from_client or not self.doomed):
                if from_client and self.server.dooms(data):
                    self.doomed = True
                if not from_client:
                    self.server.hold_if_frozen(data)
                in_flight.put((time.monotonic() + self.server.delay / 2, data))
        except OSError:
            pass
        in_flight.put(None)
        writer.join()
        hang_up(source, sink)


def deliver(in_flight, sink):
    for due, data in iter(in_flight.get, None):
        time.sleep(max(0, due - time.monotonic()))
        try:
            sink.sendall(data)
        except OSError:
            pass  # the opposite pump sees the same fault and ends the link


def hang_up(*ends):
    for end in ends:
        try:
            end.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass


class TcpProxy(Server):
    """`delay` is the seconds added to each round trip."""

    def __init__(self, upstream_port, delay=0.0):
        self.upstream_port, self.delay = upstream_port, delay
        self.links = set()
        self.replies_lost = 0
        self.frozen = False
        self._trigger = self._freezer = None
        self._thawed = threading.Event()
        super().__init__(TcpHandler)

    def cut(self):
        for ends in list(self.links):
            hang_up(*ends)

    def lose_reply_to(self, data):
        """Delivers the next client message that holds these bytes, then cuts off its answer."""
        self._trigger = data

    def dooms(self, data):
        trigger = self._trigger
        if trigger is None or trigger not in data:
            return False
        self._trigger = None
        self.replies_lost += 1
        return True

    def freeze_on(self, data):
        """Until thaw(), stops each connection on which the server sends these bytes."""
        self._freezer = data

    def hold_if_frozen(self, data):
        if self._freezer is not None and self._freezer in data:
            self.frozen = True
            self._thawed.wait()

    def thaw(self):
        self._thawed.set()

    def close(self):
        self.thaw()
        self.cut()
        super().close()
