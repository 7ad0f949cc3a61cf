"""Reads a rule base as a mixture: each rule is a cluster of rows, and each set a density."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from rulelang.base.arrays import Column
from rulelang.checker.program import (
    Comparison,
    Constant,
    Expression,
    FuzzySet,
    Kind,
    Logic,
    Membership,
    Program,
    Query,
    Read,
    Rule,
)
from rulelang.errors import RulelangError, Span
from rulelang.fuzzy.shapes import Shape
from rulelang.values import Range, Value, show

Density: TypeAlias = FuzzySet | frozenset[Value]
"""A set over a number, or the values that a category or a bool takes equally often."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


@dataclass
class Cluster:
    rules: list[Rule]
    tests: dict[str, Density]
    conclusions: dict[str, Density] = field(default_factory=dict)

    @property
    def densities(self) -> dict[str, Density]:
        return self.tests | self.conclusions


class NoMixture(RulelangError):
    """The rules cannot be read as clusters."""

    def __init__(self, span: Span, reason: str) -> None:
        super().__init__(span, reason)

    def __str__(self) -> str:
        span, reason = self.args
        return f"{span.place}: {reason}"


def clusters_of(program: Program, names: Sequence[str] | None = None) -> list[Cluster]:
    """The fuzzy rules as written, joined where they share a condition and do not disagree."""
    variables = [program.variables[name] for name in names or program.variables]
    rules = [rule for each in variables if each.kind is Kind.FUZZY for rule in each.rules]
    rules.sort(key=lambda rule: (rule.span.source.name, rule.span.start))
    clusters: list[Cluster] = []
    alike: dict[object, list[Cluster]] = {}
    for rule in rules:
        tests, conclusion = _tests(program, rule), _conclusion(program, rule)
        fellows = alike.setdefault(frozenset((n, _key(each)) for n, each in tests.items()), [])
        agreeing = (
            each
            for each in fellows
            if _key(each.conclusions.get(rule.variable, conclusion)) == _key(conclusion)
        )
        if (cluster := next(agreeing, None)) is None:
            cluster = Cluster([], tests)
            fellows.append(cluster)
            clusters.append(cluster)
        cluster.rules.append(rule)
        if conclusion is not None:
            cluster.conclusions[rule.variable] = conclusion
    return clusters


def area(shape: Shape, low: float, high: float) -> Any:
    """The area between `low` and `high`, as the mean width of the cuts at all levels."""
    levels: Column = (_NODES[:, None] + 1) / 2
    with np.errstate(all="ignore"):
        cuts = shape.cut(np, levels)
    widths = sum(
        np.maximum(np.minimum(right, high) - np.maximum(left, low), 0.0 * levels)
        for left, right in cuts
    )
    return _WEIGHTS @ np.asarray(widths) / 2


def _key(density: Density | None) -> object:
    if not isinstance(density, FuzzySet):
        return density
    numbers = tuple(number.value for number in density.numbers)
    return density.label, density.form, numbers, density.hedges


def _conclusion(program: Program, rule: Rule) -> Density | None:
    conclusion = rule.conclusion
    if isinstance(conclusion, FuzzySet):
        return conclusion
    is_number = isinstance(program.variables[rule.variable].domain, Range)
    return (
        None if is_number or not isinstance(conclusion, Constant) else frozenset([conclusion.value])
    )


def _tests(program: Program, rule: Rule) -> dict[str, Density]:
    tests: dict[str, Density] = {}
    for node, negated in conjuncts(program, rule.condition):
        name, density = _density(program, node, negated)
        if not program.variables[name].is_input:
            reason = f"the rule tests '{name}', which other rules conclude; a cluster tests inputs"
            raise NoMixture(node.span, reason)
        if name in tests:
            raise NoMixture(node.span, f"the rule tests '{name}' twice; give it one set")
        tests[name] = density
    return tests


def conjuncts(program: Program, condition: Expression) -> Iterator[tuple[Expression, bool]]:
    """The tests that must all hold, and whether each is negated. A `let` is entered."""
    pending, seen = [(condition, False)], set()
    for node, negated in pending:
        if (node, negated) in seen:
            continue
        seen.add((node, negated))
        if isinstance(node, Read) and node.name in program.lets:
            pending.append((program.lets[node.name].value, negated))
        elif isinstance(node, Logic) and node.operator == "not":
            pending.append((node.operands[0], not negated))
        elif isinstance(node, Logic) and node.operator == ("or" if negated else "and"):
            pending += ((each, negated) for each in node.operands)
        elif not (isinstance(node, Constant) and node.value != negated):
            yield node, negated


def _density(program: Program, node: Expression, negated: bool) -> tuple[str, Density]:
    match node:
        case Membership((Read(name),), tested) if name in program.variables:
            return name, replace(tested, hedges=("not",) * negated + tested.hedges)
        case Comparison(operator, (Read(name), Constant() as edge)) if (
            operator[0] in "<>"
            and name in program.variables
            and isinstance(program.variables[name].domain, Range)
        ):
            form = "up" if (operator[0] == ">") != negated else "down"
            if ("=" in operator) == negated:
                beyond = math.nextafter(float(edge.value), math.inf if form == "up" else -math.inf)
                edge = replace(edge, value=beyond)
            return name, FuzzySet(form, (edge, edge), (), None, node.span)
        case Read(name) | Query("in", name):
            wanted = {show(value) for value in getattr(node, "values", (True,))}
            every = program.variables[name].domain.values
            if values := frozenset(each for each in every if (show(each) in wanted) != negated):
                return name, values
    raise NoMixture(
        node.span,
        f"'{node.span.text[:60]}' is not one test of one input; a cluster's tests are sets, values "
        "or thresholds, joined by 'and' (write an 'or' as two rules)",
    )
