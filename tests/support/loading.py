"""Runs `redferry-import load` on files made for the occasion, into a table named t."""

import re
from pathlib import Path
from typing import Any

from .pipeline import Pipeline
from .process import Process

Content = str | bytes
COUNTS = re.compile(r"(\d+) inserted, (\d+) updated, (\d+) deleted, (\d+) unchanged")


class Loader:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.target = pipeline, pipeline.target
        self._saved = 0

    def create(self, columns: str) -> None:
        self.target.sql(f"CREATE TABLE t ({columns})")

    def rows(self, order: str = "1") -> list[tuple]:
        return self.target.rows(f"SELECT * FROM t ORDER BY {order}")

    def save(self, content: Content) -> Path:
        self._saved += 1
        path = self.pipeline.programs.folder / f"file{self._saved}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def start(self, *arguments: str | Path, table: str = "t", **options: Any) -> Process:
        return self.pipeline.start("import", "load", "--table", table, *arguments, **options)

    def run(self, *arguments: str | Path, status: Any = 0, **options: Any) -> Process:
        return self.start(*arguments, **options).wait(status)

    def _paths(self, files: Content | list[Content]) -> list[Path]:
        return [self.save(file) for file in (files if isinstance(files, list) else [files])]

    def load(self, files: Content | list[Content], *flags: str) -> tuple[int, ...]:
        """Returns how many rows were inserted, updated, deleted and unchanged."""
        return tuple(map(int, COUNTS.search(self.run(*flags, *self._paths(files)).stdout).groups()))

    def refuse(self, files: Content | list[Content], *flags: str, says: str) -> None:
        """Expects a message that matches `says`, and the table as it was."""
        before = self.target.contents("t")
        process = self.run(*flags, *self._paths(files), status=1)
        assert re.search(says, process.stderr, re.DOTALL), process.describe()
        assert self.target.contents("t") == before
