"""The picture of one fuzzy variable's inference: a row of plots for each rule, then their union.

Several files' versions of a rule share a row, each in its colour.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from rulelang.base.arrays import Array
from rulelang.checker.program import (
    Constant,
    Expression,
    FuzzySet,
    Logic,
    Membership,
    Read,
    Rule,
    Variable,
    tests_in,
    walk,
)
from rulelang.explain.conditions import Conditions, Detail
from rulelang.explain.nodes import short_place
from rulelang.explain.variables import defuzzifier_text, rule_text
from rulelang.fuzzy.operators import OPERATORS
from rulelang.fuzzy.shapes import Hedged
from rulelang.report.plots import WIDE, Curve, Marker, extent, outline, set_plot
from rulelang.runtime.evaluation import Evaluation
from rulelang.syntax.words import words_at
from rulelang.values.figures import brief, share

_MOST_ROWS = 16
_MOST_TESTS = 12
_INK = "#1c2128"


class Figure(NamedTuple):
    plot: Markup | None
    caption: str
    readings: list[tuple[str, str]]
    """A colour and a figure for each file."""
    seen: str = ""


class Row(NamedTuple):
    text: str
    place: str
    tests: list[Figure]
    conclusion: Figure
    strength: float


class Inference(NamedTuple):
    name: str
    rows: list[Row]
    hidden: int
    result: Figure


class Side:
    """One file's version of the variable."""

    def __init__(self, evaluation: Evaluation, variable: Variable, colour: str) -> None:
        self.evaluation, self.variable, self.colour = evaluation, variable, colour
        self.conditions = Conditions(evaluation, variable.name, lambda _: None, Detail(True, False))

    def strength(self, rule: Rule) -> float | None:
        if self.conditions.degree(rule.condition) is None:
            return None
        return float(self.evaluation.trace[self.evaluation.circuit.side.strengths[rule]])

    def added(self, rule: Rule) -> float | None:
        """What the rule adds, if the result is a sum of plain numbers."""
        is_sum = self.variable.choice("defuzzify") == "weighted_sum"
        if is_sum and isinstance(rule.conclusion, Constant) and (strength := self.strength(rule)):
            return strength * float(rule.conclusion.value)
        return None

    def tests(self, condition: Expression) -> list[Expression]:
        """With graded lets opened, and each `not` kept with the single test that it is on."""
        lets, pending = self.evaluation.circuit.program.lets, [condition]
        found: list[Expression] = []
        while pending and len(found) < _MOST_TESTS:
            node = pending.pop()
            if isinstance(node, Read) and node.name in lets and lets[node.name].graded:
                pending.append(lets[node.name].value)
            elif isinstance(node, Logic) and len(tests_in(node)) > 1:
                pending += reversed(node.operands)
            else:
                found.append(node)
        return found

    def implied(self, rule: Rule) -> Curve:
        assert isinstance(rule.conclusion, FuzzySet)
        shape, strength = rule.conclusion.shape, self.strength(rule) or 0.0
        imply = OPERATORS[self.variable.choice("implication")]
        return Curve(
            lambda x: imply(np, strength, shape.membership(np, x)),
            shape.landmarks(),
            self.colour,
            filled=True,
        )


def inference(sides: Sequence[Side], full: bool) -> Inference:
    versions: dict[object, list[tuple[Side, Rule]]] = defaultdict(list)
    for side in sides:
        seen: Counter[object] = Counter()
        for rule in sorted(side.variable.rules, key=lambda rule: rule.span.start):
            likeness = (
                tuple(map(_likeness, side.tests(rule.condition))),
                getattr(rule.conclusion, "label", None),
            )
            seen[likeness] += 1
            versions[likeness, seen[likeness]].append((side, rule))
    groups = list(versions.values())
    if len(groups) > _MOST_ROWS and not full:
        groups.sort(key=lambda group: -_strongest(group))
        groups = (list(filter(_strongest, groups)) or groups)[:_MOST_ROWS]
    return Inference(
        sides[0].variable.name, list(map(_row, groups)), len(versions) - len(groups), _result(sides)
    )


def _strongest(group: Sequence[tuple[Side, Rule]]) -> float:
    return max(abs(side.added(rule) or side.strength(rule) or 0.0) for side, rule in group)


