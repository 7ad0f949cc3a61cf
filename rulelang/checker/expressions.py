"""Resolves names and checks types, turning written expressions into the program's."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise

from rulelang.checker import program
from rulelang.checker.calls import Calls
from rulelang.checker.dates import dates_in
from rulelang.checker.declarations import constant_for, written_value
from rulelang.checker.functions import BOOL, DATE, LIST, NOUNS, NUMBER
from rulelang.checker.lookalikes import instead_of, not_a_date, refuse_date, refuse_thousands
from rulelang.checker.mentions import evident_type, unhedged
from rulelang.checker.modules import Module
from rulelang.checker.names import Meaning, Names
from rulelang.checker.program import Constant, Expression, FuzzySet, Logic, Query, Read, Variable
from rulelang.checker.report import Mistake, Report, each
from rulelang.checker.sets import check_fit, finite_number, fuzzy_set
from rulelang.errors import Span, listing, suggestion
from rulelang.fuzzy.shapes import FORMS
from rulelang.syntax import tree
from rulelang.values import Bool, Category, Range
from rulelang.values.date import day_number


class Resolver:
    """Resolves the expressions of one file."""

    def __init__(self, names: Names, module: Module, report: Report, in_test: bool = False) -> None:
        self._names = names
        self._module = module
        self._report = report
        self._in_test = in_test
        self._calls = Calls(self, names, module, report)
        self.is_for_each_item = False
        """Whether a plain list's name now means its item, even before `is unknown`."""

    def lookup(self, node: tree.Name, whole: bool = False) -> str:
        """The variable or let that a name stands for. Only if `whole` may that be a list."""
        names, written = self._names, self._module.qualify(node.text)
        name = written if whole and written in names.lists else names.target(written)
        if self._in_test:
            names.name_item(name)
        variable = names.variables.get(name)
        if variable and not whole and (variable.is_collected or name in names.lists):
            hint = f"test it with 'VALUE in {name}', or take count({name})"
            hint = hint if variable.is_collected else f"take count({name}) or sum({name}.FIELD)"
            raise self._report.error("wrong-type", node.span, f"'{name}' is a list", hint)
        if name in names.broken:
            raise Mistake
        if name not in names.variables and name not in names.declared.definitions:
            # An unfinished rule may have been about to conclude it.
            if self._report.excuses(node.text) or self._report.unread_words:
                raise Mistake
            hint = suggestion(name, names.types, "only names that the rules use can stand here")
            raise self._report.error("unknown-name", node.span, f"'{name}' is not known", hint)
        return name

    def condition(self, node: tree.Expression) -> Expression:
        match node:
            case tree.Infix(operators, operands) if operators[0] in ("and", "or"):
                return Logic(operators[0], each(self.condition, operands), node.span)
            case tree.Infix((operator,), (left, right)) if operator in tree.EQUALITIES:
                if operator == "!=":
                    right = tree.Prefix("not", right, span=right.span)
                hedges, core = unhedged(right)
                if set(hedges) <= {"not"} and (test := self._of_a_list(left, core, node.span)):
                    return Logic("not", (test,), node.span) if len(hedges) % 2 else test
                return self.test(self._subject(left), right, node.span)
            case tree.Infix(operators, operands) if operators[0] in tree.ORDERINGS:
                pairs = zip(operators, pairwise(self._alike(operands)), strict=True)
                links = [program.Comparison(op, (a, b), a.span.to(b.span)) for op, (a, b) in pairs]
                if any(a.span.start > b.span.start for a, b in pairwise(operands)):
                    # No stretch of `x in 18..65` is just one of its two tests.
                    links = [replace(each, span=node.span) for each in links]
                return _joined("and", links, node.span)
            case tree.Name():
                return self._read(node, BOOL)
            case tree.Prefix("not", operand):
                return Logic("not", (self.condition(operand),), node.span)
            case tree.In():
                return self._one_of(node)
            case tree.AtLeast():
                return self._at_least(node)
            case tree.Call() if evident_type(node) == BOOL:
                return self._calls.resolve(node)
            case tree.Literal(bool(truth)):
                return Constant(truth, node.span)
        message = f"{node.span.text} is not a condition"
        raise self._report.error("wrong-type", node.span, message, "compare it, as in 'x > 0'")

    def _of_a_list(
        self, left: tree.Expression, right: tree.Expression, span: Span
    ) -> Expression | None:
        """A test of a whole list: `is unknown`, or in a `test`, `= [a, b]`."""
        if isinstance(right, tree.Call) and right.function == tree.ITEMS:
            if not (self._in_test and isinstance(left, tree.Name)):
                hint = "test for one of several values with 'x in {a, b}'"
                raise self._report.error("wrong-type", span, "only a test compares lists", hint)
            return self.condition(self._calls.spelt_out(left, right.arguments, span))
        if isinstance(left, tree.Name) and right == tree.Literal(None):
            name = self.lookup(left, whole=True)
            if not (self.is_for_each_item and f"{name}[]" in self._names.variables):
                return self._unknown_test(name, span)
        return None

    def of_type(self, wanted: str, node: tree.Expression) -> Expression:
        if wanted == BOOL:
            return self.condition(node)
        if wanted != DATE:
            return self.number(node)
        resolved: Expression
        if isinstance(node, tree.Name):
            resolved = self._read(node, DATE)
        elif self.dates_in(node) != 1:
            raise not_a_date(node, self._report)
        elif isinstance(node, tree.Literal):
            day = written_value(node, self._report)
            assert isinstance(day, date)
            resolved = Constant(day_number(day), node.span)
        elif isinstance(node, tree.Call):
            resolved = self._calls.resolve(node)
        else:
            assert isinstance(node, tree.Infix)
            resolved = self._sum(node, True)
        self._names.dates.add(resolved)
        return resolved

    def dates_in(self, node: tree.Expression) -> int:
        names = self._names
        if self._in_test and isinstance(node, tree.Name):
            names.name_item(node.text)
        has_dates = names.dated or names.mentions.has_dates
        return dates_in(node, self._module, names, names.dated) if has_dates else 0

    def _alike(self, nodes: Sequence[tree.Expression]) -> tuple[Expression, ...]:
        wanted = DATE if 1 in map(self.dates_in, nodes) else NUMBER
        return each(lambda node: self.of_type(wanted, node), nodes)

    def _sum(self, node: tree.Infix, is_date: bool) -> Expression:
        """A run of arithmetic. What is added to a date must be a whole number of days."""

        def operand(written: tree.Expression) -> Expression:
            if node.operators[0] in "+-" and self.dates_in(written) == 1:
                return self.of_type(DATE, written)
            number = self.number(written)
            if is_date and not isinstance(number, Constant):
                return program.Calculation(("whole",), (number,), number.span)
            if is_date and isinstance(number, Constant) and float(number.value) % 1:
                message = f"{written.span.text} is not a whole number of days"
                raise self._report.error("wrong-type", written.span, message, "round it")
            return number

        refuse_date(node, self._report)
        return program.Calculation(node.operators, each(operand, node.operands), node.span)

    def number(self, node: tree.Expression) -> Expression:
        if not isinstance(node, tree.Name) and (dates := self.dates_in(node)):
            what = "is a date, not a number" if dates == 1 else "is neither a date nor a number"
            hint = "a date plus or minus days is a date, and a date minus a date is days"
            raise self._report.error("wrong-type", node.span, f"{node.span.text} {what}", hint)
        match node:
            case tree.Name():
                return self._read(node, NUMBER)
            case tree.Literal(float()):
                return finite_number(node, self._report, "this")
            case tree.Infix() if evident_type(node) == NUMBER:
                return self._sum(node, False)
            case tree.Prefix("+", operand):
                return self.number(operand)
            case tree.Prefix("-", operand):
                return program.Calculation(("negate",), (self.number(operand),), node.span)
            case tree.Call() if evident_type(node) == NUMBER:
                return self._calls.resolve(node)
        hint = "arithmetic and < > work on numbers; test a category with '=' or 'in'"
        if getattr(node, "function", "") == tree.JOIN:
            hint = "a joined text can only be concluded, or be a var or an output"
        raise self._report.error("wrong-type", node.span, f"{node.span.text} is not a number", hint)

    def value(self, variable: Variable, node: tree.Expression) -> Expression | FuzzySet:
        """What a rule concludes of a variable, or `with` binds it to."""
        hedges, core = unhedged(node)
        if isinstance(core, tree.Literal) and core.value is None:
            hint = "a variable is unknown when nothing decides it; leave this out"
            raise self._report.error("wrong-type", core.span, "'unknown' is not a value", hint)
        if isinstance(core, tree.Call) and core.function == tree.JOIN and not hedges:
            return self._calls.join(variable, core)
        value = self.right_side(variable.name, core)
        if isinstance(value, FuzzySet):
            value = replace(value, hedges=hedges)
            if hedges and isinstance(variable.domain, Range):
                check_fit(value, variable.domain, node.span, self._report)
            return value
        if isinstance(variable.domain, Bool) and set(hedges) <= {"not"}:
            if len(hedges) % 2 and isinstance(value, Constant):
                return Constant(not value.value, node.span)
            return Logic("not", (value,), node.span) if len(hedges) % 2 else value
        self._refuse_hedges(hedges, node)
        # A string has been looked up already, and may be the name of a number.
        written = isinstance(core, tree.Literal) and not isinstance(core.value, str)
        # Of a sum, only the total has to be in the range.
        is_added = variable.options.get("collect") in ("sum", "count")
        if isinstance(value, Constant) and written and not is_added:
            checked = constant_for(variable, core, self._report)
            return value if isinstance(checked, date) else Constant(checked, value.span)
        return value

    def _read(self, node: tree.Name, wanted: str) -> Read:
        name = self.lookup(node)
        actual = self._names.types[name]
        if actual != wanted:
            examples = {BOOL: f"'{name}' or 'not {name}'", NUMBER: f"'{name} > 0'"}
            examples[DATE] = f"'{name} >= 2027-01-31', or take year({name})"
            hint = "test it as " + examples.get(actual, f"'{name} = VALUE'")
            message = f"'{name}' is {NOUNS[actual]}, but here it must be {NOUNS[wanted]}"
            raise self._report.error("wrong-type", node.span, message, hint)
        return Read(name, node.span)

    def _subject(self, node: tree.Expression) -> Expression:
        if self.dates_in(node) == 1:
            return self.of_type(DATE, node)
        return (
            Read(self.lookup(node), node.span) if isinstance(node, tree.Name) else self.number(node)
        )

    def test(self, subject: Expression, right: tree.Expression, span: Span) -> Expression:
        if isinstance(right, tree.Prefix) and right.operator == "not":
            return Logic("not", (self.test(subject, right.operand, span),), span)
        hedges, core = unhedged(right)
        name = subject.name if isinstance(subject, Read) else None
        if isinstance(right, tree.Literal) and right.value is None:
            return self._unknown_test(name, span)
        if subject in self._names.dates:
            return program.Comparison("=", (subject, self.of_type(DATE, right)), span)
        value = self.right_side(name, core)
        if isinstance(value, FuzzySet):
            return program.Membership((subject,), replace(value, hedges=hedges), span)
        self._refuse_hedges(hedges, right)
        variable = self._names.variables.get(name or "")
        subject_type = self._names.types[name] if name else NUMBER
        if subject_type == BOOL:
            return _same_truth(subject, value, span)
        if variable and isinstance(value, Constant):
            if isinstance(variable.domain, Category):
                return Query("in", variable.name, (value.value,), span)
            label = next((key for key, each in variable.sets.items() if each is value), None)
            if label and variable.choice("chain") == "strength":
                point = FuzzySet("tri", (value,) * 3, (), label, value.span)
                return program.Membership((subject,), point, span)
        return program.Comparison("=" if subject_type == NUMBER else "same", (subject, value), span)

    def _unknown_test(self, name: str | None, span: Span) -> Query:
        variable = self._names.variables.get(name or "")
        if variable and self._in_test:
            return Query("undecided", variable.name, (), span)
        if variable and variable.role == "input":
            return Query("absent", variable.name, (), span)
        hint = "test the inputs that it depends on, or give it a default="
        raise self._report.error("wrong-type", span, "only an input can be tested as unknown", hint)

    def right_side(self, name: str | None, node: tree.Expression) -> Expression | FuzzySet:
        """A value, set or expression of the type of `name` (a number, if there is no name)."""
        variable = self._names.variables.get(name or "")
        wanted = self._names.types[name] if name else NUMBER
        if wanted == DATE:
            return self.of_type(DATE, node)
        if isinstance(node, tree.Name):
            meaning = self._names.meaning(name, node, self._module) if name else Meaning.VARIABLE
            if meaning is Meaning.AMBIGUOUS:
                message = f"'{node.text}' is both a value of '{name}' and a variable"
                hint = f'write "{node.text}" for the value or `{node.text}` for the variable'
                raise self._report.error("ambiguous-name", node.span, message, hint)
            if meaning is Meaning.VARIABLE:
                return self._other_variable(name, wanted, node)
            return self._word(name, node.text, node)
        if isinstance(node, tree.Literal) and isinstance(node.value, str):
            return self._word(name, node.value, node)
        declared = variable and variable.name not in self._names.inferred and variable.domain
        if variable and isinstance(declared, Category) and isinstance(node, tree.Literal):
            return Constant(constant_for(variable, node, self._report), node.span)
        if evident_type(node) != wanted or wanted == LIST:
            raise self._mismatch(name, node)
        if isinstance(node, tree.Call) and node.function in FORMS:
            within = variable.domain if variable else Range()
            if not isinstance(within, Range):
                raise self._mismatch(name, node)
            return fuzzy_set(node, None, within, self._report)
        return self.condition(node) if wanted == BOOL else self.number(node)

    def _other_variable(self, name: str | None, wanted: str, node: tree.Name) -> Read:
        other = self.lookup(node)
        if name is None or self._names.types[other] == wanted:
            return self._read(node, wanted)
        nouns = NOUNS[wanted], NOUNS[self._names.types[other]]
        message = f"'{name}' is {nouns[0]}, but the variable '{other}' is {nouns[1]}"
        hint = f'for a value of that name, write "{node.text}"'
        raise self._report.error("wrong-type", node.span, message, hint)

    def _word(self, name: str | None, word: str, node: tree.Expression) -> Constant | FuzzySet:
        variable = self._names.variables.get(name or "")
        if variable and isinstance(variable.domain, Category):
            return Constant(constant_for(variable, node, self._report), node.span)
        if variable and word in variable.sets:
            return variable.sets[word]
        if word in self._names.declared.broken_sets or self._report.excuses(word):
            raise Mistake
        if variable and variable.sets:
            hint = suggestion(word, variable.sets, f"its sets are {listing(variable.sets)}")
            raise self._report.error(
                "unknown-name", node.span, f"'{name}' has no set '{word}'", hint
            )
        raise self._mismatch(name, node)

    def _mismatch(self, name: str | None, node: tree.Expression) -> Mistake:
        if name and self._report.excuses(name):
            return Mistake()
        noun = NOUNS[self._names.types[name] if name else NUMBER]
        message = f"{repr(name) if name else 'this'} is {noun}, so it cannot be {node.span.text}"
        hint = "declare its values, or its range and sets" if name else "compare it with a number"
        if isinstance(node, tree.Name):
            hint = instead_of(node.text, name or "x") or suggestion(
                node.text, self._names.types, hint
            )
        return self._report.error("wrong-type", node.span, message, hint)

    def _refuse_hedges(self, hedges: tuple[str, ...], node: tree.Expression) -> None:
        if hedges:
            message = f"'{hedges[0]}' applies to a fuzzy set, and this is not one"
            raise self._report.error("wrong-type", node.span, message, "name one value")

    def _one_of(self, node: tree.In) -> Expression:
        subject = self._subject(node.subject)
        if node.values.open or not node.values.members:
            hint = "list the values to test for; '...' belongs in a declaration"
            raise self._report.error(
                "bad-domain", node.values.span, "this is no list of values", hint
            )

        def test(member: tree.Name | tree.Literal) -> Expression:
            value = (
                tree.Literal(member.text, span=member.span)
                if isinstance(member, tree.Name)
                else member
            )
            return self.test(subject, value, node.span)

        refuse_thousands(node.values.members, self._report)
        tests = each(test, node.values.members)
        queries = [query for query in tests if isinstance(query, Query)]
        if queries:
            tests = (
                replace(queries[0], values=tuple(dict.fromkeys(q.values[0] for q in queries))),
            )
        joined = _joined("or", list(tests), node.span)
        return Logic("not", (joined,), node.span) if node.negated else joined

    def _at_least(self, node: tree.AtLeast) -> program.AtLeast:
        def weight(written: tree.Literal | None) -> float:
            number = float(finite_number(written, self._report, "this").value) if written else 1.0
            if written and number <= 0:
                hint = "to count against, test the opposite: 'not x: 2'"
                raise self._report.error(
                    "out-of-range", written.span, "a weight must be above 0", hint
                )
            return number

        terms = each(self.condition, node.terms)
        count = float(finite_number(node.count, self._report, "this").value)
        return program.AtLeast(count, each(weight, node.weights), terms, node.span)


def _joined(operator: str, operands: Sequence[Expression], span: Span) -> Expression:
    return (
        replace(operands[0], span=span)
        if len(operands) == 1
        else Logic(operator, tuple(operands), span)
    )


def _same_truth(left: Expression, right: Expression, span: Span) -> Expression:
    if isinstance(right, Constant):
        return replace(left, span=span) if right.value else Logic("not", (left,), span)
    return program.Comparison("iff", (left, right), span)
