"""Chooses rules that work together, by stepwise selection on their description length.

Each round adds the candidates that save more log-loss than they cost to describe, refits all the
weights, and drops the rules that no longer pay. Both steps work on a quadratic model of the loss,
so a round can add and drop many rules for the price of one refit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import GRADED_PENALTY, Fit, Problem, Term, start
from rulelang.learn.itrule.search import Search
from rulelang.learn.progress import Progress

# A rule's first test costs only a share of the nats that it takes to name it. Naming the input
# costs least if it says something by itself, as the rule is then unlikely to be chance.
_FIRST_TEST, _TELLING_INPUT, _OTHER_INPUT = 0.35, 0.1, 0.7
_JOINED_RAMP_COST = 5.0
_LENIENCY, _LEAST_LENIENCY = 0.5, 0.35
_LUCK_SHRINKING, _MOST_PULL = 0.5, 3.0
_SHARE_FOR_SINGLES = 0.5
_BIAS_PENALTY = 1e-3
_LEAST_RIDGE, _MOST_RIDGE = 0.02, 8.0
# Rules are chosen because they look good, so their weights need more shrinking than they suggest.
# The last fit shrinks by up to the second factor, as far as the classes are noise.
_SHRINKING, _MOST_SHRINKING = 1.5, 4.0
# When each test must save this many nats anyway, the rows are many and leniency matters little.
_AMPLE_FLOOR = 5
_LITTLE_NOISE, _CLEARLY_LESS = 0.25, 0.75
_MOST_ROUNDS = 60
_LEAST_GAIN = 0.05
# A large model stops when a round gains less than this share of its length. With more than two
# classes the rounds are many and each gains little, so the second share counts for each class.
_SETTLED, _SETTLED_FOR_A_CLASS, _MANY_TERMS = 0.001, 0.003, 20


class Budget(NamedTuple):
    """The most rules and the most conditions that a model may have."""

    rules: int
    conditions: float = np.inf
    free: frozenset[Term] = frozenset()
    """The rules that do not count."""

    def room(self, rules: Sequence[Term]) -> int:
        """How many rules of one test could be added; negative if the budget is exceeded."""
        sizes = [len(rule.tests) for rule in rules if rule not in self.free]
        return int(min(self.rules - len(sizes), self.conditions - sum(sizes)))


def problem_of(
    features: Features, labels: Column, weights: Column, priors: Sequence[float], floor: float
) -> tuple[Problem, Column]:
    """The fitting problem, and each feature's price: the nats that name it, plus `floor`."""
    of_input, of_test = math.log(len(features.binned)), np.log([each.choices for each in features])
    naming = of_input + of_test
    prices = naming + np.log([each.luck for each in features]) + floor
    savings = np.square(features.associations(labels, weights, len(priors))).max(axis=0) / 2
    telling = np.bincount(features.owners, savings > naming + math.log(len(priors)))
    shares = np.where(telling, _TELLING_INPUT, _OTHER_INPUT)[features.owners]
    discounts = naming - shares * of_input - _FIRST_TEST * of_test
    # With two classes, ramps in conjunctions mostly fit noise; with many, they fit the boundaries.
    joining = features.graded * (_JOINED_RAMP_COST if len(priors) == 2 else 0.0)

    @cache
    def cost(term: Term) -> float:
        tests = list(term.tests)
        discount = discounts[tests].max(initial=0)
        return float(prices[tests].sum() - discount + (len(tests) > 1) * joining[tests].sum())

    @cache
    def penalty(term: Term) -> float:
        if not term.tests:
            return _BIAS_PENALTY
        # A long ramp must cost less than the short ones that add up to it.
        span = max(features[index].span for index in term.tests)
        return GRADED_PENALTY / span**1.5 if span else 1.0

    def column(term: Term) -> Column:
        return features.conjunction(term.tests)

    @cache
    def sign(term: Term) -> int:
        return features.sign(term.tests)

    offsets = np.log(priors).astype("f4")[:, None]
    return Problem(labels, weights, offsets, column, cost, penalty, sign), prices


def choose_rules(
    problem: Problem, search: Search, budget: Budget, longest: int, floor: float, progress: Progress
) -> Fit:
    """Short rules come first, so that a longer one must say something that they cannot."""
    fit = start(problem, [Term((), value) for value in problem.values], 1.0)
    if len(problem.values) == 1:
        # Start from straight trends, or the search would piece one together from short ramps.
        fit = improve(fit, search.whole_ramps, budget._replace(conditions=budget.conditions / 4))
    depths, strictness = sorted({1, min(2, longest), longest}), floor / (floor + _AMPLE_FLOOR)
    for done, depth in enumerate(depths):
        progress(done / (len(depths) + 1))
        # Rules that only pay together get in while the price is low, and must then pay in full.
        propose = partial(search.candidates, longest=depth, leniency=_LENIENCY)
        # Single tests could fill the whole budget, so they leave room for longer rules.
        share = _SHARE_FOR_SINGLES if depth == 1 < longest else 1.0
        allowed = Budget(math.ceil(share * budget.rules), share * budget.conditions)
        fit = improve(fit, propose, allowed, max(_LENIENCY, strictness), adapting=True)
        if depth > 1 or longest == 1:
            fit = _with_best_ridge(prune(fit, budget, 1.0))
    progress(len(depths) / (len(depths) + 1))
    # A sharp, curved boundary takes many small ramps, and with little noise they are seldom chance.
    leniency = min(max(2 * fit.noise, _LEAST_LENIENCY, strictness), 1.0) if _has_ramps(fit) else 1.0
    propose = partial(search.candidates, longest=longest, leniency=leniency)
    return improve(fit, propose, budget, leniency, adapting=True)


