"""The main job: streams a table through the network, and writes it with the results appended."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from rulelang.base.arrays import Column
from rulelang.base.files import is_same_file, refuse_to_overwrite
from rulelang.base.machine import cores
from rulelang.compiler.causes import GRAPH_LOCK
from rulelang.errors import CaseError, FileError
from rulelang.ir.circuit import STATUSES, Status
from rulelang.ir.units import Unit
from rulelang.runtime.cases import cleaned
from rulelang.runtime.model import Model
from rulelang.runtime.reasons import Reasons, causes_by_row
from rulelang.runtime.rows import Rows
from rulelang.tables.frames import Answers
from rulelang.tables.headers import remark_on_doubtful
from rulelang.tables.reader import open_table
from rulelang.tables.records import cells_by_input
from rulelang.tables.source import TableFile, as_table_file
from rulelang.tables.table import BLANK, Batch, Table, footer_hint, schema_of
from rulelang.tables.writer import create_table, unused_name
from rulelang.values.spelling import DecimalMark

_MOST_WORKERS = 4
_DECIMAL_DIGITS = 38
_MOST_CELLS = 2_000_000
"""Of results in a batch, which bounds the memory when a row has very many."""
_Marks = dict[str, DecimalMark | None]


@dataclass
class Summary:
    rows: int = 0
    statuses: dict[str, Counter[Status]] = field(default_factory=dict)
    """For each result, how many of the rows without errors ended in each status."""
    errors: int = 0
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For each result and each cause but a missing input, how many rows it left unknown."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many title lines, blank rows, totals and footer lines."""
    is_guessed: bool = False
    """Whether a table was taken for Windows-1252."""
    files: int = 1

    def add(self, other: "Summary") -> None:
        self.rows += other.rows
        self.errors += other.errors
        self.causes += other.causes
        self.left_out += other.left_out
        self.is_guessed |= other.is_guessed
        self.files += other.files
        for name, counts in other.statuses.items():
            self.statuses[name] = self.statuses.get(name, Counter()) + counts


class Options(NamedTuple):
    """As `run_file` takes them."""

    goals: Sequence[str] = ()
    missing: Collection[str] = ()
    on_error: Literal["stop", "mark"] = "stop"
    why: bool = False
    given: Mapping[str, object] = {}


class _Inferred(NamedTuple):
    columns: list[Any]
    summary: Summary
    rows: Rows


