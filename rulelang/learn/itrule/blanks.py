"""Fits the evidence to the table's empty cells, and says when a blank counts.

`if income is unknown` holds both for a blank in a record and for an input that nobody has asked
for yet. Only the first says something. So such rules also ask that the record is filled in: that
enough of the other inputs are given. Enough is about two thirds, or as many as the table allows.
"""

import math
from dataclasses import replace

import numpy as np

from rulelang.learn.itrule.cases import Cases
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import Fit
from rulelang.learn.itrule.goals import FilledIn
from rulelang.learn.itrule.selection import Budget, prune

_MOST_INPUTS, _SHARE_GIVEN = 7, 2 / 3
_MOST_EXTRA_LOSS = 0.05
_REFITS = 2


def fit_blanks(
    features: Features, fit: Fit, budget: Budget, longest: int
) -> tuple[Fit, FilledIn | None, Budget]:
    """The final evidence, the test of a filled-in record, and the budget that this test leaves."""
    if Cases(features, np.arange(len(features.rows))).known.all():
        return fit, None, budget
    plain, loss = _refitted(features, fit, None, budget)
    lengths = [len(rule.tests) for rule in plain.rules if features.is_blank(rule.tests)]
    names = _usually_given(features, plain) if 0 < max(lengths, default=0) < longest else ()
    for needed in range(math.ceil(_SHARE_GIVEN * len(names)), 0, -1):
        filled_in = FilledIn(names, needed)
        if _refitted(features, plain, filled_in, budget)[1] < (1 + _MOST_EXTRA_LOSS) * loss:
            budget = budget._replace(conditions=budget.conditions - len(names) - len(lengths))
            return _refitted(features, plain, filled_in, budget)[0], filled_in, budget
    return plain, None, budget


def _usually_given(features: Features, fit: Fit) -> tuple[str, ...]:
    """The inputs that the rules need anyway, and that are most often given beside the blanks."""
    tests = [features[index].test for rule in fit.rules for index in rule.tests]
    names = {test.name for test in tests} - {test.name for test in tests if test.operand is None}
    blanks = fit.columns[[features.is_blank(term.tests) for term in fit.terms]]
    weights = blanks.max(axis=0) * fit.problem.row_weights
    shares = {
        each.name: np.average(each.known[features.rows], weights=weights)
        for each in (binned.attribute for binned in features.binned)
        if each.name in names and each.default is None
    }
    best = sorted(shares, key=lambda name: -shares[name])[:_MOST_INPUTS]
    return tuple(sorted(name for name in best if shares[name] > _SHARE_GIVEN))


def _refitted(
    features: Features, fit: Fit, filled_in: FilledIn | None, budget: Budget
) -> tuple[Fit, float]:
    """The evidence refitted to what the written rules compute on the table's rows, and its loss.

    The search only counted an undecided test at its rate, but the rules also shrink the score. How
    far they do depends on the evidence, so the fit is repeated a few times.
    """
    cases, problem = Cases(features, np.arange(len(features.rows)), True, filled_in), fit.problem
    for _ in range(_REFITS):
        columns, offsets, _ = cases.design(fit)
        exact = Fit(replace(problem, offsets=offsets), fit.terms, columns, fit.weights, fit.ridge)
        exact = prune(exact.optimised(), budget, 0.0)
        fit = Fit(problem, exact.terms, problem.columns(exact.terms), exact.weights, fit.ridge)
    return fit, exact.loss
