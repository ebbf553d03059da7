"""Connections to one database, on PostgreSQL or Redshift."""

import json

import psycopg
from psycopg import pq

OUTPUT_SETTINGS = ("-c DateStyle=ISO -c TimeZone=UTC -c IntervalStyle=postgres "
                   "-c extra_float_digits=3 -c bytea_output=hex")


def quote(*parts):
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def split_name(table):
    """Takes "t", "schema.t" or, for names that hold dots, ("schema", "t")."""
    if isinstance(table, tuple):
        return table
    schema, _, name = table.rpartition(".")
    return schema or "public", name


class Session:
    """One connection in autocommit mode, using simple queries only."""

    def __init__(self, url, is_redshift=False):
        self.url = url
        self.is_redshift = is_redshift
        self._connection = None

    @property
    def connection(self):
        if self._connection is None or self._connection.closed:
            options = {} if self.is_redshift else {"options": OUTPUT_SETTINGS}
            self._connection = psycopg.connect(
                self.url, autocommit=True, cursor_factory=psycopg.ClientCursor,
                prepare_threshold=None, client_encoding="UTF8", **options)
            if self.is_redshift:
                self._connection.execute("SET enable_case_sensitive_identifier TO true")
                self._connection.execute("SET extra_float_digits TO 2")
        return self._connection

    def sql(self, text, params=None):
        return self.connection.execute(text, params)

    def rows(self, text, params=None):
        return self.sql(text, params).fetchall()

    def value(self, text, params=None):
        row = self.sql(text, params).fetchone()
        return row[0] if row else None

    def text_rows(self, text):
        """Rows exactly as the server prints them: strings and None."""
        result = self.sql(text).pgresult
        assert result.status == pq.ExecStatus.TUPLES_OK
        fields = range(result.nfields)
        cells = ([result.get_value(row, field) for field in fields]
                 for row in range(result.ntuples))
        return [tuple(None if cell is None else cell.decode() for cell in row) for row in cells]

    def close(self):
        if self._connection is not None:
            self._connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Database(Session):
    def __init__(self, url, name, cluster=None, is_redshift=False):
        super().__init__(url, is_redshift)
        self.name = name
        self.cluster = cluster
        self._sessions = []

    def session(self):
        self._sessions.append(Session(self.url, self.is_redshift))
        return self._sessions[-1]

    def url_with(self, user="postgres", port=None):
        return self.cluster.url(self.name, user, port)

    def _catalog(self):
        return self.text_rows(
            "SELECT n.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod)"
            " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
            " JOIN pg_attribute a ON a.attrelid = c.oid"
            " WHERE c.relkind IN ('r', 'p') AND a.attnum > 0 AND NOT a.attisdropped"
            " AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY a.attnum")

    def tables(self):
        return sorted({row[:2] for row in self._catalog()})

    def find_table(self, table):
        """The (schema, name) that the table has here, where Redshift may have folded it."""
        wanted, tables = split_name(table), self.tables()
        spellings = (wanted, tuple(map(self.fold, wanted)))
        return next((spelling for spelling in spellings if spelling in tables), None)

    def fold(self, name):
        return name.encode().lower().decode() if self.is_redshift else name

    def has_table(self, table):
        return self.find_table(table) is not None

    def columns(self, table):
        """{column: type}, in order."""
        found = self.find_table(table)
        return {row[2]: row[3] for row in self._catalog() if row[:2] == found}

    def contents(self, table):
        return sorted(self.text_rows(f"SELECT * FROM {quote(*self.find_table(table))}"), key=repr)

    def close(self):
        for session in self._sessions:
            session.close()
        super().close()


class StandinDatabase(Database):
    def __init__(self, standin, backend):
        super().__init__(standin.url(backend.name), backend.name, standin, is_redshift=True)
        self.backend = backend
        self.forget_statements()

    def forget_statements(self):
        self._log_offset = self.cluster.log.stat().st_size

    def statements(self):
        """What anyone, the test included, has sent since the last forget_statements()."""
        with self.cluster.log.open("rb") as log:
            log.seek(self._log_offset)
            return [json.loads(line) for line in log if line.endswith(b"\n")]
