"""Straight sets as lines between their corners."""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from rulelang.base import arithmetic
from rulelang.fuzzy.outline import Shape

_NOISE = 1e-13


class Cell(NamedTuple):
    """A stretch with no corner inside, and each set above zero there: its index and its ends."""

    left: float
    right: float
    lines: list[tuple[int, float, float]]


def ordered_cells(shapes: Sequence[Shape], low: float, high: float) -> list[Cell]:
    """The cells that are not empty, cut where lines cross, with their lines from the highest."""
    cells = []
    for left, right, lines in cells_of(shapes, low, high):
        shares = {0.0, 1.0}
        for (_, a, b), (_, c, d) in combinations(lines, 2):
            if (a - c) * (b - d) < 0:
                shares.add(round((a - c) / ((a - c) - (b - d)), 14))
        for ends in pairwise(sorted(shares)) if lines else ():
            own = [(i, a + (b - a) * ends[0], a + (b - a) * ends[1]) for i, a, b in lines]
            own.sort(key=lambda line: -line[1] - line[2])
            cells.append(
                Cell(left + (right - left) * ends[0], left + (right - left) * ends[1], own)
            )
    return cells


def cells_of(shapes: Sequence[Shape], low: float, high: float) -> list[Cell]:
    corners = {x for shape in shapes for x in shape.landmarks() if low < x < high}
    cells = []
    for left, right in pairwise(sorted(filter(math.isfinite, {low, high, *corners}))):
        lines = []
        for index, shape in enumerate(shapes):
            # From within, since a vertical edge belongs to only one side.
            near, far = (
                shape.membership(arithmetic, left + (right - left) * t) for t in (0.25, 0.75)
            )
            ends = 1.5 * near - 0.5 * far, 1.5 * far - 0.5 * near
            first, last = (end if end > _NOISE else 0.0 for end in ends)
            if first or last:
                lines.append((index, first, last))
        cells.append(Cell(left, right, lines))
    return cells
