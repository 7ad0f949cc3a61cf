"""Reads the rows of a decision table from a file, and keeps long runs of like rows as lookups.

A fee sheet's rows differ only in a key and a fee. One rule stands for all such rows, so that they
cost a dict entry each:

    if code = "c1" and region = north then fee := 19.99       if the sheet has a row for code
    if code = "c2" and region = north then fee := 45             and region = north
    ...                                                       then fee := that row's fee
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rulelang.errors import Source, Span
from rulelang.syntax import tree
from rulelang.syntax.printer import print_expression, print_name
from rulelang.syntax.words import DOTTED, QUOTED, quote
from rulelang.values import Bool, Domain, show

_COMPARISON = r"(<=|>=|!=|<|>|=)\s*(.+)"
_INTERVAL = r"([\[(\]]?)\s*(.+?)\s*\.\.\s*(.+?)\s*([\])\[]?)"
_FEW_VALUES, FEWEST_LOOKED_UP = 12, 100
"""A column with no more values is tested, not looked up. So is a shorter run of rows."""


def words_of_test(subject: str, item: str, value: Callable[[str], str]) -> str:
    """One test of a cell as rule text. `value` gives the rule text for one value."""
    if item.lower() in ("true", "false"):
        return "not " * (item.lower() == "false") + bracketed(subject)
    if found := re.fullmatch(_COMPARISON, item):
        return f"{subject} {found[1]} {value(found[2])}"
    if ".." in re.sub(QUOTED, "", item) and (found := re.fullmatch(_INTERVAL, item)):
        above, below = "<=" if found[1] in "[" else "<", "<=" if found[4] in "]" else "<"
        return f"{value(found[2])} {above} {subject} {below} {value(found[3])}"
    return f"{subject} {'is' if item.lower() == 'unknown' else '='} {value(item)}"


def bracketed(text: str) -> str:
    return text if re.fullmatch(rf"{DOTTED}|{QUOTED}", text) else f"({text})"


class Words(str):
    """A cell that is not one value, as rule text; empty if the cell is."""


class Column:
    """One column of a file. A cell is data, so only what its domain read reaches the rule text."""

    def __init__(self, name: str, domain: Domain, sets: Sequence[str], is_test: bool) -> None:
        self.name, self.domain, self.is_test, self._sets = name, domain, is_test, sets
        self.cells: list[Any] = []
        """Each is a value, `Words`, or the ValueError that says why it is neither."""
        self.is_varied = False

    def read(self, cells: Sequence[Any], mark: Any) -> None:
        # As keys, true would pass for 1, so only texts are remembered.
        texts = {each: self._cell(each, mark) for each in {x for x in cells if type(x) is str}}
        self.cells = [texts[x] if type(x) is str else self._cell(x, mark) for x in cells]
        self.is_varied = not isinstance(self.domain, Bool) and len(set(self.cells)) > _FEW_VALUES

    def _cell(self, cell: Any, mark: Any) -> Any:
        domain, text = self.domain, "" if cell is None else show(cell).strip()
        if not text or (text == "-" and text not in domain.by_text):
            return Words()
        if text in self._sets:
            return Words(self._said(quote(text, '"')))
        try:
            return self._value(cell, mark, domain)
        except ValueError as reason:
            if not (
                self.is_test and isinstance(cell, str) and domain.numeric and not domain.values
            ):
                return reason

        def end(piece: str) -> str:
            # The end of a band may lie outside the range, or between two amounts.
            return _written(self._value(piece, mark, domain if piece == text else type(domain)()))

        try:
            item = text if text.lower() not in ("true", "false") else f"={text}"
            return Words(words_of_test(self._subject, item, end))
        except ValueError as reason:
            return reason

    @staticmethod
    def _value(cell: Any, mark: Any, domain: Domain) -> Any:
        if (value := domain.read(cell, mark)) is not None:
            return show(value) if domain.is_coded else value
        if not domain.could_hold(text := show(cell).strip()):
            raise ValueError("is no value; leave the cell empty if any will do")
        return text

    @cached_property
    def _subject(self) -> str:
        is_plain = all(print_name(part) == part for part in self.name.split("."))
        # After a dot, a statement's first word could be taken for a new statement.
        is_bare = is_plain and not re.search(
            r"(?i)\.(use|test|rule|type|input|var|output|let|prior|rate)$", self.name
        )
        return self.name if is_bare else print_name(self.name)

    def _said(self, value: str) -> str:
        return f"{self._subject} {'=' if self.is_test else ':='} {value}"

    def words(self, row: int) -> str:
        """A cell's test or conclusion as rule text. Rows count from 0."""
        cell = self.cells[row]
        return cell if isinstance(cell, Words) else self._said(_written(cell))


