"""Lowers numbers and crisp conditions, in Kleene's three-valued logic (1952).

A condition is two bits, "is true" and "is false", and is undecided while neither is set. Every
comparison with NaN is false, so an unknown number needs no test of its own:

    x < 5            true: x < 5               false: 5 <= x
    a and b          true: both are true       false: either is false
    not a            true: a is false          false: a is true
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rulelang.base import arithmetic
from rulelang.base.decimals import as_whole_numbers, margin
from rulelang.checker.program import (
    AtLeast,
    Calculation,
    Comparison,
    Constant,
    Expression,
    FuzzySet,
    Let,
    Logic,
    Lookup,
    Query,
    Read,
    Total,
    Variable,
)
from rulelang.checker.sheets import Sheet
from rulelang.compiler.amounts import Amount
from rulelang.compiler.bounds import Bounder, Bounds, Recipes
from rulelang.compiler.lookups import SheetTables, looked_up
from rulelang.compiler.numbers import below, calculate, same
from rulelang.compiler.outcome import Outcome
from rulelang.compiler.texts import joined, measured
from rulelang.compiler.totals import Items
from rulelang.errors import Span
from rulelang.ir.circuit import Circuit, Degree, Truth
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Unit
from rulelang.passes.thresholds import one_of_each_region, tested_by, turns
from rulelang.values import Bool, Category, Domain, Range, Value, show
from rulelang.values.text import TEXT_TESTS

Number = TypeVar("Number")


class Scope:
    def __init__(self, circuit: Circuit, free: Collection[Span]) -> None:
        self.circuit = circuit
        self.graph = circuit.graph
        self.variables = circuit.program.variables
        self.lets = circuit.program.lets
        self.outcomes: dict[str, Outcome] = {}
        self.supplied: dict[str, Unit] = {}
        """Each input's value as the case gives it."""
        self.members: dict[str, list[tuple[Truth, Unit]]] = {}
        """For each `collect=all` variable, its values and whether it has each."""
        self.sheets: dict[Sheet, SheetTables] = {}
        self.join_codes: dict[object, float] = {}
        self.given: dict[str, Unit] = {}
        """For each input, whether the case (or its binding) gives it."""
        self.truths: dict[Expression, Truth] = {}
        self.numbers: dict[Expression, Unit] = {}
        self.degrees: dict[object, dict[Expression, Degree]] = {}
        self.memberships: dict[object, Degree] = {}
        self.believing: set[str] = set()
        """The lets that test a probabilistic variable."""
        self.uncomputed: set[str] = set()
        """The variables and lets that only ever hold a given or a written number."""
        self.doubts_gaps = False
        self.recipes = Recipes()
        self._bounder = Bounder(self.recipes, self.graph, lambda unit: unit)
        self._free = free
        self._inputs: dict[Unit, Variable] = {}
        self._let_truths: dict[str, Truth] = {}
        self._let_numbers: dict[str, Unit] = {}

    def supply(self, name: str) -> None:
        self.supplied[name] = unit = self.as_supplied(name, self.circuit.inputs[name])
        self.given[name], self._inputs[unit] = unit.known, self.variables[name]
        domain = self.variables[name].domain
        is_limited = isinstance(domain, Range) and domain.is_limited
        if is_limited and domain.places is not None and unit.kind is not Op.CONSTANT:
            self.graph.amounts[unit] = Amount(domain.places, max(map(abs, domain.limits)))

    def as_supplied(self, name: str, leaf: Unit) -> Unit:
        """A leaf of an input as its readers see it: for an item, only while the list has it."""
        program = self.circuit.program
        if name in program.lists:
            return self.graph.make(Op.EACH, (self.circuit.inputs[program.lists[name]], leaf))
        return self.graph.where(self.is_present(name), leaf, self.graph.nan)

    def is_present(self, name: str) -> Unit:
        """In unrolled rules, whether the list has the item that this variable belongs to."""
        listed, position = self.circuit.program.items.get(name, ("", 0))
        return self.circuit.inputs[listed] >= float(position) if listed else self.graph.true

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Lower expressions that will be lowered again, with other outcomes for what they read."""
        kept = self.truths, self.numbers, self.degrees
        self.truths, self.numbers, self.degrees = {}, {}, {}
        yield
        self.truths, self.numbers, self.degrees = kept

    def define(self, let: Let) -> None:
        if not let.is_condition:
            self._let_numbers[let.name] = self.number(let.value)
            if self.is_uncomputed(let.value):
                self.uncomputed.add(let.name)
        elif not let.graded:
            self._let_truths[let.name] = self.truth(let.value)

    def is_uncomputed(self, node: Expression | FuzzySet) -> bool:
        if isinstance(node, Read):
            return node.name in self.uncomputed
        return isinstance(node, (Constant, Lookup))

    def figure(self, constant: Constant) -> Unit | float:
        """A written number, or its parameter if it is free."""
        if constant.span not in self._free:
            return float(constant.value)
        if constant.span not in self.circuit.parameters:
            self.circuit.parameters[constant.span] = self.graph.leaf(constant)
        return self.circuit.parameters[constant.span]

    def set_key(self, fuzzy_set: FuzzySet) -> tuple[str, tuple[Unit | float, ...]]:
        return fuzzy_set.form, tuple(map(self.figure, fuzzy_set.numbers))

    def encoded(self, variable: Variable, expression: Expression) -> Unit:
        """An expression of the variable's type, as the variable's values travel."""
        if isinstance(variable.domain, Bool):
            true, false = self.truth(expression)
            return self.graph.where(true, 1.0, self.graph.where(false, 0.0, self.graph.nan))
        if isinstance(expression, Constant) and isinstance(variable.domain, Category):
            return self.graph.unit(self.circuit.code(variable.name, expression.value))
        if isinstance(expression, Calculation) and expression.operators == ("join",):
            return joined(self, variable, expression)
        if isinstance(expression, Read) and expression.name in self.circuit.program.joined:
            parts = self.circuit.parts
            parts[variable.name] = parts.get(variable.name, ()) + parts[expression.name]
        return self.number(expression)

    def number(self, node: Expression) -> Unit:
        unit = self.numbers.get(node)
        if unit is None:
            unit = self.numbers[node] = self._number(node)
        return unit

    def _number(self, node: Expression) -> Unit:
        if isinstance(node, Read):
            return self._let_numbers.get(node.name) or self.outcomes[node.name].value
        if isinstance(node, Constant):
            return self.graph.unit(self.figure(node))
        if isinstance(node, Calculation) and node.operators == ("if",):
            (true, false), (then, otherwise) = self.truth(node.operands[0]), node.operands[1:]
            rest = self.graph.where(false, self.number(otherwise), self.graph.nan)
            return self.graph.where(true, self.number(then), rest)
        if isinstance(node, Calculation) and node.operators == ("list",):
            return self.number(node.operands[0])
        if isinstance(node, Calculation):
            operands = [self.number(each) for each in node.operands]
            result = calculate(self.graph, node.operators, operands)
            self.recipes.add_calculation(result, node.operators, operands)
            return result
        if isinstance(node, Total):
            return Items(self, node).number()
        if isinstance(node, Lookup):
            return looked_up(self, node)[1]
        assert isinstance(node, Query)
        if node.operator == "count":
            return self.outcomes[node.name].value
        if node.operator == "length":
            return measured(self, node)
        believed = self.has_beliefs(node.name)
        return self.graph.where(believed, self.belief(node.name, node.values), self.graph.nan)

    def has_beliefs(self, name: str) -> Unit:
        believed = self.graph.any(each > 0.0 for each in self.outcomes[name].beliefs)
        return believed | self.is_unlisted(name)

    def is_unlisted(self, name: str) -> Unit:
        """Whether a probabilistic input was given a value that its open domain does not list."""
        outcome = self.outcomes[name]
        if not self.variables[name].domain.open:
            return self.graph.false
        return outcome.decided & ~self.graph.any(each > 0.0 for each in outcome.beliefs)

    def belief(self, name: str, values: Collection[Value]) -> Unit:
        domain = self.variables[name].domain.values
        pairs = zip(domain, self.outcomes[name].beliefs, strict=True)
        beliefs = [belief for value, belief in pairs if value in values]
        unlisted = (self.is_value(name, each).true for each in values if each not in domain)
        beliefs += (self.graph.where(given, 1.0, 0.0) for given in unlisted)
        if len(beliefs) > 1:
            return calculate(self.graph, "+" * (len(beliefs) - 1), beliefs)
        return beliefs[0] if beliefs else self.graph.zero

    def truth(self, node: Expression) -> Truth:
        truth = self.truths.get(node)
        if truth is None:
            truth = self.truths[node] = self._truth(node)
        return truth

    def _truth(self, node: Expression) -> Truth:
        if isinstance(node, Logic):
            parts = [self.truth(each) for each in node.operands]
            if node.operator == "not":
                return parts[0].negated()
            return (all_of if node.operator == "and" else any_of)(self.graph, parts)
        if isinstance(node, Query):
            return self._query(node)
        if isinstance(node, Read):
            return self._let_truths.get(node.name) or self.outcomes[node.name].truth()
        if isinstance(node, Comparison):
            return self._comparison(node)
        if isinstance(node, AtLeast):
            return self._at_least(node)
        if isinstance(node, Total):
            return Items(self, node).truth()
        if isinstance(node, Lookup):
            truth, self.circuit.side.rows[node] = looked_up(self, node)
            return truth
        assert isinstance(node, Constant)
        return certainly(self.graph.unit(bool(node.value)))

    def is_value(self, name: str, value: Value) -> Truth:
        domain = self.variables[name].domain
        if (
            name in self.circuit.program.joined
        ):  # Only a test asks this, and it supplies the answer.
            leaf = self.circuit.wordings.setdefault((name, show(value)), self.graph.leaf(name))
            return Truth(leaf.equals(1.0), leaf.equals(0.0))
        if isinstance(domain, Category) and show(value) not in domain.by_text:
            if not domain.open:
                return certainly(self.graph.false)
            if not domain.numeric:  # A test may expect a value that no rule names.
                self.circuit.codes.setdefault(show(value), float(len(self.circuit.codes)))
        outcome, code = self.outcomes[name], self.circuit.code(name, value)
        if domain.numeric and not domain.is_measure and name not in self.uncomputed:
            true = same(outcome.value, self.graph.unit(code))
            return Truth(true, (outcome.decided & ~true) | outcome.no_rule)
        return outcome.equals(code)

    def _query(self, node: Query) -> Truth:
        if node.operator == "in":
            return any_of(self.graph, [self.is_value(node.name, value) for value in node.values])
        if node.operator == "absent":
            return certainly(~self.given[node.name])
        outcome = self.outcomes[node.name]
        if node.operator in TEXT_TESTS:
            hit = measured(self, node)
            return Truth(hit.equals(1.0), hit.equals(0.0) | outcome.no_rule)
        return certainly(~(outcome.decided | outcome.no_rule | outcome.conflict))

    def _comparison(self, node: Comparison) -> Truth:
        left, right = node.operands
        if node.operator == "iff":
            a, b = self.truth(left), self.truth(right)
            return Truth(
                (a.true & b.true) | (a.false & b.false), (a.true & b.false) | (a.false & b.true)
            )
        if node.operator == "has":
            assert isinstance(left, Read)
            return self._has(self.variables[left.name], right)
        if node.operator == "same":
            assert isinstance(left, Read) and isinstance(right, Read)
            return self._same_category(left.name, right.name)
        x, y = self.number(left), self.number(right)
        # Written and given numbers are exact: long identifiers may differ in the last digit.
        is_exact = self.is_uncomputed(left) and self.is_uncomputed(right)
        if is_exact and node.operator == "=":
            return Truth(x.equals(y), x.known & y.known & ~x.equals(y))
        names = (each.name for each in node.operands if isinstance(each, Read))
        scale = max((self.circuit.scales.get(name, 0.0) for name in names), default=0.0)

        def less(a: Unit, b: Unit) -> Truth:
            return Truth(a < b, b <= a) if is_exact else self.below(a, b, scale)

        truth = compare(node.operator, x, y, less)
        return self._bounded(truth, node.operator, x, y) if self.recipes.can_settle(x, y) else truth

    def _has(self, collected: Variable, node: Expression) -> Truth:
        if isinstance(node, Constant) and collected.domain.is_coded:
            self.circuit.codes.setdefault(show(node.value), float(len(self.circuit.codes)))
        wanted, tests = self.encoded(collected, node), []
        for truth, member in self.members[collected.name]:
            is_same = member.equals(wanted) if collected.domain.is_coded else same(member, wanted)
            differs = member.known & wanted.known & ~is_same
            tests.append(Truth(truth.true & is_same, truth.false | differs))
        return any_of(self.graph, tests)

    def _bounded(self, plain: Truth, operator: str, x: Unit, y: Unit) -> Truth:
        """A comparison that is also decided where the bounds of its sides settle it."""

        def by_bounds(bounder: Bounder, less: Callable[[Unit, Unit], Truth]) -> Truth:
            def surely_less(a: Bounds, b: Bounds) -> Truth:
                return Truth(less(a.high, b.low).true, less(a.low, b.high).false)

            return compare(operator, bounder[x], bounder[y], surely_less)

        def is_settled(graph: Graph, read: Callable[[Unit], Unit]) -> Unit:
            return graph.any(by_bounds(Bounder(self.recipes, graph, read), below))

        pairs = zip(plain, by_bounds(self._bounder, self.below), strict=True)
        truth = Truth(*(self.graph.where(x.known & y.known, *pair) for pair in pairs))
        side = self.circuit.side
        side.settling |= dict.fromkeys(truth, is_settled)
        side.bounds |= {each: self._bounder[each] for each in (x, y)}
        return truth

    def samples(
        self, source: Unit, units: Iterable[Unit], domain: Domain | None = None
    ) -> list[float]:
        """A value of the source for each way in which these units' tests of it can come out."""
        if variable := self._inputs.get(source):
            domain = None if variable.domain.clamp else variable.domain
            if isinstance(domain, (Bool, Category)) and not domain.open:
                return sorted(self.circuit.code(variable.name, value) for value in domain.values)
        starts = (x for unit in units if tested_by(unit) is source for x in turns(unit, source))
        within = domain if isinstance(domain, Range) else Range()
        return one_of_each_region(starts, within.low, within.high)

    def below(self, a: Unit, b: Unit, scale: float = 0.0) -> Truth:
        """Whether a is less than b by more than rounding, with the exact test noted for proofs."""
        truth = below(a, b, scale)
        self.circuit.side.ideals |= {
            truth.true: (Op.LESS, a, b),
            truth.false: (Op.LESS_EQUAL, b, a),
        }
        return truth

    def _same_category(self, left: str, right: str) -> Truth:
        for name in (left, right):
            domain = self.variables[name].domain
            assert isinstance(domain, Category)
            if not domain.open:
                tests = (
                    [self.is_value(each, value) for each in (left, right)]
                    for value in domain.values
                )
                return any_of(self.graph, [all_of(self.graph, pair) for pair in tests])
        a, b = self.outcomes[left], self.outcomes[right]
        true = a.value.equals(b.value)
        return Truth(true, (a.decided & b.decided & ~true) | a.no_rule | b.no_rule)

    def _at_least(self, node: AtLeast) -> Truth:
        graph, figures = self.graph, [node.count, *node.weights]
        (needed, *weights), _ = as_whole_numbers(figures) or (figures, 1.0)
        terms = list(zip(map(self.truth, node.operands), weights, strict=True))
        reached = graph.sum(graph.where(truth.true, weight, 0.0) for truth, weight in terms)
        lost = graph.sum(graph.where(truth.false, weight, 0.0) for truth, weight in terms)
        needed -= margin(arithmetic, needed)
        return Truth(reached >= needed, lost > math.fsum(weights) - needed)


def compare(operator: str, x: Number, y: Number, less: Callable[[Number, Number], Truth]) -> Truth:
    """Any of `<`, `<=`, `>`, `>=` and `=` in terms of `less`, so that they cannot disagree."""
    if operator == "=":
        under, over = less(x, y), less(y, x)
        return Truth(under.false & over.false, under.true | over.true)
    truth = less(x, y) if operator in ("<", ">=") else less(y, x)
    return truth.negated() if operator.endswith("=") else truth


def certainly(bit: Unit) -> Truth:
    return Truth(bit, ~bit)


def all_of(graph: Graph, parts: Sequence[Truth]) -> Truth:
    if len(parts) == 1:
        return parts[0]
    return Truth(
        graph.all([part.true for part in parts]), graph.any([part.false for part in parts])
    )


def any_of(graph: Graph, parts: Sequence[Truth]) -> Truth:
    if len(parts) == 1:
        return parts[0]
    return Truth(
        graph.any([part.true for part in parts]), graph.all([part.false for part in parts])
    )
