"""Keeps a belief among those that the values of a missing input would lead to.

An undecided rule adds no evidence. That is wrong when rules cover every value of the input:

    prior jam p=0.17
    if rain and crash then jam p=0.95
    if rain and not crash then jam p=0.9

In the rain a jam is at least 0.9 likely, whatever is known of crashes. So the evidence is lowered
again under each value of each covered input. Where the belief without an input lies outside the
beliefs under its values, it becomes their mean, which here is 0.925.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple, TypeAlias

from rulelang.base.decimals import DEGREE_TOLERANCE
from rulelang.checker.program import (
    AtLeast,
    Comparison,
    Constant,
    Expression,
    Logic,
    Query,
    Read,
    Variable,
    operands,
    walk,
)
from rulelang.compiler.degrees import Grader
from rulelang.compiler.parameters import Figure, priors_of
from rulelang.compiler.scope import Scope
from rulelang.ir.units import Unit, toposort
from rulelang.passes.rewrite import substituted
from rulelang.values import Bool, Category, Range

Terms: TypeAlias = tuple[tuple[int, Unit], ...]
"""Pairs of a value's position and either a score for it, or a bit that rules it out."""
MOST_VALUES = 256
_MOST_STEPS = 300_000
"""Of lowering again. Past this, the inputs that share rules are completed one at a time."""
_STEPS_A_BELIEF = 20
_MOST_LINKED = 100
_MOST_JOINT_CASES = 81
_FITTING_ROUNDS = 200
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class _Input(NamedTuple):
    source: Unit
    samples: list[float]
    """Its codes, or a number from each region that its tests tell apart, rising."""
    weights: Sequence[Figure]


class _TooLarge(Exception):
    pass


def completed(
    scope: Scope,
    variable: Variable,
    grader: Grader,
    terms: Terms,
    believe: Callable[[Terms, Terms], list[Unit]],
) -> list[Unit]:
    """The beliefs. `believe(old, new)` gives those with some of the terms replaced by others."""
    graph, plain = scope.graph, believe((), ())
    inputs, boundary = _covered_inputs(scope, variable, grader)
    if not inputs:
        return plain
    groups = _Groups(inputs, terms, boundary, believe)
    results = [groups.completed(each) for each in groups.worth_completing(len(plain) == 2)]
    if not results:
        return plain
    beliefs = results[0]
    for other in results[1:]:
        ratios = (graph.where(b > 0.0, a / b, 0.0) for a, b in zip(other, plain, strict=True))
        beliefs = normalised([a * b for a, b in zip(beliefs, ratios, strict=True)])
    all_given = graph.all(each.source.known for each in inputs)
    return [graph.where(all_given, *pair) for pair in zip(plain, beliefs, strict=True)]


def normalised(shares: Sequence[Unit]) -> list[Unit]:
    graph = shares[0].graph
    total = graph.sum(shares)
    return [graph.where(total > 0.0, share / total, 0.0).as_degree() for share in shares]


def literals(scope: Scope, variable: Variable) -> Iterator[tuple[Expression, bool]]:
    """Each test in the variable's conditions, and whether a rule wants it true or false."""
    pending = [(each.condition, True) for each in variable.distributions]
    seen = set(pending)
    for node, wanted in pending:
        if isinstance(node, (Logic, AtLeast)):
            is_negation = isinstance(node, Logic) and node.operator == "not"
            inner = [(each, wanted != is_negation) for each in node.operands]
        elif isinstance(node, Read) and node.name in scope.lets:
            inner = [(scope.lets[node.name].value, wanted)]
        else:
            yield node, wanted
            continue
        pending += (each for each in inner if each not in seen)
        seen.update(inner)


def _subject(test: Expression) -> str | None:
    """The variable, if the test only sets it against written values."""
    if isinstance(test, Read) or (isinstance(test, Query) and test.operator == "in"):
        return test.name
    is_of_numbers = isinstance(test, Comparison) and test.is_of_numbers
    if is_of_numbers and {*map(type, operands(test))} == {Read, Constant}:
        return next(each.name for each in operands(test) if isinstance(each, Read))
    return None


