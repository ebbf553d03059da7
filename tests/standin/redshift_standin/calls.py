"""Function calls: which exist, and the backend's spelling of those that differ."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from . import datatypes, vocabulary
from .backend import literal
from .datatypes import Type
from .errors import SqlError, not_modelled, syntax
from .lexer import Reader, Token, split_list

if TYPE_CHECKING:
    from .query import Query

_UNITS = {alias: unit for unit, aliases in {
    "year": "y yr yrs years", "quarter": "qtr qtrs quarters", "month": "mon mons months",
    "week": "w weeks", "day": "d days", "hour": "h hr hrs hours", "minute": "m min mins minutes",
    "second": "s sec secs seconds", "millisecond": "ms msec msecs millisec milliseconds",
    "microsecond": "us usec usecs microsec microseconds", "dow": "dayofweek dw weekday",
    "doy": "dayofyear dy yearday"}.items() for alias in aliases.split()}
_ARITY = {"concat": (2,), "nvl2": (3,), "dateadd": (3,), "datediff": (3,), "date_part": (2,),
          "convert": (2,), "listagg": (1, 2), "date_add": (3,), "date_diff": (3,),
          "collate": (2,), "median": (1,)}
_RENAMED = {"nvl": "coalesce", "isnull": "coalesce", "date": "date"}


def cast(query: Query, operand: str, target: Type, constant: bool) -> str:
    if target.base.startswith('"'):
        query.leader_features.append(f"Type {target.base}")
    return datatypes.cast(operand, target, constant)


def _cast_tokens(query: Query, value: list[Token], type_tokens: list[Token]) -> str:
    reader = Reader(type_tokens)
    target = datatypes.read(reader, in_cast=True)
    reader.finish()
    constant = len(value) == 1 and value[0].is_constant
    return cast(query, query.translate(value), target, constant)


def _cast(query: Query, tokens: list[Token], _: object) -> str:
    reader = Reader(tokens)
    value = reader.until("as")
    reader.expect("as")
    return _cast_tokens(query, value, reader.rest())


def _convert(query: Query, tokens: list[Token], _: object) -> str:
    type_tokens, value = split_list(tokens)
    return _cast_tokens(query, value, type_tokens)


def _arguments(query: Query, tokens: list[Token]) -> list[str]:
    return [query.translate(part) for part in split_list(tokens)]


def _with_unit(name: str) -> Callable:
    def call(query: Query, tokens: list[Token], _: object) -> str:
        unit = tokens[0].value.lower()
        arguments = [literal(_UNITS.get(unit, unit))] + _arguments(query, tokens[2:])
        return f"standin.{name}({', '.join(arguments)})"
    return call


def _extract(query: Query, tokens: list[Token], reader: Reader) -> str:
    if len(tokens) < 3 or tokens[1].key != "from":
        raise syntax(")")
    return _with_unit("extract_part")(query, tokens, reader)


def _nvl2(query: Query, tokens: list[Token], _: object) -> str:
    return "CASE WHEN ({}) IS NOT NULL THEN {} ELSE {} END".format(*_arguments(query, tokens))


def _decode(query: Query, tokens: list[Token], _: object) -> str:
    value, *rest = _arguments(query, tokens)
    if len(rest) < 2:
        raise _missing("decode")
    arms = " ".join(f"WHEN ({value}) IS NOT DISTINCT FROM ({search}) THEN {result}"
                    for search, result in zip(rest[::2], rest[1::2]))
    return f"CASE {arms} ELSE {rest[-1] if len(rest) % 2 else 'NULL'} END"


def _listagg(query: Query, tokens: list[Token], reader: Reader) -> str:
    distinct = "DISTINCT" if tokens[0].key == "distinct" else ""
    value, separator = (_arguments(query, tokens[bool(distinct):]) + ["''"])[:2]
    order = query.translate(reader.take("group")) if reader.accept("within", "group") else ""
    value = value if distinct else f"standin.as_text({value})"
    return f"standin.listagg({distinct} {value}, {separator} {order})"


def _median(query: Query, tokens: list[Token], _: object) -> str:
    return f"percentile_cont(0.5) WITHIN GROUP (ORDER BY {query.translate(tokens)})"


def _collate(query: Query, tokens: list[Token], _: object) -> str:
    value, name = split_list(tokens)
    return f"({query.translate(value)} COLLATE {datatypes.collation(name[0].value.lower())})"


_SPECIAL = {
    "cast": _cast, "convert": _convert, "extract": _extract, "nvl2": _nvl2, "decode": _decode,
    "listagg": _listagg, "dateadd": _with_unit("dateadd"), "date_add": _with_unit("dateadd"),
    "datediff": _with_unit("datediff"), "date_diff": _with_unit("datediff"),
    "date_part": _with_unit("date_part"), "median": _median, "collate": _collate,
}


def _missing(name: str) -> SqlError:
    return SqlError("42883", f"function {name} does not exist",
                    hint="No function matches the given name and argument types.")


def translate(query: Query, name: str, reader: Reader) -> str:
    """Reads the arguments, and any WITHIN GROUP and OVER, that follow the function's name."""
    tokens = reader.take("group")
    if name in _ARITY and (not tokens or len(split_list(tokens)) not in _ARITY[name]):
        raise _missing(name)
    if name in query.session.counters:
        return f"standin.{name}({query.session.counters[name]})"
    if name == "current_setting" and tokens and tokens[0].kind == "string":
        return f"standin.current_setting({literal(query.session.settings.show(tokens[0].value))})"
    if name in vocabulary.UNMODELLED_FUNCTIONS:
        raise not_modelled(f"the function {name}")
    if name in vocabulary.LEADER_FUNCTIONS:
        query.leader_features.append(f'Function "{name}"')
    elif not (name in vocabulary.FUNCTIONS or name in _SPECIAL or name in _RENAMED):
        raise _missing(name)
    if name in _SPECIAL:
        sql = _SPECIAL[name](query, tokens, reader)
    else:
        sql = f"{_RENAMED.get(name, name)}({query.translate(tokens)})"
    if name in vocabulary.TEXT_FUNCTIONS:
        sql += "::varchar"  # The backend's text would be grouped with its trailing blanks.
    if reader.accept("within", "group"):
        sql += f" WITHIN GROUP ({query.translate(reader.take('group'))})"
    if reader.accept("over"):
        sql += f" OVER ({query.translate(reader.take('group'))})"
    return sql
