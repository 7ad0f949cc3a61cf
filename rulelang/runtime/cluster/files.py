"""Many table files through the network, each a task that is safe to repeat."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from rulelang.base.files import refuse_to_overwrite
from rulelang.errors import CaseError, FileError, MissingColumnError, listing
from rulelang.runtime.cluster.places import staging, targets_of
from rulelang.runtime.cluster.workers import connected, in_order
from rulelang.runtime.files import Options, Summary, open_run, run_file
from rulelang.runtime.model import Model
from rulelang.tables.folders import tables_in
from rulelang.tables.source import TableFile, as_table_file
from rulelang.tables.writer import create_table

# Tasks in hand for each thread: many where they give back a summary, few where they give rows.
_WRITING_AHEAD, _HOLDING_AHEAD = 16, 2


class _Job(NamedTuple):
    name: str
    source: TableFile
    """Its path is in full for a worker, whose current folder is its own."""
    options: Options
    target: Path | None = None

    def __str__(self) -> str:
        return self.name


class _Part(NamedTuple):
    schema: Any
    batches: Iterable[list[Any]]
    summary: Summary


def run_files(
    rules: Model,
    sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    destination: str | Path = "-",
    *,
    scheduler: Any = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> Summary:
    """Infer every row of several tables.

    Args:
        rules: The rule base.
        sources: Files, folders or patterns.
        destination: A folder, or a path with a `*` for each table's name, gets a file for each
            table. Any other gets all the rows, in order.
        scheduler: A Dask scheduler's address, or a client.
        progress: Called with the share that is done.
        options: Those of `run_file`.

    Returns:
        The counts of the rows and of their statuses.
    """
    running = Options(**{key: options.pop(key) for key in Options._fields if key in options})
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    files = tables_in(replace(as_table_file(each), **options) for each in listed)
    tables = list(map(str, files))
    if scheduler is not None and "-" in tables:
        raise FileError("a cluster cannot read standard input; give it files")
    place = str if scheduler is None else os.path.abspath
    jobs = [_Job(str(each), replace(each, path=place(each)), running) for each in files]
    refuse_to_overwrite(destination, *rules.program.files)
    total, places = Summary(files=0), targets_of(tables, str(destination))
    with ExitStack() as stack:
        if places:
            stage = stack.enter_context(staging(*places))
            jobs = [
                job._replace(target=stage / each) for job, each in zip(jobs, places[1], strict=True)
            ]
        outcomes: Any
        if scheduler is None:
            outcomes = (_write(rules, job) for job in jobs) if places else _stream(rules, jobs)
        else:
            task, ahead = (_write, _WRITING_AHEAD) if places else (_hold, _HOLDING_AHEAD)
            outcomes = in_order(stack.enter_context(connected(scheduler)), task, rules, jobs, ahead)
        stack.enter_context(closing(outcomes))
        if not places:
            outcomes = stack.enter_context(closing(_join(jobs, outcomes, destination)))
        for summary in outcomes:
            total.add(summary)
            if progress:
                progress(total.files / len(jobs))
    return total


class _MissingInFile(MissingColumnError):
    file = ""

    def advice(self, option: str) -> str:
        return f"{self.file}: {super().advice(option)}"


@contextmanager
def _naming(job: _Job) -> Iterator[None]:
    try:
        yield
    except MissingColumnError as error:
        named = _MissingInFile(*error.args)
        named.file = job.name
        raise named from None
    except CaseError as error:
        raise type(error)(f"{job.name}: {error}") from None


def _write(rules: Model, job: _Job) -> Summary:
    assert job.target
    if not job.target.parent.is_dir():
        raise FileError(
            f"{job.name}: a worker cannot see the output folder; use one that is shared"
        )
    with _naming(job):
        return run_file(rules, job.source, job.target, **job.options._asdict())


def _hold(rules: Model, job: _Job) -> _Part:
    with _naming(job), open_run(rules, job.source, job.options) as run:
        return _Part(run.schema, list(run.batches(list)), run.summary)


def _stream(rules: Model, jobs: Sequence[_Job]) -> Iterator[_Part]:
    """Each part is read while it is being written."""

    def named(job: _Job, batches: Iterable[list[Any]]) -> Iterator[list[Any]]:
        with _naming(job):
            yield from batches

    for job in jobs:
        with _naming(job), open_run(rules, job.source, job.options) as run:
            yield _Part(run.schema, named(job, run.batches(list)), run.summary)


def _join(jobs: Sequence[_Job], parts: Iterable[_Part], destination: str | Path) -> Any:
    """Write the parts as one table, with its columns in the first one's order."""
    is_typed, first = Path(destination).suffix.lower() == ".parquet", None
    with ExitStack() as stack:
        for job, part in zip(jobs, parts, strict=True):
            if first is None:
                first = part._replace(batches=())
                writer = stack.enter_context(create_table(destination, part.schema))
            order = _aligned(first, part, is_typed, partial(_unlike, jobs[0], job))
            for columns in part.batches:
                writer.write(writer.prepare([columns[i] for i in order]))
            yield part.summary


def _aligned(
    first: _Part, part: _Part, is_typed: bool, unlike: Callable[[str], FileError]
) -> Sequence[int]:
    """The position in `part` of each of the first part's columns."""
    order: Sequence[int] = range(len(first.schema.names))
    if part.schema.names != first.schema.names:
        positions = {header: i for i, header in enumerate(part.schema.names)}
        odd = sorted(positions.keys() ^ set(first.schema.names))
        if odd or not len(positions) == len(part.schema.names) == len(first.schema.names):
            raise unlike(f"their columns ({listing(odd) or 'a name is repeated'})")
        order = [positions[header] for header in first.schema.names]
    for header, kind, i in zip(first.schema.names, first.schema.types, order, strict=True):
        if is_typed and kind not in (part.schema.types[i], pa.string()):
            raise unlike(f"the type of '{header}' ({kind} and {part.schema.types[i]})")
    return order


def _unlike(first: _Job, other: _Job, difference: str) -> FileError:
    return FileError(
        f"{first.name} and {other.name} differ in {difference}, so they cannot be one table;"
        " write to a folder, which gets a file for each"
    )
