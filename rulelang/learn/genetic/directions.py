"""Finds what the numbers must satisfy for a result to move only one way with an input.

A sum rises with an input if each of its terms does, so each test of the input settles the sign of
its rule's amount, evidence and backup. A scorecard looks its sum up in bands, whose `p=` must then
be in order. These are the forms that the learners write. Any other raises `Unproven`.

>>> from rulelang import loads
>>> rules = loads("prior bad p=0.1  if late < 2 then bad evidence=0.4")
>>> [(n.value, sign) for n, sign in Direction(rules.program, "late", "bad", 1).signs]
[(0.4, -1)]
"""

import math
import operator
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rulelang.checker.dependencies import nodes_of
from rulelang.checker.program import (
    Calculation,
    Comparison,
    Constant,
    Distribution,
    Expression,
    Membership,
    Program,
    Query,
    Read,
    Rule,
    Variable,
    tests_in,
    walk,
)
from rulelang.errors import Span
from rulelang.fuzzy.shapes import MONOTONIC
from rulelang.learn.genetic.clusters import conjuncts
from rulelang.learn.genetic.parts import BACKUP, EVIDENCE
from rulelang.values import Range, show
from rulelang.values.spelling import TRUTHS, fold

_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


class Unproven(Exception):
    """The rule or test at this span could turn the direction round, whatever the numbers are."""

    def __init__(self, span: Span) -> None:
        self.span = span


