"""Fuzzy variables: Mamdani for sets, Sugeno for numbers, and the strongest for categories."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from rulelang.base.decimals import DEGREE_TOLERANCE
from rulelang.checker.program import Constant, FuzzySet, Rule, Variable
from rulelang.compiler.crisp import alternatives
from rulelang.compiler.defuzzify.mamdani import defuzzify
from rulelang.compiler.degrees import Grader, aggregate
from rulelang.compiler.numbers import is_tidy, tidy
from rulelang.compiler.outcome import Outcome
from rulelang.compiler.scope import Scope
from rulelang.fuzzy import shapes
from rulelang.ir.circuit import Degree
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Unit
from rulelang.values import Range


class Firing(NamedTuple):
    rule: Rule
    strength: Unit
    condition: Degree


class _Verdict(NamedTuple):
    """The value when any rule fires, and whether one does."""

    value: Unit
    fires: Unit
    tied: Unit


def lower_fuzzy(scope: Scope, variable: Variable, grader: Grader) -> Outcome:
    graph, firings = scope.graph, []
    for rule in variable.rules:
        condition = grader.degree(rule.condition)
        weight = graph.unit(
            scope.figure(rule.options["weight"]) if "weight" in rule.options else 1.0
        )
        strength = scope.circuit.side.strengths[rule] = condition.value * weight.as_degree()
        scope.circuit.side.applies[rule] = condition.known & (strength > 0.0)
        firings.append(Firing(rule, strength, condition))
    settled = _settled(graph, firings)
    if variable.choice("defuzzify") == "tsukamoto":
        verdict = _tsukamoto(scope, variable, firings)
    elif isinstance(variable.rules[0].conclusion, FuzzySet):
        verdict = _mamdani(scope, variable, firings)
    elif isinstance(variable.domain, Range):
        verdict = _sugeno(scope, variable, firings)
    else:
        verdict = _strongest(scope, variable, firings)
    default = variable.fallback
    fallback = graph.nan if default is None else scope.circuit.code(variable.name, default)
    value = graph.where(settled, graph.where(verdict.fires, verdict.value, fallback), graph.nan)
    no_rule = settled & ~verdict.fires if default is None else graph.false
    outcome = Outcome(value, value.known, no_rule, settled & verdict.fires & verdict.tied)
    if variable.choice("chain") == "strength":
        outcome.strengths = _chained_strengths(scope, variable, firings, settled)
    return outcome


def _settled(graph: Graph, firings: Sequence[Firing]) -> Unit:
    return graph.all([firing.condition.known for firing in firings])


def _mamdani(scope: Scope, variable: Variable, firings: Sequence[Firing]) -> _Verdict:
    sets = [
        (each.rule.conclusion, each.strength)
        for each in firings
        if isinstance(each.rule.conclusion, FuzzySet)
    ]
    return _Verdict(*defuzzify(scope, variable, sets), scope.graph.false)


def _sugeno(scope: Scope, variable: Variable, firings: Sequence[Firing]) -> _Verdict:
    graph = scope.graph
    groups: dict[Unit, list[Unit]] = defaultdict(list)
    for rule, strength, _ in firings:
        assert not isinstance(rule.conclusion, FuzzySet)
        groups[scope.number(rule.conclusion)].append(strength)
    joins_rules = variable.options.get("aggregation", "sum") != "sum"
    weights, terms = [], []
    for value, strengths in groups.items():
        for strength in [aggregate(graph, variable, strengths)] if joins_rules else strengths:
            weights.append(strength)
            # An expression that is unknown matters only where its rule fires.
            is_written = value.kind is Op.CONSTANT or isinstance(value.payload, Constant)
            is_finite = is_written and value is not graph.nan
            terms.append(
                graph.weigh(strength, value)
                if is_finite
                else graph.where(strength > 0.0, strength * value, 0.0)
            )
    total = graph.sum(weights)
    is_mean = variable.choice("defuzzify") != "weighted_sum"
    result = graph.apply(Op.FINITE, graph.sum(terms) / total if is_mean else graph.sum(terms))
    written = [value.payload for value in groups if value.kind is Op.CONSTANT]
    result = _blended(scope, variable, result, written if len(written) == len(groups) else [])
    return _Verdict(result, total > 0.0, graph.false)


def _tsukamoto(scope: Scope, variable: Variable, firings: Sequence[Firing]) -> _Verdict:
    """Each rule gives the place where its monotonic set is as high as the rule is strong."""
    graph = scope.graph
    groups: dict[tuple[Any, ...], list[Unit]] = defaultdict(list)
    for rule, strength, _ in firings:
        assert isinstance(rule.conclusion, FuzzySet)
        groups[*scope.set_key(rule.conclusion), rule.conclusion.hedges].append(strength)
    weights, terms = [], []
    for key, strengths in groups.items():
        joins_rules = "aggregation" in variable.options
        for strength in [aggregate(graph, variable, strengths)] if joins_rules else strengths:
            ((left, right),) = shapes.build(*key).cut(graph, strength)
            # The open end is a constant unless the set is being tuned, so no choice remains.
            left, right = graph.unit(left), graph.unit(right)
            is_rising = right.equals(math.inf) if right.kind is Op.CONSTANT else left > -math.inf
            place = graph.where(is_rising, left, right)
            weights.append(strength)
            terms.append(graph.where(strength > 0.0, strength * place, 0.0))
    total = graph.sum(weights)
    mean = graph.apply(Op.FINITE, graph.sum(terms) / total)
    places = [x for key in groups for x in shapes.build(*key).landmarks()]
    if all(isinstance(x, float) for x in places):
        mean = _blended(scope, variable, mean, places)
    return _Verdict(mean, total > 0.0, graph.false)


def _blended(scope: Scope, variable: Variable, mean: Unit, constants: Sequence[float]) -> Unit:
    """A mean without its noise, which is that of its largest constant if they are of like size."""
    sizes = [abs(each) for each in constants if each]
    if sizes and max(sizes) <= 1e4 * min(sizes):
        scale = scope.circuit.scales[variable.name] = max(sizes)
        mean = tidy(mean, scale)
        if all(is_tidy(each, scale) for each in sizes):
            return mean
    return scope.graph.apply(Op.DECIMAL, mean, abs(mean))


def _strongest(scope: Scope, variable: Variable, firings: Sequence[Firing]) -> _Verdict:
    graph = scope.graph
    groups: dict[Unit, list[Unit]] = defaultdict(list)
    doubts = []
    for rule, strength, _ in firings:
        for proviso, value in alternatives(scope, variable, rule):
            groups[value].append(graph.where(proviso.true, strength, 0.0))
            doubts.append(~((proviso.true | proviso.false) & value.known) & (strength > 0.0))
    strengths = {value: aggregate(graph, variable, each) for value, each in groups.items()}
    if variable.choice("aggregation") != "max":
        strengths = {value: _pooled(variable, value, strengths) for value in strengths}
    top = reduce(graph.maximum, strengths.values())
    if variable.only_affirmed:
        return _Verdict(graph.where(top > 0.5 + DEGREE_TOLERANCE, 1.0, 0.0), top > 0.0, graph.false)
    leading = [
        (strength >= top * (1 - DEGREE_TOLERANCE), value) for value, strength in strengths.items()
    ]
    highest = reduce(graph.maximum, [graph.where(leads, value, -1e308) for leads, value in leading])
    tied = graph.any(leads & (value < highest) for leads, value in leading)
    doubt = graph.any(doubts)
    return _Verdict(
        graph.where(tied | doubt, graph.nan, highest), (top > 0.0) | doubt, tied & ~doubt
    )


def _pooled(variable: Variable, value: Unit, strengths: Mapping[Unit, Unit]) -> Unit:
    """A value's strength, with that of the other conclusions that turn out to be the same."""
    graph, shares = value.graph, [strengths[value]]
    for other, strength in strengths.items():
        if other is not value and (other.kind, value.kind) != (Op.CONSTANT, Op.CONSTANT):
            shares.append(graph.where(value.equals(other), strength, 0.0))
    return aggregate(graph, variable, shares)


