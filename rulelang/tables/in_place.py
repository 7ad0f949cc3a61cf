"""Finds whether machine code can read a column where it lies, and tells it how.

That way takes only what is plainly right: numbers within their limits, and the usual spellings of
listed values. It gives up at any other cell, and `columns.Encoder` then reads the whole column.
"""

import sys
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from rulelang.backends.columns import UNLISTED, Chunk, InPlace, chunk_of, text_table
from rulelang.base.arrays import Column
from rulelang.base.decimals import LARGEST_WHOLE
from rulelang.values import Domain

_FEWEST_ROWS_A_CHUNK = 1024
_SAMPLED_OBJECTS, _MOST_OBJECTS = 2048, 256
_LARGEST_INDEX = 1024
_ARROW_NUMBERS = {
    "bool",
    "double",
    *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)),
}
_ARROW_TEXTS = {
    "string": ("text32", 4),
    "large_string": ("text64", 8),
    "string_view": ("text view", 16),
}
_Reading = tuple[str, Column | None, float, float]
"""A chunk's form and table, and its column's limits."""


class Placer:
    """For one input. It keeps the tables that its columns are read through."""

    def __init__(self, domain: Domain, codes: Mapping[str, float]) -> None:
        self._domain, self._codes = domain, codes
        self._reading = lru_cache(self._find_reading)

    def place(self, column: Any) -> InPlace | None:
        """The column as machine code can read it, or None if it cannot."""
        if type(column) is np.ndarray:
            if reading := self._reading(column.dtype):
                form, table, low, high = reading
                return InPlace([chunk_of(column, form, table)], low, high)
            chunk = self._of_fixed_texts(column)
            return chunk and InPlace([chunk], *self._limits[False])
        arrow = sys.modules.get("pyarrow")
        if not arrow or not isinstance(column, (arrow.Array, arrow.ChunkedArray)):
            return None
        parts = [each for each in getattr(column, "chunks", [column]) if len(each)]
        if (len(parts) - 1) * _FEWEST_ROWS_A_CHUNK >= len(column):
            return None
        chunks = [chunk for chunk in map(self._of_arrow, parts) if chunk]
        if not chunks or len(chunks) < len(parts):
            return None
        starts = [0, *accumulate(map(len, parts[:-1]))]
        return InPlace(chunks, *self._limits[chunks[0].form == "float64"], starts)

    @cached_property
    def _limits(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """For whole numbers, of which a long one may lose digits as a float, and for floats."""
        low, high = self._domain.limits
        return (max(low, 1 - LARGEST_WHOLE), min(high, LARGEST_WHOLE - 1)), (low, high)

    def _find_reading(self, dtype: np.dtype[Any]) -> _Reading | None:
        """How cells of this type are read, if they are numbers that the domain can take."""
        domain, whole = self._domain, self._limits[False]
        if not dtype.isnative:
            return None
        if dtype.kind == "b":
            return "uint8", self._truths, *whole
        if dtype.kind in "iu":
            return dtype.name, None if domain.takes_any_number else self._wholes, *whole
        is_free = dtype == np.float64 and domain.takes_any_number and domain.places is None
        return ("float64", None, *self._limits[True]) if is_free else None

    def _of_fixed_texts(self, column: Column) -> Chunk | None:
        kind, width = column.dtype.kind, column.dtype.itemsize
        if kind not in "OU" or not column.dtype.isnative:
            return None
        if self._domain.is_measure or len(column) < _SAMPLED_OBJECTS:
            return None
        # Equal cells are most often one object, which its address then stands for.
        # The step is odd, so that it meets each of the copies that `take_objects` gives in turn.
        sample = column[:: len(column) // _SAMPLED_OBJECTS | 1].tolist()
        cells = {id(each): each for each in sample} if kind == "O" else {}
        if len(cells) > _MOST_OBJECTS:
            return None
        keys = {address.to_bytes(width, sys.byteorder): each for address, each in cells.items()}
        if kind == "U":
            texts = (each for each in {*self._texts, *sample} if len(each) * 4 <= width)
            keys = {np.array(each, column.dtype).tobytes(): each for each in texts}
        table, store = text_table(self._numbers(keys))
        chunk = chunk_of(column, "fixed text", table)
        return chunk._replace(owner=(column, cells, store), texts=np.array([width]))

    def _of_arrow(self, array: Any) -> Chunk | None:
        name, table = str(array.type), None
        if name.startswith("dictionary") and not self._domain.numeric:
            table, array = self._table(array.dictionary.to_pylist()), array.indices
            name = str(array.type)
        if name not in _ARROW_TEXTS and name not in _ARROW_NUMBERS:
            return None
        validity, data, *texts = array.buffers()
        nulls, buffers = validity.address if array.null_count else 0, None
        if name == "bool":
            form, stride, table = "bit", 0, self._truths
        elif name in _ARROW_TEXTS:
            if self._domain.is_measure:
                return None
            (form, stride), table = _ARROW_TEXTS[name], self._utf8[0]
            spans = [(each.address, each.size) if each else (0, 0) for each in texts or [None]]
            buffers = np.array(spans, np.uint64)
        else:
            form, stride = "float64" if name == "double" else name, array.type.bit_width // 8
            if table is None:
                if not (reading := self._reading(np.dtype(form))):
                    return None
                table = reading[1]
        return Chunk(form, data.address, stride, array, array.offset, nulls, table, buffers)

    @cached_property
    def _truths(self) -> Column:
        return self._table([False, True])

    @cached_property
    def _wholes(self) -> Column:
        wholes = (each for each in self._domain.spellings() if type(each) is int)
        return self._table(range(min(max(wholes, default=-1) + 1, _LARGEST_INDEX)))

    @cached_property
    def _texts(self) -> list[str]:
        return ["", *(each for each in self._domain.spellings() if isinstance(each, str))]

    @cached_property
    def _utf8(self) -> tuple[Column, Any]:
        return text_table(
            self._numbers({each.encode(errors="surrogatepass"): each for each in self._texts})
        )

    def _numbers(self, cells: Mapping[bytes, Any]) -> dict[bytes, float]:
        return dict(zip(cells, self._table(cells.values()).tolist(), strict=False))

    def _table(self, cells: Iterable[Any]) -> Column:
        numbers = (self._domain.encode_known(each, self._codes) for each in cells)
        return np.array([*(UNLISTED if each is None else each for each in numbers), UNLISTED])
