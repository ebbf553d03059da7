"""Redshift's lexical rules. A statement becomes a tree of tokens, nested by brackets."""

from __future__ import annotations

import re

from . import names
from .backend import literal
from .errors import SqlError, syntax

_TOKEN = re.compile(r"""
    (?P<space>\s+|--[^\n]*|/\*.*?\*/)
  | (?P<string>'(?:[^'\\]++|\\.|'')*+')
  | (?P<quoted>"(?:[^"]++|"")++")
  | (?P<dollar>\$(?P<tag>(?:[A-Za-z_]\w*)?)\$.*?\$(?P=tag)\$)
  | (?P<parameter>\$\d+)
  | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
  | (?P<word>\#?[A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]*)
  | (?P<symbol>::|<=|>=|<>|!=|\|\||!?~~?\*?|<<|>>|.)
""", re.X | re.S | re.A)
_ESCAPE = re.compile(rb"''|\\([0-7]{1,3}|.)", re.S)
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t"}


class Token:
    """`sql` is the backend's spelling, and `key` is set for bare words and symbols."""

    __slots__ = ("kind", "sql", "value", "key", "items")

    def __init__(self, kind: str, sql: str, value: str | None = None, key: str | None = None,
                 items: list | None = None) -> None:
        self.kind, self.sql, self.value, self.key, self.items = kind, sql, value, key, items

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")

    @property
    def is_constant(self) -> bool:
        return self.kind in ("string", "number", "parameter") or self.key == "null"


END = Token("end", "")


def split(text: str) -> list[str]:
    """The statements of a query string."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise SqlError("22021", 'invalid byte sequence for encoding "UNICODE"') from None
    if size > 16 << 20:
        raise SqlError("54000", f"Statement is too large. Statement Size: {size} bytes. "
                       "Maximum Allowed: 16777216 bytes")
    statements, start, empty = [], 0, True
    for match in _TOKEN.finditer(text + "\n;"):
        if match[0] == ";":
            if not empty:
                statements.append(text[start:match.start()].strip())
            start, empty = match.end(), True
        elif match.lastgroup != "space":
            empty = False
    return statements


def _unescape(match: re.Match) -> bytes:
    if match[1] is None:
        return b"'"
    if match[1][0] in b"01234567":
        return bytes([int(match[1], 8) & 255])
    return _CONTROLS.get(match[1], match[1])


def _token(match: re.Match, case_sensitive: bool) -> Token:
    kind, text = match.lastgroup, match[0]
    if kind == "string":
        value = _ESCAPE.sub(_unescape, text[1:-1].encode()).decode(errors="surrogateescape")
        value = value.partition("\0")[0]
        return Token(kind, literal(value), value)
    if kind == "dollar":
        value = text[len(match["tag"]) + 2:-len(match["tag"]) - 2]
        return Token("string", literal(value), value)
    if kind == "quoted":
        name = text[1:-1].replace('""', '"')
        name = names.stored(name if case_sensitive else names.fold(name))
        return Token(kind, names.quote(name), name)
    if kind == "word":
        name = names.stored(names.fold(text))
        return Token(kind, names.quote(name) if "~" in name or "#" in name else name, name, name)
    if text in "'\"":
        raise SqlError("42601", "unterminated quoted string or identifier")
    return Token(kind, text, text, text if kind == "symbol" else None)


def parse(text: str, case_sensitive: bool) -> list[Token]:
    stack = [Token("group", "", items=[])]
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "space":
            continue
        token, items = _token(match, case_sensitive), stack[-1].items
        if token.kind == "string" and items and items[-1].key == "e":
            raise SqlError("42704", 'type "e" does not exist')
        if token.key in ("(", "["):
            stack.append(Token("group", token.key, key=token.key, items=[]))
            items.append(stack[-1])
        elif token.key in (")", "]"):
            if stack.pop().key != {")": "(", "]": "["}[token.key]:
                raise syntax(token.key)
        else:
            items.append(token)
    if len(stack) > 1:
        raise syntax()
    return stack[0].items


def render(tokens: list[Token]) -> str:
    return " ".join(token.sql if token.items is None else f"({render(token.items)})"
                    for token in tokens)


def split_list(tokens: list[Token]) -> list[list[Token]]:
    parts = [[]]
    for token in tokens:
        if token.key == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def qualified(parts: list[str]) -> str:
    return ".".join(names.quote(part) for part in parts[-2:])


class Reader:
    """A position in one level of the tree."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.at = tokens, 0

    def token(self, ahead: int = 0) -> Token:
        at = self.at + ahead
        return self.tokens[at] if 0 <= at < len(self.tokens) else END

    def peek(self, ahead: int = 0) -> str | None:
        return self.token(ahead).key

    def more(self) -> bool:
        return self.at < len(self.tokens)

    def error(self) -> SqlError:
        return syntax(self.token().sql)

    def next(self) -> Token:
        if not self.more():
            raise self.error()
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, *keys: str) -> bool:
        found = all(self.peek(ahead) == key for ahead, key in enumerate(keys))
        self.at += len(keys) if found else 0
        return found

    def choose(self, *keys: str) -> str | None:
        return self.next().key if self.peek() in keys else None

    def expect(self, *keys: str) -> None:
        for key in keys:
            if not self.accept(key):
                raise self.error()

    def take(self, kind: str) -> list[Token] | str:
        if self.token().kind != kind:
            raise self.error()
        token = self.next()
        return token.value if token.items is None else token.items

    def name(self) -> str:
        if not self.token().is_name or self.peek() in names.RESERVED:
            raise self.error()
        return self.next().value

    def path(self) -> list[str]:
        parts = [self.name()]
        while self.accept("."):
            parts.append(self.name())
        if parts[:-1] == ["pg_temp"]:
            raise SqlError("3F000", 'schema "pg_temp" does not exist')
        return parts

    def name_list(self) -> list[str]:
        found = []
        for part in split_list(self.take("group")):
            reader = Reader(part)
            found.append(reader.name())
            reader.finish()
        return found

    def until(self, *keys: str) -> list[Token]:
        start = self.at
        while self.more() and self.peek() not in keys:
            self.at += 1
        return self.tokens[start:self.at]

    def rest(self) -> list[Token]:
        return self.until()

    def finish(self) -> None:
        if self.more():
            raise self.error()