def _likeness(test: Expression) -> object:
    """The same for two files' versions of a test, whose sets may have other numbers."""
    (core,) = tests_in(test)
    return (
        (core.operands[0].span.text, core.set.label, core is test)
        if isinstance(core, Membership)
        else test.span.text
    )


def _row(group: Sequence[tuple[Side, Rule]]) -> Row:
    (first, rule), sides = group[0], [side for side, _ in group]
    columns = zip(*(side.tests(each.condition) for side, each in group), strict=True)
    tests = [_test(list(zip(sides, column, strict=True))) for column in columns]
    readings = [(side.colour, _figure(side.strength(each))) for side, each in group]
    sets = [
        (side, each, each.conclusion)
        for side, each in group
        if isinstance(each.conclusion, FuzzySet)
    ]
    plot = None
    if sets:
        curves = [outline(fuzzy_set.shape, side.colour, faint=True) for side, _, fuzzy_set in sets]
        curves += [side.implied(each) for side, each, _ in sets if side.strength(each)]
        plot = set_plot(curves, *_extent(sides))
    added = first.added(rule) if len(group) == 1 else None
    adds = "" if added is None else f"so it adds {brief(added, 4)}"
    conclusion = Figure(plot, words_at(rule.conclusion_span), readings, adds)
    return Row(
        rule_text(rule, first.conditions),
        short_place(rule.span),
        tests,
        conclusion,
        _strongest(group),
    )


def _test(versions: Sequence[tuple[Side, Expression]]) -> Figure:
    first, test = versions[0]
    readings = [(side.colour, _figure(side.conditions.degree(each))) for side, each in versions]
    shapes, curves, markers, name = [], [], [], ""
    for side, each in versions:
        (core,) = tests_in(each)
        if not isinstance(core, Membership):
            return Figure(None, words_at(test.span), readings)
        shape, name = core.set.shape, getattr(core.operands[0], "name", "")
        shapes.append(shape)
        for _ in takewhile(lambda node: isinstance(node, Logic), walk(each)):
            shape = Hedged("not", shape)
        curves.append(outline(shape, side.colour))
        if (x := side.conditions.number(core.operands[0])) is not None:
            colour = side.colour if len(versions) > 1 else _INK
            markers.append(Marker(x, colour, side.conditions.degree(each)))
    variable = first.evaluation.circuit.program.variables.get(name)
    ends = extent(variable.domain if variable else None, shapes, [marker.x for marker in markers])
    seen = f"at {brief(markers[0].x, 4)}" if len({each.x for each in markers}) == 1 else ""
    return Figure(set_plot(curves, *ends, markers), words_at(test.span), readings, seen)


def _extent(sides: Sequence[Side]) -> tuple[float, float]:
    conclusions = (rule.conclusion for side in sides for rule in side.variable.rules)
    shapes = (each.shape for each in conclusions if isinstance(each, FuzzySet))
    return extent(sides[0].variable.domain, shapes)


def _result(sides: Sequence[Side]) -> Figure:
    name, curves, markers = sides[0].variable.name, [], []
    for side in sides:
        fired = [
            rule
            for rule in side.variable.rules
            if isinstance(rule.conclusion, FuzzySet) and side.strength(rule)
        ]
        if fired:
            curves.append(_joined(side, [side.implied(rule) for rule in fired]))
            if isinstance(value := side.evaluation.value(name), float):
                markers.append(Marker(value, side.colour if len(sides) > 1 else _INK, 0.0))
    readings = [(side.colour, side.evaluation.describe(name, digits=4)) for side in sides]
    if not curves:
        return Figure(None, "", readings)
    caption = f"the {defuzzifier_text(sides[0].variable)}"
    return Figure(set_plot(curves, *_extent(sides), markers, WIDE), caption, readings)


def _joined(side: Side, curves: Sequence[Curve]) -> Curve:
    join = OPERATORS[side.variable.choice("aggregation")]

    def heights(x: Array) -> Array:
        return reduce(lambda a, b: join(np, a, b), [curve.heights(x) for curve in curves])

    return Curve(heights, [x for curve in curves for x in curve.corners], side.colour, filled=True)


def _figure(degree: float | None) -> str:
    return "undecided" if degree is None else share(degree)
