"""How a table's cells are read, and how a result's number becomes a cell again.

Each function gives a template (see `dialects`). A value that is missing or bad is NULL.
"""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from rulelang.backends.sql.dialects import Dialect, case, hole, number, text
from rulelang.backends.sql.folding import NUMERAL_SIGNS, SPACES, characters
from rulelang.backends.sql.lookups import branches, is_among
from rulelang.backends.sql.ports import Input, Output
from rulelang.base.decimals import LARGEST_WHOLE

_TEXT = "CAST(x0 AS TEXT)"
_DIGITS = "0123456789"
_ISO_DATE = (
    "^[0-9]{4}-(0[1-9]|1[0-2])-[0-3][0-9]"
    "([Tt ][0-9]?[0-9]:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)? ?([Zz]|[-+][0-9]{2}(:?[0-9]{2})?)?)?$"
)
_ISO_DATE_BY_GLOB = """x0 GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*' AND (LENGTH(x0) = 10
    OR SUBSTR(x0, 11) GLOB '[Tt ]*[0-9]:[0-9][0-9]*' AND NOT x0 GLOB '*[^-+0-9:., TtZz]*')"""


def trimmed(port: Input, dialect: Dialect) -> exp.Expr:
    """The cell x0 as text, without the space around it."""
    if port.type == "date":
        return exp.Trim(this=dialect.fill(dialect.date_to_text, hole(0)))
    if not port.is_open or port.type != "text":
        return exp.Trim(this=dialect.fill(_TEXT, hole(0)))
    # In an open category, a value with a stray tab or line break would pass for another value.
    spaces = characters(SPACES, dialect)
    whole = exp.Trim(this=dialect.fill(dialect.to_text, hole(0)), expression=spaces)
    return dialect.fill(dialect.compose or "x0", whole)


def lowered(port: Input, dialect: Dialect) -> exp.Expr:
    """The cell x0 as a key for its `spellings`, where one that is not found is a bad cell."""
    return exp.Lower(this=trimmed(port, dialect))


def iso_day(dialect: Dialect) -> exp.Expr:
    """The first ten characters of the text x0, if it is shaped as an ISO date or timestamp."""
    is_iso = dialect.fill(dialect.search or _ISO_DATE_BY_GLOB, hole(0), text(_ISO_DATE))
    day = "CASE WHEN x1 AND NOT x0 LIKE '0000%' THEN SUBSTR(x0, 1, 10) END"
    return dialect.fill(day, hole(0), is_iso)


def read_number(port: Input, dialect: Dialect) -> exp.Expr:
    """The number x1, which was read from the cell x0, if it is in the input's domain."""
    is_listed = port.codes and not port.is_open
    if is_listed:
        is_allowed = is_among(hole(1), port.codes.values())
    elif port.bounds:
        is_allowed = dialect.fill("x0 BETWEEN x1 AND x2", hole(1), *map(number, port.bounds))
    else:
        is_allowed = dialect.fill("ABS(x0) < inf", hole(1))
    if port.places is not None and port.type != "date":
        template = "CASE WHEN ABS(x0) < 1e15 THEN FLOOR(x0 * x1 + 0.5) / x1 = x0 ELSE TRUE END"
        is_short = dialect.fill(template, hole(1), number(10.0**port.places))
        is_allowed = dialect.fill("x0 AND x1", is_allowed, is_short)
    ends = port.codes.values() if is_listed else port.bounds or [LARGEST_WHOLE]
    if max(map(abs, ends)) < LARGEST_WHOLE:
        return case((is_allowed, hole(1)))
    is_small = dialect.fill("ABS(x0) < x1", hole(1), number(LARGEST_WHOLE))
    if is_listed or port.bounds or port.places is not None:
        is_small = dialect.fill("x0 AND x1", is_small, is_allowed)
    return case((is_small, hole(1)), (is_allowed, case((_is_held(dialect), hole(1)))))


def _is_held(dialect: Dialect) -> exp.Expr:
    """Whether the cell x0 is no long whole number, or else the double x1 is it or prints as it."""
    digits = _without(dialect.fill(_TEXT, hole(0)), " +-.0")
    exact = _without(dialect.fill("CAST(CAST(x0 AS BIGINT) AS TEXT)", hole(1)), "-0")
    template = """LENGTH(x0) <= 15 OR x1 <> ''
        OR REPLACE(LOWER(CAST(ABS(x2) AS TEXT)), '.', '') LIKE x0 || 'e%'
        OR x0 = CASE WHEN ABS(x2) < 9.2e18 THEN x3 END"""
    return dialect.fill(template, digits, _without(digits, _DIGITS), hole(1), exact)


def _without(cell: exp.Expr, ends: str) -> exp.Expr:
    # No one way of writing this TRIM parses in every dialect.
    return exp.Trim(this=cell.copy(), expression=text(ends))


