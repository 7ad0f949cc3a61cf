"""Writes new numbers into the user's own text."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from rulelang.errors import Source, Span
from rulelang.rulebase import RuleBase, loads
from rulelang.syntax import tree
from rulelang.syntax.printer import print_file


def source_of(rules: RuleBase) -> Source:
    return rules.file.statements[0].span.source


def edited(rules: RuleBase, texts: Mapping[Span, str]) -> RuleBase:
    return with_text(rules, spliced(source_of(rules).text, texts))


def spliced(text: str, texts: Mapping[Span, str]) -> str:
    """The text with new words at these spans, and every other character as it was."""
    pieces, done = [], 0
    written = {span.as_written: new for span, new in texts.items()}
    for span in sorted(written, key=lambda span: span.start):
        pieces += [text[done : span.start], written[span]]
        done = span.end
    return "".join([*pieces, text[done:]])


def with_text(rules: RuleBase, text: str) -> RuleBase:
    source = source_of(rules)
    return rules if text == source.text else loads(text, rules.folder, source.name)


def realigned(old: RuleBase, new: RuleBase) -> RuleBase:
    """The new rules, with each statement in the layout of `fmt` if the old one was."""
    layouts = {
        after.span: _printed(after, new.file)
        for before, after in zip(old.file.statements, new.file.statements, strict=True)
        if before.span.text != after.span.text and _printed(before, old.file) == before.span.text
    }
    return edited(new, layouts)


def changed_lines(old: RuleBase, new: RuleBase) -> Iterator[tuple[int, str, str]]:
    """The number of each line of the new rules that differs, and its text before and after."""
    for before, after in zip(old.file.statements, new.file.statements, strict=True):
        pairs = zip_longest(before.span.text.split("\n"), after.span.text.split("\n"), fillvalue="")
        for line, (was, now) in enumerate(pairs, after.span.line):
            if was.split() != now.split():
                yield line, was, now


def _printed(statement: tree.Statement, file: tree.File) -> str:
    ends = statement.span.start, statement.span.end
    first, last = (bisect_left(file.comments, end, key=lambda each: each.start) for end in ends)
    return print_file(tree.File((statement,), file.comments[first:last])).removesuffix("\n")
