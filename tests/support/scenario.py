"""Plays SQL scripts against a pipeline.

    -- case NAME          starts a script; tests/integration/scenarios/ holds files of them
    -- tables: (...)      replaces the configuration's list, in libconfig's syntax
    -- only: postgres     (or redshift) the target on which the script makes sense
    -- unfit: TABLE       Redshift may stop with status 3 naming this table, and nothing else
    -- copies: none       no table may be copied after the first sync
    -- setup              stands for the text that follows the same line at the top of the file
    -- since: 13          the oldest server that knows its SQL
    -- sync               exports and imports, then compares every table; so does the script's end
    -- export             exports alone, so that batches wait in the store
    -- on NAME            sends what follows through another connection
"""

import dataclasses
import re

import pytest

from .pipeline import Verbatim


@dataclasses.dataclass
class Scenario:
    name: str
    script: str

    def header(self, key):
        found = re.search(rf"^-- {key}: (.*)$", self.script, re.MULTILINE)
        return found and found[1]

    def play(self, pipeline):
        if (self.header("only") or pipeline.engine) != pipeline.engine:
            pytest.skip("meant for the other target")
        if int(self.header("since") or 0) > pipeline.source.cluster.version:
            pytest.skip("needs a newer PostgreSQL")
        if self.header("tables"):
            pipeline.set(tables=Verbatim(self.header("tables")))
        sessions = {"a": pipeline.source.session()}
        session, synced = sessions["a"], False
        parts = re.split(r"^-- (sync|export|on \w+)$", self.script, flags=re.MULTILINE)
        for sql, directive in zip(parts[::2], parts[1::2] + ["sync"]):
            for statements in sql.split(";\n"):
                if statements.strip():
                    session.sql(statements)
            if directive.startswith("on "):
                session = sessions.setdefault(directive[3:], pipeline.source.session())
                continue
            if self.is_refused_by_wal2json(pipeline):
                return
            copied = pipeline.tables_copied()
            assert not (synced and copied and self.forbids_copies(pipeline)), f"copied: {copied}"
            if directive == "sync":
                if self.stops_as_unfit(pipeline):
                    return
                pipeline.assert_equal()
                synced = True

    def forbids_copies(self, pipeline):
        """With no publication, a TRUNCATE looks in the catalog like a spell as unlogged."""
        by_wal2json = pipeline.config["source"].get("plugin") == "wal2json"
        return self.header("copies") and not (by_wal2json and "TRUNCATE" in self.script)

    def is_refused_by_wal2json(self, pipeline):
        """Exports. Old versions of the plugin print NaN as null, so such columns are refused."""
        may = pipeline.config["source"].get("plugin") == "wal2json" and re.search(
            r"\b(numeric|real|float8)\b", self.script)
        exporter = pipeline.export(status=(0, 2) if may else 0)
        assert exporter.status == 0 or "wal2json" in exporter.stderr
        return exporter.status != 0

    def stops_as_unfit(self, pipeline):
        table = pipeline.target.is_redshift and self.header("unfit")
        importer = pipeline.import_(status=(0, 3) if table else 0)
        assert importer.status == 0 or (table in importer.stderr and "unfit" in importer.stderr)
        return importer.status != 0


def load(*paths):
    """pytest parameters. A line that ends in a semicolon ends a call to the server."""
    cases = []
    for path in paths:
        parts = re.split(r"^-- case (\S+)$", path.read_text(), flags=re.MULTILINE)
        setup = parts[0].partition("-- setup\n")[2]
        cases += [Scenario(name, script.replace("-- setup\n", setup))
                  for name, script in zip(parts[1::2], parts[2::2])]
    return [pytest.param(case, id=case.name) for case in cases]
