"""Compiles expressions to functions of a row, and runs SELECT."""

import collections
import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, Protocol

from .errors import SqlError, unsupported
from .parser import Node, Select
from .values import INT, TEXTS, Type, convert, sort_key

TRUTH = Type("truth")
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le,
               ">": operator.gt, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "%": operator.mod,
              "/": lambda a, b: int(a / b) if isinstance(a, int) and isinstance(b, int) else a / b}
Function = Callable[[tuple], Any]


@dataclasses.dataclass
class Relation:
    columns: list[tuple[str, Type]]
    rows: list[tuple]


class World(Protocol):
    def relation(self, name: list[str]) -> Relation: ...

    def function(self, name: str) -> tuple[Type, Callable]: ...


class Scope:
    """The columns that an expression can see and, once they are filtered, the rows."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.columns: list[tuple[str, str, Type]] = []
        self.rows: list[tuple] = [()]
        self.aggregated = False

    def add(self, alias: str, columns: list[tuple[str, Type]]) -> "Scope":
        self.columns += [(alias, name, kind) for name, kind in columns]
        return self

    def value(self, node: Node) -> tuple[Type, Function]:
        kind, function = self._compile(node)
        if kind == TRUTH:
            raise SqlError(102, "Incorrect syntax: a condition is not a value.")
        return kind, function

    def condition(self, node: Node | None) -> Function:
        kind, function = self._compile(node) if node else (TRUTH, lambda row: True)
        if kind != TRUTH:
            raise SqlError(4145, "An expression of non-boolean type specified in a context where a"
                                 " condition is expected.")
        return function

    def _compile(self, node: Node) -> tuple[Type, Function]:
        return getattr(self, "_" + node[0].replace(" ", "_"))(*node[1:])

    def _value(self, value: Any, kind: Type) -> tuple[Type, Function]:
        return kind, lambda row: value

    def _column(self, name: list[str]) -> tuple[Type, Function]:
        wanted = [part.lower() for part in name]
        places = [place for place, (alias, column, _) in enumerate(self.columns)
                  if [alias.lower(), column.lower()][-len(name):] == wanted]
        if len(places) != 1:
            raise SqlError(207, f"Invalid column name '{name[-1]}'.")
        return self.columns[places[0]][2], operator.itemgetter(places[0])

    def _cast(self, node: Node, kind: Type) -> tuple[Type, Function]:
        inner = self.value(node)[1]
        return kind, lambda row: convert(inner(row), kind)

    def _negate(self, node: Node) -> tuple[Type, Function]:
        kind, inner = self.value(node)
        return kind, lambda row: getattr(value := inner(row), "copy_negate", lambda: -value)()

    def _not(self, node: Node) -> tuple[Type, Function]:
        inner = self.condition(node)
        return TRUTH, lambda row: None if (truth := inner(row)) is None else not truth

    def _is_null(self, node: Node) -> tuple[Type, Function]:
        inner = self.value(node)[1]
        return TRUTH, lambda row: inner(row) is None

    def _in(self, node: Node, choices: list[Node]) -> tuple[Type, Function]:
        tests = [("binary", "=", node, choice) for choice in choices]
        return self._compile(functools.reduce(lambda a, b: ("binary", "or", a, b), tests))

    def _logic(self, decisive: bool, nodes: tuple[Node, Node]) -> tuple[Type, Function]:
        sides = [self.condition(node) for node in nodes]

        def decide(row: tuple) -> bool | None:
            truths = [side(row) for side in sides]
            return decisive if decisive in truths else None if None in truths else not decisive
        return TRUTH, decide

    def _binary(self, sign: str, *nodes: Node) -> tuple[Type, Function]:
        if sign in ("and", "or"):
            return self._logic(sign == "or", nodes)
        (kind, left), (other, right) = map(self.value, nodes)
        if other.name in TEXTS and kind.name not in TEXTS:
            right = self._cast(nodes[1], kind)[1]

        def apply(row: tuple) -> Any:
            a, b = left(row), right(row)
            if a is None or b is None:
                return None
            if sign in ARITHMETIC:
                return ARITHMETIC[sign](a, b)
            return COMPARISONS[sign](sort_key(a), sort_key(b))
        return TRUTH if sign in COMPARISONS else other if kind == INT else kind, apply

    def _case(self, branches: list[tuple[Node, Node]], otherwise: Node) -> tuple[Type, Function]:
        choices = [(self.condition(test), self.value(then)[1]) for test, then in branches]
        last = self.value(otherwise)[1]
        return self.value(branches[0][1])[0], lambda row: next(
            (then for test, then in choices if test(row)), last)(row)

    def _count(self, partition: list[Node] | None) -> tuple[Type, Function]:
        self.aggregated |= partition is None
        parts = [self.value(node)[1] for node in partition or []]

        def group(row: tuple) -> tuple:
            return tuple(sort_key(part(row)) for part in parts)
        sizes = functools.cache(lambda: collections.Counter(map(group, self.rows)))
        return INT, lambda row: sizes()[group(row)]

    def _call(self, name: str, nodes: list[Node]) -> tuple[Type, Function]:
        arguments = [self.value(node) for node in nodes]
        if name == "max":
            self.aggregated = True
            kind, inner = arguments[0]
            return kind, lambda row: max(map(inner, self.rows), key=sort_key, default=None)
        if name == "coalesce":
            return arguments[0][0], lambda row: next(
                (value for _, inner in arguments if (value := inner(row)) is not None), None)
        kind, function = self.world.function(name)
        return kind, lambda row: function(*(inner(row) for _, inner in arguments))


def _source(world: World, source: Select | list[str]) -> Relation:
    if not isinstance(source, Select):
        return world.relation(source)
    relation = select(world, source)
    if not all(name for name, _ in relation.columns):
        raise SqlError(8155, "No column name was specified for a column of a derived table.")
    return relation


def select(world: World, query: Select) -> Relation:
    scope = Scope(world)
    for source, alias, on in query.sources:
        relation = _source(world, source)
        joins = scope.add(alias, relation.columns).condition(on)
        scope.rows = list(filter(joins, (a + b for a in scope.rows for b in relation.rows)))
    scope.rows = list(filter(scope.condition(query.where), scope.rows))
    for node, descending in reversed(query.order):
        if node[0] == "value":
            raise unsupported("ORDER BY with a position")
        part = scope.value(node)[1]
        scope.rows.sort(key=lambda row: sort_key(part(row)), reverse=descending)
    items = []
    for node, alias in query.items:
        if node == ("*",):
            items += [(("column", [source, name]), name) for source, name, _ in scope.columns]
        else:
            items.append((node, alias or (node[1][-1] if node[0] == "column" else "")))
    outputs = [scope.value(node) for node, _ in items]
    rows = [()] if scope.aggregated else scope.rows[:query.top]
    return Relation([(name, kind) for (_, name), (kind, _) in zip(items, outputs)],
                    [tuple(function(row) for _, function in outputs) for row in rows])
