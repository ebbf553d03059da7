"""Redshift's types: their spellings and limits, and how the backend holds each."""

from __future__ import annotations

from typing import NamedTuple

from .errors import SqlError, not_modelled, syntax, unsupported
from .lexer import Reader, split_list

_SPELLINGS = {
    "int2": "smallint,int2", "int4": "integer,int,int4", "int8": "bigint,int8",
    "float4": "real,float4", "float8": "double precision,float8,float", "bool": "boolean,bool",
    "numeric": "numeric,decimal,dec", "date": "date", "text": "text", "bpchar": "bpchar",
    "varchar": "character varying,char varying,varchar,nvarchar", "char": "character,char,nchar",
    "timestamp": "timestamp without time zone,timestamp,datetime",
    "timestamptz": "timestamp with time zone,timestamptz",
    "time": "time without time zone,time", "timetz": "time with time zone,timetz",
    "interval year to month": "interval year to month", "interval": "interval",
    "interval day to second": "interval day to second", "super": "super",
    "varbyte": "binary varying,varbyte,varbinary", "geometry": "geometry",
    "geography": "geography", "hllsketch": "hllsketch",
}
_WORDS = sorted(((spelling.split(), base) for base, spellings in _SPELLINGS.items()
                 for spelling in spellings.split(",")), key=lambda pair: -len(pair[0]))
_LENGTHS = {"varchar": (256, 65535), "char": (1, 4096), "varbyte": (64000, 16777216)}
LEADER_TYPES = ("oid", "name", "regclass", "regtype", "regproc", "int2vector", "oidvector", "xid")
OWN = ("super", "varbyte", "geometry", "geography", "hllsketch")


class Type(NamedTuple):
    base: str
    size: int = None
    scale: int = None

    @property
    def sql(self) -> str:
        name = "standin." + self.base if self.base in OWN else self.base
        sizes = ",".join(str(number) for number in self[1:] if number is not None)
        return f"{name}({sizes})" if sizes else name

    @property
    def is_string(self) -> bool:
        return self.base in ("varchar", "char")

    def checks(self, column: str) -> dict:
        """What the backend must enforce beyond its own type, by the kind of error."""
        if self.base in ("varchar", "varbyte") and self.size:
            return {"length": f"octet_length({column}) <= {self.size}"}
        if self.base == "char":
            return {"ascii": f"octet_length({column}) = {self.size}"}
        if self.base == "numeric" and self.size == 19:
            return {"range": f"abs({column}) <= 9223372036854775807e-{self.scale}"}
        if self.base == "numeric":
            return {"range": f"{column} <> 'NaN'"}
        if self.base == "date":
            return {"finite": f"isfinite({column}) AND {column} <= '294276-12-31'"}
        if self.base in ("timestamp", "timestamptz"):
            return {"finite": f"isfinite({column})"}
        return {}

    @property
    def default_encoding(self) -> str:
        if self.base in ("bool", "float4", "float8", "geometry", "geography", "hllsketch"):
            return "raw"
        return {"varchar": "lzo", "char": "lzo", "varbyte": "lzo", "super": "zstd"}.get(
            self.base, "az64")


def collation(name: str) -> str:
    if name not in ("case_sensitive", "cs", "case_insensitive", "ci"):
        raise syntax(name)
    return '"C"' if name in ("case_sensitive", "cs") else "standin.case_insensitive"


def _modifiers(reader: Reader, largest: int | None) -> list[int]:
    if reader.peek() != "(":
        return []
    found = []
    for part in split_list(reader.take("group")):
        if len(part) != 1 or not (part[0].sql.isdigit() or part[0].key == "max" and largest):
            raise syntax(part[0].sql if part else ")")
        found.append(largest if part[0].key == "max" else int(part[0].sql))
    return found


def _numeric(precision: int = 18, scale: int = 0) -> Type:
    if not 1 <= precision <= 38:
        raise SqlError("22023", f"DECIMAL precision {precision} must be between 1 and 38")
    if scale > min(precision, 37):
        raise SqlError("22023", f"DECIMAL scale {scale} must be between 0 and {min(precision, 37)}")
    return Type("numeric", precision, scale)


def read(reader: Reader, in_cast: bool = False) -> Type:
    base = next((base for words, base in _WORDS if reader.accept(*words)), None)
    if base is None:
        name = reader.next().value
        if in_cast and (name in LEADER_TYPES or name == "char"):
            return Type(f'"{name}"')
        raise SqlError("42704", f'type "{name}" does not exist')
    if base in ("text", "bpchar"):
        if base == "text" and in_cast:
            return Type("varchar")
        return Type("varchar" if base == "text" else "char", 256)
    default, largest = _LENGTHS.get(base, (None, None))
    modifiers = _modifiers(reader, largest)
    if base == "numeric" and len(modifiers) <= 2:
        return _numeric(*modifiers)
    if largest and len(modifiers) <= 1:
        if modifiers and not 1 <= modifiers[0] <= largest:
            raise SqlError("22023", f"length for type {base} must be between 1 and {largest}")
        if not modifiers and in_cast and base != "char":
            return Type(base)
        return Type(base, modifiers[0] if modifiers else default)
    if modifiers:
        raise unsupported(f"type {base} does not support a precision")
    if base == "interval" and not in_cast:
        raise unsupported('column has unsupported type "interval"')
    return Type(base)


def from_catalog(name: str, modifier: int) -> Type:
    """The type of a backend column, from pg_type.typname and atttypmod."""
    if name in ("varchar", "bpchar", "text"):
        return Type("char" if name == "bpchar" and modifier > 0 else "varchar",
                    modifier - 4 if modifier > 0 else None)
    if name == "numeric" and modifier > 0:
        return Type(name, (modifier - 4) >> 16, (modifier - 4) & 0xffff)
    if name == "varbyte" and modifier > 0:
        return Type(name, modifier)
    if name == "interval":
        return Type("interval year to month" if modifier >> 16 == 6 else "interval day to second")
    if name in _SPELLINGS:
        return Type(name)
    raise not_modelled(f"columns of type {name}")


def cast(operand: str, target: Type, constant: bool) -> str:
    """An explicit cast: strings are cut by bytes, and columns' decimals are not rounded."""
    if target.is_string:
        text = f"standin.as_text({operand})"
        operand = f"standin.cut({text}, {target.size})" if target.size else text
    elif target.base in ("bool", "super", "varbyte") and not (constant and target.base == "bool"):
        operand = f"standin.as_{target.base}({operand})"
    elif target.base == "numeric" and not constant:
        operand = f"standin.as_numeric({operand}, {target.scale})"
    return f"({operand})::{target.sql}"
