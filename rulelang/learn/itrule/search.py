"""Beam search for the rules that might add most to those already chosen.

A rule is judged by the score test: with g the loss's slope along its column and h the curvature,
it saves about g² / 2h. These figures only make a shortlist, which `selection` then tests exactly.
"""

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import GRADED_PENALTY, Fit, Term

_MOST_PARENTS = 100
_CELLS_AT_ONCE = 400_000


class Search:
    """Proposes rules. `prices` are the nats that each feature adds to the cost of a rule."""

    def __init__(self, features: Features, prices: Column, beam: int = 10) -> None:
        self._features, self._prices, self._beam, self._turn = features, prices, beam, 0
        # Neighbouring thresholds gain alike, so only the best of each such family is proposed.
        families: dict[tuple[str, str], list[int]] = {}
        for index, feature in enumerate(features):
            families.setdefault(feature.test[:2], []).append(index)
        width = max(map(len, families.values()))
        self._families = np.array(
            [each + each[:1] * (width - len(each)) for each in families.values()]
        )

    def candidates(self, fit: Fit, longest: int, leniency: float) -> list[Term]:
        """New rules of up to `longest` tests, and chosen ones with a test added, cut or changed."""
        values, found = fit.problem.values, []
        beam, width = [Term((), value) for value in values], max(2, self._beam // len(values))
        for depth in range(longest):
            count = 3 * width if depth == 0 else max(2, width // 3)
            ranked = self._extensions(fit, beam, count, leniency)
            by_value = [[each for each in ranked if each.value == value] for value in values]
            found += [term for each in by_value for term in each[: (2 if depth else 3) * width]]
            beam = [term for each in by_value for term in each[:width]]
        shorter = [
            Term(tests[:i] + tests[i + 1 :], value)
            for tests, value in fit.rules
            for i in range(len(tests) if len(tests) > 1 else 0)
        ]
        parents = [each for each in dict.fromkeys(fit.rules + shorter) if len(each.tests) < longest]
        if len(parents) > _MOST_PARENTS:
            stride, self._turn = -(-len(parents) // _MOST_PARENTS), self._turn + 1
            parents = parents[self._turn % stride :: stride]
            shorter = shorter[self._turn % stride :: stride]
        found += (
            shorter + self._extensions(fit, parents, 2, leniency)[: 2 * (self._beam + len(values))]
        )
        present = set(fit.terms)
        found = found if fit.problem.side else list(map(self.plainer, found))
        return [term for term in dict.fromkeys(found) if term not in present]

    def whole_ramps(self, fit: Fit) -> list[Term]:
        """For each number, the rising ramp over its whole range, unless it is already chosen."""
        features, terms = self._features, []
        for family in self._families.tolist():
            if features[family[0]].test.operator == "up":
                longest = max(family, key=lambda index: features[index].span)
                terms += [Term((longest,), value) for value in fit.problem.values]
        return [term for term in terms if term not in fit.terms]

    def plainer(self, term: Term) -> Term:
        """A lone test and its opposite make the same rule, so only the plainer is used."""
        if len(term.tests) != 1:
            return term
        return Term((self._features.plainer[term.tests[0]],), term.value)

    def _extensions(self, fit: Fit, parents: list[Term], count: int, leniency: float) -> list[Term]:
        """The best `count` ways to add a test to each parent, the most promising first."""
        found: dict[Term, float] = {}
        prices, step = leniency * self._prices, max(8, _CELLS_AT_ONCE // len(self._features.rows))
        for first in range(0, len(parents), step):
            batch = parents[first : first + step]
            gains = (self._gains(fit, batch) - prices)[:, self._families]
            members, gains = gains.argmax(axis=2), gains.max(axis=2)
            best = np.argsort(-gains, axis=1, kind="stable")[:, :count]
            added = self._families[best, np.take_along_axis(members, best, 1)].tolist()
            for (tests, value), indices, savings in zip(
                batch, added, np.take_along_axis(gains, best, 1).tolist(), strict=True
            ):
                paid = sum(prices[index] for index in tests)
                for index, saving in zip(indices, savings, strict=True):
                    if saving > -np.inf:
                        found[Term(tuple(sorted((*tests, index))), value)] = saving - paid
        return sorted(found, key=found.__getitem__, reverse=True)

    def _gains(self, fit: Fit, parents: list[Term]) -> Column:
        """For each parent and feature, the nats that their conjunction might save."""
        features, present = self._features, set(fit.terms)
        inside = np.array([features.conjunction(parent.tests) for parent in parents])
        values, count = [parent.value for parent in parents], len(parents)
        weights = np.concatenate([fit.residuals[values], fit.variances[values] * inside])
        weights.reshape(2, count, -1)[:] *= inside
        sums, squares = features.totals(weights)
        slopes, shared, spreads = sums[:count], sums[count:], squares[count:]
        within = weights[count:].sum(axis=1, keepdims=True)
        # What a rule shares with its parent, or else with the bias, has been fitted already.
        is_present = np.array([[parent in present] for parent in parents])
        whole = np.where(is_present, within, fit.variances.sum(axis=1)[values, None]) + 1e-9
        novel = np.maximum(spreads - shared**2 / whole, 0)
        ridges = fit.ridge * np.where(features.graded, GRADED_PENALTY, 1.0)
        # A test and its opposite gain alike, and the small last term favours the rarer.
        gains: Column = slopes**2 / (2 * (novel + ridges)) - 0.01 * shared / whole
        signs = np.array([[features.sign(parent.tests)] for parent in parents])
        is_against = (signs * features.signs < 0) | (slopes * (signs + features.signs) < 0)
        is_against |= slopes * fit.problem.side < 0
        gains[(shared >= within * (1 - 1e-5)) | is_against] = -np.inf
        for row, (tests, _) in zip(gains, parents, strict=True):
            # Two tests of one input would count as independent while it is missing.
            for owner in features.owners[list(tests)].tolist():
                row[features.starts[owner] : features.starts[owner + 1]] = -np.inf
            # A rule of a blank and a value would change that value's effect when one is missing.
            if tests:
                row[features.blanks != features.is_blank(tests)] = -np.inf
        return gains