def _written(value: Any) -> str:
    return print_expression(tree.Literal(value))


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """The rows of a table file that differ only in their `keys` and in their `looked_up` values."""

    table: str
    file: str
    home: Source
    columns: Sequence[Column]
    lines: Sequence[int]
    keys: tuple[Column, ...]
    looked_up: tuple[Column, ...]
    rows: dict[tuple[Any, ...], int]
    """The row, from 0, for each combination of the keys' values."""

    def label(self, row: int) -> str:
        return f"{self.table} row {row + 1}"

    def key_words(self, row: int) -> str:
        return " and ".join(each.words(row) for each in self.keys)

    def spans(self, rows: Sequence[int]) -> dict[int, Span]:
        """For each of these rows, the rule that it stands for, on its own line of the file."""
        pieces, ends, length, line = [], {}, 0, 1
        for row in sorted(rows):
            sides = (
                filter(None, (each.words(row) for each in self.columns if each.is_test == side))
                for side in (True, False)
            )
            gap, words = self.lines[row] - line, f"if {' and '.join(next(sides))} then "
            words += ", ".join(next(sides))
            pieces.append("\n" * gap + words)
            ends[row] = length + gap, length + gap + len(words)
            length, line = ends[row][1], self.lines[row]
        source = Source(self.file, "".join(pieces), self.home)
        return {row: Span(source, *each) for row, each in ends.items()}


class Run(NamedTuple):
    keys: tuple[Column, ...]
    looked_up: tuple[Column, ...]
    rows: dict[tuple[Any, ...], int]


def runs_of(columns: Sequence[Column], is_chain: bool) -> Iterator[Run]:
    """The rows that are worth looking up.

    In a chain the order counts, so only its first rows are, for as long as they exclude each other.
    """
    varied = [each for each in columns if each.is_varied]
    shapes = [
        [x if isinstance(x, Words) else None for x in each.cells] if each.is_varied else each.cells
        for each in columns
    ]
    alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for row, shape in enumerate(zip(*shapes, strict=True)):
        if is_chain and any(
            c.is_test and isinstance(x, Words) for c, x in zip(columns, shape, strict=True)
        ):
            break
        alike[shape].append(row)
    if is_chain and not _are_distinct(columns, sum(map(len, alike.values()))):
        return
    for rows in alike.values():
        plain = [each for each in varied if not isinstance(each.cells[rows[0]], Words)]
        keys = tuple(each for each in plain if each.is_test)
        if keys and len(rows) >= FEWEST_LOOKED_UP:
            # Of rows with the same keys the first is looked up, and the others stay rules.
            values = zip(
                *([each.cells[row] for row in reversed(rows)] for each in keys), strict=True
            )
            found = dict(reversed(dict(zip(values, reversed(rows), strict=True)).items()))
            yield Run(keys, tuple(each for each in plain if not each.is_test), found)


def _are_distinct(columns: Sequence[Column], count: int) -> bool:
    tests = (each.cells[:count] for each in columns if each.is_test)
    return len(set(zip(*tests, strict=True))) == count
