"""Parts a column of lists into each row's length, and one column of all the items.

>>> from rulelang.values import Range
>>> split(List({"": Range()}), ["1.5; 2", None, [], [19.99]])
(Encoded(numbers=array([ 2., nan,  0.,  1.]), faults={}, doubtful={}), ['1.5', '2', 19.99])
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from rulelang.base import limits
from rulelang.tables.columns import Encoded
from rulelang.values import List, is_gap, quoted

_MOST_REMEMBERED = 4096


def split(domain: List, column: Any) -> tuple[Encoded, Any]:
    if hasattr(getattr(column, "type", None), "value_field"):
        import pyarrow as pa
        import pyarrow.compute as pc

        lengths = pc.list_value_length(column).to_numpy(zero_copy_only=False).astype(np.float64)
        is_fitting = ("" in domain.fields) != pa.types.is_struct(column.type.value_type)
        if is_fitting and not (lengths > limits.LIST_ITEMS).any():
            return Encoded(lengths), pc.list_flatten(column)
    cells = column.to_pylist() if hasattr(column, "to_pylist") else column
    lengths, faults, items = np.full(len(cells), np.nan), {}, list[Any]()
    of_text = lru_cache(_MOST_REMEMBERED)(domain.items)
    for row, cell in enumerate(cells):
        try:
            if (own := of_text(cell) if type(cell) is str else domain.items(cell)) is not None:
                _require_records(own if "" not in domain.fields else ())
                lengths[row] = len(own)
                items += own
        except ValueError as reason:
            faults[row] = f"{quoted(cell)} {reason}"
    return Encoded(lengths, faults), items


def _require_records(items: Any) -> None:
    for position, item in enumerate(items, 1):
        if type(item) is not dict and not isinstance(item, Mapping) and not is_gap(item):
            raise ValueError(f"has {quoted(item)} as item {position}, which is not a record")
