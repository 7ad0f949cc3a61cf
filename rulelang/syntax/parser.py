"""Text to tree. A file with mistakes is parsed again statement by statement, for one error each."""

import re
import sys
import zlib
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from lark import Lark, UnexpectedInput
from lark import __version__ as lark_version
from platformdirs import user_cache_path

from rulelang.base import limits
from rulelang.base.files import shipped
from rulelang.errors import Diagnostic, Source, Span
from rulelang.syntax import tree
from rulelang.syntax.builder import Builder
from rulelang.syntax.lexer import ContextualLexer
from rulelang.syntax.messages import describe
from rulelang.syntax.words import COMMENT, DOTTED, QUOTED, RESERVED, WORD, unquote

_NAME = rf"(?:(?!(?:{RESERVED})\b){DOTTED}|{QUOTED})"
_STATEMENT_START = rf"""(?imx) {QUOTED} | {COMMENT} | ^[ \t]*\|.*$
    | (?:\belse|\()(?:\s|{COMMENT}$)*\bif\b | (?P<start>
      \btable\s+{_NAME}\s*:(?:\s*(?:{QUOTED})\s*if\b)? | \blet(?=\s+{WORD}\() |
      \brule\s+{_NAME}\s*:(?:(?:\s|{COMMENT}$)*if\b)? | \bif\b | \b(?:use|test)(?=\s*")
    | \b(?:input|var|output|type|let)(?=[ \t]+{_NAME}\s*[:=])
    | ^[ \t]*(?:prior|rate)(?=\s+(?:not\b|{_NAME}))
    )"""
_FRESH_LINE = r"(?im)^(?!(?:then|else|and|or|given|expect|with|as)\b)[^\W\d]"

_BUILDER = Builder()
_BUILDER_LOCK = Lock()


class Parsed(NamedTuple):
    file: tree.File
    errors: list[Diagnostic]
    unread_words: set[str]
    """Every word of the statements that failed, so that the checker does not blame them twice."""


def parse(source: Source) -> Parsed:
    errors: list[Diagnostic] = []
    unread: list[Span] = []
    try:
        statements = _statements(Span(source, 0, len(source.text)))
    except UnexpectedInput as failure:
        # What was read before the mistake stands, but for the last statement, which it may be in.
        built: list[Any] = failure.interactive_parser.parser_state.value_stack[:1]
        statements = list(getattr(built[0], "children", ())) if built else []
        last = statements.pop() if statements else None
        statements += _recover(source, last.span.start if last else 0, errors, unread)
    sound = []
    for statement in statements:
        if is_too_deep(statement):
            message = f"this statement nests more than {limits.NESTING} levels deep"
            hint = "name some of its parts with 'let'"
            errors.append(Diagnostic("error", "limit", message, hint, statement.span))
            unread.append(statement.span)
        else:
            sound.append(statement)
    words = {
        unquote(word) if word[0] in '"`' else word
        for span in unread
        for word in re.findall(f"{QUOTED}|{DOTTED}", span.text)
    }
    return Parsed(tree.File(tuple(sound), _comments(source)), errors, words)


@cache
def _lark() -> Lark:
    grammar = shipped("grammars").joinpath("rules.lark").read_text("utf-8")
    # Lark's default cache is a pickle in the shared temporary folder, where anyone could plant one.
    build = partial(Lark, grammar, parser="lalr", lexer=ContextualLexer, transformer=_BUILDER)
    with suppress(OSError):
        folder = user_cache_path("rulelang", ensure_exists=True)
        # Two versions that shared one file would keep replacing it.
        version = f"{grammar}{lark_version}{sys.version_info[:2]}"
        tables = folder / f"{zlib.crc32(version.encode()):08x}.lalr"
        checksum = tables.with_suffix(".crc")
        # A damaged pickle can still load, and then parse wrongly.
        stated = checksum.read_bytes() if checksum.exists() else b""
        if tables.exists() and _checksum(tables) != stated:
            tables.unlink()
        parser = build(cache=str(tables))
        if (actual := _checksum(tables)) != stated:
            checksum.write_bytes(actual)
        return parser
    return build()


def _checksum(path: Path) -> bytes:
    return b"%08x" % zlib.crc32(path.read_bytes())


def _statements(span: Span) -> list[tree.Statement]:
    with _BUILDER_LOCK:
        _BUILDER.source, _BUILDER.offset = span.source, span.start
        return _lark().parse(span.text)  # type: ignore[return-value]


def _recover(
    source: Source, first: int, errors: list[Diagnostic], unread: list[Span]
) -> list[tree.Statement]:
    text = source.text
    found = re.compile(_STATEMENT_START).finditer(text, first)
    starts = [match.start() for match in found if match["start"]]
    pending = [Span(source, *ends) for ends in pairwise([first, *starts, len(text)])][::-1]
    statements = []
    while pending and len(errors) <= limits.REPORTED_ERRORS:
        piece = pending.pop()
        try:
            statements += _statements(piece)
        except UnexpectedInput as failure:
            error = describe(failure, piece)
            errors.append(error)
            resume = _next_statement(piece, error.span)
            unread.append(Span(source, piece.start, resume))
            if resume < piece.end:
                pending.append(Span(source, resume, piece.end))
    return statements


def _next_statement(piece: Span, mistake: Span) -> int:
    """Where a statement whose keyword is itself misspelt may begin: at an unindented word."""
    source = piece.source
    fresh = re.compile(_FRESH_LINE).search(source.text, mistake.start + 1, piece.end)
    if fresh is None:
        return piece.end
    before = re.sub(f"{QUOTED}|{COMMENT}", "", source.text[piece.start : fresh.start()]).rstrip()
    bracketed = before.count("{") > before.count("}") or before.count("(") > before.count(")")
    continued = re.search(rf"(?i)(?:[-+*/,=<>]|\b(?:{RESERVED}))$", before[-20:])
    return piece.end if bracketed or continued else fresh.start()


def _comments(source: Source) -> tuple[Span, ...]:
    if "#" not in source.text:
        return ()
    found = re.finditer(f"{QUOTED}|({COMMENT})", source.text)
    return tuple(Span(source, *match.span()) for match in found if match[1])


def is_too_deep(statement: tree.Statement) -> bool:
    level = [
        expression
        for expression in _expressions(statement)
        if expression.span.end - expression.span.start > limits.NESTING
    ]
    for _ in range(limits.NESTING):
        level = [child for node in level for child in tree.children(node)]
        if not level:
            return False
    return True


def _expressions(statement: tree.Statement) -> list[tree.Expression]:
    match statement:
        case tree.Rule(branches):
            values = [each.value for branch in branches for each in branch.conclusions]
            return values + [branch.condition for branch in branches if branch.condition]
        case tree.Definition() | tree.Function():
            return [statement.value]
        case tree.Table():
            return []
        case tree.Declaration():
            return [*(each.value for each in statement.sets), *filter(None, [statement.value])]
        case tree.Use():
            return [each.value for each in statement.bindings]
        case tree.Prior():
            return [statement.conclusion.value]
        case tree.Rate():
            return [statement.condition]
        case tree.Test():
            return [statement.expect, *(each.value for each in statement.given)]
