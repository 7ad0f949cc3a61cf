"""Builds tree nodes as the parser reduces; each method is named after a rule of the grammar."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

from lark import Token, Transformer

from rulelang.errors import NOWHERE, Span
from rulelang.syntax import tree
from rulelang.syntax.words import QUOTED, unquote
from rulelang.values.spelling import is_padded, loses_digits

Parts = list[Any]


class Builder(Transformer[Token, Any]):
    source = NOWHERE.source
    offset = 0

    def _at(self, token: Any) -> Span:
        start = token.start_pos + self.offset
        return Span(self.source, start, start + len(token))

    def _infix(self, operators: tuple[str, ...], operands: Parts) -> tree.Infix:
        return tree.Infix(operators, tuple(operands), span=operands[0].span.to(operands[-1].span))

    def _alternating(self, parts: Parts) -> tree.Infix:
        return self._infix(tuple(map(str, parts[1::2])), parts[::2])

    def _prefix(self, parts: Parts) -> tree.Prefix:
        token, operand = parts
        return tree.Prefix(token.lower(), operand, span=self._at(token).to(operand.span))

    def _assignment(self, parts: Parts) -> tree.Assignment:
        name, value = self._as_name(parts[0]), parts[-1]
        return tree.Assignment(name, value, len(parts) == 2, span=name.span.to(value.span))

    def _as_name(self, node: tree.Name | tree.Literal) -> tree.Name:
        return node if isinstance(node, tree.Name) else tree.Name(str(node.value), span=node.span)

    ordering = sum = product = _alternating
    negation = hedged = _prefix
    assign = equate = option = binding = set = _assignment

    def start(self, parts: Parts) -> Parts:
        return parts

    def declaration(self, parts: Parts) -> tree.Declaration:
        role, name, list_of, domain, *extras, braces, value = parts
        sets, closing = braces or ((), None)
        last = extras[-1] if extras else domain[1] if isinstance(domain, tuple) else domain
        return tree.Declaration(
            role.lower(),
            name,
            domain,
            tuple(extra for extra in extras if isinstance(extra, tree.Assignment)),
            tuple(extra for extra in extras if isinstance(extra, tree.Literal)),
            sets,
            value,
            list_of is not None,
            span=self._at(role).to(value.span if value else closing or last.span),
        )

    def definition(self, parts: Parts) -> tree.Definition:
        role, name, value = parts
        return tree.Definition(role.lower(), name, value, span=self._at(role).to(value.span))

    def function(self, parts: Parts) -> tree.Function:
        keyword, name, *parameters, value = parts
        span = self._at(keyword).to(value.span)
        return tree.Function(name.lower(), tuple(parameters), value, span=span)

    def table(self, parts: Parts) -> tree.Table:
        keyword, label, *rest = parts
        rows = tuple(self._row(each) for each in rest if isinstance(each, Token))
        span = self._at(keyword).to(rows[-1].span)
        return tree.Table(self._as_name(label), tuple(rest[: -len(rows)]), rows, span=span)

    def _row(self, token: Token) -> tree.Row:
        text, start = token.rstrip(), self._at(token).start
        cells = []
        for found in re.finditer(rf"\|\s*(?=\S)((?:{QUOTED}|[^|])*)", text):
            own, first = found[1].rstrip(), start + found.start(1)
            cells.append(tree.Name(own, span=Span(self.source, first, first + len(own))))
        is_dashes = bool(cells) and all(re.fullmatch(r":?--+:?", each.text) for each in cells)
        cells = [replace(each, text="") for each in cells] if is_dashes else cells
        return tree.Row(tuple(cells), is_dashes, span=Span(self.source, start, start + len(text)))

    def table_file(self, parts: Parts) -> tree.Table:
        keyword, label, path, _, tested, concluded, *options = parts
        span = self._at(keyword).to((options or concluded)[-1].span)
        return tree.Table(
            self._as_name(label), tuple(options), (), path, tested, concluded, span=span
        )

    def within(self, parts: Parts) -> tree.Expression:
        subject, negation, *ends = parts
        arguments = (subject, *filter(None, ends))
        call = tree.Call("in", arguments, span=subject.span.to(arguments[-1].span))
        return tree.Prefix("not", call, span=call.span) if negation else call

    def alternatives(self, parts: Parts) -> tree.Call:
        keyword, *arguments = parts
        return tree.Call("if", tuple(arguments), span=self._at(keyword).to(arguments[-1].span))

    def date(self, parts: Parts) -> tree.Literal:
        """A day that does not exist has no value but its spelling, and the checker reports it."""
        text, span = parts[0].value, self._at(parts[0])
        try:
            return tree.Literal(date(*map(int, re.findall(r"\d+", text))), span=span)
        except ValueError:
            return tree.Literal(date.min, text, span=span)

    def range(self, parts: Parts) -> tuple[tree.Literal, ...]:
        return tuple(parts)

    def values(self, parts: Parts) -> tree.Values:
        opening, *inner, closing = parts
        members = tuple(member for member in inner if not isinstance(member, Token))
        span = self._at(opening).to(self._at(closing))
        return tree.Values(members, len(members) < len(inner), span=span)

    def sets(self, parts: Parts) -> tuple[tuple[tree.Assignment, ...], Span]:
        return tuple(parts[1:-1]), self._at(parts[-1])

    def use(self, parts: Parts) -> tree.Use:
        keyword, path, alias, *bindings = parts
        last = bindings[-1] if bindings else alias or path
        return tree.Use(path, alias, tuple(bindings), span=self._at(keyword).to(last.span))

    def rule(self, parts: Parts) -> tree.Rule:
        keyword, label, *rest = parts
        branches = tuple(branch for branch in rest if branch)
        first = self._at(keyword) if keyword else branches[0].span
        return tree.Rule(branches, label and self._as_name(label), span=first.to(branches[-1].span))

    def branch(self, parts: Parts) -> tree.Branch:
        keyword, condition, conclusions, *options = parts
        span = self._at(keyword).to((options or conclusions)[-1].span)
        return tree.Branch(condition, conclusions, tuple(options), span=span)

    def otherwise(self, parts: Parts) -> tree.Branch:
        conclusions, *options = parts
        span = conclusions[0].span.to((options or conclusions)[-1].span)
        return tree.Branch(None, conclusions, tuple(options), span=span)

    def conclusions(self, parts: Parts) -> tuple[tree.Assignment, ...]:
        return tuple(parts)

    def affirm(self, parts: Parts) -> tree.Assignment:
        name = parts[0]
        return tree.Assignment(name, tree.Literal(True, span=name.span), span=name.span)

    def deny(self, parts: Parts) -> tree.Assignment:
        span = self._at(parts[0]).to(parts[1].span)
        return tree.Assignment(parts[1], tree.Literal(False, span=span), span=span)

    def prior(self, parts: Parts) -> tree.Prior:
        keyword, conclusion, *options = parts
        # No comma comes before a prior's subject, so it cannot be a stray option.
        conclusion = replace(conclusion, with_equals=False)
        return tree.Prior(conclusion, tuple(options), span=self._at(keyword).to(parts[-1].span))

    def rate(self, parts: Parts) -> tree.Rate:
        keyword, condition, *options = parts
        return tree.Rate(condition, tuple(options), span=self._at(keyword).to(parts[-1].span))

    def test(self, parts: Parts) -> tree.Test:
        keyword, title, given, expect = parts
        return tree.Test(title.value, given or (), expect, span=self._at(keyword).to(expect.span))

    def condition(self, parts: Parts) -> tree.Infix:
        return self._infix(("or",) * (len(parts) - 1), parts)

    def conjunction(self, parts: Parts) -> tree.Infix:
        return self._infix(("and",) * (len(parts) - 1), parts)

    def is_test(self, parts: Parts) -> tree.Infix:
        return self._infix(("is",), parts[::2])

    def equal_test(self, parts: Parts) -> tree.Infix:
        return self._infix(("=",), parts)

    def differ_test(self, parts: Parts) -> tree.Infix:
        return self._infix(("!=",), parts)

    def power(self, parts: Parts) -> tree.Infix:
        return self._infix(("^",), parts)

    def in_test(self, parts: Parts) -> tree.In:
        subject, negation, values = parts
        return tree.In(subject, values, negation is not None, span=subject.span.to(values.span))

    def sign(self, parts: Parts) -> tree.Expression:
        token, operand = parts
        span = self._at(token).to(operand.span)
        if isinstance(operand, tree.Literal) and isinstance(operand.value, float):
            if token == "+":
                return replace(operand, span=span)
            spelling = operand.spelling and f"-{operand.spelling}".removeprefix("--")
            return tree.Literal(-operand.value, spelling, span=span)
        return self._prefix(parts)

    def call(self, parts: Parts) -> tree.Call:
        name, *arguments, closing = parts
        return tree.Call(name.lower(), tuple(arguments), span=self._at(name).to(self._at(closing)))

    def filtered(self, parts: Parts) -> tree.Call:
        return tree.Call(tree.WHERE, tuple(parts), span=parts[0].span.to(parts[1].span))

    def items(self, parts: Parts) -> tree.Call:
        opening, *items, closing = parts
        return tree.Call(tree.ITEMS, tuple(items), span=self._at(opening).to(self._at(closing)))

    def group(self, parts: Parts) -> Any:
        return replace(parts[1], span=self._at(parts[0]).to(self._at(parts[2])))

    choice, columns = group, conclusions

    def at_least(self, parts: Parts) -> tree.AtLeast:
        keyword, count, _, *weighted, closing = parts
        terms, weights = zip(*weighted, strict=True)
        return tree.AtLeast(count, terms, weights, span=self._at(keyword).to(self._at(closing)))

    def term(self, parts: Parts) -> Parts:
        return parts

    def plain_name(self, parts: Parts) -> tree.Name:
        return tree.Name(parts[0].value, span=self._at(parts[0]))

    def quoted_name(self, parts: Parts) -> tree.Name:
        return tree.Name(unquote(parts[0]), True, span=self._at(parts[0]))

    def text(self, parts: Parts) -> tree.Literal:
        return tree.Literal(unquote(parts[0]), span=self._at(parts[0]))

    def number(self, parts: Parts) -> tree.Literal:
        text = parts[0].value
        spelling = text if is_padded(text) or loses_digits(text) else ""
        return tree.Literal(float(text), spelling, span=self._at(parts[0]))

    def signed(self, parts: Parts) -> tree.Expression:
        return self.sign([parts[0], self.number(parts[1:])])

    def boolean(self, parts: Parts) -> tree.Literal:
        return tree.Literal(parts[0].lower() == "true", span=self._at(parts[0]))

    def unknown(self, parts: Parts) -> tree.Literal:
        return tree.Literal(None, span=self._at(parts[0]))
