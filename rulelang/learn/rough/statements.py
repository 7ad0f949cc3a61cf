"""Writes decision rules in the rule language.

In a decision table an empty cell is a value, but in the language a test of it is undecided, and
would hold up every other rule. So a category with empty cells gets a default that names them, and a
test of any other column with empty cells first asks whether the cell is known.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.encoding import Attribute
from rulelang.learn.rough.cover import Condition
from rulelang.learn.rough.cuts import whole_values
from rulelang.learn.rough.induction import DecisionRule
from rulelang.learn.rough.table import DecisionTable
from rulelang.learn.writing import Test, Writer, joined
from rulelang.syntax import tree

_PLACES = 4


class _Input:
    """How one attribute is declared and tested."""

    def __init__(self, attribute: Attribute, cuts: Sequence[float], writer: Writer) -> None:
        self._name, self._cuts, self._writer = attribute.name, cuts, writer
        self._whole = whole_values(attribute)
        attribute = attribute.with_empty_value()
        self._values, self._guarded = attribute.values, not attribute.known.all()
        self.declaration = writer.declaration("input", attribute)

    def tests(self, codes: Sequence[int]) -> list[tree.Expression]:
        empty = len(self._cuts) + 1 if self._values is None else len(self._values)
        known = [code for code in codes if code != empty] if self._values else codes
        if codes[0] == empty:
            return [self._writer.test(Test(self._name, "unknown"))]
        tests = list(map(self._writer.test, self._tests_of_known(known, empty)))
        if codes[-1] == empty:
            return [joined("or", [self._writer.test(Test(self._name, "unknown")), *tests])]
        return [self._writer.test(Test(self._name, "known"))] * self._guarded + tests

    def _tests_of_known(self, codes: Sequence[int], count: int) -> list[Test]:
        name, first, last = self._name, codes[0], codes[-1]
        if self._guarded and len(codes) == count > 1:
            return []
        if self._values is not None:
            others = [value for code, value in enumerate(self._values) if code not in codes]
            if 0 < 2 * len(others) < len(codes):
                return [Test(name, "not in", tuple(others))]
            return [Test(name, "in", tuple(self._values[code] for code in codes))]
        if self._whole and first == last:
            return [Test(name, "=", self._whole[first])]
        tests = [Test(name, ">=", self._cuts[first - 1])] if first else []
        return tests + ([Test(name, "<", self._cuts[last])] if last < len(self._cuts) else [])


def paragraphs(table: DecisionTable, rules: Sequence[DecisionRule]) -> list[list[tree.Statement]]:
    """The declarations, the certain rules, and the priors with the rules that have exceptions."""
    target = table.target
    used = sorted({condition.attribute for rule in rules for condition in rule.conditions})
    writer = Writer([target.name, *(table.attributes[index].name for index in used)])
    inputs = {index: _Input(table.attributes[index], table.cuts[index], writer) for index in used}
    values, shares = target.values or (), target.counts() / table.rows

    def condition(conditions: Sequence[Condition]) -> tree.Expression:
        return joined(
            "and", [test for index, codes in conditions for test in inputs[index].tests(codes)]
        )

    certain = [rule for rule in rules if np.count_nonzero(rule.counts) == 1]
    possible = [rule for rule in rules if np.count_nonzero(rule.counts) > 1]
    # Where rules disagree, on a row unlike any in the table, the one with more support wins.
    # All stay below 1, so that `priority=1` overrides them as it does every learner's rules.
    runs = [list(run) for _, run in groupby(certain, lambda rule: rule.counts.argmax())]
    crisp: list[tree.Statement] = [
        writer.rule(
            condition(conditions),
            target.name,
            values[counts.argmax()],
            priority=(len(runs) - rank) / 10 ** len(str(len(runs))),
            support=counts.max(),
        )
        for rank, run in enumerate(runs)
        for conditions, counts in run
    ]
    probable = writer.priors(target, shares, _PLACES) if possible else []
    probable += [
        writer.rule(condition(conditions), target.name, values[code], p=p, support=counts[code])
        for conditions, counts in possible
        for code, p in _figures(counts)
        if conditions
    ]
    fallback = {} if possible else {"default": values[shares.argmax()]}
    output = writer.declaration("output", target, True, **fallback)
    return [[*(each.declaration for each in inputs.values()), output], crisp, probable]


def _figures(counts: Column) -> Iterator[tuple[int, float]]:
    """The share of each class that occurs, but for one that the remainder implies.

    No class is left a probability of 0, as two such rules could rule out every class of a new row.
    """
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), len(counts) - 1)]
    places = max(_PLACES, len(str(counts.sum())) + 1)
    whole = 10**places
    left = whole - 1
    for code in order.tolist():
        figure = min(round(int(counts[code]) * whole / int(counts.sum())), left)
        left -= figure
        yield code, figure / whole
