"""Reads from a case's trace how far each test holds and what values it saw, and words those."""

from collections.abc import Callable, Sequence
from typing import Any

from rulelang.checker.program import (
    Calculation,
    Comparison,
    Constant,
    Expression,
    FuzzySet,
    Membership,
    Query,
    Read,
    Total,
    operands,
)
from rulelang.compiler import TESTS
from rulelang.errors import counted
from rulelang.explain.nodes import Node
from rulelang.ir.circuit import Degree, Status, Truth
from rulelang.ir.units import Unit
from rulelang.runtime.evaluation import Evaluation
from rulelang.syntax.words import words_at
from rulelang.values import Length, Value, show
from rulelang.values.date import day_of
from rulelang.values.figures import DIGITS, brief, digits_to_part

_DIGITS_IN_FORMULAS = 6
_ASSUMED = " by default"


class Readings:
    """For the rules of one variable. `mention` hears of each name whose own story could follow."""

    def __init__(
        self,
        evaluation: Evaluation,
        variable: str,
        mention: Callable[[str], None],
        most: int | None,
    ) -> None:
        self._evaluation = evaluation
        self._trace = evaluation.trace
        self._lets = evaluation.circuit.program.lets
        workings = evaluation.circuit.side.workings
        self._workings = workings[variable], workings[TESTS]
        reader = evaluation.circuit.program.variables.get(variable)
        self._as_given = reader.as_given if reader else {}
        self.mention = mention
        self._most = most

    def degree(self, node: Expression) -> float | None:
        """1 or 0 for a crisp condition, and None while it is undecided."""
        units = self.units(node)
        if isinstance(units, Degree):
            return self._trace[units.value] if self._trace[units.known] else None
        if units is None:
            return None
        return 1.0 if self._trace[units.true] else 0.0 if self._trace[units.false] else None

    def units(self, node: Expression) -> Truth | Degree | None:
        own, common = self._workings
        return own.degrees.get(node) or own.truths.get(node) or common.truths.get(node)

    def state(self, node: Expression) -> str:
        degree = self.degree(node)
        return "undecided" if degree is None else {0.0: "false", 1.0: "true"}.get(degree, "partly")

    def waits_for(self, node: Expression) -> list[str]:
        number, units = self._number_unit(node), self.units(node)
        return self._evaluation.unknown.inputs(
            *(units[:2] if units else [number] if number else [])
        )

    def number(self, node: Expression) -> float | None:
        unit = self._number_unit(node)
        number = None if unit is None else self._trace[unit]
        return number if number == number else None

    def _as_value(self, node: Expression, number: float | None) -> Any:
        is_date = node in self._evaluation.circuit.program.dates
        return day_of(number) if is_date and number is not None else number

    def _number_unit(self, node: Expression) -> Unit | None:
        own, common = self._workings
        return own.numbers.get(node) or common.numbers.get(node)

    def is_unknown(self, conclusion: Expression | FuzzySet) -> bool:
        if isinstance(conclusion, Constant | FuzzySet):
            return False
        if self.units(conclusion):
            return self.degree(conclusion) is None
        if isinstance(conclusion, Read) and conclusion.name not in self._lets:
            status = self._evaluation.status(conclusion.name)
            is_category = self._evaluation.circuit.is_coded(conclusion.name)
            return status is not Status.DECIDED and not (is_category and status is Status.NO_RULE)
        return self.number(conclusion) is None

    def _terms(self, node: Total) -> Sequence[tuple[Expression, Expression]]:
        """Those of the items that the case has."""
        return node.terms[: int(self._evaluation.case.get(node.list) or 0)]

    def _length(self, name: str) -> str:
        length = self._evaluation.case.get(name)
        return f"{name} " + (
            "is unknown" if length is None else f"has {counted(int(length), 'item')}"
        )

    def _walk(self, node: Expression) -> list[Expression]:
        """The expression and everything in it. Of a list, only the items that count, if any do."""
        found = [node]
        for each in found:
            if isinstance(each, Total):
                terms = self._terms(each)
                counting = [pair for pair in terms if self.state(pair[0]) != "false"]
                for where, term in counting:
                    is_plain = self.state(where) == "true" and not isinstance(term, Constant)
                    found += [term] if is_plain else [where, term]
                found += () if counting else [where for where, _ in terms] or each.operands[:1]
            elif isinstance(each, Calculation) and each.operators == ("list",):
                found += each.operands[1 : 1 + int(self.number(each) or 0)]
            else:
                found += operands(each)
        return found

    def seen(self, node: Expression, explained: Node) -> list[str]:
        """The values of the names and formulas in a test or a conclusion."""
        values: dict[str, Value | None] = {}
        notes, digits = [], self._digits(node)
        # `probability(x != v)` may be a formula in the program, though it is one term in the file.
        inside = self._walk(node)
        formulas = {each.span: each for each in inside if isinstance(each, Calculation)}
        for each in inside:
            if isinstance(each, Total) and each is not node and not self.units(each):
                total = values[words_at(each.span)] = self._as_value(each, self.number(each))
                notes.append(_stated(words_at(each.span), total, digits))
            if not isinstance(each, Read | Query):
                continue
            if isinstance(each, Query) and each.operator in ("probability", "length", "count"):
                text = words_at(each.span)
                values[text] = self.number(formulas.get(each.span, each))
                notes.append(_stated(text, values[text], digits))
            elif each.name not in values:
                values[each.name], note = self._value(each, digits)
                notes.append(note)
            if each.name not in self._as_given:
                self.mention(each.name)
        faults = [words_at(each.span) for each in inside if self._has_no_value(each)]
        for side in operands(node) if isinstance(node, Comparison) else ():
            if isinstance(side, Calculation):
                number = values[words_at(side.span)] = self._as_value(side, self.number(side))
                if number is not None:
                    notes.append(_stated(words_at(side.span), number, digits))
        explained.figures["values"] = values
        # `stable`, marked true, needs no "stable = true" beside it, unless that was assumed.
        is_bare = isinstance(node, Read) and isinstance(values[node.name], bool | None)
        if is_bare and self.state(node) != "partly" and not notes[0].endswith(_ASSUMED):
            return []
        shown = list(dict.fromkeys(filter(None, notes)))[: self._most]
        return shown + [f"{each} has no finite value" for each in faults[:1]]

    def _bounds(self, node: Expression) -> list[str]:
        """What is known of each side that is unknown."""
        notes, bounds = [], self._evaluation.circuit.side.bounds
        for side in operands(node) if isinstance(node, Comparison) else ():
            if self.number(side) is None and (unit := self._number_unit(side)) in bounds:
                ends = zip(("at least", "at most"), bounds[unit], strict=True)
                limits = [
                    f"{x} {brief(self._as_value(side, self._trace[u]) or 0.0)}"
                    for x, u in ends
                    if self._is_finite(u)
                ]
                notes.append(f"but {words_at(side.span)} will be {' and '.join(limits)}")
        return notes

    def _is_finite(self, bound: Unit) -> bool:
        return bool(abs(self._trace[bound]) < 1e300)

    def _is_chained(self, node: Expression) -> bool:
        """Whether it tests the strength with which a set was concluded, and not the value."""
        if not (isinstance(node, Membership) and isinstance(read := node.operands[0], Read)):
            return False
        circuit, trace = self._evaluation.circuit, self._trace
        variable = circuit.program.variables.get(read.name)
        return (
            variable is not None
            and variable.choice("chain") == "strength"
            and self._evaluation.case.get(read.name) is None
            and not any(trace[circuit.side.applies[rule]] for rule in variable.overrides)
        )

    def _has_no_value(self, node: Expression) -> bool:
        """Whether it is arithmetic that fails on known numbers, as a division by zero does."""
        return (
            isinstance(node, Calculation)
            and self.number(node) is None
            and None not in map(self.number, node.operands)
        )

    def _digits(self, node: Expression) -> int:
        """Enough for a reader to see that a comparison comes out as it is marked."""
        if not isinstance(node, Comparison) or not node.is_of_numbers:
            return DIGITS if isinstance(node, Membership) else _DIGITS_IN_FORMULAS
        sides = sorted(node.operands, key=self._is_shown_whole)
        number, other = map(self.number, sides)
        if number is None or other is None:
            return DIGITS
        if node.operator == "=" and self.state(node) == "true":
            number = other
        return digits_to_part(number, other, not self._is_shown_whole(sides[1]))

    def _is_shown_whole(self, node: Expression) -> bool:
        is_given = isinstance(node, Read) and self._evaluation.case.get(node.name) is not None
        return is_given or isinstance(node, Constant)

    def _value(self, node: Read | Query, digits: int) -> tuple[Value | None, str]:
        evaluation, name = self._evaluation, node.name
        if name in self._lets:
            number = (
                None if self._lets[name].is_condition else self._as_value(node, self.number(node))
            )
            return number, "" if self._lets[name].is_condition else _stated(name, number, digits)
        value, variable = evaluation.value(name), evaluation.circuit.program.variables[name]
        if isinstance(variable.domain, Length):
            return value, self._length(name)
        if variable.is_collected and value is None:
            return value, evaluation.describe(name)
        if variable.is_input and evaluation.case.get(name) is not None:
            given = evaluation.case[name]
            is_clamped = isinstance(value, float) and value != given
            return value, f"{name} = {show(given)}" + f", taken as {show(value)}" * is_clamped
        if name in self._as_given:
            return None, f"{name} is not given"
        if variable.priors or (value is None and evaluation.status(name) != "unknown"):
            return value, evaluation.describe(name)
        is_assumed = value is not None and not variable.concluded
        return value, _stated(name, value, digits) + _ASSUMED * is_assumed

    def _margin(self, node: Expression, explained: Node) -> list[str]:
        if explained.state != "false" or not isinstance(node, Comparison):
            return []
        sides = sorted(node.operands, key=lambda side: isinstance(side, Constant))
        subject, limit = map(self.number, sides)
        if subject is None or limit is None or not node.is_of_numbers:
            return []
        explained.figures["margin"] = margin = subject - limit
        if not margin:
            return [] if node.operator == "=" else ["just at the limit"]
        if sides[0] in self._evaluation.circuit.program.dates:
            return [f"{counted(int(abs(margin)), 'day')} too {'late' if margin > 0 else 'early'}"]
        return [
            f"{brief(float(f'{abs(margin):.10g}'), DIGITS)} too {'high' if margin > 0 else 'low'}"
        ]


def _stated(name: str, value: Value | None, digits: int) -> str:
    return f"{name} is unknown" if value is None else f"{name} = {brief(value, digits)}"