def or_one_sided(fit: Fit, search: Search, budget: Budget, longest: int) -> Fit:
    """The fit, or else rules that all speak for one of two classes, if those are clearly better.

    Where a class is just "any of these patterns", many short rules that offset each other can
    imitate it, and the search then stays with them. They hide the patterns, and they are badly
    wrong once some are undecided. Rules of one side cannot offset each other.
    """
    if fit.noise > _LITTLE_NOISE or _has_ramps(fit):
        return fit
    for side in (1, -1):
        rival = start(fit.problem.one_sided(side), [Term((), 1)], 1.0)
        for leniency in (_LENIENCY, 1.0):
            propose = partial(search.candidates, longest=longest, leniency=leniency)
            rival = improve(prune(rival, budget, leniency), propose, budget, leniency, True)
        # A rule that could speak for either side takes one more bit to describe.
        is_shorter = rival.length(1) < fit.length(1) + math.log(2) * len(fit.rules)
        if is_shorter and rival.loss < _CLEARLY_LESS * fit.loss:
            terms = list(dict.fromkeys(map(search.plainer, rival.terms)))
            return with_allowed_signs(start(fit.problem, terms, rival.ridge))
    return fit


def _has_ramps(fit: Fit) -> bool:
    return any(fit.problem.penalty(rule) <= GRADED_PENALTY for rule in fit.rules)


def shrunk(fit: Fit, floor: float) -> Fit:
    """The last fit, with smaller weights, as rules that were chosen for looking good need.

    Ramps offer the search so many choices that a rule which barely paid for itself owes much to
    luck. So in a model with ramps such a rule shrinks most. A weight far larger than the others is
    no accident, and the ridge that suits those would understate it, so its penalty has a limit.
    """
    fit = _with_best_ridge(fit, _SHRINKING + (_MOST_SHRINKING - _SHRINKING) * fit.noise**2)
    problem, penalties, share = fit.problem, {}, _LUCK_SHRINKING * _has_ramps(fit)
    for term, weight in zip(fit.terms, fit.weights, strict=True):
        luck = share * (problem.cost(term) - floor * len(term.tests))
        scale = max(weight**2, 0.01) * fit.ridge
        penalties[term] = min(problem.penalty(term), _MOST_PULL / scale) + luck / scale
    stiffer = replace(problem, penalty=lambda term: penalties.get(term) or problem.penalty(term))
    return with_allowed_signs(
        Fit(stiffer, fit.terms, fit.columns, fit.weights, fit.ridge).optimised()
    )


