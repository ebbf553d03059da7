"""Identifiers: folding, the 127-byte limit, and aliases for names too long for the backend."""

from __future__ import annotations

import hashlib
import re
import string
from typing import TYPE_CHECKING

from .backend import Backend, literal

if TYPE_CHECKING:
    from .lexer import Token

RESERVED = frozenset("""aes128 aes256 allowoverwrite az64 backup blanksasnull bytedict bzip2
    credentials deflate defrag delta delta32k disable emptyasnull enable encode encrypt encryption
    explicit globaldict256 globaldict64k gzip identity ignore language lun luns lzo lzop minus
    mostly16 mostly32 mostly8 new off offline old open parallel partition percent permissions
    pivot raw readratio recover rejectlog resort respect restore snapshot sysdate system tag tdes
    text255 text32k timestamp top truncatecolumns unnest unpivot wallet without""".split())
SYSTEM_COLUMNS = frozenset("oid tableoid xmin cmin xmax cmax ctid insertxid deletexid".split())

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_ALIAS = re.compile(r"~[0-9a-f]{16}$")
_long_names = {}


def fold(name: str) -> str:
    return name.translate(_LOWER)


def cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore")


def stored(name: str) -> str:
    """The name under which the backend knows `name`."""
    name = cut(name, 127)
    if len(name.encode()) < 64:
        return name
    alias = f"{cut(name, 40)}~{hashlib.md5(name.encode()).hexdigest()[:16]}"
    _long_names[alias] = name
    return alias


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def restore(backend: Backend, name: str) -> str:
    if not _ALIAS.search(name):
        return name
    return _long_names.get(name) or backend.value(f"SELECT standin.long_name({literal(name)})")


def record(backend: Backend, tokens: list[Token]) -> None:
    """Keeps the long names of a DDL statement, for the catalog."""
    for token in tokens:
        if token.items is not None:
            record(backend, token.items)
        elif token.is_name and token.value in _long_names:
            backend.run(f"INSERT INTO standin.long_names VALUES ({literal(token.value)}, "
                        f"{literal(_long_names[token.value])})")
