"""Types, conversion and comparison. Times are ticks of 100 ns since the year 1."""

import dataclasses
import datetime
import re
import struct
import uuid
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any

from .errors import SqlError, unsupported

MAX = -1
SECOND = 10 ** 7
MINUTE = 60 * SECOND
DAY = 86400 * SECOND
DATETIME_STEP = Fraction(SECOND, 300)
INTEGERS = {"tinyint": 1, "smallint": 2, "int": 4, "bigint": 8}
DECIMALS = {"decimal", "numeric", "money", "smallmoney"}
TEXTS = {"char", "varchar", "nchar", "nvarchar", "xml", "hierarchyid"}
BINARIES = {"binary", "varbinary", "timestamp"}
TIMES = {"date", "time", "smalldatetime", "datetime", "datetime2", "datetimeoffset"}
OTHERS = {"bit", "real", "float", "uniqueidentifier"}
MOMENT = re.compile(r"(?:(\d{4})-(\d\d)-(\d\d))?[ T]?"
                    r"(?:(\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,7}))?)?)? ?(?:([-+])(\d\d):(\d\d))?")


@dataclasses.dataclass(frozen=True)
class Type:
    name: str
    size: int = 0
    scale: int = 0


INT, BIT, NAME = Type("int"), Type("bit"), Type("nvarchar", 128)
LSN, DATETIME, DATETIME2 = Type("binary", 10), Type("datetime", scale=3), Type("datetime2", scale=7)


class Zoned(int):
    """An instant in UTC that remembers its offset."""
    minutes = 0


def make_type(name: str, arguments: list[int]) -> Type:
    fixed = {"rowversion": Type("timestamp", 8), "timestamp": Type("timestamp", 8), "sysname": NAME,
             "money": Type("money", 19, 4), "smallmoney": Type("smallmoney", 10, 4),
             "datetime": DATETIME, "xml": Type("xml", MAX), "hierarchyid": Type(name, 892)}
    if name in fixed:
        return fixed[name]
    if name in ("time", "datetime2", "datetimeoffset"):
        return Type(name, scale=arguments[0] if arguments else 7)
    if name in DECIMALS:
        return Type(name, *arguments or [18])
    if name in TEXTS | BINARIES:
        return Type(name, *arguments or [1])
    if name in TIMES | OTHERS | set(INTEGERS):
        return Type(name)
    raise unsupported(f"the type {name}")


def ticks_of(moment: datetime.datetime) -> int:
    return (moment - datetime.datetime.min) // datetime.timedelta(microseconds=1) * 10


def _parse_moment(text: str, target: Type) -> int:
    found = MOMENT.fullmatch(text)
    if not found or (target == DATETIME and (len(found[7] or "") > 3 or found[8])):
        raise SqlError(241, "Conversion failed when converting date and/or time from character"
                            " string.")
    parts = [int(part or default) for part, default in zip(found.groups(), (1900, 1, 1, 0, 0, 0))]
    ticks = ticks_of(datetime.datetime(*parts)) + int((found[7] or "").ljust(7, "0"))
    if target.name != "datetimeoffset" or not found[8]:
        return ticks
    minutes = int(found[8] + "1") * (int(found[9]) * 60 + int(found[10]))
    zoned = Zoned(ticks - minutes * MINUTE)
    zoned.minutes = minutes
    return zoned


def _to_moment(value: Any, target: Type) -> int | Fraction:
    if isinstance(value, str):
        value = _parse_moment(value, target)
    if target.name == "date":
        return value // DAY * DAY
    step = {"datetime": DATETIME_STEP, "smalldatetime": MINUTE}.get(target.name,
                                                                    10 ** (7 - target.scale))
    rounded = (2 * value + step) // (2 * step) * step
    if target == DATETIME and rounded < ticks_of(datetime.datetime(1753, 1, 1)):
        raise SqlError(242, "The conversion to a datetime data type resulted in an out-of-range"
                            " value.")
    if target.name == "datetimeoffset":
        rounded = Zoned(rounded)
        rounded.minutes = getattr(value, "minutes", 0)
    return rounded % DAY if target.name == "time" else rounded


def _to_text(value: Any, target: Type) -> str:
    text = str(value)
    if target.name in ("char", "varchar"):
        text = text.encode("cp1252", "replace").decode("cp1252")
    if 0 < target.size < len(text):
        raise SqlError(2628, "String or binary data would be truncated.")
    return text.ljust(target.size) if target.name in ("char", "nchar") else text


def convert(value: Any, target: Type) -> Any:
    if value is None:
        return None
    try:
        if target.name in TEXTS:
            return _to_text(value, target)
        if target.name in TIMES:
            return _to_moment(value, target)
        if target.name in BINARIES:
            return value.ljust(target.size * (target.name != "varbinary"), b"\0")
        if isinstance(value, bytes):
            value = int.from_bytes(value)
        if target.name in DECIMALS:
            return Decimal(value).quantize(Decimal(1).scaleb(-target.scale), ROUND_HALF_UP,
                                           Context(prec=target.size))
        if target.name == "real":
            return struct.unpack("f", struct.pack("f", float(value)))[0]
        return {"float": float, "uniqueidentifier": uuid.UUID}.get(target.name, int)(value)
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise SqlError(245, f"Conversion failed when converting to {target.name}.") from error


def sort_key(value: Any) -> tuple:
    """NULL sorts first; text is compared without its case and trailing blanks."""
    if value is None:
        return (0,)
    return 1, value.rstrip(" ").casefold() if isinstance(value, str) else value
