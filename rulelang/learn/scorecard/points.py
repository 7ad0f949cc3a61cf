"""Chooses a scorecard's items, their whole points, and the probability at each total.

The items are those of a logistic regression with at most k tests, all with positive weights, found
by stepwise selection and then by swapping one item at a time. The weights are scaled and rounded,
and single points are then moved while the log-loss of a logistic curve on the total falls.

In these cases the odds are 1 with no item, 2 with the first, 4 with the second and 8 with both. So
the second item is worth twice the first:

>>> ticks = np.array([[0, 1, 0, 1] * 2, [0, 0, 1, 1] * 2])
>>> labels, cases = np.repeat([0, 1], 4), 100.0 * np.array([1, 1, 1, 1, 1, 2, 4, 8])
>>> whole_points(np.log([2, 4]), ticks, labels, cases).tolist()
[1, 2]
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.bins import Test
from rulelang.learn.examples import Examples
from rulelang.learn.itrule.features import Binned, Features
from rulelang.learn.itrule.fitting import Fit, Problem, Term, start
from rulelang.learn.itrule.search import Search
from rulelang.learn.itrule.selection import Budget, improve, problem_of, with_allowed_signs
from rulelang.learn.progress import Progress

MOST_POINTS = 5
_MOST_ROWS = 15
_LEAST_END_SHARE = 0.002
_LENIENCY = 0.5
_MOST_SWEEPS = 4
_NATS_FOR_A_POINT = 0.05
_RIDGE, _CURVE_RIDGE = 0.5, 0.01


class Card(NamedTuple):
    items: dict[Test, int]
    """The points of each test, the most first."""
    risks: dict[int, float]
    """The probability of the positive class from each total up to the next; the first from 0."""


class _Items(Binned):
    """An attribute's crisp tests. A blank passes none but `is unknown`, and all only add points."""

    def restricted(self, towards: int) -> "_Items":
        """Without the tests that would go against the attribute's direction."""
        kept = [
            index
            for index, feature in enumerate(self.features)
            if not feature.graded and super().sign(index) * towards >= 0
        ]
        self.features, self.table = [self.features[i] for i in kept], self.table[kept]
        self.table[:, -1] = [feature.test.operator == "unknown" for feature in self.features]
        self.opposites = np.arange(len(kept))
        return self

    def sign(self, index: int) -> int:
        return 1


def learn_card(data: Examples, positive: int, most: int, progress: Progress) -> Card:
    """A card of at most `most` items, whose points count towards the class `positive`."""
    labels, weights = (data.targets[0].data == positive).astype(np.intp), data.weights
    sample, towards = data.sample(), 1 if positive else -1
    binned = [_Items(each, sample, labels).restricted(towards) for each in data.attributes]
    share = float(np.average(labels, weights=weights))
    if not (binned := [each for each in binned if each.features]):
        return Card({}, {0: share})
    features = Features(binned, np.arange(len(labels)))
    problem, prices = problem_of(features, labels, weights, [1 - share, share], 0.0)
    fit = _best_items(problem, Search(features, prices), most, progress)
    if not fit.rules:
        return Card({}, {0: share})
    # Rows with the same ticks and the same class count as one, which makes the rest fast.
    is_item = np.array([bool(term.tests) for term in fit.terms])
    patterns, rows = np.unique(
        np.vstack([fit.columns[is_item], labels]), axis=1, return_inverse=True
    )
    ticks, labels, weights = patterns[:-1], patterns[-1].astype(np.intp), np.bincount(rows, weights)
    points = whole_points(fit.weights[is_item], ticks, labels, weights)
    items = {
        features[rule.tests[0]].test: int(n) for rule, n in zip(fit.rules, points, strict=True) if n
    }
    totals = (points @ ticks).astype(np.intp)
    # Each input adds one of a few sums, and a new case may combine them in any way.
    owners, possible = features.owners[[rule.tests[0] for rule in fit.rules]], np.zeros(1, np.intp)
    for owner in set(owners.tolist()):
        sums = np.unique(points * (owners == owner) @ ticks).astype(np.intp)
        possible = np.unique(possible[:, None] + sums)
    risks = _risks(possible, totals, labels, weights, max(_MOST_ROWS, 2 * len(items) + 1))
    return Card(dict(sorted(items.items(), key=lambda item: (-item[1], item[0].name))), risks)


