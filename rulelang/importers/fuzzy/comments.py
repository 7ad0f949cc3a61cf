"""Sets statements out as text, with the original's comments beside what they were about."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from textwrap import wrap
from typing import NamedTuple

from rulelang.errors import NOWHERE, Diagnostic, Span, printable
from rulelang.importers.fuzzy.system import System, Word
from rulelang.importers.messages import Notes
from rulelang.syntax import tree
from rulelang.syntax.printer import WIDTH, print_file


class Passage(NamedTuple):
    statement: tree.Statement | None
    origin: Span | None
    remarks: tuple[str, ...] = ()
    apart: bool = False
    """Whether an empty line comes first."""


class Draft(NamedTuple):
    text: str
    origins: list[Span]
    """For each line, the place in the original that it comes from."""
    notes: tuple[Diagnostic, ...]


class _Piece(NamedTuple):
    text: str
    origin: Span | None


def draft(system: System, passages: Sequence[Passage], notes: Notes) -> Draft:
    file = PurePath(system.span.source.name).name
    title = f"{system.name}, converted from {file}" if system.name else f"Converted from {file}"
    opening = [each.text for each in system.comments if each.span.end <= system.span.start]
    said = [line for each in notes.sentences() for line in wrap(printable(each), WIDTH - 2)]
    pieces = [_Piece(line, None) for line in _remarks([title, system.description, *opening, *said])]
    pieces += (piece for passage in passages for piece in _pieces(passage))
    lines: list[str] = []
    origins = []
    for text, origin in _commented(pieces, system.comments[len(opening) :]):
        if text or lines[-1]:
            lines += text.split("\n")
            origins += [origin or system.span] * (text.count("\n") + 1)
    return Draft("\n".join(lines).rstrip() + "\n", origins, notes.in_order())


def _remarks(texts: Iterable[str], indent: str = "") -> list[str]:
    lines = (line for text in texts for line in text.expandtabs(2).split("\n"))
    return [f"{indent}# {printable(line).strip()}" for line in lines if line.strip()]


def _pieces(passage: Passage) -> Iterator[_Piece]:
    statement, origin, remarks, apart = passage
    if apart:
        yield _Piece("", None)
    for line in _remarks(remarks):
        yield _Piece(line, None if statement else origin)
    if statement is None:
        return
    if isinstance(statement, tree.Declaration) and statement.sets:
        origins = [origin, *(each.span for each in statement.sets), None]
        # The printer would read the spans as places in rule text.
        sets = tuple(replace(each, span=NOWHERE) for each in statement.sets)
        yield from map(_Piece, _printed(replace(statement, sets=sets)).split("\n"), origins)
    else:
        yield _Piece(_printed(statement), origin)


def _printed(statement: tree.Statement) -> str:
    return print_file(tree.File((statement,))).rstrip("\n")


def _commented(pieces: list[_Piece], comments: Sequence[Word]) -> Iterator[_Piece]:
    """A comment goes beside what stood on its line, or else above what came next."""
    anchors = sorted((origin.start, at, origin) for at, (_, origin) in enumerate(pieces) if origin)
    starts = [start for start, _, _ in anchors]
    above: dict[int, list[str]] = defaultdict(list)
    beside: dict[int, str] = {}
    for text, span in comments:
        following = bisect_left(starts, span.start)
        _, at, before = anchors[max(following - 1, 0)]
        lines = _remarks([text])
        same_line = following and before.source.line_of(before.end) == span.line
        if same_line and len(lines) == 1 and at not in beside and pieces[at].text[0] != "#":
            beside[at] = f"  {lines[0]}"
        elif same_line or following < len(anchors):
            above[at if same_line else anchors[following][1]].append(text)
        else:
            above[len(pieces)].append(text)
    for at, (text, origin) in enumerate([*pieces, _Piece("", None)]):
        indent = "  " * text.startswith("  ")
        yield from (_Piece(line, origin) for line in _remarks(above.get(at, ()), indent))
        yield _Piece(text + beside.get(at, ""), origin)
