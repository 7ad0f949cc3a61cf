r"""Folds text in SQL as `run` folds it, so that letter case and stray space do not count.

Python folds by Unicode's tables, and an engine's `LOWER` may know only A to Z. So the query spells
out the characters that matter. A cell can only equal `café` through a character that folds to one
of those four letters, such as `É` or a full-width `ｃ`, or through `e` and a combining accent:

>>> letters = letters_for(["café"], lambda word: unicodedata.normalize("NFKC", word).casefold())
>>> [letters.single[each] for each in "Éｃ"], letters.runs["e\u0301"], "Ü" in letters.single
(['é', 'c'], 'é', False)

Where a cell may meet any text, no short list is enough. The letters of the Latin, Greek, Cyrillic
and Armenian scripts are then listed, and a cell with any other character that folding would
change is a bad cell. So is one that could fold to just a part of a piece that is looked for.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import groupby
from typing import NamedTuple

from sqlglot import exp

from rulelang.backends.sql.dialects import Dialect, case, hole, joined, text
from rulelang.backends.sql.ports import Input

_CHARACTERS = [*range(1, 0xD800), *range(0xE000, 0x20000), *range(0x2F800, 0x2FA1E)]
"""Those that folding or composing can change all lie here."""
SPACES = "".join(each for each in map(chr, range(0x3001)) if each.isspace())
NUMERAL_SIGNS = "0123456789e,.'’ "
_SCRIPTS = "[ -\u058f\u1e00-\u1eff]"
_COMMON_SIGNS = "[\xa0-\u017f…№™ẞﬀ-ﬄ]"


class Letters(NamedTuple):
    single: dict[str, str]
    """Characters that become one other, or none."""
    runs: dict[str, str]
    """The other replacements, to be made in this order."""
    doubtful: str = ""
    """The characters that neither of those folds rightly."""


@cache
def _changes(fold: Callable[[str], str]) -> dict[str, str]:
    """What becomes of each character that `LOWER` cannot be trusted with, inside a word."""
    pairs = ((each, fold(f"0{each}0")[1:-1]) for each in map(chr, _CHARACTERS))
    return {old: new for old, new in pairs if new != old and not (old.isascii() and old.isalpha())}


def _parts(letter: str) -> str:
    """The two characters that a letter is composed of, or else the letter."""
    parts = unicodedata.normalize("NFD", letter)
    return unicodedata.normalize("NFC", parts[:-1]) + parts[-1]


def letters_for(words: Collection[str], fold: Callable[[str], str]) -> Letters:
    """What it takes to tell exactly whether a cell folds to one of some folded words."""
    alphabet, joined = list(dict.fromkeys(" " + "".join(words))), {}
    for letter in alphabet:
        if len(parts := _parts(letter)) == 2:
            joined[parts] = letter
            alphabet += (each for each in parts if each not in alphabet)
    changes, known, listed = _changes(fold), {"", *alphabet}, "\n".join(words)
    # Some engines lower İ to a plain i, which it is not.
    runs = {
        old: new for old, new in changes.items() if len(new) > 1 and (old == "İ" or new in listed)
    }
    by_depth = sorted(joined.items(), key=lambda each: len(unicodedata.normalize("NFD", each[1])))
    return Letters(
        {old: new for old, new in changes.items() if new in known}, runs | dict(by_depth)
    )


def letters_of(port: Input, fold: Callable[[str], str], composes: bool) -> Letters:
    """What it takes to fold an open input's cells. `composes` is whether the engine has NFC."""
    pieces = [piece for each in port.measures if each.is_of_pieces for piece in each.written]
    amounts = [*port.currencies, *NUMERAL_SIGNS, *"+-−"] if port.numbered else []
    single, runs, _ = letters_for([*port.spellings, *port.refused, *pieces, *amounts], fold)
    changes, doubtful = _changes(fold), set[str]()
    if port.meets_any_text:
        single |= {
            old: new
            for old, new in changes.items()
            if len(new) == 1 and old <= "\uffff" and re.match(_SCRIPTS, new)
        }
        doubtful = set(changes)
    elif pieces:
        sought = set("".join(pieces))
        doubtful = {o for o, new in changes.items() if sought & {*new} or new[:1] in _accents()}
    common = sorted(each for each in doubtful if re.match(_COMMON_SIGNS, each))
    runs = {old: changes[old] for old in common if old not in single} | runs
    doubtful -= {*single, *runs}
    if not composes and (port.meets_any_text or port.measures):
        doubtful |= _accents()
    return Letters(single, runs, "".join(sorted(doubtful)))


@cache
def _accents() -> frozenset[str]:
    """The characters that NFC may join to the one before, or may take apart."""
    found = set()
    for each in map(chr, _CHARACTERS):
        if not unicodedata.is_normalized("NFC", each):
            found.add(each)
        elif len(parts := _parts(each)) == 2:
            found.add(parts[1])
    return frozenset(found)


def characters(listed: str, dialect: Dialect) -> exp.Expr:
    """A text with its invisible characters as codes, as no editor would keep them as they are."""
    pieces: list[exp.Expr] = []
    for is_visible, run in groupby(listed, str.isprintable):
        own = "".join(run)
        coded = (dialect.character.format(code=ord(e), utf8=e.encode().hex()) for e in own)
        pieces += [text(own)] if is_visible else map(dialect.fill, coded)
    return joined(pieces)


def has_any(cell: exp.Expr, listed: Iterable[str], dialect: Dialect) -> exp.Expr:
    """Whether a text has one of some characters, none of which is a sign of ASCII."""
    ranges = ""
    for _, run in groupby(enumerate(sorted(listed)), lambda each: ord(each[1]) - each[0]):
        own = "".join(letter for _, letter in run)
        ranges += own if len(own) < 3 else f"{own[0]}-{own[-1]}"
    anywhere = "[{}]" if dialect.search else "*[{}]*"
    return dialect.fill(
        dialect.search or "x0 GLOB (x1)", cell, characters(anywhere.format(ranges), dialect)
    )


def folded(letters: Letters, dialect: Dialect) -> exp.Expr:
    """The text x0, folded."""
    kept = {old: new for old, new in letters.single.items() if new}
    old = "".join([*kept, *(each for each in letters.single if each not in kept)])
    pair = characters(old, dialect), text("".join(kept.values()))
    slowly = dialect.fill(dialect.translate, hole(0), *pair)
    # Characters are expanded before `LOWER` can spoil them, and accents joined after it.
    for is_joining in (False, True):
        for run, new in letters.runs.items():
            if (len(run) > 1) == is_joining:
                slowly = exp.Replace(this=slowly, expression=text(run), replacement=text(new))
        slowly = slowly if is_joining else exp.Lower(this=slowly)
    is_odd = has_any(hole(0), {*letters.single, *(run[-1] for run in letters.runs)}, dialect)
    lowered = case((is_odd, slowly), default=exp.Lower(this=hole(0)))
    return dialect.fill(dialect.squeeze, dialect.fill(dialect.compose or "x0", lowered))
