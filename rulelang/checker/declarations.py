"""Turns declarations into variables: their domains, types, options and named sets."""

import math
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any
from unicodedata import normalize

from rulelang.checker.lookalikes import instead_of, not_a_date, refuse_thousands
from rulelang.checker.modules import Module
from rulelang.checker.program import Constant, FuzzySet, Variable
from rulelang.checker.report import Mistake, Report
from rulelang.checker.sets import finite_number, fuzzy_set
from rulelang.errors import Span, listing, suggestion
from rulelang.fuzzy.operators import CHOICES
from rulelang.syntax import tree
from rulelang.values import Bool, Category, Date, Domain, List, Range, Value, show
from rulelang.values.date import day_number

_BUILT_IN: dict[str, Domain] = {"bool": Bool(), "number": Range(), "date": Date()}
_BUILT_IN["text"] = Category((), open=True, is_text=True)
_BUILT_IN["list"] = List()
_MOST_PLACES = 12
_OTHERS_TYPES = dict.fromkeys(("float", "real"), "write 'number', or 0..100")
_OTHERS_TYPES |= dict.fromkeys(("int", "integer"), "write 'number', or 0..100, with places=0")
_OTHERS_TYPES |= dict.fromkeys(("str", "string"), "list its values, or write text for any")
_RANGES = {
    "places": f"write a whole number from 0 to {_MOST_PLACES}",
    "cost": "a cost is 0 or more",
    "overlap": "an overlap is 0 or more",
    "confidence": "write a probability, such as 0.9",
}
_WORD_OPTIONS = CHOICES | {"collect": ("sum", "min", "max", "count", "all")}
_WORD_OPTIONS |= {"clamp": ("true", "false")}
_WORD_OPTIONS["shrink"] = ("rules", "tests")
_OPTIONS = ("cost", "default", "sentinel", "confidence", "overlap", "places", *_WORD_OPTIONS)


