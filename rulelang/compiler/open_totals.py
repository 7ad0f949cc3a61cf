"""Keeps a belief among those that an unknown total could still lead to.

While a part of a total is missing, the rows of a table on it are undecided, and add no evidence:

    prior bad p=0.45
    if points < 8 then bad p=0.3
    if 8 <= points < 12 then bad p=0.6
    if points >= 12 then bad p=0.9

With 10 points known already, the prior is below every belief that the case can end with. So it
gives way to the mean of those in the regions that the total's bounds leave open, which is 0.75.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from rulelang.checker.dependencies import dependencies_of
from rulelang.checker.program import (
    Calculation,
    Comparison,
    Constant,
    Expression,
    Kind,
    Program,
    Query,
    Read,
    Total,
    Variable,
    walk,
)
from rulelang.compiler.amounts import places_in
from rulelang.compiler.completions import MOST_VALUES, holds_at, is_outside, literals, normalised
from rulelang.compiler.scope import Scope
from rulelang.ir.units import Unit, toposort
from rulelang.passes.rewrite import substituted

_MOST_UNITS = 300_000
"""Of all the copies of the beliefs for one total."""
_KEEPING_PLACES = {"+", "-", "min", "max", "negate"}


class _Region(NamedTuple):
    """A stretch of a total's values in which each test comes out in one way."""

    low: float
    high: float
    truths: dict[Comparison, bool]


def within_totals(scope: Scope, variable: Variable, beliefs: list[Unit]) -> list[Unit]:
    """The beliefs, moved where they lie outside those under every value of an unknown total."""
    by_total: dict[Unit, list[tuple[Comparison, bool]]] = defaultdict(list)
    totals: dict[Unit, Expression] = {}
    boundary: set[Unit] = set()
    for test, wanted in literals(scope, variable):
        boundary.update(scope.truths.get(test, ()))
        if isinstance(test, Comparison) and test.is_of_numbers:
            sides = [each for each in test.operands if not isinstance(each, Constant)]
            if len(sides) == 1 and scope.recipes.can_settle(total := scope.number(sides[0])):
                by_total[total].append((test, wanted))
                totals[total] = sides[0]
    for total, asked in by_total.items():
        if not 1 < len(asked) <= 2 * MOST_VALUES:
            continue
        regions = _regions(scope.circuit.program, totals[total], [test for test, _ in asked])
        # With no two neighbours asked for, an open total can always end where no rule holds.
        is_asked = [any(each.truths[test] == wanted for test, wanted in asked) for each in regions]
        size = len(regions) * len(toposort(beliefs, boundary))
        if any(map(all, pairwise(is_asked))) and size <= _MOST_UNITS:
            beliefs = _within(scope, totals[total], regions, beliefs, boundary)
    return beliefs


def _within(
    scope: Scope,
    total: Expression,
    regions: Sequence[_Region],
    beliefs: list[Unit],
    boundary: set[Unit],
) -> list[Unit]:
    graph, span, possible, under = scope.graph, total.span, [], []
    for low, high, truths in regions:
        bits: dict[Unit, Unit] = {}
        for test, holds in truths.items():
            true, false = scope.truth(test)
            bits |= {true: graph.unit(holds), false: graph.unit(not holds)}
        against = [bit for bit, value in bits.items() if value is graph.false]
        against += (
            scope.truth(Comparison(operator, (total, Constant(end, span)), span)).true
            for operator, end in (("<", low), (">", high))
            if math.isfinite(end)
        )
        possible.append(~graph.any(against))
        under.append(substituted(beliefs, bits, boundary))
    by_value = list(zip(*under, strict=True))

    def if_possible(own: Sequence[Unit], otherwise: float) -> list[Unit]:
        return [graph.where(*pair, otherwise) for pair in zip(possible, own, strict=True)]

    outside = graph.any(
        is_outside(belief, if_possible(own, 1.0), if_possible(own, 0.0))
        for belief, own in zip(beliefs, by_value, strict=True)
    )
    means = normalised([graph.sum(if_possible(own, 0.0)) for own in by_value])
    moved = [graph.where(outside, *pair) for pair in zip(means, beliefs, strict=True)]
    is_open = graph.sum(graph.where(each, 1.0, 0.0) for each in possible) > 1.0
    return [graph.where(is_open, *pair) for pair in zip(moved, beliefs, strict=True)]


def _regions(program: Program, total: Expression, tests: Sequence[Comparison]) -> list[_Region]:
    """Found at each written number and its neighbours, as far as the total can have them."""
    marks = {float(x.value) for test in tests for x in test.operands if isinstance(x, Constant)}
    if (places := _most_places(program, total)) > 12:
        near = {math.nextafter(x, end) for x in marks for end in (-math.inf, x, math.inf)}
    else:
        near = {round(x + step / 10**places, int(places)) for x in marks for step in (-1, 0, 1)}
    samples = [-math.inf, *sorted(near), math.inf]
    outcomes = zip(samples, *(holds_at(test, samples) for test in tests), strict=True)
    runs = (list(run) for _, run in groupby(outcomes, lambda each: each[1:]))
    return [_Region(x[0][0], x[-1][0], dict(zip(tests, x[0][1:], strict=True))) for x in runs]


def _most_places(program: Program, total: Expression) -> float:
    """The decimal places that a total can have, or infinity if its rules do not limit them."""
    known: dict[str, float] = {}

    def places(node: object) -> float:
        match node:
            case Constant(float(number)):
                return places_in(number)
            case Read(name):
                return known.get(name, math.inf)
            case Query("count") | Total("count"):
                return 0
            case Total("sum" | "min" | "max"):
                return max((places(term) for _, term in node.terms), default=0)
            case Calculation(operators, operands) if _KEEPING_PLACES.issuperset(operators):
                return max(map(places, operands))
            case Calculation(operators, operands) if {*operators} == {"*"}:
                return sum(map(places, operands))
        return math.inf

    for read in (each for each in walk(total) if isinstance(each, Read)):
        for name in dependencies_of(program, read.name):
            if (variable := program.variables.get(name)) is None:
                known[name] = places(program.lets[name].value)
            elif variable.domain.places is not None or variable.options.get("collect") == "count":
                known[name] = variable.domain.places or 0
            elif variable.kind is Kind.CRISP and variable.role != "input":
                ends = variable.domain.limits if variable.domain.clamp else ()
                written = [Constant(x, variable.span) for x in (variable.default or 0.0, *ends)]
                known[name] = max(map(places, (*written, *(r.conclusion for r in variable.rules))))
    return places(total)
