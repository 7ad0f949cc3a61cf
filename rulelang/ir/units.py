"""The graph of units: the connectionist network that every back end runs.

A unit has a *kind*, which is an `Op`, and a *sort*: `bit`, `number` (NaN is unknown), `degree` (a
number from 0 to 1, never NaN) or `tuple`. Python's operators build units. Equal units are shared,
constants are folded, and a unit's id is higher than its operands'.

>>> graph = Graph()
>>> x = graph.leaf("x")
>>> formula((x * 1.0 + graph.unit(2.0) * 3.0 < 10.0) & graph.true)
'less(add(x, 6), 10)'
>>> x + 6.0 is x + 6.0
True
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from rulelang.ir.operations import COMPARISONS, GATES, MEANINGS, Op, look_up

Operand: TypeAlias = "Unit | float | bool"
by_id = attrgetter("id")

_SORTS = dict.fromkeys((*COMPARISONS, *GATES), "bit") | {Op.LOOP: "tuple", Op.GREATEST: "degree"}
_KEEPING_DEGREES = (Op.MINIMUM, Op.MAXIMUM, Op.WEIGH, Op.SQRT)
_RIGHT_IDENTITY = {Op.ADD: 0.0, Op.SUBTRACT: 0.0, Op.MULTIPLY: 1.0, Op.WEIGH: 1.0, Op.DIVIDE: 1.0}


def _binary(kind: Op, swapped: bool = False) -> Callable[["Unit", Operand], "Unit"]:
    if swapped:
        return lambda unit, other: unit.graph.apply(kind, other, unit)
    return lambda unit, other: unit.graph.apply(kind, unit, other)


class Unit:
    __slots__ = ("graph", "id", "kind", "operands", "payload", "sort")

    def __init__(
        self, graph: "Graph", kind: Op, sort: str, operands: tuple["Unit", ...], payload: Any
    ) -> None:
        self.graph = graph
        self.kind = kind
        self.sort = sort
        self.operands = operands
        self.payload = payload
        self.id = len(graph.units)
        graph.units.append(self)

    __add__, __radd__ = _binary(Op.ADD), _binary(Op.ADD)
    __sub__, __rsub__ = _binary(Op.SUBTRACT), _binary(Op.SUBTRACT, swapped=True)
    __mul__, __rmul__ = _binary(Op.MULTIPLY), _binary(Op.MULTIPLY)
    __truediv__, __rtruediv__ = _binary(Op.DIVIDE), _binary(Op.DIVIDE, swapped=True)
    __lt__, __gt__ = _binary(Op.LESS), _binary(Op.LESS, swapped=True)
    __le__, __ge__ = _binary(Op.LESS_EQUAL), _binary(Op.LESS_EQUAL, swapped=True)
    equals = _binary(Op.EQUAL)

    def __and__(self, other: Operand) -> "Unit":
        return self.graph.all((self, self.graph.unit(other)))

    def __or__(self, other: Operand) -> "Unit":
        return self.graph.any((self, self.graph.unit(other)))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> "Unit":
        return self.operands[0] if self.kind is Op.NOT else self.graph.apply(Op.NOT, self)

    def __neg__(self) -> "Unit":
        return 0.0 - self

    def __abs__(self) -> "Unit":
        return self.graph.apply(Op.ABSOLUTE, self)

    @property
    def known(self) -> "Unit":
        return self.graph.true if self.sort == "degree" else self.equals(self)

    def is_constant(self, value: float) -> bool:
        return self.kind is Op.CONSTANT and self.payload == value

    def as_degree(self) -> "Unit":
        """Record that this unit is always from 0 to 1."""
        self.sort = "degree"
        return self

    def __repr__(self) -> str:
        return f"<unit {self.id}: {self.kind}{[each.id for each in self.operands]}>"


class Body:
    """One round of a loop: the next states, from the states and from units outside it.

    A loop repeats its body until no state changes, or `rounds` times. Its operands are the first
    states and then `captures`, in the order of `leaves`. `usual_rounds` only guides a choice of how
    to run it.
    """

    def __init__(
        self, states: Sequence[Unit], following: Sequence[Unit], rounds: int, usual_rounds: int = 12
    ) -> None:
        self.states = tuple(states)
        self.following = tuple(following)
        self.rounds = rounds
        self.usual_rounds = min(usual_rounds, rounds)
        self.evaluator: Any = None
        """Kept here for all the traces that meet this loop."""
        inside = set(states)
        for unit in states[0].graph.units[states[0].id :]:
            if not inside.isdisjoint(unit.operands):
                inside.add(unit)
        outside = {each for unit in inside for each in unit.operands}.union(following) - inside
        self.captures = tuple(
            unit
            for unit in toposort(following, outside)
            if unit in outside and unit.kind is not Op.CONSTANT
        )
        self.leaves = self.states + self.captures


class Fold(NamedTuple):
    """A total, as its states before any item, and the next states from those and an item."""

    first: tuple[float, ...]
    step: Callable[..., Sequence[Unit]]


class Graph:
    def __init__(self) -> None:
        self._lists: list[Unit | None] = []
        self.units: list[Unit] = []
        self._constants: dict[float, Unit] = {}
        self._shared: dict[Op, dict[object, Unit]] = defaultdict(dict)
        self.amounts: dict[Unit, Any] = {}
        """What `compiler.amounts` has found of each unit."""
        self.false = Unit(self, Op.CONSTANT, "bit", (), False)
        self.true = Unit(self, Op.CONSTANT, "bit", (), True)
        self.nan = Unit(self, Op.CONSTANT, "number", (), float("nan"))
        self.zero = self.unit(0.0)
        self.one = self.unit(1.0)

    def unit(self, value: Operand) -> Unit:
        if isinstance(value, Unit):
            return value
        if isinstance(value, bool):
            return self.true if value else self.false
        if value != value:
            return self.nan
        if value not in self._constants:
            sort = "degree" if 0 <= value <= 1 else "number"
            self._constants[value] = Unit(self, Op.CONSTANT, sort, (), float(value) + 0.0)
        return self._constants[value]

    def leaf(self, label: object, sort: str = "number") -> Unit:
        return Unit(self, Op.LEAF, sort, (), label)

    def make(
        self, kind: Op, operands: tuple[Unit, ...], payload: Any = None, sort: str = ""
    ) -> Unit:
        """The unit of exactly this form, with no simplification."""
        # A key of its own would make each unit a quarter larger.
        shared, key = self._shared[kind], operands if payload is None else (operands, payload)
        unit = shared.get(key)
        if unit is None:
            sort = sort or _SORTS.get(kind, "number")
            unit = shared[key] = Unit(self, kind, sort, operands, payload)
        return unit

    def find(self, kind: Op, operands: tuple[Unit, ...]) -> Unit | None:
        return self._shared[kind].get(operands)

    def apply(self, kind: Op, *given: Operand) -> Unit:
        operands = tuple([each if type(each) is Unit else self.unit(each) for each in given])
        first, last = operands[0], operands[-1]
        if first.kind is Op.CONSTANT and kind in (Op.MINIMUM, Op.MAXIMUM):
            first, last = operands = last, first
        if last.kind is Op.CONSTANT:
            if first.kind is Op.CONSTANT:
                return self.unit(MEANINGS[kind](*[each.payload for each in operands]))
            if _RIGHT_IDENTITY.get(kind) == last.payload:
                return first
        if first.sort == last.sort == "degree":
            kind = Op.WEIGH if kind is Op.MULTIPLY else kind
            if kind in _KEEPING_DEGREES:
                return self._of_degrees(kind, operands)
        return self.make(kind, operands)

    def _of_degrees(self, kind: Op, operands: tuple[Unit, ...]) -> Unit:
        if len(operands) == 2:
            ends = (self.one, self.zero) if kind is Op.MAXIMUM else (self.zero, self.one)
            absorbing, neutral = ends
            if absorbing in operands:
                return absorbing
            if neutral in operands or (operands[0] is operands[1] and kind is not Op.WEIGH):
                return operands[1] if operands[0] is neutral else operands[0]
        return self.make(kind, operands, sort="degree")

    def all(self, bits: Iterable[Unit]) -> Unit:
        return self._variadic(Op.AND, bits, self.true, self.false)

    def any(self, bits: Iterable[Unit]) -> Unit:
        return self._variadic(Op.OR, bits, self.false, self.true)

    def greatest(self, degrees: Iterable[Unit]) -> Unit:
        return self._variadic(Op.GREATEST, degrees, self.zero, self.one)

    def _variadic(self, kind: Op, given: Iterable[Unit], neutral: Unit, absorbing: Unit) -> Unit:
        operands = dict.fromkeys(given)
        if absorbing in operands:
            return absorbing
        operands.pop(neutral, None)
        if len(operands) > 1:
            return self.make(kind, tuple(operands))
        return next(iter(operands), neutral)

    def sum(self, terms: Iterable[Unit]) -> Unit:
        operands = tuple(term for term in terms if term is not self.zero)
        if len(operands) > 1 and all(term.kind is Op.CONSTANT for term in operands):
            return self.unit(MEANINGS[Op.SUM](*[term.payload for term in operands]))
        if len(operands) > 1:
            return self.make(Op.SUM, operands)
        return operands[0] if operands else self.zero

    def where(self, condition: Operand, then: Operand, otherwise: Operand) -> Unit:
        condition, a, b = self.unit(condition), self.unit(then), self.unit(otherwise)
        if condition.kind is Op.CONSTANT or a is b:
            return b if condition is self.false else a
        if condition.kind is Op.NOT:
            condition, a, b = condition.operands[0], b, a
        return self.make(
            Op.SELECT, (condition, a, b), sort=a.sort if a.sort == b.sort else "number"
        )

    def weigh(self, degree: Unit, finite: Operand) -> Unit:
        finite = self.unit(finite)
        if self.zero in (degree, finite):
            return self.zero
        return finite if degree is self.one else self.apply(Op.WEIGH, degree, finite)

    def loop(self, body: Body, first_states: Sequence[Operand]) -> list[Unit]:
        loop = self.make(Op.LOOP, (*map(self.unit, first_states), *body.captures), body)
        return [self.make(Op.ITEM, (loop,), i, state.sort) for i, state in enumerate(body.states)]

    def gather(self, fold: Fold, length: Unit, term: Unit) -> list[Unit]:
        gather = self.make(Op.GATHER, (length, term), fold, "tuple")
        return [self.make(Op.ITEM, (gather,), i) for i in range(len(fold.first))]

    def list_of(self, unit: Unit) -> Unit | None:
        """The length of the list, if there is one, for each of whose items a unit has a value."""
        lists = self._lists
        for each in self.units[len(lists) : unit.id + 1]:
            inner = () if each.kind is Op.GATHER else (lists[x.id] for x in each.operands)
            own = each.operands[0] if each.kind is Op.EACH else next(filter(None, inner), None)
            lists[each.id : each.id + 1] = [own]
        return lists[unit.id]

    def lookup(self, table: "LookupTable", position: Unit) -> Unit:
        if position.kind is Op.CONSTANT:
            return self.unit(float(look_up(table.values, position.payload)))
        return self.make(Op.LOOKUP, (position,), table)

    def rank(self, table: "LookupTable", number: Unit) -> Unit:
        return self.make(Op.RANK, (number,), table)

    def minimum(self, a: Operand, b: Operand) -> Unit:
        return self.apply(Op.MINIMUM, a, b)

    def maximum(self, a: Operand, b: Operand) -> Unit:
        return self.apply(Op.MAXIMUM, a, b)

    def divide(self, a: Operand, b: Operand) -> Unit:
        return self.apply(Op.DIVIDE, a, b)

    def power(self, a: Operand, b: Operand) -> Unit:
        return self.apply(Op.POWER, a, b)

    def exp(self, a: Operand) -> Unit:
        return self.apply(Op.EXP, a)

    def log(self, a: Operand) -> Unit:
        return self.apply(Op.LOG, a)

    def sqrt(self, a: Operand) -> Unit:
        return self.apply(Op.SQRT, a)


class LookupTable:
    """The payload of a lookup or a rank: floats, compared by identity."""

    def __init__(self, values: Any) -> None:
        import numpy as np

        self.values = np.asarray(values, np.float64)


class Subgraph(NamedTuple):
    """Some units, as a function of others. It is what a pass takes and gives."""

    roots: Sequence[Unit]
    leaves: Sequence[Unit]

    def units(self) -> list[Unit]:
        """What the roots need, down to the leaves, operands first."""
        return toposort(self.roots, set(self.leaves))


def toposort(roots: Iterable[Unit], leaves: Container[Unit] = ()) -> list[Unit]:
    """The roots and all that they depend on, down to `leaves`, operands first."""
    found = dict.fromkeys(roots)
    pending = list(found)
    for unit in pending:
        if unit not in leaves:
            for operand in unit.operands:
                if operand not in found:
                    found[operand] = None
                    pending.append(operand)
    return sorted(pending, key=by_id)


def formula(unit: Unit) -> str:
    """A small graph as one expression, for examples and debugging."""
    if unit.kind is Op.CONSTANT:
        return str(unit.payload) if unit.sort == "bit" else f"{unit.payload:g}"
    if unit.kind is Op.LEAF:
        return str(unit.payload)
    return f"{unit.kind}({', '.join(map(formula, unit.operands))})"