class Declarations:
    def __init__(self, modules: list[Module], report: Report) -> None:
        self._report = report
        self._places: dict[tuple[str, str], tuple[Span, Module]] = {}
        self._written_types: dict[str, tuple[tree.Declaration, Module]] = {}
        self.types: dict[str, Variable | None] = {}
        self.variables: dict[str, Variable] = {}
        self.definitions: dict[str, tuple[tree.Definition, Module]] = {}
        self.broken: set[str] = set()
        """Variables whose uses are not checked, because their own mistake is reported."""
        self.broken_sets: set[str] = set()
        self.option_spans: dict[tuple[Span, str], Span] = {}
        self.homes: dict[str, Module] = {}
        written = [found for module in modules for found in self._gather(module)]
        for name in self._written_types:
            self._type(name)
        for name, node, module in written:
            try:
                self.variables[name] = self._variable(name, node, module)
                if node.is_list:
                    self._part_list(self.variables[name], module)
            except Mistake:
                self.broken.add(name)
        self._listed = {n: (*v.domain.by_text, *v.sets) for n, v in self.variables.items()}

    def values_of(self, name: str) -> tuple[str, ...]:
        """The values and the sets that a variable's declaration names."""
        return self._listed.get(name, ())

    def _part_list(self, declared: Variable, module: Module) -> None:
        """`x: list of D` is the list `x`, and its item `x[]`, of the domain D."""
        name, item = declared.name, f"{declared.name}[]"
        if span := self.option_spans.get((declared.span, "default")):
            hint = f"test for a missing list with '{name} is unknown'"
            self._report.error("bad-option", span, "a list has no default=", hint)
        self.variables[item], self.homes[item] = replace(declared, name=item), module
        cost = {key: value for key, value in declared.options.items() if key == "cost"}
        self.variables[name] = replace(declared, domain=List(), options=cost, sets={})

    def claim(self, namespace: str, node: tree.Name, module: Module) -> bool:
        """Take a name for one declaration; report it if another has it."""
        name = module.qualify(node.text)
        first, home = self._places.setdefault((namespace, name), (node.span, module))
        if (first, home) == (node.span, module):
            return True
        message = f"'{name}' is already defined at {first.place}"
        if home is module:
            self._report.error("duplicate-name", node.span, message, "rename or remove one of them")
        else:
            span = module.use.span if module.use and module not in home.lineage() else node.span
            hint = "set a used file's names apart with 'as', or bind its input with 'with'"
            self._report.error("duplicate-name", span, message, hint)
        return False

    def _gather(self, module: Module) -> list[tuple[str, tree.Declaration, Module]]:
        written = []
        for node in module.file.statements:
            if isinstance(node, tree.Rule) and node.label:
                self.claim("rule", node.label, module)
            if not isinstance(node, tree.Declaration | tree.Definition):
                continue
            name = module.qualify(node.name.text)
            if not self.claim("type" if node.role == "type" else "variable", node.name, module):
                if node.role != "type":
                    self.broken.add(name)
            elif isinstance(node, tree.Declaration) and node.role == "type":
                self._written_types[name] = node, module
            else:
                self.homes[name] = module
                if isinstance(node, tree.Declaration):
                    written.append((name, node, module))
                else:
                    self.definitions[name] = node, module
        return written

    def _type(self, name: str) -> None:
        """Settle a type after the chain of types that it is built on."""
        chain: dict[str, None] = {}
        while name in self._written_types and name not in self.types and name not in chain:
            chain[name] = None
            node, module = self._written_types[name]
            if not isinstance(node.domain, tree.Name):
                break
            name = module.qualify(node.domain.text)
        for link in reversed(chain):
            try:
                self.types[link] = self._variable(link, *self._written_types[link])
            except Mistake:
                self.types[link] = None

    def _variable(self, name: str, node: tree.Declaration, module: Module) -> Variable:
        base = self._base(node, module)
        is_of_records = isinstance(base.domain, List)
        if node.is_list and is_of_records:
            hint = "give the items one list, and a field that says which belong together"
            raise self._report.error("bad-domain", node.span, "lists do not nest", hint)
        if (node.is_list or is_of_records) and node.role != "input":
            hint = "for a result that is a list, give the domain of its values and collect=all"
            raise self._report.error("bad-domain", node.span, "only an input can be a list", hint)
        for extra in node.questions[1:]:
            hint = "join them into one string"
            self._report.error("bad-option", extra.span, f"'{name}' has two questions", hint)
        question = str(node.questions[0].value) if node.questions else base.question
        variable = replace(base, name=name, role=node.role, span=node.name.span, question=question)
        written = distinct_options(node.options, _OPTIONS, self._report)
        options = {**base.options}

        def take(key: str) -> None:
            with suppress(Mistake):
                options[key] = self._option(key, written[key], variable)
                self.option_spans[variable.span, key] = written[key].span

        # Clamping comes first, as it lets a default or a named number lie outside the range.
        first: list[str] = [key for key in ("clamp", "places") if key in written]
        for key in first:
            take(key)
        if isinstance(base.domain, Range):
            domain = replace(base.domain, clamp=options.get("clamp") == "true")
            if "places" in options:
                domain = replace(domain, places=int(float(options["places"])))
            variable = replace(variable, domain=domain)
        variable = replace(variable, sets=self._sets(node, variable))
        for key in written:
            if key not in first:
                take(key)
        if (variable.span, "sentinel") in self.option_spans:
            if span := self.option_spans.get((variable.span, "default")):
                hint = "a sentinel is a default that may lie outside the range; keep one"
                self._report.error("bad-option", span, f"'{name}' also has a sentinel=", hint)
            options["default"] = options["sentinel"]
        return replace(variable, options=options)

    def _base(self, node: tree.Declaration, module: Module) -> Variable:
        domain: Domain
        match node.domain:
            case tree.Values():
                domain = self._category(node.domain)
            case tree.Name(text, _) as named:
                if module.qualify(text) in self.types:
                    if (base := self.types[module.qualify(text)]) is None:
                        raise Mistake
                    return base
                if text.lower() not in _BUILT_IN:
                    raise self._no_such_type(named, module)
                domain = _BUILT_IN[text.lower()]
            case (first, last):
                ends: list[Any] = [written_value(end, self._report) for end in (first, last)]
                is_dated = isinstance(ends[0], date)
                low, high = map(day_number, ends) if is_dated else ends
                if low >= high:
                    span, hint = first.span.to(last.span), "write the lower end first"
                    raise self._report.error("bad-domain", span, f"{span.text} is no range", hint)
                domain = Date(low, high) if is_dated else Range(low, high)
        return Variable("", "", domain, node.span)

    def _no_such_type(self, node: tree.Name, module: Module) -> Mistake:
        if module.qualify(node.text) in self._written_types:
            message = f"the type '{node.text}' is built on itself"
            return self._report.error("cycle", node.span, message, "give it a range or values")
        if self._report.excuses(node.text):
            return Mistake()
        forms = (
            "a domain is bool, number, date, text, list, a range such as 0..100, {values} or a type"
        )
        hint = suggestion(node.text, [*_BUILT_IN, *self._written_types], forms)
        hint = _OTHERS_TYPES.get(node.text.lower(), hint)
        return self._report.error(
            "unknown-name", node.span, f"no type is called '{node.text}'", hint
        )

    def _category(self, node: tree.Values) -> Category:
        refuse_thousands(node.members, self._report)
        values: dict[str, str | float] = {}
        for member in node.members:
            value = written_value(member, self._report)
            if isinstance(value, date | bool):
                domain = "date" if isinstance(value, date) else "bool"
                hint = f'use the domain {domain}, or write "{show(value)}" in quotes'
                message = f"a {domain} is no listed value"
                raise self._report.error("bad-domain", member.span, message, hint)
            if show(value) in values:
                message = f"the value '{show(value)}' is listed twice"
                self._report.error("duplicate-name", member.span, message, "remove one of them")
            values[show(value)] = value
        if not values and not node.open:
            hint = "list its values, or write {...} to allow any"
            raise self._report.error("bad-domain", node.span, "this domain has no values", hint)
        return Category(tuple(values.values()), node.open)

    def _sets(self, node: tree.Declaration, base: Variable) -> dict[str, FuzzySet | Constant]:
        sets = {**base.sets}
        if node.sets and not base.domain.is_measure:
            message = f"'{base.name}' has sets, but it is not a number"
            raise self._report.error("wrong-type", node.sets[0].span, message, "give it a range")
        for each in node.sets:
            label = each.name.text
            assert isinstance(base.domain, Range)
            try:
                if label in sets:
                    message = f"'{base.name}' already has a set '{label}'"
                    raise self._report.error("duplicate-name", each.span, message, "rename one")
                if isinstance(each.value, tree.Call):
                    sets[label] = fuzzy_set(each.value, label, base.domain, self._report)
                else:
                    constant_for(base, each.value, self._report)
                    sets[label] = finite_number(each.value, self._report, "a named number")
            except Mistake:
                self.broken_sets.add(label)
        return sets

    def _option(self, key: str, option: tree.Assignment, variable: Variable) -> Value:
        report = self._report
        if key == "default":
            named = variable.sets.get(show(written_value(option.value, report)))
            return (
                named.value
                if isinstance(named, Constant)
                else constant_for(variable, option.value, report)
            )
        if key in _WORD_OPTIONS:
            word, words = show(written_value(option.value, report)).lower(), _WORD_OPTIONS[key]
            if word not in words:
                hint = suggestion(word, words, f"choose one of {listing(words)}")
                raise report.error("bad-option", option.span, f"{key}= cannot be '{word}'", hint)
            return word
        number = float(finite_number(option.value, report, f"{key}=").value)
        if key == "places" and not variable.domain.is_measure:
            message = f"places= is for a number, and does not suit '{variable.name}'"
            raise report.error("bad-option", option.span, message, "remove it")
        most = {"places": _MOST_PLACES, "confidence": 1}.get(key, math.inf)
        if key != "sentinel" and (not 0 <= number <= most or (key == "places" and number % 1)):
            message = f"{option.span.text} is out of range"
            raise report.error("out-of-range", option.span, message, _RANGES[key])
        return number


