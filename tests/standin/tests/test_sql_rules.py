"""Plays the rules in rules/*.sql. Each begins with "-- rule: NAME", and is a test of its own.

A statement ends with a semicolon at the end of a line, or before what it must answer:
    SELECT 1, NULL;  -- 1|NULL              rows are separated by " / ", and "none" is no row
    SELECT nope();   -- error 42883 nope    the SQLSTATE, then any part of the message
A statement that begins with "other:" goes to a second connection, as does one with "USER:".
"""

import contextlib
import re
from pathlib import Path

import psycopg
import pytest
from support.database import Session

pytestmark = pytest.mark.standin

STATEMENT = re.compile(r"\s*(?:(\w+): )?(.*?);(?: +-- ([^\n]*))?\n", re.S)


def rules():
    for path in sorted((Path(__file__).parent / "rules").glob("*.sql")):
        for rule in path.read_text().split("-- rule: ")[1:]:
            name, script = rule.split("\n", 1)
            yield pytest.param(script, id=f"{path.stem}: {name}")


def answer(session, sql):
    try:
        result = session.sql(sql).pgresult
    except psycopg.Error as error:
        return f"error {error.sqlstate} {error}"
    rows = ([result.get_value(row, field) for field in range(result.nfields)]
            for row in range(result.ntuples))
    return " / ".join("|".join("NULL" if cell is None else cell.decode() for cell in row)
                      for row in rows) if result.ntuples else "none"


def agrees(found, expected):
    if expected.startswith("error "):
        return found.startswith(expected[:11]) and expected[12:] in found
    return found == expected if expected else not found.startswith("error ")


@pytest.mark.parametrize("script", list(rules()))
def test_rule(warehouse, script):
    statements, sessions, wrong = STATEMENT.findall(script), {}, []
    assert any(expected for *_, expected in statements)
    with contextlib.ExitStack() as stack:
        for who, sql, expected in statements:
            if who not in sessions:
                url = warehouse.url if who in ("", "other") else warehouse.url_with(who)
                sessions[who] = stack.enter_context(Session(url, is_redshift=True))
                sessions[who].sql("RESET ALL")
            if not agrees(found := answer(sessions[who], sql), expected):
                wrong.append(f"{sql}\n    gave {found}\n    not  {expected or 'success'}")
    assert not wrong, "\n".join(wrong)
