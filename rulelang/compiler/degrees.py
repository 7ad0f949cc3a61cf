"""Lowers graded conditions, under the operators of the variable that they conclude.

A condition becomes a degree, and a bit that says whether the degree is known. An unknown part
counts as 0 in the degree, and leaves it unknown unless another part settles it:

    t is hot and h is damp      degree: min(hot(t), damp(h))
                                known:  t and h are known, or one that is known has the degree 0
"""

from collections.abc import Sequence
from functools import reduce

from rulelang.base.decimals import DEGREE_TOLERANCE
from rulelang.checker.order import is_graded
from rulelang.checker.program import (
    Expression,
    Kind,
    Logic,
    Membership,
    Query,
    Read,
    Total,
    Variable,
    tests_in,
    walk,
)
from rulelang.compiler.parameters import priors_of
from rulelang.compiler.scope import Scope
from rulelang.compiler.totals import Items
from rulelang.fuzzy import shapes
from rulelang.fuzzy.operators import OPERATORS
from rulelang.ir.circuit import Degree, Truth
from rulelang.ir.units import Graph, Unit


class Grader:
    """For a probabilistic variable, a test of another one is graded too, by its belief."""

    def __init__(self, scope: Scope, variable: Variable) -> None:
        self._scope = scope
        self._graph = scope.graph
        self._operators = {name: variable.choice(name) for name in ("and", "or")}
        self._chaining = variable.kind is Kind.PROBABILISTIC
        self._as_given = variable.as_given
        self.degrees = scope.degrees.setdefault((self._chaining, *self._operators.values()), {})

    def degree(self, condition: Expression) -> Degree:
        return self._as_degree(self.grade(condition))

    def grade(self, condition: Expression) -> Truth | Degree:
        """A truth if nothing in the condition is graded."""
        pending = [condition]
        while True:
            # The lets come first, innermost first, so that no chain of them is a recursion.
            waiting = [each for each in self._soft_lets(pending[-1]) if each not in self.degrees]
            if waiting:
                pending += waiting
                continue
            graded = self._grade(pending.pop())
            if not pending:
                return graded

    def _soft_lets(self, condition: Expression) -> list[Expression]:
        if not self._scope.lets:
            return []
        names = (node.name for node in tests_in(condition) if isinstance(node, Read))
        return [self._scope.lets[name].value for name in names if self._is_soft_let(name)]

    def _is_soft_let(self, name: str) -> bool:
        let = self._scope.lets.get(name)
        return let is not None and (
            let.graded or (self._chaining and name in self._scope.believing)
        )

    def _grade(self, node: Expression) -> Truth | Degree:
        graded = self.degrees.get(node) or self._soft(node)
        if graded is None:
            return self._scope.truth(node)
        self.degrees[node] = graded
        return graded

    def _soft(self, node: Expression) -> Degree | None:
        if isinstance(node, Membership):
            return self._membership(node)
        if isinstance(node, Logic):
            # One order of variables in all rules lets the back ends share their common beginnings.
            parts = [self._grade(each) for each in sorted(node.operands, key=_subject)]
            if all(isinstance(part, Truth) for part in parts):
                return None
            degrees = [self._as_degree(part) for part in parts]
            return (
                self._negated(degrees[0])
                if node.operator == "not"
                else self._joined(node.operator, degrees)
            )
        if isinstance(node, Total) and is_graded(node, self._scope.lets):
            return self._total(node)
        if isinstance(node, Read) and self._is_soft_let(node.name):
            return self.degrees[self._scope.lets[node.name].value]
        if isinstance(node, (Read, Query)) and node.name in self._as_given:
            return None
        return self._belief(node) if self._chaining and tests_belief(self._scope, node) else None

    def _total(self, node: Total) -> Degree:
        """`any` is the maximum. `all` is the minimum, or that there is not any that fails."""
        turned = self._negated if node.function == "all" else lambda degree: degree
        degrees = [
            self._joined("and", [self.degree(where), turned(self.degree(term))])
            for where, term in node.terms
        ]
        return turned(Items(self._scope, node).degree(degrees))

    def _as_degree(self, graded: Truth | Degree) -> Degree:
        if isinstance(graded, Degree):
            return graded
        known = graded.true | graded.false
        return Degree(self._graph.where(graded.true, 1.0, 0.0), known)

    def _negated(self, degree: Degree) -> Degree:
        if degree.opposite:
            return degree._replace(value=degree.opposite, opposite=degree.value)
        return degree._replace(value=(1.0 - degree.value).as_degree())

    def _joined(self, operator: str, parts: Sequence[Degree]) -> Degree:
        graph = self._graph
        value = self._fold(operator, [part.value for part in parts])
        all_known = graph.all([part.known for part in parts])
        deciding = [
            p.known & (p.value <= 0.0 if operator == "and" else p.value >= 1.0) for p in parts
        ]
        joined = Degree(value, graph.any([all_known, *deciding]))
        if not any(part.opposite for part in parts):
            return joined
        opposites = [graph.where(part.known, self._negated(part).value, 0.0) for part in parts]
        opposite = self._fold("or" if operator == "and" else "and", opposites)
        return joined._replace(
            opposite=opposite, clamped=graph.all(p.clamped for p in parts if p.clamped)
        )

    def _fold(self, operator: str, values: Sequence[Unit]) -> Unit:
        join = OPERATORS[self._operators[operator]]
        return reduce(lambda a, b: join(self._graph, a, b).as_degree(), values)

    def _membership(self, node: Membership) -> Degree:
        scope, graph, subject = self._scope, self._graph, node.operands[0]
        x, key = scope.number(subject), scope.set_key(node.set)
        degree = scope.memberships.get((x, key))
        if degree is None:
            shape = shapes.build(*key)
            value = shape.membership(graph, x)
            # A straight set's comparisons already give 0 for an unknown.
            value = value if shape.straight else graph.where(x.known, value, 0.0)
            degree = scope.memberships[x, key] = Degree(value.as_degree(), x.known)
        name = subject.name if isinstance(subject, Read) else ""
        if name in scope.variables and (chained := scope.outcomes[name].strengths):
            inferred, absent = chained[None].value > 0.0, chained[None]._replace(value=graph.zero)
            strength = chained.get((node.set.label, key), absent)
            known = (inferred & strength.known) | (~inferred & degree.known)
            degree = Degree(graph.where(inferred, strength.value, degree.value), known)
        for hedge in reversed(node.set.hedges):
            degree = degree._replace(value=shapes.hedged(graph, hedge, degree.value).as_degree())
        return degree

    def _belief(self, node: Expression) -> Degree:
        """How far belief in a test has risen from its prior toward certainty."""
        assert isinstance(node, (Read, Query))
        scope, graph = self._scope, self._graph
        variable = scope.variables[node.name]
        priors = dict(zip(variable.domain.values, priors_of(scope, variable), strict=True))
        tested = node.values if isinstance(node, Query) else (True,)

        def rise(holds: bool) -> Unit:
            others = [value for value in priors if (value in tested) != holds]
            if len(others) in (0, len(priors)):
                return graph.unit(float(not others))
            doubt = scope.belief(node.name, others) / sum(priors[value] for value in others)
            # Beliefs are rounded, so one at its prior can seem a shade above it.
            return graph.where(doubt < 1 - DEGREE_TOLERANCE, 1.0 - doubt, 0.0).as_degree()

        known, unlisted = scope.has_beliefs(node.name), scope.is_unlisted(node.name)
        risen, fallen = rise(True), rise(False)
        if unlisted is not graph.false:
            given = graph.where(scope.truth(node).true, 1.0, 0.0)
            risen = graph.where(unlisted, given, risen)
            fallen = graph.where(unlisted, (1.0 - given).as_degree(), fallen)
        return Degree(risen, known, fallen, scope.given.get(node.name, graph.false))


def aggregate(graph: Graph, variable: Variable, strengths: Sequence[Unit]) -> Unit:
    aggregation = variable.choice("aggregation")
    if aggregation not in ("max", "sum"):
        return reduce(lambda a, b: OPERATORS[aggregation](graph, a, b).as_degree(), strengths)
    return graph.greatest(strengths) if aggregation == "max" else graph.sum(strengths)


def tests_belief(scope: Scope, node: Expression) -> bool:
    if isinstance(node, Read) or (isinstance(node, Query) and node.operator == "in"):
        variable = scope.variables.get(node.name)
        return variable.kind is Kind.PROBABILISTIC if variable else node.name in scope.believing
    return isinstance(node, Logic) and any(tests_belief(scope, each) for each in node.operands)


def _subject(node: Expression) -> str:
    return next((each.name for each in walk(node) if isinstance(each, (Read, Query))), "")
