"""Proves that a network gives one class everywhere in a box, for many boxes at once.

A box allows some options of each feature; for a number, every value between its allowed points.
Each activation is held between two lines, which are carried back to the first layer (Zhang and
others' CROWN, 2018). There the bound is a sum over features, so its least in the box is exact.
A box that this leaves in doubt is split in two, until every part is proved, a counter-example turns
up, or the allowance of parts runs out.
"""

import time
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.backprop.perceptron import Activation, Perceptron, activate, scores

_MOST_PARTS, _FEWEST_PARTS = 512, 16
_WORK_TO_HALVE = 30_000_000
"""The first rules cover most, so they get most effort. Work is counted in cells, not seconds."""
_ROUNDING = 1e-6
"""The lead that a class needs, as a share of the sums' sizes, to keep it in 32-bit arithmetic."""
_CELLS_AT_ONCE = 200_000
_BARRED = 1e30


class Parts(NamedTuple):
    boxes: Column
    """Boxes by options by features."""
    low: Column
    high: Column
    """The extremes of the first layer's sums."""

    def take(self, which: Column | slice) -> "Parts":
        return Parts(self.boxes[which], self.low[which], self.high[which])


class Bound(NamedTuple):
    least: Column
    """The class leads its rival by at least this."""
    terms: Column
    """What each option of each feature adds to the bound."""
    corner: Column
    """The options that add least."""
    at_corner: Column
    """The true lead there."""
    slack: Column
    """How much each first-layer unit loosens the bound, for each unit of its width."""


class _Band(NamedTuple):
    """Over an interval, an activation minus `slope` times its sum lies from `below` to `above`."""

    slope: Column
    below: Column
    above: Column


def band(activation: Activation, low: Column, high: Column) -> _Band:
    """Bounds parallel to the chord. The gap peaks at an end or where the slopes are equal."""
    at_low, at_high = activate(activation, low), activate(activation, high)
    slope = np.clip((at_high - at_low) / np.maximum(high - low, 1e-12), 0, 1)
    gaps = [at_low - slope * low, at_high - slope * high]
    turns: list[Column | float] = [0.0]
    if activation in ("tanh", "sigmoid"):
        stretch = 1 if activation == "tanh" else 2
        turn = stretch * np.arccosh(np.clip(slope * stretch**2, 1e-30, 1) ** -0.5)
        turns = [turn, -turn]
    for each in turns:
        inside = np.minimum(np.maximum(each, low), high)
        gaps.append(activate(activation, inside) - slope * inside)
    return _Band(slope, np.minimum.reduce(gaps), np.maximum.reduce(gaps))


