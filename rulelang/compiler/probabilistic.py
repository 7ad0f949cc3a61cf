"""Lowers probabilistic variables: weights of evidence (Good, 1950) on top of the priors.

Each true condition adds to a value's log-odds, and the beliefs are the softmax of the scores:

    prior flu p=0.2                 odds 1/4
    if fever then flu p=0.6         × 6, which is (0.6 / 0.4) / (1/4)
    if aches then flu p=0.5         × 4, so that with both the odds are 6 and the belief is 6/7
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from rulelang.checker.order import is_graded
from rulelang.checker.program import Distribution, Variable
from rulelang.compiler.completions import Terms, completed
from rulelang.compiler.degrees import Grader
from rulelang.compiler.evidence import lower_weighted
from rulelang.compiler.numbers import snapped
from rulelang.compiler.open_totals import within_totals
from rulelang.compiler.outcome import Outcome
from rulelang.compiler.parameters import log, priors_of, probabilities_of
from rulelang.compiler.scope import Scope
from rulelang.ir.circuit import Degree, Evidence, Truth
from rulelang.ir.units import Graph, Unit
from rulelang.values import Value

_TIE = 1e-12
_IMPOSSIBLE = -1e300


def lower_probabilistic(scope: Scope, variable: Variable, grader: Grader) -> Outcome:
    graph, side, values = scope.graph, scope.circuit.side, values_of(variable)
    positions = {value: position for position, value in enumerate(values)}
    weighted: dict[Distribution, Evidence] = {}
    terms: list[tuple[int, Unit]] = []
    if (fitted := [each for each in variable.distributions if each.weighted]) or variable.biases:
        weighted, side.adjustments[variable.name] = lower_weighted(scope, variable, grader, fitted)
        terms += ((positions[v], each) for v, each in side.adjustments[variable.name].items())
    for distribution in variable.distributions:
        evidence = side.evidence[distribution] = weighted.get(distribution) or _evidence(
            scope, variable, distribution, grader.grade(distribution.condition)
        )
        side.applies |= dict.fromkeys(distribution.rules, evidence.degree > 0.0)
        for units in (evidence.scores, evidence.ruled_out):
            terms += ((positions[value], unit) for value, unit in units.items())
    log_priors = [graph.unit(log(prior)) for prior in priors_of(scope, variable)]
    scores, vetoes = _tallied(graph, [*enumerate(log_priors), *terms], len(values))

    def believe(old: Terms, new: Terms) -> list[Unit]:
        """The beliefs with some terms replaced. What rules out a value now will always do so."""
        lost, _ = _tallied(graph, old, len(values))
        gained, more_vetoes = _tallied(graph, new, len(values))
        kept = log_priors if len(old) == len(terms) else map(Unit.__sub__, scores, lost)
        ruled_out = more_vetoes if len(old) == len(terms) else map(or_, vetoes, more_vetoes)
        return _softmax(graph, list(map(Unit.__add__, kept, gained)), list(ruled_out))

    beliefs = plain = believe((), ())
    if not (fitted or variable.biases):
        beliefs = completed(scope, variable, grader, tuple(terms), believe)
        beliefs = within_totals(scope, variable, beliefs)
    if beliefs != plain:
        side.adjustments[variable.name] = {
            value: graph.where(old > 0.0, graph.log(graph.maximum(new, 1e-300) / old), 0.0)
            for value, old, new in zip(values, plain, beliefs, strict=True)
        }
    # A rule's p=0.6 comes back as 0.6, and not as the float beside it.
    beliefs = [snapped(belief, 10, belief * 1e-14).as_degree() for belief in beliefs]
    outcome = believed(scope, variable, beliefs)
    outcome.conflict = graph.all(vetoes)
    return outcome


def _tallied(
    graph: Graph, terms: Iterable[tuple[int, Unit]], count: int
) -> tuple[list[Unit], list[Unit]]:
    """Each value's score, and whether it is ruled out."""
    scores: list[list[Unit]] = [[] for _ in range(count)]
    vetoes: list[list[Unit]] = [[] for _ in range(count)]
    for position, unit in terms:
        (vetoes if unit.sort == "bit" else scores)[position].append(unit)
    return list(map(graph.sum, scores)), list(map(graph.any, vetoes))


def values_of(variable: Variable) -> tuple[Value, ...]:
    return variable.domain.values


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


def _softmax(graph: Graph, scores: Sequence[Unit], ruled_out: Sequence[Unit]) -> list[Unit]:
    """The beliefs, which are all 0 if every value is ruled out."""
    scores = [graph.where(out, _IMPOSSIBLE, x) for out, x in zip(ruled_out, scores, strict=True)]
    top = reduce(graph.maximum, scores)
    weights = [graph.exp(score - top) for score in scores]
    total, conflict = reduce(Unit.__add__, weights), graph.all(ruled_out)
    return [graph.where(conflict, 0.0, weight / total).as_degree() for weight in weights]


def _evidence(
    scope: Scope, variable: Variable, distribution: Distribution, condition: Truth | Degree
) -> Evidence:
    """Scores are log(probability / prior), shifted so that the values with no figure get none."""
    graph, probabilities = scope.graph, probabilities_of(scope, variable, distribution)
    figures = zip(values_of(variable), probabilities, priors_of(scope, variable), strict=True)
    ratios = {value: probability / prior for value, probability, prior in figures}
    base = next((ratio for value, ratio in ratios.items() if value not in distribution.stated), 0.0)
    if base:
        ratios = {value: ratios[value] for value in distribution.stated}
    base = base or 1.0
    weights = {value: log(ratio / base) if ratio else 0.0 for value, ratio in ratios.items()}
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
