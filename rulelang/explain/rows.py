"""One row of a table file as a case, so that a result in a spreadsheet can be explained."""

import os
from collections.abc import Callable, Mapping
from functools import cache, partial

from rulelang.checker.program import Variable
from rulelang.errors import CaseError, counted, listing
from rulelang.tables.headers import account_for_default, remark_on_doubtful
from rulelang.tables.records import cells_by_input, locate_inputs
from rulelang.values import Value, quoted
from rulelang.values.spelling import DecimalMark


def case_at(
    table: str | os.PathLike[str], row: int, inputs: Mapping[str, Variable]
) -> dict[str, Value | None]:
    """Read one row of a table file as a case.

    Args:
        table: The file.
        row: Counted from 1, after the header and without blank rows.
        inputs: A rule base's `inputs`.

    Returns:
        What `rules.run` takes.
    """
    from rulelang.tables.reader import open_table
    from rulelang.tables.texts import cells_of

    passed = 0
    with open_table(table, inputs) as opened:
        positions = locate_inputs(inputs, opened.headers)
        if not positions:
            raise CaseError(f"{table} has no column for any of {listing(inputs, 8)}")
        for each in (each for each in inputs.values() if each.name not in positions):
            account_for_default(
                each, [h for i, h in enumerate(opened.headers) if i not in positions.values()]
            )
        for batch in opened.batches():
            # The marks of earlier batches hold for this row, as they do in a run.
            readers = {n: cell_reader(inputs[n], opened.marks.get(i)) for n, i in positions.items()}
            if 0 < (index := row - passed) <= batch.rows:
                own = partial(opened.cells, batch.part(index - 1, index))
                cells = cells_by_input(positions, opened.headers, own)
                return {n: readers[n](cells_of(cells[n])[0]) for n in inputs if n in cells}
            passed += batch.rows
    raise CaseError(f"there is no row {row}: {table} has {counted(passed, 'row')}")


def cell_reader(variable: Variable, mark: DecimalMark | None) -> Callable[[object], Value | None]:
    """Reads a column's cells, each text only once."""

    def read(cell: object) -> Value | None:
        try:
            value = variable.domain.read(cell, mark)
        except ValueError as reason:
            raise CaseError(f"'{variable.name}': {quoted(cell)} {reason}") from None
        if value is None and isinstance(cell, str) and variable.domain.could_hold(cell):
            remark_on_doubtful(variable.name, {cell.strip(): None})
        return value  # type: ignore[no-any-return]

    read_text = cache(read)
    return lambda cell: read_text(cell) if isinstance(cell, str) else read(cell)
