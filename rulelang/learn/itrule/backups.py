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
from rulelang.learn.itrule.goals import Effort, FilledIn
from rulelang.learn.itrule.reversals import BACKUP_PLACES, effects_of
from rulelang.learn.itrule.selection import Budget, improve, with_allowed_signs

_ROWS_PER_CLASS = 200
_POOL = 40
_ROWS_FOR_A_NAT = 200
_SHARE_OF_LUCK = 0.35
_RIDGE = 0.01
_FIRST_OVERLAP = 0.5
_OVERLAPS = (0.1, 0.3, 1.0)
_REFITS = 2
_UNHIDDEN_SHARE = 0.6


class Backups(NamedTuple):
    weights: Mapping[Term, float]
    overlap: float = 0.0


def fit_backups(
    features: Features,
    fit: Fit,
    filled_in: FilledIn | None,
    budget: Budget,
    effort: Effort,
    random: np.random.Generator,
) -> Backups:
    """Backups for the fit's rules, and for single tests that earn their place."""
    count = max(effort.hidden_rows, _ROWS_PER_CLASS * len(fit.beliefs))
    rows = resample(fit.problem.row_weights, count)
    shown = random.random((len(features.binned), count)) < random.random(count) ** effort.skew
    rules, chosen = fit.rules, set(fit.rules)
    if any(features.is_blank(rule.tests) for rule in rules):
        # The backups also count in the table's own rows with blanks, and must not spoil them.
        shown[:, random.random(count) < _UNHIDDEN_SHARE] = True
    cases = Cases(features, rows, shown, filled_in)
    own = [r for r in rules if not features.is_blank(r.tests)]
    stand_ins = _promising(features, fit, effort)
    # However often a row is repeated, it is one observation.
    observed = min(fit.problem.row_weights.sum(), count)
    # Where the classes are noise, chance alone would pay for many stand-ins.
    chance = fit.noise**2 * min(1.0, observed / _ROWS_FOR_A_NAT)
    price = max(effort.stand_in_worth * observed, chance)

    def cost(term: Term) -> float:
        luck = _SHARE_OF_LUCK * math.log(features[term.tests[0]].luck)
        return 0.0 if term in chosen else float(price + luck)

    def problem(overlap: float, decided: Column | int) -> Problem:
        share = backup_share(design.unresolved, overlap, decided)
        return Problem(
            fit.problem.labels[rows],
            np.full(count, observed / count),
            design.offsets + fit.by_class @ design.columns,
            lambda term: cases.backup_column(term, share),
            cost,
            # In many noisy rows, a rule that is never wrong would otherwise get a huge backup.
            lambda _: max(1.0, observed * fit.noise / _ROWS_FOR_A_NAT),
            lambda term: fit.problem.sign(term) or stand_ins.get(term, 0),
        )

    design = cases.design(fit)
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


def _promising(features: Features, fit: Fit, effort: Effort) -> dict[Term, int]:
    """The unchosen tests that say most about a class by themselves, and the sign of each."""
    leanings = features.associations(fit.problem.labels, fit.problem.row_weights, len(fit.beliefs))
    found, chosen = {}, set(fit.terms)
    usable = (features.plainer == np.arange(len(features))) & ~features.blanks
    most = max(2, effort.stand_ins // len(features.binned) // len(fit.problem.values))
    for value in fit.problem.values:
        strengths = abs(leanings[value]) * usable * (leanings[value] * features.signs >= 0)
        taken, order = np.zeros(len(features.binned), int), np.argsort(-strengths, kind="stable")
        for index in order[: min(np.count_nonzero(strengths), 8 * effort.stand_ins)].tolist():
            term, owner = Term((index,), value), features.owners[index]
            if taken[owner] < most and term not in chosen:
                taken[owner] += 1
                found[term] = 1 if leanings[value, index] > 0 else -1
    return found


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
    """Hold each reversing backup at a smaller value, and refit the others to make up for it."""
    effects = list(effects_of(features, fit, backups.terms))
    weights: dict[Term, float] = {}
    for refits_left in reversed(range(_REFITS + 1)):
        weights |= zip(backups.terms, backups.weights.round(BACKUP_PLACES).tolist(), strict=True)
        before = weights.copy()
        # A rule of several tests has a part in several effects, so one cut can call for another.
        while cuts := [cut for each in effects for cut in each.cuts(weights).items()]:
            weights |= sorted(cuts, key=lambda cut: -abs(cut[1]))
        if weights == before or not refits_left:
            break
        held = np.array([weights[term] != before[term] for term in backups.terms])
        fixed = backups.moved(held * [weights[term] for term in backups.terms])
        offsets = backups.problem.offsets + fixed.by_class @ fixed.columns
        free = [term for term, is_held in zip(backups.terms, held, strict=True) if not is_held]
        weights |= dict.fromkeys(free, 0.0)
        problem = replace(backups.problem, offsets=offsets)
        backups = with_allowed_signs(start(problem, free, _RIDGE, backups.weights[~held]))
    return weights
