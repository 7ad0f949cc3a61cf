"""Chooses rules that work together: grows the set, refits it, and prunes by description length."""

from collections.abc import Callable, Sequence

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.itrule.fitting import Clause, Fit, Problem, start
from rulelang.learn.itrule.search import candidates
from rulelang.learn.itrule.vocabulary import Vocabulary
from rulelang.learn.progress import Progress

# A test costs this share of the nats that name it.
_FIRST_TEST, _FURTHER_TEST = 0.35, 1.0
_LENIENCY = 0.5

# A graded test's weight spans its attribute's whole range, so it is expected to be larger.
_GRADED_STIFFNESS = 0.15
_BIAS_STIFFNESS = 1e-3
_SOFTEST, _STIFFEST = 0.02, 8.0
# Rules are chosen for looking good, so their weights are shrunk harder than they suggest; and at
# the end harder still, as far as the classes are noise.
_HARDER, _HARDEST = 1.5, 4.0
# With rows enough for a floor of this many nats, weak rules show without much leniency.
_AMPLE_FLOOR = 5
_MOST_ROUNDS = 60
_LEAST_GAIN = 0.05


def choose_rules(
    vocabulary: Vocabulary,
    labels: Column,
    priors: Sequence[float],
    most: int,
    longest: int,
    worth: float,
    progress: Progress,
) -> Fit:
    """Short rules come first, so that a longer one must say something that they cannot."""
    floor = worth * len(labels)
    price = _FURTHER_TEST * vocabulary.description + floor
    discount = (_FURTHER_TEST - _FIRST_TEST) * (vocabulary.description - vocabulary.picking)

    def stiffness(clause: Clause) -> float:
        if not clause.words:
            return _BIAS_STIFFNESS
        return _GRADED_STIFFNESS if clause.words[0] >= vocabulary.crisp else 1.0

    def cost(clause: Clause) -> float:
        return float(
            sum(price[word] for word in clause.words) - max(discount[word] for word in clause.words)
        )

    offsets = np.log(priors).astype("f4")[:, None]
    problem = Problem(labels, offsets, lambda c: vocabulary.conjunction(c.words), cost, stiffness)
    fit = start(problem, [Clause((), value) for value in problem.values], 1.0)
    stages = [(depth, _LENIENCY) for depth in sorted({1, min(2, longest), longest})] + [
        (longest, 1)
    ]
    strictness = floor / (floor + _AMPLE_FLOOR)
    for done, (depth, leniency) in enumerate(stages):
        progress(done / len(stages))

        def propose(fit: Fit, depth: int = depth, leniency: float = leniency) -> list[Clause]:
            return candidates(vocabulary, fit, depth, price * leniency)

        # Rules that only pay together get in while the price is low, and must then pay in full.
        fit = improve(fit, propose, most, max(leniency, strictness), adapting=True)
        if depth > 1 or longest == 1:
            fit = _with_fitting_ridge(prune(fit, most, 1.0))
    return _with_fitting_ridge(fit, _HARDER + (_HARDEST - _HARDER) * fit.noise**2)


