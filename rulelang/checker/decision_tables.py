"""Writes a decision table out as the rules that it stands for, one to a row.

    table risk: hit=first
    | if score | debt / income | then risk |
    | < 100    |               | high      |      if score < 100 then risk := high
    | 100..120 | <= 0.4        | medium    |      else if 100 <= score and score <= 120 and ...
    | -        | -             | low       |      else risk := low

The rules are parsed from text in which each is on its row's own line, so their places are true. The
report takes a mistake in that text back to its cell.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from rulelang.base import limits
from rulelang.checker.declarations import Declarations, distinct_options
from rulelang.checker.modules import Module
from rulelang.checker.program import Variable
from rulelang.checker.report import Mistake, Report
from rulelang.checker.sheets import Column, Sheet, bracketed, runs_of, words_of_test
from rulelang.errors import RulelangError, Source, Span, listing
from rulelang.syntax import tree
from rulelang.syntax.parser import parse
from rulelang.syntax.words import QUOTED, WORD, quote
from rulelang.values import quoted, show

ReadTable: TypeAlias = Callable[[Path, Sequence[str]], tuple[list[int], list[list[Any]], list[Any]]]
"""From a file and some names to each row's line, those columns' cells, and the columns' marks."""
_OPTIONS = ("p", "evidence", "weight", "priority", "ref")


class _Cell(NamedTuple):
    words: str
    """Its test, conclusion or option as rule text; empty if it has none."""
    span: Span
    place: str


class _Row(NamedTuple):
    number: int
    line: int
    tests: list[_Cell]
    conclusions: list[_Cell]
    options: list[_Cell]
    sheet: Sheet | None = None


def expand_tables(modules: list[Module], read: ReadTable | None, report: Report) -> None:
    """Replace each table in the modules' trees by rules."""
    tables = [n for module in modules for n in module.file.statements if isinstance(n, tree.Table)]
    if not tables:
        return
    variables = Declarations(modules, Report()).variables
    for module in modules:
        statements: list[tree.Statement] = []
        for node in module.file.statements:
            if not isinstance(node, tree.Table):
                statements.append(node)
                continue
            try:
                statements += _Table(node, module, variables, report).rules(read)
            except Mistake:
                report.unread_words.update(re.findall(WORD, node.span.text))
                report.file_missing |= bool(node.path)
        module.file = replace(module.file, statements=tuple(statements))


