"""Finds the `backup=` weights that would turn an input's effect round.

An input's effect is the score that the evidence gives to each of its bins, with the other inputs at
their rates. When those are missing, the evidence shrinks and the backups are added. The sum must
not rank any two bins the other way round. Here the backups would lift bin 0 above bin 1:

>>> worst_reversal(evidence=np.array([0, 0.5, 2]), backups=np.array([0.8, 0, 0]))
(0, 1)
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from rulelang.learn.itrule.cases import empty_case_shrink
from rulelang.learn.itrule.features import Features
from rulelang.learn.itrule.fitting import Fit, Term
from rulelang.network.machine import Column

_NEGLIGIBLE = 1e-3
# A backup may cancel this share of its rule's evidence, which leaves room for rounding.
_MOST_CANCELLED = 0.9


def worst_reversal(evidence: Column, backups: Column) -> tuple[int, int] | None:
    """The bins that the evidence ranks low and high, and that the sum most ranks the other way."""
    total = evidence + backups
    excess = (total[:, None] - total) * (evidence[:, None] < evidence - _NEGLIGIBLE)
    low, high = divmod(int(excess.argmax()), len(total))
    return (low, high) if excess[low, high] > _NEGLIGIBLE else None


def corrections(features: Features, fit: Fit, backups: Mapping[Term, float]) -> dict[Term, float]:
    """Smaller values for the backups that most reverse an effect; empty if none does."""
    shrink = empty_case_shrink(features, fit)
    evidence = {term: shrink * w for term, w in zip(fit.terms, fit.weights.tolist(), strict=True)}
    # A backup on a blank is meant to cancel its evidence, and a blank has no direction.
    backups = {term: w for term, w in backups.items() if w and not features.is_blank(term.tests)}
    least = {term: -_MOST_CANCELLED * evidence[term] for term in backups if term in evidence}
    if found := {term: w for term, w in least.items() if backups[term] / w > 1 + _NEGLIGIBLE}:
        return found
    effects = _effects(features, evidence)
    for key, parts in _effects(features, backups).items():
        if key in effects:
            whole, added = (np.sum([*each.values()], axis=0) for each in (effects[key], parts))
            if bins := worst_reversal(whole, added):
                against = [part[bins[0]] - part[bins[1]] for part in parts.values()]
                found[list(parts)[np.argmax(against)]] = 0.0
    return found


def _effects(
    features: Features, weights: Mapping[Term, float]
) -> dict[tuple[int, int], dict[Term, Column]]:
    """For each class and input, what each rule adds in each of the input's bins."""
    effects: dict[tuple[int, int], dict[Term, Column]] = defaultdict(dict)
    for term, weight in weights.items():
        for index in term.tests:
            binned, own = features.locate(index)
            others = features.rate([each for each in term.tests if each != index])
            degrees = binned.table[own, binned.occupied]
            effects[term.value, int(features.owners[index])][term] = weight * others * degrees
    return effects
