"""Fits `backup=`, the weight that stands in for missing tests, on rows with cells blanked."""

import math

import numpy as np

from rulelang.base.arrays import Column
from rulelang.compiler.evidence import GRADED_SPREAD, probit_scale
from rulelang.learn.itrule.fitting import Clause, Fit, Problem, start
from rulelang.learn.itrule.goals import Use
from rulelang.learn.itrule.search import greatest
from rulelang.learn.itrule.selection import improve
from rulelang.learn.itrule.vocabulary import Vocabulary

_ROWS = 6000
_ROWS_PER_CLASS = 300
_SHORTLIST = 120
_POOL = 40
_ROWS_FOR_A_NAT = 200
_SHARE_OF_PICKING = 0.35
_RIDGE = 0.005
_FIRST_OVERLAP = 0.5
_OVERLAPS = (0.1, 0.3, 1.0)


class _Blanked:
    """Rows of the table, each with a random share of its cells hidden."""

    def __init__(
        self, vocabulary: Vocabulary, count: int, skew: float, random: np.random.Generator
    ) -> None:
        self._vocabulary = vocabulary
        self.rows = np.resize(random.permutation(vocabulary.rows), count)
        shares = random.random(count) ** skew
        self._shown = [
            known[self.rows] & (random.random(count) < shares) for known in vocabulary.known
        ]
        self.cells_shown = np.sum(self._shown, axis=0)

    def rate(self, clause: Clause) -> float:
        return math.prod(self._vocabulary.words[word].rate for word in clause.words)

    def expected(self, clause: Clause) -> Column:
        product = np.ones(len(self.rows), "f4")
        for index in clause.words:
            word, degrees = self._vocabulary.words[index], self._vocabulary.column(index)
            product *= np.where(self._shown[word.attribute], degrees[self.rows], word.rate)
        return product

    def undecided(self, clause: Clause) -> Column:
        shown = [self._shown[self._vocabulary.words[word].attribute] for word in clause.words]
        return ~np.all(shown, axis=0) & (self.expected(clause) > 0)  # type: ignore[no-any-return]

    def scores(self, fit: Fit) -> tuple[Column, Column]:
        """The scores that backups add to, and the unresolved share: see compiler/evidence.py."""
        degrees = np.array([self.expected(clause) for clause in fit.clauses])
        rates = np.array([self.rate(clause) for clause in fit.clauses])
        doubts, full_doubts = degrees * (1 - degrees), rates * (1 - rates)
        for i, clause in enumerate(fit.clauses):
            if clause.words and clause.words[0] >= self._vocabulary.crisp:
                full_doubts[i] *= GRADED_SPREAD
                doubts[i] = full_doubts[i] * self.undecided(clause)
        odds = fit.problem.offsets - fit.problem.offsets.max()
        by_class = (np.arange(len(odds))[:, None] == fit.values) * fit.weights
        variance, full_variance = fit.weights**2 @ doubts, fit.weights**2 @ full_doubts
        shrink, full_shrink = (
            1 / np.sqrt(1 + probit_scale(len(odds)) * each) for each in (variance, full_variance)
        )
        unresolved = np.minimum(variance / (full_variance + 1e-12), 1)
        when_empty = full_shrink * (odds + by_class @ rates[:, None])
        return shrink * (odds + by_class @ degrees) + unresolved * (odds - when_empty), unresolved


def fit_backups(
    vocabulary: Vocabulary, fit: Fit, most: int, use: Use, random: np.random.Generator
) -> tuple[dict[Clause, float], float]:
    """For the chosen rules, and for single tests that are worth having as stand-ins.

    The second result is the `overlap=` that suits them best.
    """
    if not fit.rules:
        return {}, 0.0
    count, worth = max(_ROWS, _ROWS_PER_CLASS * len(fit.beliefs)), use.stand_in_worth
    blanked = _Blanked(vocabulary, count, use.skew, random)
    offsets, unresolved = blanked.scores(fit)
    # However often a row is repeated, it is one observation.
    observed = min(vocabulary.rows, len(blanked.rows))
    # Where the classes are noise, chance alone would pay for many stand-ins.
    cost = max(worth * observed, fit.noise**2 * min(1.0, observed / _ROWS_FOR_A_NAT))

    def problem(overlap: float, decided: Column) -> Problem:
        standing_in = (unresolved / (1 + overlap * np.maximum(decided - 1, 0))).astype("f4")
        return Problem(
            fit.problem.labels[blanked.rows],
            offsets.astype("f4"),
            lambda clause: standing_in * (blanked.expected(clause) - blanked.rate(clause)),
            lambda clause: cost + _SHARE_OF_PICKING * vocabulary.picking[list(clause.words)].sum(),
            fit.problem.stiffness,
            observed / len(blanked.rows),
        )

    rules = fit.rules
    if len(rules) < most:
        singles = [Clause((word,), 0) for word in _promising(vocabulary, fit)]
        rules = _with_stand_ins(problem(_FIRST_OVERLAP, blanked.cells_shown), rules, singles, most)
    decided = np.sum([~blanked.undecided(rule) for rule in rules], axis=0)
    best, overlap = start(problem(0.0, decided), rules, _RIDGE), 0.0
    for higher in _OVERLAPS:
        trial = start(problem(higher, decided), rules, _RIDGE)
        if trial.loss > best.loss - worth * observed / 4:
            break
        best, overlap = trial, higher
    return dict(zip(rules, best.weights.tolist(), strict=True)), overlap


def _with_stand_ins(
    problem: Problem, rules: list[Clause], singles: list[Clause], most: int
) -> list[Clause]:
    table, first = problem.columns(singles), problem.values.start
    squares = np.square(table)

    def propose(fit: Fit) -> list[Clause]:
        gains = (fit.residuals[first:] @ table.T) ** 2 / (
            fit.variances[first:] @ squares.T + _RIDGE
        )
        best = greatest(gains.ravel(), _POOL + len(fit.clauses)).tolist()
        places, present = (divmod(each, len(singles)) for each in best), set(fit.clauses)
        clauses = (singles[index]._replace(value=first + value) for value, index in places)
        return [clause for clause in clauses if clause not in present][:_POOL]

    return improve(start(problem, rules, _RIDGE), propose, most, fixed=len(rules)).clauses


def _promising(vocabulary: Vocabulary, fit: Fit) -> list[int]:
    """The words that say most about the class by themselves, the rarer of two opposites first."""
    labels, rates = fit.problem.labels, np.array([word.rate for word in vocabulary.words])
    classes = (np.arange(len(fit.beliefs))[:, None] == labels).astype("f4")
    shares = classes.mean(axis=1, keepdims=True)
    classes -= shares
    lifts = classes @ vocabulary.graded.T
    if vocabulary.crisp:
        lifts = np.hstack([vocabulary.totals(classes), lifts])
    spreads = rates * (1 - rates)
    spreads[vocabulary.crisp :] *= GRADED_SPREAD
    order = np.argsort(-(lifts**2 / (shares + 1e-9)).sum(axis=0) / (spreads + 1e-9), kind="stable")
    taken = np.zeros(len(vocabulary.attributes), int)
    each, words = max(3, _SHORTLIST // len(taken)), []
    for word in order.tolist():
        attribute = vocabulary.attribute_of[word]
        if (rates[word] <= 0.5 or word >= vocabulary.crisp) and taken[attribute] < each:
            taken[attribute] += 1
            words.append(word)
    return words[: 2 * _SHORTLIST] or order[:1].tolist()
