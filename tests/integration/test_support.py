"""The comparison that every other test relies on must itself notice each kind of difference."""

import pytest

from support import compare

TABLE = "CREATE TABLE t (v {}); INSERT INTO t VALUES {}"


@pytest.mark.parametrize("ours, our_rows, theirs, their_rows, equal", [
    ("text", "('')", "text", "(NULL)", False),
    ("text", "('a')", "text", "('a ')", False),
    ("int", "(1), (1)", "int", "(1)", False),
    ("numeric", "(1.0)", "numeric", "(1.00)", False),
    ("numeric", "(9007199254740993)", "text", "('9007199254740992')", False),
    ("float8", "(0.1::float8 + 0.2)", "text", "('0.3')", False),
    ("jsonb", "('[1]')", "text", "('[true]')", False),
    ("jsonb", """('{"a": 1.5}')""", "text", """('{"a":1.50}')""", True),
    ("char(3)", "('a')", "varchar(3)", "('a')", True),
    ("timetz", "('01:00+02')", "text", "('23:00:00+00')", True),
])
def test_comparison(source, pg_target, ours, our_rows, theirs, their_rows, equal):
    source.sql(TABLE.format(ours, our_rows))
    pg_target.sql(TABLE.format(theirs, their_rows))
    assert (compare.differences(source, pg_target) == []) == equal