def _best_items(problem: Problem, search: Search, most: int, progress: Progress) -> Fit:
    def completed(fit: Fit, banned: Term | None = None) -> Fit:
        def propose(fit: Fit) -> list[Term]:
            return [term for term in search.candidates(fit, 1, _LENIENCY) if term != banned]

        return improve(fit, propose, Budget(most), _LENIENCY)

    fit = completed(start(problem, [Term((), 1)], _RIDGE))
    for sweep in range(_MOST_SWEEPS):
        progress(sweep / _MOST_SWEEPS)
        before = fit
        for rule in before.rules:
            kept = np.array([term != rule for term in fit.terms])
            trial = completed(
                with_allowed_signs(fit.keeping(kept, fit.weights, fit.covariance)), rule
            )
            fit = trial if trial.length(_LENIENCY) < fit.length(_LENIENCY) - 0.1 else fit
        if fit is before:
            break
    return fit


def _curve(totals: Column, labels: Column, weights: Column) -> Fit:
    """The logistic curve from the total to the class."""
    scaled = (totals - np.average(totals, weights=weights)) / max(1, totals.max())
    problem = Problem(
        labels,
        weights,
        np.zeros((2, 1), "f4"),
        lambda term: scaled if term.tests else np.ones(len(scaled)),
    )
    return start(problem, [Term((), 1), Term((0,), 1)], _CURVE_RIDGE)


def whole_points(weights: Column, ticks: Column, labels: Column, cases: Column) -> Column:
    """Points from 0 to MOST_POINTS that rank the cases about as the real `weights` do.

    Args:
        weights: Each item's weight in a logistic regression.
        ticks: For each item, whether it holds in each row.
        labels: Each row's class, 0 or 1.
        cases: Each row's weight.
    """

    @cache
    def loss(points: tuple[int, ...]) -> float:
        fit = _curve(np.array(points) @ ticks, labels, cases)
        return fit.loss + _NATS_FOR_A_POINT * sum(points) if fit.weights[1] > 0 else np.inf

    scales = np.arange(1, MOST_POINTS + 0.5, 0.25) / weights.max()
    best = min((tuple(np.rint(scale * weights).astype(int).tolist()) for scale in scales), key=loss)
    while True:
        moves = [
            (*best[:item], points + step, *best[item + 1 :])
            for item, points in enumerate(best)
            for step in (-1, 1)
            if 0 <= points + step <= MOST_POINTS
        ]
        if (better := min(best, *moves, key=loss)) == best:
            return np.array(best)
        best = better


def _risks(
    possible: Column, totals: Column, labels: Column, weights: Column, most: int
) -> dict[int, float]:
    """At most `most` of the `possible` totals, with their probabilities. Rare ends are pooled."""
    counts = np.bincount(2 * possible.searchsorted(totals) + labels, weights, 2 * len(possible))
    beliefs = _curve(possible.repeat(2), np.tile([0, 1], len(possible)), counts).beliefs[1, ::2]
    sizes, low, high = counts[::2] + counts[1::2], 0, len(possible) - 1
    while high - low > 1:
        below, above = sizes[: low + 1].sum(), sizes[high:].sum()
        if high - low < most and min(below, above) >= _LEAST_END_SHARE * sizes.sum():
            break
        low, high = (low + 1, high) if below < above else (low, high - 1)
    first, last = (np.average(beliefs[s], weights=sizes[s]) for s in np.s_[: low + 1, high:])
    # A table of n cases cannot show a probability nearer than about 1/n to 0 or to 1.
    nearest = 1 / (sizes.sum() + 2)
    risks = np.clip([first, *beliefs[low + 1 : high], last], nearest, 1 - nearest)
    return dict(zip(possible[low : high + 1].tolist(), risks.tolist(), strict=True))