class _Table:
    def __init__(
        self, node: tree.Table, module: Module, variables: dict[str, Variable], report: Report
    ) -> None:
        self._node, self._module, self._variables, self._report = node, module, variables, report
        self._name = module.qualify(node.label.text)

    def rules(self, read: ReadTable | None) -> list[tree.Rule]:
        hit = distinct_options(self._node.options, ("hit",), self._report).get("hit")
        if hit and getattr(hit.value, "text", "").lower() != "first":
            hint = "write hit=first, or leave it out for rows that are independent"
            raise self._report.error("bad-option", hit.span, f"there is no {hit.span.text}", hint)
        rows = list(self._from_file(read, bool(hit)) if self._node.path else self._as_written())
        parsed = parse(self._text(rows, bool(hit)))
        for error in parsed.errors:
            self._report.error(error.code, error.span, error.message, error.hint)
        rules = [each for each in parsed.file.statements if isinstance(each, tree.Rule)]
        if parsed.errors:
            raise Mistake
        if sum(len(each.branches) for each in rules) != len(rows):
            message, hint = "a cell of this table holds more than a test or a value", "quote it"
            raise self._report.error("syntax", self._node.span, message, hint)
        remaining = iter(rows)

        def labelled(branch: tree.Branch) -> tree.Branch:
            row = next(remaining)
            conclusions = branch.conclusions * any(each.words for each in row.conclusions)
            label = self._name if row.sheet else f"{self._name} row {row.number}"
            return replace(branch, conclusions=conclusions, label=label, sheet=row.sheet)

        return [replace(each, branches=tuple(map(labelled, each.branches))) for each in rules]

    def _text(self, rows: list[_Row], is_chain: bool) -> Source:
        pieces: list[str] = []
        cells, length, line = [], 0, 1

        def write(text: str, row: Sequence[_Cell] = (), between: str = "", none: str = "") -> None:
            nonlocal length
            filled = [each for each in row if each.words]
            pieces.append(text + (between.join(each.words for each in filled) or none))
            start, length = length + len(text), length + len(pieces[-1])
            for each in filled:
                cells.append((start, each.span, each.place))
                start += len(each.words) + len(between)

        for row in rows:
            write("\n" * (row.line - line) + " else " * (is_chain and row is not rows[0]))
            line = max(line, row.line)
            is_rest = is_chain and row is rows[-1] and row is not rows[0] and not row.sheet
            if not is_rest or any(each.words for each in row.tests):
                write("if ", row.tests, " and ", "true")
                write(" then ")
            # A row that concludes nothing still stops the later ones.
            write("", row.conclusions, ", ", "nothing")
            write(" ", row.options, " ")
        home = self._node.span.source
        source = Source(cells[0][1].source.name if cells else home.name, "".join(pieces), home)
        source.cells = cells
        return source

    def _as_written(self) -> Iterator[_Row]:
        header, *rows = [each for each in self._node.rows if not each.is_dashes] or self._node.rows
        heads = [re.sub(r"(?i)^(if|then)\b\s*", "", each.text) for each in header.cells]
        starts = [i for i, each in enumerate(header.cells) if re.match(r"(?i)then\b", each.text)]
        if len(starts) != 1 or not all(heads) or not re.match(r"(?i)if\b", header.cells[0].text):
            hint = "write one such as | if score | then risk |"
            raise self._report.error("syntax", header.span, "this is no header of a table", hint)
        first = last = starts[0] + 1
        while last < len(heads) and heads[last].lower() not in _OPTIONS:
            last += 1
        for head, cell in list(zip(heads, header.cells, strict=True))[last:]:
            if self._module.qualify(head) in self._variables or head.lower() not in _OPTIONS:
                message = f"'{head}' could be an option or a variable"
                hint = "the options go last; put a variable's name in backticks"
                raise self._report.error("ambiguous-name", cell.span, message, hint)
        for number, row in enumerate(rows, 1):
            if len(row.cells) != len(heads):
                message = f"{self._name} row {number} has {len(row.cells)} cells, not {len(heads)}"
                raise self._report.error("syntax", row.span, message, "write - in an empty one")
            cells = []
            for i, (head, cell) in enumerate(zip(heads, row.cells, strict=True)):
                text, place = cell.text, f"{self._name} row {number}, column '{head}'"
                if (
                    re.search(r"(?<![\w.(])\d+,\d", re.sub(rf"{QUOTED}|\w\(.*\)", "", text))
                    and head != "ref"
                ):
                    message = f"{place}: {text} could be one number or two"
                    hint = "remove the comma, or put a space after it"
                    raise self._report.error("ambiguous-number", cell.span, message, hint)
                write = _tests if i < first - 1 else _conclusion if i < last else _option
                cells.append(
                    _Cell("" if text in ("", "-") else write(head, text), cell.span, place)
                )
            yield _Row(
                number, row.span.line, cells[: first - 1], cells[first - 1 : last], cells[last:]
            )

    def _from_file(self, read: ReadTable | None, is_chain: bool) -> Iterator[_Row]:
        node, report = self._node, self._report
        assert node.path
        names = [*node.tested, *node.concluded]
        for each in names:
            if self._module.qualify(each.text) not in self._variables:
                message = f"'{each.text}' needs a declared domain, to read its column by"
                raise report.error(
                    "needs-domain", each.span, message, "declare it, as text if it is any"
                )
        path = self._module.folder / str(node.path.value).replace("\0", "")
        try:
            if read is None:
                raise RulelangError("no table file can be read here")
            lines, cells, marks = read(path, [each.text for each in names])
        except RulelangError as error:
            message, hint = _without_options(str(error)), "the path starts from this file's folder"
            if os.path.exists(path):
                hint = f"it must be a table with the columns {listing([x.text for x in names])}"
            raise report.error("use-not-found", node.path.span, message, hint) from None
        self._module.tables.append(path.resolve())
        if len(lines) > limits.TABLE_ROWS:
            message = f"{path} has more than {limits.TABLE_ROWS:,} rows"
            raise report.error("limit", node.path.span, message, "join it to the cases instead")
        columns = []
        for i, (name, own, mark) in enumerate(zip(names, cells, marks, strict=True)):
            variable = self._variables[self._module.qualify(name.text)]
            columns.append(
                Column(name.text, variable.domain, list(variable.sets), i < len(node.tested))
            )
            columns[-1].read(own, mark)
        is_sound = not any(ValueError in map(type, each.cells) for each in columns)
        is_crisp = not any(self._variables[self._module.qualify(x.text)].sets for x in names)
        sheets, written = dict[int, Sheet](), set(range(len(lines)))
        for run in runs_of(columns, is_chain) if is_sound and is_crisp else ():
            sheet = Sheet(self._name, str(path), node.span.source, columns, lines, *run)
            written.difference_update(run.rows.values())
            sheets[min(run.rows.values())] = sheet
        if len(written) > limits.WRITTEN_TABLE_ROWS and is_sound:
            message = f"{path} has more than {limits.WRITTEN_TABLE_ROWS:,} rows with no key"
            raise report.error("limit", node.path.span, message, "join it to the cases instead")
        rows = sorted([*written, *sheets])
        yield from self._rows(str(path), {row: lines[row] for row in rows}, cells, columns, sheets)

    def _rows(
        self,
        file: str,
        lines: dict[int, int],
        cells: list[list[Any]],
        columns: list[Column],
        sheets: dict[int, Sheet],
    ) -> Iterator[_Row]:
        """The rows that become rule text. A sheet's first row stands for it, less its keys."""
        shown = {line: [_on_one_line(each[row]) for each in cells] for row, line in lines.items()}
        texts = (shown.get(line, ()) for line in range(1, max(shown, default=0) + 1))
        source, errors = Source(file, "\n".join(map(" | ".join, texts))), len(self._report.errors)
        for row, line in lines.items():
            own, start, sheet = [], source.line_starts[line - 1], sheets.get(row)
            for column, written, text in zip(columns, cells, shown[line], strict=True):
                span, place = (
                    Span(source, start, start + len(text)),
                    f"{self._name} row {row + 1}, column '{column.name}'",
                )
                start, is_key = span.end + 3, sheet and column in sheet.keys
                if is_bad := isinstance(reason := column.cells[row], ValueError):
                    message = _without_options(f"{place}: {quoted(written[row])} {reason}")
                    hint = f"give a value of {column.domain}, in a form that has one meaning"
                    self._report.error("outside-domain", span, message, hint)
                own.append(_Cell("" if is_key or is_bad else column.words(row), span, place))
            tested = len(self._node.tested)
            yield _Row(row + 1, line, own[:tested], own[tested:], [], sheet)
        if len(self._report.errors) > errors:
            raise Mistake


