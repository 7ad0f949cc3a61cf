"""The one printer: tree to canonical text, with every comment."""

import re
from bisect import bisect
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import zip_longest
from typing import NamedTuple

from rulelang.errors import Span
from rulelang.syntax import tree
from rulelang.syntax.words import is_plain, quote
from rulelang.values.spelling import number_text

WIDTH = 100
_BARE_YEARS = range(1900, 2100)
"""In any other year, a date's digits would read as a subtraction."""
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(9)
_PRECEDENCE = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_PRECEDENCE |= {"^": _POWER} | dict.fromkeys(tree.EQUALITIES + tree.ORDERINGS, _COMPARISON)


class _Line(NamedTuple):
    text: str
    span: Span
    continues: bool = False
    """Whether it is a later line of one condition, which no blank line interrupts."""


def print_file(file: tree.File) -> str:
    """A comment stays at the end of its line, or above the line that it was above or inside."""
    starts = [comment.start for comment in file.comments]
    lines = [line for statement in file.statements for line in _statement(statement, starts)]
    comments = deque(file.comments)
    printed: list[str] = []
    last_end = 0

    def add(text: str, span: Span, continues: bool = False) -> None:
        nonlocal last_end
        between = span.source.text[last_end : span.start] if printed and not continues else ""
        if re.search(r"\n\s*\n", between):
            printed.append("")
        printed.append(text)
        last_end = max(last_end, span.end)

    for line, following in zip(lines, [*lines[1:], None], strict=False):
        indent = " " * (len(line.text) - len(line.text.lstrip()))
        while comments and comments[0].start < line.span.end:
            comment = comments.popleft()
            add(
                indent + comment.text.rstrip(),
                comment._replace(start=min(comment.start, line.span.start)),
                line.continues,
            )
        add(line.text, line.span, line.continues)
        if comments and _ends_line(comments[0], line, following):
            last_end = comments[0].end
            printed[-1] += "  " + comments.popleft().text.rstrip()
    for comment in comments:
        add(comment.text.rstrip(), comment)
    return "".join(line + "\n" for line in printed)


def _ends_line(comment: Span, line: _Line, following: _Line | None) -> bool:
    if following and following.span.start < comment.start:
        return False
    return "\n" not in comment.source.text[line.span.end : comment.start]


def _statement(node: tree.Statement, comments: Sequence[int]) -> Iterator[_Line]:
    match node:
        case tree.Declaration():
            yield from _declaration(node)
        case tree.Rule():
            yield from _rule(node, comments)
        case tree.Definition(role, name, value):
            yield from _wrapped(f"{role} {_as_written(name)} =", value, node.span, comments)
        case tree.Function(function, parameters, value):
            names = ", ".join(print_name(each.text) for each in parameters)
            yield from _wrapped(f"let {function}({names}) =", value, node.span, comments)
        case tree.Table():
            yield from _table(node)
        case tree.Use(path, alias, bindings):
            text = f"use {print_expression(path)}"
            text += f" as {print_name(alias.text)}" if alias else ""
            bound = [f"{_as_written(b.name)} = {print_expression(b.value)}" for b in bindings]
            yield _Line(_listed(f"{text} with", bound, "  ") if bound else text, node.span)
        case tree.Prior(conclusion, options):
            yield _Line(f"prior {_conclusion(conclusion, '=')}{_options(options)}", node.span)
        case tree.Rate(condition, options):
            yield _Line(f"rate {print_expression(condition)}{_options(options)}", node.span)
        case tree.Test(title, given, expect):
            head, facts = "test " + quote(title, '"'), [_conclusion(each, "=") for each in given]
            parts = [head, *[f"given {', '.join(facts)}"] * bool(facts)]
            text = " ".join([*parts, f"expect {print_expression(expect)}"])
            if len(text) > WIDTH:
                parts = [head, *[_filled("  given ", facts, "    ")] * bool(facts)]
                text = "\n".join([*parts, _broken("  expect ", expect, _OR, "    ")])
            yield _Line(text, node.span)


def _declaration(node: tree.Declaration) -> Iterator[_Line]:
    head = f"{node.role} {_as_written(node.name)}: " + "list of " * node.is_list
    match node.domain:
        case tree.Values() as last:
            head = _filled(head + "{", _members(node.domain), "  ") + "}"
        case tree.Name() as last:
            head += print_expression(node.domain)
        case (low, last):
            head += f"{print_expression(low)}..{print_expression(last)}"
    head += _options(node.options)
    for question in map(print_expression, node.questions):
        width = len(head.rpartition("\n")[2]) + len(question) + 2 * bool(node.sets)
        head += (" " if width < WIDTH else "\n  ") + question
    formula = f" = {print_expression(node.value)}" if node.value else ""
    if not node.sets:
        yield _Line(head + formula, node.span)
        return
    end = max(each.span.end for each in (last, *node.options, *node.questions))
    yield _Line(head + " {", node.span._replace(end=end))
    for each in node.sets:
        yield _Line(f"  {_key(each.name.text)} = {print_expression(each.value)}", each.span)
    yield _Line("}" + formula, node.span._replace(start=max(node.span.start, node.span.end - 1)))


