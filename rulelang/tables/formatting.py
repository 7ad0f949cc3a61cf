"""What calamine does not tell of a sheet: percentages, padded codes and formulas with no result."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import IO, Any, BinaryIO, TypeAlias
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile, is_zipfile

from rulelang.errors import FileError
from rulelang.values.spelling import UNCALCULATED, Percent, is_padded

Reading: TypeAlias = Callable[[Any], Any]
"""From the value that a cell holds to the one that it shows."""
Readings: TypeAlias = list[tuple[int, int, Reading]]
"""The row and the column, counted from 0, of each cell that shows something else than it holds."""
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_BLOCK = 1 << 20


def readings_of(file: BinaryIO, name: str, sheet: str) -> Readings:
    """For a sheet of an xlsx, ods or xls workbook."""
    try:
        if not is_zipfile(file):
            return _of_xls(file, sheet)
        with ZipFile(file) as book:
            if "xl/workbook.bin" in book.namelist():
                raise FileError(
                    f"{name} is a binary workbook, whose formats cannot be read; save it as xlsx"
                )
            return (_of_ods if "content.xml" in book.namelist() else _of_xlsx)(book, sheet)
    except (BadZipFile, KeyError, ValueError, SyntaxError, expat.ExpatError) as error:
        raise FileError(f"cannot read the formats of {name}: {error}") from None


def _reading(number_format: str) -> Reading | None:
    positive = re.sub(r"\[[^]]*\]", "", number_format).partition(";")[0]
    # A quoted or escaped character is only shown; a % there does not multiply.
    pieces = [each for each in re.findall(r'"[^"]*"|[\\_*].|.', positive) if each[0] not in "_*"]
    if "%" in pieces:
        return _as_percentage
    signs = {piece for piece in pieces if len(piece) == 1}
    return partial(_as_code, pieces) if pieces.count("0") > 1 and signs <= {*"0- "} else None


def _as_percentage(cell: Any) -> Any:
    return Percent(cell) if type(cell) in (int, float) else cell


def _as_code(pieces: list[str], cell: Any) -> Any:
    """A whole number in a format such as 00000 or 000-00-0000."""
    if type(cell) not in (int, float) or cell < 0 or cell % 1:
        return cell
    digits, places = f"{cell:.0f}", pieces.count("0")
    spare, shown = digits[:-places], iter(digits[-places:].zfill(places))
    parts = [next(shown) if each == "0" else each.strip('"').removeprefix("\\") for each in pieces]
    parts[pieces.index("0")] = spare + parts[pieces.index("0")]
    return "".join(parts)


def _of_xls(file: BinaryIO, sheet: str) -> Readings:
    import xlrd

    file.seek(0)
    with open(os.devnull, "w") as log:
        book = xlrd.open_workbook(file_contents=file.read(), formatting_info=True, logfile=log)
    formats = (book.format_map[each.format_key].format_str for each in book.xf_list)
    styles, cells = [_reading(each or "") for each in formats], book.sheet_by_name(sheet)
    return [
        (row, column, reading)
        for row in range(cells.nrows)
        for column in range(cells.row_len(row))
        if (reading := styles[cells.cell_xf_index(row, column)])
    ]


def _of_ods(book: ZipFile, sheet: str) -> Readings:
    """Each cell holds its type, and the text that it shows."""
    found: Readings = []
    tables = ElementTree.fromstring(book.read("content.xml")).iterfind(".//{*}table")
    row = 0
    for cells in next(t for t in tables if _attributes(t)["name"] == sheet).iterfind(
        ".//{*}table-row"
    ):
        height, column = int(_attributes(cells).get("number-rows-repeated", 1)), 0
        for cell in cells:
            attributes, shown = _attributes(cell), "".join(cell.itertext()).strip()
            width, kind = (
                int(attributes.get("number-columns-repeated", 1)),
                attributes.get("value-type"),
            )
            is_code = kind == "float" and is_padded(re.sub("[- ]", "", shown))
            if kind == "percentage" or is_code:
                reading = partial(_instead, shown) if is_code else _as_percentage
                found += (
                    (row + i, column + j, reading) for i in range(height) for j in range(width)
                )
            column += width
        row += height
    return found


def _instead(shown: str, _: Any) -> str:
    return shown


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """Without their namespaces."""
    return {key.rpartition("}")[2]: value for key, value in element.items()}


def _of_xlsx(book: ZipFile, sheet: str) -> Readings:
    def elements(path: str, query: str) -> Iterator[dict[str, str]]:
        return map(_attributes, ElementTree.fromstring(book.read(path)).iterfind(query))

    def in_book(target: str) -> str:
        return target[1:] if target.startswith("/") else f"xl/{target}"

    links = list(elements("xl/_rels/workbook.xml.rels", "{*}Relationship"))
    sheets = {
        each["name"]: each["id"] for each in elements("xl/workbook.xml", "{*}sheets/{*}sheet")
    }
    path = in_book({each["Id"]: each["Target"] for each in links}[sheets[sheet]])
    styles: dict[str, Reading] = {}
    for part in (in_book(each["Target"]) for each in links if each["Type"].endswith("/styles")):
        own = {f["numFmtId"]: f["formatCode"] for f in elements(part, "{*}numFmts/{*}numFmt")}
        for index, style in enumerate(elements(part, "{*}cellXfs/{*}xf")):
            if reading := _reading((_BUILT_IN_FORMATS | own).get(style.get("numFmtId", ""), "")):
                styles[str(index)] = reading
    with book.open(path) as xml:
        # Parsing the cells doubles the time of reading, and most sheets have nothing to find.
        blocks = iter(lambda: xml.read(_BLOCK) + xml.readline(_BLOCK), b"")
        if not styles and not any(b"<f" in block or b":f" in block for block in blocks):
            return []
        xml.seek(0)
        return _XlsxCells(xml, styles).found


class _XlsxCells:
    """A row or a cell need not state its place, and is then the one after the last."""

    def __init__(self, xml: IO[bytes], styles: dict[str, Reading]) -> None:
        self.found: Readings = []
        self._styles = styles
        self._row = self._column = -1
        self._cell: dict[str, str] = {}
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                self._cell, self._column = attributes, self._column + 1
                if letters := attributes.get("r", "").rstrip("0123456789"):
                    self._column = _column_of(letters)
                if reading := self._styles.get(attributes.get("s", "0")):
                    self.found.append((self._row, self._column, reading))
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
            # A formula whose result is the empty text has t="str".
            case "f" if self._cell.get("t") != "str" and tag != "xm:f":
                self.found.append((self._row, self._column, _unless_empty))


def _unless_empty(cell: Any) -> Any:
    return UNCALCULATED if cell == "" else cell


@cache
def _column_of(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0) - 1
