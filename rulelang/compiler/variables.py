"""Lowers one variable of any kind, with its overrides, its given value and its domain."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from rulelang.checker.program import Constant, Expression, FuzzySet, Kind, Let, Lookup, Variable
from rulelang.compiler.crisp import claims_of, lower_crisp
from rulelang.compiler.degrees import Grader, tests_belief
from rulelang.compiler.fuzzy import lower_fuzzy
from rulelang.compiler.numbers import rounded, same
from rulelang.compiler.outcome import Outcome, choose
from rulelang.compiler.parameters import priors_of
from rulelang.compiler.probabilistic import certain_beliefs, lower_probabilistic
from rulelang.compiler.scope import Scope, any_of
from rulelang.ir.circuit import Fault, Truth, Workings
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit
from rulelang.values import Category, Range

Believer: TypeAlias = Callable[[Scope, Variable, Grader], Outcome]
"""Lowers a probabilistic variable's own rules."""


def define(scope: Scope, let: Let) -> None:
    scope.define(let)
    if let.is_condition and tests_belief(scope, let.value):
        scope.believing.add(let.name)


def lower_variable(
    scope: Scope, variable: Variable, believe: Believer = lower_probabilistic
) -> tuple[Outcome, Fault | None]:
    if not variable.as_given:
        return _lower(scope, variable, believe)
    inferred = scope.outcomes
    scope.outcomes = inferred | {name: _as_given(scope, name) for name in variable.as_given}
    with scope.aside():
        lowered = _lower(scope, variable, believe)
    scope.outcomes = inferred
    return lowered


def _as_given(scope: Scope, name: str) -> Outcome:
    """An input as if no rule concluded it; while it is not given, belief in it is its prior."""
    variable, supplied = scope.variables[name], scope.supplied[name]
    outcome = Outcome.of_value(supplied)
    if variable.priors:
        priors = priors_of(scope, variable)
        pairs = zip(certain_beliefs(scope, variable, outcome), priors, strict=True)
        outcome.beliefs = tuple(scope.graph.where(supplied.known, *pair) for pair in pairs)
    return outcome


def _lower(scope: Scope, variable: Variable, believe: Believer) -> tuple[Outcome, Fault | None]:
    grader, side = Grader(scope, variable), scope.circuit.side
    side.superseded |= dict.fromkeys(variable.rules + variable.overrides, scope.graph.false)
    side.workings[variable.name] = Workings(scope.truths, scope.numbers, grader.degrees)
    outcome = None
    if variable.is_collected:
        return _collected(scope, variable)
    if variable.name in scope.circuit.program.wholes and not variable.is_input:
        (rule,) = variable.rules
        side.applies[rule] = scope.truth(rule.condition).true
        return Outcome.of_value(scope.number(rule.conclusion)), None  # type: ignore[arg-type]
    if variable.kind is Kind.FUZZY:
        outcome = lower_fuzzy(scope, variable, grader)
    elif variable.kind is Kind.PROBABILISTIC:
        outcome = believe(scope, variable, grader)
        for rule in variable.rules:  # Of those with one condition, only the first was needed.
            grader.grade(rule.condition)
    elif variable.role != "input" or variable.rules or variable.fallback is not None:
        outcome = lower_crisp(scope, variable, variable.rules, variable.fallback)
    if outcome and variable.overrides:
        # An undecided override rules nothing out: it may yet leave the value to the other rules.
        override = replace(lower_crisp(scope, variable, variable.overrides, None), is_code=None)
        side.superseded |= dict.fromkeys(variable.rules, override.decided | override.conflict)
        outcome = _preferring(scope, variable, ~override.no_rule, override, outcome)
    if variable.role == "input":
        supplied = (
            scope.encoded(variable, variable.binding)
            if variable.binding
            else scope.supplied[variable.name]
        )
        scope.given[variable.name] = supplied.known
        given = Outcome.of_value(supplied)
        for rule in variable.rules + variable.overrides:
            side.superseded[rule] = supplied.known | side.superseded[rule]
        outcome = _preferring(scope, variable, supplied.known, given, outcome) if outcome else given
        if variable.is_input and not variable.concluded:
            scope.recipes.add_input(outcome.value, variable.domain)
    assert outcome
    if scope.doubts_gaps and variable.role == "var":
        false = scope.graph.false
        unknown = Outcome(scope.graph.nan, false, false, false, beliefs=outcome.beliefs)
        outcome = replace(
            choose(scope.graph, outcome.no_rule, unknown, outcome), strengths=outcome.strengths
        )
    return _within_domain(scope, variable, outcome)


