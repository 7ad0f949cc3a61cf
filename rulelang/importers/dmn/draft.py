"""The rule file as it grows: its variables, its rules, and the notes on what differs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from rulelang.errors import Source, Span
from rulelang.importers.dmn.model import Element
from rulelang.importers.dmn.values import (
    BOOL,
    TEXT,
    Items,
    Refusal,
    Scalar,
    Untyped,
    Value,
    literal,
    names_in,
    refuse_recased,
)
from rulelang.importers.messages import Notes
from rulelang.syntax import tree
from rulelang.syntax.printer import print_expression
from rulelang.syntax.tree import Expression
from rulelang.syntax.words import HEDGES, is_plain
from rulelang.values.spelling import fold

_OPTIONS = ("p", "evidence", "weight", "priority", "ref", *HEDGES)
_STATEMENTS = r"(?i)\.(use|test|rule|type|input|var|output|let|prior|rate)\b"


@dataclass
class Facts:
    """What a later part of the model shows about an earlier one. It outlasts a draft."""

    kinds: dict[Untyped, str] = field(default_factory=dict)
    """Of the inputs that the model gives no type."""
    inputs: set[str] = field(default_factory=set)
    """The inputs whose names something else would take."""
    optional: set[str] = field(default_factory=set)
    """The inputs that the model tests for null."""
    listed: dict[str, dict[str, None]] = field(default_factory=dict)
    """The texts that tables allow for an input."""
    restricted: set[str] = field(default_factory=set)
    """The results that must pass through a test of their allowed values."""


@dataclass
class Variable:
    name: str
    domain: str
    origin: Element
    role: str = "var"
    formula: Expression | None = None
    reads: set[str] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)
    question: str = ""
    note: str = ""


class Row(NamedTuple):
    tests: Sequence[Expression]
    value: Value
    remark: str = ""
    priority: int = 0


@dataclass
class Rules:
    """Rows that conclude some variables. With a label they are written as a table."""

    rows: Sequence[Row]
    policy: str
    """`first`, `any`, or a value of `collect=`."""
    subjects: Sequence[Scalar] = ()
    label: str = ""
    remarks: Sequence[str] = ()
    conclusions: dict[str, Sequence[Expression | None]] = field(default_factory=dict)


def reference(name: str) -> tree.Name:
    """A name, in backticks wherever it could be read as something else."""
    is_bare = all(map(is_plain, name.split("."))) and not re.search(_STATEMENTS, name)
    span = Span(Source("", name), 0, len(name))
    return tree.Name(name, not is_bare or name.lower() in _OPTIONS, span=span)


def listed(values: Iterable[str | float]) -> str:
    return "{" + ", ".join(print_expression(literal(each).node) for each in values) + "}"


class Draft:
    def __init__(self, facts: Facts, origin: Element) -> None:
        self.facts = facts
        self.variables: dict[str, Variable] = {}
        self.rules: list[Rules] = []
        self.notes = Notes()
        self.reserved = set(facts.inputs)
        self.origin = origin
        """What is being converted."""
        self.within = ""
        """The input list whose items are being gone through."""
        self._spellings: dict[str, dict[str, str]] = {}

    def note(self, message: str) -> None:
        self.notes.add(self.origin.span, message)

    @contextmanager
    def inside(self, name: str) -> Iterator[None]:
        """Meanwhile, each new variable is a field of this list; or with no name, of none."""
        outer, self.within = self.within, name
        try:
            yield
        finally:
            self.within = outer

    def reserve(self, name: str = "") -> str:
        """A name that nothing else has, as near to this one as can be."""
        name = name or f"step of {self.origin.name}"
        later = (f"{name} {number}" for number in count(2))
        near = (name, f"{name} of {self.origin.name}") if self.origin.name not in name else (name,)
        free = next(n for each in (near, later) for n in each if n not in self.reserved)
        self.reserved.add(free)
        return free

    def declare(self, name: str, domain: str, reads: Iterable[Expression] = ()) -> tree.Name:
        if self.within:
            name = self.reserve(f"{self.within}.{name.removeprefix(f'{self.within}.') or 'step'}")
        elif not name or name in self.variables:
            name = self.reserve(name)
        self.reserved.add(name)
        read = names_in(*reads) | {self.within} - {"", name}
        self.variables[name] = Variable(name, domain, self.origin, reads=read)
        return reference(name)

    def define(self, name: str, value: Scalar) -> Scalar:
        """A variable that is computed as the value."""
        refuse_recased(value)
        domain = listed(value.values) if value.kind == TEXT and value.values else domain_of(value)
        node = self.declare(name, domain, [value.node])
        self.variables[node.text].formula = value.node
        self.meet(node, value.node)
        known = value.known
        if not isinstance(known, tree.Literal | tree.Name):
            known = self.define(f"{node.text} has a value", Scalar(BOOL, known)).node
        return Scalar(value.kind, node, known, value.values, value.bounds)

    def named(self, name: str, value: Value, like: str = "") -> Value:
        """The value, with a variable for each formula in it, so that none is written twice.

        With no name, the variable gets a free one that is `like` the other.
        """
        if isinstance(value, dict):
            return {
                key: self.named(name and f"{name}.{key}", each, key) for key, each in value.items()
            }
        if isinstance(value, Items) and not isinstance(value.known, tree.Literal | tree.Name):
            known = self.define(f"{name or like} has a value", Scalar(BOOL, value.known))
            return value._replace(known=known.node)
        if not isinstance(value, Scalar) or value.recased or value.values == ():
            return value
        is_short = isinstance(value.node, tree.Name | tree.Literal)
        return value if is_short else self.define(name or self.reserve(like), value)

    def meet(self, variable: Expression, other: Expression) -> None:
        """Record that two texts are compared or copied. Their spellings must differ beyond case."""
        if not isinstance(variable, tree.Name):
            return
        own, theirs = self._spellings.setdefault(variable.text, {}), {}
        if isinstance(other, tree.Literal) and isinstance(other.value, str):
            theirs = {fold(other.value): other.value}
        elif isinstance(other, tree.Name):
            theirs = self._spellings.setdefault(other.text, own)
        for folded, text in theirs.items():
            if own.setdefault(folded, text) != text:
                pair = f'"{own[folded]}" from "{text}"'
                raise Refusal(f"it tells {pair}, but in rules letter case and spacing do not count")
        if isinstance(other, tree.Name) and theirs is not own:
            self._spellings |= {k: own for k, each in self._spellings.items() if each is theirs}

    def needed(self, names: Iterable[str]) -> set[str]:
        """These variables and all that they read."""
        found, waiting = set[str](), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self.variables[name].reads
        return found


def domain_of(value: Scalar) -> str:
    return value.kind if value.kind in (TEXT, BOOL, "date") else "number"
