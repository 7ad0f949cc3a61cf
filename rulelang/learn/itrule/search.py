"""Beam search for the rules that might add most to those already chosen."""

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.itrule.fitting import Clause, Fit
from rulelang.learn.itrule.vocabulary import Vocabulary

_BEAM = 10
_REFINED = 24
_PARENTS_AT_ONCE = 16


def candidates(vocabulary: Vocabulary, fit: Fit, longest: int, price: Column) -> list[Clause]:
    """New rules of up to `longest` words, and the chosen ones with a word more, fewer or changed.

    `price` is what each word adds to the cost of a rule.
    """
    values = fit.problem.values
    found = _graded(vocabulary, fit)
    beam = [Clause((), value) for value in values]
    width = max(2, _BEAM // len(values))
    for depth in range(longest if vocabulary.crisp else 0):
        count = 2 * width if depth == 0 else max(2, width // 3)
        extensions = _extensions(vocabulary, fit, beam, price, count)
        ranked = sorted(extensions, key=extensions.__getitem__, reverse=True)
        by_value = [[each for each in ranked if each.value == value] for value in values]
        found += [clause for each in by_value for clause in each[: 2 * width]]
        beam = [clause for each in by_value for clause in each[:width]]
    chosen = [each for each in fit.rules if each.words[0] < vocabulary.crisp]
    shorter = [
        Clause(words[:i] + words[i + 1 :], value)
        for words, value in chosen
        for i in range(len(words) if len(words) > 1 else 0)
    ]
    parents = [each for each in dict.fromkeys(chosen + shorter) if len(each.words) < longest]
    refined = _extensions(vocabulary, fit, parents, price, 2)
    found += shorter + sorted(refined, key=refined.__getitem__, reverse=True)[:_REFINED]
    present, rarer = set(fit.clauses), vocabulary.rarer
    found = [
        Clause((rarer.get(words[0], words[0]),) if len(words) == 1 else words, value)
        for words, value in found
    ]
    return [clause for clause in dict.fromkeys(found) if clause not in present]


def _extensions(
    vocabulary: Vocabulary, fit: Fit, parents: list[Clause], price: Column, count: int
) -> dict[Clause, float]:
    """The best few ways to add a word to each parent, with the nats that each might save."""
    found: dict[Clause, float] = {}
    present, crisp = set(fit.clauses), vocabulary.crisp
    for first in range(0, len(parents), _PARENTS_AT_ONCE):
        batch = parents[first : first + _PARENTS_AT_ONCE]
        weights = np.empty((2, len(batch), vocabulary.rows), "f4")
        for i, (words, value) in enumerate(batch):
            inside = vocabulary.conjunction(words)
            np.multiply(inside, fit.residuals[value], out=weights[0, i])
            np.multiply(inside, fit.variances[value], out=weights[1, i])
        totals = vocabulary.totals(weights.reshape(2 * len(batch), -1)).reshape(2, len(batch), -1)
        for parent, slope, spread, within in zip(
            batch, totals[0], totals[1], weights[1].sum(axis=1), strict=True
        ):
            # What a new rule shares with its parent, or else with the bias, is already fitted.
            whole = within if parent in present else fit.variances[parent.value].sum()
            novel = np.maximum(spread * (1 - spread / (whole + 1e-9)), 0)
            gains = slope**2 / (2 * (novel + fit.ridge)) - price[:crisp]
            # Of a test and its opposite, which gain alike, the rarer makes the plainer rule.
            gains -= 0.01 * spread / (whole + 1e-9)
            gains[spread >= within * (1 - 1e-5)] = -np.inf
            for word in parent.words:
                gains[_clashing(vocabulary, word)] = -np.inf
            best = greatest(gains, 8 * count)
            # Neighbouring thresholds gain alike; two for each attribute leave room for others.
            attributes = vocabulary.attribute_of[best]
            earlier = np.tril(attributes[:, None] == attributes, -1).sum(axis=1)
            for word in best[(earlier < 2) & np.isfinite(gains[best])][:count].tolist():
                clause = Clause(tuple(sorted((*parent.words, word))), parent.value)
                found[clause] = float(gains[word] - price[list(parent.words)].sum())
    return found


def greatest(gains: Column, count: int) -> Column:
    """The places of so many, in falling order; of equals, the first."""
    least = np.partition(gains, -count)[-count] if count < len(gains) else -np.inf
    places = np.flatnonzero(gains >= least)
    return places[np.argsort(-gains[places], kind="stable")[:count]]


def _clashing(vocabulary: Vocabulary, word: int) -> Column:
    """A rule tests an attribute once, or a number from both sides: its words alternate sides."""
    attribute = vocabulary.attribute_of[word]
    same = np.flatnonzero(vocabulary.attribute_of[: vocabulary.crisp] == attribute)
    return same[(same - word) % 2 == 0] if vocabulary.attributes[attribute].numeric else same


def _graded(vocabulary: Vocabulary, fit: Fit) -> list[Clause]:
    graded, values = vocabulary.graded, fit.problem.values
    residuals, variances = fit.residuals[values.start :], fit.variances[values.start :]
    means = variances @ graded.T
    novel = variances @ np.square(graded).T - means**2 / variances.sum(axis=1, keepdims=True)
    gains = (residuals @ graded.T) ** 2 / (np.maximum(novel, 0) + fit.ridge)
    best = np.argsort(-gains, axis=1, kind="stable")[:, : max(3, 2 * _BEAM // len(values))]
    return [
        Clause((vocabulary.crisp + word,), value)
        for value, words in zip(values, best.tolist(), strict=True)
        for word in words
    ]
