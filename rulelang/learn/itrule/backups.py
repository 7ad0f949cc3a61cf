"""Fits the rules to cases with missing inputs.

`backup=` weights are fitted on copies of the rows with cells hidden at random. Any chosen rule may
get one, and further single tests may get one without evidence, to stand in for missing inputs. A
stand-in must point the way that its test does in the table, and `reversals` limits them all.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.examples import resample
from rulelang.learn.itrule.cases import Cases, backup_share
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import Fit, Problem, Term, start
from rulelang.learn.itrule.goals import Effort
from rulelang.learn.itrule.reversals import BACKUP_PLACES, corrections
from rulelang.learn.itrule.selection import Budget, improve, with_allowed_signs

_ROWS_PER_CLASS = 200
_SHORTLIST = 120
_POOL = 40
_ROWS_FOR_A_NAT = 200
_SHARE_OF_LUCK = 0.35
_RIDGE = 0.03
_FIRST_OVERLAP = 0.5
_OVERLAPS = (0.1, 0.3, 1.0)
_REFITS = 2
_UNHIDDEN_SHARE = 0.8


class Backups(NamedTuple):
    weights: Mapping[Term, float]
    overlap: float = 0.0


def fit_backups(
    features: Features, fit: Fit, budget: Budget, effort: Effort, random: np.random.Generator
) -> Backups:
    """Backups for the chosen rules, and for further single tests that are worth their cost."""
    count = max(effort.hidden_rows, _ROWS_PER_CLASS * len(fit.beliefs))
    rows = resample(fit.problem.row_weights, count)
    shown = random.random((len(features.binned), count)) < random.random(count) ** effort.skew
    if any(features[index].tests_blank for rule in fit.rules for index in rule.tests):
        # The backups also count in the table's own rows with blanks, and must not spoil them.
        shown[:, random.random(count) < _UNHIDDEN_SHARE] = True
    cases, rules, chosen = Cases(features, rows, shown), fit.rules, set(fit.rules)
    columns, offsets, unresolved = cases.design(fit)
    offsets += fit.by_class @ columns
    stand_ins = _promising(features, fit)
    # However often a row is repeated, it is one observation.
    observed = min(fit.problem.row_weights.sum(), count)
    # Where the classes are noise, chance alone would pay for many stand-ins.
    chance = fit.noise**2 * min(1.0, observed / _ROWS_FOR_A_NAT)
    price = max(effort.stand_in_worth * observed, chance)

    def cost(term: Term) -> float:
        luck = _SHARE_OF_LUCK * math.log(features[term.tests[0]].luck)
        return 0.0 if term in chosen else float(price + luck)

    def problem(overlap: float, decided: Column) -> Problem:
        share = backup_share(unresolved, overlap, decided)
        return Problem(
            fit.problem.labels[rows],
            np.full(count, observed / count),
            offsets,
            lambda term: cases.backup_column(term, share),
            cost,
            fit.problem.penalty,
            lambda term: fit.problem.sign(term) or stand_ins.get(term, 0),
        )

    own = [r for r in rules if not features.is_blank(r.tests) or _may_fade(features, fit, r)]
    first = problem(_FIRST_OVERLAP, cases.known.sum(axis=0))
    terms = _with_stand_ins(first, own, list(stand_ins), budget.room(rules))
    if not terms:
        return Backups({})
    decided = cases.decided(rules + terms)
    best, overlap = start(problem(0.0, decided), terms, _RIDGE), 0.0
    for higher in _OVERLAPS:
        trial = start(problem(higher, decided), terms, _RIDGE, best.weights)
        if trial.loss > best.loss - effort.stand_in_worth * observed / 4:
            break
        best, overlap = trial, higher
    return Backups(_without_reversals(features, fit, with_allowed_signs(best)), overlap)


def _promising(features: Features, fit: Fit) -> dict[Term, int]:
    """The unchosen tests that say most about a class by themselves, and the sign of each."""
    weights, found, chosen = fit.problem.row_weights, {}, set(fit.terms)
    classes = (np.arange(len(fit.beliefs))[:, None] == fit.problem.labels) * weights
    excess = classes - classes.sum(axis=1, keepdims=True) / weights.sum() * weights
    sums, squares = features.totals(np.vstack([excess, weights], dtype="f4"))
    spreads = np.maximum(squares[-1] - sums[-1] ** 2 / weights.sum(), 1e-9)
    usable = np.array(
        [features.plainer(i) == i and not f.tests_blank for i, f in enumerate(features)]
    )
    most = max(2, _SHORTLIST // len(features.binned) // len(fit.problem.values))
    for value in fit.problem.values:
        strengths = sums[value] ** 2 / spreads * usable * (sums[value] * features.signs >= 0)
        taken, order = np.zeros(len(features.binned), int), np.argsort(-strengths, kind="stable")
        for index in order[: min(np.count_nonzero(strengths), 8 * _SHORTLIST)].tolist():
            term, owner = Term((index,), value), features.owners[index]
            if taken[owner] < most and term not in chosen:
                taken[owner] += 1
                found[term] = 1 if sums[value, index] > 0 else -1
    return found


def _may_fade(features: Features, fit: Fit, rule: Term) -> bool:
    """Whether a backup may cancel this rule about a blank when much else is missing too.

    It may not if the input carries most of the evidence, as its blank is then nearly an empty case.
    """
    rows = np.arange(min(len(features.rows), 500))
    others = np.arange(len(features.binned))[:, None] != features.owners[rule.tests[0]]
    alone, empty = (Cases(features, rows, shown).design(fit)[2].mean() for shown in (others, False))
    return bool(alone < empty / 2)


def _with_stand_ins(
    problem: Problem, own: list[Term], singles: list[Term], room: int
) -> list[Term]:
    """The rules in `own`, and at most `room` of the single tests."""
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


def _without_reversals(features: Features, fit: Fit, backups: Fit) -> dict[Term, float]:
    """Hold each reversing backup at a smaller value and refit the others, until none is left."""
    held: dict[Term, float] = {}
    while True:
        rounded = backups.weights.round(BACKUP_PLACES).tolist()
        weights = dict(zip(backups.terms, rounded, strict=True)) | held
        if not (found := corrections(features, fit, weights)):
            return weights
        offsets = backups.problem.offsets.copy()
        for term, weight in found.items():
            offsets[term.value] += (weight - held.get(term, 0.0)) * backups.problem.column(term)
        held |= found
        free = [index for index, term in enumerate(backups.terms) if term not in held]
        terms, problem = [backups.terms[i] for i in free], replace(backups.problem, offsets=offsets)
        backups = with_allowed_signs(start(problem, terms, _RIDGE, backups.weights[free]))


def refit_with_blanks(features: Features, fit: Fit) -> Fit:
    """Refit the evidence to what the written rules compute on rows that have empty cells.

    The search only counted an undecided test at its rate, but the rules also shrink the score. How
    far they do depends on the evidence, so the fit is repeated a few times.
    """
    cases, problem = Cases(features, np.arange(len(features.rows))), fit.problem
    for _ in range(0 if cases.known.all() else _REFITS):
        columns, offsets, _ = cases.design(fit)
        exact = Fit(replace(problem, offsets=offsets), fit.terms, columns, fit.weights, fit.ridge)
        exact = with_allowed_signs(exact.optimised())
        fit = Fit(problem, exact.terms, problem.columns(exact.terms), exact.weights, fit.ridge)
    return fit
