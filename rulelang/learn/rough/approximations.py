"""Pawlak's approximations, with a threshold on the degree of membership.

Every function here takes these arguments:

    table: A path, a dict of columns or a data frame.
    target: The column of classes. A row with no class is in no set.
    columns: The columns by which rows are compared; by default all but the target.
    precision: The share of an elementary set's rows that must agree.
    cuts: How numbers are cut into intervals, as in `learn.rough`.

Rows are numbered from 0.

>>> lower_approximation({"fever": ["yes", "no", "no"], "flu": ["yes", "yes", "no"]}, "flu", "yes")
[0]
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, listing
from rulelang.learn.encoding import encode, names_of
from rulelang.learn.rough.partitions import BOUNDARY, majorities, reaches, starts_of
from rulelang.learn.rough.table import DecisionTable, check_options
from rulelang.tables.headers import locate
from rulelang.values import Value


class _Space:
    """The elementary sets of some columns, cut as they are in the whole table."""

    def __init__(
        self, table: Any, target: str, columns: Collection[str] | None, precision: float, cuts: str
    ) -> None:
        check_options(target, precision, cuts)
        dataset = encode(table, [target], constants=True)
        decisions = DecisionTable.of(dataset.attributes, dataset.targets[0], cuts)
        names = [each.name for each in dataset.attributes]
        chosen = range(len(names)) if columns is None else _chosen(names_of(columns), names)
        self.target, self.blocks = decisions.target, decisions.blocks(chosen)
        self.precision, self.rows = precision, np.flatnonzero(dataset.kept)

    def of_class(self, value: Value) -> Column:
        return self.target.data == self.target.code_of(value)

    def with_share(self, members: Column) -> Column:
        """For each row, whether `members` make up enough of its elementary set."""
        inside = np.bincount(self.blocks, members)
        return reaches(inside, np.bincount(self.blocks), self.precision)[self.blocks]

    def positive(self) -> Column:
        return majorities(self.blocks, self.target.data, self.precision) != BOUNDARY

    def numbers(self, members: Column) -> list[int]:
        return self.rows[members].tolist()  # type: ignore[no-any-return]


def _chosen(columns: Collection[str], names: list[str]) -> list[int]:
    positions = locate(dict.fromkeys(columns), names)
    for name in columns:
        if name not in positions:
            raise CaseError(
                f"rows cannot be compared by '{name}'; the columns for that are {listing(names)}"
            )
    return list(positions.values())


def elementary_sets(
    table: Any, target: str, *, columns: Collection[str] | None = None, cuts: str = "fine"
) -> list[list[int]]:
    """The groups of rows that the columns cannot tell apart, in the order of their first rows."""
    space = _Space(table, target, columns, 1.0, cuts)
    order = np.argsort(space.blocks, kind="stable")
    return sorted(map(space.numbers, np.split(order, starts_of(space.blocks[order])[1:])))


def lower_approximation(
    table: Any,
    target: str,
    value: Value,
    *,
    columns: Collection[str] | None = None,
    precision: float = 1.0,
    cuts: str = "fine",
) -> list[int]:
    """The rows whose elementary set has the class `value` in a share of at least `precision`."""
    space = _Space(table, target, columns, precision, cuts)
    return space.numbers(space.with_share(space.of_class(value)))


def upper_approximation(
    table: Any,
    target: str,
    value: Value,
    *,
    columns: Collection[str] | None = None,
    precision: float = 1.0,
    cuts: str = "fine",
) -> list[int]:
    """The rows whose elementary set has the class `value` in a share above `1 - precision`."""
    space = _Space(table, target, columns, precision, cuts)
    return space.numbers(~space.with_share(~space.of_class(value)))


def positive_region(
    table: Any,
    target: str,
    *,
    columns: Collection[str] | None = None,
    precision: float = 1.0,
    cuts: str = "fine",
) -> list[int]:
    """The rows in the lower approximation of any class."""
    space = _Space(table, target, columns, precision, cuts)
    return space.numbers(space.positive())


def dependency_degree(
    table: Any,
    target: str,
    *,
    columns: Collection[str] | None = None,
    precision: float = 1.0,
    cuts: str = "fine",
) -> float:
    """The share of the rows that is in the positive region."""
    return float(_Space(table, target, columns, precision, cuts).positive().mean())
