"""The sweep's cells, each known by its heights at Lobatto's nodes, and what they add up to."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from rulelang.fuzzy.polylines import Indices
from rulelang.fuzzy.tabulated import Array

_COUNT = 7
_INNER_ROOTS = legendre.Legendre.basis(_COUNT - 1).deriv().roots().real
_ROOTS = np.concatenate([[-1.0], _INNER_ROOTS, [1.0]])
NODES = (_ROOTS[:, None] + 1) / 2
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_ROOTS, _COUNT - 1))
_WEIGHTS = _TO_LEGENDRE[0]
_POWERS = np.arange(_COUNT)[:, None]
_TO_POLYNOMIAL = np.linalg.inv(NODES**_POWERS.T)


class Cells(NamedTuple):
    row: Indices
    left: Array
    right: Array
    heights: Array

    @property
    def areas(self) -> Array:
        return (self.right - self.left) * (_WEIGHTS @ self.heights)  # type: ignore[no-any-return]

    def where(self, kept: NDArray[np.bool_]) -> "Cells":
        return Cells(self.row[kept], self.left[kept], self.right[kept], self.heights[:, kept])

    def doubts(self, smooth: bool) -> Array:
        """How wrong each area may be. Without a corner, it is far better than the last terms."""
        last = abs(_TO_LEGENDRE[-2:] @ self.heights).sum(axis=0)
        if smooth:
            last *= np.sqrt(np.fmin(last / (_WEIGHTS @ self.heights), 1.0))
        return (self.right - self.left) * last  # type: ignore[no-any-return]


def centroid(cells: Cells, count: int, origin: float) -> Array:
    areas, widths = cells.areas, cells.right - cells.left
    moments = (cells.left - origin) * areas + widths**2 * ((_WEIGHTS * NODES[:, 0]) @ cells.heights)
    return origin + np.bincount(cells.row, moments, count) / np.bincount(cells.row, areas, count)


def bisector(cells: Cells, count: int, slack: float) -> Array:
    """Where the halves are within `slack` of equal all along a stretch, its middle."""
    areas = cells.areas
    order = np.lexsort((cells.left, cells.row))
    order = order[areas[order] > 0]
    row = cells.row[order]
    shares = areas[order] / np.bincount(row, areas[order], count)[row]
    reached = shares.cumsum()
    firsts = np.flatnonzero(np.diff(row, prepend=-1))
    halves = ((reached - shares)[firsts] + np.array([[0.5 - slack], [0.5 + slack]])).ravel()
    found = reached.searchsorted(halves)
    cell = order[found]
    share = _share_of_cell(cells.heights[:, cell], 1 - (reached[found] - halves) / shares[found])
    places = cells.left[cell] + share * (cells.right[cell] - cells.left[cell])
    answers = np.full(count, np.nan)
    answers[row[firsts]] = places.reshape(2, -1).mean(axis=0)
    return answers


def _share_of_cell(heights: Array, wanted: Array) -> Array:
    """How far into each cell the wanted share of its area is reached."""
    heights = heights / (_WEIGHTS @ heights)
    first, last = heights[0], heights[-1]
    area = wanted * (first + last) / 2
    share = 2 * area / (first + np.sqrt(np.maximum(first**2 + 2 * (last - first) * area, 0.0)))
    share, coefficients = np.where(share >= 0, share, 0.5), _TO_POLYNOMIAL @ heights
    for _ in range(8):
        terms = coefficients * share**_POWERS
        error = (terms / (_POWERS + 1)).sum(axis=0) * share - wanted
        if not (abs(error) > 1e-12).any():
            break
        share = np.minimum(np.maximum(share - error / np.maximum(terms.sum(axis=0), 1e-6), 0), 1)
    return share  # type: ignore[no-any-return]
