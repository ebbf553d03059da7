"""Redshift's configuration parameters. Every other name is unknown."""

import re
import shlex

from .backend import Backend, literal
from .errors import SqlError

_DEFAULTS = {
    "analyze_threshold_percent": "10", "application_name": "", "client_encoding": "UNICODE",
    "datestyle": "ISO, MDY", "describe_field_name_in_uppercase": "off",
    "downcase_delimited_identifier": "on", "enable_case_sensitive_identifier": "off",
    "enable_case_sensitive_super_attribute": "off", "enable_numeric_rounding": "off",
    "enable_result_cache_for_session": "on", "error_on_nondeterministic_update": "off",
    "extra_float_digits": "0", "json_serialization_enable": "off",
    "json_serialization_parse_nested_strings": "off", "navigate_super_null_on_error": "on",
    "cast_super_null_on_error": "on", "parse_super_null_on_error": "off",
    "query_group": "default", "search_path": "$user, public", "statement_timeout": "0",
    "timezone": "UTC", "wlm_query_slot_count": "1",
}
_FIXED = {"server_version": "8.0.2", "server_encoding": "UNICODE", "integer_datetimes": "on",
          "transaction_isolation": "serializable", "max_identifier_length": "127"}
_FORWARDED = ("application_name", "datestyle", "extra_float_digits", "search_path",
              "statement_timeout", "timezone")
_SWITCH = {"on": "on", "true": "on", "1": "on", "off": "off", "false": "off", "0": "off"}


def _unknown(name: str) -> SqlError:
    return SqlError("42704", f'unrecognized configuration parameter "{name}"')


def _checked(name: str, value: str) -> str:
    if _DEFAULTS[name] in ("on", "off"):
        if value.lower() not in _SWITCH:
            raise SqlError("22023", f'parameter "{name}" requires a Boolean value')
        return _SWITCH[value.lower()]
    if _DEFAULTS[name].isdigit() and not re.fullmatch(r"-?\d+", value):
        raise SqlError("22023", f'parameter "{name}" requires an integer value')
    if name == "extra_float_digits" and not -15 <= int(value) <= 2:
        raise SqlError("22023", f'{value} is outside the valid range for parameter "{name}" '
                       "(-15 .. 2)")
    return value.upper() if name == "client_encoding" else value


class Settings:
    def __init__(self, backend: Backend, parameter_group: dict) -> None:
        self.defaults = {name: parameter_group.get(name, own) for name, own in _DEFAULTS.items()}
        self.backend, self.values, self.local = backend, dict(self.defaults), {}

    @property
    def case_sensitive(self) -> bool:
        return self.show("enable_case_sensitive_identifier") == "on"

    def start(self, parameters: dict) -> None:
        for word in shlex.split(parameters.pop("options", "")):
            name, is_setting, value = word.removeprefix("-c").removeprefix("--").partition("=")
            if is_setting:
                parameters[name] = value
        for name, value in {"search_path": None, "extra_float_digits": None, **parameters}.items():
            self.set(name.lower(), value)

    def set(self, name: str, value: str | None, local: bool = False) -> None:
        """A value of None restores the default."""
        if name not in _DEFAULTS:
            raise _unknown(name)
        value = _checked(name, self.defaults[name] if value is None else value)
        if name in _FORWARDED:
            # Ahead of pg_catalog, the stand-in's operators, functions and views take its place.
            sent = f"{value}, standin, pg_catalog" if name == "search_path" else literal(value)
            sent = re.sub(r'(?<!")\$user', '"$user"', sent)
            self.backend.run(f"SET {'LOCAL' if local else ''} {name} = {sent}")
        (self.local if local else self.values)[name] = value

    def reset_all(self) -> None:
        for name in _DEFAULTS.keys() - {"client_encoding"}:
            self.set(name, None)

    def drop_local(self) -> None:
        self.local.clear()

    def show(self, name: str) -> str:
        for values in (self.local, self.values, _FIXED):
            if name in values:
                return values[name]
        raise _unknown(name)

    def reported(self) -> dict:
        shown = ("server_version", "server_encoding", "client_encoding", "integer_datetimes",
                 "application_name", "DateStyle", "TimeZone")
        return {"padb_version": "1.0.436211", **{name: self.show(name.lower()) for name in shown}}
