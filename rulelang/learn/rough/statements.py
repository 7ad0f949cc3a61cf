"""Writes decision rules in the rule language.

In a decision table an empty cell is a value, but in the language a test of it is undecided, and
would hold up every other rule. So a category with empty cells gets a default that names them, and a
test of any other column with empty cells first asks whether the cell is known.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.bins import Bins, Test
from rulelang.learn.itrule.features import rounded_rate
from rulelang.learn.rough.cover import Condition
from rulelang.learn.rough.cuts import whole_values
from rulelang.learn.rough.induction import DecisionRule
from rulelang.learn.rough.table import DecisionTable
from rulelang.learn.writing import Writer, joined
from rulelang.syntax import tree
from rulelang.values import Value

_PLACES = 4


class _Input:
    """How one attribute is declared and tested."""

    def __init__(self, bins: Bins, writer: Writer) -> None:
        attribute = bins.attribute.with_empty_value()
        self._bins, self._writer = Bins(attribute, bins.cuts), writer
        self._whole, self._guarded = whole_values(attribute), not attribute.known.all()
        self.declaration = writer.declaration("input", attribute)

    def tests(self, codes: Sequence[int]) -> list[tree.Expression]:
        """The tests that together hold in just these bins."""
        blank = self._bins.value(self._bins.blank)
        if not (known := [code for code in codes if code != self._bins.blank]):
            return [self._writer.test(blank)]
        tests = list(map(self._writer.test, self._tests_of_known(known)))
        if len(known) < len(codes):
            return [joined("or", [self._writer.test(blank), *tests])]
        return [self._writer.test(blank.opposite())] * self._guarded + tests

    def _tests_of_known(self, codes: Sequence[int]) -> list[Test]:
        bins, first, last = self._bins, codes[0], codes[-1]
        if self._guarded and len(codes) == bins.blank > 1:
            return []
        if not bins.intervals:
            others = [value for code, value in enumerate(bins.values) if code not in codes]
            if 0 < 2 * len(others) < len(codes):
                return [Test(bins.name, "not in", tuple(others))]
            return [Test(bins.name, "in", tuple(bins.values[code] for code in codes))]
        if first >= bins.intervals:
            return [bins.value(first)]
        if self._whole and first == last:
            return [Test(bins.name, "=", self._whole[first])]
        tests = [bins.at_least(first)] if first else []
        tests += [bins.below(last + 1)] if last + 1 < bins.intervals else []
        # Only the special codes that would pass both thresholds need to be named.
        passing = [code for code in bins.values if all(code in test.excluded for test in tests)]
        tests = [test._replace(excluded=()) for test in tests]
        return tests + ([Test(bins.name, "not in", tuple(passing))] if passing else [])


class _Wording:
    """The declarations and the conditions for a set of rules."""

    def __init__(self, table: DecisionTable, rules: Sequence[DecisionRule]) -> None:
        used = sorted({condition.attribute for rule in rules for condition in rule.conditions})
        names = [table.target.name, *(table.bins[index].name for index in used)]
        self.writer = Writer(names, table.attributes)
        self._inputs = {index: _Input(table.bins[index], self.writer) for index in used}
        self._target = table.target

    def declarations(self, **options: Value) -> list[tree.Statement]:
        output = self.writer.declaration("output", self._target, True, **options)
        return [*(each.declaration for each in self._inputs.values()), output]

    def condition(self, conditions: Sequence[Condition]) -> tree.Expression:
        tests = [test for index, codes in conditions for test in self._inputs[index].tests(codes)]
        return joined("and", tests)


def list_paragraphs(
    table: DecisionTable, rules: Sequence[DecisionRule]
) -> list[list[tree.Statement]]:
    """The declarations, the priors, and a decision list as one `else` chain."""
    target, wording = table.target, _Wording(table, rules)
    branches = []
    for conditions, counts in rules:
        # By Laplace's rule of succession, since a few rows that all agree prove no certainty.
        code, p = counts.argmax(), rounded_rate(float((counts.max() + 1) / (counts.sum() + 2)))
        conclusion = wording.writer.conclusion(target.name, (target.values or ())[code])
        options = wording.writer.options(p=p, support=counts[code])
        condition = wording.condition(conditions) if conditions else None
        branches.append(tree.Branch(condition, (conclusion,), options))
    priors = wording.writer.priors(target, target.counts() / table.rows, _PLACES)
    return [wording.declarations(), priors, [tree.Rule(tuple(branches))] if len(rules) > 1 else []]


def paragraphs(table: DecisionTable, rules: Sequence[DecisionRule]) -> list[list[tree.Statement]]:
    """The declarations, the certain rules, and the priors with the rules that have exceptions."""
    target, wording = table.target, _Wording(table, rules)
    writer, condition = wording.writer, wording.condition
    values, shares = target.values or (), target.counts() / table.rows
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
    return [wording.declarations(**fallback), crisp, probable]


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
