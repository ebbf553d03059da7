"""The Python end of tests/drivers/transport.c, which calls the store and the queue directly."""

import base64
import json
import subprocess

from .process import SANITIZER_REPORT
from .proxy import Response


def answer(body, status=200, **headers):
    """A proxy action that gives this text, or this dictionary as JSON."""
    text = body if isinstance(body, str) else json.dumps(body)
    return lambda _: Response(status, text.encode(), list(headers.items()))


class Failure(Exception):
    def __init__(self, error):
        super().__init__(f"{error['kind']}: {error['text']}")


class Driver:
    """Any other attribute is a call by that name. A failed call raises Failure("kind: text")."""

    def __init__(self, programs, log, env, under=(), **settings):
        env = {name: str(value) for name, value in (programs.env | env).items()
               if value is not None}
        self.log_path = log
        with log.open("wb") as errors:
            self.child = subprocess.Popen(
                [*under, programs.binaries.parent / "unit/transport-driver", json.dumps(settings)],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=env, text=True,
                cwd=programs.folder)

    @property
    def log(self):
        return self.log_path.read_text()

    def begin(self, call, **arguments):
        print(json.dumps({"call": call} | arguments), file=self.child.stdin, flush=True)

    def finish(self):
        line = self.child.stdout.readline()
        assert line, self.log
        reply = json.loads(line)
        if "error" in reply:
            raise Failure(reply["error"])
        if "data" in reply:
            reply["data"] = base64.b64decode(reply["data"])
        return reply

    def call(self, call, **arguments):
        self.begin(call, **arguments)
        return self.finish()

    def __getattr__(self, call):
        return lambda **arguments: self.call(call, **arguments)

    def put(self, key, data=b"x", **options):
        return self.call("put", key=key, data=base64.b64encode(data).decode(), **options)

    def put_if(self, key, data, version=None):
        return self.put(key, data, conditional=True, version=version)["written"]

    def read(self, key, **options):
        return self.call("get", key=key, **options).get("data")

    def listed(self, prefix="", **options):
        return [entry["key"] for entry in self.call("list", prefix=prefix, **options)["entries"]]

    def problems(self, **options):
        return [problem["text"] for problem in self.call("check", **options)["problems"]]

    def close(self):
        try:
            self.child.communicate(timeout=30)
        finally:
            self.child.kill()
        assert not SANITIZER_REPORT.search(self.log), self.log
