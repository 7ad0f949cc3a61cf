"""What the compiler hands to a back end: the graph, its ports, and the side table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

from rulelang.base.decimals import same_number
from rulelang.checker.program import Distribution, Expression, Program, Rule
from rulelang.errors import RulelangError, Span, UnknownNameError, listing, suggestion
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Unit
from rulelang.values import Domain, Value, show
from rulelang.values.text import measure


class Status(StrEnum):
    """A status unit holds a member's position."""

    DECIDED = "decided"
    UNKNOWN = "unknown"
    NO_RULE = "no rule"
    CONFLICT = "conflict"


STATUSES = tuple(Status)


class Truth(NamedTuple):
    """A crisp condition. It is undecided when neither bit is set."""

    true: Unit
    false: Unit

    def negated(self) -> "Truth":
        return Truth(self.false, self.true)


class Degree(NamedTuple):
    """A graded condition. `value` means nothing unless `known`."""

    value: Unit
    known: Unit
    opposite: Unit | None = None
    """The degree of its negation, where it tests a belief and that is not 1 - value."""
    clamped: Unit | None = None
    """Whether the case gave all the probabilistic variables that it tests."""


class Port(NamedTuple):
    """A variable's result. `value` is NaN unless decided; beliefs are all 0 when there are none."""

    value: Unit
    status: Unit
    beliefs: tuple[Unit, ...] = ()


class Fault(NamedTuple):
    """Where `happens`, the variable got a value outside its domain."""

    name: str
    happens: Unit
    value: Unit


class Measure(NamedTuple):
    """A test of a variable's text, or its length. Whoever supplies the text supplies this too."""

    name: str
    function: str
    written: tuple[str, ...]

    @property
    def of(self) -> Callable[[str], float]:
        return measure(self.function, self.written)


Part: TypeAlias = str | tuple[Unit, Domain]
"""Of a joined text: written words, or a value."""


class Evidence(NamedTuple):
    """How far a distribution applies, what it adds to each value's score, and what it rules out."""

    degree: Unit
    scores: Mapping[Value, Unit]
    ruled_out: Mapping[Value, Unit]


class Workings(NamedTuple):
    """The units of the expressions that one variable's rules hold."""

    truths: Mapping[Expression, Truth]
    numbers: Mapping[Expression, Unit]
    degrees: Mapping[Expression, Degree]


@dataclass
class SideTable:
    """From the program's rules and conditions, which carry their spans, to their units."""

    workings: dict[str, Workings] = field(default_factory=dict)
    beaten: dict[Rule, Unit] = field(default_factory=dict)
    """For a crisp rule or an override: whether a rule of higher priority is true."""
    superseded: dict[Rule, Unit] = field(default_factory=dict)
    """Whether a given value or an override leaves the rule with no say."""
    applies: dict[Rule, Unit] = field(default_factory=dict)
    """Whether the rule's condition holds, at least in part."""
    rows: dict[Expression, Unit] = field(default_factory=dict)
    """For a lookup in a sheet, the row that it finds, from 0."""
    strengths: dict[Rule, Unit] = field(default_factory=dict)
    evidence: dict[Distribution, Evidence] = field(default_factory=dict)
    adjustments: dict[str, Mapping[Value, Unit]] = field(default_factory=dict)
    """For each variable, what is added to its values' scores on no one rule's account."""
    ideals: dict[Unit, tuple[Op, Unit, Unit]] = field(default_factory=dict)
    """For a comparison that allows for rounding, the kind and operands of the exact one."""
    bounds: dict[Unit, tuple[Unit, Unit]] = field(default_factory=dict)
    """For a total that is tested, the least and the most that it can still come to."""
    settling: dict[Unit, Callable[[Graph, Callable[[Unit], Unit]], Unit]] = field(
        default_factory=dict
    )
    """For a test of a total: builds, on other units, the bit that says if its bounds settle it."""
    causes: dict[str, dict[str, Unit]] = field(default_factory=dict)
    """For each variable that has been asked about, what can leave it unknown."""

    def vetoes(self, rule: Rule) -> list[Unit]:
        """The bits, any of which keeps a rule that applies from counting."""
        return [self.superseded[rule], *([self.beaten[rule]] if rule in self.beaten else [])]


