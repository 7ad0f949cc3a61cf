"""Small SVG plots of fuzzy sets. They hold only numbers; captions are the page's."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from rulelang.base import arithmetic
from rulelang.base.arrays import Array
from rulelang.fuzzy.shapes import Shape
from rulelang.values import Domain, Range
from rulelang.values.figures import brief

SMALL, WIDE = (150, 72), (480, 130)
_MARGIN, _AXIS = 5, 16


class Curve(NamedTuple):
    heights: Callable[[Array], Array]
    corners: Sequence[float]
    colour: str
    filled: bool = False
    faint: bool = False


class Marker(NamedTuple):
    """A vertical line at x, with a dot at `height` if there is one."""

    x: float
    colour: str
    height: float | None = None


def outline(shape: Shape, colour: str, faint: bool = False) -> Curve:
    return Curve(lambda x: shape.membership(np, x), shape.landmarks(), colour, faint=faint)


def extent(
    domain: Domain | None, shapes: Iterable[Shape], marked: Iterable[float] = ()
) -> tuple[float, float]:
    """The declared range, or else enough to show the shapes and the marked points."""
    if isinstance(domain, Range) and domain.bounded:
        return domain.low, domain.high
    points = list(marked)
    for shape in shapes:
        edges = (x for level in (0.01, 0.99) for cut in shape.cut(arithmetic, level) for x in cut)
        points += (x for x in (*shape.landmarks(), *edges) if math.isfinite(x))
    low, high = max(min(points, default=0.0), -1e300), min(max(points, default=1.0), 1e300)
    step = 10.0 ** math.floor(math.log10(high - low or abs(low) or 1.0))
    return (math.ceil(low / step) - 1) * step, (math.floor(high / step) + 1) * step


def set_plot(
    curves: Sequence[Curve],
    low: float,
    high: float,
    markers: Sequence[Marker] = (),
    size: tuple[int, int] = SMALL,
) -> Markup:
    width, height = size
    floor, lines = height - _AXIS, []
    with np.errstate(all="ignore"):
        sampled = [
            (x, curve.heights(x)) for curve in curves for x in [_samples(curve, low, high, width)]
        ]
    top = max([1.0, *(float(y.max()) for _, y in sampled)])

    def across(x: Array | float) -> Array:
        return _MARGIN + (np.clip(x, low, high) - low) / (high - low) * (width - 2 * _MARGIN)

    def up(y: Array | float) -> Array:
        return np.asarray(floor - y / top * (floor - _MARGIN))

    for curve, (x, y) in zip(curves, sampled, strict=True):
        points = _path(across(x), up(y))
        if curve.filled:
            shape = Markup('<polygon points="{0},{1} {2} {3},{1}" fill="{4}" fill-opacity=".35"/>')
            lines.append(shape.format(_MARGIN, floor, points, width - _MARGIN, curve.colour))
        line = Markup(
            '<polyline points="{}" fill="none" stroke="{}" stroke-width="{}" stroke-opacity="{}"/>'
        )
        lines.append(line.format(points, curve.colour, *((1, 0.45) if curve.faint else (1.6, 1))))
    for marker in markers:
        line = Markup(
            '<path d="M{:.1f} {}V{}" stroke="{}" stroke-width="1.4" stroke-dasharray="3 2"/>'
        )
        lines.append(line.format(across(marker.x), floor + 3, _MARGIN - 3, marker.colour))
        if marker.height is not None:
            dot = Markup('<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>')
            lines.append(dot.format(across(marker.x), up(marker.height), marker.colour))
    frame = Markup(
        '<svg viewBox="0 0 {w} {h}" role="img">'
        '<path d="M{m} {floor}H{right}" stroke="#9aa3ad"/>{body}'
        '<text x="{m}" y="{text}">{low}</text>'
        '<text x="{right}" y="{text}" text-anchor="end">{high}</text></svg>'
    )
    ends = {"low": brief(float(f"{low:.6g}"), 4), "high": brief(float(f"{high:.6g}"), 4)}
    return frame.format(
        w=width,
        h=height,
        m=_MARGIN,
        floor=floor,
        right=width - _MARGIN,
        text=height - 3,
        body=Markup().join(lines),
        **ends,
    )


def _samples(curve: Curve, low: float, high: float, count: int) -> Array:
    """Even steps, and each corner with a point on either side, so that spikes and edges show."""
    corners = np.add.outer(
        np.array(curve.corners, float), np.array([-1e-9, 0, 1e-9]) * (high - low)
    )
    return np.unique(np.clip([*np.linspace(low, high, count), *corners.ravel()], low, high))


def _path(x: Array, y: Array) -> str:
    """Only the points at which the line bends."""
    turn = np.diff(np.arctan2(np.diff(y), np.diff(x)))
    kept = np.concatenate([[True], np.abs(turn) > 1e-4, [True]])
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x[kept], y[kept], strict=True))
