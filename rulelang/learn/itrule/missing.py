"""Fits the rules to cases with missing inputs, under the formula in `compiler/evidence.py`.

`backup=` weights are fitted on copies of the rows with cells hidden at random. A backup must not
turn an input's effect round. So only a rule of one test gets one, and only with a sign that keeps
the order in which the evidence ranks the input's values. If the evidence scores the bins of `late`
as 0, 1 and 3, then a test that holds in the last two bins may only raise the score:

>>> order_keeping_signs(np.array([[0, 1, 1], [0, 1, 0]]), np.array([0, 1, 3])).tolist()
[[False, True], [False, False]]
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelang.compiler.evidence import GRADED_SPREAD, probit_scale
from rulelang.learn.examples import resample
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import Fit, Problem, Term, start
from rulelang.learn.itrule.goals import Effort
from rulelang.learn.itrule.selection import Budget, improve, with_allowed_signs
from rulelang.network.machine import Column

_ROWS_PER_CLASS = 200
_SHORTLIST = 120
_POOL = 40
_ROWS_FOR_A_NAT = 200
_SHARE_OF_LUCK = 0.35
_RIDGE = 0.005
_FIRST_OVERLAP = 0.5
_OVERLAPS = (0.1, 0.3, 1.0)
_REFITS = 3


class Backups(NamedTuple):
    weights: dict[Term, float]
    overlap: float = 0.0


class _Cases:
    """Some of the rows, with the cells that are empty or not `shown` missing."""

    def __init__(self, features: Features, rows: Column, shown: Column | bool = True) -> None:
        self._features, self.rows = features, rows
        positions = features.rows[rows]
        self.known = np.array([each.attribute.known[positions] for each in features.binned]) & shown

    def rate(self, term: Term) -> float:
        return math.prod(self._features[index].rate for index in term.tests)

    def expected(self, term: Term) -> Column:
        """The rule's degree in each case, with each undecided test at its rate."""
        product = np.ones(len(self.rows), "f4")
        for index in term.tests:
            binned, own = self._features.locate(index)
            known = self.known[self._features.owners[index]]
            product *= np.where(
                known, self._features.column(index)[self.rows], binned.table[own, -1]
            )
        return product

    def undecided(self, term: Term) -> Column:
        tests = [index for index in term.tests if not self._features[index].tests_blank]
        waits = ~self.known[self._features.owners[tests]].all(axis=0)
        return waits & (self.expected(term) > 0)  # type: ignore[no-any-return]

    def decided(self, terms: Sequence[Term]) -> Column:
        """The number of these rules that each case decides."""
        return np.sum([~self.undecided(term) for term in set(terms) if term.tests], axis=0)

    def _spread(self, term: Term) -> float:
        # The compiler does not see a ramp behind the `let` that excludes special codes.
        features = (self._features[index] for index in term.tests)
        return GRADED_SPREAD if any(f.graded and not f.test.excluded for f in features) else 1.0

    def design(self, fit: Fit) -> tuple[Column, Column, Column]:
        """The columns that the evidence multiplies, the offsets, and the unresolved share."""
        degrees = np.array([self.expected(term) for term in fit.terms])
        rates = np.array([self.rate(term) for term in fit.terms])
        spreads = fit.weights**2 * [self._spread(term) for term in fit.terms]
        undecided = np.array([self.undecided(term) for term in fit.terms])
        variance = spreads @ (degrees * (1 - degrees) * undecided)
        full_variance = spreads @ (rates * (1 - rates))
        scale = probit_scale(len(fit.beliefs))
        shrink, full_shrink = ((1 + scale * each) ** -0.5 for each in (variance, full_variance))
        unresolved = np.minimum(variance / (full_variance + 1e-12), 1)
        columns = shrink * degrees - full_shrink * rates[:, None] * unresolved
        odds = fit.problem.offsets - fit.problem.offsets.max()
        offsets = (shrink + unresolved * (1 - full_shrink)) * odds
        return columns.astype("f4"), offsets.astype("f4"), unresolved

    def backup_column(self, term: Term, share: Column) -> Column:
        return share * (self.expected(term) - self.rate(term))  # type: ignore[no-any-return]


def _backup_share(unresolved: Column, overlap: float, decided: Column) -> Column:
    return (unresolved / (1 + overlap * np.maximum(decided - 1, 0))).astype("f4")