class Prover:
    def __init__(self, perceptron: Perceptron, deadline: float) -> None:
        features, self._deadline = perceptron.features, deadline
        self._layers, self._bias = perceptron.layers, perceptron.bias
        sizes = np.array([len(each.options) for each in features])
        self.options = np.arange(sizes.max())[:, None]
        self.whole = self.options < sizes
        self.numeric = np.array([each.numeric for each in features])
        self.table = np.zeros((*self.whole.shape, len(self._bias)))
        """Options by features by first-layer units."""
        for index, each in enumerate(features):
            self.table[: sizes[index], index] = each.contributions
        self._flat = np.ascontiguousarray(self.table.reshape(-1, len(self._bias)).T)
        self._by_feature = np.ascontiguousarray(self.table.transpose(1, 0, 2))
        self.spread = np.array([np.ptp(each.contributions, axis=0) for each in features])
        self._steps = np.maximum(sizes - 1, 1)
        magnitude = np.abs(self._bias) + np.abs(self.table).max(axis=0).sum(axis=0)
        for _, weights, bias in self._layers:
            magnitude = (1 + magnitude) @ np.abs(weights) + np.abs(bias)
        self._lead = _ROUNDING * float(magnitude.max())
        self._classes = len(perceptron.classes)
        widest = max(len(each.weights) for each in self._layers)
        rows = 2 * widest if len(self._layers) > 1 else 1
        self._cells = rows * (self.whole.size + 4 * widest)
        self._chunk = max(1, _CELLS_AT_ONCE // self._cells)
        self._work = 0

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def scores_at(self, corners: Column) -> Column:
        chosen = (corners[:, None] == self.options).reshape(len(corners), self.whole.size)
        return scores(self._layers, chosen @ self._flat.T + self._bias)

    def parts(self, boxes: Column) -> Parts:
        low = high = self._bias
        for feature in range(boxes.shape[2]):
            least, most = self._extremes(np.full(len(boxes), feature), boxes[:, :, feature])
            low, high = low + least, high + most
        return Parts(boxes, low, high)

    def changed(self, parts: Parts, features: Column, allowed: Column) -> Parts:
        """The boxes, with other options allowed for one feature of each."""
        rows, boxes = np.arange(len(features)), parts.boxes.copy()
        was_least, was_most = self._extremes(features, boxes[rows, :, features])
        least, most = self._extremes(features, allowed)
        boxes[rows, :, features] = allowed
        return Parts(boxes, parts.low + (least - was_least), parts.high + (most - was_most))

    def _extremes(self, features: Column, allowed: Column) -> tuple[Column, Column]:
        rows, options = np.nonzero(allowed)
        starts = np.searchsorted(rows, np.arange(len(features)))
        held = self._by_feature[features[rows], options]
        return np.minimum.reduceat(held, starts), np.maximum.reduceat(held, starts)

    def prove(self, parts: Parts, classes: Column) -> Column:
        """For each box, whether its class is proved to beat every other throughout it."""
        proved, spent = np.ones(len(classes), bool), np.zeros(len(classes))
        roots, rivals = np.argwhere(np.arange(self._classes) != classes[:, None]).T
        allowance = max(_FEWEST_PARTS, _MOST_PARTS >> (self._work // _WORK_TO_HALVE))
        pending = [(parts.take(roots), roots, rivals)]
        while pending:
            parts, roots, rivals = pending.pop()
            if len(roots) > self._chunk:
                for half in (slice(len(roots) // 2, None), slice(len(roots) // 2)):
                    pending.append((parts.take(half), roots[half], rivals[half]))
                continue
            if self.out_of_time:
                return np.zeros(len(classes), bool)
            bound = self.bound(parts, classes[roots], rivals)
            doubtful = ~(bound.least > self._lead)
            proved[roots[doubtful & (bound.at_corner <= self._lead)]] = False
            spent += 2 * np.bincount(roots[doubtful], minlength=len(spent))
            proved &= spent <= allowance
            # An interval between neighbouring points is not split any further.
            pieces = parts.boxes.sum(axis=1) - self.numeric
            proved[roots[doubtful & (pieces.max(axis=1) <= 1)]] = False
            if len(kept := np.flatnonzero(doubtful & proved[roots])):
                halves = self._split(
                    parts.take(kept), bound.corner[kept], bound.slack[kept], pieces[kept]
                )
                pending.append((halves, np.tile(roots[kept], 2), np.tile(rivals[kept], 2)))
        return proved

    def _split(self, parts: Parts, corner: Column, slack: Column, pieces: Column) -> Parts:
        """Split on the feature that loosens the bound most: halve a number, or part a value off."""
        share = np.where(self.numeric, pieces / self._steps, 1)
        features = np.where(pieces > 1, slack @ self.spread.T * share, -1).argmax(axis=1)
        rows, options = np.arange(len(features)), self.options.T
        allowed, numeric = parts.boxes[rows, :, features], self.numeric[features, None]
        middle = (allowed.argmax(axis=1) + pieces[rows, features] // 2)[:, None]
        worst = corner[rows, features, None]
        one = allowed & np.where(numeric, options <= middle, options == worst)
        other = allowed & np.where(numeric, options >= middle, options != worst)
        return self.changed(
            parts.take(np.tile(rows, 2)), np.tile(features, 2), np.concatenate([one, other])
        )

    def bound(self, parts: Parts, classes: Column, rivals: Column) -> Bound:
        self._work += len(classes) * self._cells
        barred = np.where(parts.boxes, 0, _BARRED)
        bands = [band(self._layers[0].activation, parts.low, parts.high)]
        for layer in self._layers[1:]:
            both = np.kron([[1], [-1]], np.eye(len(layer.weights)))[None]
            weights, constant, _ = self._carry_back(both, bands)
            least = constant + (self._terms(weights) + barred[:, None]).min(axis=2).sum(axis=2)
            low, high = np.split(least, 2, axis=1)
            bands.append(band(layer.activation, low, -high))
        eye, rows = np.eye(self._classes), np.arange(len(classes))
        lead = (eye[classes] - eye[rivals])[:, None]
        weights, constant, pull = self._carry_back(lead, bands)
        terms = self._terms(weights)[:, 0]
        allowed = terms + barred
        corner = allowed.argmin(axis=1)
        at_corner = self.scores_at(corner)
        gap = (bands[0].above - bands[0].below) / np.maximum(parts.high - parts.low, 1e-12)
        return Bound(
            constant[:, 0] + allowed.min(axis=1).sum(axis=1),
            terms,
            corner,
            at_corner[rows, classes] - at_corner[rows, rivals],
            np.abs(pull[:, 0]) * (gap + 0.01),
        )

    def _carry_back(self, weights: Column, bands: list[_Band]) -> tuple[Column, Column, Column]:
        """A linear lower bound in the first layer's sums; and the pull on its activations."""
        constant: Column = np.zeros(1)
        for layer, (slope, below, above) in reversed([*zip(self._layers, bands, strict=False)]):
            flat = weights.reshape(-1, weights.shape[2])
            pull = (flat @ layer.weights.T).reshape(*weights.shape[:2], -1)
            offsets = np.minimum(pull * below[:, None], pull * above[:, None]).sum(axis=2)
            constant = constant + (flat @ layer.bias).reshape(weights.shape[:2]) + offsets
            weights = pull * slope[:, None]
        return weights, constant + weights @ self._bias, pull

    def _terms(self, weights: Column) -> Column:
        flat = weights.reshape(-1, weights.shape[2]) @ self._flat
        return flat.reshape(*weights.shape[:2], *self.whole.shape)
