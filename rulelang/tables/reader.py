"""The one table reader: any format, streamed, from a path or from standard input."""

import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import pyarrow as pa

from rulelang.base.files import ASSUMED, decoding, failing_as, open_to_read
from rulelang.errors import FileError, listing, remark
from rulelang.tables.delimited import read_delimited
from rulelang.tables.folders import COMPRESSED_SUFFIXES, tables_in
from rulelang.tables.footer import data_batches
from rulelang.tables.source import TableFile, as_table_file
from rulelang.tables.table import Batch, Table
from rulelang.tables.typed import read_arrow, read_json, read_parquet
from rulelang.values.spelling import fold

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_CODECS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f": "zstd"}


@contextmanager
def open_table(source: str | os.PathLike[str], expected: Collection[str] = ()) -> Iterator[Table]:
    """Open a file, or a folder of files that have the same columns.

    `expected` names columns that the table should have; they help to find its header. The lines
    that were left out are remarked on when the table is closed.
    """
    source = as_table_file(source)
    if os.path.isdir(source):
        yield _joined(tables_in([source]), expected)
        return
    is_piped = str(source) == "-"
    name = "standard input" if is_piped else str(source)

    def batches() -> Iterator[Batch]:
        with _failing_to_read(name):
            for batch in data_batches(own, source.footer, name):
                constants = [pa.repeat(value, batch.rows) for value in partition.values()]
                batch = batch._replace(columns=[*batch.columns, *constants])
                own.marks.look_at(batch.columns)
                yield batch

    with ExitStack() as stack:
        with _failing_to_read(name):
            file = sys.stdin.buffer if is_piped else stack.enter_context(open_to_read(source))
            own = _read(_plain(file, stack), name, expected, source, stack)
        own.marks.stated, own.marks.stated_order = source.decimal, source.dates
        partition = {
            key: pa.scalar(value, pa.string())
            for key, value in source.partition
            if key not in own.headers
        }
        fields = [*own.schema, *(pa.field(key, pa.string()) for key in partition)]
        words = source.na.split(",") if isinstance(source.na, str) else source.na
        schema = pa.schema(fields, own.schema.metadata)
        yield replace(own, schema=schema, batches=batches, na=frozenset(map(fold, words)))
        if own.left_out.counts:
            remark(f"{name}: left out {own.left_out}")


def _plain(file: BinaryIO, stack: ExitStack) -> BinaryIO:
    """The file, or a copy of it that is seekable and not compressed."""

    def copy(stream: Any) -> BinaryIO:
        shutil.copyfileobj(stream, copied := stack.enter_context(TemporaryFile()))  # noqa: SIM115
        copied.seek(0)
        return copied

    if file is sys.stdin.buffer or not file.seekable():
        file = copy(file)
    codec = _CODECS.get(file.read(3))
    file.seek(0)
    return copy(pa.CompressedInputStream(file, codec)) if codec else file


def _read(
    file: BinaryIO, name: str, expected: Collection[str], source: TableFile, stack: ExitStack
) -> Table:
    start, (stem, suffix) = file.read(64), os.path.splitext(name.lower())
    suffix = os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix
    file.seek(0)
    if start.startswith(b"PAR1\x15") or suffix == ".parquet":
        return read_parquet(file)
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return read_arrow(file, is_stream=not start.startswith(b"ARROW1"))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from rulelang.tables.workbook import read_workbook

        return read_workbook(file, name, expected, source.sheet)
    text = stack.enter_context(
        decoding(file, name, source.encoding, hint=" (else save it as UTF-8, or give --encoding)")
    )
    if b"".join(start.split()).startswith((b'{"', b'[{"')) or suffix in JSON_SUFFIXES:
        table = read_json(text, name)
    else:
        table = read_delimited(text, name, expected)
    table.is_guessed = text.encoding == ASSUMED and not source.encoding
    return table


def _joined(sources: list[TableFile], expected: Collection[str]) -> Table:
    def batches() -> Iterator[Batch]:
        for source in sources:
            with open_table(source, expected) as table:
                if odd := set(table.headers) ^ set(first.headers):
                    raise FileError(
                        f"{sources[0]} and {source} differ in the columns {listing(odd)}"
                    )
                order = list(map(table.headers.index, first.headers))
                for batch in table.batches():
                    columns = [batch.columns[position] for position in order]
                    first.marks.look_at(columns)
                    yield Batch(columns, None, 0.0)

    with open_table(sources[0], expected) as first:
        return replace(first, batches=batches)


@contextmanager
def _failing_to_read(name: str) -> Iterator[None]:
    try:
        with failing_as("read", name):
            yield
    except pa.ArrowException as error:
        raise FileError(f"cannot read {name}: {error}") from None