def _collected(scope: Scope, variable: Variable) -> tuple[Outcome, Fault | None]:
    """A `collect=all` variable, whose float is the number of its distinct values."""
    graph, circuit = scope.graph, scope.circuit
    truths: dict[Unit, list[Truth]] = defaultdict(list)
    happens, stray = graph.false, graph.nan
    for claim in claims_of(scope, variable, variable.rules):
        kept, fault = _within_domain(scope, variable, Outcome.of_value(claim.value))
        truths[kept.value].append(claim.truth)
        if fault:
            strays = claim.truth.true & fault.happens
            happens, stray = happens | strays, graph.where(strays, fault.value, stray)
    members = scope.members[variable.name] = [(any_of(graph, t), x) for x, t in truths.items()]
    agree = Unit.equals if variable.domain.is_coded else same
    # Written values differ from each other, so only a computed one can repeat another.
    members.sort(key=lambda member: member[1].kind is not Op.CONSTANT)
    parts: list[Unit] = []
    for truth, value in members:
        earlier = parts if value.kind is not Op.CONSTANT else ()
        is_new = truth.true & ~graph.any(agree(each, value) for each in earlier)
        parts.append(graph.where(is_new, value, graph.nan))
    circuit.parts[variable.name] = tuple(parts)
    settled = graph.all(truth.false | (truth.true & value.known) for truth, value in members)
    count = graph.sum(graph.where(each.known, 1.0, 0.0) for each in parts)
    outcome = Outcome.of_value(graph.where(settled, count, graph.nan))
    return outcome, None if happens is graph.false else Fault(variable.name, happens, stray)


def _preferring(
    scope: Scope, variable: Variable, condition: Unit, first: Outcome, second: Outcome
) -> Outcome:
    if second.beliefs:
        first.beliefs = certain_beliefs(scope, variable, first)
    outcome = choose(scope.graph, condition, first, second)
    if second.strengths:
        marker = second.strengths[None]
        marker = marker._replace(value=scope.graph.where(condition, 0.0, marker.value))
        outcome.strengths = {**second.strengths, None: marker}
    return outcome


def _within_domain(
    scope: Scope, variable: Variable, outcome: Outcome
) -> tuple[Outcome, Fault | None]:
    """The checker has seen every written value, and the back ends see every given one."""
    graph, domain, value = scope.graph, variable.domain, outcome.value
    sources = [rule.conclusion for rule in variable.rules + variable.overrides] + [variable.binding]
    computed = "collect" in variable.options or any(
        each and _is_computed(scope, each) for each in sources
    )
    blends = isinstance(domain, Range) and variable.kind is Kind.FUZZY
    copies = all(scope.is_uncomputed(each) for each in sources if each)
    if copies and not blends and "collect" not in variable.options:
        scope.uncomputed.add(variable.name)
    if domain.is_measure and domain.places is not None and variable.concluded:
        outcome = replace(
            outcome, value=rounded(value, graph.unit(float(domain.places))), is_code=None
        )
        scope.recipes.add_rounding(outcome.value, value, domain.places)
        value = outcome.value
    if isinstance(domain, Range) and domain.bounded and (computed or domain.clamp):
        clamped = graph.minimum(graph.maximum(value, domain.low), domain.high)
        low, high = graph.unit(domain.low), graph.unit(domain.high)
        scale = max(abs(domain.low), abs(domain.high))
        outside = scope.below(value, low, scale).true | scope.below(high, value, scale).true
        if "sentinel" in variable.options:
            is_sentinel = value.equals(float(variable.options["default"]))
            clamped, outside = graph.where(is_sentinel, value, clamped), outside & ~is_sentinel
        else:
            scope.recipes.add_clamp(clamped, value, domain.low, domain.high)
        fault = None if domain.clamp else Fault(variable.name, outside, value)
        return replace(outcome, value=clamped), fault
    if isinstance(domain, Category) and not domain.open and computed:
        codes = [scope.circuit.code(variable.name, each) for each in domain.values]
        if domain.numeric and variable.name not in scope.uncomputed:
            for code in codes:
                value = graph.where(same(outcome.value, graph.unit(code)), code, value)
            outcome = replace(outcome, value=value, is_code=None)
        outside = outcome.decided & ~graph.any(value.equals(code) for code in codes)
        return outcome, Fault(variable.name, outside, value)
    return outcome, None


def _is_computed(scope: Scope, source: Expression | FuzzySet) -> bool:
    if isinstance(source, Constant):
        return source.span in scope.circuit.parameters
    return not isinstance(source, (FuzzySet, Lookup))
