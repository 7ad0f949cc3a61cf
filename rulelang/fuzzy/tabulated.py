"""The terms of `layers` for curved sets, as tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Array
from rulelang.fuzzy.layers import MOST_SETS, SCALE, Overlap, TooIntricate, overlaps
from rulelang.fuzzy.shapes import Shape

_MOST_SAMPLES = 4_000_000
_MOST_REFINEMENTS = 5
_TABLE_ERROR = 3e-7
_DEEPEST = 26.0  # A height of 1e-294.


class Tabulated(NamedTuple):
    """F(h) / h along the depth √(-ln h), which spreads out the tails; level beyond `depth`."""

    depth: float
    top: float
    """F is level above this height."""
    lines: Array
    """For each even step, the area's and the moment's intercept and slope, in one cache line."""


@np.errstate(all="ignore")
def tabulate(shapes: Sequence[Shape], low: float, high: float) -> dict[Overlap, Tabulated]:
    """Each term's F, with `low..high` as -½..½, in steps made finer until they are fine enough."""
    if len(shapes) > MOST_SETS:
        raise TooIntricate
    probes = np.linspace(0, _DEEPEST, 209)
    coarse = np.array(
        [each[0] for each in _slices(shapes, low, high, np.exp(-(probes**2))).values()]
    )
    changing = np.flatnonzero((np.abs(coarse - coarse[:, -1:]) > 1e-9 * coarse[:, -1:]).any(axis=0))
    depth = min(_DEEPEST, float(probes[changing].max(initial=0.0)) + 0.25)
    steps = int(depth * 1024)
    for _ in range(_MOST_REFINEMENTS):
        levels = np.exp(-(np.linspace(0, depth, steps + 1) ** 2))
        floors = np.append(levels[1:], 0.0)
        middles = np.append((levels[:-1] + levels[1:]) / 2, levels[-1])
        slices = _slices(shapes, low, high, middles)
        tables = {
            overlap: np.cumsum((measures * (levels - floors))[:, ::-1], axis=1)[:, ::-1] / levels
            for overlap, measures in slices.items()
        }
        excess = max(_interpolation_error(overlap, tables) for overlap in tables) / _TABLE_ERROR
        if excess <= 1:
            tops = {overlap: levels[np.argmax(each[0] > 0)] for overlap, each in slices.items()}
            return {key: Tabulated(depth, float(tops[key]), _lines(tables[key])) for key in tables}
        steps = int(steps * min(1.2 * excess**0.5, 1000))
    raise TooIntricate


def _interpolation_error(overlap: Overlap, tables: dict[Overlap, Array]) -> float:
    """Relative to the area that the union has at least, whenever this term counts."""
    area = np.max([tables[Overlap((index,), ())][0] for index in overlap.members], axis=0)
    return float(np.max(np.abs(np.diff(tables[overlap], 2)) / 8 / area[1:-1]))


def _slices(
    shapes: Sequence[Shape], low: float, high: float, levels: Array
) -> dict[Overlap, Array]:
    """The width and moment of each overlap at each level."""
    cuts = [
        (index, np.clip(left, low, high), np.clip(right, low, high))
        for index, shape in enumerate(shapes)
        for left, right in shape.cut(np, levels)
    ]
    if len(cuts) * len(levels) > _MOST_SAMPLES:
        raise TooIntricate
    edges = np.sort(
        np.broadcast_arrays(levels, *(end for cut in cuts for end in cut[1:]))[1:], axis=0
    )
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges, axis=0) / (high - low)
    reaching = np.zeros(middles.shape, np.int64)
    for index, left, right in cuts:
        reaching |= ((left < middles) & (middles < right)) << np.int64(index)
    reaching[widths < 1e-15] = 0
    regions, region_of = np.unique(reaching.ravel(), return_inverse=True)
    if len(regions) * len(levels) > _MOST_SAMPLES:
        raise TooIntricate
    bins = (region_of.reshape(middles.shape) * len(levels) + np.arange(len(levels))).ravel()
    moments = widths * (middles - (low + high) / 2) / (high - low)
    sums = [
        np.bincount(bins, each.ravel(), len(regions) * len(levels)) for each in (widths, moments)
    ]
    measures = np.reshape(sums, (2, len(regions), len(levels)))

    parts = overlaps(regions.tolist())
    if not parts or len(parts) * len(levels) > _MOST_SAMPLES:
        raise TooIntricate
    return {overlap: measures[:, own].sum(axis=1) for overlap, own in parts.items()}


def _lines(curves: Array) -> Array:
    steps = curves.shape[1] - 1
    slopes = np.diff(curves, append=curves[:, -1:]) * steps
    intercepts = curves - slopes * np.linspace(0, 1, steps + 1)
    return np.ascontiguousarray(SCALE * np.stack([intercepts, slopes]).T)
