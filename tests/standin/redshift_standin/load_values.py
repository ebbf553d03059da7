"""How COPY reads one field of each type."""

import calendar
import decimal
import itertools
import json
import re
from collections.abc import Callable

from .datatypes import Type
from .errors import not_modelled
from .results import PARSED
from .tables import Column

_BITS = {"int2": 15, "int4": 31, "int8": 63}
_FLOATS = {"float4": (1.17549435e-38, 3.4028235e38),
           "float8": (2.2250738585072014e-308, 1.7976931348623157e308)}
_TRUTH = {**dict.fromkeys(b"t true y yes 1".split(), b"t"),
          **dict.fromkeys(b"f false n no 0".split(), b"f")}
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?")
_EXACT = decimal.Context(prec=20000)
_CLOCK = rb"(?P<hour>\d\d?):(?P<minute>\d\d)(?P<second>:[0-5]\d(?:\.\d{1,6})?)?"
_ZONE = rb"(?P<zone> ?[-+]\d\d?(?::?\d\d)?|Z| (?!BC)[A-Za-z][A-Za-z_/]+)?"
_MOMENT = re.compile(rb"(?P<year>\d{4})-(?P<month>\d\d?)-(?P<day>\d\d?)(?:(?P<gap>[ T])%s%s)?"
                     rb"(?P<era> BC)?" % (_CLOCK, _ZONE))
_TIME = re.compile(_CLOCK + rb"(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?")
_OTHER_DATES = re.compile(rb"\d\d?/\d\d?/\d{4}( .*)?|\d{8}|[A-Za-z]{3,9} \d\d?,? \d{4}( .*)?")
_DEFAULT_FORMATS = (None, "YYYY-MM-DD", "YYYY-MM-DD HH:MI:SS", "YYYY-MM-DD HH24:MI:SS")
_INVALID = re.compile("[\udc80-\udcff\ufdd0-\ufdef%s]" % "".join(
    chr(plane << 16 | low) for plane in range(17) for low in (0xfffe, 0xffff)))
_JSON_PART = re.compile(rb'("(?:[^"\\]++|\\.)*+")|\s+', re.S)


class LoadError(Exception):
    def __init__(self, code: int, reason: str, column: Column | None = None, line: int = 0) -> None:
        super().__init__(reason)
        self.code, self.reason, self.column, self.line, self.value = code, reason, column, line, b""


def _string(field: bytes, kind: Type, found: dict) -> bytes | None:
    if "acceptinvchars" in found:
        mark = "?" if found["acceptinvchars"] is True else found["acceptinvchars"]
        field = _INVALID.sub(lambda bad: mark * len(bad[0].encode(errors="surrogateescape")),
                             field.decode(errors="surrogateescape")).encode()
    if b"\0" in field or field.decode(errors="ignore").encode() != field:
        raise LoadError(1220, "String contains invalid or unsupported UTF8 codepoints")
    if kind.base == "char" and not field.isascii():
        raise LoadError(1220, "Multibyte character not supported for CHAR")
    if "emptyasnull" in found and not field or "blanksasnull" in found and field.isspace():
        return None
    if "trimblanks" in found:
        field = field.rstrip(b" ")
    size = kind.size or 65535
    if len(field) > size and field[size:].strip(b" ") and "truncatecolumns" not in found:
        raise LoadError(1204, "String length exceeds DDL length")
    return field[:size].decode(errors="ignore").encode()


def _integer(field: bytes, kind: Type, _: object) -> bytes:
    if not re.fullmatch(rb"[-+]?\d+", field):
        raise LoadError(1207, "Invalid digit, Type: Integer")
    if len(field) > 100 or not -(1 << _BITS[kind.base]) <= int(field) < 1 << _BITS[kind.base]:
        raise LoadError(1222, "Overflow, value out of the integer's valid range")
    return field


def _decimal(field: bytes, kind: Type, found: dict) -> bytes:
    if not _NUMBER.fullmatch(field):
        raise LoadError(1209, "Invalid digit, Type: Decimal")
    if kind.size is None:
        return field
    rounding = decimal.ROUND_HALF_UP if "roundec" in found else decimal.ROUND_DOWN
    digits = decimal.Decimal(field.decode()).scaleb(kind.scale, _EXACT).to_integral(rounding)
    if digits.copy_abs() >= (1 << 63 if kind.size == 19 else 10 ** kind.size):
        raise LoadError(1204, f"Overflow for NUMERIC({kind.size},{kind.scale})")
    return b"%de-%d" % (int(digits), kind.scale)


def _float(field: bytes, kind: Type, _: object) -> bytes:
    number = _NUMBER.fullmatch(field)
    if not number:
        raise LoadError(1208, "Invalid digit, Type: Double")
    least, most = _FLOATS[kind.base]
    if number[1].strip(b"0.") and not least <= abs(float(field)) <= most:
        raise LoadError(1208, "Overflow or underflow, Type: Double")
    return field


def _boolean(field: bytes, *_: object) -> bytes:
    if field.lower() not in _TRUTH:
        raise LoadError(1210, "Unknown boolean format")
    return _TRUTH[field.lower()]


def _format_of(kind: Type, found: dict) -> str | None:
    return found.get("dateformat" if kind.base == "date" else "timeformat")


def _is_real_moment(match: re.Match) -> bool:
    year, month, day = int(match["year"]), int(match["month"]), int(match["day"])
    return (year and 1 <= month <= 12
            and 1 <= day <= calendar.monthrange(2000 if match["era"] else year, month)[1]
            and int(match["hour"] or 0) < 24 and int(match["minute"] or 0) < 60)


