"""Faults of S3, SQS and the credential service, drawn at random for each request."""

import collections
import dataclasses
import datetime
import json
import math
import random
import re
import threading
import time
from collections.abc import Callable
from xml.etree import ElementTree

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support import proxy
from support.handoff import Queue
from support.proxy import Request, Response
from support.services import ACCESS_KEY, REGION, SECRET_KEY, Minio

KEY_SECONDS = 4
LATENESS = 1.5
# Longer than the programs wait for a silent server.
SILENCE_SECONDS = 32
SILENCE_EVERY = 100
LISTING = r"^GET .*list-type"
DOWNLOAD = r"^GET /[^?]*/[^?]*$"
WRITE = r"^(PUT|POST|DELETE) |SendMessage|DeleteMessage"
STRANGERS = ["not JSON", "[]", '{"format":1,"pipeline":"other","batch":1}',
             '{"format":2,"pipeline":"shop","batch":1}',
             '{"format":1,"pipeline":"shop","stream":"other","batch":999999999}']

Action = Callable[[Request], Response | None]


def later(request: Request) -> None:
    def deliver() -> None:
        try:
            request.forward()
        except OSError:
            pass  # the test is over
    timer = threading.Timer(LATENESS, deliver)
    timer.daemon = True
    timer.start()


def arrives_late(request: Request) -> None:
    """The program sees a reset and tries again; the first attempt lands after that."""
    later(request)


def fails_after_working(request: Request) -> Response:
    request.forward()
    return proxy.fail()(request)


def silence(_request: Request) -> None:
    time.sleep(SILENCE_SECONDS)


def one_key_a_page(request: Request) -> Response:
    """The query is signed, so the shorter page is asked for under the server's own keys."""
    path = re.sub(r"max-keys=\d+&?", "", request.path) + "&max-keys=1"
    signed = AWSRequest("GET", request.upstream + path)
    S3SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", REGION).add_auth(signed)
    response = dataclasses.replace(request, path=path, headers=signed.headers).forward()
    assert ElementTree.fromstring(response.body).tag.endswith("ListBucketResult"), response
    return response


def acknowledge(_request: Request) -> Response:
    return Response(200, b'{"MessageId":"0"}')


def duplicate(request: Request) -> Response:
    request.forward()
    return request.forward()


def reorder(request: Request) -> Response:
    later(request)
    return acknowledge(request)


class Weather:
    """A proxy's action. It disturbs `rate` of all requests, and grants keys that soon expire."""

    def __init__(self, seed: int, s3: Minio, queue: Queue, rate: float, long: bool) -> None:
        self._rate = rate
        self.injected: collections.Counter[str] = collections.Counter()
        self._random = random.Random(seed)
        self._lock = threading.Lock()
        self._sts, self._queue = s3.client_for("sts"), queue
        self._next_silence = time.monotonic() + SILENCE_EVERY if long else math.inf
        self._expiry: dict[str, float] = {}
        self._faults: list[tuple[str, str, Action, float]] = [
            ("reset", "", proxy.reset, 1),
            ("500", "", proxy.fail(), 1),
            ("SlowDown", "", proxy.fail(503, "SlowDown"), 1),
            ("RequestTimeout", "^(?!GET /keys)", proxy.fail(400, "RequestTimeout"), 1),
            ("error under 200", "^(?!GET /keys)", proxy.fail(200), 1),
            ("cut reply", "^GET |^SQS", proxy.cut, 1),
            ("corrupted download", DOWNLOAD, proxy.corrupt, 3),
            ("lost reply", f"{WRITE}|^SQS", proxy.drop_reply, 2),
            ("500 after the write", WRITE, fails_after_working, 1),
            ("late write", WRITE, arrives_late, 1),
            ("paged listing", LISTING, one_key_a_page, 4),
            ("revoked keys", "^(?!GET /keys)", self._revoke, 0.3),
            ("lost message", "SendMessage", acknowledge, 4),
            ("duplicated message", "SendMessage", duplicate, 4),
            ("reordered message", "SendMessage", reorder, 4),
            ("foreign or malformed message", "SendMessage", self._add_stranger, 1),
        ]

    def __call__(self, request: Request) -> Response | None:
        if self._expiry.get(request.headers["X-Amz-Security-Token"], time.time() + 1) < time.time():
            return proxy.fail(400, "ExpiredToken")(request)
        if fault := self._draw(request.label):
            return fault(request)
        return self._grant() if request.label == "GET /keys" else request.forward()

    def calm(self) -> None:
        self._rate, self._next_silence = 0, math.inf
        time.sleep(LATENESS)

    def _draw(self, label: str) -> Action | None:
        faults = [fault for fault in self._faults if re.search(fault[1], label)]
        with self._lock:
            if time.monotonic() > self._next_silence:
                self._next_silence += SILENCE_EVERY
                self.injected["silence"] += 1
                return silence
            if self._random.random() >= self._rate:
                return None
            [(name, _, action, _)] = self._random.choices(faults, [fault[3] for fault in faults])
            self.injected[name] += 1
        return action

    def _grant(self) -> Response:
        keys = self._sts.assume_role(RoleArn="arn:aws:iam::123456789012:role/storm",
                                     RoleSessionName="storm")["Credentials"]
        end = self._expiry[keys["SessionToken"]] = time.time() + KEY_SECONDS
        return Response(200, json.dumps(keys | {
            "Token": keys["SessionToken"],
            "Expiration": datetime.datetime.fromtimestamp(end, datetime.UTC).isoformat()}).encode())

    def _revoke(self, request: Request) -> Response:
        self._expiry[request.headers["X-Amz-Security-Token"]] = 0
        return proxy.fail(400, "ExpiredToken")(request)

    def _add_stranger(self, request: Request) -> Response:
        self._queue.send(self._random.choice(STRANGERS))
        return request.forward()
