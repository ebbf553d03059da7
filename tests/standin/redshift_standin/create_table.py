"""CREATE TABLE, with columns, LIKE or AS. Keys are recorded and never enforced."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import datatypes, dml, lexer, names, tables
from .backend import Result, literal
from .errors import SqlError, unsupported
from .lexer import Reader, Token
from .query import Query
from .tables import Column

if TYPE_CHECKING:
    from .session import Session

_ATTRIBUTES = ("not", "null", "encode", "distkey", "sortkey", "primary", "unique", "references",
               "collate", "identity", "generated", "constraint", "check", "default")
_FIXED_WIDTHS = {"int2": 2, "int4": 4, "float4": 4, "date": 4, "bool": 1}


def read_encoding(reader: Reader) -> str:
    encoding = reader.choose(*tables.ENCODINGS)
    if not encoding:
        raise reader.error()
    return encoding


def _reference(reader: Reader) -> str:
    text = f" REFERENCES {'.'.join(reader.path())}"
    return text + (f"({', '.join(reader.name_list())})" if reader.peek() == "(" else "")


def read_key(reader: Reader) -> tuple:
    """A table constraint, as the arguments of `tables.save_key`."""
    name = reader.name() if reader.accept("constraint") else None
    if reader.accept("unique"):
        return "u", reader.name_list(), name
    if reader.accept("primary", "key"):
        return "p", reader.name_list(), name
    reader.expect("foreign", "key")
    key_columns = reader.name_list()
    reader.expect("references")
    return "f", key_columns, name, _reference(reader)


def _identity(reader: Reader, column: Column, by_default: bool) -> None:
    seed, step = 1, 1
    if reader.peek() == "(":
        seed, step = (int("".join(token.sql for token in part))
                      for part in lexer.split_list(reader.take("group")))
    if column.type.base not in ("int4", "int8"):
        raise unsupported("identity columns must be of type INT or BIGINT")
    function = "default_identity" if by_default else '"identity"'
    column.identity = f"{function}(%s, %s, '{seed},{step}'::text)"
    column.generated = (f"GENERATED {'BY DEFAULT' if by_default else 'ALWAYS'} AS IDENTITY "
                        f"({'MINVALUE' if step > 0 else 'MAXVALUE'} {seed} INCREMENT {step})")


def read_column(session: Session, reader: Reader, keys: list[tuple]) -> Column:
    column = Column(reader.name(), datatypes.read(reader),
                    collation=datatypes.collation(session.parameters["collation"]))
    while reader.more():
        if reader.accept("not", "null"):
            column.not_null = True
        elif reader.accept("default"):
            column.default = Query(session, [reader.next()] + reader.until(*_ATTRIBUTES)).sql
        elif reader.accept("encode"):
            column.encoding = read_encoding(reader)
        elif reader.accept("distkey"):
            column.distkey = True
        elif reader.accept("sortkey"):
            column.sortkey = 1
        elif reader.accept("identity"):
            _identity(reader, column, by_default=False)
        elif reader.accept("generated", "by", "default", "as", "identity"):
            _identity(reader, column, by_default=True)
        elif reader.accept("collate"):
            column.collation = datatypes.collation(reader.take("word"))
        elif reader.accept("primary", "key"):
            keys.append(("p", [column.name]))
        elif reader.accept("unique"):
            keys.append(("u", [column.name]))
        elif reader.accept("references"):
            keys.append(("f", [column.name], None, _reference(reader)))
        elif reader.accept("constraint"):
            reader.name()
        else:
            reader.expect("null")
    return column


class _Definition:
    def __init__(self, session: Session) -> None:
        self.session, self.columns, self.keys = session, [], []
        self.style = self.inherited_style = self.distkey = None
        self.sortkey, self.interleaved = [], False

    def read_element(self, reader: Reader) -> None:
        if reader.accept("like"):
            self._like(lexer.qualified(reader.path()), reader)
        elif reader.peek() in ("constraint", "unique", "primary", "foreign", "check"):
            self.keys.append(read_key(reader))
        else:
            self.columns.append(read_column(self.session, reader, self.keys))
        reader.finish()

    def _like(self, parent: str, reader: Reader) -> None:
        defaults = reader.accept("including", "defaults")
        reader.accept("excluding", "defaults")
        for column in tables.columns(self.session.backend, parent):
            column.identity, column.default = None, column.default if defaults else None
            self.columns.append(column)
        self.inherited_style = self.session.backend.value(
            f"SELECT style FROM standin.styles WHERE relid = {literal(parent)}::regclass")

    def read_attributes(self, reader: Reader) -> None:
        while reader.more() and reader.peek() != "as":
            if reader.accept("diststyle"):
                self.style = reader.choose(*tables.DISTSTYLES) or reader.expect("key")
            elif reader.accept("distkey"):
                self.distkey, *others = reader.name_list()
                if others:
                    raise SqlError("42601", 'syntax error at or near ","')
            elif reader.accept("backup"):
                reader.choose("yes") or reader.expect("no")
            elif not (reader.accept("encode", "auto") or reader.accept("sortkey", "auto")):
                self.interleaved = reader.choose("compound", "interleaved") == "interleaved"
                reader.expect("sortkey")
                self.sortkey = reader.name_list()

    def settle(self) -> int:
        """Applies the table's attributes to its columns, and gives its distribution style."""
        if self.distkey:
            tables.find(self.columns, self.distkey).distkey = True
        for order, name in enumerate(self.sortkey, 1):
            sign = -1 if self.interleaved and order % 2 else 1
            tables.find(self.columns, name).sortkey = order * sign
        for kind, key_columns, *_ in self.keys:
            for name in key_columns:
                tables.find(self.columns, name).not_null |= kind == "p"
        self._check()
        keyed = sum(column.distkey for column in self.columns)
        if keyed > 1 or self.style and (self.style == "key") != bool(keyed):
            raise SqlError("42P16", "DISTSTYLE KEY needs one DISTKEY, and other styles none")
        if not self.style and not keyed and self.inherited_style:
            return int(self.inherited_style)
        return tables.DISTSTYLES[self.style or ("key" if keyed else "auto")]

    def _check(self) -> None:
        for column in self.columns:
            column.check()
        if sum(column.sortkey == 1 for column in self.columns) > 1:
            raise SqlError("42P16", "multiple SORTKEY columns are not allowed")
        width = sum(column.type.size if column.type.base == "char" else
                    _FIXED_WIDTHS.get(column.type.base, 8) for column in self.columns
                    if column.type.base not in ("varchar", *datatypes.OWN))
        if width > 65535:
            raise SqlError("54000", "The combined length of fixed-width columns exceeds 65535")

    def records(self, table: str) -> list[str]:
        style = self.settle()
        return [tables.save_columns(table, self.columns), tables.save_style(table, style),
                *(tables.save_key(table, *key) for key in self.keys)]


