"""Tells what a typed line is: an answer, a command, facts or a statement."""

import re
from typing import NamedTuple

from rulelang.checker.program import Variable
from rulelang.errors import Source
from rulelang.syntax.parser import parse
from rulelang.syntax.words import DOTTED, QUOTED, unquote
from rulelang.values.spelling import fold

COMMANDS = {
    "help": ("", "this list"),
    "why not": ("NAME = VALUE", "what keeps it from that value"),
    "why": ("", "why this question is asked"),
    "how": ("[NAME] [all]", "how a variable got its value"),
    "what if": ("NAME = VALUE, ...", "what would follow; changes nothing"),
    "unknown": ("", "you do not know the answer"),
    "undo": ("", "take back the last answer or rule"),
    "set": ("NAME = VALUE", "give or change an answer; 'set' may be left out"),
    "forget": ("NAME", "be asked again"),
    "facts": ("", "the answers so far"),
    "beliefs": ("", "what the rules make of them"),
    "goal": ("NAME", "work on another variable"),
    "rules": ("", "the rule text"),
    "reload": ("", "read the file again, keeping the answers"),
    "save test": ('["TITLE"]', "add this case to the rules as a test"),
    "save": ("FILE", "the case as FILE.json, or the rules as FILE.rules"),
    "load": ("FILE", "a saved case"),
    "quit": ("", "end"),
}
_SYNONYMS = {
    "exit": "quit",
    "back": "undo",
    "change": "set",
    "whynot": "why not",
    "whatif": "what if",
    "save as test": "save test",
}
_NAME = rf"(?:count\({DOTTED}\)|{DOTTED}|{QUOTED})"
_STATEMENT = re.compile(
    rf"""(?isx) (?:if|else)\b\s*\S | (?:input|var|output|type|let|rule)\s+{_NAME}\s*[:=]
    | let\s+\w+\( | table\s+{_NAME}\s*: | (?:input|var|output)\s+{_NAME}\s+\S | (?:use|test)\s*"
    | (?:prior|rate)\s.*\bp\s*="""
)
_LIKE_A_STATEMENT = re.compile(r"(?is)#|.*\bthen\s")
"""A comment, or a rule with a slip at its start. But "#1234" may be the answer to a question."""
_FACT = re.compile(rf"(?is)\s*({_NAME})\s*(?::?=|\s(?:is|be)\s)(.*)")


class Line(NamedTuple):
    kind: str
    """`answer`, `quoted answer`, `statement`, `facts`, `blank`, or a key of COMMANDS."""
    text: str


def classify(line: str, question: Variable | None) -> Line:
    """A declared value wins over a command. A leading / forces a command, and quotes an answer."""
    text = line.strip()
    if not text:
        return Line("blank", "")
    if question and re.fullmatch(QUOTED, text):
        return Line("quoted answer", unquote(text))
    if question and fold(text) in map(fold, question.domain.by_text):
        return Line("answer", text)
    words = "|".join(sorted([*COMMANDS, *_SYNONYMS], key=len, reverse=True)).replace(" ", r"\s+")
    if command := re.fullmatch(rf"(?is)[/:]?({words})(?:\s+(?![\s=]|:=)(.*)|\?)?", text):
        name = " ".join(command[1].lower().split())
        name = _SYNONYMS.get(name, name)
        # "quit smoking" is an answer.
        if not command[2] or COMMANDS[name][0] or (name == "why" and command[2].isidentifier()):
            return Line(name, command[2] or "")
    takes_any_text = question and question.domain.open and question.domain.is_coded
    if _STATEMENT.match(text) or (_LIKE_A_STATEMENT.match(text) and not takes_any_text):
        return Line("statement", text)
    is_fact = _FACT.match(text) and not (question and question.domain.open and "=" not in text)
    return Line("facts" if question is None or is_fact else "answer", text)


def is_unfinished(text: str) -> bool:
    errors = parse(Source("", text)).errors
    return len(errors) == 1 and errors[0].message.startswith("the statement is unfinished")


def facts_in(text: str) -> dict[str, str | None]:
    """`age = 16, job is none, fever, not cough`, with each value as it was typed.

    A bare `unknown` is None, even for a text.
    """
    facts: dict[str, str | None] = {}
    # A comma parts two facts only before a name, so that 3,5 stays one number.
    for part in re.findall(rf"(?:{QUOTED}|\[[^\[\]]*\]|[^,]|,(?=\d))+", text):
        if fact := _FACT.fullmatch(part):
            facts[bare(fact[1])] = None if fold(fact[2]) == "unknown" else bare(fact[2])
        elif part.strip():
            denied = re.fullmatch(r"(?is)\s*not\s+(.*)", part)
            facts[bare(denied[1] if denied else part)] = "false" if denied else "true"
    return facts


def bare(text: str) -> str:
    text = text.strip()
    return unquote(text) if re.fullmatch(QUOTED, text) else text
