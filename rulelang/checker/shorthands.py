"""Writes the short forms out in the rest of the language, before any name is resolved.

x in 18..65                         18 <= x <= 65
x in eu                             x in {DE, FR, NL}, from the type eu
band(x, 5), by let band(a, b) = …   that expression, with x for a and 5 for b
"Due " + day + "."                  a join of texts, which is no sum
output due: number = net * 1.19     output due: number   if true then due := net * 1.19
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from rulelang.base import limits
from rulelang.checker.functions import CATEGORY, FUNCTIONS
from rulelang.checker.lookalikes import refuse_thousands
from rulelang.checker.mentions import evident_type
from rulelang.checker.modules import Module
from rulelang.checker.report import Mistake, Report
from rulelang.errors import counted
from rulelang.fuzzy.shapes import FORMS
from rulelang.syntax import tree
from rulelang.syntax.parser import is_too_deep
from rulelang.syntax.words import WORD

_MAY_BE_SHORT = r"(?i)\bin\b\s*[^\s{]|\+"


def expand_shorthands(modules: list[Module], report: Report) -> None:
    """Replace the short forms in each module's tree. Its functions serve those that use it."""
    functions: dict[Module, dict[str, tree.Function]] = {}
    types = {
        module.qualify(each.name.text): each.domain
        for module in modules
        for each in module.file.statements
        if isinstance(each, tree.Declaration) and each.role == "type"
    }
    texts = {
        module.qualify(each.name.text)
        for module in modules
        for each in module.file.statements
        if isinstance(each, tree.Declaration) and _is_of_texts(each.domain, module, types)
    }
    for module in modules:
        own = functions[module] = _functions(module, functions, report)
        expander, statements = _Expander(module, own, types, texts, report), list[tree.Statement]()
        expander.find_texts([n for n in module.file.statements if isinstance(n, tree.Definition)])
        for node in module.file.statements:
            if not isinstance(node, tree.Function):
                text = node.span.text if texts or '"' in node.span.text else _plain(node)
                is_short = own or re.search(_MAY_BE_SHORT, text)
                statements += _parted(expander.statement(node) if is_short else node, report)
        module.file = replace(module.file, statements=tuple(statements))
        for used in module.used:
            if used.user is module:
                used.bindings = {name: expander.expanded(b) for name, b in used.bindings.items()}


def _plain(node: tree.Statement) -> str:
    """Where there is no text to join, a plus is only a plus."""
    return node.span.text.replace("+", " ")


def _is_of_texts(domain: object, module: Module, types: Mapping[str, object]) -> bool:
    if isinstance(domain, tree.Name):
        domain = types.get(module.qualify(domain.text), domain)
    if isinstance(domain, tree.Values):
        return not any(isinstance(getattr(each, "value", ""), float) for each in domain.members)
    return isinstance(domain, tree.Name) and domain.text.lower() == "text"


def _parted(node: tree.Statement | None, report: Report) -> list[tree.Statement]:
    if not isinstance(node, tree.Declaration) or node.value is None:
        return [node] if node else []
    if node.role not in ("var", "output"):
        hint = "only a var or an output has a formula"
        report.error("syntax", node.value.span, f"this {node.role} cannot be computed", hint)
    conclusion = tree.Assignment(node.name, node.value, span=node.span)
    branch = tree.Branch(tree.Literal(True, span=node.value.span), (conclusion,), span=node.span)
    return [node, tree.Rule((branch,), span=node.span)]


def _functions(
    module: Module, earlier: Mapping[Module, Mapping[str, tree.Function]], report: Report
) -> dict[str, tree.Function]:
    """A used file's functions come along, unless `as` or `with` renames what they speak of."""
    found = {
        name: each
        for used in module.used
        if used.use and not used.use.alias and not used.use.bindings
        for name, each in earlier.get(used, {}).items()
    }
    for node in module.file.statements:
        if isinstance(node, tree.Function):
            names = [each.text for each in node.parameters]
            if node.name in found or node.name in FUNCTIONS or node.name in FORMS:
                message = f"there is already a function '{node.name}'"
                report.error("duplicate-name", node.span, message, "rename this one")
            elif len(set(names)) < len(names):
                message = f"two parameters of '{node.name}' have one name"
                report.error("duplicate-name", node.span, message, "rename one of them")
            found.setdefault(node.name, node)
    return found


