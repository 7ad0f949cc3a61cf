"""Short rules for a noisy table, by reduced-error pruning.

Exact rules reproduce every row, so they learn a table's noise too. Here each rule is grown on two
thirds of the rows that are still uncovered, and then cut back to the tests that are most surely
right on the other third. The rules form a decision list: the first that holds decides.

The list replaces the exact rules if it is significantly more accurate on held-out rows, or if they
are many, often wrong and not much better. Significance is by McNemar's test, on the rows where just
one of the two is right:

>>> is_significant(30, 10), is_significant(6, 4)
(True, False)
"""

from collections.abc import Sequence

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.progress import silent
from rulelang.learn.rough.cover import Coverer
from rulelang.learn.rough.induction import DecisionRule, induce
from rulelang.learn.rough.table import DecisionTable
from rulelang.learn.rowsets import count

_FOLDS = 3
_FEWEST_ROWS = 100
_MOST_TRIAL_ROWS = 6000
_ENOUGH_HELD_OUT = 1000
_SIGNIFICANT_Z = 2.0
_FAILURES = 10
# A table is clean if either kind of rules makes only this share of the commonest class's errors.
_CLEAN_SHARE = 0.1
# If many exact rules make more than this share, they stay only if they are much better. The trial
# favours them, because their cuts and their reduct were chosen on all the rows.
_NOISY_SHARE, _MANY_RULES, _MANY_ROWS, _MUCH_BETTER = 0.45, 50, 500, 0.7
# The same goes for more exact rules than anyone would read, however few their errors.
_TOO_MANY_RULES = 200


def is_significant(wins: int, losses: int) -> bool:
    return bool(wins - losses > _SIGNIFICANT_Z * (wins + losses) ** 0.5)


def is_noisy(
    table: DecisionTable, attributes: Sequence[int], precision: float, random: np.random.Generator
) -> bool:
    """Whether pruned rules should replace exact ones, judged on rows that neither has seen."""
    if table.rows < _FEWEST_ROWS or not attributes:
        return False
    rows = random.permutation(table.rows)[:_MOST_TRIAL_ROWS]
    folds, outcomes = np.arange(len(rows)) % _FOLDS, np.zeros((3, 0), bool)
    for fold in range(_FOLDS):
        training, held_out = table.take(rows[folds != fold]), table.take(rows[folds == fold])
        exact = induce(training, attributes, precision, silent)
        commonest = DecisionRule([], training.target.counts())
        rivals = [exact, decision_list(training, random), []]
        right = [
            _predictions([*each, commonest], held_out) == held_out.target.data for each in rivals
        ]
        outcomes = np.hstack([outcomes, right])
        exact_errors, pruned_errors, plain_errors = (~outcomes).sum(axis=1)
        if min(exact_errors, pruned_errors) <= _CLEAN_SHARE * plain_errors:
            return False
        if outcomes.shape[1] >= _ENOUGH_HELD_OUT:
            break
    by_exact, by_pruned, _ = outcomes
    wins, losses = int(np.sum(by_pruned & ~by_exact)), int(np.sum(by_exact & ~by_pruned))
    most = _MANY_RULES if exact_errors > _NOISY_SHARE * plain_errors else _TOO_MANY_RULES
    if len(exact) > most and table.rows >= _MANY_ROWS:
        return bool(exact_errors > _MUCH_BETTER * pruned_errors)
    return is_significant(wins, losses)


def _predictions(rules: Sequence[DecisionRule], table: DecisionTable) -> Column:
    """For each row, the commonest class of the first rule that holds."""
    classes = np.zeros(table.rows, np.intp)
    for conditions, counts in reversed(rules):
        rows = np.arange(table.rows)
        for attribute, codes in conditions:
            bins = table.bins[attribute]
            passes = np.zeros(bins.blank + 1, bool)
            passes[codes] = True
            rows = rows[passes[bins.of_rows[rows]]]
        classes[rows] = counts.argmax()
    return classes


def decision_list(table: DecisionTable, random: np.random.Generator) -> list[DecisionRule]:
    """Rules for each class but the commonest, the rarest first, and then one with no condition.

    A rule's counts are of the rows that reach it.
    """
    # A reduct of a noisy table only tells its rows apart, so these rules may use any column.
    coverer = Coverer(table, range(len(table.attributes)), np.zeros(table.rows))
    sizes = table.target.counts()
    members = np.array([coverer.packed(table.target.data == code) for code in range(len(sizes))])
    left, rules = coverer.packed(np.ones(table.rows, bool)), []
    for code in np.argsort(sizes, kind="stable")[:-1]:
        failures = 0
        while failures < _FAILURES:
            held_out = coverer.packed(random.random(table.rows) < 1 / _FOLDS)
            tests, rows = _pruned_rule(coverer, members[code], left & ~held_out, left & held_out)
            counts = count(members & rows & left).astype(np.intp)
            if tests and 2 * counts[code] > counts.sum():
                rules.append(DecisionRule(coverer.conditions([[test] for test in tests]), counts))
                left = left & ~rows
            else:
                failures += 1
    rest = count(members & left).astype(np.intp)
    return [*rules, DecisionRule([], rest if rest.any() else sizes)]


def _pruned_rule(
    coverer: Coverer, good: Column, growing: Column, held_out: Column
) -> tuple[list[int], Column]:
    """A rule's tests and its rows. It has no tests if it gains no more than chance would."""
    tests = coverer.grow(good & growing, good & growing, growing & ~good, 1.0)
    if not tests:
        return [], good
    prefixes = np.bitwise_and.accumulate(coverer.rows[tests])
    right, wrong = (count(prefixes & held_out & side).astype(np.intp) for side in (good, ~good))
    # The lead is measured in standard errors, or a broad rule that is barely right would win.
    leads = (right - wrong) / np.sqrt(np.maximum(right + wrong, 1))
    best = int(leads.argmax())
    return tests[: best + 1] if leads[best] > 1 else [], prefixes[best]
