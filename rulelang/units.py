"""The graph of units: the connectionist net that every back end runs.

A unit's *sort* is `bit`, `number` (NaN is unknown), `degree` (a number from 0 to 1, never NaN),
`index` or `tuple`. Its *kind* is one of `operations.OPERATIONS`, or:

| kind | value |
|---|---|
| `constant` | the payload |
| `leaf` | supplied from outside: an input, a parameter, or a loop's state |
| `and`, `or` | of any number of bits |
| `greatest` | the maximum of any number of degrees |
| `sum` | of any number of terms, in any order (`add` keeps the written order) |
| `lookup` | the payload's table at an index |
| `rank` | how many entries of the payload's table are at most a number; only a back end makes it |
| `loop`, `item` | the states that a `Body` ends with, and one of them |
| `opaque` | the payload, called on arrays; export and analysis refuse it by its `name` |

`decimal` moves a step of arithmetic onto the decimal that it stands for (see `decimals`).
`weigh` multiplies a degree by something finite, so a back end may skip it where the degree is 0.
Equal units are shared, constants are folded, and operands always have lower numbers.
"""

import gc
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeAlias

from rulelang.operations import operation

Operand: TypeAlias = "Unit | float | bool"
SHORTCUT = "shortcut"
by_number = attrgetter("number")

_SORTS = dict.fromkeys(("less", "less_equal", "equal", "not", "and", "or"), "bit")
_SORTS |= {"index": "index", "loop": "tuple", "greatest": "degree"}
_CONJUNCTIONS = ("minimum", "weigh")
_KEEPING_DEGREES = ("minimum", "maximum", "weigh", "sqrt")
_RIGHT_IDENTITY = {"add": 0.0, "subtract": 0.0, "multiply": 1.0, "weigh": 1.0, "divide": 1.0}


def _binary(kind: str, swapped: bool = False) -> Callable[["Unit", Operand], "Unit"]:
    if swapped:
        return lambda unit, other: unit.graph.apply(kind, other, unit)
    return lambda unit, other: unit.graph.apply(kind, unit, other)


class Unit:
    __slots__ = ("graph", "kind", "number", "operands", "payload", "sort")

    def __init__(
        self, graph: "Graph", kind: str, sort: str, operands: tuple["Unit", ...], payload: Any
    ) -> None:
        self.graph = graph
        self.kind = kind
        self.sort = sort
        self.operands = operands
        self.payload = payload
        self.number = len(graph.units)
        graph.units.append(self)

    __add__, __radd__ = _binary("add"), _binary("add")
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swapped=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swapped=True)
    __lt__, __gt__ = _binary("less"), _binary("less", swapped=True)
    __le__, __ge__ = _binary("less_equal"), _binary("less_equal", swapped=True)
    equals = _binary("equal")

    def __and__(self, other: Operand) -> "Unit":
        return self.graph.all((self, self.graph.unit(other)))

    def __or__(self, other: Operand) -> "Unit":
        return self.graph.any((self, self.graph.unit(other)))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> "Unit":
        return self.operands[0] if self.kind == "not" else self.graph.apply("not", self)

    def __neg__(self) -> "Unit":
        return 0.0 - self

    def __abs__(self) -> "Unit":
        return self.graph.apply("absolute", self)

    @property
    def known(self) -> "Unit":
        return self.graph.true if self.sort == "degree" else self.equals(self)

    def is_constant(self, value: float) -> bool:
        return self.kind == "constant" and self.payload == value

    def as_degree(self) -> "Unit":
        """Record that this unit is always from 0 to 1."""
        self.sort = "degree"
        return self

    def __repr__(self) -> str:
        return f"<unit {self.number}: {self.kind}{[each.number for each in self.operands]}>"


class Body:
    """One round of a loop: the next states, from the states and from units outside it.

    A loop repeats its body until no state changes, or `rounds` times. Its operands are the first
    states and then `captures`, in the order of `leaves`.
    """

    def __init__(self, states: Sequence[Unit], following: Sequence[Unit], rounds: int) -> None:
        self.states = tuple(states)
        self.following = tuple(following)
        self.rounds = rounds
        self.compiled: dict[str, Any] = {}
        """Each back end keeps its form of the body here, for the loops that share it."""
        inside = set(states)
        for unit in states[0].graph.units[states[0].number :]:
            if not inside.isdisjoint(unit.operands):
                inside.add(unit)
        outside = {each for unit in inside for each in unit.operands}.union(following) - inside
        self.captures = tuple(
            unit for unit in cone(following, outside) if unit in outside and unit.kind != "constant"
        )
        self.leaves = self.states + self.captures