class _Expander:
    def __init__(
        self,
        module: Module,
        functions: Mapping[str, tree.Function],
        types: Mapping[str, object],
        texts: set[str],
        report: Report,
    ) -> None:
        self._texts = texts
        self._module, self._functions, self._types, self._report = module, functions, types, report
        self._calls: list[tree.Call] = []
        self._size = 0

    def find_texts(self, definitions: list[tree.Definition]) -> None:
        """Note the names that are computed as texts, which may be read before they are defined."""
        while found := {
            self._module.qualify(each.name.text)
            for each in definitions
            if not self._is_text(each.name) and self._is_text(self._joined(each.value))
        }:
            self._texts |= found

    def statement(self, node: tree.Statement) -> tree.Statement | None:
        """None if it has a mistake, whose names are then not blamed again."""
        self._calls, self._size = [], 0
        with suppress(Mistake):
            try:
                if not is_too_deep(expanded := self.expanded(node)):
                    return expanded  # type: ignore[no-any-return]
            except RecursionError:
                pass
            message = f"with its functions, this nests more than {limits.NESTING} levels deep"
            self._report.error("limit", node.span, message, "name some of its parts with 'let'")
        self._report.unread_words.update(re.findall(WORD, node.span.text))
        return None

    def expanded(self, node: Any, arguments: Mapping[str, tree.Expression] = {}) -> Any:
        if type(node) is tuple:
            return tuple([self.expanded(each, arguments) for each in node])
        if not isinstance(node, tree.Node) or isinstance(node, tree.Literal | tree.Values):
            return node
        self._size += bool(self._calls)
        if self._size > limits.EXPANDED_TERMS:
            message = f"this expands to more than {limits.EXPANDED_TERMS:,} terms"
            raise self._report.error("limit", self._calls[0].span, message, "name parts with 'let'")
        if isinstance(node, tree.Name):
            # An argument is copied wherever it is used, so that each copy counts.
            return self.expanded(arguments[node.text]) if node.text in arguments else node
        parts = {
            f.name: self.expanded(getattr(node, f.name), arguments)
            for f in fields(node)
            if f.name != "span"
        }
        node = type(node)(**parts, span=node.span)
        if isinstance(node, tree.Call) and node.function == "in":
            return self._within(node)
        if isinstance(node, tree.Call) and node.function in self._functions:
            return self._called(node)
        if isinstance(node, tree.Definition) and self._is_text(node.value):
            self._texts.add(self._module.qualify(node.name.text))
        return self._joined(node)

    def _is_text(self, node: tree.Expression) -> bool:
        if isinstance(node, tree.Name):
            return self._module.qualify(node.text) in self._texts
        return evident_type(node) == CATEGORY

    def _joined(self, node: tree.Expression) -> tree.Expression:
        """From left to right, so that what comes before the first text is still a sum."""
        if not isinstance(node, tree.Infix) or node.operators[0] not in ("+", "-"):
            return node
        first = next((i for i, each in enumerate(node.operands) if self._is_text(each)), None)
        if first is None or "-" in node.operators[max(first - 1, 0) :]:
            return node
        before, rest = node.operands[:first], node.operands[first:]
        if first > 1:
            span = before[0].span.to(before[-1].span)
            before = (tree.Infix(node.operators[: first - 1], before, span=span),)
        return tree.Call(tree.JOIN, (*before, *rest), span=node.span)

    def _within(self, node: tree.Call) -> tree.Expression:
        subject, low, *high = node.arguments
        if high:
            ends = [each.value for each in (low, *high) if isinstance(each, tree.Literal)]
            if len(ends) == 2 and type(ends[0]) is type(ends[1]) and ends[0] > ends[1]:  # type: ignore[operator]
                message = f"{low.span.to(high[0].span).text} is no range"
                raise self._report.error(
                    "bad-domain", node.span, message, "write the lower end first"
                )
            return tree.Infix(("<=", "<="), (low, subject, *high), span=node.span)
        values = self._types.get(self._module.qualify(getattr(low, "text", "")))
        if isinstance(low, tree.Name) and values is None:
            return node  # It may be a list, which shows once the names are resolved.
        if not isinstance(values, tree.Values):
            hint = "write x in {a, b}, x in 0..9, a list, or a type that lists its values"
            raise self._report.error("wrong-type", low.span, f"{low.span.text} has no values", hint)
        return tree.In(subject, replace(values, open=False), span=node.span)

    def _called(self, node: tree.Call) -> tree.Expression:
        function = self._functions[node.function]
        if len(node.arguments) != len(function.parameters):
            hint = f"it takes {', '.join(each.text for each in function.parameters)}"
            message = f"'{node.function}' cannot take {counted(len(node.arguments), 'argument')}"
            raise self._report.error("wrong-type", node.span, message, hint)
        if any(each.function == node.function for each in self._calls):
            message, hint = f"'{node.function}' calls itself", "a function is written out in place"
            raise self._report.error("cycle", node.span, message, hint)
        refuse_thousands(node.arguments, self._report)
        self._calls.append(node)
        names = (each.text for each in function.parameters)
        body = self.expanded(function.value, dict(zip(names, node.arguments, strict=True)))
        self._calls.pop()
        return replace(body, span=node.span)  # type: ignore[no-any-return]
