"""Probabilistic variables: weights of evidence on top of the priors, and their softmax."""

import math
from collections.abc import Sequence
from functools import reduce

from rulelang.checker.order import is_graded
from rulelang.circuit import Degree, Evidence, Truth
from rulelang.compiler.degrees import Grader
from rulelang.compiler.evidence import lower_weighted
from rulelang.compiler.numbers import snapped
from rulelang.compiler.outcome import Outcome
from rulelang.compiler.scope import Scope
from rulelang.domains import Value
from rulelang.program import Distribution, Variable
from rulelang.units import Graph, Unit

_TIE = 1e-12
_IMPOSSIBLE = -1e300


def lower_probabilistic(scope: Scope, variable: Variable, grader: Grader) -> Outcome:
    graph, values = scope.graph, values_of(variable)
    scores = {
        value: [graph.unit(math.log(prior))]
        for value, prior in zip(values, variable.priors, strict=True)
    }
    vetoes: dict[Value, list[Unit]] = {value: [] for value in values}
    weighted: dict[Distribution, Evidence] = {}
    if (fitted := [each for each in variable.distributions if each.weighted]) or variable.biases:
        weighted, adjustments = lower_weighted(scope, variable, grader, fitted)
        scope.circuit.side.adjustments[variable.name] = adjustments
        for value, adjustment in adjustments.items():
            scores[value].append(adjustment)
    for distribution in variable.distributions:
        evidence = weighted.get(distribution) or _evidence(
            scope, variable, distribution, grader.grade(distribution.condition)
        )
        scope.circuit.side.evidence[distribution] = evidence
        scope.circuit.side.applies |= dict.fromkeys(distribution.rules, evidence.degree > 0.0)
        for value, score in evidence.scores.items():
            scores[value].append(score)
        for value, veto in evidence.ruled_out.items():
            vetoes[value].append(veto)
    ruled_out = [graph.any(vetoes[value]) for value in values]
    totals = [
        graph.where(out, _IMPOSSIBLE, graph.sum(scores[v]))
        for out, v in zip(ruled_out, values, strict=True)
    ]
    conflict = graph.all(ruled_out)
    beliefs = [graph.where(conflict, 0.0, belief) for belief in _softmax(graph, totals)]
    outcome = believed(scope, variable, beliefs)
    outcome.conflict = conflict
    return outcome


def values_of(variable: Variable) -> tuple[Value, ...]:
    return getattr(variable.domain, "values", ())


def believed(scope: Scope, variable: Variable, beliefs: Sequence[Unit]) -> Outcome:
    """The most probable value, if it is probable enough."""
    graph = scope.graph
    codes = [scope.circuit.code(variable.name, value) for value in values_of(variable)]
    top = graph.greatest(beliefs)
    value = graph.unit(codes[-1])
    for code, belief in reversed(list(zip(codes, beliefs, strict=True))[:-1]):
        value = graph.where(belief >= top - _TIE, code, value)
    decided = top > max(float(variable.options.get("confidence", 0.0)) - _TIE, 0.0)
    value = graph.where(decided, value, graph.nan)
    return Outcome(value, decided, graph.false, graph.false, beliefs=tuple(beliefs))


def certain_beliefs(scope: Scope, variable: Variable, outcome: Outcome) -> tuple[Unit, ...]:
    """The beliefs of a variable that was given or overridden."""
    tests = (
        outcome.equals(scope.circuit.code(variable.name, value)) for value in values_of(variable)
    )
    return tuple(scope.graph.where(test.true, 1.0, 0.0) for test in tests)


def _softmax(graph: Graph, scores: Sequence[Unit]) -> list[Unit]:
    top = reduce(graph.maximum, scores)
    weights = [graph.exp(score - top) for score in scores]
    total = reduce(Unit.__add__, weights)
    beliefs = [weight / total for weight in weights]
    # A rule's p=0.6 comes back as 0.6, and not as the float beside it.
    return [snapped(belief, 10, belief * 1e-14).as_degree() for belief in beliefs]


def _evidence(
    scope: Scope, variable: Variable, distribution: Distribution, condition: Truth | Degree
) -> Evidence:
    """Scores are log(probability / prior), shifted so that the values with no figure get none."""
    graph = scope.graph
    figures = zip(values_of(variable), distribution.probabilities, variable.priors, strict=True)
    ratios = {value: probability / prior for value, probability, prior in figures}
    base = next((ratio for value, ratio in ratios.items() if value not in distribution.stated), 0.0)
    if base:
        ratios = {value: ratios[value] for value in distribution.stated}
    base = base or 1.0
    weights = {value: math.log(ratio / base) if ratio else 0.0 for value, ratio in ratios.items()}
    if isinstance(condition, Truth):
        degree, certain = graph.where(condition.true, 1.0, 0.0), condition.true
        scores = {value: graph.where(certain, weight, 0.0) for value, weight in weights.items()}
    else:
        degree = graph.where(condition.known, condition.value, 0.0)
        certain = degree > 0.0
        scores = {value: graph.weigh(degree, weight) for value, weight in weights.items()}
    if isinstance(condition, Degree) and condition.clamped:
        # It tests a belief, so it states d·p + (1 - d)·prior, whose ratio is d·ratio + (1 - d).
        doubt, graded = 1.0 - degree, is_graded(distribution.condition, scope.lets)
        for value, ratio in ratios.items():
            odds = (degree * ratio + doubt) / (degree * base + doubt)
            mixed = graph.log(odds if ratio else graph.maximum(odds, 1e-300))
            # With crisp tests of given variables the degree is 0 or 1, where the two forms agree.
            scores[value] = (
                graph.where(condition.clamped, scores[value], mixed) if graded else mixed
            )
        certain = (degree >= 1.0) | (certain & condition.clamped)
    return Evidence(
        degree, scores, {value: certain for value, ratio in ratios.items() if not ratio}
    )
