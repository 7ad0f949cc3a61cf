"""Reads the FuzzyLite Language."""

import math
import re
from typing import Any

from rulelang.errors import Source, Span, listing, suggestion
from rulelang.importers.fuzzy.formulas import read_formula
from rulelang.importers.fuzzy.parsing import Text, bounds, default, is_number, number, truth
from rulelang.importers.fuzzy.system import (
    FUZZYLITE,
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
from rulelang.importers.messages import Notes, broken, refusal

HEDGES = {"extremely": "intensely", "seldom": "vaguely"}
HEDGES |= {word: word for word in ("not", "very", "somewhat", "any")}
_VARIABLE_KEYS = ("description", "enabled", "range", "lock-range", "term")
_KEYS = {
    "Engine": ("description",),
    "InputVariable": _VARIABLE_KEYS,
    "OutputVariable": (*_VARIABLE_KEYS, "aggregation", "defuzzifier", "default", "lock-previous"),
    "RuleBlock": (
        *("description", "enabled", "conjunction", "disjunction"),
        *("implication", "activation", "rule"),
    ),
}
_OLD_KEYS = {"accumulation": "aggregation", "lock-valid": "lock-previous"}
_OPTIONS = {"conjunction": "and", "disjunction": "or", "implication": "implication"}
_ACTIVATIONS = ("First", "Last", "Highest", "Lowest", "Proportional")


def read(source: Source, notes: Notes) -> System:
    text = Text(source, r"#([^\n]*)")
    system = System(Span(source, 0, 0), FUZZYLITE, text.comments)
    owner: System | Variable | Block = system
    section = "Engine"
    for entry in text.parse("fll", "start", text.whole).children:
        key, value = entry.children
        value = value or Word("", key.span._replace(start=key.span.end))
        name = _OLD_KEYS.get(key.text, key.text)
        if name in _KEYS:
            section, owner = name, _opened(system, name, value)
        elif name not in _KEYS[section]:
            keys = _KEYS[section]
            hint = suggestion(name, [*keys, *_KEYS], f"its settings are {listing(keys)}")
            raise broken(key.span, f"'{key.text}' is not a setting of {section}", hint)
        elif name == "description":
            owner.description = value.text
        elif isinstance(owner, Variable):
            _set_variable(text, owner, name, value, notes)
        elif isinstance(owner, Block):
            _set_block(text, owner, name, value)
    return system


def _opened(system: System, section: str, name: Word) -> System | Variable | Block:
    if section == "Engine":
        if system.name or system.variables:
            raise broken(name.span, "a second engine begins here", "keep one in each file")
        system.name, system.span = name.text, name.span
        return system
    if section == "RuleBlock":
        system.blocks.append(Block(name.text, name.span))
        return system.blocks[-1]
    if not name.text:
        raise broken(name.span, "this variable has no name", "write it after the colon")
    role = "input" if section == "InputVariable" else "output"
    return system.add(Variable(name.text, name.span, role))


def _set_variable(text: Text, variable: Variable, key: str, value: Word, notes: Notes) -> None:
    match key:
        case "enabled":
            variable.enabled = truth(value)
        case "range":
            variable.range = bounds([*map(number, text.words(value.span))], value.span)
        case "lock-range":
            variable.clamped = truth(value)
        case "lock-previous":
            variable.keeps_previous = value.span if truth(value) else None
        case "default":
            variable.default = default(value)
        case "aggregation":
            variable.aggregation = value
        case "defuzzifier":
            variable.defuzzifier = value
        case "term":
            variable.add(_term(text, value.span), notes)


def _term(text: Text, span: Span) -> Term:
    name, kind, rest = text.parse("fll", "term", span).children
    if kind.text == "Function" and rest:
        return Term(name.text, span, "Function", formula=read_formula(text, rest.span, FUZZYLITE))
    return Term(
        name.text, span, kind.text, tuple(map(number, text.words(rest.span) if rest else ()))
    )


def _set_block(text: Text, block: Block, key: str, value: Word) -> None:
    method = (value.text.split() or ["none"])[0]
    if key == "enabled":
        block.enabled = truth(value)
    elif key == "rule":
        block.rules.append(_rule(text, value.span))
    elif key in _OPTIONS:
        block.operators[_OPTIONS[key]] = value
    elif method == "Threshold":
        found = re.fullmatch(r"Threshold\s+([<>]=?|[=!]=)\s+(\S+)", value.text)
        if not found or not is_number(found[2]) or not math.isfinite(float(found[2])):
            raise broken(value.span, "this is not a threshold", "write 'Threshold >= 0.5'")
        block.threshold = found[1].replace("==", "="), float(found[2])
    elif method in _ACTIVATIONS:
        message = f"the activation '{method}' makes a rule's effect depend on the other rules"
        raise refusal(value.span, message, "only General and Threshold can be converted")
    elif method not in ("General", "none"):
        # Before version 6, this key named the implication.
        block.operators["implication"] = value


def _rule(text: Text, span: Span) -> Rule:
    condition, *conclusions, weight = text.parse("fll", "rule", span).children
    concluded = tuple(map(proposition, conclusions))
    return Rule(_condition(condition), concluded, span, weight=number(weight) if weight else 1.0)


def _condition(node: Any) -> Condition:
    if node.data == "proposition":
        return proposition(node)
    operator = "or" if node.data == "condition" else "and"
    return Connective(operator, tuple(map(_condition, node.children)))


def proposition(node: Any) -> Proposition:
    """`x is very high`, as FLL and FCL both write it."""
    variable, *hedges, term = node.children
    for hedge in hedges:
        if hedge.text.lower() not in HEDGES:
            hint = suggestion(hedge.text, HEDGES, f"the hedges are {listing(HEDGES)}")
            raise broken(hedge.span, f"'{hedge.text}' is not a hedge", hint)
    named = tuple(HEDGES[hedge.text.lower()] for hedge in hedges)
    return Proposition(variable.text, named, term.text, variable.span.to(term.span))
