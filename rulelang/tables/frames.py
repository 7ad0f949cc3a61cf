"""Takes columns from a dict or from a data frame, and gives back the same kind."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from rulelang.backends.evaluator import is_llvm_started
from rulelang.base.arrays import Column
from rulelang.errors import CaseError
from rulelang.values import Value, show

_BLOCK = 8192
_FEW_COLUMNS, _MANY_ROWS = 32, 100_000


class Answers(NamedTuple):
    """A result column: numbers, or codes that index `decoding`.

    NaN is undecided, and so among whole numbers is the code after the last.
    """

    numbers: Column
    decoding: Sequence[Value] | None = None
    are_days: bool = False

    @property
    def _are_bools(self) -> bool:
        return bool(self.decoding) and type(self.decoding[0]) is bool  # type: ignore[index]

    def _positions(self) -> Column:
        assert self.decoding is not None
        if self.numbers.dtype.kind != "f":
            return self.numbers
        return np.fmin(self.numbers, len(self.decoding)).astype(np.int32)

    def to_numpy(self) -> Column:
        if self.are_days:
            return self.numbers.astype("M8[D]").astype(object)
        if self.decoding is None:
            return self.numbers
        objects, positions = np.array([*self.decoding, None], dtype=object), self._positions()
        if len(positions) >= _MANY_ROWS and positions.itemsize == 1 and is_llvm_started():
            from rulelang.backends.llvm.objects import take_objects

            return take_objects(objects, positions)
        return objects.take(positions, mode="clip")  # type: ignore[no-any-return]

    def to_pandas(self) -> Any:
        """An array of the type that pandas itself would choose."""
        if self.decoding is None:
            return self.to_numpy()
        pandas, array = sys.modules["pandas"], self.to_arrow("large_string")
        if not self._are_bools and not pandas.__version__.startswith(("1.", "2.")):
            return pandas.StringDtype(na_value=np.nan).__from_arrow__(array)
        return array.to_numpy(zero_copy_only=False)

    def to_arrow(self, texts: str = "string") -> Any:
        """`texts` is Arrow's type for them. Views, as polars keeps them, share one small buffer."""
        import pyarrow as pa

        if self.decoding is None:
            numbers = pa.array(self.numbers, from_pandas=True)
            return numbers.cast(pa.int32()).cast(pa.date32()) if self.are_days else numbers
        positions, count = self._positions(), len(self.decoding)
        if not self._are_bools and texts != "string_view":
            return _dictionary(tuple(self.decoding), texts).take(positions)
        is_decided = positions != count
        validity = (
            None if is_decided.all() else pa.py_buffer(np.packbits(is_decided, bitorder="little"))
        )
        if self._are_bools:
            bits = pa.py_buffer(np.packbits(positions == 1, bitorder="little"))
            return pa.Array.from_buffers(pa.bool_(), len(positions), [validity, bits])
        _, views, *stores = _dictionary(tuple(self.decoding), texts).buffers()
        chosen = pa.allocate_buffer(16 * len(positions))
        each, out = (np.frombuffer(buffer, np.complex128) for buffer in (views, chosen))
        for start in range(0, len(positions), _BLOCK):
            each.take(
                positions[start : start + _BLOCK], out=out[start : start + _BLOCK], mode="clip"
            )
        return pa.Array.from_buffers(pa.string_view(), len(positions), [validity, chosen, *stores])


