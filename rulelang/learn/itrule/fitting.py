"""Fits rules that each add a weight to one class's score: penalised likelihood, by Newton."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column

_MOST_STEPS = 25
_CLOSE_ENOUGH = 0.02


class Clause(NamedTuple):
    """A rule: a conjunction of the vocabulary's words, and its class. With none it is a bias."""

    words: tuple[int, ...]
    value: int


@dataclass(frozen=True)
class Problem:
    """Of two classes only the second has rules, as a negative weight speaks for the first."""

    labels: Column
    offsets: Column
    """The scores that the rules add to, a row for each class."""
    column: Callable[[Clause], Column]
    cost: Callable[[Clause], float]
    """The nats that a rule must save to be worth reading."""
    stiffness: Callable[[Clause], float]
    """The rule's share of the ridge penalty."""
    row_weight: float = 1.0

    @property
    def values(self) -> range:
        return range(len(self.offsets) == 2, len(self.offsets))

    def columns(self, clauses: Sequence[Clause]) -> Column:
        columns = np.empty((len(clauses), len(self.labels)), "f4")
        for row, clause in zip(columns, clauses, strict=True):
            row[:] = self.column(clause)
        return columns


class Fit:
    """Rules with given weights, and how well they do."""

    def __init__(
        self,
        problem: Problem,
        clauses: Sequence[Clause],
        columns: Column,
        weights: Column,
        ridge: float,
    ) -> None:
        self.problem, self.clauses, self.columns = problem, list(clauses), columns
        self.weights, self.ridge = weights, ridge
        self.values = np.array([clause.value for clause in clauses], np.intp)
        self.penalties = ridge * np.array([problem.stiffness(clause) for clause in clauses])
        by_class = np.zeros((len(problem.offsets), len(clauses)), "f4")
        by_class[self.values, np.arange(len(clauses))] = weights
        scores = by_class @ columns + problem.offsets
        scores -= scores.max(axis=0)
        self._actual = problem.labels * scores.shape[1] + np.arange(scores.shape[1])
        self.beliefs = np.exp(np.maximum(scores, -25))
        totals = self.beliefs.sum(axis=0)
        self.beliefs /= totals
        surprise = (np.log(totals) - scores.take(self._actual)).sum(dtype=np.float64)
        self.loss = float(problem.row_weight * surprise + self.penalties @ weights**2 / 2)

    @property
    def rules(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.words]

    @property
    def noise(self) -> float:
        """The share of the classes' information that the rules leave unexplained."""
        counts = np.bincount(self.problem.labels)
        ignorance = counts @ np.log(counts.sum() / np.maximum(counts, 1))
        return min(1.0, self.loss / max(float(ignorance), 1e-9))

    @cached_property
    def length(self) -> float:
        """The description length of the rules, and of the classes given them."""
        return self.loss + sum(map(self.problem.cost, self.rules))

    @cached_property
    def residuals(self) -> Column:
        residuals = -self.beliefs
        residuals.ravel()[self._actual] += 1
        return residuals * np.float32(self.problem.row_weight)  # type: ignore[no-any-return]

    @cached_property
    def variances(self) -> Column:
        return self.beliefs * (1 - self.beliefs) * np.float32(self.problem.row_weight)  # type: ignore[no-any-return]

    @cached_property
    def covariance(self) -> Column:
        """Of the weights: the inverse of the loss's curvature."""
        curvature = self.curvature(self.columns, self.values, self.columns, self.values)
        # Single precision leaves the curvature of two like rules a little short of positive.
        return np.linalg.inv(curvature + np.diag(self.penalties + 1e-5 * curvature.diagonal()))

    def slopes(self, columns: Column, values: Column) -> Column:
        return (columns @ self.residuals.T)[np.arange(len(values)), values].astype(np.float64)

    def curvature(self, left: Column, lefts: Column, right: Column, rights: Column) -> Column:
        """Second derivatives between two sets of columns, each with its classes."""
        if len(self.beliefs) == 2:
            return (left @ (right * self.variances[1]).T).astype(np.float64)  # type: ignore[no-any-return]
        weighted = left * self.beliefs[lefts]
        # NumPy multiplies a matrix by its own transpose in half the time.
        between = weighted @ (weighted if left is right else right * self.beliefs[rights]).T
        between = -self.problem.row_weight * between.astype(np.float64)
        for value in set(lefts.tolist()) & set(rights.tolist()):
            a, b = lefts == value, rights == value
            between[np.ix_(a, b)] = left[a] @ (right[b] * self.variances[value]).T
        return between  # type: ignore[no-any-return]

    def moved(self, weights: Column, ridge: float | None = None) -> "Fit":
        return Fit(self.problem, self.clauses, self.columns, weights, ridge or self.ridge)

    @cached_property
    def gradient(self) -> Column:
        """The direction in which the loss falls."""
        return self.slopes(self.columns, self.values) - self.penalties * self.weights  # type: ignore[no-any-return]

    def optimised(self, covariance: Column | None = None) -> "Fit":
        """A covariance costs as much as many steps, so one is kept up to date by BFGS."""
        fit, inverse = self, self.covariance if covariance is None else covariance
        for _ in range(_MOST_STEPS):
            step = inverse @ fit.gradient
            if fit.gradient @ step < 2 * _CLOSE_ENOUGH:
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

    def adding(self, clauses: Sequence[Clause], columns: Column) -> "Fit":
        weights = np.append(self.weights, np.zeros(len(clauses)))
        stacked = np.vstack([self.columns, columns])
        return Fit(
            self.problem, [*self.clauses, *clauses], stacked, weights, self.ridge
        ).optimised()

    def without(self, index: int) -> "Fit":
        """The other weights make up for the rule as far as they can."""
        kept = np.arange(len(self.clauses)) != index
        shared = self.covariance[index, kept]
        shift = shared / self.covariance[index, index]
        clauses = self.clauses[:index] + self.clauses[index + 1 :]
        weights = self.weights[kept] - shift * self.weights[index]
        fit = Fit(self.problem, clauses, self.columns[kept], weights, self.ridge)
        return fit.optimised(self.covariance[np.ix_(kept, kept)] - np.outer(shift, shared))

    def savings(self) -> Column:
        """About how much the loss would rise without each rule."""
        return self.weights**2 / (2 * self.covariance.diagonal())  # type: ignore[no-any-return]


def start(problem: Problem, clauses: Sequence[Clause], ridge: float) -> Fit:
    columns, weights = problem.columns(clauses), np.zeros(len(clauses))
    return Fit(problem, clauses, columns, weights, ridge).optimised()
