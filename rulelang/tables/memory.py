"""A whole table in memory, for the jobs that pass over it many times."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from rulelang.errors import FileError, listing
from rulelang.tables.records import cells_by_input
from rulelang.values.spelling import DecimalMark


@dataclass(frozen=True)
class Columns:
    headers: list[str]
    columns: list[Any]
    """Arrow arrays, NumPy arrays or lists."""
    rows: int
    marks: Mapping[int, DecimalMark | None] = field(default_factory=dict)

    def inputs(self, positions: Mapping[str, int]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The cells of each input that is at one of these positions, and its decimal mark."""
        marks = {name: self.marks.get(i) for name, i in positions.items()}
        return cells_by_input(positions, self.headers, self.columns.__getitem__), marks

    def take(self, rows: Any) -> "Columns":
        def taken(column: Any) -> Any:
            return [column[row] for row in rows] if isinstance(column, list) else column.take(rows)

        return Columns(self.headers, list(map(taken, self.columns)), len(rows), self.marks)


def is_path(table: object) -> bool:
    return isinstance(table, (str, os.PathLike))


def columns_of(table: Any, expected: Collection[str] = ()) -> Columns:
    """A path, a dict of columns or a data frame, in memory."""
    if isinstance(table, Columns):
        return table
    if is_path(table):
        return read_columns(table, expected)
    from rulelang.tables.frames import Frame

    frame = Frame(table)
    return Columns(
        list(map(str, frame.headers)),
        [frame.column(i) for i in range(len(frame.headers))],
        frame.rows,
    )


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


def read_named(path: Any, names: Sequence[str]) -> tuple[list[int], list[list[Any]], list[Any]]:
    """Each row's line, the cells of the named columns, and those columns' marks."""
    from rulelang.tables.headers import locate
    from rulelang.tables.reader import open_table
    from rulelang.tables.texts import cells_of

    lines: list[int] = []
    columns: list[list[Any]] = [[] for _ in names]
    with open_table(path, names) as table:
        positions = locate(names, table.headers)
        # A sheet that `lines.code` is looked up in knows it as `code`.
        short = {name.rpartition(".")[2]: name for name in names if name not in positions}
        spare = (
            each
            for each in locate(short, table.headers).items()
            if each[1] not in positions.values()
        )
        positions |= {short[name]: position for name, position in spare}
        if lacking := [name for name in names if name not in positions]:
            raise FileError(
                f"{path} has no column for {listing(lacking)}; it has {listing(table.headers)}"
            )
        for batch in table.batches():
            counted = range(len(lines) + 1, len(lines) + batch.rows + 1)
            lines += counted if batch.lines is None else map(int, batch.lines)
            for name, cells in zip(names, columns, strict=True):
                cells += cells_of(table.cells(batch, positions[name]))
    table.marks.look_at(columns)
    # A JSON array may have all its rows on one line.
    lines = lines if len(set(lines)) == len(lines) else list(range(1, len(lines) + 1))
    return lines, columns, [table.marks[i] for i in range(len(names))]