@dataclass
class Circuit:
    """A bool travels as 0 or 1, a number as itself, and a category as its code in `codes`.

    All categories share the codes, so that they can be compared. A back end gives the values of
    open categories that no rule names the codes that follow.
    """

    program: Program
    network: str = "evidence"
    graph: Graph = field(default_factory=Graph)
    inputs: dict[str, Unit] = field(default_factory=dict)
    measures: dict[Measure, Unit] = field(default_factory=dict)
    parameters: dict[Span, Unit] = field(default_factory=dict)
    codes: dict[str, float] = field(default_factory=dict)
    ports: dict[str, Port] = field(default_factory=dict)
    scales: dict[str, float] = field(default_factory=dict)
    """For each fuzzy number, the size of the numbers that it is blended from."""
    faults: list[Fault] = field(default_factory=list)
    faulty: Unit = field(init=False)
    """Whether any of the faults happens."""
    tests: list[Truth] = field(default_factory=list)
    wordings: dict[tuple[str, str], Unit] = field(default_factory=dict)
    """The leaves that say whether a joined text is the one that a test expects."""
    side: SideTable = field(default_factory=SideTable)
    joins: dict[float, tuple[Part, ...]] = field(default_factory=dict)
    """A joined text travels as a code that stands for these parts."""
    parts: dict[str, tuple[Unit, ...]] = field(default_factory=dict)
    """The further units that `decode` needs for a joined text or a list. A list travels as its
    length. Each part of a `collect=all` list is a member or NaN."""
    items: dict[str, Port] = field(default_factory=dict)
    """For a variable that each item has, an item's result. Its port is that of the whole list."""

    @property
    def leaves(self) -> list[Unit]:
        """All that a case supplies."""
        return [*self.inputs.values(), *self.measures.values()]

    @property
    def supplied(self) -> dict[Any, Unit]:
        """The leaves, each by its input's name or its measure."""
        return dict([*self.inputs.items(), *self.measures.items()])

    @property
    def results(self) -> list[str]:
        """What a run gives by default: the outputs, or if there are none the concluded inputs."""
        variables = self.program.variables.values()
        outputs = [each.name for each in variables if each.role == "output"]
        return outputs or [each.name for each in variables if each.is_input and each.concluded]

    def port(self, name: str) -> Port:
        if name not in self.ports:
            concluded = [each.name for each in self.program.variables.values() if each.concluded]
            hint = suggestion(
                str(name), self.ports, f"they conclude {listing(concluded) or 'nothing'}"
            )
            raise UnknownNameError(f"the rules have no variable '{name}'; {hint}")
        return self.ports[name]

    def has_status(self, name: str, status: Status) -> Unit:
        """The bit that the status unit, a nest of selects among constants, chose this one by.

        For a variable that each item has, it is an item's own.
        """

        def chosen(unit: Unit) -> Unit:
            if unit.kind is not Op.SELECT:
                return unit.equals(float(STATUSES.index(status)))
            condition, then, otherwise = unit.operands
            return (condition & chosen(then)) | (~condition & chosen(otherwise))

        return chosen((self.items.get(name) or self.ports[name]).status)

    def beliefs(self, name: str) -> dict[Value, Unit]:
        beliefs = self.port(name).beliefs
        if not beliefs:
            raise UnknownNameError(f"'{name}' is not probabilistic, so it has no probabilities")
        return dict(zip(self.program.variables[name].domain.values, beliefs, strict=True))

    def is_same(self, name: str, a: object, b: object) -> bool:
        """Whether two values of a variable are the same, allowing numbers their rounding."""
        if isinstance(a, float) and isinstance(b, float):
            return same_number(a, b, self.scales.get(name, 0.0))
        if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            return all(self.is_same(name, *pair) for pair in zip(a, b, strict=True))
        return a == b

    def is_coded(self, name: str) -> bool:
        return self.program.variables[name].domain.is_coded

    def code(self, name: str, value: Value) -> float:
        return self.program.variables[name].domain.encode(value, self.codes.__getitem__)

    def decode(
        self, name: str, number: float, text_of: Callable[[int], str], parts: Mapping[Unit, float]
    ) -> Any:
        """A variable's value, from the floats of its port and of its `parts`; None for NaN."""
        variable = self.program.variables[name]
        domain = variable.domain

        def decoded(domain: Domain, number: float) -> Any:
            if not (domain.is_coded and number in self.joins):
                return domain.decode(number, text_of)
            return "".join(
                each if isinstance(each, str) else each[1].show(decoded(each[1], parts[each[0]]))
                for each in self.joins[number]
            )

        def item(own: str | Mapping[str, str]) -> Any:
            if not isinstance(own, str):
                return {field: item(each) for field, each in own.items()}
            return self.decode(own, parts[self.ports[own].value], text_of, parts)

        if number != number:
            return None
        if name in self.program.wholes:
            return [item(each) for each in self.program.wholes[name][: int(number)]]
        if not variable.is_collected:
            return decoded(domain, number)
        members = {decoded(domain, x) for x in map(parts.__getitem__, self.parts[name]) if x == x}
        listed = [each for each in domain.values if each in members]
        return listed + sorted(members.difference(listed))

    def decoding(
        self, name: str, texts: Iterable[str], codes: Iterable[int] | None = None
    ) -> list[Value] | None:
        """The variable's value for these codes or for all, given their texts; None for a number."""
        domain, listed = self.program.variables[name].domain, list(texts)
        if (count := domain.choices(len(listed))) is None:
            return None
        return [
            domain.decode(x, listed.__getitem__) for x in (range(count) if codes is None else codes)
        ]

    def refuse_unless_plain(
        self, user: str, names: Iterable[str] | None = None, texts: bool = False
    ) -> None:
        """Raise, for a `user` that takes only floats, if the rules or these results need more.

        With `texts`, it can test a text.
        """
        variables = self.program.variables
        lacks = [f"the list '{name}'" for name in self.program.list_names]
        lacks += (f"{x.function}({x.name})" for x in self.measures if not texts)
        lacks += (
            f"'{name}', which is {'a list' if variables[name].is_collected else 'a joined text'}"
            for name in names or ()
            if name in self.parts
        )
        if lacks:
            hint = "" if names is None else "; choose other results with --result"
            raise RulelangError(f"{user} cannot take {listing(dict.fromkeys(lacks))}{hint}")

    def describe_fault(self, fault: Fault, value: Value | None) -> str:
        domain = self.program.variables[fault.name].domain
        return f"the rules give '{fault.name}' the value {show(value)}, which is outside {domain}"
