"""How people write numbers, yes and no, and "no value", in cells and in answers."""

import re
from typing import Literal, TypeAlias
from unicodedata import normalize

DecimalMark: TypeAlias = Literal[".", ",", "?", "dmy", "mdy"]
"""With "?", nothing has shown which mark a table uses, and 1.234 is as ambiguous as 1,234."""

MISSING = frozenset(
    ("", "?", "-", "--", "–", "—", ".", "\\n", "unknown", "(blank)", "null", "(null)")
) | {"na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "nan"}
DOUBTFUL = frozenset(("na", "nan", "null", "-", "--", "–", "—", "."))
"""The words for "missing" that are also real values: North America, a surname, a test's result."""
# "none" is a common category, so it is a gap only where a number or a yes or no belongs.
MISSING_MEASURE = MISSING | {"none", "missing"}

# A spreadsheet saves TRUE and FALSE in its user's language.
_YES = "true yes y t 1 1.0 on wahr vrai verdadero verdadeiro vero waar ja oui sí sì si sim"
_NO = "false no n f 0 0.0 off falsch faux falso onwaar nein nee nej non não"
TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula whose workbook does not hold its result."""
SPREADSHEET_ERROR = r"#(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|WERT|BEZUG|VALEUR)!|#NAME\?|#{5,}"

CURRENCY = "[$€£¥₹₩₽₺₪]|CHF|EUR|GBP|USD|kr|zł"
GROUP_MARKS = {".": ",'’ \xa0\u202f", ",": ".'’ \xa0\u202f"}
"""What may part the thousands, by decimal mark."""


def _digits(mark: str) -> str:
    point = re.escape(mark)
    grouped = "|".join(
        f"[1-9][0-9]{{0,2}}(?:[{each}][0-9]{{3}})+|[1-9][0-9]?(?:[{each}][0-9]{{2}})+[{each}][0-9]{{3}}"
        for each in GROUP_MARKS[mark]
    )
    plain = f"(?:[0-9]+(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    return f"(?:{plain}|(?:{grouped})(?:{point}[0-9]*)?)"


DIGITS = {mark: _digits(mark) for mark in GROUP_MARKS}
"""A number without its sign, by decimal mark. Python and Arrow read the patterns alike."""

_DRESSED = rf"(?i)([-+(]?) ?(?:({CURRENCY}) ?)?([-(]?)([0-9.,].*?) ?(%|{CURRENCY})?(\)?)"
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,20})?").fullmatch
_LONGEST_NUMBER = 1100
_SURE_DIGITS = 15
TOO_LONG = "has more digits than a number can hold; for codes, declare the values as {...}"
_INVISIBLE = dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))


class Percent(float):
    """A fraction that was written as a percentage."""


def fold(text: str) -> str:
    """The form in which letter case and stray space do not count."""
    if not text.isascii():
        text = normalize("NFKC", text.translate(_INVISIBLE))
    return " ".join(text.casefold().split())


def loose(header: str) -> str:
    """The form in which `Credit Score` is also `credit_score`."""
    return re.sub(r"[ _-]+", " ", fold(header))


def loosest(header: str) -> str:
    """The form in which `CreditScore`, `credit.score` and `Credit score:` are too."""
    return re.sub(r"[ _.:?*-]+", "", fold(header))


def number_text(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(number + 0.0).removesuffix(".0").replace("e+", "e").replace("e-0", "e-")


def currency_of(amount: str) -> str:
    found = re.search(CURRENCY, amount, re.IGNORECASE)
    return found[0] if found else ""


def is_padded(text: str) -> bool:
    """Whether it is digits with a leading zero, as a postcode may be."""
    return text[:1] == "0" and len(text) > 1 and text.isdigit()


def loses_digits(numeral: str) -> bool:
    """Whether the nearest float is printed as another number than this one."""
    if len(numeral) <= _SURE_DIGITS or (printed := repr(float(numeral))) == numeral:
        return False
    from decimal import Decimal

    return Decimal(numeral) != Decimal(printed)


def is_too_long(whole: int) -> bool:
    """Whether no float stands for this whole number, so that it can only be a code."""
    return 2**53 < abs(whole) < 1e308 and whole != float(whole) and loses_digits(str(whole))


def read_number(text: str, mark: DecimalMark | None = None) -> float:
    """Read 1234.5, 1.234,5, ($1,234.50) or 12%. Only a form like 1,234 depends on `mark`."""
    if mark in (None, ".") and _PLAIN_NUMBER(text):
        return float(text)
    # Folding alone would make 102 of 10².
    is_plain = len(text) <= _LONGEST_NUMBER and not any(c.isdigit() > c.isdecimal() for c in text)
    parts = is_plain and re.fullmatch(_DRESSED, fold(text).replace("−", "-"))
    if not parts:
        raise ValueError("is not a number")
    outer, before, inner, digits, after, closing = parts.groups("")
    sign = outer + inner + closing
    if sign not in ("", "+", "-", "()") or (before and after):
        raise ValueError("is not a number")
    number = _unsigned(digits, mark) * (-1 if sign in ("-", "()") else 1)
    return Percent(f"{number / 100:.15g}") if after == "%" else number


def _unsigned(digits: str, mark: DecimalMark | None) -> float:
    if digits.isascii() and digits.isdigit():
        if is_too_long(int(digits)):
            raise ValueError(TOO_LONG)
        return float(digits)
    fitting = [each for each, pattern in DIGITS.items() if re.fullmatch(pattern, digits)]
    if not fitting:
        raise ValueError("is not a number")
    if mark in (".", ",") and mark not in fitting:
        own, other = ("comma", "point") if mark == "." else ("point", "comma")
        raise ValueError(f"has a decimal {own}, but its column has a decimal {other}")
    if len(fitting) == 2 and (mark == "?" or (mark is None and "," in digits)):
        whole, *fraction = re.split("[.,]", digits)
        if fraction:
            hint = "; say which with --decimal" if mark else ""
            raise ValueError(f"could mean {whole}{fraction[0]} or {whole}.{fraction[0]}{hint}")
    chosen = mark if mark in fitting else fitting[0]
    return float(re.sub(f"[^-+0-9e{chosen}]", "", digits).replace(",", "."))
