"""Reads the Fuzzy Control Language: the standard with jFuzzyLogic's additions, and fuzzylite's."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import groupby, pairwise
from typing import Any

from lark import Tree

from rulelang.errors import Source, Span, counted, listing, suggestion
from rulelang.importers.fuzzy.fll import proposition
from rulelang.importers.fuzzy.formulas import read_formula
from rulelang.importers.fuzzy.parsing import (
    DEEPEST,
    Text,
    bounds,
    default,
    extent,
    is_number,
    number,
    too_deep,
    truth,
)
from rulelang.importers.fuzzy.system import (
    FUZZYLITE,
    IEC,
    JFUZZYLOGIC,
    Block,
    Condition,
    Connective,
    Proposition,
    Rule,
    System,
    Term,
    Variable,
    Word,
)
from rulelang.importers.fuzzy.terms import KINDS
from rulelang.importers.messages import Notes, broken

# jFuzzyLogic's shapes: fuzzylite's name, and which number stands in each of its places.
_SHAPES = {
    "TRIAN": ("Triangle", (0, 1, 2)),
    "TRAPE": ("Trapezoid", (0, 1, 2, 3)),
    "GAUSS": ("Gaussian", (0, 1)),
    "GAUSS2": ("GaussianProduct", (0, 1, 2, 3)),
    "GBELL": ("Bell", (2, 0, 1)),
    "SIGM": ("Sigmoid", (1, 0)),
    "DSIGM": ("SigmoidDifference", (1, 0, 2, 3)),
    "COSINE": ("HalfCosine", (1, 0)),
}
_COMMENT = r"(?s)\(\*(.*?)(?:\*\)|\Z)|/\*(.*?)(?:\*/|\Z)|(?://+|#)([^\n]*)"
_ROLES = {"VAR_INPUT": "input", "VAR_OUTPUT": "output", "VAR": "var"}
_NUMERIC = r"(?i)L?REAL|U?[SDL]?INT"
_OPTIONS = {"AND": "and", "OR": "or", "ACT": "implication"}
_DUALS = {"MIN": "MAX", "PROD": "ASUM", "BDIF": "BSUM", "DMIN": "DMAX", "NIPMIN": "NIPMAX"}
_DUALS |= {"EPROD": "ESUM", "HPROD": "HSUM", "DPROD": "DSUM", "NMIN": "NMAX"}
# These two are no duals, but jFuzzyLogic pairs them.
_DUALS |= {"HAMACHER": "EINSTEIN"}
_OF_JFUZZYLOGIC = {*_SHAPES, "FUNCTION", "SINGLETONS", "COGF", "MM", "PROBOR", "SUM"}
_OF_JFUZZYLOGIC |= {"DMIN", "DMAX", "NIPMIN", "NIPMAX", "HAMACHER", "EINSTEIN"}


def read(source: Source, notes: Notes, dialect: str | None, wanted: str | None) -> System:
    text = Text(source, _COMMENT)
    whole = text.parse("fcl", "start", text.whole)
    blocks = [
        (node.children[0].text[len("FUNCTION_BLOCK") :].strip(), node) for node in whole.children
    ]
    chosen = [(name, node) for name, node in blocks if wanted in (None, name)]
    if not chosen:
        hint = f"its blocks are {listing(name for name, _ in blocks)}"
        raise broken(blocks[0][1].children[0].span, f"the file has no block '{wanted}'", hint)
    comments = text.comments
    for name, node in blocks:
        if wanted not in (None, name) and (span := extent(node)):
            comments = [each for each in comments if not span.start < each.span.start < span.end]
    names = ", ".join(name for name, _ in chosen if name)
    dialect = dialect or _dialect(text, whole)
    # Past this reader, nothing tells jFuzzyLogic from the standard.
    family = FUZZYLITE if dialect == FUZZYLITE else IEC
    system = System(chosen[0][1].children[0].span, family, comments, names)
    for _, node in chosen:
        reader = _BlockReader(text, System(system.span, family, []), dialect, notes)
        reader.read(node.children[1:])
        for variable in reader.system.variables.values():
            system.add(variable, "convert one function block at a time, with --block NAME")
        system.blocks += reader.system.blocks
    return system


def _dialect(text: Text, whole: Any) -> str:
    parts = [part for block in whole.children for part in block.children[1:]]
    entries = [e for part in parts if isinstance(part, Tree) for e in part.children]
    kinds: dict[str, list[Any]] = defaultdict(list)
    for entry in entries:
        if isinstance(entry, Tree):
            kinds[entry.data].append(entry.children)
    shapes = {body.children[0].text for _, body in kinds["term"] if body.children[0]}
    signed = any(re.search(r"(?i)generated (with|by) \w*fuzzylite", c.text) for c in text.comments)
    unended = kinds["rule"] and not any(rule[-1] for rule in kinds["rule"])
    foreign = any(shape not in KINDS and shape.upper() in _SHAPES for shape in shapes)
    if signed or ((shapes & KINDS or unended) and not foreign):
        return FUZZYLITE
    words = {each.upper() for each in (*shapes, *(setting[1].text for setting in kinds["setting"]))}
    slashes = any(comment.span.text.startswith("/") for comment in text.comments)
    return JFUZZYLOGIC if slashes or words & _OF_JFUZZYLOGIC else IEC


class _BlockReader:
    def __init__(self, text: Text, system: System, dialect: str, notes: Notes) -> None:
        self._dialect = dialect
        self._text = text
        self.system = system
        self._notes = notes
        self._standard = system.dialect == IEC

    def read(self, parts: list[Any]) -> None:
        for part in parts:
            if isinstance(part, Word):
                message = "the options are for one maker's system, and are left out"
                self._notes.add(part.span, message, "check that the result does not rest on them")
        steps: dict[str, Any] = {
            "variables": self._variables,
            "terms": self._terms,
            "rules": self._rules,
        }
        for kind, step in steps.items():
            for part in parts:
                if not isinstance(part, Word) and part.data == kind:
                    step(*part.children)
        if self._standard:
            self._assume_accumulation()

    def _variable(self, name: str, span: Span) -> Variable:
        return self.system.variable(_spelt(name, self.system.variables), span)

    def _variables(self, section: Word, *entries: Any) -> None:
        role = _ROLES[section.text.upper()]
        declared: list[Variable] = []
        for entry in entries:
            if entry.data == "range":
                self._range(entry, declared)
                continue
            *names, kind, initial = entry.children
            if not re.fullmatch(_NUMERIC, kind.text):
                raise broken(kind.span, f"'{kind.text}' is not a type of number", "write REAL")
            declared = [self.system.add(Variable(name.text, name.span, role)) for name in names]
            if initial and role == "output":
                message = "an output's initial value is left out: each case is decided on its own"
                self._notes.add(initial.span, message, "DEFAULT gives the value if no rule fires")
            elif initial:
                for variable in declared:
                    variable.default = default(initial)

    def _range(self, entry: Any, variables: list[Variable]) -> None:
        key, *ends = entry.children
        if key.text.upper() != "RANGE" or not variables:
            raise broken(key.span, f"'{key.text}' cannot stand here", "a variable takes a RANGE")
        for variable in variables:
            variable.range = bounds([*map(number, ends)], ends[0].span.to(ends[1].span))

    def _terms(self, section: Word, name: Word, *entries: Any) -> None:
        variable = self._variable(*name)
        concluded = section.text.upper() == "DEFUZZIFY"
        if concluded and variable.role == "input":
            raise broken(name.span, f"'{name.text}' is an input", "FUZZIFY gives an input's terms")
        for entry in entries:
            if entry.data == "range":
                self._range(entry, [variable])
            elif entry.data == "term":
                variable.add(self._term(*entry.children), self._notes)
            else:
                self._setting(variable, concluded, *entry.children)

    def _setting(self, variable: Variable, concluded: bool, key: Word, *values: Word) -> None:
        keys = ("ENABLED", "LOCK", *(("METHOD", "ACCU", "DEFAULT") if concluded else ()))
        name = _key(key, keys, values)
        for value in values:
            word = value.text.upper()
            if name == "ENABLED":
                variable.enabled = truth(value)
            elif name == "METHOD":
                variable.defuzzifier = value
            elif name == "ACCU":
                variable.aggregation = self._accumulation(value)
            elif (name, word) in (("DEFAULT", "NC"), ("LOCK", "PREVIOUS"), ("LOCK", "VALID")):
                variable.keeps_previous = value.span
            elif name == "DEFAULT":
                variable.default = default(value)
            elif word == "RANGE":
                variable.clamped = True
            else:
                raise broken(value.span, f"'{value.text}' is no lock", "write PREVIOUS or RANGE")

    def _term(self, name: Word, body: Any) -> Term:
        span = name.span.to(extent(body) or name.span)
        first, *rest = body.children
        if body.data == "formula":
            formula = read_formula(self._text, rest[0].span, self.system.dialect)
            return Term(name.text, span, "Function", formula=formula)
        if body.data == "points":
            if first and first.text.upper() not in ("SINGLETONS", "DISCRETE"):
                raise broken(first.span, f"'{first.text}' takes no points", "write (0, 1) (4, 0)")
            kind = "Singletons" if first and first.text.upper() == "SINGLETONS" else "Discrete"
            return Term(name.text, span, kind, tuple(_value(w) for p in rest for w in p.children))
        if not rest:
            kind = "Singleton" if self._standard else "Constant"
            return Term(name.text, span, kind, (_value(first),))
        numbers = tuple(map(_value, rest))
        if first.text.upper() not in _SHAPES or (first.text in KINDS and not self._standard):
            if first.text not in KINDS:
                shapes = _SHAPES if self._standard else sorted(KINDS)
                hint = suggestion(first.text, shapes, f"the shapes are {listing(shapes, 30)}")
                raise broken(first.span, f"'{first.text}' is not a shape", hint)
            return Term(name.text, span, first.text, numbers)
        kind, order = _SHAPES[first.text.upper()]
        if len(numbers) != len(order):
            message = f"{first.text} takes {counted(len(order), 'number')}, not {len(numbers)}"
            raise broken(span, message, "mend the list")
        return Term(name.text, span, kind, tuple(numbers[index] for index in order))

    def _rules(self, opening: Word, name: Word | None, *entries: Any) -> None:
        block = Block(name.text if name else "", opening.span)
        accumulation = None
        for entry in entries:
            if entry.data == "rule":
                block.rules.append(self._rule(*entry.children))
                continue
            key, *values = entry.children
            setting = _key(key, (*_OPTIONS, "ACCU", "ENABLED"), values)
            if setting == "ACCU":
                accumulation = self._accumulation(values[0])
            elif setting == "ENABLED":
                block.enabled = truth(values[0])
            else:
                block.operators[_OPTIONS[setting]] = values[0]
        self._pair(block.operators)
        self.system.blocks.append(block)
        if accumulation:
            self._accumulate(block, accumulation)

    def _accumulation(self, method: Word) -> Word:
        if method.text.upper() != "NSUM" or not self._standard:
            return method
        if self._dialect == JFUZZYLOGIC:
            message = "NSUM caps the sum at 1, as in jFuzzyLogic"
            self._notes.add(method.span, message, "with --dialect iec it is divided by its peak")
            return Word("BSUM", method.span)
        message = "NSUM divides the whole sum by its peak, as the standard says"
        self._notes.add(method.span, message, "with --dialect jfuzzylogic it is capped at 1")
        # The division moves no defuzzified value.
        return Word("SUM", method.span)

    def _assume_accumulation(self) -> None:
        """The standard requires ACCU; jFuzzyLogic does without."""
        method = "SUM" if self._dialect == JFUZZYLOGIC else "MAX"
        for block in self.system.blocks:
            for variable in self._concluded(block):
                if not variable.aggregation:
                    variable.aggregation = Word(method, block.span)
                    message = f"'{variable.name}' has no ACCU, so {method} is used"
                    hint = "jFuzzyLogic sums; write ACCU : MAX or SUM"
                    self._notes.add(block.span, message, hint)

    def _concluded(self, block: Block) -> list[Variable]:
        conclusions = (each for rule in block.rules for each in rule.conclusions)
        return [self.system.variables[each.variable] for each in conclusions]

    def _pair(self, operators: dict[str, Word]) -> None:
        """Given just one of AND and OR, the other is its De Morgan dual."""
        backwards = {"PROBOR": "PROD"} | {b: a for a, b in _DUALS.items()}
        for given, other, duals in (("and", "or", _DUALS), ("or", "and", backwards)):
            if given in operators:
                text, span = operators[given]
                dual = Word(duals.get(text.upper(), text), span)
                stated = operators.setdefault(other, dual).text.upper()
                if self._dialect == JFUZZYLOGIC and given == "and" and stated != dual.text.upper():
                    message = "AND and OR are no pair, and each is taken as written"
                    self._notes.add(span, message, "jFuzzyLogic takes the later one and its dual")

    def _accumulate(self, block: Block, method: Word) -> None:
        for variable in self._concluded(block):
            first = variable.aggregation = variable.aggregation or method
            if first.text.upper() != method.text.upper():
                message = (
                    f"'{variable.name}' is accumulated by {first.text} on line {first.span.line}"
                )
                raise broken(method.span, message, "give each output one method")

    def _rule(self, opening: Word, label: Word, condition: Any, *rest: Any) -> Rule:
        written: list[Any] = [each.children for each in rest if isinstance(each, Tree)]
        conclusions = [
            self._degree(node) if isinstance(node, Word) else self._proposition(node)
            for node, _ in written
        ]
        weights = [_value(weight) if weight else None for _, weight in written]
        span = opening.span.to((written[-1][1] or conclusions[-1]).span)
        rule = Rule(self._condition(condition, span), tuple(conclusions), span, label.text)
        # One WITH at the end weighs the whole rule; else each weighs its own conclusion.
        if any(weight is not None for weight in weights[:-1]):
            own = (c._replace(weight=w) for c, w in zip(conclusions, weights, strict=True))
            return rule._replace(conclusions=tuple(own))
        return rule if weights[-1] is None else rule._replace(weight=weights[-1])

    def _degree(self, name: Word) -> Proposition:
        """A conclusion with no term gives its variable the strength itself."""
        variable = self._variable(*name)
        if not variable.terms:
            variable.add(Term("degree", name.span, "Singleton", (1.0,)), self._notes)
            variable.defuzzifier, variable.default = Word("weighted_sum", name.span), 0.0
        if variable.labels != ["degree"]:
            raise broken(name.span, "this conclusion has no term", f"write '{name.text} IS ...'")
        return Proposition(variable.name, (), "degree", name.span)

    def _proposition(self, node: Any) -> Proposition:
        found = proposition(node)
        variable = self._variable(found.variable, found.span)
        term = _spelt(found.term or "", variable.terms)
        return Proposition(variable.name, found.hedges, term, found.span)

    def _condition(self, node: Any, rule: Span) -> Condition:
        parts = node.children
        match node.data:
            case "proposition":
                return self._proposition(node)
            case "degree":
                name = _spelt(parts[0].text, self.system.variables)
                return Proposition(name, (), None, parts[0].span)
            case "group":
                return self._condition(parts[0], rule)
            case "negation":
                return Connective("not", (self._condition(parts[0], rule),))
        operators = [word.text.lower() for word in parts[1::2]]
        operands = [self._condition(part, rule) for part in parts[::2]]
        if self._standard and ("or", "and") in pairwise(operators):
            if self._dialect == JFUZZYLOGIC:
                message = "AND and OR are taken from left to right here, as in jFuzzyLogic"
                self._notes.add(rule, message, "add brackets if you meant AND to bind tighter")
                return _left_to_right(operators, operands, rule)
            message = "AND binds tighter than OR here, as the standard says; not every tool agrees"
            self._notes.add(rule, message, "add brackets if you meant it from left to right")
        starts = [0, *(at for at, each in enumerate(operators, 1) if each == "or"), len(operands)]
        return _joined("or", [_joined("and", operands[a:b]) for a, b in pairwise(starts)])


def _joined(operator: str, operands: list[Condition]) -> Condition:
    return Connective(operator, tuple(operands)) if operands[1:] else operands[0]


def _left_to_right(operators: list[str], operands: list[Condition], rule: Span) -> Condition:
    runs = [(operator, len(list(run))) for operator, run in groupby(operators)]
    if len(runs) > DEEPEST:
        raise too_deep(rule)
    whole, *rest = operands
    for operator, length in runs:
        whole, rest = _joined(operator, [whole, *rest[:length]]), rest[length:]
    return whole


def _spelt(name: str, known: Collection[str]) -> str:
    """In the standard, names take any letter case."""
    if name in known:
        return name
    alike = [each for each in known if each.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else name


def _key(key: Word, keys: tuple[str, ...], values: Any) -> str:
    name = "ACCU" if key.text.upper() == "ACCUM" else key.text.upper()
    if name not in keys:
        hint = suggestion(name, keys, f"the settings here are {listing(keys)}")
        raise broken(key.span, f"'{key.text}' is not a setting here", hint)
    if len(values) > 1 and name not in ("DEFAULT", "LOCK"):
        raise broken(values[1].span, f"{name} takes one value", "remove this one")
    return name


def _value(word: Word) -> float | str:
    return number(word) if is_number(word.text) else word.text
