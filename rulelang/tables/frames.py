"""Takes columns from a dict or from any library's data frame, and gives back the same kind."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError
from rulelang.values import Value, show

_BLOCK = 8192


class Answers(NamedTuple):
    """A result column: numbers, or codes that index `decoding`.

    NaN is undecided, and so among whole numbers is the code after the last.
    """

    numbers: Column
    decoding: Sequence[Value] | None = None

    def _positions(self) -> Column:
        assert self.decoding is not None
        if self.numbers.dtype.kind != "f":
            return self.numbers
        return np.fmin(self.numbers, len(self.decoding)).astype(np.int32)

    def to_numpy(self) -> Column:
        if self.decoding is None:
            return self.numbers
        return np.array([*self.decoding, None], dtype=object).take(self._positions(), mode="clip")  # type: ignore[no-any-return]

    def to_arrow(self, as_views: bool = False) -> Any:
        """With `as_views`, texts are Arrow's views of one small buffer, as polars keeps them."""
        import pyarrow as pa

        if self.decoding is None:
            return pa.array(self.numbers, from_pandas=True)
        positions, count = self._positions(), len(self.decoding)
        is_bool = self.decoding == [False, True]
        if not is_bool and not as_views:
            return pa.array([*map(show, self.decoding), None], pa.string()).take(positions)
        is_decided = positions != count
        validity = (
            None if is_decided.all() else pa.py_buffer(np.packbits(is_decided, bitorder="little"))
        )
        if is_bool:
            bits = pa.py_buffer(np.packbits(positions == 1, bitorder="little"))
            return pa.Array.from_buffers(pa.bool_(), len(positions), [validity, bits])
        _, views, *texts = pa.array([*map(show, self.decoding), ""], pa.string_view()).buffers()
        chosen = pa.allocate_buffer(16 * len(positions))
        each, out = (np.frombuffer(buffer, np.complex128) for buffer in (views, chosen))
        for start in range(0, len(positions), _BLOCK):
            each.take(
                positions[start : start + _BLOCK], out=out[start : start + _BLOCK], mode="clip"
            )
        return pa.Array.from_buffers(pa.string_view(), len(positions), [validity, chosen, *texts])


class Frame:
    def __init__(self, table: Any) -> None:
        self._table = table = _in_memory(table)
        self._frame = None if isinstance(table, Mapping) else _wrapped(table)
        self.headers: list[Any] = list(table if self._frame is None else _headers(table))
        if self._frame is not None:
            self.rows, self._names = len(self._frame), self._frame.columns
            return
        lengths = {header: _length(header, column) for header, column in table.items()}
        self.rows = max(lengths.values(), default=0)
        for header, length in lengths.items():
            if length != self.rows:
                raise CaseError(f"column '{header}' has {length} rows, but another has {self.rows}")

    def column(self, position: int) -> Any:
        """A NumPy array, an Arrow array or a list."""
        if self._frame is None:
            return _bare(self._table[self.headers[position]])
        return _bare(self._frame.get_column(self._names[position]).to_native())

    def like(self, answers: Mapping[str, Answers]) -> Any:
        if self._frame is None:
            return {name: each.to_numpy() for name, each in answers.items()}
        import narwhals as nw
        import pyarrow as pa

        is_polars = self._frame.implementation.is_polars()
        table = pa.table({name: each.to_arrow(is_polars) for name, each in answers.items()})
        result = nw.from_arrow(table, backend=self._frame.implementation).to_native()
        if answers and nw.maybe_get_index(self._frame) is not None:
            result.index = self._table.index
        return result


def is_lazy(table: Any) -> bool:
    """Whether it is a Dask data frame."""
    return hasattr(type(table), "map_partitions") and getattr(table, "ndim", 0) == 2


def _in_memory(table: Any) -> Any:
    """A polars LazyFrame as a DataFrame, and any stream of Arrow batches as an Arrow table."""
    kind = type(table)
    if hasattr(kind, "collect") and hasattr(kind, "sink_parquet"):
        return table.collect()
    if not hasattr(kind, "__arrow_c_stream__"):
        return table
    import narwhals as nw
    import pyarrow as pa

    return table if nw.dependencies.is_into_dataframe(table) else pa.table(table)


def _wrapped(table: Any) -> Any:
    import narwhals as nw

    try:
        return nw.from_native(table, eager_only=True)
    except TypeError:
        kinds = "a dict of columns, a pandas, polars, Arrow or Dask table, or an Arrow stream"
        raise CaseError(f"a table is {kinds}; this is a {type(table).__name__}") from None
    except nw.exceptions.DuplicateError:
        # pandas and Arrow let names repeat, which matters only if it is an input's.
        names = list(map(str, range(len(_headers(table)))))
        is_arrow = hasattr(type(table), "column_names")
        return _wrapped(table.rename_columns(names) if is_arrow else table.set_axis(names, axis=1))


def _headers(table: Any) -> Any:
    return table.column_names if hasattr(type(table), "column_names") else table.columns


def _length(header: object, column: Any) -> int:
    if (
        isinstance(column, str | bytes | Mapping)
        or not hasattr(column, "__len__")
        or getattr(column, "ndim", 1) != 1
    ):
        raise CaseError(
            f"column '{header}' is not a list or a flat array; for one case use rules.run"
        )
    return len(column)


def _bare(column: Any) -> Any:
    if isinstance(column, np.ndarray | list) or type(column).__module__.startswith("pyarrow"):
        return column
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return np.asarray(column)
    if not hasattr(column, "dtype"):
        return list(column)
    # pandas's bins and periods are the texts that it writes, not Arrow's pairs and counts.
    values = getattr(column.dtype, "categories", column)
    if str(getattr(values, "dtype", "")).startswith(("interval", "period")):
        import pandas as pd  # type: ignore[import-untyped]

        column = pd.Series(column, dtype="category").cat.rename_categories(str)
    import narwhals as nw
    import pyarrow as pa

    try:
        if nw.dependencies.is_polars_series(column):  # As a stream, its texts need no conversion.
            return pa.chunked_array(column)
        return nw.from_native(column, series_only=True).to_arrow()
    except (TypeError, ValueError):
        return list(column)