def _table(node: tree.Table) -> Iterator[_Line]:
    head = f"table {print_name(node.label.text)}:"
    if node.path:
        tested, concluded = (
            ", ".join(map(print_expression, each)) for each in (node.tested, node.concluded)
        )
        source = f"{print_expression(node.path)} if {tested} then {concluded}"
        yield _Line(f"{head} {source}{_options(node.options)}", node.span)
        return
    yield _Line(head + _options(node.options), node.span.to((node.label, *node.options)[-1].span))
    written = ([len(cell.text) for cell in row.cells] for row in node.rows if not row.is_dashes)
    widths = [max(each) for each in zip_longest(*written, fillvalue=0)]
    for row in node.rows:
        pairs = zip_longest(row.cells, widths[: len(row.cells)], fillvalue=0)
        cells = (
            "-" * (w + 2) if row.is_dashes else f" {getattr(c, 'text', ''):{w}} " for c, w in pairs
        )
        yield _Line(f"|{'|'.join(cells)}|", row.span)


def _rule(node: tree.Rule, comments: Sequence[int]) -> Iterator[_Line]:
    label = f"rule {print_name(node.label.text)}: " if node.label else ""
    for index, branch in enumerate(node.branches):
        concluded = [_conclusion(each, ":=") for each in branch.conclusions]
        concluded[-1] += _options(branch.options)
        span = branch.span if index else node.span.to(branch.span)
        if branch.condition is None:
            yield _Line(_listed("else", concluded, "  "), span)
        else:
            opening = "else if" if index else f"{label}if"
            closing = (concluded, branch.conclusions[0].span.to(branch.span))
            yield from _wrapped(opening, branch.condition, span, comments, closing)


def _wrapped(
    opening: str,
    body: tree.Expression,
    span: Span,
    comments: Sequence[int],
    closing: tuple[list[str], Span] | None = None,
) -> Iterator[_Line]:
    """One line if it fits; else one for each operand, so that a small change is a small diff.

    A comment among the operands also parts them, so that it stays beside its own.
    """
    flat = f"{opening} {print_expression(body)}"
    flat += f" then {', '.join(closing[0])}" if closing else ""
    joined = isinstance(body, tree.Infix) and _precedence(body) <= _AND
    parts = tree.children(body) if joined else (body,)
    end = closing[1].start if closing else parts[-1].span.end
    if len(flat) <= WIDTH and bisect(comments, parts[0].span.end - 1) >= bisect(comments, end):
        yield _Line(flat, span)
        return
    leads = [f"{opening} ", *(f"  {each} " for each in getattr(body, "operators", ()) if joined)]
    loosest, indent = (_NOT, "    ") if joined else (_OR, "  ")
    lines = [
        _Line(_broken(lead, part, loosest, indent), part.span, True)
        for lead, part in zip(leads, parts, strict=True)
    ]
    lines[0] = _Line(lines[0].text, span.to(parts[0].span))
    if closing:
        lines.append(_Line(_listed("  then", closing[0], "    "), closing[1], True))
    yield from lines[:-1]
    yield lines[-1]._replace(span=lines[-1].span.to(span))


def _broken(lead: str, node: tree.Expression, loosest: int, indent: str) -> str:
    """The expression after `lead`, over several lines if it is too long and has parts."""
    flat = lead + print_expression(node, loosest)
    if len(flat) <= WIDTH:
        return flat
    if _precedence(node) < loosest:
        return _broken(lead + "(", node, _OR, indent) + ")"
    match node:
        case tree.Infix(operators, operands) if _precedence(node) in (_OR, _AND, _SUM):
            leads = [lead, *(f"{indent}{each} " for each in operators)]
            tighter = max(_precedence(node) + 1, _NOT)
            pairs = zip(leads, operands, strict=True)
            return "\n".join(_broken(*pair, tighter, indent + "  ") for pair in pairs)
        case tree.Prefix("not", operand):
            return _broken(lead + "not ", operand, _NOT, indent)
        case tree.AtLeast():
            terms = ",".join(f"\n{indent}  {term}" for term in _terms(node))
            return f"{lead}at least {print_expression(node.count)} of ({terms}\n{indent})"
        case tree.In(subject, values, negated):
            lead += f"{print_expression(subject, _SUM)} {'not ' * negated}in {{"
            return _filled(lead, _members(values), indent + "  ") + "}"
    return flat


def _listed(lead: str, items: Sequence[str], indent: str) -> str:
    """On one line, or on one for each item."""
    flat = f"{lead} {', '.join(items)}"
    if len(flat) <= WIDTH or len(items) == 1:
        return flat
    return lead + ",".join(f"\n{indent}{item}" for item in items)


