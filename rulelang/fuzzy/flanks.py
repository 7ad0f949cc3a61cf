"""The area and moment of a union of clipped curved sets, as tables along the sets' flanks.

Slice the union at each level. A *hump* of a set is an interval there, whose ends run along its two
*flanks*. The union's width is the sum of the right ends less that of the left ends, leaving out any
that lies inside another hump. So with G(h) the integral of a flank's place from 0 to h, the area is
the humps' own areas, less G over the levels at which each flank is *covered*:

    gauss(40, 10) at 0.9 and gauss(60, 10) at 0.3, which cross at the level 0.61
    the first's right flank is covered up to min(0.3, 0.61), and so is the second's left flank

The moment is the same with half the place's square. Each G depends on one shape alone, so the
tables grow with the sets, however many of them cross.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Array
from rulelang.fuzzy.layers import SCALE, TooIntricate
from rulelang.fuzzy.shapes import Shape

DEEPEST = 26.0
"""A height h has the depth √(-ln h), which spreads out the tails. This is a height of 1e-294."""
_STEPS_A_DEPTH = 1024
_MOST_HUMPS, _MOST_STEPS = 128, 1_000_000
_TABLE_ERROR = 3e-7
_TIE = 2.0**-40


class Table(NamedTuple):
    """G(h) / h along the depth below its hump's top. It is level beyond `depth`."""

    depth: float
    nodes: Array
    """The area and the moment at each even step."""


class Cover(NamedTuple):
    """A set that hides a flank from the level `low` up to `high`, or to its strength."""

    low: float
    high: float
    set: int


class Flank(NamedTuple):
    table: Table
    """With the sign of what a covered stretch adds."""
    covers: list[Cover]
    """From the lowest up."""


class Hump(NamedTuple):
    set: int
    top: float
    table: Table
    flanks: list[Flank]
    """Those that any set covers."""


_Ends = Callable[[Array], Array]


@np.errstate(all="ignore")
def humps_of(shapes: Sequence[Shape], low: float, high: float) -> list[Hump]:
    """With `low..high` as -½..½. Raises TooIntricate."""

    def ends(shape: Shape, part: int, levels: Array) -> Array:
        cut = np.broadcast_arrays(levels, *shape.cut(np, levels)[part])[1:]
        return (np.array(cut) - (low + high) / 2) / (high - low)

    parts = [
        (index, partial(ends, shape, part))
        for index, shape in enumerate(shapes)
        for part in range(len(shape.cut(np, np.ones(1))))
    ]
    if len(parts) > _MOST_HUMPS:
        raise TooIntricate
    found = [(index, top, own) for index, own in parts if (top := _top(own))]
    if not found:
        raise TooIntricate
    tables = [_tables(own, top) for _, top, own in found]
    covers = _covers(found, max(table.depth for own in tables for table in own))
    return [
        Hump(index, top, whole, [Flank(x, own) for x in sides if (own := next(covers))])
        for (index, top, _), (whole, *sides) in zip(found, tables, strict=True)
    ]