def _without_options(message: str) -> str:
    """No option of a command applies to a decision table's file, so none is advised."""
    return re.sub(r"[;\n][^;\n]* --[a-z].*$", "", message)


def _on_one_line(cell: object) -> str:
    return "" if cell is None else " ".join(show(cell).split())


def _tests(subject: str, cell: str) -> str:
    if denied := re.fullmatch(r"(?is)not\b\s*(.+)", cell):
        return f"not {bracketed(_tests(subject, denied[1]))}"
    items = re.findall(rf"(?:{QUOTED}|\w\([^()]*\)|[^,])+", cell)
    tests = [words_of_test(subject, each.strip(), str) for each in items]
    joined = " or ".join(tests)
    # The row joins its cells with `and`, which binds tighter.
    return f"({joined})" if re.search(r"(?i)\bor\b", re.sub(QUOTED, "", joined)) else joined


def _conclusion(name: str, cell: str) -> str:
    is_condition = re.search(r"(?i)[<>=]|\b(and|or|in|is)\b", re.sub(QUOTED, "", cell))
    return f"{name} := {bracketed(cell) if is_condition else cell}"


def _option(key: str, cell: str) -> str:
    is_bare = key.lower() == "ref" and not re.fullmatch(QUOTED, cell)
    return f"{key}={quote(cell, chr(34)) if is_bare else cell}"
