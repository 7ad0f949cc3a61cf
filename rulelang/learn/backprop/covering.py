"""Grows proved boxes from the rows of a table, and keeps the few that cover them.

A box starts as one uncovered row. It is widened a step at a time, and a step stays only if it is
proved. The step tried next gains the most rows for the least loss in the class's lead over its
rival. Many boxes grow side by side.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.backprop.perceptron import Feature
from rulelang.learn.backprop.proving import Parts, Prover
from rulelang.learn.progress import Progress
from rulelang.learn.rowsets import without_redundant

_FIRST_SEEDS, _MOST_SEEDS = 8, 64
_BREVITY = 0.03
"""What losing a condition is worth, beside the logarithm of the share of rows gained."""
_LOOSENESS = 0.15
"""How much a step is charged for loosening the bound, beside what it takes from the lead."""


class Box(NamedTuple):
    allowed: Column
    """Options by features."""
    label: int
    rows: Column
    """Those of the table that lie in it."""


class Search:
    def __init__(self, prover: Prover, features: Sequence[Feature]) -> None:
        self._prover = prover
        self._first, self._last = np.stack([each.places for each in features]).transpose(2, 0, 1)
        counts = [
            np.bincount(each.places.ravel(), minlength=len(prover.options)) for each in features
        ]
        mass = (np.transpose(counts) + 1.0) * prover.whole
        self._mass = mass / mass.sum(axis=0)
        self._features = np.arange(len(features))
        self.finished = False

    def boxes(self, random: np.random.Generator, progress: Progress) -> list[Box]:
        """Grow boxes until each row is covered or has been tried, or the time is up."""
        count = self._first.shape[1]
        order, settled = random.permutation(count), np.zeros(count, bool)
        found: list[Box] = []
        size = _FIRST_SEEDS
        while len(seeds := order[~settled[order]][:size]) and not self._prover.out_of_time:
            settled[seeds] = True
            for allowed, label in self._grow(seeds):
                found.append(Box(allowed, label, self._rows_in(allowed)))
                settled[found[-1].rows] = True
            size = min(_MOST_SEEDS, size + size // 2)
            progress(float(settled.mean()))
        self.finished = not self._prover.out_of_time
        return _cover(found, count)

    def _rows_in(self, allowed: Column) -> Column:
        rows = np.arange(self._first.shape[1])
        shares = (self._mass * allowed).sum(axis=0)
        tested = np.flatnonzero((allowed != self._prover.whole).any(axis=0))
        for feature in tested[np.argsort(shares[tested])]:
            first, last = self._first[feature, rows], self._last[feature, rows]
            inside = allowed[first, feature] & allowed[last, feature]
            rows = rows[inside & (last - first <= self._prover.numeric[feature])]
        return rows

    def _grow(self, seeds: Column) -> list[tuple[Column, int]]:
        prover, options = self._prover, self._prover.options
        first, last = self._first[:, seeds].T, self._last[:, seeds].T
        parts = prover.parts((first[:, None] <= options) & (options <= last[:, None]))
        rivals, classes = prover.scores_at(first).argsort(axis=1)[:, -2:].T
        kept = prover.prove(parts, classes)
        parts, classes, rivals = parts.take(kept), classes[kept], rivals[kept]
        # A step adds an option to a feature; one more stands for dropping the feature.
        failed = np.zeros((len(classes), len(options) + 1, len(self._features)), bool)
        growing = np.arange(len(classes))
        while len(growing) and not prover.out_of_time:
            present = parts.take(growing)
            worth = self._worth(present, classes[growing], rivals[growing], failed[growing])
            able = worth.max(axis=(1, 2)) > -np.inf
            if not len(growing := growing[able]):
                break
            present = present.take(able)
            best = worth[able].reshape(len(growing), -1).argmax(axis=1)
            option, feature = np.divmod(best, len(self._features))
            wider, ruled_out = self._step(present.boxes, option, feature)
            trial = prover.changed(present, feature, wider)
            proved = prover.prove(trial, classes[growing])
            for held, tried in zip(parts, trial, strict=True):
                held[growing[proved]] = tried[proved]
            failed[growing[~proved], :, feature[~proved]] |= ruled_out[~proved]
        return list(zip(parts.boxes, classes.tolist(), strict=True))

    def _step(self, boxes: Column, option: Column, feature: Column) -> tuple[Column, Column]:
        """The feature's options after the step, and the steps that must fail if this one does."""
        prover, option = self._prover, option[:, None]
        allowed, steps = (
            boxes[np.arange(len(boxes)), :, feature],
            np.arange(len(prover.options) + 1),
        )
        start, numeric = allowed.argmax(axis=1)[:, None], prover.numeric[feature, None]
        drop, down = option == steps[-1], option < start
        between = (np.minimum(option, start) <= steps) & (steps <= np.maximum(option, start))
        added = drop | np.where(numeric, between, steps == option)
        beyond = numeric & np.where(down, steps <= option, steps >= option)
        ruled_out = beyond | (steps == option) | (steps == steps[-1])
        return (allowed | added[:, :-1]) & prover.whole.T[feature], ruled_out

    def _worth(self, parts: Parts, classes: Column, rivals: Column, failed: Column) -> Column:
        """Each box's gain from each step on each feature, or minus infinity if it is impossible."""
        prover, boxes = self._prover, parts.boxes
        bound = prover.bound(parts, classes, rivals)
        outside = prover.whole & ~boxes
        left = outside.sum(axis=1, keepdims=True)
        least = np.take_along_axis(bound.terms, bound.corner[:, None], axis=1)
        losses = np.maximum(least - bound.terms, 0) * outside
        held = (self._mass * boxes).sum(axis=1, keepdims=True)
        added = self._mass * outside
        if prover.numeric.any():
            above = np.logical_or.accumulate(boxes, axis=1)
            upwards = (added * above).cumsum(axis=1)
            downwards = (added * ~above)[:, ::-1].cumsum(axis=1)[:, ::-1]
            added = np.where(prover.numeric, upwards + downwards, added)
        added = np.concatenate([added, 1 - held], axis=1)
        losses = np.concatenate([losses, losses.max(axis=1, keepdims=True)], axis=1)
        losses += _LOOSENESS * (bound.slack @ prover.spread.T)[:, None] + 1e-12
        gains = np.log1p(added / held)
        gains[:, -1] += _BREVITY
        possible = np.concatenate([outside & (prover.numeric | (left > 1)), left > 0], axis=1)
        return np.where(possible & ~failed, gains / losses, -np.inf)  # type: ignore[no-any-return]


def _cover(boxes: Sequence[Box], rows: int) -> list[Box]:
    """Greedy set cover. Each box left has a row of its own, so none lies inside another."""
    queue = [(-len(box.rows), -int(box.allowed.sum()), i) for i, box in enumerate(boxes)]
    heapify(queue)
    covered, chosen = np.zeros(rows, bool), []
    while queue:
        promised, size, index = heappop(queue)
        gain = int(np.count_nonzero(~covered[boxes[index].rows]))
        if gain == -promised and gain:
            covered[boxes[index].rows] = True
            chosen.append(boxes[index])
        elif gain:
            heappush(queue, (-gain, size, index))
    kept = without_redundant(reversed(chosen), np.ones(rows, bool))
    return sorted(kept, key=lambda box: (box.label, -len(box.rows)))
