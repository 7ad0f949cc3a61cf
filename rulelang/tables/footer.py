"""Takes off the end of a table what is not data: the rows that the user names, and a total.

A total is a last row that has a label such as `Total`, and in each other cell the sum of five or
more rows. Every other row is data.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rulelang.errors import FileError
from rulelang.tables.marks import Marks
from rulelang.tables.table import FOOTER, LONGEST_FOOTER, TOTAL, Batch, LeftOut, Table, footer_hint
from rulelang.tables.texts import cells_of
from rulelang.values import Range
from rulelang.values.spelling import DecimalMark, Percent, fold, read_number

_FEWEST_ADDENDS = 5
_LABEL = (
    r"(grand |sub ?)?(total[es]?|totaal|sum(a|m[ae])?|somme|gesamt(summe)?|итого|合計|合计) ?:?"
)


def data_batches(table: Table, footer: int | None, name: str) -> Iterator[Batch]:
    """The table's batches, less the footer. Raises FileError at an uneven row."""
    held: deque[Batch] = deque()
    passed, dropped = 0, footer or 0

    def release(batch: Batch) -> Batch:
        nonlocal passed
        after = dropped + sum(each.rows for each in held)
        for line, problem in batch.problems.items():
            if batch.lines is not None and line <= batch.lines[-1]:
                index = int(np.searchsorted(batch.lines, line))
                hint = footer_hint(passed + index, batch.rows - index + after)
                raise FileError(f"{name}, line {line}: {problem}{hint}")
        passed += batch.rows
        return batch._replace(rows_after=after)

    def drop(count: int, kind: str) -> None:
        lines: list[int] = []
        while held and len(lines) < count:
            last = held.pop()
            kept = max(last.rows - count + len(lines), 0)
            start = passed + sum(each.rows for each in held) + 1
            lines[:0] = (range(start, start + last.rows) if last.lines is None else last.lines)[
                kept:
            ]
            held.extend([last.part(0, kept)] * bool(kept))
        table.left_out.add(kind, lines)

    for batch in table.batches():
        held.append(batch)
        while sum(each.rows for each in held) - held[0].rows > dropped + LONGEST_FOOTER:
            yield release(held.popleft())
    drop(dropped, FOOTER)
    if held and table.may_have_total and footer != 0:
        above = passed + sum(each.rows for each in held) - 1
        marks = Marks(table.marks.separator)
        marks.stated = table.marks.stated
        # Adding up reads the table again, which must not count its blank rows twice.
        counted, table.left_out = table.left_out, LeftOut()
        is_total = _is_total(held[-1], above, table.batches, marks)
        table.left_out = counted
        drop(int(is_total), TOTAL)
    while held:
        yield release(held.popleft())


def _is_total(last: Batch, above: int, read: Callable[[], Iterator[Batch]], marks: Marks) -> bool:
    """Whether the batch's last row is labelled as a total, and sums the rows above it."""
    cells = {i: cells_of(column[-1:])[0] for i, column in enumerate(last.columns)}
    filled = {i: cell for i, cell in cells.items() if cell is not None and str(cell).strip()}
    totals = {i: cell for i, cell in filled.items() if not re.fullmatch(_LABEL, fold(str(cell)))}
    if not totals or len(filled) - len(totals) != 1 or above < _FEWEST_ADDENDS:
        return False
    sums, addends = dict.fromkeys(totals, 0.0), dict.fromkeys(totals, 0)
    for batch in read():
        marks.look_at(batch.columns)
        for position in totals:
            numbers = _numbers(batch.columns[position][: max(above, 0)], marks[position])
            sums[position] += math.fsum(numbers)
            addends[position] += int(np.count_nonzero(numbers))
        above -= batch.rows
    return max(addends.values()) >= _FEWEST_ADDENDS and all(
        _is_sum(_number(cell, marks[i]), sums[i], addends[i]) for i, cell in totals.items()
    )


def _number(cell: Any, mark: DecimalMark | None) -> float:
    try:
        if isinstance(cell, str):
            return read_number(cell, mark)
        number = cell if isinstance(cell, Percent) else Range().read(cell)
    except ValueError:
        return math.nan
    return math.nan if number is None else number


def _numbers(column: Any, mark: DecimalMark | None) -> Any:
    """With 0 for a cell that is none."""
    if isinstance(column, list):
        return np.nan_to_num([_number(cell, mark) for cell in column])
    from rulelang.tables.numerals import plain_numbers

    if (numbers := plain_numbers(column, mark)) is None:
        coded = column.dictionary_encode("encode")
        return _numbers(cells_of(coded.dictionary), mark)[coded.indices.to_numpy()]
    return np.nan_to_num(numbers)


def _is_sum(total: float, reached: float, addends: int) -> bool:
    """Each addend that is shown rounded may be out by half of the total's last place."""
    place = 10.0 ** -len(f"{total:.6f}".rstrip("0").partition(".")[2])
    slack = min(addends * place / 2, abs(total) / 1000)
    return math.isclose(total, reached, rel_tol=1e-12, abs_tol=slack or place / 1e6)
