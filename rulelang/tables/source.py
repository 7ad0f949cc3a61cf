"""A table's path, with what the file cannot say of itself."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TableFile:
    """A table file and how to read it. It stands wherever a table's path does.

    Args:
        path: The file or folder; `-` is standard input.
        sheet: The worksheet, for a workbook in which several fit.
        decimal: The decimal mark of the columns that do not show theirs.
        encoding: The encoding of a text file that is not Unicode or Windows-1252.
        footer: How many rows at the end are not data. With 0, even a total is data.
        na: Further words that mean "missing", in any column.
        dates: Whether the day or the month comes first in dates such as 1/2/2027.
        partition: Columns that have one value for the whole file, as its folders state them.
    """

    path: str | os.PathLike[str]
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    footer: int | None = None
    na: Collection[str] | str = ()
    dates: Literal["dmy", "mdy"] | None = None
    partition: tuple[tuple[str, str | None], ...] = ()

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def as_table_file(source: str | os.PathLike[str]) -> TableFile:
    return source if isinstance(source, TableFile) else TableFile(source)
