"""Reads a DMN decision model, and says the same in rule text.

The model is run symbolically: each FEEL expression gives the rule expression that it stands for.

| module | job |
|---|---|
| `model`, `feel` | read the XML, and parse its expressions |
| `values` | what an expression stands for, and FEEL's logic of `null` |
| `decisions`, `tables`, `expressions` | work out a model, a decision table and an expression |
| `operators`, `functions` | FEEL's own, on such values |
| `inputs`, `choices` | declare the inputs, and add the rules that choose or collect a value |
| `draft`, `layout` | hold the rule file as it grows, and write it |
"""

from contextlib import suppress
from copy import deepcopy
from pathlib import Path, PurePath

from rulelang.errors import Diagnostic, RuleError, RulelangError, Source, listing, suggestion
from rulelang.importers.dmn import layout
from rulelang.importers.dmn.decisions import Converter, in_order, required
from rulelang.importers.dmn.draft import Draft, Facts
from rulelang.importers.dmn.model import Element, Model
from rulelang.importers.dmn.values import Refusal
from rulelang.importers.messages import refusal
from rulelang.rulebase import RuleBase, loads
from rulelang.syntax.parser import parse
from rulelang.syntax.printer import print_file

_HINT = "change it in the model, or convert another decision with --goal NAME"


def to_rules(
    source: Source, folder: Path | None, goal: str | None
) -> tuple[str, RuleBase, tuple[Diagnostic, ...]]:
    """Raises RuleError with each decision that cannot be kept. Imports are sought in `folder`."""
    model, facts = Model(source, folder, {}), Facts()
    goals = _goals(model, goal)
    # How an input is used anywhere bears on how it is read everywhere, so this takes a few rounds.
    while True:
        earlier = deepcopy(facts)
        draft, errors = _drafted(model, goals, facts)
        if facts == earlier:
            break
    if errors:
        raise RuleError(errors)
    needed = draft.needed(name for name, each in draft.variables.items() if each.role != "var")
    for variable in draft.variables.values():
        if variable.note and variable.name in needed:
            draft.notes.add(variable.origin.span, variable.note)
    title = f"{model.root['name'] or 'A model'}, converted from {PurePath(source.name).name}"
    opening = layout.comments([title, model.root.text("description"), *draft.notes.sentences()])
    lines = [*((line, model.root) for line in opening), *layout.lines(draft, needed)]
    return *_loaded(lines), draft.notes.in_order()


def _loaded(lines: list[tuple[str, Element]]) -> tuple[str, RuleBase]:
    """The text in its canonical layout, and its rules. A mistake is reported from the draft."""
    text = "".join(f"{line}\n" for line, _ in lines)
    if not (parsed := parse(Source("", text))).errors:
        with suppress(RuleError):
            printed = print_file(parsed.file)
            return printed, loads(printed, name="<converted>")
    try:
        return text, loads(text, name="<converted>")
    except RuleError as error:
        found = {lines[each.line - 1][1]: each.message for each in reversed(error.diagnostics)}
        raise RuleError([_refused(key, Refusal(each)) for key, each in found.items()]) from None


def _refused(element: Element, error: Refusal) -> Diagnostic:
    expression = f"`{error.expression[:150]}` in " if error.expression else ""
    message = f"{expression}'{element.name}' cannot be converted: {error}"
    return refusal(error.span or element.span, message, _HINT).diagnostics[0]


def _goals(model: Model, goal: str | None) -> list[Element]:
    decisions = model.root.all("decision")
    if goal is None:
        return [*model.root.all("inputData"), *decisions]
    for key in ("name", "id"):
        if found := [each for each in decisions if each[key] == " ".join(goal.split())]:
            return found
    names = [each.name for each in decisions]
    hint = suggestion(goal, names, f"its decisions are {listing(names)}")
    raise RulelangError(f"the model has no decision '{goal}'; {hint}")


def _drafted(model: Model, goals: list[Element], facts: Facts) -> tuple[Draft, list[Diagnostic]]:
    draft, errors = Draft(facts, model.root), list[Diagnostic]()
    draft.reserved |= {each.name for each in model.root.all("decision")}
    converter = Converter(draft, model)
    try:
        elements = list(in_order(goals))
    except Refusal as error:
        return draft, [_refused(model.root, error)]
    for element in elements:
        try:
            if all(each in converter.values or each is element for each in required(element)):
                converter.convert(element, element in goals)
        except Refusal as error:
            errors.append(_refused(element, error))
        except RecursionError:
            errors.append(_refused(element, Refusal("its expressions and calls nest too deep")))
    converter.declare_unused()
    if not errors and not any(each.role == "output" for each in draft.variables.values()):
        errors.append(_refused(goals[-1], Refusal("it has no logic")))
    return draft, errors