def run_file(
    rules: Model,
    source: str | Path | TableFile,
    destination: str | Path = "-",
    *,
    goals: Sequence[str] = (),
    missing: Collection[str] = (),
    on_error: Literal["stop", "mark"] = "stop",
    why: bool = False,
    given: Mapping[str, object] = {},
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> Summary:
    """Infer every row of a table file, and write it with the results appended.

    Args:
        rules: The rule base.
        source: The table; `-` is standard input.
        destination: A file, whose suffix gives the format; `-` is CSV on standard output.
        goals: The variables to infer, without reading their own columns; by default the outputs.
        missing: The inputs that have no column on purpose.
        on_error: Whether a bad cell stops the run, or is named in an `error` column.
        why: Whether to add each result's status, and its deciding rules or its cause.
        given: For inputs that have no column, one value for every row.
        progress: Called with the share of the table that is done.
        reading: Any of the options of `TableFile`, such as `sheet`.

    Returns:
        The counts of the rows, of their statuses and of the lines that were left out.
    """
    source = replace(as_table_file(source), **reading)
    in_place = is_same_file(destination, source)
    if in_place and destination == "-":
        raise FileError(f"standard output is {source}, which is being read; use -o")
    if not in_place:
        refuse_to_overwrite(destination, *rules.program.files)
    with (
        open_run(rules, source, Options(goals, missing, on_error, why, given)) as run,
        create_table(destination, run.schema, in_place) as writer,
    ):
        for prepared in run.batches(writer.prepare, progress):
            writer.write(prepared)
        if in_place and (lost := _lost_in_place(run.table)):
            raise FileError(f"writing over {source} would lose {lost}; choose another output")
    return run.summary


@contextmanager
def open_run(rules: Model, source: TableFile, options: Options) -> Iterator["Run"]:
    with open_table(source, [*rules.inputs, *rules.outputs]) as table:
        yield Run(rules, table, options)


def _lost_in_place(table: Table) -> str | None:
    if table.is_workbook:
        return "its formats, formulas and other sheets"
    if table.left_out.counts.keys() - {BLANK}:
        return "the lines above or below its table"
    return "its accents, if it is not Windows-1252" if table.is_guessed else None


def _with_places(name: str, column: Any, places: int) -> Any:
    if pa.types.is_list(column.type):
        items = _with_places(name, column.values, places)
        return pa.ListArray.from_arrays(column.offsets, items, mask=column.is_null())
    largest = np.nanmax(abs(column.to_numpy(zero_copy_only=False)), initial=0)
    if largest >= 10.0 ** (_DECIMAL_DIGITS - places):
        raise CaseError(f"a value of '{name}' is too large to write with places={places}")
    return column.cast(pa.decimal128(_DECIMAL_DIGITS, places))


def _in_order(work: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """Work on a few batches at once while the next is read, which bounds the memory."""
    workers = min(cores(), _MOST_WORKERS)
    pending: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for task in tasks:
            pending.append(pool.submit(work, *task))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class Run:
    """One table on its way through the network."""

    def __init__(self, rules: Model, table: Table, options: Options) -> None:
        goals, missing, on_error, why, given = options
        self._given = cleaned(rules.program, given, ignore_extra=False)
        missing = [*missing, *given]
        marking = on_error == "mark"
        self._engine, self.table, self._marking, self._why = rules.engine, table, marking, why
        variables = rules.program.variables
        concluded = [name for name, each in rules.inputs.items() if each.concluded]
        self.names = list(dict.fromkeys(goals or rules.reported))
        with GRAPH_LOCK:
            self._reasons = {name: Reasons(rules.circuit, name) for name in self.names if why}
        self._roots = {name: self._roots_of(name) for name in self.names}
        # A goal never sees its own column, so each goal that has one needs a pass of its own.
        hidden = [name for name in self.names if goals and name in concluded]
        self._passes = {name: [name] for name in hidden} | {
            "": [n for n in self.names if n not in hidden]
        }
        everything = tuple(unit for roots in self._roots.values() for unit in roots)
        self._most_rows = _MOST_CELLS // (len(everything) + 1) + 1
        self._positions = self._engine.locate(table.headers, everything, missing)
        for name in given.keys() & self._positions.keys():
            raise CaseError(f"'{name}' is set for every row, but the table has a column for it")
        if len(hidden) == len(self.names) == 1:
            self._positions.pop(hidden[0], None)
        lists = rules.program.list_names
        self._measures = [n for n in self._positions if variables[n].domain.numeric or n in lists]
        headers = list(table.headers)
        for name in self.names:
            extras = [".p"] * bool(rules.circuit.port(name).beliefs) + [".status", ".why"] * why
            for header in (name, *(name + extra for extra in extras)):
                headers.append(unused_name(header, headers, ".inferred"))
        headers += [unused_name("error", headers, ".inferred")] * marking
        empty = self._infer(Batch([[] for _ in table.schema], None, 0.0), 0, {}, {})
        added = schema_of(headers[len(table.schema) :], [each.type for each in empty.columns])
        self.schema = pa.schema([*table.schema, *added], table.schema.metadata)
        self.summary = Summary(statuses={name: Counter() for name in self.names})

    def batches(
        self, prepare: Callable[[list[Any]], Any], progress: Callable[[float], None] | None = None
    ) -> Iterator[Any]:
        """What `prepare` makes of each batch's columns and results. `summary` counts them."""

        def tasks() -> Iterator[tuple[Batch, int, _Marks, dict[str, str]]]:
            rows, marks = 0, self.table.marks
            positions = {name: self._positions[name] for name in self._measures}
            for batch in self.table.batches():
                currencies = {name: marks.currency(i) for name, i in positions.items()}
                own_marks = {name: marks[i] for name, i in positions.items()}
                for start in range(0, batch.rows or 1, self._most_rows):
                    stop = min(start + self._most_rows, batch.rows)
                    part = batch.part(start, stop)._replace(
                        rows_after=batch.rows_after + batch.rows - stop
                    )
                    yield part, rows + start, own_marks, currencies
                rows += batch.rows

        def work(batch: Batch, *details: Any) -> tuple[Batch, _Inferred, Any]:
            inferred = self._infer(batch, *details)
            return batch, inferred, prepare([*batch.columns, *inferred.columns])

        doubtful = {name: Counter[str]() for name in self._positions}
        for batch, inferred, prepared in _in_order(work, tasks()):
            yield prepared
            self.summary.add(inferred.summary)
            for name, counts in doubtful.items():
                counts.update(inferred.rows.columns[name].doubtful)
            if progress:
                progress(batch.progress)
        for name, counts in doubtful.items():
            remark_on_doubtful(name, counts)
        self.summary.left_out = self.table.left_out.counts
        self.summary.is_guessed = self.table.is_guessed

    def _roots_of(self, name: str) -> tuple[Unit, ...]:
        port = self._engine.circuit.port(name)
        words = self._reasons[name].words if self._why else ()
        return port.value, port.status, *port.beliefs, *words

    def _infer(
        self, batch: Batch, rows_before: int, marks: _Marks, currencies: dict[str, str]
    ) -> _Inferred:
        engine, most = self._engine, None if self._marking else 1
        cells: Any = partial(self.table.cells, batch) if batch.rows else lambda _: []
        given = cells_by_input(self._positions, self.table.headers, cells)
        for name, value in self._given.items():
            given[name] = (
                [value] * batch.rows if type(value) is list else pa.repeat(value, batch.rows)
            )
        rows = engine.encode(given, batch.rows, marks, most, currencies)
        faults: dict[int, str] = {}
        for name, position in sorted(self._positions.items(), key=lambda item: item[1]):
            for row, fault in rows.columns[name].faults.items():
                faults.setdefault(row, f"column '{self.table.headers[position]}': {fault}")
        values: dict[str, list[Column]] = {}
        seen: dict[str, Rows] = {}
        for hidden, names in self._passes.items():
            if names:
                visible = rows._replace(
                    columns={n: each for n, each in rows.columns.items() if n != hidden}
                )
                roots = tuple(unit for name in names for unit in self._roots[name])
                results = iter(engine.evaluate((*roots, *engine.fault_units), visible, threads=1))
                values |= {name: [next(results) for _ in self._roots[name]] for name in names}
                seen |= dict.fromkeys(names, visible)
                faults = engine.faults(list(results), rows, most) | faults
        if faults and not self._marking:
            row = min(faults)
            line = "" if batch.lines is None else f" (line {batch.lines[row]})"
            hint = footer_hint(rows_before + row, batch.rows - row + batch.rows_after)
            hint = hint if self.table.may_have_total else ""
            raise CaseError(f"row {rows_before + row + 1}{line}, {faults[row]}{hint}")
        inferred = _Inferred([], Summary(batch.rows, errors=len(faults), files=0), rows)
        for name in self.names:
            for column in values[name][:2]:
                column[list(faults)] = np.nan
            self._append(inferred, name, values[name], seen[name])
        if self._marking:
            inferred.columns.append(
                pa.array([faults.get(row) for row in range(batch.rows)], pa.string())
            )
        return inferred

    def _append(self, inferred: _Inferred, name: str, columns: list[Column], rows: Rows) -> None:
        value, status, *rest = columns
        beliefs = rest[: len(self._engine.circuit.port(name).beliefs)]
        column = self._engine.answers(name, value, rows).to_arrow()
        if places := self._engine.circuit.program.variables[name].domain.places:
            column = _with_places(name, column, places)
        inferred.columns.append(column)
        if beliefs:
            codes = (
                self._engine.circuit.code(name, each) for each in self._engine.circuit.beliefs(name)
            )
            inferred.columns.append(
                Answers(np.select([value == code for code in codes], beliefs, np.nan)).to_arrow()
            )
        causes = causes_by_row(self._engine, name, status, rows)
        if self._why:
            reasons = self._reasons[name].answers(status, rest[len(beliefs) :], causes)
            inferred.columns.extend([Answers(status, STATUSES).to_arrow(), reasons.to_arrow()])
        inferred.summary.statuses[name] = Counter(
            {each: int(np.count_nonzero(status == code)) for code, each in enumerate(STATUSES)}
        )
        inferred.summary.causes.update({(name, text): len(each) for text, each in causes.items()})
