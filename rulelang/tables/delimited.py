"""CSV and TSV. Every cell is read as text, so that 007 stays 007 and yes stays yes.

Arrow parses a block whose rows and quotes are regular. Any other block goes to the standard
library's strict reader, which can say on which line a row goes wrong.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rulelang.errors import FileError, counted
from rulelang.tables.header_row import SAMPLE_ROWS, find_header, is_blank
from rulelang.tables.marks import Marks
from rulelang.tables.table import BATCH_ROWS, BLANK, TITLE, Batch, Table, schema_of

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 18
_LARGEST_BLOCK = 1 << 23
_LONGEST_CELL = 1 << 26
_USUAL_CELL_LINES = 200
_QUOTE, _CR, _LF = b'"\r\n'

# While it parses, Arrow takes over SIGINT and SIGTERM and can lose one; our blocks are short.
pa.enable_signal_handlers(False)


def read_delimited(text: io.TextIOWrapper, name: str, expected: Collection[str]) -> Table:
    return _Delimited(text, name, expected).table


class _Delimited:
    def __init__(self, text: io.TextIOWrapper, name: str, expected: Collection[str]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self._text, self._name = text, name
        self._size = cast(BinaryIO, text.buffer).seek(0, io.SEEK_END)
        text.seek(0)
        sample = self._read(_SAMPLE_CHARACTERS).removeprefix("\ufeff")
        if "\0" in sample:
            raise UnicodeError
        stated = re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', sample, re.IGNORECASE)
        lines = io.StringIO(sample, newline="").readlines()
        separators = stated[1] if stated else [each for each in _SEPARATORS if each in sample]
        self._separator, rows, index, self._line = self._layout(lines, separators, expected)
        self._start = "".join(lines[self._line :]), self._text.tell(), self._line
        self._block_size = min(_LARGEST_BLOCK, BATCH_ROWS * (1 + len(sample) // len(lines)))
        headers = rows[index]
        self._named = max(i for i, header in enumerate(headers) if header.strip()) + 1
        schema = schema_of(headers, [pa.string()] * len(headers))
        self.table = Table(schema, self._batches, Marks(self._separator), may_have_total=True)
        above = range(bool(stated), self._line - sum(map(_line_breaks, headers)) - 1)
        padding = f'{self._separator}"'
        self.table.left_out.add(TITLE, [i + 1 for i in above if lines[i].strip().strip(padding)])

    def _read(self, characters: int) -> str:
        return self._text.read(characters) + self._text.readline()

    def _layout(
        self, lines: list[str], present: Collection[str], expected: Collection[str]
    ) -> tuple[str, list[list[str]], int, int]:
        """The separator, the first rows, the header's index in them, and its last line."""
        options, is_settled = [], False
        # One that is absent stands for them all, and reads the file as a single column.
        for separator in [*present, *[each for each in _SEPARATORS if each not in present][:1]]:
            if is_settled and separator not in present:
                break
            reader = csv.reader(lines, delimiter=separator)
            read = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
            rows = [row for row, _ in read]
            if header := find_header(rows, expected):
                width = len(rows[header.row])
                is_settled |= width > 1 and (header.matches > 0 or not expected)
                # A text such as "age; income" must not outdo a header that fits most rows.
                is_fit = width > 1 and header.matches > 0 and header.regularity > 0.5
                merit = is_fit, header.matches, width > 1, header.regularity, width
                options.append((merit, (separator, rows, header.row, read[header.row][1])))
        if not options:
            raise FileError(f"cannot read {self._name}: it is empty")
        return max(options, key=lambda option: option[0])[1]

    def _batches(self) -> Iterator[Batch]:
        block, position, self._line = self._start
        self._text.seek(position)
        while block := block + self._read(self._block_size):
            block += self._rest_of_cell(block)
            problems: dict[int, str] = {}
            columns, lines = self._regular(block) or self._irregular(block, problems)
            block = ""
            if len(lines):
                yield Batch(
                    columns, lines, cast(BinaryIO, self._text.buffer).tell() / self._size, problems
                )

    def _rest_of_cell(self, block: str) -> str:
        """The lines that close a quoted cell in which the block ends."""
        quotes, lines = '"' in block and block.count('"'), list[str]()
        while quotes % 2 and len(lines) < _USUAL_CELL_LINES:
            lines.append(self._text.readline())
            quotes += lines[-1].count('"')
        return "".join(lines)

    def _uneven(self, cells: int) -> str:
        width = len(self.table.schema)
        hint = f"; quote cells that hold {self._separator!r}" if cells > width else ""
        return f"it has {counted(cells, 'cell')}, but the header has {width}{hint}"

    def _regular(self, block: str) -> tuple[list[Any], Any] | None:
        names = [str(position) for position in range(len(self.table.headers))]
        data = block.encode() if block.endswith("\n") else block.encode() + b"\n"
        last_lines = _last_lines(data, self._separator)
        if last_lines is None:
            return None
        try:
            parsed = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=len(names) > 1,
                    check_utf8=False,
                ),
            )
        except ValueError:
            return None
        if not block or len(parsed) != len(last_lines):
            return None
        lines = np.append(0, last_lines[:-1]) + self._line + 1
        self._line += int(last_lines[-1])
        columns = [column.combine_chunks() for column in parsed.columns]
        blank = _blank_rows(columns)
        if not len(blank):
            return columns, lines
        self.table.left_out.add(BLANK, lines[blank])
        kept = pa.array(np.delete(np.arange(len(lines)), blank))
        return [column.take(kept) for column in columns], np.delete(lines, blank)

    def _irregular(self, block: str, problems: dict[int, str]) -> tuple[list[Any], Any]:
        own = io.StringIO(block, newline="").readlines()
        reader = csv.reader(
            chain(own, iter(self._text.readline, "")), delimiter=self._separator, strict=True
        )
        width, rows, lines = len(self.table.headers), [], []
        while reader.line_num < len(own):
            line = self._line + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error:
                problem = 'a quoted cell does not end properly; inside quotes, write " as ""'
                raise FileError(f"{self._name}, line {line}: {problem}") from None
            if is_blank(row) and not len(row) == width == 1:
                self.table.left_out.add(BLANK, [line])
                continue
            if len(row) != width:
                if len(row) < self._named or not is_blank(row[width:]):
                    problems[line] = self._uneven(len(row))
                row = (row + [""] * width)[:width]
            rows.append(row)
            lines.append(line)
        self._line += reader.line_num
        return [
            pa.array([cell or None for cell in cells], pa.string())
            for cells in zip(*rows, strict=True)
        ], lines


