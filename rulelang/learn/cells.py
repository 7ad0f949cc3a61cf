"""Decides whether each column of a table holds numbers, dates or categories, and reads its cells.

A word such as `NA` or `-` is a gap in a column of numbers. In a column of text it is a value, as a
dipstick's `-` is, unless one of the table's columns of numbers uses the same word for a gap.

>>> table = Columns(["dip", "age"], [["-", "+", "NA"], ["31", "NA", "58"]], rows=3)
>>> dip, age = read_columns(table, [0, 1], verbatim=True)
>>> dip.values, dip.data.tolist()
(('+', '-'), [1, 0, -1])
"""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.tables.columns import Encoded, Encoder, require_sound
from rulelang.tables.memory import Columns
from rulelang.values import Category, Date, Range, Value
from rulelang.values.date import ORDERS
from rulelang.values.spelling import (
    DOUBTFUL,
    MISSING,
    MISSING_MEASURE,
    TOO_LONG,
    TRUTHS,
    DecimalMark,
    fold,
)

MISSING_CODE = -1
_FEW_VALUES = 20
_FEW_WORDS = 3
_PROBED_VALUES = 50


class Cells(NamedTuple):
    """Numbers, with NaN for a gap; or positions in `values`, with MISSING_CODE for a gap."""

    data: Column
    values: tuple[Value, ...] | None = None
    gap_word: str | None = None
    """A word in a column of text that was read as a gap, though it could have been a value."""


class _AnyText(Category):
    """Reads only an empty cell as missing."""

    def read(self, cell: object, mark: DecimalMark | None = None) -> str | float | None:
        if isinstance(cell, str) and fold(cell) in MISSING:
            return cell.strip() if fold(cell) else None
        return super().read(cell, mark)


def read_columns(columns: Columns, positions: Sequence[int], verbatim: bool) -> list[Cells]:
    """Read the columns at these positions.

    Without `verbatim`, 00501 is the number 501, and `NA` and its like are always gaps.
    """
    numbers = {position: _as_numbers(columns, position, verbatim) for position in positions}
    gaps = set() if verbatim else set(MISSING)
    for position, data in numbers.items():
        if data is not None:
            gaps.update(map(fold, _distinct_texts(columns.columns[position], np.isnan(data))))
    return [
        _as_category(columns, position, gaps) if data is None else Cells(data)
        for position, data in numbers.items()
    ]


def read_dates(columns: Columns, position: int, values: Sequence[Value]) -> Column | None:
    """The day numbers of a column that was read as these values; None if they are not dates.

    As with numbers, a bad cell among many dates is an error, and among few makes a category.
    """
    spread = values[:: 1 + len(values) // _PROBED_VALUES]
    probed = [each for each in spread if fold(str(each)) not in MISSING_MEASURE]
    if 2 * sum(map(_is_date, probed)) < max(len(probed), 1):
        return None
    days = Encoder(Date(), {}, columns.marks.get(position)).encode(columns.columns[position], 1)
    if days.faults and len(values) <= _FEW_VALUES:
        return None
    return require_sound(days, columns.headers[position].strip())


def _is_date(value: Value) -> bool:
    for order in ORDERS:
        with suppress(ValueError):
            return Date().read(value, order) is not None
    return False


def _distinct_texts(cells: Any, rows: Column) -> set[str]:
    """The different cells of text in these rows."""
    if isinstance(cells, list):
        taken: Iterable[Any] = compress(cells, rows.tolist())
    elif isinstance(cells, np.ndarray):
        taken = [] if cells.dtype.kind in "fiub" else cells[rows].tolist()
    else:
        taken = cells.take(np.flatnonzero(rows)).unique().to_pylist() if rows.any() else []
    return {cell for cell in taken if isinstance(cell, str)}


def _as_numbers(columns: Columns, position: int, verbatim: bool) -> Column | None:
    """None for a column of text or of codes."""
    cells = columns.columns[position]
    first = cells[0].as_py() if hasattr(cells[0], "as_py") else cells[0]
    if _is_word(first):
        # Few distinct values that start with a word are text, so they need no reading as numbers.
        words = _as_texts(columns, position)[0]
        if len(words) <= _FEW_VALUES or all(map(_is_word, words)):
            return None
    numbers = Encoder(Range(), {}, columns.marks.get(position)).encode(cells, 1)
    if numbers.faults:
        if any(TOO_LONG in fault for fault in numbers.faults.values()):
            return None
        if not _are_meant_as_numbers(numbers, _as_category(columns, position, MISSING)):
            return None
        require_sound(numbers, columns.headers[position].strip())
    data = numbers.numbers.astype(np.float64)
    if verbatim and (np.isnan(data).all() or _has_leading_zeros(cells, data)):
        return None
    return data


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and cell[:1].isalpha() and fold(cell) not in MISSING_MEASURE


def _has_leading_zeros(cells: Any, numbers: Column) -> bool:
    known = ~np.isnan(numbers)
    if np.any(numbers[known] % 1):
        return False
    texts = map(str.strip, _distinct_texts(cells, known))
    return any(len(text) > 1 and text[0] == "0" and text.isdecimal() for text in texts)


def _are_meant_as_numbers(numbers: Encoded, texts: Cells) -> bool:
    """Whether the cells that are not numbers are mistakes, rather than a category's values."""
    fault, distinct = "".join(numbers.faults.values()), len(texts.values or ())
    if re.search(r" could mean [-+\d]|finite[^'\"]*$", fault):
        return distinct > _FEW_VALUES or "%" not in fault
    if distinct <= _FEW_VALUES:
        return False
    known = texts.data != MISSING_CODE
    words = texts.data[known & np.isnan(numbers.numbers)]
    return bool(len(words) < 0.1 * known.sum() or len(np.unique(words)) <= _FEW_WORDS)


def _as_texts(columns: Columns, position: int) -> tuple[list[str], Column]:
    """The distinct texts, and each row's position among them. An empty cell comes after all."""
    codes: dict[str, float] = {}
    encoded = Encoder(_AnyText((), open=True), codes, None).encode(columns.columns[position], 1)
    data = require_sound(encoded, columns.headers[position].strip())
    return list(codes), np.fmin(data, len(codes)).astype(np.intp)


def _as_category(columns: Columns, position: int, gaps: Collection[str]) -> Cells:
    """Spellings of one word that differ in case or spacing become one value."""
    texts, rows = _as_texts(columns, position)
    folded = list(map(fold, texts))
    spellings = dict(sorted(zip(folded, texts, strict=True), reverse=True))
    meanings: dict[str, Value] = {w: text for w, text in spellings.items() if w not in gaps}
    if _are_truths(words := meanings.keys() - MISSING):
        # A bool has no room for a third value, so there `NA` is a gap.
        meanings = {word: TRUTHS[word] for word in words}
    values = tuple(sorted(set(meanings.values())))
    index = {value: code for code, value in enumerate(values)}
    codes = [index[meanings[word]] if word in meanings else MISSING_CODE for word in folded]
    gap_word = min(
        (spellings[w] for w in DOUBTFUL & spellings.keys() - meanings.keys()), default=None
    )
    return Cells(np.array([*codes, MISSING_CODE]).take(rows), values, gap_word)


def _are_truths(words: Collection[str]) -> bool:
    """True and false, or yes and no in several spellings. Letters alone may be other codes."""
    if len(words) <= 2:
        return bool(words) and all(word in ("true", "false") for word in words)
    return all(word in TRUTHS for word in words) and any(len(word) > 1 for word in words)