class Direction:
    """What it takes for `result` never to fall (`sign` 1) or never to rise (-1) with input `name`.

    For a probabilistic result, that is the belief in the second of its two values.
    """

    def __init__(self, program: Program, name: str, result: str, sign: int) -> None:
        self._program, self._name = program, name
        self.signs: list[tuple[Constant, int]] = []
        """Each of these numbers must be 0 or have this sign."""
        self.bands: list[Distribution] = []
        """From each of these to the next, the belief in the second value must not fall."""
        self.has_codes = False
        """Whether rules test the input for single numbers, which are outside the direction."""
        variable = program.variables[result]
        (self._add_belief if variable.priors else self._add_sum)(variable, sign)

    def broken_at(self) -> Span | None:
        """A number that goes against the direction as it is written."""
        spans = [number.span for number, sign in self.signs if float(number.value) * sign < 0]
        falls = (b for a, b in pairwise(self.bands) if a.probabilities[1] > b.probabilities[1])
        return next(iter(spans + [each.rules[0].span for each in falls]), None)

    def _add_sum(self, variable: Variable, sign: int) -> None:
        is_sum = variable.options.get("collect") == "sum" or (
            variable.choice("defuzzify") == "weighted_sum"
        )
        for rule in self._moved_rules(variable):
            if not is_sum or variable.default is not None:
                raise Unproven(rule.span)
            self._add_signs(rule, [rule.conclusion], sign)

    def _add_belief(self, variable: Variable, sign: int) -> None:
        moved, bands = self._moved_rules(variable), []
        for each in (each for each in variable.distributions if each.rules[0] in moved):
            rule = each.rules[0]
            if not each.weighted:
                bands.append(each)
                continue
            # Missing inputs shrink the score, and how far must not hang on this input's value.
            by_tests = variable.options.get("shrink") == "tests"
            self._require_alone(tests_in(rule.condition) if by_tests else [rule.condition])
            weights = [rule.options[key] for key in (EVIDENCE, BACKUP) if key in rule.options]
            is_second = variable.domain.values[1] in each.stated
            self._add_signs(rule, weights, sign if is_second else -sign)
        if bands:
            self._add_bands(bands, sign, 1 if variable.domain.values[1] in bands[0].stated else -1)

    def _add_bands(self, bands: Sequence[Distribution], sign: int, side: int) -> None:
        """Every total that the points can reach must lie in just one band, and not in a gap.

        `side` is 1 if points count for the second value, and -1 if for the first.
        """
        first = bands[0].condition
        name = next((each.name for each in walk(first) if isinstance(each, Read)), "")
        total = self._program.variables.get(name)
        if not total or total.options.get("collect") != "sum" or total.overrides:
            raise Unproven(first.span)
        self._add_sum(total, sign * side)
        self._require_alone([rule.condition for rule in total.rules])
        points = [self._whole_points(rule) for rule in total.rules]
        ends = sum(min(each, 0) for each in points), sum(max(each, 0) for each in points)
        constants = (n for each in bands for n in walk(each.condition) if isinstance(n, Constant))
        edges = [math.floor(n.value) for n in constants if isinstance(n.value, float)]
        for value in np.unique(np.clip(np.add.outer([*edges, *ends], [-1, 0, 1]), *ends))[::side]:
            found = [each for each in bands if self._holds(each.condition, name, value)]
            if len(found) != 1 or len(found[0].rules) > 1:
                raise Unproven((found or bands)[-1].rules[0].span)
            self.bands += found * (found != self.bands[-1:])

    def _whole_points(self, rule: Rule) -> float:
        if not isinstance(rule.conclusion, Constant) or float(rule.conclusion.value) % 1:
            raise Unproven(rule.span)
        return float(rule.conclusion.value)

    def _holds(self, condition: Expression, name: str, value: float) -> bool:
        def number(node: Expression) -> float:
            if isinstance(node, Read) and node.name == name:
                return value
            if not isinstance(node, Constant):
                raise Unproven(condition.span)
            return float(node.value)

        truths = []
        for test, negated in conjuncts(self._program, condition):
            if not (isinstance(test, Comparison) and test.is_of_numbers):
                raise Unproven(test.span)
            truths.append(_COMPARE[test.operator](*map(number, test.operands)) != negated)
        return all(truths)

    def _add_signs(self, rule: Rule, numbers: Sequence[object], sign: int) -> None:
        for test, negated in conjuncts(self._program, rule.condition):
            slope = self._slope(test) * (-1 if negated else 1)
            for number in numbers if slope else ():
                if not isinstance(number, Constant):
                    raise Unproven(rule.span)
                self.signs.append((number, sign * slope))

    def _slope(self, node: Expression) -> int:
        """1 if a test or a number never falls with the input, -1 if it never rises, 0 if level."""
        if not self._moves(node):
            return 0
        match node:
            case Read(self._name):
                return 1
            case Read(name) if formula := self._formula(name):
                return self._slope(formula)
            case Calculation(("-",), (left, right)) if not self._moves(right):
                return self._slope(left)
            case Comparison("=", (Read(self._name), Constant())):
                self.has_codes = True
                return 0
            case Comparison(order, (left, right)) if order[0] in "<>":
                slopes = {self._slope(left), -self._slope(right)}
                if not slopes >= {1, -1}:
                    return sum(slopes) * (1 if order[0] == ">" else -1)
            case Membership((subject,), tested) if tested.form in MONOTONIC:
                with np.errstate(all="ignore"):
                    low, high = tested.shape.membership(np, np.array([-1e100, 1e100]))
                return self._slope(subject) * int(np.sign(high - low))
            case Query("in", self._name, values):
                if isinstance(self._program.variables[self._name].domain, Range):
                    self.has_codes = True
                    return 0
                truths = [TRUTHS.get(fold(show(each))) for each in values]
                return (True in truths) - (False in truths)
        raise Unproven(node.span)

    def _formula(self, name: str) -> Expression | None:
        """What a `let` or a computed variable stands for."""
        if name in self._program.lets:
            return self._program.lets[name].value
        variable = self._program.variables[name]
        match variable.rules + variable.overrides:
            case [Rule(condition=Constant(True), conclusion=Calculation() as formula)]:
                return formula
        return None

    def _moved_rules(self, variable: Variable) -> list[Rule]:
        """The rules whose conditions read the input. Nothing else of the variable may read it."""
        for rule in variable.rules + variable.overrides:
            is_override = rule in variable.overrides
            if self._moves(rule.conclusion) or (is_override and self._moves(rule.condition)):
                raise Unproven(rule.span)
        return [rule for rule in variable.rules if self._moves(rule.condition)]

    def _require_alone(self, conditions: Sequence[Expression]) -> None:
        """With another input missing, this one's value would settle whether they are decided."""
        for each in conditions:
            if self._moves(each) and len(self._inputs(each)) > 1:
                raise Unproven(each.span)

    def _moves(self, node: object) -> bool:
        return self._name in self._inputs(node)

    def _inputs(self, node: object) -> set[str]:
        """The inputs whose values it rests on. To ask whether one is given reads no value."""
        nodes, names = walk(node) if isinstance(node, Expression) else [], set[str]()
        for each in nodes:
            if isinstance(each, Query) and each.operator == "absent":
                continue
            if isinstance(each, Read | Query) and each.name not in names:
                names.add(each.name)
                nodes += nodes_of(self._program, each.name)
        return {name for name in names if (v := self._program.variables.get(name)) and v.is_input}
