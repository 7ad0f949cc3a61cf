"""Seeded cases, run through the network: most things that can happen are found here at no cost."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rulelang.analysis.joint_graph import JointGraph
from rulelang.analysis.space import Axis, Point
from rulelang.backends.evaluator import Evaluator
from rulelang.base.arrays import Column
from rulelang.ir.operations import Op
from rulelang.ir.units import Subgraph, Unit, toposort

_ROWS = 4096
_DIGITS = 6
_BLOCK = 16_384
_MANY = 50
_MORE_ROWS = 1 << 17
_MOST_CELLS = 1 << 22
_SEARCH_ROUNDS = 12
_CLIMBERS = 16
_HOMING_ROUNDS = 6
_HOMING_STEPS = 20_000
_WORK_A_BLOCK = 500_000_000


def _rows_at_once(evaluator: Evaluator, most: int) -> int:
    """Long loops are so slow that a full block of rows would run past any deadline."""
    if evaluator.work * most < _WORK_A_BLOCK:
        return most
    return _ROWS if evaluator.work == evaluator.size else _ROWS // 16


def _evaluator(roots: Sequence[Unit], leaves: Iterable[Unit]) -> Evaluator:
    return Evaluator(Subgraph(roots, list(leaves)), is_reused=False)


def first_cases(
    goals: Sequence[Unit], columns: dict[Unit, Column], rows: int, deadline: float
) -> list[Point | None]:
    """For each bit, the first row that sets it. At the deadline, later rows are left untried."""
    evaluator = _evaluator(goals, columns)
    found: list[Point | None] = [None] * len(goals)
    points: dict[int, Point] = {}
    size = _rows_at_once(evaluator, _BLOCK)
    for start in range(0, rows, size):
        block = [column[start : start + size] for column in columns.values()]
        for index, holds in enumerate(evaluator.many(block, min(size, rows - start))):
            if found[index] is None and holds[row := int(np.argmax(holds))]:
                if (row := start + row) not in points:
                    points[row] = {leaf: float(column[row]) for leaf, column in columns.items()}
                found[index] = points[row]
        if None not in found or time.monotonic() > deadline:
            break
    return found


class Samples:
    """The first half are complete cases; the rest lack some inputs."""

    def __init__(self, joint: JointGraph, seed: int = 0) -> None:
        self._joint = joint
        self._random = np.random.default_rng(seed)
        self._columns: dict[Unit, Column] = {}
        self._thresholds: dict[Unit, set[float]] = defaultdict(set)
        self._units_seen = 0

    def first(self, goals: Sequence[Unit], deadline: float) -> list[Point | None]:
        """For each bit, a case that sets it, if one of the samples does."""
        columns = self._draw(goals)
        found = first_cases(goals, columns, _ROWS, deadline)
        rare = [goal for goal, point in zip(goals, found, strict=True) if point is None]
        now = time.monotonic()
        if len(rare) < _MANY or now > deadline:
            return found
        # The solver would take them one at a time; more rows take them all at once.
        rows = min(_MORE_ROWS, _MOST_CELLS // max(1, len(columns)))
        mixed = {u: c[self._random.integers(_ROWS // 2, size=rows)] for u, c in columns.items()}
        later = iter(first_cases(rare, mixed, rows, now + (deadline - now) / 3))
        return [next(later) if point is None else point for point in found]

    def nearest_usual(self, goal: Unit, point: Point) -> Point:
        """A case that also sets the bit, with as few and as small departures as a search finds.

        Each trial puts some inputs back to usual, and draws one anew to make up for them.
        """
        if not (columns := self._draw([goal])):
            return point
        evaluator, random = _evaluator([goal], columns), self._random
        drawn = np.array(list(columns.values()))
        usual = np.array([[self._joint.usual[leaf]] for leaf in columns])
        is_number = np.array([[self._joint.axes[leaf].choices is None] for leaf in columns])
        best = np.array([[point.get(leaf, np.nan)] for leaf in columns])
        rows = _rows_at_once(evaluator, _ROWS)
        for _ in range(min(_HOMING_ROUNDS, 1 + _HOMING_STEPS // (evaluator.work + 1))):
            trials = np.where(random.random((len(drawn), rows)) < random.random(rows), usual, best)
            redrawn = random.integers(len(drawn), size=rows)
            trials[redrawn, np.arange(rows)] = drawn[
                redrawn, random.integers(_ROWS // 2, size=rows)
            ]
            trials[:, :1] = best
            (holds,) = evaluator.many(list(trials), rows)
            if not holds.any():
                break
            trials = trials[:, holds]
            with np.errstate(all="ignore"):
                apart = np.abs(trials - usual) / np.maximum(np.abs(trials), np.abs(usual))
            costs = np.where(trials == usual, 0, 1 + np.nan_to_num(apart * is_number, nan=1) ** 4)
            best = trials[:, [costs.sum(axis=0).argmin()]]
        return point | dict(zip(columns, best[:, 0].tolist(), strict=True))

    def largest(self, size: Unit, starts: Sequence[Point], deadline: float) -> tuple[float, Point]:
        """Climb from the best samples and the `starts`, in ever smaller random steps."""
        drawn = self._draw([size])
        evaluator = _evaluator([size], drawn)
        rows = _rows_at_once(evaluator, _ROWS)
        every = _ROWS // rows
        columns = {leaf: column[::every].copy() for leaf, column in drawn.items()}
        for row, start in enumerate(starts):
            for leaf, column in columns.items():
                column[row] = start.get(leaf, np.nan)
        for turn in range(_SEARCH_ROUNDS + 1):
            sizes = np.nan_to_num(evaluator.many(list(columns.values()), rows)[0])
            best = np.argsort(-sizes, kind="stable")[:_CLIMBERS]
            if turn == _SEARCH_ROUNDS or time.monotonic() > deadline:
                break
            columns = {u: self._near(u, c[best], 0.6**turn)[:rows] for u, c in columns.items()}
        return float(sizes[best[0]]), {leaf: float(c[best[0]]) for leaf, c in columns.items()}

    def _near(self, leaf: Unit, best: Column, reach: float) -> Column:
        axis, random, drawn = self._joint.axes[leaf], self._random, self._columns[leaf]
        column = np.resize(best, _ROWS)
        if axis.choices is None:
            spread = np.subtract(*np.nanpercentile(drawn, [75, 25])) * reach
            moved = _on_axis(column + random.normal(size=_ROWS) * spread, axis)
            column = np.where(random.random(_ROWS) < 0.5, moved, column)
        column = np.where(random.random(_ROWS) < 0.1, random.permutation(drawn), column)
        column[: len(best)] = best
        return column

    def _draw(self, roots: Sequence[Unit]) -> dict[Unit, Column]:
        units, axes = self._joint.graph.units, self._joint.axes
        for unit in units[self._units_seen :]:
            if unit.kind in (Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.SUBTRACT):
                for leaf, limit in (unit.operands, unit.operands[::-1]):
                    if leaf in axes and limit.kind is Op.CONSTANT and abs(limit.payload) < 1e100:
                        self._thresholds[leaf].add(limit.payload)
        self._units_seen = len(units)
        leaves = [unit for unit in toposort(roots) if unit in axes]
        required = set(self._joint.required)
        for leaf in leaves:
            if leaf not in self._columns:
                usual = self._joint.usual[leaf]
                column = self._values(axes[leaf], sorted(self._thresholds[leaf]), usual)
                lacking = self._random.random(_ROWS) < 0.2
                lacking[: _ROWS // 2 if leaf in required else _ROWS // 8] = False
                self._columns[leaf] = np.where(lacking, np.nan, column)
        return {leaf: self._columns[leaf] for leaf in leaves}

    def _values(self, axis: Axis, thresholds: list[float], usual: float) -> Any:
        random = self._random
        if axis.choices is not None:
            return random.choice(list(axis.choices) or [np.nan], _ROWS)
        if axis.is_date:
            # Rules count the days between dates, which are days or years but seldom centuries.
            days = random.normal(size=_ROWS) * random.choice([0, 3, 30, 90, 700, 10_000], _ROWS)
            return _on_axis(random.choice([usual, usual, *thresholds], _ROWS) + days, axis)
        marks = [x for x in (axis.low, *thresholds, usual, axis.high) if abs(x) < 1e100] or [0.0]
        low, high = min(marks), max(marks)
        if not -1e100 < axis.low <= axis.high < 1e100:
            reach = max(high - low, abs(high), 10.0)
            low, high = (0.0 if low > 0 else low - reach), high + reach
            marks += [low, high]
        edges = np.unique(marks)
        # Each stretch between thresholds is as likely as any other, however narrow it is.
        between = np.interp(random.random(_ROWS) * (len(edges) - 1), range(len(edges)), edges)
        near_usual = min(max(usual, low), high) * random.lognormal(size=_ROWS)
        evenly = random.uniform(low, high, _ROWS)
        ways = [_short(between), random.choice(edges, _ROWS), _short(evenly), _short(near_usual)]
        values = np.choose(random.choice(4, _ROWS, p=[0.4, 0.15, 0.25, 0.2]), ways)
        return _on_axis(values, axis)


def _on_axis(numbers: Column, axis: Axis) -> Column:
    if axis.places is not None:
        numbers = np.array(list(map(axis.on_grid, numbers.tolist())))
    return np.clip(numbers, axis.low, axis.high)


def _short(numbers: Column) -> Column:
    """Decimals of a few digits, as real amounts are, on which arithmetic is exact."""
    with np.errstate(all="ignore"):
        places = _DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        short = np.rint(numbers * up / down) * down / up
    return np.where(np.isfinite(short), short, numbers)