class Frame:
    """A dict of columns, or a pandas, polars or Arrow table."""

    def __init__(self, table: Any) -> None:
        self._library = ""
        if not isinstance(table, (dict, Mapping)):
            table = table.collect() if _is_from(table, "polars", "LazyFrame") else table
            frames = (name for name in ("pandas", "polars") if _is_from(table, name, "DataFrame"))
            self._library = next(frames, "arrow")
            table = _as_arrow(table) if self._library == "arrow" else table
        self._table = table
        if self._library:
            headers = table.column_names if self._library == "arrow" else table.columns
            self.headers: list[Any] = headers.tolist() if self._library == "pandas" else headers
            self.rows = len(table)
            return
        self.headers = list(table)
        lengths = list(map(_length, table, table.values()))
        self.rows = max(lengths or [0])
        if len(set(lengths)) > 1:
            header, length = next(x for x in zip(table, lengths, strict=True) if x[1] < self.rows)
            raise CaseError(f"column '{header}' has {length} rows, but another has {self.rows}")

    def column(self, position: int) -> Any:
        """A NumPy array, an Arrow array or a list."""
        table, header = self._table, self.headers[position]
        if self._library == "pandas":
            return _bare(self._series[position] if self._series else table.iloc[:, position])
        return table.column(position) if self._library == "arrow" else _bare(table[header])

    @cached_property
    def _series(self) -> list[Any]:
        """pandas gives all its columns sooner than a few of them one by one."""
        return [each for _, each in self._table.items()] if len(self.headers) < _FEW_COLUMNS else []

    def like(self, answers: Mapping[str, Any]) -> Any:
        """The answers, each with the methods of `Answers`, as the same kind of table."""
        if not self._library:
            return {name: each.to_numpy() for name, each in answers.items()}
        if self._library == "pandas":
            columns = dict(enumerate(each.to_pandas() for each in answers.values()))
            frame = sys.modules["pandas"].DataFrame(columns, self._table.index, copy=False)
            frame.columns = _pandas_headers(tuple(answers)).view()
            return frame
        import pyarrow as pa

        texts = "string_view" if self._library == "polars" else "string"
        table = pa.table({name: each.to_arrow(texts) for name, each in answers.items()})
        return table if self._library == "arrow" else sys.modules["polars"].from_arrow(table)


@lru_cache(16)
def _dictionary(decoding: tuple[Value, ...], texts: str) -> Any:
    """With a null for the undecided, after the last."""
    import pyarrow as pa

    return pa.array([*map(show, decoding), None], texts)


@lru_cache
def _pandas_headers(names: tuple[str, ...]) -> Any:
    """Making these takes pandas longer than a small table takes to run."""
    return sys.modules["pandas"].Index(names)


def is_lazy(table: Any) -> bool:
    """Whether it is a Dask data frame."""
    return hasattr(type(table), "map_partitions") and getattr(table, "ndim", 0) == 2


def _is_from(thing: Any, library: str, kind: str) -> bool:
    """A library that has not been imported has made nothing."""
    return isinstance(thing, getattr(sys.modules.get(library), kind, ()))


def _as_arrow(table: Any) -> Any:
    if not hasattr(type(table), "__arrow_c_stream__") or getattr(type(table), "dtype", None):
        kinds = "a dict of columns, a pandas, polars, Arrow or Dask table, or an Arrow stream"
        raise CaseError(f"a table is {kinds}; this is a {type(table).__name__}")
    import pyarrow as pa

    return table if isinstance(table, pa.Table) else pa.table(table)


def _length(header: object, column: Any) -> int:
    if (dimensions := getattr(column, "ndim", None)) is None:
        dimensions = hasattr(column, "__len__") and not isinstance(column, (str, bytes, Mapping))
    if dimensions != 1:
        raise CaseError(
            f"column '{header}' is not a list or a flat array; for one case use rules.run"
        )
    return len(column)


def _bare(column: Any) -> Any:
    if isinstance(column, (np.ndarray, list)) or type(column).__module__.startswith("pyarrow"):
        return column
    if (dtype := getattr(column, "dtype", None)) is None:
        return list(column)
    is_pandas = _is_from(column, "pandas", "Series")
    if isinstance(dtype, np.dtype):
        return np.asarray(column.values if is_pandas else column)
    # pandas's bins and periods are the texts that it writes, not Arrow's pairs and counts.
    values = getattr(dtype, "categories", column)
    if str(getattr(values, "dtype", "")).startswith(("interval", "period")):
        column = sys.modules["pandas"].Series(column, dtype="category").cat.rename_categories(str)
    import pyarrow as pa

    try:
        if _is_from(column, "polars", "Series"):  # As a stream, its texts need no conversion.
            return list(column) if column.dtype.is_object() else pa.chunked_array(column)
        return pa.array(column.array if is_pandas else column, from_pandas=True)
    except (TypeError, ValueError):
        return list(column)
