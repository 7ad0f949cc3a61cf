"""Finds the header among a file's first rows."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from itertools import filterfalse, islice, pairwise, takewhile
from typing import NamedTuple

from rulelang.values.spelling import loosest

SAMPLE_ROWS = 200
_LATEST_HEADER, _EXAMINED_ROWS = 50, 120


class Header(NamedTuple):
    matches: int
    """How many of the expected names it has."""
    regularity: float
    """The share of the rows that are below it and have as many cells."""
    row: int


def is_blank(row: Sequence[str]) -> bool:
    # Old Windows programs end a file with Ctrl-Z.
    return "".join(row).strip() in ("", "\x1a")


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> Header | None:
    """The row with the most expected names; failing that, the first that is wider than a title."""
    filled = list(islice((i for i, row in enumerate(rows) if not is_blank(row)), _EXAMINED_ROWS))
    if not filled:
        return None
    names, spelt = set(map(loosest, expected)), cache(loosest)
    width = Counter(len(rows[index]) for index in filled).most_common(1)[0][0]
    cells = {index: sum(map(bool, map(str.strip, rows[index]))) for index in filled}
    fullest = max(cells[index] for index in filled if len(rows[index]) == width)

    @cache
    def matches(index: int) -> int:
        return len(names.intersection(map(spelt, rows[index]))) if names else 0

    def merit(index: int) -> tuple[int, int, int]:
        found = matches(index)
        return found, cells[index] if found else cells[index] > fullest / 2, -index

    # Below two full rows the table has begun, and a cell that is one of the names is only a value.
    full = [i for i in filled if len(rows[i]) == width > 1 and cells[i] == fullest]
    begun = next((i for i, following in pairwise(full) if following == i + 1), len(rows))
    candidates = [i for i in filled[:_LATEST_HEADER] if i <= begun]
    if len(names) > 1 and max(map(matches, candidates)) < max(2, len(names) / 2):
        candidates += [i for i in filled[:_LATEST_HEADER] if i > begun and matches(i) > 1]
    # Nor is a row the header if it has no more words than one over it with some of the names.
    words = {i: sum(any(map(str.isalpha, c)) for c in rows[i]) for i in candidates if matches(i)}

    def is_value(index: int) -> bool:
        over = takewhile(cells.__contains__, range(index - 1, -1, -1))
        return index in words and any(words.get(i, -1) >= words[index] for i in over)

    best = max(filterfalse(is_value, candidates), key=merit)
    below = [len(rows[index]) == len(rows[best]) for index in filled if index >= best]
    return Header(matches(best), sum(below) / len(filled), best)
