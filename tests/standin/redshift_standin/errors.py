"""SQL errors, and Redshift's wording for those that the backend raises."""

from __future__ import annotations

import re


class SqlError(Exception):
    def __init__(self, code: str, message: str, detail: str | None = None, hint: str | None = None,
                 fields: dict | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.detail, self.hint = code, message, detail, hint
        self.fields = fields or {}


class Disconnect(Exception):
    """The client's connection must end now."""


def syntax(near: str | None = None) -> SqlError:
    where = f'at or near "{near}"' if near else "at end of input"
    return SqlError("42601", f"syntax error {where}")


def unsupported(message: str) -> SqlError:
    return SqlError("0A000", message)


def not_modelled(what: str) -> SqlError:
    return SqlError("0A000", f"the stand-in does not model {what}")


def leader_only(what: str) -> SqlError:
    return SqlError("0A000", "Specified types or functions (one per INFO message) not supported "
                    "on Redshift tables.", f"{what} is not supported.")


def isolation_violation() -> SqlError:
    return SqlError("XX000", "1023", "Serializable isolation violation on table - 100000, "
                    "transactions forming the cycle are: 1001, 1002")


_CHECKS = {
    "length": ("22001", "Value too long for character type"),
    "ascii": ("XX000", "Only ASCII characters are allowed in fixed length strings"),
    "range": ("22003", "Numeric data overflow"),
    "finite": ("22008", "date/time value out of range"),
}
# These casts have two equal overloads, so that they fail in planning even with no rows.
_REFUSED_CAST = re.compile(r"function standin\.as_(\w+)\((.*)\) is not unique")


def from_backend(fields: dict) -> SqlError:
    code, message = fields.get("C", "XX000"), fields.get("M", "")
    if code == "40001":
        return isolation_violation()
    if code == "21000" and "MERGE" in message:
        return SqlError("XX000", "Found multiple matches to update the same tuple.")
    if code == "23514":
        kind, _, column = fields.get("n", "").partition(" ")
        if kind == "result":
            return SqlError("XX000", "The resulting string exceeds the limit of 65535 bytes")
        if kind in _CHECKS:
            return SqlError(*_CHECKS[kind], f"Column {column}.", fields=fields)
    if code == "23502":
        return SqlError("XX000", f"Cannot insert a NULL value into column {fields.get('c')}",
                        fields=fields)
    if code == "428C9":
        return unsupported("cannot set an identity column to a value")
    if cast := _REFUSED_CAST.match(message):
        target = "character varying" if cast[1] == "text" else cast[1]
        return SqlError("42846", f"cannot cast type {cast[2]} to {target}")
    return SqlError(code, message.replace("standin.", ""), fields.get("D"), fields.get("H"), fields)
