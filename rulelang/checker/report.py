"""Collects diagnostics, so that one run finds every mistake and reports each once."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from rulelang.base import limits
from rulelang.errors import Diagnostic, RuleError, Source, Span
from rulelang.syntax import tree

Item = TypeVar("Item")
Checked = TypeVar("Checked")


class Mistake(Exception):
    """Abandons the part being checked. Whatever there was to report has been reported."""


class Report:
    def __init__(self) -> None:
        self.errors: list[Diagnostic] = []
        self.warnings: list[Diagnostic] = []
        self.unread_words: set[str] = set()
        self.file_missing = False
        self._bad_headings: set[tuple[Source, str]] = set()

    def error(self, code: str, span: Span, message: str, hint: str) -> Mistake:
        if code == "unknown-name" and _is_from_heading(span):
            # Every row of the table repeats the heading, which is one mistake.
            if (span.source, span.text) in self._bad_headings:
                return Mistake()
            self._bad_headings.add((span.source, span.text))
        self.errors.append(self._diagnostic("error", code, span, message, hint))
        if len(self.errors) > limits.REPORTED_ERRORS:
            message = f"more than {limits.REPORTED_ERRORS} errors; the rest were not looked for"
            last = Diagnostic("error", "limit", message, "mend these and check again", span)
            raise RuleError([*in_order(self.errors[: limits.REPORTED_ERRORS]), last])
        return Mistake()

    def warn(self, code: str, span: Span, message: str, hint: str) -> None:
        self.warnings.append(self._diagnostic("warning", code, span, message, hint))

    def _diagnostic(
        self, severity: Any, code: str, span: Span, message: str, hint: str
    ) -> Diagnostic:
        if span.source.cells:
            _, span, place = span.source.cell_at(span.start)
            message = f"{place}: {message}"
        return Diagnostic(severity, code, message, hint, span)

    def excuses(self, word: str) -> bool:
        """Whether an error about this word may only follow from a statement that was not read."""
        return self.file_missing or word in self.unread_words

    def drop_allowed(self, file: tree.File) -> None:
        """Drop the warnings that the file's comments silence."""
        if silenced := allowances(file):
            source = file.comments[0].source
            self.warnings = [
                w
                for w in self.warnings
                if w.span.source is not source or (w.line, w.code) not in silenced
            ]


def _is_from_heading(span: Span) -> bool:
    return bool(span.source.cells) and span.text not in span.source.cell_at(span.start)[1].text


def allowances(file: tree.File) -> set[tuple[int, str]]:
    """Each line and code that `# allow: CODE` silences, on a statement or just above it."""
    allowed: dict[int, list[str]] = {}
    for comment in file.comments:
        if match := re.search(r"(?i)\ballow:\s*([\w-]+(?:\s*,\s*[\w-]+)*)", comment.text):
            allowed[comment.line] = re.findall(r"[\w-]+", match[1].lower())
    silenced = set()
    for statement in file.statements if allowed else ():
        source, first = statement.span.source, statement.span.line
        while first > 1 and source.line_text(first - 1).lstrip().startswith("#"):
            first -= 1
        lines = range(first, source.line_of(statement.span.end - 1) + 1)
        codes = {code for line in lines for code in allowed.get(line, ())}
        silenced |= {(line, code) for line in lines for code in codes}
    return silenced


def each(check: Callable[[Item], Checked], items: Iterable[Item]) -> tuple[Checked, ...]:
    """Check all the items, even after a mistake in one."""
    checked, failed = [], False
    for item in items:
        try:
            checked.append(check(item))
        except Mistake:
            failed = True
    if failed:
        raise Mistake
    return tuple(checked)


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """By place, and once each: a file used twice, or a shared type, repeats its mistakes."""
    unique = {(d.file, d.span.start, d.code): d for d in reversed(list(diagnostics))}
    return [unique[key] for key in sorted(unique)]
