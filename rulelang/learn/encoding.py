"""The one encoding of tables for all learners: categories by name, numbers as numbers."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, counted, listing, suggestion
from rulelang.learn.progress import Remark, silent
from rulelang.scoring import columns_of, require_sound
from rulelang.tables.columns import Encoded, Encoder
from rulelang.tables.headers import locate
from rulelang.tables.memory import Columns
from rulelang.values import Category, Range, Value, show
from rulelang.values.spelling import MISSING_MEASURE, TRUTHS, fold, loose

MISSING_CODE = -1
MOST_CLASSES = 200
_MOST_NUMERIC_CLASSES = 50
_FEW_VALUES = 20
_FEW_WORDS = 3
_FEWEST_FOR_IDENTIFIER = 10
_COMMON_SHARE = 0.05
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|key|index|no|nr|row)$|^id[ _]|^$|^unnamed|^__index)|[a-z]I[dD]$"
)
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])(\d\d?|[A-Za-z]{3})\3\d{2,4})([ T].*)?")
_ANY_TEXT = Category((), open=True)


@dataclass(frozen=True)
class Attribute:
    """A column. A category's `data` index its `values`. An empty cell is -1, or a number's NaN."""

    name: str
    data: Column
    values: tuple[Value, ...] | None = None
    default: Value | None = None
    """What the empty cells were filled with."""

    @property
    def numeric(self) -> bool:
        return self.values is None

    @property
    def known(self) -> Column:
        return ~np.isnan(self.data) if self.numeric else self.data != MISSING_CODE

    def take(self, rows: Column | slice) -> "Attribute":
        return Attribute(self.name, self.data[rows], self.values, self.default)

    def counts(self) -> Column:
        """The rows that have each of a category's values."""
        return np.bincount(self.data + 1, minlength=len(self.values or ()) + 1)[1:]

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
        return Attribute(self.name, data, tuple(values), self.default)

    def filled(self) -> "Attribute":
        """With the median or the commonest value as its default."""
        if self.values is None:
            known = np.sort(self.data[self.known])
            default: Value = float(typical := known[len(known) // 2])
        else:
            default = self.values[typical := self.counts().argmax()]
        return replace(self, data=np.where(self.known, self.data, typical), default=default)

    def with_empty_value(self) -> "Attribute":
        """A category of words that has empty cells gets one more value for them, as its default."""
        if not self.values or not isinstance(self.values[0], str) or self.known.all():
            return self
        empty = namer(map(str, self.values))("(empty)")
        data = np.where(self.known, self.data, len(self.values))
        return Attribute(self.name, data, (*self.values, empty), empty)


@dataclass(frozen=True)
class Dataset:
    """Every target is a category with at least two values, and no row lacks them all."""

    attributes: tuple[Attribute, ...]
    targets: tuple[Attribute, ...]
    kept: Column
    """Whether each row of the table is here."""

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(self.kept))


def namer(taken: Iterable[str]) -> Callable[[str], str]:
    """Gives each name as it is, or with a number if it could pass for an earlier one."""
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
) -> Dataset:
    """Read a path or a table, without the columns that could say nothing about a new row.

    With `constants`, those that never vary stay.
    """
    ignore = names_of(ignore)
    columns = columns_of(table, [*targets, *ignore])
    named = find_columns([*targets, *ignore], columns.headers)
    if columns.rows < 2:
        raise CaseError(f"the table has {counted(columns.rows, 'row')}; learning needs at least 2")
    goals = [read_attribute(columns, at) for at in dict.fromkeys(named[name] for name in targets)]
    kept = np.any([goal.known for goal in goals], axis=0) if goals else np.ones(columns.rows, bool)
    rows = slice(None) if kept.all() else kept
    goals = [_as_target(goal.take(rows)) for goal in goals]
    if not kept.all():
        remark(f"left out {counted(int(np.sum(~kept)), 'row')} with no value for the target")
    others = sorted(set(range(len(columns.headers))) - set(named.values()))
    attributes = []
    for position in others:
        attribute = read_attribute(columns, position).take(rows)
        if reason := _uselessness(attribute, constants, alone=len(others) == 1):
            remark(f"left out the column '{attribute.name}': {reason}")
        else:
            attributes.append(attribute)
    names = [each.name for each in (*attributes, *goals)]
    locate(names, names)  # Raises if the learned rules could not tell two columns apart.
    return Dataset(tuple(attributes), tuple(goals), kept)


def names_of(columns: str | Iterable[str]) -> list[str]:
    """Where several columns may be named, one may stand by itself."""
    return [columns] if isinstance(columns, str) else list(columns)