def _filled(lead: str, items: Sequence[str], indent: str) -> str:
    """As many items on each line as fit."""
    lines = [lead + "".join(items[:1])]
    for item in items[1:]:
        lines[-1] += ","
        if len(lines[-1]) + len(item) + 2 <= WIDTH:
            lines[-1] += f" {item}"
        else:
            lines.append(indent + item)
    return "\n".join(lines)


def _conclusion(node: tree.Assignment, operator: str) -> str:
    name = _as_written(node.name)
    if isinstance(node.value, tree.Literal) and isinstance(node.value.value, bool):
        return name if node.value.value else f"not {name}"
    return f"{name} {operator} {_value(node.value)}"


def _terms(node: tree.AtLeast) -> list[str]:
    return [
        print_expression(term) + (f": {print_expression(weight)}" if weight else "")
        for term, weight in zip(node.terms, node.weights, strict=True)
    ]


def _options(nodes: Sequence[tree.Assignment]) -> str:
    return "".join(f" {node.name.text.lower()}={print_expression(node.value)}" for node in nodes)


def _key(name: str) -> str:
    return name if is_plain(name) else quote(name, '"')


def _members(node: tree.Values) -> list[str]:
    return [*map(print_expression, node.members), *["..."] * node.open]


def _value(node: tree.Expression) -> str:
    """The right side of `is` or `:=`, where hedges bind tighter than the operator."""
    if isinstance(node, tree.Prefix) and node.operator.isalpha():
        return f"{node.operator} {_value(node.operand)}"
    return print_expression(node, _SUM)


def _as_written(name: tree.Name) -> str:
    """The parser has shown that a field's name needs no backticks where it stands without."""
    is_field = "." in name.text or "[" in name.text
    is_bare_field = is_field and not name.backticked and name.span.text == name.text
    return name.text if is_bare_field else print_name(name.text)


def print_name(name: str) -> str:
    return name if is_plain(name) else quote(name, "`")


def print_expression(node: tree.Expression, loosest: int = _OR) -> str:
    text = _unbracketed(node)
    return f"({text})" if _precedence(node) < loosest else text


def _precedence(node: tree.Expression) -> int:
    match node:
        case tree.Infix():
            return _PRECEDENCE[node.operators[0]]
        case tree.In() | tree.Call("in") | tree.Prefix("not", tree.Call("in")):
            return _COMPARISON
        case tree.Prefix():
            return _NOT if node.operator.isalpha() else _SIGN
        case tree.Literal(float(number)) if number < 0:
            return _SIGN
    return _ATOM


def _unbracketed(node: tree.Expression) -> str:
    match node:
        case tree.Name(text, backticked):
            return quote(text, "`") if backticked else _as_written(node)
        case tree.Literal(str(text)):
            return quote(text, '"')
        case tree.Literal(float(number), spelling):
            return spelling or number_text(number)
        case tree.Literal(date() as day, spelling) if day.year not in _BARE_YEARS:
            return spelling or f"date({day.year}, {day.month}, {day.day})"
        case tree.Literal(value):
            return "unknown" if value is None else str(value).lower()
        case tree.Call("in", (subject, *ends)) | tree.Prefix(
            "not", tree.Call("in", (subject, *ends))
        ):
            words = "not in" if isinstance(node, tree.Prefix) else "in"
            within = "..".join(print_expression(each, _SUM) for each in ends)
            return f"{print_expression(subject, _SUM)} {words} {within}"
        case tree.Call("if", (condition, then, otherwise)):
            rest = print_expression(otherwise)
            rest = rest[1:-1] if getattr(otherwise, "function", "") == "if" else rest
            return f"(if {print_expression(condition)} then {print_expression(then)} else {rest})"
        case tree.Call(tree.WHERE, arguments):
            return " where ".join(map(print_expression, arguments))
        case tree.Call(tree.ITEMS, arguments):
            return f"[{', '.join(map(_value, arguments))}]"
        case tree.Call(function, arguments):
            return f"{function}({', '.join(map(print_expression, arguments))})"
        case tree.Prefix(operator, operand):
            space = " " if operator.isalpha() else ""
            return operator + space + print_expression(operand, _precedence(node))
        case tree.In(subject, values, negated):
            members = ", ".join(_members(values))
            return f"{print_expression(subject, _SUM)} {'not ' * negated}in {{{members}}}"
        case tree.AtLeast(count):
            return f"at least {print_expression(count)} of ({', '.join(_terms(node))})"
        case tree.Infix(("^",), (base, exponent)):
            return f"{print_expression(base, _ATOM)} ^ {print_expression(exponent, _SIGN)}"
        case tree.Infix((operator,), (subject, value)) if operator in tree.EQUALITIES:
            return f"{print_expression(subject, _SUM)} {operator} {_value(value)}"
        case _:
            # An `and` inside an `or` keeps its brackets, for the reader's sake.
            tighter = max(_precedence(node) + 1, _NOT)
            first, *later = (print_expression(each, tighter) for each in node.operands)
            return first + "".join(f" {a} {b}" for a, b in zip(node.operators, later, strict=True))