def read_word(port: Input, dialect: Dialect) -> exp.Expr:
    """The cell x0 as 0 or 1 for a bool, and in its listed spelling for a category.

    For an open category, x0 is trimmed already, and x1 is x0 folded.
    """
    key = hole(1) if port.is_open else lowered(port, dialect)
    words = {word: each for word, each in port.spellings.items() if each is not None}
    if port.type == "bool":
        truths = case(*branches(key, {word: float(each) for word, each in words.items()}, dialect))
        return dialect.fill("CAST(x0 AS DOUBLE)", truths)
    # Most cells are spelled as listed, and testing for that first spares them the trimming.
    listed = {each: each for each in port.codes}
    found = branches(dialect.fill("x0" if port.is_open else _TEXT, hole(0)), listed, dialect)
    if not port.is_open:
        # Values that differ only in letter case have no spelling but their own.
        spelled = set(words.values())
        twins = {each: each for each in listed if each not in spelled}
        found += branches(trimmed(port, dialect), twins, dialect)
    found += branches(key, words, dialect)
    is_no_value = is_among(key, [*port.spellings, *port.refused])
    if port.numbered:
        is_amount = _is_amount(key, port.currencies, dialect)
        as_number = case((is_amount, dialect.fill(dialect.to_number, key)))
        found += ((is_among(as_number, [n]), text(each)) for n, each in port.numbered.items())
        # `run` might take `EUR 1` or `1,000` for a listed number, so it must not pass as new.
        is_no_value = dialect.fill("x0 OR x1 AND x2 IS NULL", is_no_value, is_amount, as_number)
    if port.is_open:
        is_value = "NOT x1 AND NOT (x0 LIKE '#####%' AND REPLACE(x0, '#', '') = '')"
        found.append((dialect.fill(is_value, hole(0), is_no_value), hole(0)))
    return case(*found)


def _is_amount(key: exp.Expr, currencies: Iterable[str], dialect: Dialect) -> exp.Expr:
    """Whether a folded text is a numeral in any style, perhaps after a sign and a currency."""
    bare = key.copy()
    for old, new in (dict.fromkeys(currencies, "") | {"−": "-", "e-": "e", "e+": "e"}).items():
        bare = exp.Replace(this=bare, expression=text(old), replacement=text(new))
    bare = _without(bare, "+- ")
    last = dialect.fill("SUBSTR(x0, LENGTH(x0))", key)
    template = "x0 AND x1 = '' AND NOT x2 LIKE 'e%'"
    return dialect.fill(template, is_among(last, _DIGITS), _without(bare, NUMERAL_SIGNS), bare)


def is_bad(port: Input, key: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Whether the cell x0, which was read as x1, has a `key` that is no word for "missing"."""
    missing = (word for word, meaning in port.spellings.items() if meaning is None)
    # The CASE keeps an engine from turning every cell into text first.
    template = "CASE WHEN x1 IS NULL AND x0 IS NOT NULL THEN NOT x2 END"
    return dialect.fill(template, hole(0), hole(1), is_among(key, missing))


def unless_listed(port: Input, dialect: Dialect) -> exp.Expr:
    """The folded text x1 of the value x0, if that is known and in no list."""
    if not port.codes:
        return dialect.fill("CASE WHEN x0 IS NOT NULL THEN x1 END", hole(0), hole(1))
    return case((exp.Not(this=is_among(hole(0), port.codes)), hole(1)))


def encode(port: Input, unlisted_codes: Sequence[float], dialect: Dialect) -> exp.Expr:
    """The code of the text x0.

    An unlisted one gets that of the first open input with its folded text. Those texts are x1, x2,
    and so on, and its own is the last.
    """
    found, own = branches(hole(0), port.codes, dialect), hole(len(unlisted_codes))
    for position, code in enumerate(unlisted_codes, 1):
        found.append((dialect.fill("x0 = x1", own, hole(position)), number(code)))
    return dialect.fill("CAST(x0 AS DOUBLE)", case(*found))


def decode(port: Output, unlisted_codes: Sequence[float], dialect: Dialect) -> exp.Expr:
    """The cell for the number x0. The unlisted codes stand for the texts x1, x2, ..."""
    if port.type != "text":
        plain = {"bool": "x0 = 1", "number": "CAST(x0 AS DOUBLE)", "date": dialect.day_to_date}
        return dialect.fill(plain[port.type], hole(0))
    found = branches(hole(0), {code: each for each, code in port.codes.items()}, dialect)
    found += ((is_among(hole(0), [code]), hole(i)) for i, code in enumerate(unlisted_codes, 1))
    return case(*found) if found else dialect.fill("CAST(NULL AS TEXT)")