def order_keeping_signs(degrees: Column, scores: Column) -> Column:
    """For each row of degrees, whether to subtract it and whether to add it keeps `scores` in order."""
    order = np.argsort(scores, kind="stable")
    ties = np.flatnonzero(np.diff(scores[order], prepend=-np.inf) > 1e-6)
    lows, highs = (
        each.reduceat(degrees[:, order], ties, axis=1) for each in (np.minimum, np.maximum)
    )
    falls, rises = lows[:, :-1] >= highs[:, 1:], highs[:, :-1] <= lows[:, 1:]
    return np.column_stack([falls.all(axis=1), rises.all(axis=1)])


class _Signs:
    """The sign that a backup on each single test may have, or 0 if it may have no backup."""

    def __init__(self, features: Features, fit: Fit) -> None:
        problem, self._features = fit.problem, features
        classes = (np.arange(len(fit.beliefs))[:, None] == problem.labels) * problem.row_weights
        shares = classes.sum(axis=1, keepdims=True) / classes.sum()
        excess = (classes - shares * problem.row_weights).astype("f4")
        sums, squares = features.totals(np.vstack([excess, problem.row_weights], dtype="f4"))
        spreads = np.maximum(squares[-1] - sums[-1] ** 2 / classes.sum(), 1e-9)
        self.strengths = sums[:-1] ** 2 / (shares + 1e-9) / spreads
        """How much each feature says about each class by itself."""
        self.table = np.sign(sums[:-1]).astype(int)
        profiles: dict[tuple[int, int], Column] = {}
        for term, weight in zip(fit.terms, fit.weights, strict=True):
            rate = math.prod(features[index].rate for index in term.tests)
            for index in term.tests:
                (binned, own), key = features.locate(index), (term.value, features.owners[index])
                effect = weight * rate / features[index].rate * binned.table[own, binned.occupied]
                profiles[key] = profiles.get(key, 0.0) + effect
        for (value, owner), profile in profiles.items():
            binned = features.binned[owner]
            allowed = order_keeping_signs(binned.table[:, binned.occupied], profile)
            signs = self.table[value, features.starts[owner] : features.starts[owner + 1]]
            signs *= allowed[np.arange(len(signs)), (signs > 0).astype(int)]
        self.table[self.table * features.signs < 0] = 0
        self.table[:, [each.tests_blank for each in features]] = 0

    def of(self, term: Term) -> int:
        return int(self.table[term.value, term.tests[0]]) if len(term.tests) == 1 else 0

    def promising(self, values: range) -> list[Term]:
        """The single tests that say most about a class, a few for each attribute."""
        features, found = self._features, []
        is_plain = [f.test.operator == "up" if f.graded else f.rate <= 0.5 for f in features]
        most = max(2, _SHORTLIST // len(features.binned) // len(values))
        for value in values:
            strengths = self.strengths[value] * (self.table[value] != 0) * is_plain
            best = [
                first + index
                for first, last in zip(features.starts, features.starts[1:], strict=False)
                for index in np.argsort(-strengths[first:last], kind="stable")[:most].tolist()
            ]
            best.sort(key=lambda index: -strengths[index])
            found += [Term((i,), value) for i in best[: 2 * _SHORTLIST] if strengths[i] > 0]
        return found


def fit_backups(
    features: Features, fit: Fit, budget: Budget, effort: Effort, random: np.random.Generator
) -> Backups:
    """Backups for the chosen rules, and for further single tests that are worth their cost."""
    count = max(effort.hidden_rows, _ROWS_PER_CLASS * len(fit.beliefs))
    rows = resample(fit.problem.row_weights, count)
    shown = random.random((len(features.binned), count)) < random.random(count) ** effort.skew
    cases, signs, rules = _Cases(features, rows, shown), _Signs(features, fit), fit.rules
    columns, offsets, unresolved = cases.design(fit)
    offsets += ((np.arange(len(offsets))[:, None] == fit.values) * fit.weights).astype(
        "f4"
    ) @ columns
    # However often a row is repeated, it is one observation.
    observed = min(fit.problem.row_weights.sum(), count)
    # Where the classes are noise, chance alone would pay for many stand-ins.
    price = max(
        effort.stand_in_worth * observed, fit.noise**2 * min(1.0, observed / _ROWS_FOR_A_NAT)
    )
    chosen = set(rules)

    def cost(term: Term) -> float:
        if term in chosen:
            return 0.0
        return float(price + _SHARE_OF_LUCK * math.log(features[term.tests[0]].luck))

    def problem(overlap: float, decided: Column) -> Problem:
        share = _backup_share(unresolved, overlap, decided)
        return Problem(
            fit.problem.labels[rows],
            np.full(count, observed / count),
            offsets,
            lambda term: cases.backup_column(term, share),
            cost,
            fit.problem.penalty,
            signs.of,
        )

    own = [rule for rule in rules if signs.of(rule)] + _fading_blanks(features, fit)
    first = problem(_FIRST_OVERLAP, cases.known.sum(axis=0))
    singles = list(dict.fromkeys(own + signs.promising(fit.problem.values)))
    terms = _with_stand_ins(first, own, singles, budget.room(rules))
    if not terms:
        return Backups({})
    decided = cases.decided(rules + terms)
    best, overlap = with_allowed_signs(start(problem(0.0, decided), terms, _RIDGE)), 0.0
    for higher in _OVERLAPS:
        trial = with_allowed_signs(start(problem(higher, decided), terms, _RIDGE))
        if trial.loss > best.loss - effort.stand_in_worth * observed / 4:
            break
        best, overlap = trial, higher
    return Backups(dict(zip(best.terms, best.weights.tolist(), strict=True)), overlap)


def _fading_blanks(features: Features, fit: Fit) -> list[Term]:
    """The rules about a blank whose backup may fade them out when much else is missing too.

    Where one input carries most of the evidence, its blank is itself nearly an empty case.
    """
    rules = [r for r in fit.rules if len(r.tests) == 1 and features[r.tests[0]].tests_blank]
    if not rules:
        return []
    rows = np.arange(min(len(features.rows), 500))
    owners = np.arange(len(features.binned))[:, None]
    empty = _Cases(features, rows[:1], False).design(fit)[2][0]
    alone = (_Cases(features, rows, owners != features.owners[r.tests[0]]) for r in rules)
    return [r for r, c in zip(rules, alone, strict=True) if c.design(fit)[2].mean() < empty / 2]


def _with_stand_ins(
    problem: Problem, own: list[Term], singles: list[Term], room: int
) -> list[Term]:
    """The rules in `own` that can use a backup, and at most `room` further single tests."""
    if not singles or room <= 0:
        return own
    table, values = problem.columns(singles), np.array([term.value for term in singles])
    squares, signs = np.square(table), np.array([problem.sign(term) for term in singles])

    def propose(fit: Fit) -> list[Term]:
        slopes, present = fit.slopes(table, values), set(fit.terms)
        spreads = (squares @ fit.variances.T)[np.arange(len(values)), values]
        gains = np.where(slopes * signs < 0, 0, slopes**2 / (spreads + _RIDGE))
        best = (singles[index] for index in np.argsort(-gains, kind="stable"))
        return [term for term in best if term not in present][: _POOL + len(problem.values)]

    fit = with_allowed_signs(start(problem, own, _RIDGE))
    return improve(fit, propose, Budget(room, free=frozenset(own))).terms


def refit_with_blanks(features: Features, fit: Fit, backups: Backups) -> tuple[Fit, Backups]:
    """Refit the evidence to what the written rules compute on rows that have empty cells.

    The search only counted an undecided test at its rate, but the rules also shrink the score and
    add backups. Those depend on the evidence, so the fit is repeated a few times.
    """
    cases, problem = _Cases(features, np.arange(len(features.rows))), fit.problem
    if cases.known.all():
        return fit, backups
    decided = cases.decided([*fit.rules, *backups.weights])
    for _ in range(_REFITS):
        columns, offsets, unresolved = cases.design(fit)
        share = _backup_share(unresolved, backups.overlap, decided)
        for term, weight in backups.weights.items():
            offsets[term.value] += weight * cases.backup_column(term, share)
        exact = Fit(replace(problem, offsets=offsets), fit.terms, columns, fit.weights, fit.ridge)
        exact = with_allowed_signs(exact.optimised())
        fit = Fit(problem, exact.terms, problem.columns(exact.terms), exact.weights, fit.ridge)
    signs = _Signs(features, fit)
    kept = {
        term: weight
        for term, weight in backups.weights.items()
        if weight * signs.of(term) > 0 or features[term.tests[0]].tests_blank
    }
    return fit, backups._replace(weights=kept)
