"""Finds the `backup=` weights that would turn an input's effect round.

An input's effect is the score that the evidence gives to each of its values, with the other inputs
at their rates. When those are missing, the evidence shrinks and the backups are added. The sum must
not rank any two values the other way round. Here the backups would lift value 0 above value 1:

>>> worst_reversal(evidence=np.array([0, 0.5, 2]), backups=np.array([0.8, 0, 0]))
(0, 1)
"""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.itrule.cases import empty_case_shrink
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import Fit, Term

EVIDENCE_PLACES, BACKUP_PLACES = 2, 1
"""The decimal places that the weights are written with."""
_NEGLIGIBLE = 1e-3
_MOST_CANCELLED = 0.9


def worst_reversal(evidence: Column, backups: Column) -> tuple[int, int] | None:
    """The low and the high value by the evidence that the sum most ranks the other way."""
    total = evidence + backups
    excess = (total[:, None] - total) * (evidence[:, None] < evidence - _NEGLIGIBLE)
    low, high = divmod(int(excess.argmax()), len(total))
    return (low, high) if excess[low, high] > _NEGLIGIBLE else None


def corrections(features: Features, fit: Fit, backups: Mapping[Term, float]) -> dict[Term, float]:
    """Smaller values for the backups that most reverse an effect; empty if none does."""
    shrink = empty_case_shrink(features, fit)
    weights = fit.weights.round(EVIDENCE_PLACES).tolist()
    evidence = {term: shrink * weight for term, weight in zip(fit.terms, weights, strict=True)}
    # A backup on a blank is meant to cancel its evidence, and a blank has no direction.
    backups = {term: w for term, w in backups.items() if w and not features.is_blank(term.tests)}
    # No other backup may cancel more than its own rule's evidence.
    found = {
        term: -math.trunc(_MOST_CANCELLED * own * 10**BACKUP_PLACES) / 10**BACKUP_PLACES
        for term, backup in backups.items()
        if (own := evidence.get(term)) and -backup / own > _MOST_CANCELLED + _NEGLIGIBLE
    }
    if found:
        return found
    effects = _effects(features, evidence)
    for key, parts in _effects(features, backups).items():
        if key in effects:
            whole, added = (np.sum([*each.values()], axis=0) for each in (effects[key], parts))
            if pair := worst_reversal(whole, added):
                against = [part[pair[0]] - part[pair[1]] for part in parts.values()]
                found[list(parts)[np.argmax(against)]] = 0.0
    return found


def _effects(
    features: Features, weights: Mapping[Term, float]
) -> dict[tuple[int, int], dict[Term, Column]]:
    """For each class and input, what each rule adds at each of the input's corner values."""
    effects: dict[tuple[int, int], dict[Term, Column]] = defaultdict(dict)
    for term, weight in weights.items():
        for index in term.tests:
            others = features.rate([each for each in term.tests if each != index])
            degrees = features[index].test.degree(features.locate(index)[0].corners)
            effects[term.value, int(features.owners[index])][term] = weight * others * degrees
    return effects
