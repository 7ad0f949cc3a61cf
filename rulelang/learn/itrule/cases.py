"""What the written rules compute when inputs are missing, as `compiler/evidence.py` defines it.

For given weights the score is linear in the evidence and in the backups, so both can be fitted by
logistic regression on the columns that are made here. A rule about a blank is always decided and is
written without rates, so it simply adds its evidence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.compiler.evidence import GRADED_SPREAD, probit_scale
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import Fit, Term
from rulelang.learn.itrule.goals import FilledIn


class Design(NamedTuple):
    """The scores are `offsets + evidence @ columns`."""

    columns: Column
    offsets: Column
    unresolved: Column
    """For each case, the share of an empty case's variance that it leaves."""


class Cases:
    """Some of the rows, with the cells that are empty or not `shown` missing."""

    def __init__(
        self,
        features: Features,
        rows: Column,
        shown: Column | bool = True,
        filled_in: FilledIn | None = None,
    ) -> None:
        self._features, self.rows = features, rows
        self._expected: dict[int, Column] = {}
        positions = features.rows[rows]
        self.known = np.array([each.attribute.known[positions] for each in features.binned]) & shown
        names, needed = filled_in or ((), 0)
        counted = [each.attribute.name in names for each in features.binned]
        self.filled_in = self.known[counted].sum(axis=0) >= needed

    def expected(self, term: Term) -> Column:
        """The rule's degree in each case, with each undecided test at its rate."""
        product = np.ones(len(self.rows), "f4")
        for index in term.tests:
            if index not in self._expected:
                binned, own = self._features.locate(index)
                known, degrees = (
                    self.known[self._features.owners[index]],
                    self._features.column(index),
                )
                self._expected[index] = np.where(known, degrees[self.rows], binned.table[own, -1])
            product *= self._expected[index]
        return product * self.filled_in if self._features.is_blank(term.tests) else product

    def undecided(self, term: Term) -> Column:
        """The share of the rule's tests that each case leaves undecided."""
        if not term.tests or self._features.is_blank(term.tests):
            return np.zeros(len(self.rows), "f4")
        return 1 - self.known[self._features.owners[list(term.tests)]].mean(axis=0, dtype="f4")

    def decided(self, terms: Sequence[Term]) -> Column:
        """The number of these rules that have rates and whose tests are all decided, by case."""
        rated = (t for t in set(terms) if t.tests and not self._features.is_blank(t.tests))
        return np.sum([self.undecided(term) == 0 for term in rated], axis=0)

    def design(self, fit: Fit) -> Design:
        degrees = np.array([self.expected(term) for term in fit.terms])
        rates, variances = _rates_and_variances(self._features, fit)
        variance = variances @ [self.undecided(term) for term in fit.terms]
        shrink, full_shrink = _shrink(fit, variance), _shrink(fit, variances.sum())
        unresolved = variance / (variances.sum() + 1e-12)
        columns = shrink * degrees - full_shrink * rates[:, None] * unresolved
        is_blank = [self._features.is_blank(term.tests) for term in fit.terms]
        columns[is_blank] = degrees[is_blank]
        odds = fit.problem.offsets - fit.problem.offsets.max()
        offsets = (shrink + unresolved * (1 - full_shrink)) * odds
        return Design(columns.astype("f4"), offsets.astype("f4"), unresolved)

    def backup_column(self, term: Term, share: Column) -> Column:
        return share * (self.expected(term) - self._features.rate(term.tests))  # type: ignore[no-any-return]


def _rates_and_variances(features: Features, fit: Fit) -> tuple[Column, Column]:
    """Each rule's rate, and the variance that it leaves in an empty case."""
    # The compiler does not see a ramp behind the `let` that excludes special codes.
    tests = ([features[index] for index in term.tests] for term in fit.terms)
    graded = [any(f.graded and not f.test.excluded for f in each) for each in tests]
    rates = np.array([features.rate(t.tests) * (not features.is_blank(t.tests)) for t in fit.terms])
    return rates, rates * (1 - rates) * fit.weights**2 * np.where(graded, GRADED_SPREAD, 1.0)


def _shrink(fit: Fit, variance: Column) -> Column:
    return 1 / np.sqrt(1 + probit_scale(len(fit.beliefs)) * variance)


def empty_case_shrink(features: Features, fit: Fit) -> float:
    """The factor on the evidence when no input is known."""
    return float(_shrink(fit, _rates_and_variances(features, fit)[1].sum()))


def backup_share(unresolved: Column, overlap: float, decided: Column | int) -> Column:
    """For each case, how far the backups count."""
    return np.asarray(unresolved / (1 + overlap * np.maximum(decided - 1, 0)), "f4")
