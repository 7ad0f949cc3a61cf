"""Parquet, Arrow and JSON, whose cells have types of their own."""

import datetime
import io
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain, islice
from typing import Any, BinaryIO, cast

import pyarrow as pa

from rulelang.errors import FileError
from rulelang.tables.table import BATCH_ROWS, Batch, Table, schema_of
from rulelang.values.spelling import Percent, loses_digits

_ROWS, _GLANCE = BATCH_ROWS // 4, 4096
_FORM = "each line must be one JSON object, or the whole file one array of them"
_ARROW_TYPES = {
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({bool}): pa.bool_(),
    frozenset({datetime.date}): pa.date32(),
    frozenset({datetime.datetime}): pa.timestamp("us"),
    frozenset({datetime.timedelta}): pa.duration("us"),
}


def arrow_type(types: set[type]) -> Any:
    """For a column that has cells of these types."""
    kinds = frozenset(float if each is Percent else each for each in types - {type(None)})
    return _ARROW_TYPES.get(kinds, pa.string())


def read_parquet(file: BinaryIO) -> Table:
    import pyarrow.parquet

    def batches() -> Iterator[Batch]:
        done = 0
        for batch in parquet.iter_batches(BATCH_ROWS):
            done += len(batch)
            yield Batch(batch.columns, None, done / parquet.metadata.num_rows)

    # In nanoseconds, Spark's 9999-12-31 would wrap round to 1816.
    parquet = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
    return Table(parquet.schema_arrow, batches)


def read_arrow(file: BinaryIO, is_stream: bool) -> Table:
    """Feather, or a stream of Arrow batches."""
    size = file.seek(0, io.SEEK_END)

    def opened() -> Any:
        file.seek(0)
        return pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)

    def batches() -> Iterator[Batch]:
        reader = opened()
        stored = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        for batch in stored:
            for start in range(0, len(batch), BATCH_ROWS):
                yield Batch(batch.slice(start, BATCH_ROWS).columns, None, file.tell() / size)

    return Table(opened().schema, batches)


def read_json(text: io.TextIOWrapper, name: str) -> Table:
    """An object on each line, or one array of them. A key may first appear in the last row."""
    size, decode = (
        cast(BinaryIO, text.buffer).seek(0, io.SEEK_END),
        json.JSONDecoder(parse_float=_decimal).decode,
    )

    def parsed(source: str, first_line: int) -> Any:
        try:
            return decode(source)
        except (ValueError, RecursionError) as error:
            line = (
                first_line + getattr(error, "lineno", 1) - 1
                if "\n" in source.strip()
                else first_line
            )
            raise FileError(f"{name}, line {line}: {_FORM}") from None

    def rows_of(lines: dict[int, str]) -> list[Any]:
        """All at once, unless a line is bad and has to be found."""
        with suppress(ValueError, RecursionError):
            if len(rows := decode(f"[{','.join(lines.values())}]")) == len(lines):
                return rows  # type: ignore[no-any-return]
        return list(map(parsed, lines.values(), lines))

    def parts() -> Iterator[tuple[list[Any], list[int] | None]]:
        if array is not None:
            yield from ((array[i : i + _ROWS], None) for i in range(0, len(array), _ROWS))
            return
        text.seek(0)
        lines = enumerate(
            chain([text.readline().removeprefix("\ufeff")], iter(text.readline, "")), 1
        )
        while taken := list(islice(lines, _ROWS)):
            if part := {number: line for number, line in taken if line.strip()}:
                yield rows_of(part), list(part)

    def batches() -> Iterator[Batch]:
        for rows, lines in parts():
            columns = [[each.get(key) for each in rows] for key in types]
            yield Batch(columns, lines, cast(BinaryIO, text.buffer).tell() / size)

    text.seek(0)
    start = text.read(_GLANCE).lstrip("\ufeff")
    array = parsed(start + text.read(), 1) if start.lstrip().startswith("[") else None
    types: dict[str, set[type]] = defaultdict(set)
    for rows, lines in parts():
        for index in (i for i, row in enumerate(rows) if not isinstance(row, dict)):
            raise FileError(f"{name}{f', line {lines[index]}' if lines else ''}: {_FORM}")
        for key in dict.fromkeys(chain.from_iterable(rows)):
            cells = [each.get(key) for each in rows]
            types[key].update(map(type, cells))
            if int in types[key] and any(type(n) is int and abs(n) > 2**53 for n in cells):
                types[key].add(str)
    if not types:
        raise FileError(f"cannot read {name}: it is empty")
    return Table(schema_of(list(types), list(map(arrow_type, types.values()))), batches)


def _decimal(numeral: str) -> float | Decimal:
    return Decimal(numeral) if loses_digits(numeral) else float(numeral)