def _moment(field: bytes, kind: Type, found: dict) -> bytes | None:
    automatic, match = _format_of(kind, found) == "auto", _MOMENT.fullmatch(field)
    if match and _is_real_moment(match):
        year = int(match["year"])
        if automatic and year < 100 and not match["era"]:
            return b"%d" % (year + (2000 if year < 70 else 1900)) + field[4:]
        if automatic or not (year <= 1000 or match["era"] or match["gap"] == b"T"
                             or (match["zone"] or b"0")[-1:].isalpha()):
            return field
    elif automatic and _OTHER_DATES.fullmatch(field):
        return field
    if "acceptanydate" in found:
        return None
    if kind.base == "date":
        raise LoadError(1205, "Invalid Date Format - length must be 10 or more")
    raise LoadError(1206, "Invalid timestamp format or value [YYYY-MM-DD HH24:MI:SS]")


def _time(field: bytes, kind: Type, _: object) -> bytes:
    match = _TIME.fullmatch(field)
    if not match or int(match["hour"]) > 24 or int(match["minute"]) > 59:
        raise LoadError(1206, "Invalid time format or value")
    offset = int(match["hours"] or 0) * 60 + int(match["minutes"] or 0)
    if kind.base == "time" or not offset:
        return field
    minutes = int(match["hour"]) * 60 + int(match["minute"])
    minutes = (minutes + (offset if match["sign"] == b"-" else -offset)) % 1440
    return b"%02d:%02d%s+00" % (*divmod(minutes, 60), match["second"] or b"")


def _varbyte(field: bytes, kind: Type, _: object) -> bytes:
    if len(field) % 2 or not re.fullmatch(rb"[0-9a-fA-F]+", field):
        raise LoadError(1207, "Invalid hexadecimal digit, Type: Varbyte")
    if kind.size and len(field) > 2 * kind.size:
        raise LoadError(1204, "Binary length exceeds DDL length")
    return b"\\x" + field


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _compact(match: re.Match) -> bytes:
    part = match[1] or b""
    if len(part) > 65535 and len(json.loads(part).encode(errors="replace")) > 65535:
        raise LoadError(1224, "String value exceeds the max size of 65535 bytes")
    return part


def _depth(field: bytes) -> int:
    brackets = re.findall(rb"[][{}]", _JSON_PART.sub(b"", field))
    return max(itertools.accumulate(1 if bracket in b"[{" else -1 for bracket in brackets))


def _super(field: bytes, *_: object) -> bytes:
    if field.count(b"[") + field.count(b"{") > 1000 and _depth(b"[]" + field) > 1000:
        raise LoadError(1224, "Invalid SUPER: nested more than 1000 levels deep")
    try:
        json.loads(field.decode(), parse_constant=_refuse_constant, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise LoadError(1224, f"Invalid SUPER: {error}") from None
    return PARSED + _JSON_PART.sub(_compact, field)


def _geometry(field: bytes, *_: object) -> bytes:
    if not re.fullmatch(rb"0[01]([0-9a-fA-F]{2}){8,}", field):
        raise LoadError(1216, "Invalid hexadecimal EWKB")
    return field.upper()


_PARSERS = {
    **dict.fromkeys(_BITS, _integer), **dict.fromkeys(_FLOATS, _float), "numeric": _decimal,
    **dict.fromkeys(("date", "timestamp", "timestamptz"), _moment), "time": _time, "timetz": _time,
    "bool": _boolean, "varbyte": _varbyte, "super": _super, "geometry": _geometry,
    "geography": _geometry,
}


def parser(column: Column, found: dict) -> Callable:
    """A function from a field to the backend's text for it, or to None for NULL."""
    kind = column.type
    if kind.is_string:
        return lambda field: _string(field, kind, found)
    parse = _PARSERS.get(kind.base, lambda field, *_: field)
    if parse is _moment and _format_of(kind, found) not in ("auto", *_DEFAULT_FORMATS):
        raise not_modelled("custom date and time formats")
    return lambda field: parse(field, kind, found) if (field := field.strip(b" ")) else None


def plain_pattern(column: Column, found: dict, longest: int) -> bytes:
    """Matches common CSV fields that need no conversion. What it misses takes the slow way."""
    kind = column.type
    if kind.is_string:
        size, wide = min(kind.size or 65535, longest), rb"\x80-\xff" if kind.base == "char" else b""
        return (rb'[^,"\r\n\0%s]{0,%d}+(?!")|"(?:[^"\0%s]{0,%d}+"(?!")|(?:[^"\0%s]|""){0,%d}+")'
                % ((wide, size) * 3))
    if kind.base == "numeric" and kind.size:
        whole = min(kind.size, 18 if kind.size == 19 else 38) - kind.scale
        return (rb"-?%s" % (rb"\d{1,%d}" % whole if whole > 0 else b"0" if whole == 0 else b"(?!)")
                + (rb"(?:\.\d{1,%d})?" % kind.scale if kind.scale else b""))
    date = (rb"(?!1000)[1-9]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
            rb"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)")
    clock = rb"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"
    real = rb"-?\d{1,17}(?:\.\d{1,24})?(?:e[-+][01]\d(?<!-1\d))?"
    return {"int2": rb"-?\d{1,4}", "int4": rb"-?\d{1,9}", "int8": rb"-?\d{1,18}", "bool": b"[tf]",
            "float4": real, "float8": real, "date": date, "time": clock,
            "timestamp": date + b" " + clock,
            "timestamptz": date + b" " + clock + rb"(?:\+00)?"}.get(kind.base, b"(?!)")
