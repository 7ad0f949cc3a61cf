"""How a table's cells are read, and how a result's number becomes a cell again.

Each function gives a template (see `dialects`). A value that is missing or bad is NULL.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlglot import exp

from rulelang.backends.sql.dialects import Dialect, case, hole, number, text
from rulelang.backends.sql.ports import Input, Output

_TEXT = "CAST(x0 AS TEXT)"
# In an open category, a value with a stray tab or line break would pass for another value.
_SPACES = "' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160)"


def _trimmed(port: Input, dialect: Dialect) -> exp.Expr:
    spaces = dialect.fill(_SPACES) if port.is_open else None
    return exp.Trim(this=dialect.fill(_TEXT, hole(0)), expression=spaces)


def _is_among(tested: exp.Expr, values: Iterable[exp.Expr]) -> exp.Expr:
    return exp.In(this=tested, expressions=list(values))


def _is_spelled(port: Input, words: Iterable[str], dialect: Dialect) -> exp.Expr:
    return _is_among(exp.Lower(this=_trimmed(port, dialect)), map(text, sorted(words)))


def read_number(port: Input, dialect: Dialect) -> exp.Expr:
    """The number x0 if it is in the input's domain."""
    if port.codes and not port.is_open:
        is_allowed = _is_among(hole(0), map(number, port.codes.values()))
    elif port.bounds:
        is_allowed = dialect.fill("x0 BETWEEN x1 AND x2", hole(0), *map(number, port.bounds))
    else:
        is_allowed = dialect.fill("ABS(x0) < inf", hole(0))
    if port.places is not None:
        is_short = (
            "x1 AND CASE WHEN ABS(x0) < 1e15 THEN FLOOR(x0 * x2 + 0.5) / x2 = x0 ELSE TRUE END"
        )
        is_allowed = dialect.fill(is_short, hole(0), is_allowed, number(10.0**port.places))
    return case((is_allowed, hole(0)))


def read_word(port: Input, dialect: Dialect) -> exp.Expr:
    """The cell x0 as 0 or 1 for a bool, and in its listed spelling for a category."""
    words = defaultdict(list)
    for word, meaning in port.spellings.items():
        if meaning is not None:
            words[meaning].append(word)
    # Most cells are spelled as listed, and testing for that first spares them the trimming.
    is_exactly = f"{_TEXT} = x1"
    branches = [(dialect.fill(is_exactly, hole(0), text(each)), text(each)) for each in port.codes]
    branches += [
        (_is_spelled(port, own, dialect), _literal(meaning, dialect))
        for meaning, own in words.items()
    ]
    if port.is_open:
        is_no_value = _is_spelled(port, [*port.spellings, *port.refused], dialect)
        branches.append((exp.Not(this=is_no_value), _trimmed(port, dialect)))
    return case(*branches)


def _literal(meaning: str | bool, dialect: Dialect) -> exp.Expr:
    if isinstance(meaning, str):
        return text(meaning)
    return dialect.fill("CAST(x0 AS DOUBLE)", number(float(meaning)))


def is_bad(port: Input, dialect: Dialect) -> exp.Expr:
    """Whether the cell x0, which was read as x1, holds something that is not a missing value."""
    missing = (word for word, meaning in port.spellings.items() if meaning is None)
    # The CASE keeps an engine from turning every cell into text first.
    template = "CASE WHEN x1 IS NULL AND x0 IS NOT NULL THEN NOT x2 END"
    return dialect.fill(template, hole(0), hole(1), _is_spelled(port, missing, dialect))


def encode(port: Input, unlisted_codes: Sequence[float], dialect: Dialect) -> exp.Expr:
    """The code of the text x0. One that is unlisted gets that of the first equal of x1, x2, ..."""
    equal = "LOWER(x0) = LOWER(x1)"
    tests = [dialect.fill("x0 = x1", hole(0), text(each)) for each in port.codes]
    tests += [dialect.fill(equal, hole(0), hole(i + 1)) for i in range(len(unlisted_codes))]
    codes = map(number, [*port.codes.values(), *unlisted_codes])
    return dialect.fill("CAST(x0 AS DOUBLE)", case(*zip(tests, codes, strict=True)))


def decode(port: Output, unlisted_codes: Sequence[float], dialect: Dialect) -> exp.Expr:
    """The cell for the number x0. The unlisted codes stand for the texts x1, x2, ..."""
    if port.type != "text":
        return dialect.fill("x0 = 1" if port.type == "bool" else "CAST(x0 AS DOUBLE)", hole(0))
    codes = [*port.codes.values(), *unlisted_codes]
    texts = [*map(text, port.codes), *(hole(i + 1) for i in range(len(unlisted_codes)))]
    tests = (dialect.fill("x0 = x1", hole(0), number(code)) for code in codes)
    return case(*zip(tests, texts, strict=True)) if codes else dialect.fill("CAST(NULL AS TEXT)")
