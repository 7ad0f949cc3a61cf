"""The table files that a folder or a pattern stands for."""

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from rulelang.errors import FileError
from rulelang.tables.source import TableFile

COMPRESSED_SUFFIXES = (".gz", ".zst")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_one_file(source: str) -> bool:
    return source == "-" or (os.path.exists(source) and not os.path.isdir(source))


def tables_in(sources: Iterable[TableFile]) -> list[TableFile]:
    """The files by name, but not .hidden, _meta or ~$lock. A folder c=a adds the column c."""
    tables = [
        replace(source, path=path, partition=_partition(path))
        for source in sources
        for path in _files(str(source))
    ]
    if not tables:
        raise FileError("there are no tables to run")
    return tables


def _files(source: str) -> list[str]:
    if is_one_file(source):
        return [source]
    is_folder = os.path.isdir(source)
    pattern = os.path.join(glob.escape(source), "**") if is_folder else source
    found = [
        path
        for path in sorted(glob.glob(pattern, recursive=True))
        if os.path.isfile(path) and not Path(path).name.startswith(("_", "~$"))
        if not is_folder or not os.path.relpath(path, source).startswith("_")
    ]
    if not found:
        reason = "the folder has no files" if is_folder else "No such file or directory"
        raise FileError(f"cannot read {source}: {reason}")
    return found


def _partition(path: str) -> tuple[tuple[str, str | None], ...]:
    folders = (part.partition("=") for part in Path(path).parent.parts)
    return tuple(
        (unquote(key), None if value == _NO_VALUE else unquote(value))
        for key, equals, value in folders
        if key and equals
    )