def _covered_inputs(
    scope: Scope, variable: Variable, grader: Grader
) -> tuple[list[_Input], set[Unit]]:
    """The inputs whose every value some rule asks for, and the units of all the other tests."""
    by_subject: dict[str | None, list[tuple[Expression, bool]]] = defaultdict(list)
    for test, wanted in literals(scope, variable):
        by_subject[_subject(test)].append((test, wanted))
    nodes = (node for test, _ in by_subject.get(None, ()) for node in walk(test))
    used_otherwise = {node.name for node in nodes if isinstance(node, (Read, Query))}
    inputs = {}
    for name, own in by_subject.items():
        each = scope.variables.get(name or "")
        if each and each.role == "input" and name not in used_otherwise:
            is_provided_for = each.rules or each.overrides or each.default is not None
            if not is_provided_for and (covered := _covered(scope, each, own)):
                inputs[name] = covered
    others = (test for name, own in by_subject.items() if name not in inputs for test, _ in own)
    boundary = {unit for test in others for unit in grader.grade(test) if unit} if inputs else set()
    return list(inputs.values()), boundary | {each.source for each in inputs.values()}


def _covered(
    scope: Scope, variable: Variable, tests: Sequence[tuple[Expression, bool]]
) -> _Input | None:
    name, domain, circuit = variable.name, variable.domain, scope.circuit
    source = scope.supplied.get(name) if variable.priors else scope.outcomes[name].value
    if source is None or domain.open or not isinstance(domain, (Bool, Category, Range)):
        return None
    if isinstance(domain, Range):
        bits = [bit for test, _ in tests for bit in scope.truth(test)]
        samples = scope.samples(source, toposort(bits, [source]), domain)
    else:
        samples = sorted(circuit.code(name, value) for value in domain.values)
    if not 1 < len(samples) <= MOST_VALUES:
        return None

    def holds(test: Expression) -> list[bool]:
        if isinstance(test, Comparison):
            return holds_at(test, samples)
        values = (True,) if isinstance(domain, Bool) else getattr(test, "values", ())
        codes = {circuit.code(name, value) for value in values}
        return [sample in codes for sample in samples]

    truths = {test: holds(test) for test, _ in tests}
    asked = ([truth == wanted for truth in truths[test]] for test, wanted in tests)
    if not all(map(any, zip(*asked, strict=True))):
        return None
    if variable.priors:
        codes = (circuit.code(name, value) for value in domain.values)
        priors = dict(zip(codes, priors_of(scope, variable), strict=True))
        return _Input(source, samples, [priors[code] for code in samples])
    rates = circuit.program.rates
    stated = {tuple(truths[test]): rates[test] for test in truths if test in rates}
    return _Input(source, samples, _fitted(len(samples), stated))


def holds_at(test: Comparison, numbers: Sequence[float]) -> list[bool]:
    """Whether a test against a written number holds when its other side is each of these."""
    compare = _OPERATORS.get(test.operator, operator.eq)
    return [compare(*(getattr(side, "value", x) for side in test.operands)) for x in numbers]


def is_outside(belief: Unit, lows: Sequence[Unit], highs: Sequence[Unit]) -> Unit:
    """Whether a belief is below all of the `lows`, or above all of the `highs`."""
    graph = belief.graph
    is_below = belief < reduce(graph.minimum, lows) * (1 - DEGREE_TOLERANCE)
    return is_below | (belief > reduce(graph.maximum, highs) * (1 + DEGREE_TOLERANCE))


def _fitted(count: int, rates: Mapping[tuple[bool, ...], float]) -> list[float]:
    """The most even weights under which each test holds at its rate, by proportional fitting."""
    weights = [1 / count] * count
    for holds, rate in list(rates.items()) * _FITTING_ROUNDS:
        now = math.fsum(weight for weight, each in zip(weights, holds, strict=True) if each)
        rest = math.fsum(weights) - now
        if now > 0 and rest > 0:
            factors = {True: rate / now, False: (1 - rate) / rest}
            weights = [weight * factors[each] for weight, each in zip(weights, holds, strict=True)]
    return weights


