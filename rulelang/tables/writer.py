"""The one table writer. The format follows the file's suffix; standard output gets CSV."""

import datetime
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from decimal import Decimal
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.csv

from rulelang.base.files import failing_as, replacing
from rulelang.errors import FileError
from rulelang.tables.reader import JSON_SUFFIXES
from rulelang.tables.texts import (
    as_shown,
    bytes_of,
    cell_text,
    cells_of,
    column_text,
    json_text,
    json_texts,
)
from rulelang.values.spelling import Percent, fold

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_SHEET_DIGITS = 15
_SHEET_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
    Percent: "0.00%",
}
# CSV under one of these names would be a file that nothing opens.
_UNWRITTEN_SUFFIXES = (
    ".xls",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".feather",
    ".arrow",
    ".gz",
    ".zst",
    ".zip",
)


class Writer:
    """`prepare` may run on any thread; `write` takes its results in order."""

    def __init__(self, file: BinaryIO, schema: Any) -> None:
        self._file, self._schema = file, schema
        self._headers: list[str] = schema.names

    def prepare(self, columns: Sequence[Any]) -> Any:
        return self._prepare(list(map(as_shown, columns, self._schema)))

    def _prepare(self, columns: Sequence[Any]) -> Any:
        raise NotImplementedError

    def write(self, prepared: Any) -> None:
        self._file.write(prepared)

    @contextmanager
    def writing(self) -> Iterator[None]:
        yield


class _Csv(Writer):
    separator = ","
    _header: Any

    def _prepare(self, columns: Sequence[Any]) -> Any:
        texts, sink = [column_text(column) for column in columns], pa.BufferOutputStream()
        # Arrow quotes all text or none, and with none it refuses a cell that needs quotes.
        with suppress(pa.ArrowInvalid):
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=self.separator, quoting_style="none"
            )
            pyarrow.csv.write_csv(pa.record_batch(texts, names=self._headers), sink, options)
            return sink.getvalue()
        import pyarrow.compute as pc

        def quoted(column: Any) -> Any:
            data = bytes_of(column)
            present = [each for each in f'"\r\n{self.separator}' if each.encode() in data]
            if not present:
                return column
            needs = reduce(pc.or_, (pc.match_substring(column, each) for each in present))
            escaped = pc.replace_substring(column, '"', '""') if '"' in present else column
            return pc.if_else(needs, pc.binary_join_element_wise('"', escaped, '"', ""), column)

        *others, last = map(quoted, texts)
        ended = pc.binary_join_element_wise(last, "\n", "", null_handling="replace")
        return bytes_of(
            pc.binary_join_element_wise(*others, ended, self.separator, null_handling="replace")
        )

    def write(self, prepared: Any) -> None:
        # With the first rows, so that a table that fails at once prints nothing.
        self._file.write(self._header)
        self._header = b""
        self._file.write(prepared)

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._header = self._prepare([[header] for header in self._headers])
        yield
        self.write(b"")


class _Tsv(_Csv):
    separator = "\t"


class _JsonLines(Writer):
    row = "{%s}\n"

    def _prepare(self, columns: Sequence[Any]) -> bytes:
        fields = (json_text(header).replace("%", "%%") + ":%s" for header in self._headers)
        row = self.row % ",".join(fields)
        return "".join(map(row.__mod__, zip(*map(json_texts, columns), strict=True))).encode()


class _JsonArray(_JsonLines):
    row, _is_begun = ",\n{%s}", False

    def write(self, prepared: bytes) -> None:
        self._file.write(prepared if self._is_begun else prepared[1:])
        self._is_begun |= bool(prepared)

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._file.write(b"[")
        yield
        self._file.write(b"\n]\n")


class _Parquet(Writer):
    def prepare(self, columns: Sequence[Any]) -> Any:
        arrays = [
            column_text(column) if kind == pa.string() else pa.array(column, kind)
            for column, kind in zip(columns, self._schema.types, strict=True)
        ]
        return pa.record_batch(arrays, schema=self._schema)

    def write(self, prepared: Any) -> None:
        self._parquet.write_batch(prepared)

    @contextmanager
    def writing(self) -> Iterator[None]:
        from pyarrow.parquet import ParquetWriter

        with ParquetWriter(self._file, self._schema) as self._parquet:
            yield


