"""The two networks of Goodman, Miller and Smyth (1989), as printed.

    a(x) = sigmoid((Σ w·a(y) + logit p(x)) / T)

In the hypothesis network w is `logit p(x|y) − logit p(x)`; in the uncertainty network it is the
j-measure in bits, negative for a rule that lowers its conclusion. A variable of two values is
one unit. One of more has a unit for each value, and their activations are scaled to add up to 1.
"""

import math
from dataclasses import replace
from functools import reduce

from rulelang.checker.order import order_steps
from rulelang.checker.program import Expression, Program, Step, Variable
from rulelang.checker.report import Report
from rulelang.compiler.degrees import Grader
from rulelang.compiler.evidence import Estimator, tested_values
from rulelang.compiler.outcome import Outcome
from rulelang.compiler.probabilistic import believed, values_of
from rulelang.compiler.scope import Scope
from rulelang.errors import RuleError
from rulelang.ir.circuit import Evidence
from rulelang.ir.units import Unit

_NEARLY_CERTAIN = 1 - 1e-9
_STEEPEST = 700.0


def with_feedback(program: Program) -> tuple[dict[str, Variable], tuple[Step, ...]]:
    """The variables and their order when even `evidence=` rules read each other's beliefs."""
    variables, report = dict(program.variables), Report()
    if not any(each.as_given for each in variables.values()):
        return variables, program.steps
    for name, each in variables.items():
        crisp = {other: False for other, has_priors in each.as_given.items() if not has_priors}
        variables[name] = replace(each, as_given=crisp)
    steps = order_steps(variables, program.lets, report)
    if report.errors:
        raise RuleError(report.errors)
    return variables, tuple(steps)


def lower_unit(
    network: str, temperature: float, scope: Scope, variable: Variable, grader: Grader
) -> Outcome:
    graph, side = scope.graph, scope.circuit.side
    values = values_of(variable)
    priors = dict(zip(values, variable.priors, strict=True))
    weigh = _hypothesis_weight if network == "hypothesis" else _uncertainty_weight
    estimator = Estimator(scope, lambda test: _activation(scope, grader, test))
    inflow: dict[object, list[Unit]] = {value: [] for value in values}
    for each in variable.distributions:
        degree = estimator.of(each.condition) or graph.zero
        stated = dict(zip(values, each.probabilities, strict=True))
        scores = {
            value: graph.weigh(degree, weigh(stated[value], priors[value]) / temperature)
            for value in list(each.stated)[: 1 if len(values) == 2 else None]
        }
        side.evidence[each] = Evidence(degree, scores, {})
        side.applies |= dict.fromkeys(each.rules, degree > 0.0)
        for value, score in scores.items():
            inflow[value].append(score)
    energies = [graph.sum(inflow[v]) + _logit(priors[v]) / temperature for v in values]
    if len(values) == 2:
        net = graph.sum(inflow[values[1]]) - graph.sum(inflow[values[0]])
        net += _logit(priors[values[1]]) / temperature
        energies = [-net, net]
    rising = [1.0 / (1.0 + graph.exp(graph.minimum(-each, _STEEPEST))) for each in energies]
    total = reduce(Unit.__add__, rising)
    beliefs = [(each / total).as_degree() for each in rising]
    # Explanations add a value's scores to its log-prior; this is what the sigmoid makes of the sum.
    side.adjustments[variable.name] = {
        value: graph.log(belief) - math.log(priors[value]) - graph.sum(inflow[value])
        for value, belief in zip(values, beliefs, strict=True)
    }
    if len(values) == 2:
        cooling = 1 / temperature - 1
        side.adjustments[variable.name] = {
            values[1]: graph.unit(_logit(priors[values[1]]) * cooling)
        }
    return believed(scope, variable, beliefs)


def _activation(scope: Scope, grader: Grader, test: Expression) -> Unit:
    """A free unit's belief. An unknown that no rule concludes stays at its rate, or else at 0."""
    tested = tested_values(test)
    if tested and tested[0] in scope.variables and scope.outcomes[tested[0]].beliefs:
        return scope.belief(*tested).as_degree()
    degree = grader.degree(test)
    rate = scope.circuit.program.rates.get(test, 0.0)
    return scope.graph.where(degree.known, degree.value, rate)


def _logit(p: float) -> float:
    p = min(max(p, 1 - _NEARLY_CERTAIN), _NEARLY_CERTAIN)
    return math.log(p / (1 - p))


def _hypothesis_weight(p: float, prior: float) -> float:
    return _logit(p) - _logit(prior)


def _uncertainty_weight(p: float, prior: float) -> float:
    j = sum(a * math.log2(a / b) for a, b in ((p, prior), (1 - p, 1 - prior)) if a)
    return math.copysign(j, p - prior)
