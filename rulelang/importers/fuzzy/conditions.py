"""Writes conditions, and the rules that they stand in.

What a rule cannot say directly, such as a hedge on its strength, goes through a `var` that holds
the strength as a number; `x is up(0, 1)` then reads that number as a degree again.
"""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

from rulelang.errors import Span
from rulelang.fuzzy.operators import CHOICES
from rulelang.importers.fuzzy.comments import Passage
from rulelang.importers.fuzzy.declarations import Declared, Firing, options_of
from rulelang.importers.fuzzy.formulas import call, infix
from rulelang.importers.fuzzy.system import IEC, Condition, Hedge, Names, Proposition, System
from rulelang.importers.fuzzy.terms import Set
from rulelang.importers.messages import Notes, refusal
from rulelang.importers.trees import walk
from rulelang.syntax import tree
from rulelang.syntax.tree import Expression

DEGREE = call("up", 0, 1)
_MOST_HEDGES = 20


class Writer:
    def __init__(
        self, system: System, declared: Mapping[str, Declared], names: Names, notes: Notes
    ) -> None:
        self._system = system
        self._declared = declared
        self._names = names
        self._notes = notes
        self._labels = Names()
        self._strengths: dict[object, tree.Name] = {}
        self.passages: list[Passage] = []

    def rule(
        self,
        firing: Firing,
        conclusions: Sequence[tree.Assignment],
        span: Span,
        label: str | None = None,
    ) -> None:
        condition, weight = firing
        # With no graded test and no weight, a rule would be a crisp one.
        graded = any(isinstance(n, tree.Infix) and "is" in n.operators for n in walk(condition))
        options = options_of({"weight": weight} if weight != 1 or not graded else {})
        name = label and tree.Name(self._labels.new(f"r{label}" if label[0].isdigit() else label))
        branch = tree.Branch(condition, tuple(conclusions), options)
        self.passages.append(Passage(tree.Rule((branch,), name or None), span))

    def strength(
        self, firings: Sequence[Firing], operators: Mapping[str, str], span: Span
    ) -> tree.Name:
        """A number that holds the strengths of some rules; added up, if no aggregation is given."""
        key = *firings, *operators.items()
        if key not in self._strengths:
            name = self._strengths[key] = tree.Name(self._names.new(f"strength_{span.line}"))
            options = {
                option: each
                for option, each in operators.items()
                if each != ("sum" if option == "aggregation" else CHOICES[option][0])
            }
            chosen = options_of({**options, "defuzzify": "weighted_sum", "default": 0.0})
            declaration = tree.Declaration("var", name, tree.Name("number"), chosen)
            self.passages.append(Passage(declaration, span))
            for firing in firings:
                self.rule(firing, [tree.Assignment(name, tree.Literal(1.0))], span)
        return self._strengths[key]

    def condition(self, node: Condition) -> Expression:
        if isinstance(node, Proposition):
            return self._test(node)
        operands = tuple(map(self.condition, node.operands))
        if node.operator == "not":
            return tree.Prefix("not", operands[0])
        if len(operands) < 2:
            return operands[0] if operands else tree.Literal(node.operator == "and")
        return tree.Infix((node.operator,) * (len(operands) - 1), operands)

    def graded(
        self, subject: Expression, shape: Expression, hedges: tuple[Hedge, ...], span: Span
    ) -> Expression:
        if "any" in hedges:
            return tree.Literal(of_constant(True, hedges))
        if hedges and isinstance(hedges[-1], float):
            if shape != DEGREE:
                subject = self._degree(subject, shape, 1.0, span)
            subject, shape, hedges = infix(subject, "^", hedges[-1]), DEGREE, hedges[:-1]
        return infix(subject, "is", with_hedges(shape, hedges, span))

    def _degree(self, x: Expression, shape: Expression, height: float, span: Span) -> Expression:
        return self.strength([Firing(infix(x, "is", shape), height)], {}, span)

    def _test(self, test: Proposition) -> Expression:
        hedges, span = test.hedges, test.span
        variable = self._system.variable(test.variable, span)
        declared, subject = self._declared[variable.name], tree.Name(variable.name)
        if not variable.enabled:
            return tree.Literal(False)
        if "any" in hedges or (test.term == "any" and "any" not in variable.terms):
            return tree.Literal(of_constant(True, hedges))
        if test.term is None:
            return self.graded(subject, DEGREE, hedges, span)
        name, meanings = declared.term(test.term, span).name, declared.meanings
        if variable.role != "input" and (chained := self._chained(declared, name, test)):
            return chained
        if name in meanings.empty:
            return tree.Literal(of_constant(False, hedges))
        if name in meanings.formulas:
            return self.graded(declared.reference(name), DEGREE, hedges, span)
        found = meanings.values[name]
        if isinstance(found, Set) and found.height != 1:
            scaled = self._degree(subject, found.written, found.height, span)
            return self.graded(scaled, DEGREE, hedges, span)
        return self.graded(subject, declared.reference(name), hedges, span)

    def _chained(self, declared: Declared, name: str, test: Proposition) -> Expression | None:
        """The test of an output's term; None where it is written as that of an input's."""
        values, span = declared.meanings.values, test.span
        if self._system.dialect == IEC:
            if name in declared.meanings.formulas:
                message = f"a condition cannot test '{name}', which is a formula and not a set"
                raise refusal(span, message, "test the inputs that lead to it")
            message = f"this tests the value that '{test.variable}' gets in the same case"
            self._notes.add(span, message, "a controller may read its last cycle's instead")
            return None
        # fuzzylite reads the strength that the rules above have given the term.
        firings = declared.firings[name]
        if not firings:
            message = f"no rule above this one concludes '{name}', so its strength is 0 here"
            self._notes.add(span, message, "fuzzylite runs the rules from the top down")
            return tree.Literal(of_constant(False, test.hedges))
        if len(firings) > 1 and declared.aggregation == "sum":
            message = f"where the strengths of '{name}' add up to more than 1, this test gives 1"
            self._notes.add(span, message, "a degree is never above 1")
        plain = list(values.values()).count(values.get(name, math.nan)) == 1 and not (
            test.hedges and isinstance(values[name], float)
        )
        if plain and len(firings) == declared.counts[name]:
            declared.options["chain"] = "strength"
            return None
        operators = declared.operators | {"aggregation": declared.aggregation}
        return self.graded(self.strength(firings, operators, span), DEGREE, test.hedges, span)


def with_hedges(shape: Expression, hedges: tuple[Hedge, ...], span: Span) -> Expression:
    if len(hedges) > _MOST_HEDGES:
        raise refusal(span, f"this has more than {_MOST_HEDGES} hedges", "use fewer")
    return reduce(lambda inner, hedge: tree.Prefix(str(hedge), inner), reversed(hedges), shape)


def of_constant(holds: bool, hedges: tuple[Hedge, ...]) -> bool:
    """What the hedges make of a degree of 0 or 1."""
    for hedge in reversed(hedges):
        holds = hedge == "any" or holds != (hedge == "not")
    return holds