def _top(ends: _Ends) -> float:
    """The highest level at which a hump has any width inside the range, or 0."""
    least, most = np.array([np.exp(-(DEEPEST**2)) * 2, 1.0]).view(np.int64).tolist()
    while True:  # Positive floats have the order of their bits.
        bits = np.array([least + (most - least) * step // 256 for step in range(257)])
        left, right = np.clip(ends(bits.view(np.float64)), -0.5, 0.5)
        if not (count := np.count_nonzero(np.logical_and.accumulate(left < right))):
            return 0.0
        if count == len(bits) or most - least < 1 << 12:
            top = float(bits.view(np.float64)[count - 1])
            return 1.0 if top > 1 - 1e-12 else top
        least, most = bits[count - 1 : count + 1].tolist()


def _levels(top: float, depth: float, steps: int) -> Array:
    return top * np.exp(-(np.linspace(0, depth, steps + 1) ** 2))


def _tables(ends: _Ends, top: float) -> list[Table]:
    """For the hump and for each flank, in steps that are made finer until they are fine enough."""
    depth = float(np.sqrt(DEEPEST**2 + np.log(top)))
    places = np.clip(ends(_levels(top, depth, 208)[1:]), -0.5, 0.5)
    moving = np.flatnonzero((abs(places - places[:, -1:]) > 1e-9 * np.ptp(places[:, -1])).any(0))
    depth *= min(1.0, (int(moving.max(initial=0)) + 3) / 208)
    steps = int(depth * _STEPS_A_DEPTH) + 2
    while steps <= _MOST_STEPS:
        levels = _levels(top, depth, steps)
        floors = np.append(levels[1:], 0.0)
        middles = np.append((levels[:-1] + levels[1:]) / 2, levels[-1])
        places = np.clip(ends(middles), -0.5, 0.5)
        slices = np.array([places, places * places / 2]) * (levels - floors)
        left, right = (np.cumsum(slices[..., ::-1], axis=-1)[..., ::-1] / levels).swapaxes(0, 1)
        # Relative to the area that the union has at least, whenever these tables count.
        errors = abs(np.diff([left, right, right - left], 2)) / 8 / (right - left)[0, 1:-1]
        if (excess := errors.max() / _TABLE_ERROR) <= 1:
            return [Table(depth, SCALE * each.T) for each in (right - left, left, -right)]
        steps = int(steps * np.fmin(1.2 * excess**0.5, 1000))
    raise TooIntricate


def _covers(humps: Sequence[tuple[int, float, _Ends]], depth: float) -> Iterator[list[Cover]]:
    """For each flank in turn. Between two levels the flanks are taken to be straight."""
    tops = {top for _, top, _ in humps}
    depth = min(float(np.sqrt(depth**2 - np.log(min(tops)))), DEEPEST)
    near_tops = [_levels(top, 0.25, _STEPS_A_DEPTH // 4) for top in tops]
    levels = np.unique(np.hstack([_levels(1.0, depth, int(depth * _STEPS_A_DEPTH)), *near_tops]))
    tracks = [track for _, top, ends in humps for track in _tracks(ends, levels[levels <= top])]
    for own, track in enumerate(tracks):
        covers: list[Cover] = []
        for other, (index, top, _) in enumerate(humps):
            sides = () if other == own // 2 else (2 * other, 2 * other + 1)
            turns = sorted(x for i in sides for x in _passes(levels, track, tracks[i], own > i))
            # The flank is inside the other hump while it has passed just one of that one's flanks.
            highs = [*turns[1::2], min(top, humps[own // 2][1])]
            covers += map(Cover, turns[::2], highs, repeat(index))
        yield sorted(each for each in covers if each.low < each.high)


def _tracks(ends: _Ends, levels: Array) -> Array:
    """Whole numbers in the order of the flanks' places, so that rounding does not part equal ones.

    Of the flanks that have left the range, the one that left first stays outermost.
    """
    # At its very top, rounding may leave a hump with no ends.
    places = ends(np.minimum(levels, levels[-1] * (1 - 1e-12)))
    outside = np.sign(places) * (abs(places) >= 0.5)
    inside = np.round(np.clip(places, -0.5, 0.5) / _TIE)
    return inside + outside * np.count_nonzero(outside, axis=1, keepdims=True)


def _passes(levels: Array, track: Array, other: Array, wins_ties: bool) -> list[float]:
    """The levels at which a flank goes to the right of another, or comes back."""
    count = min(len(track), len(other))
    lead = track[:count] - other[:count]
    is_right = lead >= 0 if wins_ties else lead > 0
    at = np.flatnonzero(is_right[:-1] != is_right[1:])
    crossings = levels[at] + (levels[at + 1] - levels[at]) * lead[at] / (lead[at] - lead[at + 1])
    return [*[0.0] * bool(is_right[0]), *crossings.tolist()]
