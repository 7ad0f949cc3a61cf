"""The exact area and moment of the union of clipped straight sets, as functions of their heights.

Slice the union at each level α. A point x is covered if some set reaches α there and is clipped
above α. Among the sets that reach α at x, taken in a fixed order, "any is active" equals the number
of active ones less the number of neighbouring active pairs. Integrating over x and α gives

    Σ F_i(h_i) - Σ [F_ijB(m) - F_ijB(b)]  over pairs with m = min(h_i, h_j) above b = max h over B

where F_ijB(h) measures, up to height h, the points reached by i and j and, of the sets between
them, by just those in B. For ordered sets B is always all of them, so the sum has a term for each
pair; nested and many-peaked sets only add terms. Each F depends on the shapes alone, and is a
piecewise cubic. `flanks` has the method for curved sets.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from rulelang.base import arithmetic
from rulelang.fuzzy.shapes import Shape

MOST_SETS = 250
SCALE = 2.0**500
"""Every F is this much too large, so that a strength of 1e-320 still gives the right ratio."""
_MOST_TERMS = 1000
_MOST_BANDS = 500
_NOISE = 2e-14


class Overlap(NamedTuple):
    """One set, or two with the sets that lie between them."""

    members: tuple[int, ...]
    between: tuple[int, ...]


class Piece(NamedTuple):
    """Over `start..end`, F grows by t (c₀ + c₁t + c₂t²) with t = h - start."""

    start: float
    end: float
    area: list[float]
    moment: list[float]


class TooIntricate(Exception):
    """The terms would be too many or too large to beat the sweep."""


def _overlaps(regions: Iterable[int]) -> dict[Overlap, list[int]]:
    """Which regions make up each term. A region is a bit for each set that reaches it."""
    parts: dict[Overlap, list[int]] = defaultdict(list)
    for position, region in enumerate(regions):
        members = tuple(index for index in range(region.bit_length()) if region >> index & 1)
        for index in members:
            parts[Overlap((index,), ())].append(position)
        for i, j in combinations(range(len(members)), 2):
            parts[Overlap((members[i], members[j]), members[i + 1 : j])].append(position)
        if len(parts) > _MOST_TERMS:
            raise TooIntricate
    return dict(sorted(parts.items()))


def piecewise(shapes: Sequence[Shape], low: float, high: float) -> dict[Overlap, list[Piece]]:
    """Each term's F, with `low..high` as -½..½."""
    bounds = _bending_levels(shapes, low, high)
    levels = [[a + (b - a) * share for share in (0.25, 0.5, 0.75)] for a, b in pairwise(bounds)]
    slices = [[_slice(shapes, low, high, level) for level in band] for band in levels]
    regions = sorted({region for band in slices for each in band for region in each})
    profiles = {}
    for overlap, positions in _overlaps(regions).items():
        own = {regions[position] for position in positions}
        widths, moments = (
            [
                [sum([each[region][i] for region in own & each.keys()]) for each in band]
                for band in slices
            ]
            for i in (0, 1)
        )
        profiles[overlap] = _pieces(bounds, levels, widths, moments)
    return profiles


def _slice(
    shapes: Sequence[Shape], low: float, high: float, level: float
) -> dict[int, list[float]]:
    """The width and moment of each region at one level."""
    edges = sorted(
        (min(max(x, low), high), 1 << index)
        for index, shape in enumerate(shapes)
        for cut in shape.cut(arithmetic, level)
        if cut[0] < cut[1]
        for x in cut
    )
    measures: dict[int, list[float]] = defaultdict(lambda: [0.0, 0.0])
    region = 0
    for (left, bit), (right, _) in pairwise(edges):
        region ^= bit
        width = (right - left) / (high - low)
        if region and width > 1e-15:
            measures[region][0] += width
            measures[region][1] += width * ((left - low) + (right - high)) / 2 / (high - low)
    return measures


def _bending_levels(shapes: Sequence[Shape], low: float, high: float) -> list[float]:
    """The heights of all corners and crossings; between them every edge moves linearly."""
    if len(shapes) > MOST_SETS:
        raise TooIntricate
    corners = {x for shape in shapes for x in shape.landmarks() if low < x < high}
    heights = {0.0, 1.0}
    for left, right in pairwise(sorted({low, high, *corners})):
        inner = [left + (right - left) * share for share in (0.25, 0.75)]
        samples = {tuple(shape.membership(arithmetic, x) for x in inner) for shape in shapes}
        lines = [(1.5 * near - 0.5 * far, 1.5 * far - 0.5 * near) for near, far in samples]
        found = [height for line in lines for height in line]
        for (a, b), (c, d) in combinations(lines, 2):
            if (a - c) * (b - d) < 0:
                found.append(a + (b - a) * (a - c) / ((a - c) - (b - d)))
        heights.update(round(height, 12) for height in found if 0 < height < 1)
        if len(heights) > _MOST_BANDS:
            raise TooIntricate
    return sorted(heights)


def _pieces(
    bounds: list[float],
    levels: list[list[float]],
    widths: list[list[float]],
    moments: list[list[float]],
) -> list[Piece]:
    """Join neighbouring bands for as long as one parabola goes through all their samples."""
    runs: list[list[int]] = []

    def parabolas(first: int, last: int) -> list[list[float]]:
        picks = [(first, 0), ((first + last) // 2, 1), (last, 2)]
        xs = [levels[band][i] - bounds[first] for band, i in picks]
        return [_parabola(xs, [ys[band][i] for band, i in picks]) for ys in (widths, moments)]

    def fits(first: int, last: int) -> bool:
        return all(
            abs(c0 + (level - bounds[first]) * (c1 + (level - bounds[first]) * c2) - y) < _NOISE
            for (c0, c1, c2), ys in zip(parabolas(first, last), (widths, moments), strict=True)
            for band in {first, (first + last) // 2, last - 1, last}
            for level, y in zip(levels[band], ys[band], strict=True)
        )

    for band in range(len(levels)):
        if not any(widths[band]):
            continue
        if runs and runs[-1][1] == band - 1 and fits(runs[-1][0], band):
            runs[-1][1] = band
        else:
            runs.append([band, band])
    pieces = []
    for first, last in runs:
        length = bounds[last + 1] - bounds[first]
        area, moment = (
            [
                SCALE * c / (power + 1) if abs(c) * length**power > _NOISE / 4 else 0.0
                for power, c in enumerate(each)
            ]
            for each in parabolas(first, last)
        )
        pieces.append(Piece(bounds[first], bounds[last + 1], area, moment))
    return pieces


def _parabola(xs: list[float], ys: list[float]) -> list[float]:
    slope = (ys[1] - ys[0]) / (xs[1] - xs[0])
    bend = ((ys[2] - ys[1]) / (xs[2] - xs[1]) - slope) / (xs[2] - xs[0])
    return [ys[0] - xs[0] * (slope - bend * xs[1]), slope - bend * (xs[0] + xs[1]), bend]