def distinct_options(
    options: tuple[tree.Assignment, ...], allowed: tuple[str, ...], report: Report
) -> dict[str, tree.Assignment]:
    found: dict[str, tree.Assignment] = {}
    for option in options:
        key = option.name.text.lower()
        if key not in allowed:
            hint = suggestion(key, allowed, f"the options here are {listing(allowed)}")
            report.error("bad-option", option.name.span, f"there is no option '{key}' here", hint)
        elif found.setdefault(key, option) is not option:
            report.error("bad-option", option.span, f"{key}= is given twice", "remove one of them")
    return found


def written_value(node: tree.Expression, report: Report) -> Any:
    if isinstance(node, tree.Name):
        return node.text
    if isinstance(node, tree.Literal) and isinstance(node.value, date) and node.spelling:
        message, hint = (
            f"{node.spelling} is no day of the calendar",
            "write the year, month and day",
        )
        raise report.error("out-of-range", node.span, message, hint)
    if isinstance(node, tree.Literal) and isinstance(node.value, str | bool | date):
        return node.value
    return finite_number(node, report, "this value").value


def constant_for(variable: Variable, node: tree.Expression, report: Report) -> Value:
    """A written value as a member of the variable's domain."""
    domain, name = variable.domain, variable.name.removesuffix("[]")
    if isinstance(domain, Date) and not isinstance(getattr(node, "value", None), date):
        raise not_a_date(node, report)
    value: Any = written_value(node, report)
    fits: Any = {Bool: bool, Range: float, Date: date}.get(type(domain), (str, float))
    if isinstance(domain, Category):
        # Text pasted from elsewhere may spell an accent as a character of its own.
        for text in (show(value), normalize("NFC", show(value)), normalize("NFD", show(value))):
            if text in domain.by_text:
                return domain.by_text[text]
    if isinstance(domain, Category) and domain.numeric and domain.open:
        fits = float
    if not isinstance(value, fits):
        message = f"'{name}' is declared {domain}, so it cannot be {node.span.text}"
        hint = instead_of(show(value), name) or f"give a value of {domain}"
        raise report.error("wrong-type", node.span, message, hint)
    if isinstance(domain, Range):
        if domain.clamp or domain.low <= domain.encode(value, float) <= domain.high:
            return value  # type: ignore[no-any-return]
        hint = "change the value, widen the range or add clamp=true"
    elif domain.open or isinstance(domain, Bool):
        return value  # type: ignore[no-any-return]
    elif report.excuses(show(value)):
        raise Mistake
    else:
        hint = suggestion(show(value), domain.by_text, f"add it to the values of '{name}'")
    message = f"'{name}' cannot be {show(value)}: that is outside {domain}"
    raise report.error("outside-domain", node.span, message, hint)
