"""Compares a target table with its source, cell by cell, as multisets of rows.

Between two PostgreSQL databases the printed values must be identical. Where the target has another
type, each side is parsed exactly (never through a rounding step) and the values must be equal.
"""

import collections
import datetime
import json
import re
import struct
from decimal import Decimal

from .database import quote, split_name


def as_number(text):
    number = Decimal(re.sub(r"[$,]", "", text))
    return "NaN" if number.is_nan() else number


def as_json(text):
    value = json.loads(text, parse_float=Decimal, parse_int=Decimal)
    return hashable(value)


def hashable(value):
    if isinstance(value, dict):
        return "object", tuple(sorted((key, hashable(item)) for key, item in value.items()))
    if isinstance(value, list):
        return "array", tuple(map(hashable, value))
    return type(value).__name__, value


def as_utc_time(text):
    clock, sign, zone = re.fullmatch(r"(.*)([-+])(.*)", text).groups()

    def seconds(parts):
        return sum(Decimal(part) * unit for part, unit in zip(parts.split(":"), (3600, 60, 1)))
    day = datetime.timedelta(days=1) // datetime.timedelta(seconds=1)
    return (seconds(clock) - int(sign + "1") * seconds(zone) + day) % day


PARSERS = {
    "numeric": as_number,
    "money": as_number,
    "float4": lambda text: repr(struct.unpack("f", struct.pack("f", float(text)))[0]),
    "float8": lambda text: repr(float(text)),
    "bpchar": lambda text: text.rstrip(" "),
    "bytea": lambda text: text.removeprefix("\\x").lower(),
    "json": as_json,
    "jsonb": as_json,
    "timetz": as_utc_time,
}


def source_tables(source, schema="public"):
    """Partitions arrive inside their root, so they are not listed."""
    return source.rows(
        "SELECT nspname::text, relname::text FROM pg_class c JOIN pg_namespace n"
        " ON n.oid = relnamespace WHERE nspname = %s AND relkind IN ('r', 'p')"
        " AND NOT relispartition ORDER BY 2", [schema])


def source_layout(source, table):
    """(ONLY or nothing, {column: (base type's name, declared type, is generated)})."""
    rows = source.rows(
        "WITH RECURSIVE typed AS ("
        "  SELECT attnum, attname, attgenerated, atttypid AS type,"
        "    format_type(atttypid, atttypmod) AS declared FROM pg_attribute"
        "  WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped"
        "  UNION ALL SELECT attnum, attname, attgenerated, typbasetype,"
        "    format_type(typbasetype, typtypmod)"
        "  FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd')"
        "SELECT attname::text, typname::text, declared, attgenerated <> '',"
        "  (SELECT relkind = 'r' FROM pg_class WHERE oid = %(table)s::regclass)"
        "FROM typed JOIN pg_type t ON t.oid = type WHERE typtype <> 'd' ORDER BY attnum",
        {"table": quote(*table)})
    return "ONLY" if rows and rows[0][4] else "", {row[0]: row[1:4] for row in rows}


def redshift_layout(source, table):
    names = {"real": "float4", "double precision": "float8", "super": "json", "numeric": "numeric",
             "binary varying": "bytea", "character": "bpchar", "time with time zone": "timetz"}
    return "", {column: (names.get(declared.partition("(")[0]), declared, False)
                for column, declared in source.columns(table).items()}


def read(database, relation, columns, parsers, where):
    rows = database.text_rows(f"SELECT {', '.join(map(quote, columns))} FROM {relation}"
                              + (f" WHERE {where}" if where else ""))
    return collections.Counter(
        tuple(parse(cell) if parse and cell is not None else cell
              for parse, cell in zip(parsers, row)) for row in rows)


def difference(source, target, table, as_=None, columns=None, where=None, target_where=None):
    """A description of how the tables differ, or None."""
    table = split_name(table)
    found = target.find_table(as_ or table)
    if found is None:
        return f"{as_ or table} is not on the target"
    only, layout = (redshift_layout if source.is_redshift else source_layout)(source, table)
    theirs = target.columns(found)
    ours, names, parsers = [], [], []
    for column in columns or layout:
        kind, declared, generated = layout[column]
        name = column if column in theirs else target.fold(column)
        if name not in theirs:
            if generated:
                continue
            return f"{table}: the target has no column {column!r}, only {list(theirs)}"
        same_type = theirs[name] == declared and not (target.is_redshift or source.is_redshift)
        ours.append(column)
        names.append(name)
        parsers.append(None if same_type else PARSERS.get(kind))
    expected = read(source, f"{only} {quote(*table)}", ours, parsers, where)
    actual = read(target, quote(*found), names, parsers, target_where)
    if expected == actual:
        return None
    return (f"{table} {ours}: {expected.total()} rows in the source, {actual.total()} on the target"
            f"\n  missing: {sample(expected - actual)}\n  surplus: {sample(actual - expected)}")


def sample(rows):
    shown = [tuple(f"{cell[:40]}...({len(cell)})" if isinstance(cell, str) and len(cell) > 80
                   else cell for cell in row) for row in sorted(rows, key=repr)[:4]]
    return f"{rows.total()} {shown}"


def differences(source, target, tables=(), **options):
    """With no tables named, every table of the source's schema public."""
    if not tables:
        tables = ([table for table in source.tables() if table[0] == "public"]
                  if source.is_redshift else source_tables(source))
    assert tables, "there is nothing to compare"
    found = (difference(source, target, table, **options) for table in tables)
    return [text for text in found if text]