class _Groups:
    """Completes the inputs that share rules together, and the others apart unless they are few."""

    def __init__(
        self,
        inputs: list[_Input],
        terms: Terms,
        boundary: set[Unit],
        believe: Callable[[Terms, Terms], list[Unit]],
    ) -> None:
        self._inputs, self._terms, self._boundary = inputs, terms, boundary
        self._believe = believe
        self._steps = 0
        self._can_move = False
        masks = {each.source: 1 << index for index, each in enumerate(inputs)}
        for unit in toposort((unit for _, unit in terms), boundary):
            if unit not in masks:
                inner = () if unit in boundary else map(masks.__getitem__, unit.operands)
                masks[unit] = reduce(operator.or_, inner, 0)
        self._masks = [masks[unit] for _, unit in terms]
        """For each term, a bit for each input that it reads."""

    def worth_completing(self, is_binary: bool) -> list[int]:
        """The groups, each as a bit for each of its inputs."""
        linked: list[int] = []
        for mask in filter(None, dict.fromkeys(self._masks)):
            joined = reduce(operator.or_, (each for each in linked if each & mask), mask)
            linked = [*(each for each in linked if not each & mask), joined]
        groups = []
        for group in linked:
            try:
                groups += [group] * self._matters(group, is_binary)
            except _TooLarge:
                for single in (1 << index for index in self._members(group)):
                    with suppress(_TooLarge):
                        groups += [single] * self._matters(single, is_binary)
        everything = reduce(operator.or_, groups, 0)
        cases = math.prod(len(self._inputs[i].samples) + 1 for i in self._members(everything))
        return [everything] if groups and cases <= _MOST_JOINT_CASES else groups

    def _members(self, group: int) -> list[int]:
        return [index for index in range(group.bit_length()) if group >> index & 1]

    def _matters(self, group: int, is_binary: bool) -> bool:
        """With two values, other evidence cannot change which side of its completions it is on."""
        self._can_move = not is_binary
        self._complete(group, self._terms, _MOST_STEPS)
        return self._can_move

    def completed(self, group: int) -> list[Unit]:
        return self._complete(group, None, math.inf)

    def _complete(self, group: int, removed: Terms | None, most_steps: float) -> list[Unit]:
        """The beliefs with the group's inputs completed, from all the terms but those `removed`."""
        own = tuple(t for t, mask in zip(self._terms, self._masks, strict=True) if mask & group)
        inputs, self._steps = [self._inputs[index] for index in self._members(group)], 0
        done: dict[tuple[Terms, int], list[Unit]] = {}

        def beliefs(terms: Terms, depth: int) -> list[Unit]:
            if (terms, depth) not in done:
                if self._steps > most_steps or depth > _MOST_LINKED:
                    raise _TooLarge
                if depth == len(inputs) or not terms:
                    done[terms, depth] = self._believe(removed or own, terms)
                else:
                    first = inputs[depth]
                    cases = (self._under(terms, first, x) for x in (math.nan, *first.samples))
                    done[terms, depth] = self._among(first, *(beliefs(t, depth + 1) for t in cases))
                self._steps += _STEPS_A_BELIEF * len(done[terms, depth])
            return done[terms, depth]

        return beliefs(own, 0)

    def _under(self, terms: Terms, missing: _Input, value: float) -> Terms:
        """The terms that can still count when the input has this value."""
        self._steps += len(terms)
        given = {missing.source: missing.source.graph.unit(value)}
        units = substituted([unit for _, unit in terms], given, self._boundary)
        pairs = zip(terms, units, strict=True)
        return tuple((position, unit) for (position, _), unit in pairs if not unit.is_constant(0))

    def _among(self, missing: _Input, without: list[Unit], *under: list[Unit]) -> list[Unit]:
        if all(each == without for each in under):
            return without
        graph, by_value = missing.source.graph, list(zip(*under, strict=True))
        outside = graph.any(map(is_outside, without, by_value, by_value))
        self._can_move |= outside is not graph.false
        sums = [graph.sum(map(graph.weigh, own, missing.weights)) for own in by_value]
        beliefs = []
        for belief, own, mean in zip(without, by_value, normalised(sums), strict=True):
            given = own[0]
            for start, each in zip(missing.samples[1:], own[1:], strict=True):
                given = graph.where(missing.source >= start, each, given)
            unseen = graph.where(outside, mean, belief)
            beliefs.append(graph.where(missing.source.known, given, unseen))
        return beliefs
