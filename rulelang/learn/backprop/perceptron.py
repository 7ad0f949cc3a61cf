"""Someone else's multilayer perceptron, restated over the columns of a table.

Whatever encodes and scales the columns works on each one alone, so the first layer's sums are a
constant plus a contribution from each column. Those are measured by running the encoding on probes:
rows that differ from a base row in one cell. A number's contribution is linear in it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import RulelangError
from rulelang.values import Value

Activation: TypeAlias = Literal["identity", "relu", "tanh", "sigmoid"]


class ModelError(RulelangError):
    """A model is not of a kind that can be read, or does not fit the table."""


class Layer(NamedTuple):
    """`activation(previous sums) @ weights + bias`."""

    activation: Activation
    weights: Column
    bias: Column


class Slot(NamedTuple):
    """A column that a model reads; by position if it has no `name`."""

    name: str | None
    categories: Sequence[Any] | None = None
    """The values that its encoder knows, as the model spells them; None for a number."""
    read: bool = True
    """False for a column that must be there, but is dropped."""


@dataclass(frozen=True)
class Model:
    slots: Sequence[Slot]
    first_sums: Callable[[Sequence[Sequence[Any]]], Column]
    """From a list of cells for each slot. NaN, or a ValueError, where the model refuses a cell."""
    layers: Sequence[Layer]
    """The last gives a score for each class, or just one that is positive for the second."""
    labels: Sequence[Any] | None


@dataclass(frozen=True)
class Feature:
    """A column's options: a category's values, or rising points that span a number's range."""

    name: str
    options: tuple[Value, ...]
    numeric: bool
    contributions: Column
    """Options by first-layer units."""
    default: Value | None
    """What an empty cell means to the model, if anything."""
    places: Column
    """For each row, the first and the last option that it may be: a number lies between two."""


@dataclass(frozen=True)
class Perceptron:
    features: Sequence[Feature]
    bias: Column
    layers: Sequence[Layer]
    target: str
    classes: tuple[Value, ...]


def activate(activation: Activation, sums: Column) -> Column:
    if activation == "sigmoid":
        return (1 + np.tanh(sums / 2)) / 2  # type: ignore[no-any-return]
    if activation == "identity":
        return sums
    return np.maximum(sums, 0) if activation == "relu" else np.tanh(sums)


def scores(layers: Sequence[Layer], sums: Column) -> Column:
    for activation, weights, bias in layers:
        sums = activate(activation, sums) @ weights + bias
    return sums


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float | np.floating) and math.isnan(cell))
