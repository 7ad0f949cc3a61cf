"""Fits the weights of rules, each of which adds its weight to one class's score.

This is multinomial logistic regression with a ridge penalty, solved by Newton's method. Here a
bias alone is fitted to three cases of class 1 and one of class 0, so it comes to about ln 3:

>>> problem = Problem(np.array([0, 1]), np.array([1.0, 3.0]), np.zeros((2, 1)), lambda _: 1.0)
>>> start(problem, [Term((), 1)], ridge=1e-6).weights.round(1).tolist()
[1.1]
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column

GRADED_PENALTY = 0.15
"""A ramp's weight spans a wide range of its input, so it is expected to be larger."""
_MOST_STEPS = 25
_CLOSE_ENOUGH = 0.003
"""A fit stops when it could gain only about this many nats for each weight."""


class Term(NamedTuple):
    """A rule: the numbers of the features that it tests, and its class. With none it is a bias."""

    tests: tuple[int, ...]
    value: int


@dataclass(frozen=True)
class Problem:
    """Of two classes only the second has rules, as a negative weight speaks for the first."""

    labels: Column
    row_weights: Column
    offsets: Column
    """The scores that the rules add to, a row for each class."""
    column: Callable[[Term], Column]
    cost: Callable[[Term], float] = lambda _: 0.0
    """The nats that a rule must save to be worth reading."""
    penalty: Callable[[Term], float] = lambda _: 1.0
    """The factor on the ridge penalty for the rule's weight."""
    sign: Callable[[Term], int] = lambda _: 0
    """The sign that the rule's weight must have, or 0 for either."""
    side: int = 0
    """The sign that all the rules' weights must have, or 0 if they may differ."""

    @property
    def values(self) -> range:
        return range(len(self.offsets) == 2, len(self.offsets))

    def one_sided(self, side: int) -> "Problem":
        return replace(self, side=side, sign=lambda term: side * bool(term.tests))

    def columns(self, terms: Sequence[Term]) -> Column:
        columns = np.empty((len(terms), len(self.labels)), "f4")
        for row, term in zip(columns, terms, strict=True):
            row[:] = self.column(term)
        return columns


