"""Workbooks: the sheet that fits, with its cells as a person sees them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from rulelang.errors import FileError, listing, suggestion
from rulelang.tables.formatting import readings_of
from rulelang.tables.header_row import SAMPLE_ROWS, Header, find_header
from rulelang.tables.table import BATCH_ROWS, BLANK, TITLE, Batch, Table, schema_of
from rulelang.tables.texts import cell_text
from rulelang.tables.typed import arrow_type


def read_workbook(file: BinaryIO, name: str, expected: Collection[str], sheet: str | None) -> Table:
    try:
        chosen, header = _choose(CalamineWorkbook.from_filelike(file), name, expected, sheet)
        rows: list[list[Any]] = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise FileError(f"cannot read {name} as a workbook: {error}") from None
    width = len(rows[0])
    for row, column, reading in readings_of(file, name, chosen.name):
        if row < len(rows) and column < width:
            rows[row][column] = reading(rows[row][column])
    # A cell that is merged over several rows is the value of each.
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in chosen.merged_cell_ranges:
            if top > header.row and left < width:
                for cells in rows[top + 1 : bottom + 1]:
                    if cells.count("") < len(cells):
                        cells[left] = rows[top][left]
    return _table(rows, header.row)


def _choose(
    book: CalamineWorkbook, name: str, expected: Collection[str], wanted: str | None
) -> tuple[CalamineSheet, Header]:
    """The sheet with most of the expected names; of equals, the one that is not hidden."""
    if wanted is not None and wanted not in book.sheet_names:
        hint = suggestion(wanted, book.sheet_names, f"its sheets are {listing(book.sheet_names)}")
        raise FileError(f"{name} has no sheet '{wanted}'; {hint}")
    found = []
    for each in book.sheets_metadata:
        if wanted in (None, each.name):
            try:
                sheet = book.get_sheet_by_name(each.name, load_merged_cells=True)
            except MergedCellsNotSupported:
                sheet = book.get_sheet_by_name(each.name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False, nrows=SAMPLE_ROWS)
            if header := find_header([list(map(str, row)) for row in rows], expected):
                merit = header.matches, each.visible == SheetVisibleEnum.Visible
                found.append((merit, sheet, header))
    if not found:
        raise FileError(f"cannot read {name}: it is empty")
    best = max(merit for merit, _, _ in found)
    fitting = [(sheet, header) for merit, sheet, header in found if merit == best]
    if len(fitting) > 1:
        names = listing(sheet.name for sheet, _ in fitting)
        raise FileError(f"{name} has several sheets that fit ({names}); choose one with --sheet")
    return fitting[0]


def _table(rows: list[list[Any]], header: int) -> Table:
    def has_text(row: list[Any]) -> bool:
        return any(not isinstance(cell, str) or cell.strip() for cell in row)

    def batches() -> Iterator[Batch]:
        for start in range(0, body.rows, BATCH_ROWS):
            yield body.part(start, start + BATCH_ROWS)._replace(progress=start / body.rows)

    lines = [line for line in range(header + 2, len(rows) + 1) if has_text(rows[line - 1])]
    columns = list(zip(rows[header], *(rows[line - 1] for line in lines), strict=True))
    margin = next(i for i, column in enumerate(columns) if column.count("") < len(column))
    body = Batch([list(map(_cell, column[1:])) for column in columns[margin:]], lines, 0.0)
    headers = [cell_text(_cell(cell)) or "" for cell in rows[header][margin:]]
    types = [arrow_type(set(map(type, column))) for column in body.columns]
    table = Table(schema_of(headers, types), batches, is_workbook=True, may_have_total=True)
    table.left_out.add(TITLE, [line for line, row in enumerate(rows[:header], 1) if has_text(row)])
    table.left_out.add(BLANK, sorted(set(range(header + 2, len(rows) + 1)).difference(lines)))
    return table


def _cell(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if type(cell) is CellError:
        return cell.value
    return None if cell == "" else cell
