"""Tables of the area under curved sets, and the zones in which they lead their outline in turn.

In a *zone* the sets keep one order, in which a later one can pass an earlier one only once, at any
strengths. Scaled sets are in the order of the slopes of their logarithms. Clipped ones are in this
order: those that fall, from the lowest up, and then those that rise, from the highest down.
Gaussians of one width have a single zone, and each pair of unlike widths may add one.
"""

from bisect import bisect
from collections.abc import Sequence
from functools import partial
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from rulelang.base import arithmetic
from rulelang.base.arithmetic import Arithmetic
from rulelang.base.arrays import Array, Column
from rulelang.fuzzy.layers import TooIntricate
from rulelang.fuzzy.shapes import Shape

_MOST_SETS, _FEWEST_STEPS, _MOST_STEPS = 16, 1 << 12, 1 << 16
_AREA_ERROR, _RATIO_ERROR = 3e-8, 1e-4
_RATIO_STEPS = 512, 4096, 32_768
_MOST_STRETCHES = 400
_TINY, _FAINTEST, _STEEPEST_FALL = 1e-150, 1e-290, 0.95


class Crossing(NamedTuple):
    """Where two scaled sets cross, for even steps of the logarithm of their strengths' ratio."""

    first: float
    last: float
    places: Array
    is_warped: bool = False
    """Whether the steps are even only once they are `warped`."""


class Zone(NamedTuple):
    high: float
    passes: dict[tuple[int, int], Crossing | float]
    """For each earlier and later set: their crossing, or for clipped ones where they are level."""
    order: list[int]


def warped(xp: Arithmetic, share: Any) -> Any:
    """Spreads out both ends, where a crossing moves fast if the sets are parallel there."""
    return (xp.sqrt(share) - xp.sqrt(1.0 - share) + 1.0) * 0.5


class Cumulative:
    """Each set's area from the left end, and less its area to the right end, at even steps.

    Each keeps its digits in the tail on its own side. Raises TooIntricate if the sets do not suit.
    """

    @np.errstate(all="ignore")
    def __init__(self, shapes: Sequence[Shape], low: float, high: float) -> None:
        self.steps = _FEWEST_STEPS
        while len(shapes) <= _MOST_SETS and self.steps <= _MOST_STEPS and high - low < np.inf:
            halves = np.linspace(low, high, 2 * self.steps + 1)
            heights = np.array([each.membership(np, halves) for each in shapes])
            areas, moments = (_simpson(heights * each) for each in (1.0, halves - (low + high) / 2))
            if (abs(np.diff(heights)).max(axis=1) / 4 <= _AREA_ERROR * areas.sum(axis=1)).all():
                break
            self.steps *= 2
        else:
            raise TooIntricate
        self._places, self._heights = halves, heights
        self.peaks = [
            max(
                min(max(each.landmarks()[0], low), high),
                low,
                high,
                key=partial(each.membership, arithmetic),
            )
            for each in shapes
        ]
        for shape, peak, own in zip(shapes, self.peaks, heights, strict=True):
            is_one_hump = len(shape.cut(arithmetic, 0.5)) == 1 and own.max() > _TINY
            if not is_one_hump or (np.diff(own) * (peak - halves[1:]) < -1e-9 * (high - low)).any():
                raise TooIntricate
        width, zeros = (high - low) / self.steps, np.zeros((len(shapes), 1))
        self.from_left = np.hstack([zeros, areas.cumsum(axis=1)]) * width
        self.to_right = -np.hstack([zeros, areas[:, ::-1].cumsum(axis=1)])[:, ::-1] * width
        self.moments = np.hstack([zeros, moments.cumsum(axis=1)]) * width

    @np.errstate(all="ignore")
    def zones(self, is_clipped: bool) -> list[Zone]:
        """From left to right."""
        heights, places = self._heights, self._places
        is_rising = places[1:] <= np.array(self.peaks)[:, None]
        lower, higher = np.sort([heights[:, 1:], heights[:, :-1]], axis=0)
        if not is_clipped:
            tails = np.where(is_rising, np.inf, -np.inf)
            keys = np.where(lower > _TINY, np.diff(np.log(heights)), tails)
        elif ((higher > _FAINTEST) & (lower < higher * _STEEPEST_FALL)).any():
            # At a faint strength, a set is clipped so near its foot that a step is too coarse.
            raise TooIntricate
        else:
            middles = np.where(higher > _FAINTEST, (lower + higher) / 2, 0.0)
            keys = np.where(is_rising, 1 + 1 / middles, middles)
        orders = np.argsort(keys, axis=0, kind="stable")
        ends = _run_ends(orders)
        if len(ends) * len(heights) > _MOST_STRETCHES:
            raise TooIntricate
        zones = [Zone(float(places[end]), {}, orders[:, end - 1].tolist()) for end in ends]
        for pair in combinations(range(len(heights)), 2):
            is_swapped = keys[pair[0]] > keys[pair[1]]
            for start, stop in pairwise([0, *_run_ends(is_swapped[None])]):
                i, j = pair[::-1] if is_swapped[start] else pair
                span = slice(start, stop + 1)
                found = (_meeting if is_clipped else _crossing)(
                    places[span], *heights[[i, j], span]
                )
                for zone in zones[bisect(ends, start) : bisect(ends, stop)]:
                    zone.passes[i, j] = found
        return zones


def _run_ends(lines: Column) -> list[int]:
    """The position after each run of equal columns."""
    changes = np.flatnonzero((lines[:, 1:] != lines[:, :-1]).any(axis=0)) + 1
    return [*changes.tolist(), lines.shape[1]]


def _meeting(places: Array, earlier: Array, later: Array) -> float:
    """Where the later set becomes the higher. The ends are not looked at, as they may be level."""
    lead = earlier - later
    ahead, behind = (np.flatnonzero(side * lead[1:-1] > _FAINTEST) + 1 for side in (1, -1))
    if not len(ahead) or not len(behind):
        return float(places[-1 if len(ahead) else 0])
    if ahead[-1] > behind[0]:
        raise TooIntricate
    ends = [behind[0], ahead[-1]]
    return float(np.interp(0.0, lead[ends], places[ends]))


def _crossing(places: Array, earlier: Array, later: Array) -> Crossing:
    is_shared = np.minimum(earlier, later) > _TINY
    if np.count_nonzero(is_shared) < 2:
        return Crossing(0.0, 1.0, np.full(2, _meeting(places, earlier, later)))
    places, ratios = places[is_shared], np.log(later / earlier)[is_shared]
    if (np.diff(ratios) <= 0).any():
        raise TooIntricate
    first, last = ratios[[0, -1]].tolist()
    shares = (ratios - first) / (last - first)
    for steps, is_warped in product(_RATIO_STEPS, (False, True)):
        even, own = np.linspace(0, 1, steps + 1), warped(np, shares) if is_warped else shares
        table = np.interp(even, own, places)
        reached = np.interp(np.interp(own, even, table), places, ratios)
        if abs(reached - ratios).max() <= _RATIO_ERROR:
            return Crossing(first, last, table, is_warped)
    raise TooIntricate


def _simpson(heights: Array) -> Array:
    """The mean over each step, from the heights at its ends and its middle."""
    return (heights[:, :-1:2] + 4 * heights[:, 1::2] + heights[:, 2::2]) / 6
