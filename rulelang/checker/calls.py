"""Resolves calls: of functions of numbers and dates, of tests of text, and of totals of lists."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rulelang.checker.functions import ALIKE, CATEGORY, DATE, FUNCTIONS, NOUNS, NUMBER, TOTALS
from rulelang.checker.levels import item_reads
from rulelang.checker.lookalikes import refuse_thousands
from rulelang.checker.modules import Module
from rulelang.checker.names import Names
from rulelang.checker.program import (
    Calculation,
    Comparison,
    Constant,
    Expression,
    FuzzySet,
    Logic,
    Query,
    Read,
    Total,
    Variable,
    item_name,
)
from rulelang.checker.report import Report, each
from rulelang.errors import Span, listing, suggestion
from rulelang.fuzzy.shapes import FORMS
from rulelang.syntax import tree
from rulelang.values import Range
from rulelang.values.text import measure

if TYPE_CHECKING:
    from rulelang.checker.expressions import Resolver


class Calls:
    def __init__(self, resolver: "Resolver", names: Names, module: Module, report: Report) -> None:
        self._resolver, self._names, self._module, self._report = resolver, names, module, report

    def resolve(self, node: tree.Call) -> Expression:
        function, count = node.function, len(node.arguments)
        if function == "in":
            return self._membership(node)
        if function not in FUNCTIONS:
            raise self._no_function(node)
        refuse_thousands(node.arguments, self._report)
        if (types := FUNCTIONS[function].types(count)) is None:
            signature = FUNCTIONS[function]
            nouns = [NOUNS.get(each, "a number or a date") for each in signature.takes]
            takes = "up to " * bool(signature.fewest) + ", ".join(nouns)
            hint = (
                f"it takes {takes.replace('a category', 'a text')}{', or more' * signature.repeats}"
            )
            message = f"'{function}' cannot take {count} arguments"
            raise self._report.error("wrong-type", node.span, message, hint)
        if function == "probability":
            return self._probability(self._resolver.condition(node.arguments[0]), node.span)
        if CATEGORY in types:
            return self._of_text(node)
        alike = DATE if self._resolver.dates_in(node) else NUMBER
        types = tuple(alike if each == ALIKE else each for each in types)
        if function in TOTALS and count == 1:
            return self._total(node, types[0])
        pairs = zip(types, node.arguments, strict=True)
        operands = each(lambda pair: self._resolver.of_type(*pair), pairs)
        return Calculation((function,), operands, node.span)

    def _no_function(self, node: tree.Call) -> Exception:
        if node.function in FORMS:
            hint = f"test it as 'x is {node.span.text}', or conclude it"
            return self._report.error("wrong-type", node.span, "a set is not a number", hint)
        if node.function == tree.WHERE:
            message, hint = "'where' belongs in a total", f"the totals are {listing(TOTALS)}"
            return self._report.error("wrong-type", node.span, message, hint)
        if node.function == tree.ITEMS:
            hint = "to conclude several values, declare collect=all and give each a rule"
            return self._report.error("wrong-type", node.span, "only a test writes a list", hint)
        named = [each for each in FUNCTIONS if each != "if"]
        hint = suggestion(
            node.function, [*named, *FORMS], f"the functions are {listing(named, 40)}"
        )
        message = f"no function is called '{node.function}'"
        return self._report.error("unknown-function", node.span, message, hint)

    def _probability(self, event: Expression, span: Span) -> Expression:
        negated = False
        while isinstance(event, Logic) and event.operator == "not":
            negated, event = not negated, event.operands[0]
        if isinstance(event, Read):
            event = Query("in", event.name, (True,), span)
        if (
            isinstance(event, Query)
            and event.operator == "in"
            and event.name in self._names.variables
        ):
            domain = self._names.variables[event.name].domain
            assert not isinstance(domain, Range)
            if negated and domain.open:  # The rest includes values that are not listed.
                rest = Constant(1.0, span), replace(event, operator="probability", span=span)
                return Calculation(("-",), rest, span)
            values = tuple(value for value in domain.values if value not in event.values)
            return Query("probability", event.name, values if negated else event.values, span)
        hint = "write probability(x) or probability(x = v)"
        raise self._report.error(
            "wrong-type", span, "this is not a test of one variable's value", hint
        )

    def _of_text(self, node: tree.Call) -> Query:
        subject, *written = node.arguments
        name = self._resolver.lookup(subject) if isinstance(subject, tree.Name) else ""
        if name not in self._names.variables or self._names.types[name] != CATEGORY:
            message = f"'{node.function}' takes a variable that is a text, not {subject.span.text}"
            hint = f"declare it as '{subject.span.text}: text'" if name else "give it a name"
            raise self._report.error("wrong-type", subject.span, message, hint)
        texts = []
        for piece in written:
            if not isinstance(text := getattr(piece, "value", None), str) or not text:
                message = f"'{node.function}' takes written texts, not {piece.span.text}"
                hint = 'write one in quotes, such as "E11"'
                raise self._report.error("wrong-type", piece.span, message, hint)
            try:
                measure(node.function, (text,))
            except ValueError as reason:
                hint = "patterns are RE2's, with no look-around or back-references"
                raise self._report.error(
                    "bad-pattern", piece.span, f"this {reason}", hint
                ) from None
            texts.append(text)
        return Query(node.function, name, tuple(texts), node.span)

    def join(self, variable: Variable, node: tree.Call) -> Expression:
        """A text that is made of parts, as the conclusion of `variable`."""
        if not (variable.domain.is_coded and variable.domain.open) or variable.is_collected:
            message = f"'{variable.name}' cannot be a joined text"
            hint = f"declare it as '{variable.name}: text', with no collect="
            raise self._report.error("wrong-type", node.span, message, hint)

        def parts(part: tree.Expression) -> tuple[Expression, ...]:
            if isinstance(part, tree.Call) and part.function == tree.JOIN:
                return sum(each(parts, part.arguments), ())
            if isinstance(part, tree.Literal) and isinstance(part.value, str):
                return (Constant(part.value, part.span),)
            if isinstance(part, tree.Name) and (name := self._resolver.lookup(part)) in known:
                return (Read(name, part.span),)
            return (
                self._resolver.of_type(DATE if self._resolver.dates_in(part) else NUMBER, part),
            )

        known = self._names.variables
        return Calculation(("join",), parts(node), node.span)

    def _total(self, node: tree.Call, wanted: str) -> Expression:
        resolver, function, (term,) = self._resolver, node.function, node.arguments
        is_filtered = isinstance(term, tree.Call) and term.function == tree.WHERE
        term, condition = tree.children(term) if is_filtered else (term, tree.Literal(True))
        whole = self._list_named(term) if function == "count" else None
        if whole and not is_filtered:
            return Query("count", whole, (), node.span)
        before, resolver.is_for_each_item = resolver.is_for_each_item, True
        try:
            where = resolver.condition(condition)
            is_given = whole in self._names.lists
            value = Constant(True, term.span) if is_given else resolver.of_type(wanted, term)
        finally:
            resolver.is_for_each_item = before
        reads = [read for each in (value, where) for read in item_reads(each, self._names.list_of)]
        lists = list(dict.fromkeys([*filter(None, [whole]), *(name for name, _ in reads)]))
        if not lists and function in ("min", "max") and not is_filtered:
            return Calculation((function,), (value,), node.span)
        if len(lists) != 1:
            what = f"the items of {listing(lists)} together" if lists else "no item of a list"
            hint = (
                f"a total is of one list, as in {function}({(self._names.lists or ['lines'])[0]}.x)"
            )
            raise self._report.error("mixed-levels", node.span, f"this reads {what}", hint)
        return Total(function, (Read(lists[0], node.span), where, value), node.span)

    def _list_named(self, node: tree.Expression) -> str | None:
        """The list, given or collected, if the expression is just its name."""
        name = self._resolver.lookup(node, whole=True) if isinstance(node, tree.Name) else ""
        variable = self._names.variables.get(name)
        return name if variable and (variable.is_collected or name in self._names.lists) else None

    def _membership(self, node: tree.Call) -> Expression:
        """`x in LIST`."""
        subject, listed = node.arguments
        name = self._list_named(listed)
        item = self._names.variables.get(self._names.target(name or ""))
        if name is None or item is None or item.name in self._names.lists:
            hint = "write x in {a, b}, x in 0..9, a list of values, or a type that lists them"
            message = f"{listed.span.text} has no values"
            raise self._report.error("wrong-type", listed.span, message, hint)
        if isinstance(subject, tree.Name) and not subject.backticked:
            subject = self._value_or_variable(subject, item, name)
        if item.is_collected:
            value = self._resolver.right_side(name, subject)
            if isinstance(value, FuzzySet):
                hint = "test for one value"
                raise self._report.error("wrong-type", node.span, "a set is in no list", hint)
            return Comparison("has", (Read(name, listed.span), value), node.span)
        read = Read(item.name, listed.span)
        self._names.dates.update([read] * (self._names.types[item.name] == DATE))
        test = self._resolver.test(read, subject, node.span)
        if any(each != name for each, _ in item_reads(test, self._names.list_of)):
            hint = "a list's items can be compared only with the case's own values"
            raise self._report.error("mixed-levels", node.span, "this reads two lists", hint)
        return Total("any", (Read(name, listed.span), Constant(True, node.span), test), node.span)

    def _value_or_variable(self, node: tree.Name, item: Variable, name: str) -> tree.Expression:
        declared = self._names.declared.values_of(item.name)
        if node.text in declared:
            return tree.Literal(node.text, span=node.span)
        if self._module.qualify(node.text) in self._module.visible:
            return replace(node, backticked=True)
        message = f"'{node.text}' is neither a declared value of '{name}' nor a variable"
        hint = suggestion(node.text, declared, f'declare it, or write "{node.text}" in quotes')
        raise self._report.error("unknown-name", node.span, message, hint)

    def spelt_out(
        self, node: tree.Name, values: tuple[tree.Expression, ...], span: Span
    ) -> tree.Expression:
        """A test's `x = [a, b]`, as a test of the count and of each item."""
        name = self._resolver.lookup(node, whole=True)
        listed = self._list_named(node) or self._names.list_of(name)
        if listed is None:
            message, hint = f"'{name}' is no list", "expect one value, with no brackets"
            raise self._report.error("wrong-type", node.span, message, hint)
        count = tree.Call("count", (tree.Name(listed, span=node.span),), span=span)
        length = tree.Literal(float(len(values)), span=span)
        tests: list[tree.Expression] = [tree.Infix(("=",), (count, length), span=span)]
        for position, value in enumerate(values, 1):
            own = tree.Name(item_name(name, listed, position), span=node.span)
            test: tree.Expression = tree.Infix(("=",), (own, value), span=span)
            if self._names.variables[listed].is_collected:
                if isinstance(value, tree.Name):
                    value = tree.Literal(value.text, span=value.span)
                test = tree.Call("in", (value, node), span=span)
            tests.append(test)
        return tree.Infix(("and",) * len(values), tuple(tests), span=span) if values else tests[0]
