"""Runs a rule file's tests: its `test` statements, and tables of cases with expected columns."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rulelang.base.decimals import nearest_decimal
from rulelang.checker.program import Logic, Query, Read, Rule, Test, Variable, place_of, walk
from rulelang.checker.spelling_out import spelt_out
from rulelang.compiler.totals import in_any_item
from rulelang.errors import CaseError, FileError, RulelangError, listing, nearest, printable, remark
from rulelang.ir.circuit import STATUSES, Status
from rulelang.result import Result
from rulelang.rulebase import RuleBase
from rulelang.runtime.items import flattened
from rulelang.runtime.model import Model
from rulelang.tables.records import cells_by_input, locate_inputs
from rulelang.tables.source import as_table_file
from rulelang.values import List, Value, show
from rulelang.values.spelling import fold, loose

_TITLES = ("test", "title")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".xlsx", ".ods", ".xls", ".feather")
_MOST_EXPLAINED = 20


class Verdict(NamedTuple):
    test: Test
    passed: bool
    found: str
    """What the variables in the expectation came to, or why the case was refused."""


class Trial(NamedTuple):
    """One test of either form, as it is reported."""

    title: str
    file: str
    line: int
    passed: bool
    expected: str = ""
    found: str = ""
    why: str = ""
    case: Mapping[str, Value | None] | None = None
    """None if the case was refused."""

    @property
    def failure(self) -> str:
        parts = {"expected:": self.expected, "found:": self.found, "why:": self.why}
        lines = (
            f"{key:10}" + text.replace("\n", "\n" + " " * 10) for key, text in parts.items() if text
        )
        return "\n".join(lines)


def run_tests(rules: RuleBase) -> list[Verdict]:
    """Run a file's own `test` statements.

    Args:
        rules: The rule base.

    Returns:
        For each, whether it passed.
    """
    return [verdict for verdict, _ in _judged(rules)]


def run_suite(
    rules: RuleBase, tables: Iterable[str | os.PathLike[str]] = (), tolerance: float = 0.0
) -> list[Trial]:
    """Run the `test` statements, and each row of some tables of cases.

    Args:
        rules: The rule base.
        tables: Their paths.
        tolerance: How far a number in a table may miss its result.

    Returns:
        A trial for each, with the reason if it failed.
    """
    from rulelang.syntax.words import words_at

    trials = []
    for (test, passed, found), result in _judged(rules):
        why = _why(result, _expected_values(result.rules, test)) if result and not passed else ""
        place = test.span.source.name, test.span.line
        case = result.case if result else None
        trials.append(
            Trial(test.title, *place, passed, words_at(test.expect.span), found, why, case)
        )
    for table in tables:
        trials += _Table(rules, table, tolerance).trials()
    return trials


def tables_beside(file: str | os.PathLike[str]) -> list[Path]:
    """For loan.rules: loan.test.csv, and the same in any other format."""
    paths = (Path(file).with_suffix(f".test{suffix}") for suffix in TABLE_SUFFIXES)
    return [path for path in paths if path.is_file()]


def coverage(rules: RuleBase, trials: Iterable[Trial]) -> dict[Rule, bool]:
    """Find which rules the tests fire.

    Args:
        rules: The rule base.
        trials: What `run_suite` gave.

    Returns:
        For each branch in the file itself, whether it held in some test and was not overruled.
    """
    cases = [each.case for each in trials if each.case is not None]
    columns = {name: [case.get(name) for case in cases] for name in rules.inputs}
    rows = rules.engine.encode(columns, len(cases))
    side, graph = rules.circuit.side, rules.circuit.graph
    written = {
        branch.span for each in rules.file.statements for branch in getattr(each, "branches", ())
    }
    homes = {each.span.source for each in rules.file.statements[:1]}
    own = [
        r
        for r in side.applies
        if r.span in written or r.span.source.home in homes - {r.span.source}
    ]
    counts = {rule: side.applies[rule] & ~graph.any(side.vetoes(rule)) for rule in own}
    results = rules.engine.evaluate(tuple(map(in_any_item, counts.values())), rows)
    fired = {rule.span for rule, column in zip(own, results, strict=True) if column.any()}
    found_rows = set()
    for rule in own:
        if rule.lookup:
            row = graph.where(counts[rule], side.rows[rule.lookup], -1.0)
            listed = rules.program.lists.get(rule.variable)
            (column,) = rules.engine.evaluate((row,), rows, for_items_of=listed)
            found_rows |= {rule.lookup.sheet.label(int(x)) for x in column.tolist() if x >= 0}
    if any(rule.lookup for rule in own):
        variables = spelt_out(rules.program, lambda sheet: sheet.rows.values()).variables
        of_rows = (r for v in variables.values() for r in v.rules if r not in side.applies)
        own = [r for r in own if not r.lookup] + [r for r in of_rows if r.span.source.home in homes]
        fired |= {rule.span for rule in own if rule.label in found_rows}
    firsts = {rule.span: rule for rule in sorted(own, key=lambda rule: rule.place, reverse=True)}
    return {rule: span in fired for span, rule in reversed(firsts.items())}


def junit_xml(suites: Mapping[str, Sequence[Trial] | RulelangError]) -> str:
    """Write trials as JUnit XML.

    Args:
        suites: For each file, its trials, or the error that kept it from running.

    Returns:
        The document.
    """
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    def clean(text: object) -> str:
        lines = "\n".join(map(printable, str(text).split("\n")))
        return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", lines)

    root = Element("testsuites", name="rulelang")
    for file, trials in suites.items():
        suite = SubElement(root, "testsuite", name=clean(file))
        if isinstance(trials, RulelangError):
            case = SubElement(suite, "testcase", name="load", classname=clean(file))
            SubElement(case, "error", message="cannot be run").text = clean(trials)
            continue
        for trial in trials:
            fields = {
                "name": trial.title,
                "classname": file,
                "file": trial.file,
                "line": trial.line,
            }
            case = SubElement(suite, "testcase", {k: clean(v) for k, v in fields.items()})
            if not trial.passed:
                message = clean(f"expected {trial.expected}; found {trial.found}")
                SubElement(case, "failure", message=message).text = clean(trial.failure)
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _judged(rules: RuleBase) -> Iterator[tuple[Verdict, Result | None]]:
    for number, test in enumerate(rules.program.tests):
        try:
            own, case = _for_test(rules, test)
            result = own.run(case)
        except CaseError as error:
            yield Verdict(test, False, str(error)), None
            continue
        found = "; ".join(map(result.describe, _expected_values(own, own.program.tests[number])))
        trace = result.evaluation.trace
        for (name, text), leaf in own.circuit.wordings.items():
            trace[leaf] = (
                math.nan if result[name] is None else fold(show(result[name])) == fold(text)
            )
        passed = trace[own.circuit.tests[number].true]
        yield Verdict(test, passed, found or "the expectation is not true"), result


def _for_test(rules: RuleBase, test: Test) -> tuple[RuleBase, Mapping[str, object]]:
    """With lists, the rules are unrolled for every item that is given or that a test names."""
    if not (lists := rules.program.list_names):
        return rules, test.given
    case = flattened(rules.program, test.given)
    nodes = (node for each in rules.program.tests for node in walk(each.expect))
    named = [place[2] for node in nodes if (place := place_of(getattr(node, "name", "")))]
    return rules.unrolled(*(max(1, case.get(n) or 0, *named) for n in lists), tests=True), case


def _expected_values(rules: Model, test: Test) -> dict[str, Value | None]:
    """The variables that a test reads, through lets too, each with the value that it names."""
    values: dict[str, Value | None] = {}
    expressions, lets = [test.expect], dict(rules.program.lets)
    for expression in expressions:
        nodes = walk(expression)
        negations = (each for each in nodes if isinstance(each, Logic) and each.operator == "not")
        denied = {inner for each in negations for inner in walk(each)}
        for node in nodes:
            if isinstance(node, Read | Query) and node.name in lets:
                expressions.append(lets.pop(node.name).value)
            elif isinstance(node, Read | Query) and node.name in rules.program.variables:
                named = isinstance(node, Query) and node.operator == "in" and node.values
                values.setdefault(node.name, named[0] if named and node not in denied else None)
    return values


def _why(result: Result, expected: Mapping[str, Value | None]) -> str:
    """How each result came about, and what kept it from the value that was expected."""
    from rulelang.explain import told_once

    concluded = [name for name in expected if result.rules.program.variables[name].concluded]
    wrong = [name for name in concluded if expected[name] is None or expected[name] != result[name]]
    stories = []
    for name in wrong or concluded:
        is_named = name in wrong and isinstance(expected[name], str)
        stories += [result.why_not(name, expected[name])] if is_named else []
        stories.append(result.explain(name))
    return "\n".join(told_once(stories))


class _Table:
    """Input columns give a case. Any other variable's column, or `expected NAME`, checks it."""

    def __init__(self, rules: RuleBase, path: str | os.PathLike[str], tolerance: float) -> None:
        self._rules, self._path, self._tolerance = rules, path, tolerance
        self._explained = 0

    def trials(self) -> list[Trial]:
        from rulelang.explain.rows import cell_reader
        from rulelang.tables.reader import open_table
        from rulelang.tables.texts import cells_of

        trials: list[Trial] = []
        variables = self._rules.program.variables
        source = as_table_file(self._path)
        # A last row that is called sum, and adds up, is a test like any other.
        with open_table(replace(source, footer=source.footer or 0), list(variables)) as table:
            self._find_columns(table.headers)
            for batch in table.batches():
                columns = [cells_of(table.cells(batch, i)) for i in range(len(batch.columns))]
                self._readers = {
                    (name, i): cell_reader(self._as_column(name), table.marks.get(i))
                    for name, i in (*self._inputs.items(), *self._expected)
                }
                self._headers = table.headers
                for index, cells in enumerate(zip(*columns, strict=True)):
                    row = len(trials) + 1
                    line = row + 1 if batch.lines is None else int(batch.lines[index])
                    title = next((show(cells[i]) for i in self._titles if cells[i]), f"row {row}")
                    trials.append(self._trial(Trial(title, str(self._path), line, False), cells))
        return trials

    def _as_column(self, name: str) -> Variable:
        """A result that is a list is written as one."""
        program = self._rules.program
        variable = program.variables[name]
        is_list = variable.is_collected or name in program.lists
        return replace(variable, domain=List({"": variable.domain})) if is_list else variable

    def _find_columns(self, headers: list[str]) -> None:
        from rulelang.tables.headers import account_for_default, locate, resembles

        variables = self._rules.program.variables
        concluded = [name for name, each in variables.items() if each.concluded]
        spellings = {
            f"{word} {name}": name for word in ("expect", "expected") for name in concluded
        }
        spellings |= {name: name for name in (*self._rules.inputs, *concluded)}
        found = locate(spellings, headers)
        self._inputs = locate_inputs(self._rules.inputs, headers)
        found |= self._inputs
        self._expected = [(spellings[s], i) for s, i in found.items() if s not in self._inputs]
        spare = [i for i in range(len(headers)) if i not in found.values()]
        self._titles = [i for i in spare if fold(headers[i]) in _TITLES]
        present = {spellings[each] for each in found}
        lacking = [each for each, name in spellings.items() if name not in present]
        ignored = [headers[i] for i in spare if i not in self._titles]
        for header in ignored:
            # A misspelt column would otherwise be a check that cannot fail.
            wanted = concluded if "expect" in fold(header) else lacking
            alike = (each for each in wanted if resembles(header, each))
            if match := next(alike, None) or nearest(loose(header), lacking):
                raise FileError(f"{self._path} has a column '{header}'; did you mean '{match}'?")
        if ignored := [f"'{header}'" for header in ignored if header.strip()]:
            remark(f"{self._path}: nothing reads or checks the columns {listing(ignored)}")
        for name in (name for name in self._rules.inputs if name not in found):
            account_for_default(variables[name], ())
        if not self._expected:
            raise FileError(f"{self._path} has no column to check; add one of {listing(concluded)}")

    def _trial(self, trial: Trial, cells: Sequence[Any]) -> Trial:
        try:
            given = cells_by_input(self._inputs, self._headers, lambda i: [cells[i]])
            case = {n: self._readers[n, i](given[n][0]) for n, i in self._inputs.items()}
            asked = [(n, self._wanted(n, cells, i)) for n, i in self._expected]
            wanted = [(name, value) for name, value in asked if value is not None]
            result = self._rules.run(case)
        except CaseError as error:
            return trial._replace(expected="a valid row", found=str(error))
        if not wanted:
            return trial._replace(
                expected="something to check", found="every expected cell is empty"
            )
        wrong = {name: value for name, value in wanted if not self._agrees(result, name, value)}
        if not wrong:
            return trial._replace(passed=True, case=result.case)
        self._explained += 1
        values = {name: None if isinstance(v, Status) else v for name, v in wrong.items()}
        return trial._replace(
            expected="; ".join(
                f"{n}{':' if isinstance(v, Status) else ' ='} {show(v)}" for n, v in wrong.items()
            ),
            found="; ".join(map(result.describe, wrong)),
            why=_why(result, values) if self._explained <= _MOST_EXPLAINED else "",
            case=result.case,
        )

    def _wanted(self, name: str, cells: Sequence[Any], column: int) -> Value | None:
        """A value or a status; None where the cell asks for nothing."""
        word = fold(str(cells[column]))
        own = self._rules.program.variables[name].domain.by_text
        if word in STATUSES and word not in map(fold, own):
            return Status(word)
        return self._readers[name, column](cells[column])

    def _agrees(self, result: Result, name: str, wanted: Any) -> bool:
        if isinstance(wanted, Status):
            return result.status(name) is wanted
        value: Any = result[name]
        if isinstance(value, list) and isinstance(wanted, list):
            if self._rules.program.variables[name].is_collected:
                value, wanted = (sorted(set(each), key=_in_order) for each in (value, wanted))
            pairs = zip(value, wanted, strict=False)
            return len(value) == len(wanted) and all(self._is_near(name, *each) for each in pairs)
        return self._is_near(name, value, wanted)

    def _is_near(self, name: str, value: object, wanted: object) -> bool:
        if name in self._rules.program.joined and isinstance(value, str):
            return fold(value) == fold(show(wanted))
        if isinstance(value, float) and isinstance(wanted, float):
            miss = nearest_decimal(abs(value - wanted), max(abs(value), abs(wanted)))
            if miss <= self._tolerance:
                return True
        return self._rules.circuit.is_same(name, value, wanted)


def _in_order(value: object) -> tuple[float, str]:
    return (value, "") if isinstance(value, float) else (0.0, show(value))
