"""Where the results of each of several tables go."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rulelang.base.files import failing_as, refuse_to_overwrite
from rulelang.errors import FileError
from rulelang.tables.folders import COMPRESSED_SUFFIXES

# Formats that can be read but not written.
_WRITTEN_AS = dict.fromkeys((".xls", ".xlsm", ".ods"), ".xlsx")
_WRITTEN_AS |= dict.fromkeys((".feather", ".arrow"), ".parquet")


def is_plural(destination: str) -> bool:
    """Whether it gets a file for each table."""
    return _is_folder(destination) or "*" in Path(destination).name


def _is_folder(destination: str) -> bool:
    return destination != "-" and (
        destination.endswith(("/", os.sep)) or os.path.isdir(destination)
    )


def targets_of(tables: Sequence[str], destination: str) -> tuple[Path, list[Path]] | None:
    """A folder and each table's file below it; None if the destination is one file for them all."""
    folder, pattern = Path(destination).parent, Path(destination).name
    if _is_folder(destination):
        folder, pattern = Path(destination), ""
    elif not is_plural(destination):
        _refuse_to_lose(tables, [] if destination == "-" else [Path(destination)])
        return None
    if "-" in tables:
        raise FileError("standard input has no name to give its results; write them to one file")
    paths = [Path(os.path.abspath(each)) for each in tables]
    common = os.path.commonpath([path.parent for path in paths])
    targets: dict[Path, str] = {}
    for table, path in zip(tables, paths, strict=True):
        path = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
        suffix = _WRITTEN_AS.get(path.suffix.lower(), path.suffix)
        name = pattern.replace("*", path.stem) or path.stem + suffix
        target = path.with_name(name).relative_to(common)
        if target in targets:
            raise FileError(f"{targets[target]} and {table} would both go to {folder / target}")
        targets[target] = table
    _refuse_to_lose(tables, [folder / each for each in targets])
    return folder, list(targets)


def _refuse_to_lose(tables: Sequence[str], targets: Iterable[Path]) -> None:
    read = {Path(each).resolve() for each in tables}
    for target in targets:
        refuse_to_overwrite(target)
        if target.resolve() in read:
            raise FileError(f"{target} is one of the tables to read; choose another output")


@contextmanager
def staging(folder: Path, targets: Sequence[Path]) -> Iterator[Path]:
    """A hidden folder to write the targets in. They take their places only if all are complete.

    What a lost worker left half-written goes with the folder.
    """
    stage, is_new = folder.absolute() / f".{os.urandom(4).hex()}.partial", not folder.exists()
    try:
        with failing_as("write", folder):
            for parent in {each.parent for each in targets}:
                (stage / parent).mkdir(parents=True, exist_ok=True)
        yield stage
        with failing_as("write", folder):
            for each in targets:
                (folder / each).parent.mkdir(parents=True, exist_ok=True)
                if (folder / each).exists():
                    shutil.copymode(folder / each, stage / each)
                (stage / each).replace(folder / each)
    finally:
        # After an error some workers may still be running. Under a new name they cannot add to it.
        with suppress(OSError):
            stage = stage.rename(stage.with_suffix(".gone"))
        shutil.rmtree(stage, ignore_errors=True)
        if is_new and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