def _chained_strengths(
    scope: Scope, variable: Variable, firings: Sequence[Firing], settled: Unit
) -> dict[object, Degree]:
    """By name and shape. A set with no name is the same as any of its shape."""
    graph = scope.graph

    def shape_of(each: FuzzySet | Constant) -> object:
        is_set = isinstance(each, FuzzySet)
        return scope.set_key(each) if is_set else ("tri", (scope.figure(each),) * 3)  # type: ignore[arg-type]

    names: dict[object, list[str]] = defaultdict(list)
    for name, each in variable.sets.items():
        names[shape_of(each)].append(name)
    groups: dict[object, list[Firing]] = defaultdict(list)
    for firing in firings:
        each = firing.rule.conclusion  # type: ignore[assignment]
        if isinstance(each, (FuzzySet, Constant)) and "not" not in getattr(each, "hedges", ()):
            alike = names[shape := shape_of(each)]
            own = [name for name in alike if variable.sets[name].span == each.span]
            for label in (None, *(own or alike)):
                groups[label, shape].append(firing)
    strengths: dict[object, Degree] = {None: Degree(graph.one, settled)}
    for key, group in groups.items():
        strength = graph.minimum(aggregate(graph, variable, [each.strength for each in group]), 1.0)
        known = _settled(graph, group)
        strengths[key] = Degree(strength.as_degree(), known)
    return strengths
