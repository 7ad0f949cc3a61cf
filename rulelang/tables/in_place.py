"""Finds whether machine code can read a column where it lies, and tells it how.

That way takes only what is plainly right: numbers within their limits, and the usual spellings of
listed values. It gives up at any other cell, and `columns.Encoder` then reads the whole column.
"""

import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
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
_NUMPY_NUMBERS = {"f": "float", "i": "int", "u": "uint"}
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


class Placer:
    """For one input. It keeps the tables that its columns are read through."""

    def __init__(self, domain: Domain, codes: Mapping[str, float]) -> None:
        self._domain, self._codes = domain, codes

    def place(self, column: Any) -> InPlace | None:
        """The column as machine code can read it, or None if it cannot."""
        if type(column) is np.ndarray:
            chunk = self._of_numpy(column)
            return chunk and InPlace([chunk], *self._limits[chunk.form == "float64"])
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

    def _of_numpy(self, column: Column) -> Chunk | None:
        kind, width = column.dtype.kind, column.dtype.itemsize
        if not column.dtype.isnative:
            return None
        if kind == "b":
            return chunk_of(column, "uint8", self._truths)
        if kind not in "OU":
            return self._as_numbers(chunk_of(column, f"{_NUMPY_NUMBERS.get(kind)}{8 * width}"))
        if self._domain.is_measure or len(column) < _SAMPLED_OBJECTS:
            return None
        # Equal cells are most often one object, which its address then stands for.
        sample = column[:: len(column) // _SAMPLED_OBJECTS].tolist()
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
        nulls = validity.address if array.null_count else 0
        chunk = Chunk("bit", data.address, 0, len(array), array, array.offset, nulls, self._truths)
        if name == "bool":
            return chunk
        if name in _ARROW_TEXTS:
            if self._domain.is_measure:
                return None
            buffers = [(each.address, each.size) if each else (0, 0) for each in texts or [None]]
            form, stride = _ARROW_TEXTS[name]
            return chunk._replace(
                form=form, stride=stride, table=self._utf8[0], texts=np.array(buffers, np.uint64)
            )
        form = "float64" if name == "double" else name
        chunk = chunk._replace(form=form, stride=array.type.bit_width // 8, table=table)
        return chunk if table is not None else self._as_numbers(chunk)

    def _as_numbers(self, chunk: Chunk) -> Chunk | None:
        is_whole = chunk.form.startswith(("int", "uint"))
        if self._domain.takes_any_number:
            is_free = chunk.form == "float64" and self._domain.places is None
            return chunk if is_whole or is_free else None
        return chunk._replace(table=self._wholes) if is_whole else None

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