def run(session: Session, reader: Reader) -> Result:
    """`reader` stands after CREATE."""
    reader.accept("local")
    temporary = bool(reader.choose("temp", "temporary"))
    reader.expect("table")
    if_absent = reader.accept("if", "not", "exists")
    path = reader.path()
    temporary = temporary or path[-1].startswith("#")
    session.has_temporary_tables |= temporary
    if temporary and len(path) > 1:
        raise SqlError("42P16", "temporary tables may not specify a schema name")
    table = lexer.qualified(["pg_temp"] + path if temporary else path)
    elements = reader.take("group") if reader.peek() == "(" else None
    definition, backend = _Definition(session), session.backend
    definition.read_attributes(reader)
    with session.transaction.atomic():
        if len(path) == 1 and not temporary:
            table = lexer.qualified([backend.value("SELECT current_schema()")] + path)
        names.record(backend, reader.tokens)
        if reader.peek() == "as" and not if_absent:
            return _create_as(session, reader, table, elements, definition)
        reader.finish()
        for element in lexer.split_list(elements or []):
            definition.read_element(Reader(element))
        records = definition.records(table)
        if if_absent and backend.value(f"SELECT to_regclass({literal(table)})"):
            session.notices.append(f'Relation "{path[-1]}" already exists and will be skipped')
        else:
            listed = ", ".join(column.definition() for column in definition.columns)
            backend.run("; ".join([f"CREATE TABLE {table} ({listed})", *records]))
    return Result("CREATE TABLE")


def _create_as(session: Session, reader: Reader, table: str, elements: list[Token] | None,
               definition: _Definition) -> Result:
    reader.expect("as")
    tokens, backend = reader.rest(), session.backend
    if [token.key for token in tokens[-2:]] in (["no", "data"], ["with", "data"]):
        raise SqlError("42601", 'syntax error at or near "WITH"')
    query = Query(session, tokens)
    query.require_compute_nodes()
    dml.enter(session, query.tables)
    listed = f"({lexer.render(elements)})" if elements else ""
    backend.run(f"CREATE TABLE {table} {listed} AS {query.sql}")
    definition.columns, changes = tables.columns(backend, table), []
    for column in definition.columns:
        if column.type == datatypes.Type("varchar"):
            column.type = datatypes.Type("varchar", 65535)
            changes.append(f'ALTER {column.quoted} TYPE {column.type.sql} COLLATE "C"')
        changes += [f"ADD {constraint}" for constraint in column.constraints()]
    altering = [f"ALTER TABLE {table} {', '.join(changes)}"] if changes else []
    backend.run("; ".join(altering + definition.records(table)))
    return Result("SELECT")
