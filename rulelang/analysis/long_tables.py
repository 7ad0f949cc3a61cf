"""Chooses the rows of long keyed tables that reasoning looks at.

Two keys are of one *kind* if their rows test the same other things, agree or disagree alike, and
conclude values that lie alike among the numbers written in the rules. What holds of one key then
holds of the other, unless the rules compute with those values. So `check` takes one key of each
kind, and those with the least and the greatest values. `diff` adds the keys whose rows differ.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice, repeat
from typing import Any

from rulelang.checker.dependencies import all_nodes
from rulelang.checker.program import Constant, Program, Query
from rulelang.checker.sheets import Sheet
from rulelang.checker.spelling_out import sheets_of, spelt_out
from rulelang.values import Category
from rulelang.values.date import day_number

_MOST_ROWS = 2_000
"""Up to here every row is reasoned about."""
_Key = tuple[str, Any]
"""The name of a sheet's first key column, and a value of it."""


def is_sampled(program: Program) -> bool:
    """Whether reasoning leaves out some rows of its tables."""
    return sum(len(sheet.rows) for sheet in sheets_of(program)) > _MOST_ROWS


def with_chosen_rows(programs: Sequence[Program]) -> tuple[list[Program], bool]:
    """The programs with rules in place of lookups, and whether a key that matters is left out."""
    if not any(map(is_sampled, programs)):
        return [spelt_out(each, lambda sheet: sheet.rows.values()) for each in programs], False
    rows = [_rows_by_key(each) for each in programs]
    chosen = _changed(programs) if len(rows) == 2 else {}
    for program, own in zip(programs, rows, strict=True):
        chosen |= _of_each_kind(program, own)
    kept = set(islice(chosen, _MOST_ROWS))
    smaller = [_keeping(*pair, kept) for pair in zip(programs, rows, strict=True)]
    return smaller, len(kept) < len(chosen)


def _rows_by_key(program: Program) -> dict[_Key, list[tuple[Sheet, int]]]:
    found: dict[_Key, list[tuple[Sheet, int]]] = defaultdict(list)
    for sheet in sheets_of(program):
        name = sheet.keys[0].name
        for (value, *_), row in sheet.rows.items():
            found[name, value].append((sheet, row))
    return found


def _changed(programs: Sequence[Program]) -> dict[_Key, None]:
    old, new = (set(_contents(each)) for each in programs)
    return dict.fromkeys(sorted((each[:2] for each in old ^ new), key=repr))


def _contents(program: Program) -> Iterator[tuple[Any, ...]]:
    """Each row as its key, its columns' names and its cells."""
    for sheet in sheets_of(program):
        rows, key = list(sheet.rows.values()), sheet.keys[0]
        names = " ".join(each.name for each in sheet.columns)
        cells = (map(each.cells.__getitem__, rows) for each in (key, *sheet.columns))
        yield from zip(repeat(key.name), next(cells), repeat(names), *cells)


def _of_each_kind(program: Program, rows: dict[_Key, list[tuple[Sheet, int]]]) -> dict[_Key, None]:
    nodes = all_nodes(program)
    written = {n.value for n in nodes if isinstance(n, Constant)}
    written.update(value for n in nodes if isinstance(n, Query) for value in n.values)
    numbers = sorted(each for each in written if isinstance(each, float))

    def place(value: Any) -> Any:
        if isinstance(value, str):
            return value if value in written else None
        number = day_number(value) if isinstance(value, date) else value
        return bisect_left(numbers, number) + bisect_right(numbers, number)

    def kind_of(own: list[tuple[Sheet, int]]) -> Iterator[object]:
        seen: dict[Any, int] = {}
        for sheet, row in own:
            yield sheet
            for cell in [each.cells[row] for each in (*sheet.keys, *sheet.looked_up)]:
                yield place(cell), seen.setdefault(cell, len(seen))

    kinds: dict[object, _Key] = {}
    for key, own in rows.items():
        kinds.setdefault(tuple(kind_of(own)), key)
    chosen = dict.fromkeys(kinds.values())
    for sheet in sheets_of(program):
        for column in sheet.looked_up:
            ends = (pick(sheet.rows.values(), key=column.cells.__getitem__) for pick in (min, max))
            chosen |= {(sheet.keys[0].name, sheet.keys[0].cells[row]): None for row in ends}
    return chosen


def _keeping(
    program: Program, rows: dict[_Key, list[tuple[Sheet, int]]], kept: Collection[_Key]
) -> Program:
    """The other keys leave their categories too, or they would show as gaps."""
    own: dict[Sheet, list[int]] = defaultdict(list)
    for sheet, row in (each for key in kept for each in rows.get(key, ())):
        own[sheet].append(row)
    dropped = {value for _, value in rows.keys() - kept} - {value for _, value in kept}
    smaller = spelt_out(program, own.__getitem__)
    nodes = all_nodes(smaller)
    dropped -= {v for n in nodes for v in (getattr(n, "value", None), *getattr(n, "values", ()))}
    variables, narrowed = dict(smaller.variables), dict[int, Category]()
    for name, each in variables.items():
        if isinstance(domain := each.domain, Category) and len(domain.values) > len(kept):
            values = tuple(x for x in domain.values if x not in dropped or x == each.default)
            variables[name] = replace(
                each, domain=narrowed.setdefault(id(domain), replace(domain, values=values))
            )
    return replace(smaller, variables=variables)
