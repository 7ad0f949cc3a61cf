"""Says in the user's terms why the parser stopped."""

import re

from lark import UnexpectedInput, UnexpectedToken

from rulelang.errors import Diagnostic, Source, Span, nearest
from rulelang.syntax.hints import habit
from rulelang.syntax.words import QUOTED, RESERVED

_KEYWORDS = {
    "_THEN": "then",
    "_ELSE": "else",
    "_AND": "and",
    "_OR": "or",
    "_GIVEN": "given",
    "_EXPECT": "expect",
    "ROLE": "input output var let type use rule prior test if",
}
_EXPECTED = {
    "_THEN": "'then'",
    "RPAR": "')'",
    "RBRACE": "'}'",
    "_EXPECT": "'expect'",
    "_OF": "'of'",
    "_RANGE": "'..' and the range's upper end",
    "COLON": "':'",
    "NAME": "a name or a value",
    "NUMBER": "a number",
    "ROLE": "a new statement",
    "STRING": "text in double quotes",
    "LBRACE": "'{'",
    "LPAR": "'('",
    "_EQUALS": "'='",
    "IF": "'if'",
}
_CONTEXT = 120


def describe(failure: UnexpectedInput, piece: Span) -> Diagnostic:
    """The diagnostic for a failure to parse `piece`, which holds at most one whole statement."""
    source = piece.source
    acceptable = failure.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    wanted = [words for terminal, words in _EXPECTED.items() if terminal in acceptable]
    if {"NAME", "RBRACE"} <= acceptable or {"NAME", "RPAR"} <= acceptable:
        wanted.remove(_EXPECTED["NAME"])
    expected = f"expected {wanted[0]}" if wanted else "check the statement's form"
    if isinstance(failure, UnexpectedToken) and failure.token.type == "$END":
        token = failure.token
        last = Span(source, piece.start + token.start_pos, piece.start + token.end_pos)
        message = f"the statement is unfinished after '{last.text}'"
        hint = _habit(source, last.end) if "COLON" in acceptable else None
        return Diagnostic("error", "syntax", message, hint or expected, last)
    start = piece.start + (failure.pos_in_stream or 0)
    word = re.compile(rf"(?s){QUOTED}|[\w.]*\w|:=|.").match(source.text, start)
    span = Span(source, start, word.end() if word else start)
    hint = _habit(source, start) or _hint(span.text, acceptable, expected)
    return Diagnostic("error", "syntax", f"unexpected '{span.text[:40]}'", hint, span)


def _habit(source: Source, place: int) -> str | None:
    before = source.text[max(0, place - _CONTEXT) : place].rpartition("\n")[2]
    return habit(before, source.text[place : place + _CONTEXT].partition("\n")[0])


def _hint(word: str, acceptable: set[str], expected: str) -> str:
    if word.lower() == "and" and "ROLE" in acceptable:
        return "separate conclusions with commas; a condition as a value goes in brackets"
    if word == ":=" and "_THEN" in acceptable:
        return "':=' concludes; compare with '=' or 'is', or put 'then' before the conclusion"
    if re.fullmatch(RESERVED, word, re.IGNORECASE):
        if "NAME" in acceptable:
            return f'{expected}; as a name write `{word}`, and as a value "{word}"'
        return expected
    if re.match(r"\d+[^\W\d]", word):
        return f'as a name write `{word}`, and as a value "{word}"'
    keywords = " ".join(_KEYWORDS.get(terminal, "") for terminal in acceptable).split()
    keyword = nearest(word, keywords) if word.isalpha() else None
    return f"{expected}; did you mean '{keyword}'?" if keyword else expected