def improve(
    fit: Fit,
    propose: Callable[[Fit], list[Clause]],
    most: int,
    leniency: float = 1.0,
    adapting: bool = False,
    fixed: int = 0,
) -> Fit:
    """Add and drop rules while that shortens the description. The first `fixed` always stay."""
    refused: set[Clause] = set()
    failures = 0
    for _ in range(_MOST_ROUNDS):
        pool = [clause for clause in propose(fit) if clause not in refused]
        room = max(1, most - len(fit.rules))
        at_once = 1 if failures else min(room, 1 + len(fit.clauses) // 4)
        picked, columns = _best_additions(fit, pool, leniency, at_once)
        if not picked:
            break
        trial = prune(fit.adding(picked, columns), most, leniency, fixed)
        if _length(trial, leniency) < _length(fit, leniency) - _LEAST_GAIN:
            fit, failures = _with_fitting_ridge(trial) if adapting else trial, 0
        else:
            refused.add(picked[0])
            if (failures := failures + 1) == 3:
                break
    return fit


def prune(fit: Fit, most: int, leniency: float, fixed: int = 0) -> Fit:
    """Drop the rules that do not pay for themselves, and then the weakest of any beyond `most`."""
    needed: set[Clause] = set()
    while len(fit.rules) > fixed and len(needed) < 3:
        costs = [
            leniency * fit.problem.cost(clause)
            if clause.words and i >= fixed and clause not in needed
            else -np.inf
            for i, clause in enumerate(fit.clauses)
        ]
        profits = fit.savings() - costs
        weakest, crowded = int(profits.argmin()), len(fit.rules) > most
        if profits[weakest] > 0 and not crowded:
            break
        trial = fit.without(weakest)
        if crowded or _length(trial, leniency) < _length(fit, leniency):
            fit = trial
        else:
            needed.add(fit.clauses[weakest])
    return fit


def _length(fit: Fit, leniency: float) -> float:
    return fit.loss + leniency * (fit.length - fit.loss)


def _best_additions(
    fit: Fit, pool: list[Clause], leniency: float, count: int
) -> tuple[list[Clause], Column]:
    """By the score test: each candidate's worth once the other weights have adjusted to it."""
    problem = fit.problem
    columns, values = problem.columns(pool), np.array([each.value for each in pool], np.intp)
    shared = fit.curvature(columns, values, fit.columns, fit.values)
    explained = shared @ fit.covariance
    slopes = fit.slopes(columns, values)
    slopes -= explained @ fit.gradient
    own = (np.square(columns) @ fit.variances.T)[np.arange(len(pool)), values]
    penalties = fit.ridge * np.array([problem.stiffness(each) for each in pool])
    novel = np.maximum(own - (explained * shared).sum(axis=1), 0) + penalties
    costs = leniency * np.array([problem.cost(each) for each in pool])
    # A rule that can take the place of a like one costs only the difference.
    held = np.array([leniency * problem.cost(c) if c.words else 0.0 for c in fit.clauses])
    remaining = (fit.weights - explained * (slopes / novel)[:, None]) ** 2 / (
        2 * (fit.covariance.diagonal() + explained**2 / novel[:, None])
    )
    refunds = np.maximum(held - remaining, 0).max(axis=1, initial=0)
    picked: list[int] = []
    directions: list[Column] = []
    least = _LEAST_GAIN
    while len(picked) < min(count, len(pool)):
        profits = slopes**2 / (2 * novel) - costs + refunds
        profits[picked] = -np.inf
        best = int(profits.argmax())
        if profits[best] < least:
            break
        least = max(least, profits[best] / 4)
        overlap = fit.curvature(columns, values, columns[[best]], values[[best]])[:, 0]
        overlap -= explained @ shared[best] + sum(each * each[best] for each in directions)
        directions.append(overlap / np.sqrt(novel[best]))
        slopes = slopes - overlap * slopes[best] / novel[best]
        novel = np.maximum(novel - directions[-1] ** 2, penalties)
        refunds = np.zeros(len(pool))
        picked.append(best)
    return [pool[i] for i in picked], columns[picked]


def _with_fitting_ridge(fit: Fit, harder: float = _HARDER) -> Fit:
    """MacKay's update: the ridge under which weights like these are likeliest."""
    is_rule = np.array([bool(clause.words) for clause in fit.clauses])
    determined = (1 - fit.penalties * fit.covariance.diagonal())[is_rule].sum()
    size = (fit.penalties * fit.weights**2)[is_rule].sum() / fit.ridge
    ridge = float(np.clip(harder * (determined + 1) / (size + 1), _SOFTEST, _STIFFEST))
    return fit if 0.8 < ridge / fit.ridge < 1.25 else fit.moved(fit.weights, ridge).optimised()