class Graph:
    def __init__(self) -> None:
        self.units: list[Unit] = []
        self._shared: dict[object, Unit] = {}
        self.false = Unit(self, "constant", "bit", (), False)
        self.true = Unit(self, "constant", "bit", (), True)
        self.nan = Unit(self, "constant", "number", (), float("nan"))
        self.zero = self.unit(0.0)
        self.one = self.unit(1.0)

    def unit(self, value: Operand) -> Unit:
        if isinstance(value, Unit):
            return value
        if isinstance(value, bool):
            return self.true if value else self.false
        if value != value:
            return self.nan
        if value not in self._shared:
            sort = "degree" if 0 <= value <= 1 else "number"
            self._shared[value] = Unit(self, "constant", sort, (), float(value) + 0.0)
        return self._shared[value]

    def leaf(self, label: object, sort: str = "number") -> Unit:
        return Unit(self, "leaf", sort, (), label)

    def make(
        self, kind: str, operands: tuple[Unit, ...], payload: Any = None, sort: str = ""
    ) -> Unit:
        """The unit of exactly this form, with no simplification."""
        key = (kind, operands, payload)
        unit = self._shared.get(key)
        if unit is None:
            sort = sort or _SORTS.get(kind, "number")
            unit = self._shared[key] = Unit(self, kind, sort, operands, payload)
        return unit

    def find(self, kind: str, operands: tuple[Unit, ...]) -> Unit | None:
        return self._shared.get((kind, operands, None))

    def apply(self, kind: str, *given: Operand) -> Unit:
        operands = tuple([each if type(each) is Unit else self.unit(each) for each in given])
        first, last = operands[0], operands[-1]
        if first.kind == "constant" and kind in ("minimum", "maximum"):
            first, last = operands = last, first
        if last.kind == "constant":
            if first.kind == "constant" and kind != "index":
                return self.unit(operation(kind)(*[each.payload for each in operands]))
            if _RIGHT_IDENTITY.get(kind) == last.payload:
                return first
        if first.sort == last.sort == "degree":
            kind = "weigh" if kind == "multiply" else kind
            if kind in _KEEPING_DEGREES:
                return self._of_degrees(kind, operands)
        return self.make(kind, operands)

    def _of_degrees(self, kind: str, operands: tuple[Unit, ...]) -> Unit:
        if len(operands) == 2:
            ends = (self.one, self.zero) if kind == "maximum" else (self.zero, self.one)
            absorbing, neutral = ends
            if absorbing in operands:
                return absorbing
            if neutral in operands or (operands[0] is operands[1] and kind != "weigh"):
                return operands[1] if operands[0] is neutral else operands[0]
        return self.make(kind, operands, sort="degree")

    def all(self, bits: Iterable[Unit]) -> Unit:
        return self._variadic("and", bits, self.true, self.false)

    def any(self, bits: Iterable[Unit]) -> Unit:
        return self._variadic("or", bits, self.false, self.true)

    def greatest(self, degrees: Iterable[Unit]) -> Unit:
        greatest = self._variadic("greatest", degrees, self.zero, self.one)
        # Even alone, a conjunction is a term, which the interpreter can then skip.
        return self.make("greatest", (greatest,)) if greatest.kind in _CONJUNCTIONS else greatest

    def _variadic(self, kind: str, given: Iterable[Unit], neutral: Unit, absorbing: Unit) -> Unit:
        operands = dict.fromkeys(given)
        if absorbing in operands:
            return absorbing
        operands.pop(neutral, None)
        if len(operands) > 1:
            return self.make(kind, tuple(operands))
        return next(iter(operands), neutral)

    def sum(self, terms: Iterable[Unit]) -> Unit:
        operands = tuple(term for term in terms if term is not self.zero)
        if len(operands) > 1 and all(term.kind == "constant" for term in operands):
            return self.unit(operation("sum")(*[term.payload for term in operands]))
        if len(operands) > 1:
            return self.make("sum", operands)
        return operands[0] if operands else self.zero

    def where(self, condition: Operand, then: Operand, otherwise: Operand) -> Unit:
        condition, a, b = self.unit(condition), self.unit(then), self.unit(otherwise)
        if condition.kind == "constant" or a is b:
            return b if condition is self.false else a
        if condition.kind == "not":
            condition, a, b = condition.operands[0], b, a
        return self.make("select", (condition, a, b), sort=a.sort if a.sort == b.sort else "number")

    def shortcut(self, sufficient: Unit, bit: Unit) -> Unit:
        """`bit`, which need not be computed where `sufficient`, which implies it, holds."""
        if sufficient.kind == "constant" or bit.kind == "constant" or sufficient is bit:
            return self.true if sufficient is self.true else bit
        return self.make("select", (sufficient, self.true, bit), SHORTCUT, "bit")

    def weigh(self, degree: Unit, finite: Operand) -> Unit:
        finite = self.unit(finite)
        if self.zero in (degree, finite):
            return self.zero
        return finite if degree is self.one else self.apply("weigh", degree, finite)

    def loop(self, body: Body, first_states: Sequence[Operand]) -> list[Unit]:
        loop = self.make("loop", (*map(self.unit, first_states), *body.captures), body)
        return [self.make("item", (loop,), i, state.sort) for i, state in enumerate(body.states)]

    def minimum(self, a: Operand, b: Operand) -> Unit:
        return self.apply("minimum", a, b)

    def maximum(self, a: Operand, b: Operand) -> Unit:
        return self.apply("maximum", a, b)

    def divide(self, a: Operand, b: Operand) -> Unit:
        return self.apply("divide", a, b)

    def power(self, a: Operand, b: Operand) -> Unit:
        return self.apply("power", a, b)

    def exp(self, a: Operand) -> Unit:
        return self.apply("exp", a)

    def log(self, a: Operand) -> Unit:
        return self.apply("log", a)

    def sqrt(self, a: Operand) -> Unit:
        return self.apply("sqrt", a)


class Table:
    """The payload of a `lookup` or a `rank`: an array of floats, compared by identity."""

    def __init__(self, values: Any) -> None:
        self.values = values

    @cached_property
    def contiguous(self) -> Any:
        return self.values.copy()


def cone(roots: Iterable[Unit], leaves: Container[Unit] = ()) -> list[Unit]:
    """The roots and all that they depend on, down to `leaves`, operands first."""
    found = dict.fromkeys(roots)
    pending = list(found)
    for unit in pending:
        if unit not in leaves:
            for operand in unit.operands:
                if operand not in found:
                    found[operand] = None
                    pending.append(operand)
    return sorted(pending, key=by_number)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Building a graph makes many objects and no garbage, so collections would only rescan them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