def find_columns(names: Iterable[str], headers: Sequence[str]) -> dict[str, int]:
    """The position of each name, all of which must be there."""
    positions = locate(wanted := dict.fromkeys(names), headers)
    for name in wanted:
        if name not in positions:
            hint = suggestion(str(name), headers, f"its columns are {listing(headers)}")
            raise CaseError(f"the table has no column '{name}'; {hint}")
    return positions


def read_attribute(columns: Columns, position: int) -> Attribute:
    """A column is numeric when all its cells are numbers; spellings of one word are one value."""
    name, cells = columns.headers[position].strip(), columns.columns[position]

    def as_numbers() -> Encoded:
        return Encoder(Range(), {}, columns.marks.get(position)).encode(cells, 1)

    # The first cell mostly shows that a column is text, which saves reading it twice.
    numbers = None if _is_word(cells[0]) else as_numbers()
    if numbers and not numbers.faults:
        return Attribute(name, numbers.numbers.astype(np.float64))
    codes: dict[str, float] = {}
    data = require_sound(Encoder(_ANY_TEXT, codes, None).encode(cells, 1), name)
    if len(codes) > _FEW_VALUES and not all(map(_is_word, codes)):
        numbers = numbers or as_numbers()
    if numbers and _are_meant_as_numbers(numbers, data, len(codes)):
        return Attribute(name, require_sound(numbers, name))
    folded = list(map(fold, codes))
    spelling = dict(sorted(zip(folded, codes, strict=True), reverse=True))
    meaning = TRUTHS if _are_truths(spelling.keys()) else spelling
    values = tuple(sorted({meaning[word] for word in folded}))
    index = {value: code for code, value in enumerate(values)}
    recoding = np.array([*(index[meaning[word]] for word in folded), MISSING_CODE])
    return Attribute(name, recoding.take(np.fmin(data, len(codes)).astype(np.intp)), values)


def _is_word(cell: Any) -> bool:
    cell = cell.as_py() if hasattr(cell, "as_py") else cell
    return isinstance(cell, str) and cell[:1].isalpha() and fold(cell) not in MISSING_MEASURE


def _are_meant_as_numbers(numbers: Encoded, codes: Column, distinct: int) -> bool:
    """Whether cells that are not numbers are slips, in a column that is useless as categories."""
    fault = "".join(numbers.faults.values())
    if re.search(r" could mean [-+\d]|finite[^'\"]*$", fault):
        return distinct > _FEW_VALUES or "%" not in fault
    if distinct <= _FEW_VALUES:
        return False
    known = ~np.isnan(codes)
    words = codes[known & np.isnan(numbers.numbers)]
    return bool(len(words) < 0.1 * known.sum() or len(np.unique(words)) <= _FEW_WORDS)


def _are_truths(words: Collection[str]) -> bool:
    """True and false, or yes and no in several spellings. Letters alone may be other codes."""
    if len(words) <= 2:
        return all(word in ("true", "false") for word in words)
    return all(word in TRUTHS for word in words) and any(len(word) > 1 for word in words)


def _as_target(goal: Attribute) -> Attribute:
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
            " group them into classes, or fit fuzzy rules to them with tune"
        )
    if len(values) > MOST_CLASSES:
        raise CaseError(
            f"the target '{goal.name}' has {len(values):,} values;"
            f" group them into at most {MOST_CLASSES} classes"
        )
    return classes


def _uselessness(attribute: Attribute, constants: bool, alone: bool) -> str | None:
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
    if rows < _FEWEST_FOR_IDENTIFIER:
        return None
    if attribute.values is None:
        return "it only identifies rows" if _is_key(attribute.name, known, alone) else None
    distinct = np.count_nonzero(counts)
    if distinct > _FEW_VALUES and all(_DATE.fullmatch(str(each)) for each in attribute.values):
        return "rules have no dates; make a number of it, such as an age in days"
    if distinct > 0.9 * rows:
        return "it only identifies rows"
    # The share of rows with a value of their own is about that of new rows with an unseen one.
    if np.sum(counts == 1) > rows / 2 and counts.max() < _COMMON_SHARE * rows:
        return "most of its values occur only once"
    return None


def _is_key(name: str, numbers: Column, alone: bool) -> bool:
    """Whole numbers that never repeat may be measurements, unless they count or are so named."""
    if len(np.unique(head := numbers[:200])) < len(head) or np.any(head % 1):
        return False
    steps = np.diff(np.sort(numbers))
    if steps.min() < 1 or np.any(numbers % 1):
        return False
    counts = np.mean(steps == 1) > 0.5 and (len(numbers) > 50 or np.all(np.diff(numbers) > 0))
    return bool(_IDENTIFIER_NAME.search(name) or (counts and not alone))
