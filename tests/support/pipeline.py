"""A configuration file and the two programs that run from it."""

import json
import os

import psycopg

from . import compare
from .process import PATIENCE, wait_until


class Verbatim(str):
    """Text that is already in libconfig's syntax."""


def render(value):
    """A Python value in libconfig's syntax."""
    if isinstance(value, Verbatim):
        return value
    if isinstance(value, dict):
        return "{ " + render_settings(value, " ") + " }"
    if isinstance(value, (list, tuple)):
        brackets = "()" if any(isinstance(item, dict) for item in value) else "[]"
        return brackets[0] + ", ".join(map(render, value)) + brackets[1]
    if isinstance(value, (bool, int)):
        return str(value).lower()
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def render_settings(settings, separator="\n"):
    return separator.join(f"{key} = {render(value)};" for key, value in settings.items()
                          if value is not None)


class Pipeline:
    def __init__(self, programs, name, source, target, store, queue=None):
        self.programs, self.name, self.slot = programs, name, f"redferry_{name}"
        self.source, self.target, self.store, self.queue = source, target, store, queue
        self.engine = "redshift" if target.is_redshift else "postgres"
        self.env = dict(store.env)
        self.proxy = {}
        self.daemons = []
        self._newest_batch_seen = ""
        self.config = {
            "pipeline": name,
            "store": dict(store.settings),
            "queue": dict(queue.settings) if queue else None,
            "source": {"url": source.url},
            "batch": {"interval": "200ms"},
            "tables": [{"name": "public.*"}],
            "target": {"url": target.url},
        }
        for side, database in (("source", source), ("target", target)):
            if database.is_redshift:
                self.config[side]["iam_role"] = os.environ.get("REDFERRY_TEST_IAM_ROLE")

    def set(self, **settings):
        for key, value in settings.items():
            merge = isinstance(value, dict) and isinstance(self.config.get(key), dict)
            self.config[key] = self.config[key] | value if merge else value
        return self

    def write_config(self, side="export"):
        config = dict(self.config)
        if side in self.proxy:
            for group in ("store", "queue"):
                if config[group]:
                    config[group] = config[group] | {"endpoint": self.proxy[side].endpoint}
        path = self.programs.folder / f"{self.name}-{len(self.programs.started) + 1}.conf"
        path.write_text(render_settings(config) + "\n")
        return path

    def start(self, side, command, *arguments, env=None, **options):
        return self.programs.start(side, command, "-c", self.write_config(side), *arguments,
                                   env=self.env | (env or {}), **options)

    def exporter(self, *arguments, status=0, timeout=PATIENCE, **options):
        return self.start("export", *arguments, **options).wait(status, timeout)

    def importer(self, *arguments, status=0, timeout=PATIENCE, **options):
        return self.start("import", *arguments, **options).wait(status, timeout)

    def export(self, *arguments, **options):
        return self.exporter("run", "--once", *arguments, **options)

    def import_(self, *arguments, **options):
        return self.importer("run", "--once", *arguments, **options)

    def sync(self):
        return self.export(), self.import_()

    def start_daemon(self, side, *arguments, **options):
        self.daemons.append(self.start(side, "run", *arguments, **options))
        return self.daemons[-1]

    def start_exporter(self, *arguments, **options):
        return self.start_daemon("export", *arguments, **options)

    def start_importer(self, *arguments, **options):
        return self.start_daemon("import", *arguments, **options)

    def start_both(self):
        return self.start_exporter(), self.start_importer()

    def stop_daemons(self):
        for daemon in self.daemons:
            if daemon.status is None:
                daemon.stop()

    def check_daemons(self):
        """Fails if a daemon has ended that the test did not itself wait for."""
        for daemon in self.daemons:
            assert daemon.status is not None or daemon.running(), f"ended: {daemon.describe()}"

    def wait_until(self, condition, what="the condition", timeout=PATIENCE):
        def check():
            self.check_daemons()
            return condition()
        return wait_until(check, what, timeout)

    def differences(self, *tables, **options):
        return compare.differences(self.source, self.target, tables, **options)

    def assert_equal(self, *tables, **options):
        found = self.differences(*tables, **options)
        assert not found, "\n".join(found)

    def wait_equal(self, *tables, **options):
        found = []

        def equal():
            try:
                found[:] = self.differences(*tables, **options)
            except (psycopg.ProgrammingError, psycopg.InternalError) as error:
                found[:] = [str(error)]  # the importer changed the table while it was being read
            return not found
        self.wait_until(equal, lambda: "equal tables:\n" + "\n".join(found))

    def new_steps(self):
        """(action, table, step) from the batches not seen before. Call it before importing."""
        keys = [key for key in self.store.batch_keys() if key > self._newest_batch_seen]
        self._newest_batch_seen = max(keys, default=self._newest_batch_seen)
        batches = (json.loads(self.store.read(key))["batch"] for key in keys)
        return [(step["action"], batch["shapes"][step["shape"]]["name"], step)
                for batch in batches for step in batch["steps"]]

    def tables_copied(self):
        return {table for action, table, _ in self.new_steps() if action == "gather"}

    def leftovers(self):
        """What remains beyond the newest batch object, which carries the exporter's state."""
        messages = self.queue.count() if self.queue else 0
        return self.store.keys("data/") + self.store.batch_keys()[:-1] + ["a message"] * messages

    def assert_tidy(self):
        assert self.leftovers() == []

    def slot_value(self, expression):
        return self.source.value(
            f"SELECT {expression} FROM pg_replication_slots WHERE slot_name = %s", [self.slot])
