"""A seeded stream of awkward changes on a few keys, so that they collide often."""

import itertools
import random

import pytest

import psycopg

SCHEMA = """
CREATE TABLE plain (id int PRIMARY KEY, n int, a text, b text);
CREATE TABLE compound (tenant text DEFAULT 'x,y', id int, n int, a text, b text,
                       PRIMARY KEY (id, tenant));
CREATE TABLE whole (id int PRIMARY KEY, n int, a text, b text);
CREATE TABLE keyless (id int, n int, a text, b text);
CREATE TABLE parted (id int PRIMARY KEY, n int, a text, b text) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (6);
CREATE TABLE parted_high PARTITION OF parted DEFAULT;
ALTER TABLE whole REPLICA IDENTITY FULL;
ALTER TABLE keyless REPLICA IDENTITY FULL;
"""
TABLES = ["plain", "compound", "whole", "keyless", "parted"]
KEYS = 12


class Workload:
    def __init__(self, database, seed, ddl=False):
        if ddl and database.cluster.release < 120010:
            pytest.skip("this server crashes on decoding a delete that follows a rewrite")
        self.session = database.session()
        self.random = random.Random(seed)
        self.names = itertools.count()
        self.extra_columns = {table: [] for table in TABLES}
        self.moves = {self.insert: 30, self.touch: 15, self.update: 15, self.change_key: 15,
                      self.swap_keys: 8, self.delete: 8, self.truncate: 1}
        if ddl:
            self.moves |= {self.add_column: 3, self.drop_column: 1, self.rename_column: 2,
                           self.rewrite: 1, self.truncate_leaf: 0.5, self.set_extra: 8}
        self.session.sql(SCHEMA)
        for table in TABLES:
            self.session.sql(f"ALTER TABLE {table} ALTER a SET STORAGE EXTERNAL,"
                             " ALTER b SET STORAGE EXTERNAL")

    def run(self, transactions):
        for _ in range(transactions):
            self.session.sql("BEGIN")
            columns_before = {table: list(names) for table, names in self.extra_columns.items()}
            for move in self.random.choices(list(self.moves), list(self.moves.values()),
                                            k=self.random.choice([1, 1, 3, 12])):
                self.attempt(move)
            if self.random.random() < 0.05:
                self.session.sql("ROLLBACK")
                self.extra_columns = columns_before
            else:
                self.session.sql("COMMIT")

    def attempt(self, move):
        self.session.sql("SAVEPOINT attempt")
        try:
            self.session.sql(move(self.random.choice(TABLES)))
        except psycopg.errors.UniqueViolation:
            self.session.sql("ROLLBACK TO attempt")

    def key(self):
        return self.random.randint(1, KEYS)

    def text(self):
        large = f"repeat('{self.random.randrange(1000):03}', 1000)"
        return self.random.choice(["NULL", "''", "'x'", "E'a,\"b\"\\n'", large, large, large])

    def insert(self, table):
        return (f"INSERT INTO {table} (id, n, a, b)"
                f" VALUES ({self.key()}, 0, {self.text()}, {self.text()})")

    def touch(self, table):
        return f"UPDATE {table} SET n = n + 1 WHERE id % 3 = {self.key() % 3}"

    def update(self, table):
        column = self.random.choice("ab")
        return f"UPDATE {table} SET {column} = {self.text()} WHERE id = {self.key()}"

    def change_key(self, table):
        return f"UPDATE {table} SET id = {self.key()} WHERE id = {self.key()}"

    def swap_keys(self, table):
        one, other = self.key(), self.key()
        return "".join(f"UPDATE {table} SET id = {new} WHERE id = {old};"
                       for old, new in ((one, 0), (other, one), (0, other)))

    def delete(self, table):
        return (f"DELETE FROM {table} WHERE (tableoid, ctid) IN (SELECT tableoid, ctid"
                f" FROM {table} WHERE id = {self.key()} LIMIT 1)")

    def truncate(self, table):
        return f"TRUNCATE {table}"

    def truncate_leaf(self, _table):
        return "TRUNCATE parted_low"

    def new_column(self, table):
        name = f"c{self.random.randrange(4)}"
        if name in self.extra_columns[table]:
            name = f"d{next(self.names)}"
        self.extra_columns[table].append(name)
        return name

    def add_column(self, table):
        default = self.random.choice(["NULL", f"'{self.key()}'", "left(random()::text, 5)"])
        return f"ALTER TABLE {table} ADD {self.new_column(table)} varchar(8) DEFAULT {default}"

    def drop_column(self, table):
        if not self.extra_columns[table]:
            return self.add_column(table)
        return f"ALTER TABLE {table} DROP {self.extra_columns[table].pop(0)}"

    def rename_column(self, table):
        if not self.extra_columns[table]:
            return self.add_column(table)
        new = self.new_column(table)
        return f"ALTER TABLE {table} RENAME {self.extra_columns[table].pop(0)} TO {new}"

    def set_extra(self, table):
        column = self.random.choice(self.extra_columns[table] or ["a"])
        return f"UPDATE {table} SET {column} = 'v{self.key()}' WHERE id > {self.key()}"

    def rewrite(self, table):
        kind = self.random.choice(["int", "bigint"])
        return f"ALTER TABLE {table} ALTER n TYPE {kind} USING n + 100"
