"""Columns of results that are more than one float each: joined texts, and lists."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rulelang.backends.lists import starts_of
from rulelang.base.arrays import Column
from rulelang.ir.circuit import Circuit
from rulelang.ir.units import Unit
from rulelang.values import Date, show


class Composites(NamedTuple):
    """Like `Answers`, for a column that is an Arrow array already."""

    array: Any

    def to_arrow(self, texts: str = "string") -> Any:
        return self.array

    def to_numpy(self) -> Column:
        return np.fromiter(self.array.to_pylist(), object, len(self.array))

    def to_pandas(self) -> Column:
        return self.to_numpy()


def assembled(
    circuit: Circuit, name: str, numbers: Column, parts: Mapping[Unit, Column], codes: Iterable[str]
) -> Any:
    """An Arrow array of a variable's values. Each distinct row of parts is decoded once."""
    import pyarrow as pa

    variable, text_of = circuit.program.variables[name], list(codes).__getitem__
    floats = np.column_stack([numbers, *parts.values()])
    kind = pa.binary(floats.shape[1] * 8)
    rows = pa.Array.from_buffers(
        kind, len(floats), [None, pa.py_buffer(floats)]
    ).dictionary_encode()
    values = [
        circuit.decode(name, number, text_of, dict(zip(parts, own, strict=True)))
        for number, *own in (np.frombuffer(each).tolist() for each in rows.dictionary.to_pylist())
    ]
    if not variable.is_collected:
        return pa.array(values, pa.string()).take(rows.indices)
    kind = pa.date32() if isinstance(variable.domain, Date) else pa.float64()
    if variable.domain.is_coded:
        kind, values = pa.string(), [each and list(map(show, each)) for each in values]
    return pa.array(values, pa.list_(kind)).take(rows.indices)


def in_lists(items: Any, lengths: Column, wanted: Column) -> Any:
    """The items, as a list for each row. A row in which `wanted` is NaN has none."""
    import pyarrow as pa

    starts = starts_of(np.broadcast_to(lengths, len(wanted)))
    lists = pa.ListArray.from_arrays(starts.astype(np.int32), items)
    return lists.take(pa.array(np.arange(len(wanted)), mask=np.isnan(wanted)))
