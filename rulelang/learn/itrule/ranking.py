"""The exact best rules by the J-measure: Goodman and Smyth's ITRULE, on bit-packed columns.

    J = p(y) [p(x|y) log₂(p(x|y)/p(x)) + p(¬x|y) log₂(p(¬x|y)/p(¬x))]

Only rules that raise their conclusion count, and no such specialisation of y has a J above
`p(x, y) log₂(1/p(x))`. Each length is searched in turn, so that the bound is already tight when
the candidates become many.

The source is Goodman, Miller and Smyth (1989). A rule that settles an even chance tells 1 bit:

>>> float(j_measure(np.array(1.0), prior=0.5))
1.0
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.progress import Progress
from rulelang.learn.rowsets import count

_WORDS_AT_ONCE = 1 << 15
_PAIRS_AT_ONCE = 1 << 18
_PLACES = 12


class Ranked(NamedTuple):
    """Indexes into the conclusions and the items, and the rows where body, and both, hold."""

    information: float
    conclusion: int
    body: tuple[int, ...]
    fired: int
    hits: int


def j_measure(p: Column, prior: float) -> Column:
    """The bits that a rule tells of its conclusion when it fires."""
    return sum(  # type: ignore[return-value]
        a * np.log2(np.maximum(a, 1e-300) / b) for a, b in ((p, prior), (1 - p, 1 - prior))
    )


class Search:
    """Items with the same `group` never share a body."""

    def __init__(self, items: Column, groups: Column, rows: int, k: int, least: float) -> None:
        self._items, self._groups, self._rows, self._k = items, groups, rows, k
        self._best: list[Ranked] = []
        self._threshold = least

    def best(
        self,
        conclusions: Sequence[tuple[Column, Column]],
        longest: int,
        progress: Progress,
    ) -> list[Ranked]:
        """Each conclusion is its packed rows, and the items that may speak for it."""
        priors = [int(count(rows)) / self._rows for rows, _ in conclusions]
        ceilings = [-p * np.log2(p) if p else 0.0 for p in priors]
        order = np.argsort(np.negative(ceilings), kind="stable").tolist()
        usable = [items for _, items in conclusions]
        for length in range(1, longest + 1):
            for done, index in enumerate(order):
                if ceilings[index] > self._threshold and len(usable[index]) >= length:
                    progress((length - 1 + done / len(order)) / longest)
                    goal = _Conclusion(index, conclusions[index][0], priors[index])
                    usable[index] = self._search(goal, usable[index], length)
        return self._best

    def _search(self, goal: "_Conclusion", usable: Column, length: int) -> Column:
        """Rank the bodies of one length, and return the items that are still worth trying."""
        hits = count(self._items[usable] & goal.rows)
        alive = self._could_win(goal, hits)
        usable, hits = usable[alive], hits[alive]
        items = self._items[usable]
        if length == 1:
            self._offer(goal, usable[:, None], count(items), hits)
            return usable
        groups = self._groups[usable]
        follows = np.triu(groups[:, None] != groups)
        bodies = np.arange(len(usable))[:, None]
        if length > 2:
            # A body can win only if each of its pairs can.
            pairs = [each for each, _, _ in self._extended(goal, items, bodies, follows)]
            bodies = np.concatenate([np.empty((0, 2), np.intp), *pairs])
            follows = np.zeros_like(follows)
            follows[bodies[:, 0], bodies[:, 1]] = True
        pending = [self._extended(goal, items, bodies, follows)]
        while pending:
            found = next(pending[-1], None)
            if found is None:
                pending.pop()
            elif found[0].shape[1] == length:
                self._offer(goal, usable[found[0]], count(found[1]), found[2])
            else:
                pending.append(self._extended(goal, items, found[0], follows))
        return usable[np.unique(bodies)]

    def _extended(
        self, goal: "_Conclusion", items: Column, bodies: Column, follows: Column
    ) -> Iterator[tuple[Column, Column, Column]]:
        """Chunks of the bodies with one more item that could still win, their rows and hits."""
        step = max(8, _WORDS_AT_ONCE // items.shape[1])
        at_once = max(1, min(_PAIRS_AT_ONCE // max(1, len(items)), 8 * step))
        for first in range(0, len(bodies), at_once):
            parents = bodies[first : first + at_once]
            rows = np.bitwise_and.reduce(items[parents.T])
            which, added = np.nonzero(follows[parents.T].all(axis=0))
            for start in range(0, len(which), step):
                parent, item = which[start : start + step], added[start : start + step]
                joined = rows.take(parent, axis=0)
                joined &= items.take(item, axis=0)
                hits = count(joined & goal.rows)
                alive = np.flatnonzero(self._could_win(goal, hits))
                if len(alive):
                    longer = np.column_stack([parents[parent[alive]], item[alive]])
                    yield longer, joined.take(alive, axis=0), hits[alive]

    def _could_win(self, goal: "_Conclusion", hits: Column) -> Column:
        return hits * (-np.log2(goal.prior) / self._rows) > self._threshold

    def _offer(self, goal: "_Conclusion", bodies: Column, fired: Column, hits: Column) -> None:
        """Of equal rules the one found first stays, and so the shorter."""
        p = hits / fired
        information = np.round(fired / self._rows * j_measure(p, goal.prior), _PLACES)
        good = np.flatnonzero((information > self._threshold) & (p > goal.prior))
        if not len(good):
            return
        good = good[np.argsort(-information[good], kind="stable")[: self._k]]
        figures = (each[good].tolist() for each in (information, bodies, fired, hits))
        self._best += [
            Ranked(bits, goal.place, tuple(body), *counts)
            for bits, body, *counts in zip(*figures, strict=True)
        ]
        self._best.sort(key=lambda rule: -rule.information)
        del self._best[self._k :]
        if len(self._best) == self._k:
            self._threshold = self._best[-1].information


class _Conclusion(NamedTuple):
    place: int
    rows: Column
    prior: float