class _Workbook(Writer):
    def _prepare(self, columns: Sequence[Any]) -> list[tuple[Any, ...]]:
        return list(zip(*map(cells_of, columns), strict=True))

    def write(self, prepared: list[tuple[Any, ...]]) -> None:
        if self._row + len(prepared) > _SHEET_ROWS or len(self._headers) > _SHEET_COLUMNS:
            raise FileError("the table is too large for a worksheet; write CSV or Parquet")
        for row in prepared:
            for position, cell in enumerate(row):
                if cell is not None:
                    self._cell(position, cell)
            self._row += 1

    def _cell(self, position: int, cell: Any) -> None:
        place, kind = (self._row, position), type(cell)
        if kind is bool:
            self._sheet.write_boolean(*place, cell)
        elif kind is not str and _fits_as_number(cell):
            self._sheet.write_number(*place, cell, self._formats.get(kind))
        elif kind in self._formats and _fits_as_time(cell):
            self._sheet.write_datetime(*place, cell, self._formats[kind])
        # Text is always written as a string, so that a cell such as =1+1 is never a formula.
        elif self._sheet.write_string(*place, cell if kind is str else cell_text(cell)):
            raise FileError(
                f"row {self._row} has a cell of over {_SHEET_CELL:,} characters; write CSV"
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        import xlsxwriter

        with TemporaryDirectory() as scratch:
            book = xlsxwriter.Workbook(self._file, {"constant_memory": True, "tmpdir": scratch})
            self._sheet, self._row = book.add_worksheet(), 0
            self._formats = {
                kind: book.add_format({"num_format": code}) for kind, code in _SHEET_FORMATS.items()
            }
            # The same rows give the same bytes.
            book.set_properties({"created": datetime.datetime(2000, 1, 1)})
            # In a column of the usual width, a date shows as ########.
            for position, kind in enumerate(self._schema.types):
                if pa.types.is_temporal(kind):
                    self._sheet.set_column(position, position, 19)
            self.write([tuple(self._headers)])
            yield
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None


def _fits_as_number(cell: Any) -> bool:
    if isinstance(cell, Decimal):
        return cell.is_finite() and len(cell.normalize().as_tuple().digits) <= _SHEET_DIGITS
    if isinstance(cell, int):
        return abs(cell) < 10**_SHEET_DIGITS  # type: ignore[no-any-return]
    return isinstance(cell, float) and math.isfinite(cell)


def _fits_as_time(cell: Any) -> bool:
    """A worksheet has no time zones, and its calendar is true only after 1900."""
    if isinstance(cell, datetime.timedelta):
        return cell.days >= 0
    return getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 2000) > 1900


_WRITERS: dict[str, type[Writer]] = {
    ".tsv": _Tsv,
    ".tab": _Tsv,
    ".parquet": _Parquet,
    ".xlsx": _Workbook,
}
_WRITERS |= dict.fromkeys(JSON_SUFFIXES, _JsonLines) | {".json": _JsonArray}


def unused_name(name: str, taken: Sequence[str], suffix: str = "") -> str:
    """`name`; or if a column has it, `name` with the suffix, and then with a number."""
    folded = {fold(each) for each in taken}
    candidates = (name, name + suffix, *(f"{name}{suffix}.{n}" for n in range(2, len(taken) + 3)))
    return next(each for each in candidates if fold(each) not in folded)


@contextmanager
def create_table(destination: str | Path, schema: Any, in_place: bool = False) -> Iterator[Writer]:
    """A file is replaced only when the block ends without an error."""
    suffix = Path(destination).suffix.lower()
    if suffix in _UNWRITTEN_SUFFIXES:
        raise FileError(f"cannot write {destination}: use .csv, .tsv, .parquet, .jsonl or .xlsx")
    kind, headers = _WRITERS.get(suffix, _Csv), schema.names
    if issubclass(kind, (_JsonLines, _Parquet)) and len(set(headers)) < len(headers):
        headers, repeated = [], headers
        for header in repeated:
            headers.append(
                unused_name(header, [*headers, *repeated]) if header in headers else header
            )
        schema = pa.schema(map(pa.Field.with_name, schema, headers), schema.metadata)
    is_piped = destination == "-"
    target = nullcontext(sys.stdout.buffer) if is_piped else replacing(Path(destination), in_place)
    with failing_as("write", "standard output"), target as file:
        writer = kind(file, schema)
        with writer.writing():
            yield writer
        file.flush()
