"""A whole table in memory, for the jobs that pass over it many times."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from rulelang.values.spelling import DecimalMark


@dataclass(frozen=True)
class Columns:
    headers: list[str]
    columns: list[Any]
    """Arrow arrays, NumPy arrays or lists."""
    rows: int
    marks: Mapping[int, DecimalMark | None] = field(default_factory=dict)

    def take(self, rows: Any) -> "Columns":
        def taken(column: Any) -> Any:
            return [column[row] for row in rows] if isinstance(column, list) else column.take(rows)

        return Columns(self.headers, list(map(taken, self.columns)), len(rows), self.marks)


def is_path(table: object) -> bool:
    return isinstance(table, str | os.PathLike)


def read_columns(path: Any, expected: Collection[str] = ()) -> Columns:
    import pyarrow as pa

    from rulelang.tables.reader import open_table

    with open_table(path, expected) as table:
        batches = list(table.batches())
    columns = []
    for position in range(len(table.headers)):
        parts = [table.cells(batch, position) for batch in batches]
        is_arrow = parts and not isinstance(parts[0], list)
        columns.append(pa.concat_arrays(parts) if is_arrow else list(chain(*parts)))
    table.marks.look_at(columns)
    return Columns(table.headers, columns, sum(batch.rows for batch in batches), table.marks)
