"""The option lists of COPY and UNLOAD."""

import re
from typing import Any

from .errors import SqlError, unsupported
from .lexer import Reader

AUTHORIZATION = dict.fromkeys(("credentials", "access_key_id", "secret_access_key",
                               "session_token", "region", "kms_key_id"), "string")
CODECS = ("gzip", "bzip2", "zstd", "lzop")
_ROLE = r"arn:aws[\w-]*:iam::\d{12}:role/[\w+=.@/-]+"


def _value(reader: Reader, kind: str) -> Any:
    if kind == "flag":
        return True
    if kind == "switch":
        return reader.choose("on", "true", "off", "false", "preset") not in ("off", "false")
    reader.accept("as")
    if kind == "optional string":
        return reader.take("string") if reader.token().kind == "string" else True
    if kind == "size":
        size = float(reader.take("number"))
        return int(size * (1 << 30 if reader.choose("mb", "gb") == "gb" else 1 << 20))
    return int(reader.take(kind)) if kind == "number" else reader.take(kind)


def read(reader: Reader, kinds: dict) -> dict:
    """`kinds` says what follows each option's name."""
    found = {}
    while reader.more():
        if reader.accept("format"):
            reader.accept("as")
        reader.accept("with")
        name = reader.peek()
        if name != "iam_role" and name not in kinds:
            raise reader.error()
        if name in found:
            raise SqlError("42601", "conflicting or redundant options")
        reader.next()
        found[name] = (_role(reader) if name == "iam_role" else _value(reader, kinds[name]))
    refuse_together(found, {codec: CODECS[at + 1:] for at, codec in enumerate(CODECS)})
    return found


def _role(reader: Reader) -> str:
    if reader.accept("default"):
        return "default"
    role = reader.take("string")
    if role != "SESSION" and not re.fullmatch(f"{_ROLE}(,{_ROLE})*", role):
        raise SqlError("XX000", f"Invalid IAM role ARN: {role}")
    return role


def refuse_together(found: dict, exclusions: dict) -> None:
    for name, others in exclusions.items():
        for other in others:
            if name in found and other in found:
                raise unsupported(f"{other.upper()} is not supported with {name.upper()}")


def delimiter(found: dict) -> bytes:
    value = found.get("delimiter", "," if "csv" in found else "|").encode()
    if len(value) != 1:
        raise unsupported("delimiter must be a single character")
    return value


def keys(found: dict) -> tuple | None:
    """The statement's own S3 keys, or None when it names a role."""
    if sum(name in found for name in ("iam_role", "credentials", "access_key_id")) != 1:
        raise SqlError("XX000", "Invalid credentials. Give exactly one of IAM_ROLE, CREDENTIALS, "
                       "and ACCESS_KEY_ID with SECRET_ACCESS_KEY.")
    given = dict(part.partition("=")[::2] for part in found.get("credentials", "").split(";"))
    if "iam_role" in found or "aws_iam_role" in given:
        return None
    key = found.get("access_key_id") or given.get("aws_access_key_id")
    secret = found.get("secret_access_key") or given.get("aws_secret_access_key")
    if not key or not secret:
        raise SqlError("XX000", "Invalid credentials. The access key or its secret is missing.")
    return key, secret, found.get("session_token") or given.get("token")
