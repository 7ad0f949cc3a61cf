"""What the three readers share: Lark, its errors in our words, comments and numbers."""

import math
import re
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from rulelang.base import limits
from rulelang.errors import RuleError, Source, Span, listing
from rulelang.importers.fuzzy.system import Word
from rulelang.importers.messages import broken, refusal
from rulelang.importers.trees import levels, parser_for

DEEPEST = limits.NESTING // 2
_NUMBER = re.compile(r"(?i)[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?|nan)")
_EXPECTED = {
    **dict.fromkeys(("NAME", "WORD"), "a name"),
    **dict.fromkeys(("REST", "BARE"), "a value"),
    **dict.fromkeys(("SIGN", "TIMES", "MODULO", "POWER"), "an operator"),
    **dict.fromkeys(("HEADING", "RULES"), "a [section]"),
    **dict.fromkeys(("$END", "<END-OF-FILE>"), "nothing more"),
    "TIGHT_SIGN": "an operator",
    "NUMBER": "a number",
    "KEY": "a setting",
    "TEXT": "'text' in quotes",
    "LIST": "[numbers] in brackets",
    "FORMULA": "a formula",
    "_NEWLINE": "the end of the line",
    "BLOCK": "FUNCTION_BLOCK",
    "_END_BLOCK": "END_FUNCTION_BLOCK",
    "SECTION": "VAR_INPUT, VAR_OUTPUT",
    "FUZZIFY": "FUZZIFY, DEFUZZIFY",
    "_END_FUZZIFY": "END_FUZZIFY, END_DEFUZZIFY",
}


class Text:
    """A source with its comments blanked out, so that every offset stays as it was."""

    def __init__(self, source: Source, comment: str) -> None:
        """What `comment` matches is a comment if one of its groups does."""
        self.source = source
        self.comments: list[Word] = []
        self._bare = re.sub(comment, self._blank, source.text)
        self.whole = Span(source, 0, len(source.text))

    def _blank(self, match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        self.comments.append(Word(match[match.lastindex], Span(self.source, *match.span())))
        return re.sub(r"[^\n]", " ", match[0])

    def parse(self, grammar: str, start: str, span: Span) -> Any:
        """The tree of a stretch of the source, with a `Word` for each token."""
        text = self._bare[span.start : span.end]
        try:
            parsed = parser_for(grammar).parse(
                text + "\n" if start == "start" else text.replace("\n", " "), start
            )
        except UnexpectedInput as failure:
            raise _described(failure, text, span, parser_for(grammar)) from None
        for depth, level in enumerate(levels(parsed), 1):
            for node in level:
                node.children = [
                    Word(str(each), _span_of(each, span)) if isinstance(each, Token) else each
                    for each in node.children
                ]
            if depth > DEEPEST:
                raise too_deep(extent(level[-1]) or span)
        return parsed

    def words(self, within: Span) -> list[Word]:
        """Split at white space or at commas. With both, a comma may be a decimal mark."""
        written = self._bare[within.start : within.end]
        if re.search("[0-9],[0-9]", written) and re.search(r"[0-9]\s+[-+.0-9]", written):
            message = "commas and spaces both part these numbers"
            raise broken(within, message, "write decimals with a point, as in 2.5")
        found = re.compile(r"[^\s,]+").finditer(self._bare, within.start, within.end)
        return [Word(match[0], Span(self.source, *match.span())) for match in found]


def too_deep(place: Span) -> RuleError:
    return refusal(place, f"this nests more than {DEEPEST} levels deep", "split it up")


def extent(node: Tree[Any]) -> Span | None:
    spans = [
        each.span
        for part in node.iter_subtrees()
        for each in part.children
        if isinstance(each, Word)
    ]
    if not spans:
        return None
    return spans[0]._replace(start=min(s.start for s in spans), end=max(s.end for s in spans))


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def number(word: Word) -> float:
    if not is_number(word.text):
        raise broken(word.span, f"'{word.text}' is not a number", "write one such as 2.5")
    return float(word.text)


def default(word: Word) -> float | None:
    """fuzzylite writes nan for no default."""
    return None if math.isnan(number(word)) else number(word)


def bounds(ends: list[float], span: Span) -> tuple[float, float]:
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise broken(span, "this is not a range", "write the lower end, then the upper")
    return ends[0], ends[1]


def truth(word: Word) -> bool:
    if word.text.lower() not in ("true", "false", "1", "0"):
        raise broken(word.span, f"'{word.text}' is neither true nor false", "write one of them")
    return word.text.lower() in ("true", "1")


def _span_of(token: Token, within: Span) -> Span:
    start = within.start + (token.start_pos or 0)
    return Span(within.source, start, start + len(token))


def _described(failure: UnexpectedInput, text: str, span: Span, parser: Lark) -> RuleError:
    start = failure.pos_in_stream or 0
    if isinstance(failure, UnexpectedToken):
        names = failure.accepts or failure.expected
        start = len(text) if failure.token.type == "$END" else start
    else:
        names = getattr(failure, "allowed", None) or set()
    found = re.match(r"[\w.]{1,40}|\S", text[start : start + 40])
    if found:
        message, end = f"'{found[0]}' cannot stand here", start + len(found[0])
    else:
        end = len(text[:start].rstrip())
        message, start = "this ends too soon", max(end - 1, 0)
    wanted = sorted({_spelt(name, parser) for name in names if not name.startswith("__IGNORE")})
    place = Span(span.source, span.start + start, span.start + end)
    return broken(place, message, f"expected one of: {listing(wanted)}")


def _spelt(terminal: str, parser: Lark) -> str:
    if terminal in _EXPECTED:
        return _EXPECTED[terminal]
    pattern = parser.get_terminal(terminal).pattern
    return f"'{pattern.value}'" if pattern.type == "str" else terminal.lstrip("_")
