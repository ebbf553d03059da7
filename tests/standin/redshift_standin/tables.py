"""A table as Redshift sees it: the backend's columns with the attributes kept beside them."""

from __future__ import annotations

from dataclasses import dataclass

from . import datatypes, names
from .backend import Backend, literal
from .errors import SqlError, unsupported

DISTSTYLES = {"even": 0, "key": 1, "all": 8, "auto": 9}
ENCODINGS = ("raw", "az64", "bytedict", "delta", "delta32k", "lzo", "mostly8", "mostly16",
             "mostly32", "runlength", "text255", "text32k", "zstd")
_INTEGERS, _TIMES = ("int2", "int4", "int8", "numeric"), ("date", "timestamp", "timestamptz")
_ENCODABLE = {
    "az64": _INTEGERS + _TIMES + ("time", "timetz", "interval year to month",
                                  "interval day to second"),
    "delta": _INTEGERS + _TIMES, "delta32k": _INTEGERS[1:] + _TIMES, "mostly8": _INTEGERS,
    "mostly16": _INTEGERS[1:], "mostly32": _INTEGERS[2:], "text255": ("varchar",),
    "text32k": ("varchar",),
}
_UNENCODABLE = {"lzo": ("bool", "float4", "float8"), "bytedict": ("bool", "super")}


@dataclass
class Column:
    name: str
    type: datatypes.Type
    not_null: bool = False
    default: str = None
    identity: str = None  # as pg_attrdef.adsrc shows it
    encoding: str = None
    distkey: bool = False
    sortkey: int = 0
    collation: str = '"C"'
    generated: str = ""
    number: int = 0

    @property
    def quoted(self) -> str:
        return names.quote(self.name)

    def constraints(self) -> list[str]:
        return [f"CONSTRAINT {self.constraint_name(kind)} CHECK ({check})"
                for kind, check in self.type.checks(self.quoted).items()]

    def constraint_name(self, kind: str) -> str:
        return names.quote(names.stored(f"{kind} {self.name}"))

    def definition(self) -> str:
        return " ".join([self.quoted, self.type.sql,
                         f"COLLATE {self.collation}" if self.type.is_string else "",
                         f"DEFAULT ({self.default})" if self.default else "", self.generated,
                         "NOT NULL" if self.not_null else "", *self.constraints()])

    def check(self) -> None:
        base = self.type.base
        if self.name in names.SYSTEM_COLUMNS:
            raise SqlError("42701",
                           f'column name "{self.name}" conflicts with a system column name')
        if (self.distkey or self.sortkey) and base in datatypes.OWN and base != "varbyte":
            raise unsupported(f'column "{self.name}" of type {base} cannot be a distkey or sortkey')
        if (base not in _ENCODABLE.get(self.encoding, (base,))
                or base in _UNENCODABLE.get(self.encoding, ())):
            raise unsupported(f'invalid encoding type specified for column "{self.name}"')


def columns(backend: Backend, table: str) -> list[Column]:
    rows = backend.rows(f"SELECT * FROM standin.describe({literal(table)})")
    return [Column(name, datatypes.from_catalog(type_name, int(modifier)), not_null == "t", default,
                   identity, encoding, distkey == "t", int(sortkey), collation, number=int(number))
            for (number, name, type_name, modifier, not_null, default, identity, encoding, distkey,
                 sortkey, collation) in rows]


def find(found: list[Column], name: str) -> Column:
    for column in found:
        if column.name == name:
            return column
    raise SqlError("42703", f'column "{name}" does not exist')


def save_columns(table: str, saved: list[Column]) -> str:
    """SQL that records the attributes of these columns."""
    def row(column: Column) -> str:
        encoding = column.encoding or ("raw" if column.sortkey else column.type.default_encoding)
        values = (table, column.name, encoding, column.distkey, column.sortkey, column.identity)
        return f"standin.save_column({', '.join(map(literal, values))})"
    return f"SELECT count(*) FROM (VALUES {', '.join(f'({row(each)})' for each in saved)}) saved"


def save_style(table: str, style: int) -> str:
    return f"SELECT standin.save_style({literal(table)}, {style})"


def save_key(table: str, kind: str, key_columns: list[str], name: str | None = None,
             reference: str = "") -> str:
    listed = ", ".join(map(literal, key_columns))
    return (f"SELECT standin.save_key({literal(table)}, {literal(name)}, '{kind}', "
            f"ARRAY[{listed}], {literal(reference)})")