def _line_breaks(cell: str) -> int:
    return len(re.findall("\r\n|\r|\n", cell))


def _last_lines(data: bytes, separator: str) -> Any:
    """The line of the block on which each row ends; None if its quotes are not regular."""
    characters = np.frombuffer(data, np.uint8)
    is_end = characters == _LF
    if _CR in data:
        is_end[:-1] |= (characters[:-1] == _CR) & ~is_end[1:]
    if _QUOTE in data:
        quotes = np.flatnonzero(characters == _QUOTE)
        is_edge = np.zeros(256, bool)
        is_edge[[_CR, _LF, *separator.encode()]] = True
        # Where no cell starts with a quote, all are plain characters, as in 5" pipe.
        if is_edge[characters[quotes - 1]].any():
            is_edge[_QUOTE] = True
            # Arrow would read "Big" Al as Big Al.
            beside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
            if len(quotes) % 2 or not is_edge[characters[beside]].all():
                return None
            return np.flatnonzero(np.searchsorted(quotes, np.flatnonzero(is_end)) % 2 == 0) + 1
    return np.arange(1, np.count_nonzero(is_end) + 1)


def _blank_rows(columns: list[Any]) -> Any:
    """The positions of the rows with nothing but space. In a single column, "" is a row."""
    import pyarrow.compute as pc

    if len(columns) == 1:
        return np.flatnonzero(columns[0].is_null().to_numpy(zero_copy_only=False))
    rows = None
    for column in columns:
        is_space = pc.utf8_is_space(column if rows is None else column.take(rows))
        if is_space.false_count == len(is_space):
            return ()
        found = np.flatnonzero(is_space.fill_null(True).to_numpy(zero_copy_only=False))
        rows = found if rows is None else rows[found]
    return rows
