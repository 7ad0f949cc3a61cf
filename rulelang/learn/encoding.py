"""Encodes a table for the learners: categories by name, numbers, and dates as day numbers."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, counted, listing
from rulelang.learn.cells import MISSING_CODE, read_columns, read_dates
from rulelang.learn.progress import Remark, silent
from rulelang.scoring import find_columns
from rulelang.tables.headers import locate
from rulelang.tables.memory import Columns, columns_of
from rulelang.values import Category, Value, show
from rulelang.values.date import day_of
from rulelang.values.spelling import loose

MOST_CLASSES = 200
_FEW_NUMERIC_CLASSES, _MOST_NUMERIC_CLASSES = 5, 50
_FOR_QUANTITIES = "to predict it as a quantity, use `rulelang learn fuzzy`"
_MOST_DATES = 20
_FEWEST_FOR_IDENTIFIER = 10
_COMMON_SHARE = 0.05
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|key|index|no|nr|row)$|^id[ _]|^$|^unnamed|^__index)|[a-z]I[dD]$"
)
_SHORT_DATE = re.compile(r"\d\d?([-/.])(\d\d?|[A-Za-z]{3})\1\d\d([ T].*)?")


@dataclass(frozen=True)
class Attribute:
    """A column. A category's `data` index its `values`. An empty cell is -1, or a number's NaN."""

    name: str
    data: Column
    values: tuple[Value, ...] | None = None
    default: Value | None = None
    """What the empty cells were filled with."""
    gap_word: str | None = None
    """A word such as NA that a category's empty cells held."""
    special: tuple[float, ...] = ()
    """The numbers that are codes, such as -9 for "no record", and not quantities."""
    direction: int = 0
    """1 if a rise may only make the target's second class likelier, and -1 if less likely."""
    is_date: bool = False
    """Whether the numbers are days since 1970."""

    @property
    def numeric(self) -> bool:
        return self.values is None

    @property
    def known(self) -> Column:
        return ~np.isnan(self.data) if self.numeric else self.data != MISSING_CODE

    @property
    def quantities(self) -> Column:
        """A numeric column's data, with NaN for its special codes."""
        if not self.special:
            return self.data
        return np.where(np.isin(self.data, self.special), np.nan, self.data)

    def show(self, value: object) -> str:
        """One of its values, or a threshold, as a person would type it."""
        return show(day_of(value) if self.is_date and isinstance(value, float) else value)

    def code_of(self, value: object) -> int:
        """The position of a class, in any spelling that a table could have for it."""
        values = self.values or ()
        classes = Category(tuple(show(each) if isinstance(each, bool) else each for each in values))
        with suppress(ValueError):
            return classes.values.index(classes.read(value))
        choices = listing(map(show, values))
        raise CaseError(f"'{show(value)}' is not a class of '{self.name}'; they are {choices}")

    def take(self, rows: Column | slice) -> "Attribute":
        return replace(self, data=self.data[rows])

    def counts(self, weights: Column | None = None) -> Column:
        """The number of rows, or their total weight, for each of a category's values."""
        return np.bincount(self.data + 1, weights, len(self.values or ()) + 1)[1:]

    def commonest(self, most: int) -> Column:
        """The codes of up to so many values that occur, the commonest first."""
        counts = self.counts()
        return np.argsort(-counts, kind="stable")[: min(most, int(np.count_nonzero(counts)))]

    def as_category(self) -> "Attribute":
        """Each distinct number as a value; a category keeps just the values that occur."""
        if self.values is not None and self.counts().all():
            return self
        known = self.known
        distinct, codes = np.unique(self.data[known], return_inverse=True)
        data = np.full(len(known), MISSING_CODE)
        data[known] = codes
        values = (
            distinct.tolist() if self.values is None else [self.values[code] for code in distinct]
        )
        return replace(self, data=data, values=tuple(values), special=())

    def filled(self) -> "Attribute":
        """With the median or the commonest value as its default."""
        if self.values is None:
            numbers = self.data if np.isnan(self.quantities).all() else self.quantities
            known = np.sort(numbers[~np.isnan(numbers)])
            default: Value = float(typical := known[len(known) // 2])
        else:
            default = self.values[typical := self.counts().argmax()]
        return replace(self, data=np.where(self.known, self.data, typical), default=default)

    def with_empty_value(self) -> "Attribute":
        """A category of words that has empty cells gets one more value for them, as its default."""
        if not self.values or not isinstance(self.values[0], str) or self.known.all():
            return self
        # An input with a default refuses an undeclared word such as NA, so that word is the name.
        empty = self.gap_word or namer(map(str, self.values))("(empty)")
        data = np.where(self.known, self.data, len(self.values))
        return replace(self, data=data, values=(*self.values, empty), default=empty)


@dataclass(frozen=True)
class Dataset:
    """No row lacks all the targets. Outside regression each has at least two classes."""

    attributes: tuple[Attribute, ...]
    targets: tuple[Attribute, ...]
    kept: Column
    """Whether each row of the table is here."""


def namer(taken: Iterable[str]) -> Callable[[str], str]:
    """A function that makes a name unique, by adding a number if it is taken or was given out."""
    used = set(map(loose, taken))

    def unused(wanted: str) -> str:
        name, number = wanted, 1
        while loose(name) in used:
            name = f"{wanted}_{(number := number + 1)}"
        used.add(loose(name))
        return name

    return unused


def encode(
    table: Any,
    targets: Sequence[str] = (),
    ignore: Collection[str] = (),
    remark: Remark = silent,
    *,
    constants: bool = False,
    regression: bool = False,
) -> Dataset:
    """Read a table, without the columns that could say nothing about a new row.

    Args:
        table: A path, a dict of columns or a data frame.
        targets: The columns of classes. A row with none of them is left out.
        ignore: Columns to leave out.
        remark: Is told of each thing that is left out.
        constants: Whether to keep the columns that never vary.
        regression: Whether the targets are numbers. A column that counts up by one is then kept,
            unless it has a key's name, because an experiment sweeps its input in that way.

    Returns:
        The other columns in the table's order, and the targets.
    """
    ignore = names_of(ignore)
    columns = columns_of(table, [*targets, *ignore])
    named = find_columns([*targets, *ignore], columns.headers)
    if columns.rows < 2:
        raise CaseError(f"the table has {counted(columns.rows, 'row')}; learning needs at least 2")
    wanted = list(dict.fromkeys(named[name] for name in targets))
    others = sorted(set(range(len(columns.headers))) - set(named.values()))
    read = read_attributes(columns, [*wanted, *others])
    goals = read[: len(wanted)]
    kept = np.any([goal.known for goal in goals], axis=0) if goals else np.ones(columns.rows, bool)
    if regression and not kept.any():
        raise CaseError(f"the target '{goals[0].name}' has no values")
    rows = slice(None) if kept.all() else kept
    goals = [g.take(rows) if regression else _as_target(g.take(rows), remark) for g in goals]
    if not kept.all():
        remark(f"left out {counted(int(np.sum(~kept)), 'row')} with no value for the target")
    attributes = []
    for position, column in zip(others, read[len(wanted) :], strict=True):
        days = read_dates(columns, position, column.values or ())
        attribute = column if days is None else Attribute(column.name, days, is_date=True)
        attribute = attribute.take(rows)
        alone = len(others) == 1
        if reason := _reason_to_leave_out(attribute, constants, alone or regression):
            remark(f"left out the column '{attribute.name}': {reason}")
            continue
        if regression and _reason_to_leave_out(attribute, constants, alone):
            remark(f"'{attribute.name}' counts up by one; ignore it if it only numbers the rows")
        attributes.append(attribute)
    names = [each.name for each in (*attributes, *goals)]
    locate(names, names)  # Raises if the learned rules could not tell two columns apart.
    return Dataset(tuple(attributes), tuple(goals), kept)


def names_of(columns: str | Iterable[str]) -> list[str]:
    """A list of column names, from either one name or several."""
    return [columns] if isinstance(columns, str) else list(columns)


def read_attributes(
    columns: Columns, positions: Sequence[int], verbatim: bool = True
) -> list[Attribute]:
    """The columns at these positions. `cells.read_columns` says how they are read."""
    read = zip(positions, read_columns(columns, positions, verbatim), strict=True)
    return [Attribute(columns.headers[at].strip(), **cells._asdict()) for at, cells in read]


def _as_target(goal: Attribute, remark: Remark) -> Attribute:
    classes = goal.as_category()
    values = classes.values or ()
    if len(values) < 2:
        found = f"only the value {show(values[0])}" if values else "no values"
        raise CaseError(
            f"the target '{goal.name}' has {found}; learning needs at least two classes"
        )
    if goal.numeric and len(values) > _MOST_NUMERIC_CLASSES:
        raise CaseError(
            f"the target '{goal.name}' has {len(values):,} different numbers;"
            f" group them into classes or, {_FOR_QUANTITIES}"
        )
    if goal.numeric and len(values) > (2 if np.any(goal.data % 1 > 0) else _FEW_NUMERIC_CLASSES):
        remark(f"each of the {len(values)} numbers in '{goal.name}' is a class; {_FOR_QUANTITIES}")
    if len(values) > MOST_CLASSES:
        raise CaseError(
            f"the target '{goal.name}' has {len(values):,} values;"
            f" group them into at most {MOST_CLASSES} classes"
        )
    return classes


def _reason_to_leave_out(attribute: Attribute, constants: bool, alone: bool) -> str | None:
    if attribute.numeric:
        known = attribute.data[attribute.known]
        rows, varies = len(known), len(known) and known.min() < known.max()
    else:
        counts = attribute.counts()
        rows, varies = counts.sum(), np.count_nonzero(counts) > 1
    if not rows:
        return "it is empty"
    if not varies and rows == len(attribute.data):
        return None if constants else "it never varies"
    if rows < _FEWEST_FOR_IDENTIFIER or attribute.is_date:
        return None
    if attribute.values is None:
        return "it only identifies rows" if _is_key(attribute.name, known, alone) else None
    distinct = np.count_nonzero(counts)
    if distinct > _MOST_DATES and all(_SHORT_DATE.fullmatch(str(v)) for v in attribute.values):
        return "its dates have no century; write each year with four digits"
    if distinct > 0.9 * rows:
        return "it only identifies rows"
    # If most rows have a unique value, then most new rows will have a value that no rule knows.
    if np.sum(counts == 1) > rows / 2 and counts.max() < _COMMON_SHARE * rows:
        return "most of its values occur only once"
    return None


def _is_key(name: str, numbers: Column, alone: bool) -> bool:
    """Whether unique whole numbers identify rows: they mostly run 1, 2, 3, or have a key's name."""
    if len(np.unique(head := numbers[:200])) < len(head) or np.any(head % 1):
        return False
    steps = np.diff(np.sort(numbers))
    if steps.min() < 1 or np.any(numbers % 1):
        return False
    counts = np.mean(steps == 1) > 0.5 and (len(numbers) > 50 or np.all(np.diff(numbers) > 0))
    return bool(_IDENTIFIER_NAME.search(name) or (counts and not alone))
