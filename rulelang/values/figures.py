"""Short figures that stay true: none is rounded onto a limit, or past one."""

from rulelang.values import Value, show

DIGITS = 4
_ALL_DIGITS = 17


def brief(value: Value, digits: int = _ALL_DIGITS) -> str:
    """A value with a number cut to so many digits, though never to fewer than two places."""
    if isinstance(value, float) and abs(value) < 1e15 and not value.is_integer():
        value = float(f"{value:.{max(digits, len(str(int(abs(value)))) + 2)}g}")
    return show(value)


def digits_to_part(number: float, other: float, rounding_both: bool = False) -> int:
    """The fewest digits in which the two compare as they really do."""
    for digits in range(DIGITS, _ALL_DIGITS):
        a, b = float(brief(number, digits)), float(brief(other, digits)) if rounding_both else other
        if (a < b, a > b) == (number < other, number > other):
            return digits
    return _ALL_DIGITS


def share(number: float, *limits: float, digits: int = 3) -> str:
    """A degree or a probability. Only one that is 0, a half or 1 is shown as that."""
    number = float(f"{number:.12g}")
    while float(text := f"{number:.{digits}g}") != number and any(
        min(float(text), number) <= limit <= max(float(text), number)
        for limit in (0.5, 1.0, *limits)
    ):
        digits += 1
    return text
