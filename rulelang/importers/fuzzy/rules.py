"""Turns a system into statements: its rules first, as they decide what the variables need."""

from collections import Counter, defaultdict

from rulelang.errors import Span
from rulelang.importers.fuzzy import methods
from rulelang.importers.fuzzy.comments import Passage
from rulelang.importers.fuzzy.conditions import DEGREE, Writer, of_constant, with_hedges
from rulelang.importers.fuzzy.declarations import Declared, Firing, name_formulas
from rulelang.importers.fuzzy.formulas import call, infix
from rulelang.importers.fuzzy.system import (
    FUZZYLITE,
    OCTAVE,
    Block,
    Connective,
    Hedge,
    Names,
    Proposition,
    Rule,
    System,
    parts_of,
)
from rulelang.importers.messages import Notes, broken, refusal
from rulelang.syntax import tree


def translate(system: System, notes: Notes, strict: bool) -> list[Passage]:
    counts = _conclusion_counts(system)
    declared = {
        name: Declared(variable, system, counts[name], notes, strict)
        for name, variable in system.variables.items()
    }
    names = Names(name for each in system.variables.values() for name in (each.name, *each.terms))
    name_formulas(list(declared.values()), names)
    writer = Writer(system, declared, names, notes)
    translator = _Translator(system, declared, writer)
    for block in system.blocks:
        remarks = [f"Rule block {block.name}"] * bool(block.name) + [block.description]
        if not block.enabled:
            notes.add(block.span, "this block is disabled, so its rules are comments", "enable it")
            remarks += (rule.span.text for rule in block.rules)
        writer.passages.append(Passage(None, block.span, tuple(remarks), apart=True))
        for rule in block.rules if block.enabled else ():
            translator.rule(block, rule)
    return [passage for each in declared.values() for passage in each.passages()] + writer.passages


def _conclusion_counts(system: System) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    rules = (rule for block in system.blocks if block.enabled for rule in block.rules)
    for conclusion in (each for rule in rules for each in rule.conclusions):
        variable = system.variable(conclusion.variable, conclusion.span)
        if variable.role == "input":
            message = f"'{variable.name}' is an input, so no rule can conclude it"
            raise broken(conclusion.span, message, "conclude an output")
        if variable.enabled:
            counts[variable.name][conclusion.term or "any"] += 1
    return counts


class _Translator:
    def __init__(self, system: System, declared: dict[str, Declared], writer: Writer) -> None:
        self._system = system
        self._declared = declared
        self._writer = writer

    def rule(self, block: Block, rule: Rule) -> None:
        """One rule for each strength that the conclusions have; nearly always they share one."""
        dialect, parts = self._system.dialect, parts_of(rule.condition)
        used = {
            each.operator for each in parts if isinstance(each, Connective) and each.operands[1:]
        }
        operators = {
            option: methods.operator(option, block.operators.get(option)) for option in sorted(used)
        }
        condition = self._writer.condition(rule.condition)
        groups: dict[Firing, list[tree.Assignment]] = defaultdict(list)
        hedges: tuple[Hedge, ...] = ()
        for conclusion in rule.conclusions:
            declared = self._declared[conclusion.variable]
            if not declared.variable.enabled:
                continue
            # fuzzylite hedges the strength, and carries that on to the rule's later conclusions.
            of_strength = dialect == FUZZYLITE or declared.meanings.weighs
            hedges = conclusion.hedges * of_strength + hedges * (dialect == FUZZYLITE)
            fits = declared.adopt(operators, block)
            weight = rule.weight if conclusion.weight is None else conclusion.weight
            firing = Firing(condition, 1.0 if isinstance(weight, str) else weight)
            if not 0 <= firing.weight <= 1:
                message = f"the weight {weight:g} is not from 0 to 1"
                raise refusal(rule.span, message, "scale the weights down")
            if hedges or block.threshold or not fits or isinstance(weight, str):
                strength: tree.Expression = self._writer.strength([firing], operators, rule.span)
                if isinstance(weight, str):
                    strength = infix(strength, "*", self._system.variable(weight, rule.span).name)
                firing = Firing(self._reread(strength, hedges, block, conclusion.span), 1.0)
            name = declared.term(conclusion.term or "any", conclusion.span).name
            declared.firings[name].append(firing)
            if value := _value(
                declared, name, conclusion, () if of_strength else conclusion.hedges
            ):
                declared.has_rules = True
                groups[firing].append(tree.Assignment(tree.Name(conclusion.variable), value))
        for firing, conclusions in groups.items():
            self._writer.rule(firing, conclusions, rule.span, rule.label)

    def _reread(
        self, strength: tree.Expression, hedges: tuple[Hedge, ...], block: Block, span: Span
    ) -> tree.Expression:
        """A rule's strength, as the condition of the rule that does the concluding."""
        test, threshold = self._writer.graded(strength, DEGREE, hedges, span), block.threshold
        if self._system.dialect == OCTAVE and "not" in hedges:
            # Octave passes over a rule that does not fire before it looks at its hedges.
            threshold = ">", 0.0
        return infix(infix(strength, *threshold), "and", test) if threshold else test


def _value(
    declared: Declared, name: str, conclusion: Proposition, hedges: tuple[Hedge, ...]
) -> tree.Expression | None:
    """None for a set that adds nothing."""
    if any(each == "any" or isinstance(each, float) for each in hedges):
        hint = "a concluded set takes not, somewhat, very and extremely"
        raise refusal(conclusion.span, "the language has no such hedge on a concluded set", hint)
    if name in declared.meanings.empty:
        return call("points", 0, 1) if of_constant(False, hedges) else None
    return with_hedges(declared.reference(name), hedges, conclusion.span)
