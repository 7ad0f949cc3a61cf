"""Text that parses, but not as it was surely meant."""

import re
from collections.abc import Sequence
from itertools import pairwise

from rulelang.checker.report import Mistake, Report
from rulelang.syntax import tree
from rulelang.values.spelling import MISSING_MEASURE, TRUTHS

_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_DAY = "(0?[1-9]|[12][0-9]|3[01])"
_DATE = rf"(19|20)\d\d([-/]){_DAY}\2{_DAY}|{_DAY}([-/]){_DAY}\6(19|20)\d\d"


def refuse_date(node: tree.Infix, report: Report) -> None:
    """A full date anywhere in a run of arithmetic, or a short one that is all of it."""
    runs = zip(node.operands, node.operands[2:], strict=False)
    spans = [first.span.to(last.span) for first, last in runs if isinstance(first, tree.Literal)]
    dates = [span for span in spans if re.fullmatch(_DATE, span.text)]
    whole = node.operands[0].span.to(node.operands[-1].span)
    for span in dates or [whole] * _is_short_date(whole.text):
        message = f"{span.text} looks like a date, but would be arithmetic"
        hint = "write a date as 2024-01-31, or a code in quotes; for arithmetic, add spaces"
        raise report.error("ambiguous-number", span, message, hint)


def not_a_date(node: tree.Expression, report: Report) -> Mistake:
    """Report what stands where a date belongs, such as "2024-01-31" or the sum 9999-12-31."""
    hint = "write a date as 2027-01-31, or as date(2027, 1, 31)"
    if parts := re.fullmatch(r'"?(\d{4})-0?(\d\d?)-0?(\d\d?)"?', node.span.text):
        hint = f"write date({', '.join(parts.groups())})"
    return report.error("wrong-type", node.span, f"{node.span.text} is not a date", hint)


def _is_short_date(text: str) -> bool:
    """A year and a month, or a day and a month in either order with a year of two digits."""
    if found := re.fullmatch(r"(\d\d?)([-/])(\d\d?)\2\d\d", text):
        month, day = sorted((int(found[1]), int(found[3])))
        return 1 <= month <= 12 and day <= _LONGEST_MONTHS[month - 1]
    return bool(re.fullmatch(r"(19|20)\d\d-(0[1-9]|1[0-2])", text))


def refuse_thousands(items: Sequence[tree.Expression], report: Report) -> None:
    """1,000 in any list, and 12,500 in one whose other commas have a space after them."""
    gaps = [a.span.source.text[a.span.end : b.span.start] for a, b in pairwise(items)]
    thousands = (
        r"-?[1-9]\d?\d?,0\d\d(\.\d+)?" if set(gaps) == {","} else r"-?[1-9]\d?\d?,\d{3}(\.\d+)?"
    )
    for gap, (a, b) in zip(gaps, pairwise(items), strict=True):
        if gap == "," and re.fullmatch(thousands, (span := a.span.to(b.span)).text):
            message = f"{span.text} could be one number or two"
            hint = "remove the comma, or put a space after it"
            raise report.error("ambiguous-number", span, message, hint)


def instead_of(word: str, name: str) -> str | None:
    """A hint for a word that a table's cell may hold, but a rule may not."""
    word = word.lower()
    if word in MISSING_MEASURE | {"empty", "blank"}:
        return f"test for a missing input with '{name} is unknown'"
    if word in ("yes", "no", "on", "off"):
        return f"for a bool, write {str(TRUTHS[word]).lower()}"
    return None