class Fit:
    """Rules with given weights, and how well they do."""

    def __init__(
        self,
        problem: Problem,
        terms: Sequence[Term],
        columns: Column,
        weights: Column,
        ridge: float,
    ) -> None:
        self.problem, self.terms, self.columns = problem, list(terms), columns
        self.weights, self.ridge = weights, ridge
        self.values = np.array([term.value for term in terms], np.intp)
        self.penalties = ridge * np.array([problem.penalty(term) for term in terms])
        self.by_class = np.zeros((len(problem.offsets), len(terms)), "f4")
        self.by_class[self.values, np.arange(len(terms))] = weights
        scores = self.by_class @ columns + problem.offsets
        scores -= scores.max(axis=0)
        self._actual = problem.labels * scores.shape[1] + np.arange(scores.shape[1])
        self.beliefs = np.exp(np.maximum(scores, -25))
        totals = self.beliefs.sum(axis=0)
        self.beliefs /= totals
        surprise = (np.log(totals) - scores.take(self._actual)) @ problem.row_weights
        self.loss = float(surprise + self.penalties @ weights**2 / 2)

    @property
    def rules(self) -> list[Term]:
        return [term for term in self.terms if term.tests]

    @cached_property
    def noise(self) -> float:
        """The share of the classes' information that the rules leave unexplained."""
        counts = np.bincount(self.problem.labels, self.problem.row_weights)
        entropy = counts @ np.log(counts.sum() / np.maximum(counts, 1e-9))
        return min(1.0, self.loss / max(float(entropy), 1e-9))

    def length(self, leniency: float) -> float:
        """The description length: the loss, and this share of what the rules cost."""
        return self.loss + leniency * sum(map(self.problem.cost, self.rules))

    @cached_property
    def residuals(self) -> Column:
        residuals = -self.beliefs
        residuals.ravel()[self._actual] += 1
        return residuals * self.problem.row_weights.astype("f4")  # type: ignore[no-any-return]

    @cached_property
    def variances(self) -> Column:
        return self.beliefs * (1 - self.beliefs) * self.problem.row_weights.astype("f4")  # type: ignore[no-any-return]

    @cached_property
    def covariance(self) -> Column:
        """The weights' covariance, which is the inverse of the loss's curvature."""
        curvature = self.curvature(self.columns, self.values, self.columns, self.values)
        # In single precision two similar rules can make the matrix singular, so pad its diagonal.
        return np.linalg.inv(curvature + np.diag(self.penalties + 1e-5 * curvature.diagonal()))  # type: ignore[no-any-return]

    def slopes(self, columns: Column, values: Column) -> Column:
        return (columns @ self.residuals.T)[np.arange(len(values)), values].astype(np.float64)  # type: ignore[no-any-return]

    def curvature(self, left: Column, lefts: Column, right: Column, rights: Column) -> Column:
        """Second derivatives between two sets of columns, each with its classes."""
        if len(self.beliefs) == 2:
            return (left @ (right * self.variances[1]).T).astype(np.float64)  # type: ignore[no-any-return]
        scaled = self.beliefs * np.sqrt(self.problem.row_weights, dtype="f4")
        weighted = left * scaled[lefts]
        # NumPy multiplies a matrix by its own transpose in half the time.
        between = weighted @ (weighted if left is right else right * scaled[rights]).T
        between = -between.astype(np.float64)
        for value in set(lefts.tolist()) & set(rights.tolist()):
            a, b = (np.nonzero(each == value)[0] for each in (lefts, rights))
            between[a[:, None], b] = left[a] @ (right[b] * self.variances[value]).T
        return between  # type: ignore[no-any-return]

    def moved(self, weights: Column, ridge: float | None = None) -> "Fit":
        return Fit(self.problem, self.terms, self.columns, weights, ridge or self.ridge)

    @cached_property
    def gradient(self) -> Column:
        """The direction in which the loss falls."""
        return self.slopes(self.columns, self.values) - self.penalties * self.weights  # type: ignore[no-any-return]

    def optimised(self, covariance: Column | None = None) -> "Fit":
        """The fit with the best weights. The covariance is costly, so BFGS updates it."""
        fit, inverse = self, self.covariance if covariance is None else covariance
        for _ in range(_MOST_STEPS):
            step = inverse @ fit.gradient
            if fit.gradient @ step <= 2 * _CLOSE_ENOUGH * len(step):
                break
            step /= max(1.0, np.abs(step).max() / 5)
            tries = (fit.moved(fit.weights + step / 3**i) for i in range(5))
            better = next((each for each in tries if each.loss < fit.loss), None)
            if better is None:
                break
            move, change = better.weights - fit.weights, fit.gradient - better.gradient
            if (bend := move @ change) > 0:
                answer = inverse @ change
                half = np.outer(move / bend, (1 + change @ answer / bend) / 2 * move - answer)
                inverse = inverse + half + half.T
            fit = better
        return fit

    def adding(self, terms: Sequence[Term], columns: Column) -> "Fit":
        weights = np.append(self.weights, np.zeros(len(terms)))
        stacked = np.vstack([self.columns, columns])
        return Fit(self.problem, [*self.terms, *terms], stacked, weights, self.ridge).optimised()

    def keeping(self, kept: Column, weights: Column, covariance: Column) -> "Fit":
        """The fit of only the `kept` terms, started from estimates for all the terms."""
        terms = [term for term, stays in zip(self.terms, kept, strict=True) if stays]
        fit = Fit(self.problem, terms, self.columns[kept], weights[kept], self.ridge)
        return fit.optimised(covariance[np.ix_(kept, kept)])

    def savings(self) -> Column:
        """About how much the loss would rise without each rule."""
        return self.weights**2 / (2 * self.covariance.diagonal())  # type: ignore[no-any-return]


def start(
    problem: Problem, terms: Sequence[Term], ridge: float, weights: Column | None = None
) -> Fit:
    """Fit these terms, starting from `weights` or from 0."""
    weights = np.zeros(len(terms)) if weights is None else weights
    return Fit(problem, terms, problem.columns(terms), weights, ridge).optimised()
