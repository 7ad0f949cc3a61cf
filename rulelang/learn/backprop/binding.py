"""Measures what each column of a table contributes to a model's first layer."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, counted
from rulelang.learn.backprop.layouts import Layout, is_measure
from rulelang.learn.backprop.perceptron import (
    Feature,
    Layer,
    ModelError,
    Perceptron,
    is_blank,
    scores,
)
from rulelang.learn.encoding import Attribute, namer
from rulelang.learn.thresholds import quantile_cuts, readable
from rulelang.values import Category, Value, show
from rulelang.values.spelling import fold

_ROOM = 0.1
"""How far a declared range goes beyond the table's, as a share of it."""
_CUTS = 160
"""The numeric columns share about so many thresholds."""


def bind(
    layout: Layout, target: str | None, ranges: Mapping[str, tuple[float, float]]
) -> Perceptron:
    prober = _Prober(layout)
    slots = layout.model.slots
    numbers = sum(slot.read and slot.categories is None for slot in slots)
    cuts = min(64, max(12, _CUTS // max(1, numbers)))
    features = []
    for index, (slot, column) in enumerate(zip(slots, layout.columns, strict=True)):
        if not slot.read:
            continue
        if slot.categories is not None:
            features.append(prober.category(index, slot.categories))
        elif not is_measure(column):
            raise ModelError(f"the network reads '{column.name}' as a number, but it holds text")
        elif not column.numeric:
            features.append(prober.category(index, [False, True]))
        elif column.name not in ranges and set(np.unique(column.data[column.known])) == {0, 1}:
            features.append(prober.category(index, [0.0, 1.0]))
        else:
            features.append(prober.number(index, cuts, ranges.get(column.name)))
    if unused := set(ranges) - {feature.name for feature in features if feature.numeric}:
        raise CaseError(f"'{min(unused)}' has a range, but the network reads no such number")
    layers = _with_a_score_for_each_class(layout.model.layers, len(prober.base))
    arrays = [*(each.contributions for each in features), *(a for each in layers for a in each[1:])]
    if not all(np.isfinite(each).all() for each in arrays):
        raise ModelError("the network has weights that are not finite")
    name = layout.target.name if layout.target else target or "output"
    classes = _classes(layout, len(layers[-1].bias))
    return Perceptron(features, prober.base, layers, name, classes)


def _with_a_score_for_each_class(layers: Sequence[Layer], width: int) -> list[Layer]:
    *hidden, (activation, weights, bias) = layers or [
        Layer("identity", np.eye(width), np.zeros(width))
    ]
    if len(bias) == 1:
        weights, bias = weights * [0, 1], bias * [0, 1]
    return [*hidden, Layer(activation, weights, bias)]


def _value(cell: Any) -> Value:
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    return float(cell) if isinstance(cell, int | float | np.number) else str(cell)


def _classes(layout: Layout, count: int) -> tuple[Value, ...]:
    """The model's labels; if it only numbers its classes, the target's values in sorted order."""
    labels = tuple(map(_value, layout.model.labels or range(count)))
    if len(labels) != count:
        raise ModelError(f"the network has {counted(count, 'score')} for {len(labels)} classes")
    values = (layout.target and layout.target.as_category().values) or ()
    if labels != tuple(range(count)) or set(values) < set(labels):
        return labels
    if len(values) != count:
        raise ModelError(
            f"the network has {count} unnamed classes, but '{layout.target and layout.target.name}'"
            f" has {counted(len(values), 'value')}; the target must hold each class, and no more"
        )
    return values


class _Prober:
    def __init__(self, layout: Layout) -> None:
        self._model, self._columns = layout.model, layout.columns
        self._row = [
            next((cell for cell in slot.categories if not is_blank(cell)), slot.categories[0])
            if slot.categories
            else 0.0
            for slot in self._model.slots
        ]
        try:
            (self.base,) = self._model.first_sums([[cell] for cell in self._row])
        except (ValueError, TypeError, LookupError) as error:
            raise ModelError(f"the model's own encoding of a row fails: {error}") from None

    def _contributions(self, slot: int, cells: Sequence[Any]) -> Column:
        rows = [[cell] * len(cells) for cell in self._row]
        rows[slot] = list(cells)
        return self._model.first_sums(rows) - self.base  # type: ignore[no-any-return]

    def _accepted(self, slot: int, cells: Sequence[Any]) -> Column | None:
        with suppress(ValueError, TypeError):
            contributions = self._contributions(slot, cells)
            return contributions if np.isfinite(contributions).all() else None
        return None

    def category(self, slot: int, categories: Sequence[Any]) -> Feature:
        column = self._columns[slot].as_category()
        cells = [cell for cell in categories if not is_blank(cell)]
        options = list(map(_value, cells))
        texts = Category(tuple(show(o) if isinstance(o, bool) else o for o in options))
        codes = []
        for value in column.values or ():
            try:
                codes.append(texts.values.index(texts.read(show(value))))
            except ValueError:
                codes.append(len(options))
                options.append(value)
                cells.append(show(value) if cells and isinstance(cells[0], str) else value)
        contributions = self._accepted(slot, cells) if cells else np.zeros((0, len(self.base)))
        if contributions is None:
            if len(options) == len(texts.values):
                raise ModelError(f"the model gives no finite result for '{column.name}'")
            raise CaseError(
                f"the column '{column.name}' has the value '{show(options[len(texts.values)])}',"
                " which the model's encoder refuses"
            )
        blanks = [cell for cell in categories if is_blank(cell)]
        default = None
        for cell in blanks or ([] if column.known.all() else [math.nan, None, ""]):
            if (blank := self._accepted(slot, [cell])) is not None:
                same = np.flatnonzero(np.all(np.abs(contributions - blank) < 1e-12, axis=1))
                if not len(same):
                    options = [show(o) if isinstance(o, bool) else o for o in options]
                    options.append(namer(map(show, options))("empty"))
                    contributions = np.vstack([contributions, blank])
                default = options[same[0] if len(same) else -1]
                break
        unknown = (0, len(options) - 1) if default is None else (options.index(default),) * 2
        places = np.array([*((code, code) for code in codes), unknown])[column.data]
        return Feature(column.name, tuple(options), False, contributions, default, places)

    def number(self, slot: int, cuts: int, span: tuple[float, float] | None) -> Feature:
        column = self._columns[slot]
        if not column.known.any():
            raise CaseError(f"the column '{column.name}' is empty")
        reach = float(np.nanmax(np.abs(column.data))) or 1.0
        slope = self._contributions(slot, [reach])[0] / reach
        numbers, default = column.data, None
        reached = numbers
        if (blank := self._accepted(slot, [math.nan])) is not None:
            # The range must hold the model's filling for an empty cell, even if none occurs.
            filling = float(f"{blank[0] @ slope / (slope @ slope or 1):.9g}")
            default = None if column.known.all() else filling
            numbers, reached = np.where(column.known, numbers, filling), np.append(numbers, filling)
        low, high = span or _padded_range(reached)
        if not -math.inf < low <= np.nanmin(reached) <= np.nanmax(reached) <= high < math.inf:
            raise CaseError(f"the range of '{column.name}' must be finite, and hold all its cells")
        points = np.unique([low, *quantile_cuts(numbers, cuts), *_ends(numbers), high])
        points = points[(low <= points) & (points <= high)]
        places = np.column_stack(
            [np.searchsorted(points, numbers, "right") - 1, np.searchsorted(points, numbers)]
        )
        places[np.isnan(numbers)] = (0, len(points) - 1)
        options = tuple(points.tolist())
        return Feature(column.name, options, True, np.outer(points, slope), default, places)


def _ends(numbers: Column, room: float = 0.01) -> tuple[float, float]:
    """Round ends for a range, each between `room` and twice `room` outside the numbers."""
    least, most = float(np.nanmin(numbers)), float(np.nanmax(numbers))
    step = room * ((most - least) or abs(most) or 1)
    return readable(least - 2 * step, least - step), readable(most + step, most + 2 * step)


def _padded_range(numbers: Column) -> tuple[float, float]:
    """A range with room around the numbers. It starts no lower than 0 if none is negative."""
    low, high = _ends(numbers, _ROOM)
    return (max(low, 0.0) if np.nanmin(numbers) >= 0 else low), high


def insight(perceptron: Perceptron, target: Attribute | None) -> float:
    """The log-loss that the network saves on the target, against knowing only its frequencies."""
    if target is None:
        return 0.0
    rows = slice(None, None, 1 + len(target.data) // 5000)
    parts = (each.contributions[each.places[rows]].mean(axis=1) for each in perceptron.features)
    odds = scores(perceptron.layers, sum(parts, perceptron.bias))
    beliefs = odds - np.logaddexp.reduce(odds, axis=1, keepdims=True)
    actual = target.as_category()
    names = np.array([*(fold(show(value)) for value in actual.values or ()), ""])
    right = names[actual.data[rows], None] == [fold(show(value)) for value in perceptron.classes]
    # One row that the network is sure and wrong about must not outweigh the rest.
    saved = np.maximum(beliefs, -3) - np.log(np.maximum(right.mean(axis=0), 1e-9))
    return float(np.sum(saved * right) / len(right))
