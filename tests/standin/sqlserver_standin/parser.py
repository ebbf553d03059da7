"""Tokens, expressions and SELECT. A node is a tuple that starts with its kind."""

import dataclasses
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from .errors import SqlError
from .values import INT, MAX, Type, make_type

TOKEN = re.compile(r"""\s+|--[^\n]*|(?P<text>N?'(?:[^']|'')*')|(?P<binary>0x[0-9a-fA-F]*)
    |(?P<number>\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)|(?P<quoted>\[(?:[^]]|]])*])|(?P<word>[\w@$]+)
    |(?P<sign><=|>=|<>|\S)""", re.VERBOSE)
RESERVED = set("""add and as begin by case commit create current delete desc drop else end exec from
    if in insert is join key not null on or order over precision primary rollback select set table
    then top transaction union update user values waitfor when where""".split())
LEVELS = [("or",), ("and",), ("not",), ("=", "<>", "<", "<=", ">", ">=", "is", "in"), ("+", "-"),
          ("*", "/", "%")]
Node = tuple


@dataclasses.dataclass
class Select:
    top: int | None
    items: list[tuple[Node, str]]
    sources: list[tuple[Any, str, Node | None]]
    where: Node | None
    order: list[tuple[Node, bool]]


def _literal(kind: str, text: str) -> Node:
    if kind == "binary":
        value = bytes.fromhex(text[2:].zfill(len(text) - 2 + len(text) % 2))
        return "value", value, Type("varbinary", MAX if len(value) > 8000 else len(value) or 1)
    if kind == "text":
        value = text[text.index("'") + 1:-1].replace("''", "'")
        if text[0] != "N":
            value = value.encode("cp1252", "replace").decode("cp1252")
        return "value", value, Type("nvarchar", MAX if len(value) > 2000 else 2 * len(value) or 1)
    if "e" in text.lower():
        return "value", float(text), Type("float")
    if text.isdigit() and int(text) < 2 ** 31:
        return "value", int(text), INT
    return "value", Decimal(text), Type("decimal", 38, len(text.partition(".")[2]))


class Parser:
    def __init__(self, sql: str) -> None:
        self.tokens = [(found.lastgroup, found[0]) for found in TOKEN.finditer(sql)
                       if found.lastgroup] + [("end", "")]
        self.place = 0

    def peek(self) -> str:
        """The next token, if it is a bare word or a sign."""
        kind, text = self.tokens[self.place]
        return text.lower() if kind in ("word", "sign", "end") else "?"

    def next(self) -> tuple[str, str]:
        if self.peek() == "":
            raise self.error()
        self.place += 1
        return self.tokens[self.place - 1]

    def error(self) -> SqlError:
        return SqlError(102, f"Incorrect syntax near '{self.tokens[self.place][1][:40]}'.")

    def take(self, phrase: str) -> bool:
        start = self.place
        for word in phrase.split():
            if self.peek() != word:
                self.place = start
                return False
            self.place += 1
        return True

    def expect(self, phrase: str) -> None:
        if not self.take(phrase):
            raise self.error()

    def at_name(self) -> bool:
        return self.tokens[self.place][0] in ("word", "quoted") and self.peek() not in RESERVED

    def name(self) -> str:
        if not self.at_name():
            raise self.error()
        kind, text = self.next()
        return text[1:-1].replace("]]", "]") if kind == "quoted" else text

    def dotted_name(self) -> list[str]:
        return self.list_of(self.name, ".")

    def list_of(self, item: Callable[[], Any], separator: str = ",") -> list:
        items = [item()]
        while self.take(separator):
            items.append(item())
        return items

    def bracketed(self, inside: Callable[[], Any]) -> Any:
        self.expect("(")
        value = inside()
        self.expect(")")
        return value

    def bracketed_list(self, item: Callable[[], Any]) -> list:
        return self.bracketed(lambda: self.list_of(item))

    def integer(self) -> int:
        return MAX if self.take("max") else int(self.next()[1])

    def type(self) -> Type:
        name = self.name().lower()
        return make_type(name, self.bracketed_list(self.integer) if self.peek() == "(" else [])

    def expression(self, level: int = 0) -> Node:
        if level == len(LEVELS):
            return ("negate", self.expression(level)) if self.take("-") else self._primary()
        if LEVELS[level] == ("not",) and self.take("not"):
            return "not", self.expression(level)
        if LEVELS[level] == ("not",):
            return self.expression(level + 1)
        left = self.expression(level + 1)
        while (operator := self.peek()) in LEVELS[level]:
            self.next()
            if operator == "is":
                left = ("not", ("is null", left)) if self.take("not") else ("is null", left)
                self.expect("null")
            elif operator == "in":
                left = "in", left, self.bracketed_list(self.expression)
            else:
                left = "binary", operator, left, self.expression(level + 1)
        return left

    def _primary(self) -> Node:
        if self.tokens[self.place][0] in ("text", "binary", "number"):
            return _literal(*self.next())
        if self.peek() == "(":
            return self.bracketed(self.expression)
        if self.take("null"):
            return "value", None, INT
        if self.take("case"):
            return self._case()
        if self.take("cast ("):
            value = self.expression()
            self.expect("as")
            node = "cast", value, self.type()
            self.expect(")")
            return node
        if self.take("count ( * )"):
            if not self.take("over ( partition by"):
                return "count", None
            node = "count", self.list_of(self.expression)
            self.expect(")")
            return node
        name = self.dotted_name()
        if self.take("( )") or name[0].startswith("@@"):
            return "call", ".".join(name).lower(), []
        if self.peek() == "(":
            return "call", ".".join(name).lower(), self.bracketed_list(self.expression)
        return "column", name

    def _case(self) -> Node:
        branches = []
        while self.take("when"):
            condition = self.expression()
            self.expect("then")
            branches.append((condition, self.expression()))
        otherwise = self.expression() if self.take("else") else ("value", None, INT)
        self.expect("end")
        return "case", branches, otherwise

    def _alias(self) -> str:
        return self.name() if self.take("as") or self.at_name() else ""

    def _item(self) -> tuple[Node, str]:
        return (("*",), "") if self.take("*") else (self.expression(), self._alias())

    def _source(self) -> tuple[Any, str]:
        if self.peek() != "(":
            name = self.dotted_name()
            return name, self._alias() or name[-1]
        inner = self.bracketed(self.select)
        if inner.order and inner.top is None:
            raise SqlError(1033, "The ORDER BY clause is invalid in derived tables, unless TOP is"
                                 " also specified.")
        self.take("as")
        return inner, self.name()

    def select(self) -> Select:
        self.expect("select")
        top = self.bracketed(self.integer) if self.take("top") else None
        items = self.list_of(self._item)
        sources = [(*self._source(), None)] if self.take("from") else []
        while self.take("join"):
            source = self._source()
            self.expect("on")
            sources.append((*source, self.expression()))
        where = self.expression() if self.take("where") else None
        order = (self.list_of(lambda: (self.expression(), self.take("desc")))
                 if self.take("order by") else [])
        return Select(top, items, sources, where, order)
