"""Cuts text into the grammar's terminals for Lark's parser, as Lark's contextual lexer would.

That one compiles a regular expression for each state of the parser, which took an eighth of a short
command's time. This compiles each terminal once, and tries those that the state accepts in turn.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from lark import Token, UnexpectedCharacters
from lark.common import LexerConf
from lark.lexer import Lexer, Pattern

_Candidates: TypeAlias = list[tuple[str, Callable[[str, int], Any]]]


class ContextualLexer(Lexer):
    __future_interface__ = 2

    def __init__(self, settings: LexerConf) -> None:
        # Lark's order: by priority, and then the longest first.
        self._terminals = sorted(
            (each for each in settings.terminals if each.name not in settings.ignore),
            key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name),
        )
        (ignored,) = (settings.terminals_by_name[name].pattern for name in settings.ignore)
        self._skip: Any = re.compile(f"(?:{ignored.to_regexp()})?").match
        self._candidates: dict[tuple[int, str], _Candidates] = {}

    def lex(self, lexer_state: Any, parser_state: Any) -> Iterator[Token]:
        text = getattr(lexer_state.text, "text", lexer_state.text)  # Lark 1.3 wraps it.
        states = parser_state.state_stack
        end, skip, known = 0, self._skip, self._candidates
        while (start := skip(text, end).end()) < len(text):
            key = states[-1], text[start]
            for name, match in known.get(key) or self._choose(key, parser_state):
                if found := match(text, start):
                    end = found.end()
                    yield Token(name, found[0], start, end_pos=end)
                    break
            else:
                raise UnexpectedCharacters(text, start, 0, 0)  # type: ignore[no-untyped-call]

    def _choose(self, key: tuple[int, str], parser_state: Any) -> _Candidates:
        state, character = key
        accepted = parser_state.parse_conf.states[state]
        self._candidates[key] = [
            (each.name, re.compile(each.pattern.to_regexp()).match)
            for each in self._terminals
            if each.name in accepted and _may_start(each.pattern, character)
        ]
        return self._candidates[key]


def _may_start(pattern: Pattern, character: str) -> bool:
    """A sign or a keyword shows its first character. Any other pattern has to be tried."""
    first = pattern.value[0]
    return first == character.lower() if pattern.type == "str" or first.isalpha() else True