def improve(
    fit: Fit,
    propose: Callable[[Fit], list[Term]],
    budget: Budget,
    leniency: float = 1.0,
    adapting: bool = False,
) -> Fit:
    """Add and drop rules while that shortens the description.

    Args:
        propose: Gives the candidates for a fit.
        leniency: The share of its cost that a rule must save.
        adapting: Whether to choose the ridge again after each round.
    """
    refused: set[Term] = set()
    failures, rivals = 0, len(fit.beliefs) - 1
    settled = _SETTLED if rivals == 1 else _SETTLED_FOR_A_CLASS * rivals
    for _ in range(_MOST_ROUNDS):
        pool = [term for term in propose(fit) if term not in refused]
        at_once = min(max(2, budget.room(fit.rules), len(fit.terms) // 10), 1 + len(fit.terms) // 3)
        picked, columns = _best_additions(fit, pool, leniency, 1 if failures else at_once)
        if not picked:
            break
        trial = prune(fit.adding(picked, columns), budget, leniency)
        gain = fit.length(leniency) - trial.length(leniency)
        if gain > _LEAST_GAIN:
            fit, failures = _with_best_ridge(trial) if adapting else trial, 0
            if gain < settled * fit.length(leniency) and len(fit.terms) > _MANY_TERMS:
                break
        else:
            refused.add(picked[0])
            if (failures := failures + 1) == 3:
                break
    return fit


def prune(fit: Fit, budget: Budget, leniency: float) -> Fit:
    """Drop the rules that have a forbidden sign, that exceed the budget, or that do not pay."""
    needed: set[Term] = set()
    at_once = len(fit.terms)
    while len(needed) < 3:
        dropped, forced, trial = _without_weakest(fit, budget, leniency, needed, at_once)
        if not dropped:
            break
        if forced or trial.length(leniency) < fit.length(leniency):
            fit = trial
        elif len(dropped) > 1:
            at_once = len(dropped) // 2
        else:
            needed.update(dropped)
    return fit


def _without_weakest(
    fit: Fit, budget: Budget, leniency: float, needed: set[Term], most: int
) -> tuple[list[Term], bool, Fit]:
    """Up to `most` rules to drop, whether they have to go, and the fit without them."""
    weights, covariance, terms = fit.weights, fit.covariance, fit.terms
    costs = np.array([leniency * fit.problem.cost(term) * (term not in needed) for term in terms])
    signs = np.array([fit.problem.sign(term) for term in terms])
    sizes = np.array([len(term.tests) for term in terms])
    is_free = np.array([term in budget.free for term in terms])
    kept, dropped, forced = np.ones(len(terms), bool), list[Term](), False
    while len(dropped) < most and (rules := np.flatnonzero(kept & (sizes > 0))).size:
        savings = weights[rules] ** 2 / (2 * covariance.diagonal()[rules])
        is_wrong = weights[rules] * signs[rules] < 0
        profits = np.where(is_free[rules], np.inf, (savings - costs[rules]) / sizes[rules])
        profits[is_wrong] = -np.inf
        must = bool(is_wrong.any()) or budget.room([terms[i] for i in rules]) < 0
        if (forced and not must) or not (must or profits.min() < 0):
            break
        weakest, forced = rules[profits.argmin()], must
        # The other weights make up for the dropped rule as far as they can.
        shift = covariance[weakest] / covariance[weakest, weakest]
        weights = weights - shift * weights[weakest]
        covariance = covariance - np.outer(shift, covariance[weakest])
        kept[weakest] = False
        dropped.append(terms[weakest])
    return dropped, forced, fit.keeping(kept, weights, covariance) if dropped else fit


def _best_additions(
    fit: Fit, pool: list[Term], leniency: float, count: int
) -> tuple[list[Term], Column]:
    """Up to `count` candidates and their columns, by what each saves once all weights adjust."""
    problem = fit.problem
    columns, values = problem.columns(pool), np.array([each.value for each in pool], np.intp)
    shared = fit.curvature(columns, values, fit.columns, fit.values)
    explained = shared @ fit.covariance
    slopes = fit.slopes(columns, values)
    slopes -= explained @ fit.gradient
    own = (np.square(columns) @ fit.variances.T)[np.arange(len(pool)), values]
    penalties = fit.ridge * np.array([problem.penalty(each) for each in pool])
    novel = np.maximum(own - (explained * shared).sum(axis=1), 0) + penalties
    costs = leniency * np.array([problem.cost(each) for each in pool])
    signs = np.array([problem.sign(each) for each in pool])
    # A rule that can take the place of a similar one costs only the difference.
    held = leniency * np.array([problem.cost(term) for term in fit.terms])
    remaining = (fit.weights - explained * (slopes / novel)[:, None]) ** 2 / (
        2 * (fit.covariance.diagonal() + explained**2 / novel[:, None])
    )
    refunds = np.maximum(held - remaining, 0).max(axis=1, initial=0)
    picked: list[int] = []
    directions = np.zeros((count, len(pool)))
    among = fit.curvature(columns, values, columns, values) if count > 1 else None
    least = _LEAST_GAIN
    for direction in directions[: len(pool)]:
        profits = np.where(slopes * signs < 0, -np.inf, slopes**2 / (2 * novel) - costs + refunds)
        profits[picked] = -np.inf
        best = int(profits.argmax())
        if profits[best] < least:
            break
        picked.append(best)
        if among is None:
            break
        least = max(least, profits[best] / 8)
        overlap = among[best] - explained @ shared[best] - directions[:, best] @ directions
        direction[:] = overlap / np.sqrt(novel[best])
        slopes = slopes - overlap * slopes[best] / novel[best]
        novel = np.maximum(novel - direction**2, penalties)
        refunds = np.zeros(len(pool))
    return [pool[i] for i in picked], columns[picked]


def _with_best_ridge(fit: Fit, shrinking: float = _SHRINKING) -> Fit:
    """Refit with the ridge under which such weights are likeliest, times `shrinking`."""
    is_rule = np.array([bool(term.tests) for term in fit.terms])
    determined = (1 - fit.penalties * fit.covariance.diagonal())[is_rule].sum()
    size = (fit.penalties * fit.weights**2)[is_rule].sum() / fit.ridge
    ridge = float(np.clip(shrinking * (determined + 1) / (size + 1), _LEAST_RIDGE, _MOST_RIDGE))
    if 0.8 < ridge / fit.ridge < 1.25:
        return fit
    return with_allowed_signs(fit.moved(fit.weights, ridge).optimised())


def with_allowed_signs(fit: Fit) -> Fit:
    """Drop only the rules whose weights have a forbidden sign."""
    if all(w * fit.problem.sign(term) >= 0 for term, w in zip(fit.terms, fit.weights, strict=True)):
        return fit
    return prune(fit, Budget(len(fit.terms)), 0.0)
