"""Child processes that never outlive the tests, and waiting without fixed sleeps."""

import itertools
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = float(os.environ.get("REDFERRY_TEST_PATIENCE", "90"))
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: |-CRITICAL ")
SANITIZER_ENV = {
    "ASAN_OPTIONS": "exitcode=99",
    "UBSAN_OPTIONS": "print_stacktrace=1:exitcode=99",
    "TSAN_OPTIONS": "exitcode=99",
    "G_SLICE": "always-malloc",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def port_is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Returns the first true result of condition(). `what` may be a function."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


def clean_environment():
    """Ours, without anything that could lead a child to a real account or server."""
    foreign = re.compile(r"AWS_|PG|.*_proxy$", re.IGNORECASE)
    kept = {name: value for name, value in os.environ.items() if not foreign.match(name)}
    return kept | {"AWS_EC2_METADATA_DISABLED": "true"}


class Process:
    """A child whose output goes to <prefix>.out and <prefix>.err."""

    def __init__(self, command, prefix, env=None, user=None, cwd=None, stdin=None):
        self.command = [str(word) for word in command]
        self.paths = Path(f"{prefix}.out"), Path(f"{prefix}.err")
        self.status = None
        self.peak_memory = self.cpu_seconds = 0
        launcher = ["setpriv", "--pdeathsig", "KILL"]
        if user:
            launcher += [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        with self.paths[0].open("ab") as out, self.paths[1].open("ab") as err:
            self._child = subprocess.Popen(
                launcher + self.command, stdin=stdin or subprocess.DEVNULL, stdout=out, stderr=err,
                env=clean_environment() if env is None else env, cwd=cwd)
        self.pid = self._child.pid

    @property
    def stdout(self):
        return self.paths[0].read_text(errors="replace")

    @property
    def stderr(self):
        return self.paths[1].read_text(errors="replace")

    def describe(self):
        words = [Path(self.command[0]).name] + self.command[1:]
        return f"`{' '.join(words)}` (status {self.status}):\n{self.stderr[-6000:]}"

    def running(self):
        if self.status is None:
            self._sample_memory()
            pid, result, usage = os.wait4(self.pid, os.WNOHANG)
            if pid:
                self.status = self._child.returncode = os.waitstatus_to_exitcode(result)
                self.cpu_seconds = usage.ru_utime + usage.ru_stime
        return self.status is None

    def _sample_memory(self):
        """wait4's figure would include the Python process that the child was forked from."""
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text()):
            self.peak_memory = max(self.peak_memory, int(found[1]) * 1024)

    def signal(self, number):
        if self.status is None:
            os.kill(self.pid, number)

    def wait(self, status=0, timeout=PATIENCE):
        """`status` is a number, a tuple of them, or None for any."""
        deadline = time.monotonic() + timeout
        while self.running():
            assert time.monotonic() < deadline, f"still running: {self.describe()}"
            time.sleep(0.005)
        expected = status if isinstance(status, tuple) else (status,)
        assert status is None or self.status in expected, f"expected {status}: {self.describe()}"
        return self

    def stop(self, status=0):
        self.signal(signal.SIGTERM)
        return self.wait(status)

    def kill(self):
        self.signal(signal.SIGKILL)
        return self.wait(None)

    def wait_until(self, condition, what="the condition"):
        def check():
            alive = self.running()
            result = condition()
            assert result or alive, f"ended before {what}: {self.describe()}"
            return result
        return wait_until(check, lambda: f"{what}: {self.describe()}")

    def wait_for_log(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.stderr), f"/{pattern}/")


class Programs:
    """Runs redferry-export and redferry-import; close() ends them and looks for memory faults."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.binaries = Path(os.environ.get("REDFERRY_BIN", ROOT / "build/bin")).resolve()
        self.env = SANITIZER_ENV | clean_environment() | {"HOME": str(folder)}
        self.started = []
        self._numbers = itertools.count(1)

    def path(self, side):
        return self.binaries / f"redferry-{side}"

    def start(self, side, *arguments, env=None, stdin=None, under=()):
        """A None in `env` unsets the variable. `under` is a launcher, such as prlimit."""
        merged = {name: value for name, value in (self.env | (env or {})).items()
                  if value is not None}
        prefix = self.folder / f"{next(self._numbers):03}-{side}"
        process = Process([*under, self.path(side), *arguments], prefix, merged, cwd=self.folder,
                          stdin=stdin)
        self.started.append(process)
        return process

    def run(self, side, *arguments, status=0, timeout=PATIENCE, **options):
        return self.start(side, *arguments, **options).wait(status, timeout)

    def close(self):
        for process in self.started:
            process.kill()
        for process in self.started:
            assert not SANITIZER_REPORT.search(process.stderr), process.describe()
