"""A table being read: its schema, its rows in batches, and the lines that are not data."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from rulelang.errors import counted, listing
from rulelang.tables.marks import Marks
from rulelang.tables.texts import as_shown, without_words

BATCH_ROWS = 65_536
TITLE, BLANK, TOTAL, FOOTER = "title line", "blank row", "total", "footer line"
LONGEST_FOOTER = 10
"""An error in this many last rows suggests that they may be no data."""
_MOST_NAMED = 8


class Batch(NamedTuple):
    columns: Sequence[Any]
    """Arrow arrays or lists, with null or None for an empty cell."""
    lines: Sequence[int] | None
    """Each row's line in the file, where it has lines."""
    progress: float
    """The share of the file that has been read."""
    problems: Mapping[int, str] = {}
    """What is wrong with the rows that have too many or too few cells, by line."""
    rows_after: int = LONGEST_FOOTER
    """How many rows follow, footer included, as far as is known."""

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def part(self, start: int, stop: int) -> "Batch":
        lines = None if self.lines is None else self.lines[start:stop]
        return self._replace(columns=[column[start:stop] for column in self.columns], lines=lines)


class LeftOut:
    """The lines that are not data: how many of each kind, and the first few."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._lines: dict[str, list[int]] = {}

    def add(self, kind: str, lines: Sequence[int]) -> None:
        if len(lines):
            self.counts[kind] += len(lines)
            first = self._lines.setdefault(kind, [])
            first += map(int, lines[: _MOST_NAMED - len(first)])

    def __str__(self) -> str:
        return "; ".join(
            f"{counted(self.counts[kind], kind)} (line{'s' * (len(lines) > 1)} {listing(lines)}"
            + (", …)" if self.counts[kind] > len(lines) else ")")
            for kind, lines in self._lines.items()
        )


@dataclass
class Table:
    schema: Any
    """An Arrow schema. A column that holds a mixture is of the type string."""
    batches: Callable[[], Iterator[Batch]]
    marks: Marks = field(default_factory=Marks)
    """The decimal marks and currencies, as of the batch last read."""
    left_out: LeftOut = field(default_factory=LeftOut)
    is_guessed: bool = False
    """Whether it is taken for Windows-1252, for which other 8-bit encodings pass."""
    is_workbook: bool = False
    may_have_total: bool = False
    na: frozenset[str] = frozenset()
    """The folded words that the user has said to mean "missing"."""

    @property
    def headers(self) -> list[str]:
        return self.schema.names  # type: ignore[no-any-return]

    def cells(self, batch: Batch, position: int) -> Any:
        """A column as the rules read it. The batch's own stays as it is, to be written back."""
        column = as_shown(batch.columns[position], self.schema.field(position))
        return without_words(column, self.na) if self.na else column


def schema_of(headers: Sequence[str], types: Sequence[Any]) -> Any:
    return pa.schema(zip(headers, types, strict=True))


def footer_hint(row: int, rows_to_the_end: int) -> str:
    """For an error in a row, counted from 0. The rows to the end include itself."""
    if not row or rows_to_the_end > LONGEST_FOOTER:
        return ""
    which = "this row is" if rows_to_the_end == 1 else f"the last {rows_to_the_end} rows are"
    return f"\nif {which} no data, use --footer {rows_to_the_end}"
