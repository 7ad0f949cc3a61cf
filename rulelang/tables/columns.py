"""Reads a column of any library into the floats that the units work on, checking every cell."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.base.decimals import LARGEST_WHOLE
from rulelang.errors import CaseError
from rulelang.values import Domain, quoted
from rulelang.values.date import ORDERS, Date, order_of
from rulelang.values.spelling import DecimalMark, Percent, currency_of

_BAD = np.inf
_FEW_VALUES = 16
_PROBED_CELLS = 256
_BLOCK = 16_384
_DAYS_AND_TIMES = {f"M8[{unit}]" for unit in ("D", "h", "m", "s", "ms", "us", "ns")}
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


class Encoded(NamedTuple):
    numbers: Column
    """NaN for a missing cell, and for a bad one."""
    faults: Mapping[int, str] = {}
    """What is wrong with each bad cell, by row."""
    doubtful: Mapping[str, int] = {}
    """How many cells have each word that was taken as missing, but could be a value."""


def require_sound(encoded: Encoded, header: str) -> Column:
    for row, fault in encoded.faults.items():
        raise CaseError(f"row {row + 1}, column '{header}': {fault}")
    return encoded.numbers


class _Positions(dict[Any, int]):
    """Numbers each distinct cell as it is met."""

    def __init__(self) -> None:
        self.distinct: list[Any] = []

    def __missing__(self, cell: Any) -> int:
        # No NaN equals another, so each would be a new cell.
        if isinstance(cell, float) and cell != cell:
            return self[None]
        self[cell] = len(self.distinct)
        self.distinct.append(cell)
        return self[cell]


class Encoder:
    """Each distinct cell is read once, by its domain. `codes` grows by the new values met."""

    def __init__(
        self, domain: Domain, codes: dict[str, float], mark: DecimalMark | None, currency: str = ""
    ) -> None:
        self._domain = domain
        self._codes = codes
        self._given_mark = self._mark = None if mark in ORDERS and domain.is_measure else mark
        self._currency = currency
        self._reasons: dict[str, str] = {}
        self._doubtful: Counter[str] = Counter()

    def encode(self, column: Any, most_faults: int | None) -> Encoded:
        arrow, self._mark = sys.modules.get("pyarrow"), self._given_mark
        if arrow and isinstance(column, (arrow.Array, arrow.ChunkedArray)):
            numbers = self._from_arrow(column)
        elif (
            isinstance(column, np.ndarray)
            and column.dtype.kind in "fiub"
            and (type(column) is np.ndarray or not np.ma.isMaskedArray(column))
        ):
            numbers = self._from_numbers(column)
        elif isinstance(column, list):
            numbers = self._from_objects(column)
        elif isinstance(self._domain, Date) and column.dtype.str[1:] in _DAYS_AND_TIMES:
            days = np.ma.filled(column, np.datetime64("NaT", "D")).astype("M8[D]")
            numbers = np.where(np.isnat(days), np.nan, days.astype(np.int64))
        else:
            if column.dtype.kind in "mM":  # As a list, they could be bare counts of nanoseconds.
                column = np.ma.masked_array(column.astype(str), np.isnat(column))
            numbers = self._from_objects(column.tolist())
        is_whole, numbers = numbers.dtype.kind in "iu", numbers.astype(np.float64, copy=False)
        low, high = self._domain.limits
        if self._domain.is_measure and not is_whole and (places := self._domain.places) is not None:
            with np.errstate(all="ignore"):
                doubtful = np.flatnonzero(np.round(numbers, places) != numbers)
            doubtful = doubtful[~np.isnan(numbers[doubtful])]
            if len(doubtful):
                numbers = numbers.copy()
                numbers[doubtful] = [self._read(_cell(column, row)) for row in doubtful.tolist()]
        # Only a number this large can have lost digits on its way to a float.
        sure_low, sure_high = max(low, 1 - LARGEST_WHOLE), min(high, LARGEST_WHOLE - 1)
        if not len(numbers) or (numbers.min() >= sure_low and numbers.max() <= sure_high):
            return Encoded(numbers)
        large = np.flatnonzero((np.abs(numbers) >= LARGEST_WHOLE) & np.isfinite(numbers))
        if len(large) and getattr(getattr(column, "dtype", None), "kind", "") != "f":
            numbers = numbers.copy()
            numbers[large] = [self._read(_cell(column, row)) for row in large.tolist()]
        bad = (numbers < low) | (numbers > high)
        if not bad.any():
            return Encoded(numbers, {}, self._doubtful)
        faults = {
            row: self._fault(_cell(column, row))
            for row in np.flatnonzero(bad)[:most_faults].tolist()
        }
        return Encoded(np.where(bad, np.nan, numbers), faults, self._doubtful)

    def _read(self, cell: Any) -> float:
        try:
            value = self._domain.read(cell, self._mark)
            if type(value) is float and isinstance(cell, str):
                self._keep_to_one_currency(cell)
        except ValueError as reason:
            self._reasons[repr(cell)] = str(reason)
            return _BAD
        return np.nan if value is None else self._domain.encode(value, self._code_of)

    def _code_of(self, text: str) -> float:
        return self._codes.setdefault(text, float(len(self._codes)))

    def _keep_to_one_currency(self, cell: str) -> None:
        if currency := currency_of(cell):
            self._currency = self._currency or currency
            if currency.lower() != self._currency.lower():
                raise ValueError(f"is in {currency}, but its column is in {self._currency}")

    def _fault(self, cell: Any) -> str:
        if repr(cell) not in self._reasons:
            self._read(cell)
        return f"{quoted(cell)} {self._reasons.get(repr(cell), f'is outside {self._domain}')}"

    def _from_distinct(self, distinct: Sequence[Any], positions: Column) -> Column:
        if isinstance(self._domain, Date) and self._mark not in ORDERS:
            self._mark = order_of(each for each in distinct if isinstance(each, str))
        named = self._domain.by_text if self._domain.is_coded else {}
        read = [
            self._codes[x] if type(x) is str and x in named and x in self._codes else self._read(x)
            for x in distinct
        ]
        numbers = np.array([*read, np.nan])
        if self._domain.open:
            for position in np.flatnonzero(np.isnan(numbers[:-1])).tolist():
                if isinstance(cell := distinct[position], str) and self._domain.could_hold(cell):
                    self._doubtful[cell.strip()] += int(np.count_nonzero(positions == position))
        return numbers.take(positions)

    def _from_objects(self, cells: list[Any]) -> Column:
        if self._domain.is_measure or isinstance(self._domain, Date):
            types = set(map(type, cells))
            if self._domain.is_measure and types <= {float, int, type(None), np.float64}:
                with suppress(OverflowError):
                    return np.array(cells, np.float64)
            if types - {type(None)} in ({str}, {date}) and len(cells) > _PROBED_CELLS:
                with suppress(UnicodeError):
                    return self._from_arrow(_as_arrow(cells))
            if str in types and self._domain.is_measure:
                self._find_mark(cells)
        positions = _Positions()
        try:
            try:  # Filling bytes is twice as fast, while there are at most 256 distinct cells.
                found = np.frombuffer(bytearray(map(positions.__getitem__, cells)), np.uint8)
            except ValueError:
                found = np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))
        except TypeError:
            return np.fromiter(map(self._read, cells), np.float64, len(cells))
        if (self._domain.numeric or self._domain.is_coded) and not all(
            map(_is_text, positions.distinct)
        ):
            # As keys, bools pass for 0 and 1, and a percentage for its fraction.
            types = set(map(type, cells))
            if types & {bool, np.bool_, Percent} and len(types - {str, type(None)}) > 1:
                return np.fromiter(map(self._read, cells), np.float64, len(cells))
        return self._from_distinct(positions.distinct, found)

    def _from_numbers(self, column: Column) -> Column:
        if column.dtype.kind == "b":
            return self._from_distinct([False, True], column.astype(np.intp))
        if column.dtype.kind == "f" and column.dtype.itemsize < 8:
            column = _as_written(column)
        if self._domain.is_measure:
            return column
        listed = [float(each) for each in self._domain.values if not isinstance(each, str)]
        is_few = not self._domain.is_coded and len(listed) <= _FEW_VALUES
        if is_few and (np.isin(column, listed) | (column != column)).all():
            return column
        distinct, positions = np.unique(column, return_inverse=True)
        return self._from_distinct(distinct.tolist(), positions)

    def _from_arrow(self, column: Any) -> Column:
        import pyarrow as pa

        kind = column.type
        # Whole numbers with gaps become floats in NumPy, which a long identifier would not survive.
        is_exact = not self._domain.is_coded or not column.null_count
        if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and is_exact):
            return self._from_numbers(column.to_numpy(zero_copy_only=False))
        if pa.types.is_nested(kind) or pa.types.is_null(kind):
            return self._from_objects(column.to_pylist())
        if pa.types.is_decimal(kind) or pa.types.is_string_view(kind):
            column = column.cast(pa.large_string())
            if pa.types.is_decimal(kind):
                return Encoder(self._domain, self._codes, ".")._from_arrow(column)
        if isinstance(self._domain, Date):
            from rulelang.tables.days import usual_days

            numbers, odd = usual_days(column)
            if odd.any():
                numbers[odd] = self._from_arrow_distinct(column.filter(odd))
            return numbers
        if self._domain.is_measure:
            if column.type in (pa.string(), pa.large_string()):
                return self._from_number_texts(column)
            self._find_mark(column)
        return self._from_arrow_distinct(column)

    def _from_arrow_distinct(self, column: Any) -> Column:
        import pyarrow.compute as pc

        from rulelang.tables.texts import cells_of

        is_coded = hasattr(column.type, "index_type")
        coded = column if is_coded else pc.dictionary_encode(column, null_encoding="encode")
        coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
        positions = coded.indices
        if positions.null_count:
            positions = positions.cast("int64").fill_null(len(coded.dictionary))
        return self._from_distinct(cells_of(coded.dictionary), positions.to_numpy())

    def _find_mark(self, column: Any) -> None:
        from rulelang.tables.marks import own_mark

        self._mark = self._mark or own_mark(column)

    def _from_number_texts(self, column: Any) -> Column:
        import pyarrow.compute as pc

        from rulelang.tables.numerals import dressed_numbers, plain_numbers

        if hasattr(column, "chunks"):
            column = column.cast("large_string").combine_chunks()
        if (numbers := plain_numbers(column, self._mark)) is not None:
            return numbers  # type: ignore[no-any-return]
        self._find_mark(column)
        probed = set(column[:_PROBED_CELLS].to_pylist())
        if len(probed) <= _FEW_VALUES and len(pc.unique(column)) <= _PROBED_CELLS:
            return self._from_arrow_distinct(column)
        for cell in column.drop_null()[:_FEW_VALUES].to_pylist():
            self._read(cell)
        numbers, odd = dressed_numbers(column, self._mark, self._currency)
        numbers[odd] = self._from_arrow_distinct(column.filter(odd))
        return numbers  # type: ignore[no-any-return]


def _cell(column: Any, row: int) -> Any:
    if not hasattr(column, "null_count"):
        return column[row]
    from rulelang.tables.texts import cells_of

    return cells_of(column[row : row + 1])[0]


def _is_text(cell: object) -> bool:
    return cell is None or isinstance(cell, str)


def _as_arrow(cells: list[Any]) -> Any:
    import pyarrow as pa

    return pa.array(cells)


def _as_written(column: Column) -> Column:
    """Short floats as the decimals that they stand for, so that 0.4 still meets `<= 0.4`."""
    if len(column) > _BLOCK:
        return np.concatenate(
            [_as_written(column[i : i + _BLOCK]) for i in range(0, len(column), _BLOCK)]
        )
    wide = column.astype(np.float64)
    done = np.isnan(wide)
    with np.errstate(all="ignore"):
        places = np.finfo(column.dtype).precision - np.floor(np.log10(np.abs(wide)))
        for extra in range(3):
            scale = _POWERS_OF_TEN.take(places.astype(np.intp) + extra, mode="clip")
            rounded = np.round(wide * scale) / scale
            fits = rounded.astype(column.dtype) == column
            wide, done = np.where(fits & ~done, rounded, wide), done | fits
            if done.all():
                break
    return wide
