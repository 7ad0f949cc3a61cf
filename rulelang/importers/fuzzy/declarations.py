"""Declares a variable, with the options that make it behave as in its own tool."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rulelang.errors import Span, listing, suggestion
from rulelang.fuzzy.operators import CHOICES
from rulelang.importers.fuzzy import methods
from rulelang.importers.fuzzy.comments import Passage
from rulelang.importers.fuzzy.formulas import term_of
from rulelang.importers.fuzzy.meanings import Meanings
from rulelang.importers.fuzzy.system import (
    FUZZYLITE,
    IEC,
    MATLAB,
    Block,
    Names,
    System,
    Term,
    Variable,
)
from rulelang.importers.messages import Notes, broken, refusal
from rulelang.syntax import tree
from rulelang.syntax.words import HEDGES, is_plain
from rulelang.values.spelling import number_text

_CLASHING = {*HEDGES, "expect", "input", "var", "output", "type", "let", "rule"}
"""Names that could be read as something else, in or after a hedge."""


def options_of(chosen: Mapping[str, str | float]) -> tuple[tree.Assignment, ...]:
    return tuple(
        tree.Assignment(tree.Name(key), tree.Literal(True) if value == "true" else term_of(value))
        for key, value in chosen.items()
    )


class Firing(NamedTuple):
    condition: tree.Expression
    weight: float


class Declared:
    """Gathers what the rules ask of a variable; `passages` then declares it."""

    def __init__(
        self,
        variable: Variable,
        system: System,
        counts: Counter[str],
        notes: Notes,
        strict: bool,
    ) -> None:
        self.variable = variable
        self._system = system
        self._notes = notes
        self.meanings = Meanings(variable, system, counts, notes, strict)
        self.counts = counts
        """How many rules conclude each term."""
        self.firings: dict[str, list[Firing]] = defaultdict(list)
        """Those of them that have been read so far."""
        self.has_rules = False
        self.lets: dict[str, str] = {}
        """The name of each formula."""
        self.operators: dict[str, str] = {}
        self.options: dict[str, str | float] = {}

    @property
    def aggregation(self) -> str:
        written, dialect = self.variable.aggregation, self._system.dialect
        if self.meanings.weighs and dialect != IEC and not methods.is_given(written):
            return "sum"
        return methods.operator("aggregation", written)

    def term(self, name: str, span: Span) -> Term:
        """A term that a rule names."""
        known = self.variable.terms
        if name not in known:
            hint = suggestion(name, known, f"its terms are {listing(known) or 'none'}")
            raise broken(span, f"'{self.variable.name}' has no term '{name}'", hint)
        if name in self.meanings.refused:
            raise self.meanings.refused[name]
        return known[name]

    def reference(self, name: str) -> tree.Expression:
        if name in self.lets:
            return tree.Name(self.lets[name])
        bare = (
            is_plain(name) and name not in self._system.variables and name.lower() not in _CLASHING
        )
        return tree.Name(name) if bare else tree.Literal(name)

    def adopt(self, operators: Mapping[str, str], block: Block) -> bool:
        """Take on a rule's operators; False if an earlier rule has brought others."""
        if not self.meanings.weighs:
            written = block.operators.get("implication")
            implication = methods.operator("implication", written)
            if self.options.setdefault("implication", implication) != implication:
                message = f"the blocks that conclude '{self.variable.name}' differ in implication"
                raise refusal(block.span, message, "an output has one; choose it")
        return all(self.operators.setdefault(key, each) == each for key, each in operators.items())

    def passages(self) -> list[Passage]:
        variable, meanings = self.variable, self.meanings
        self._state_losses()
        options, ends = self._rule_options() if self.has_rules else {}, meanings.range
        if ends and variable.clamped:
            options["clamp"] = "true"
        default = variable.default
        if default is not None and math.isfinite(default) and variable.enabled:
            outside = ends and not variable.clamped and not ends[0] <= default <= ends[1]
            options["sentinel" if outside and self.has_rules else "default"] = default
            ends = None if outside and not self.has_rules else ends
        remarks = [variable.description]
        if self._system.dialect == MATLAB and self.has_rules and default is not None:
            remarks.append("When no rule fires, MATLAB gives the middle of the range.")
            remarks.append("Remove the default, and `rulelang check` finds those cases.")
        if not ends and variable.range and any(map(math.isfinite, variable.range)):
            low, high = map(number_text, variable.range)
            remarks.append(f"Designed for {low}..{high}; a value outside that is taken as it is.")
        sets = tuple(
            tree.Assignment(
                tree.Name(name),
                tree.Literal(value) if isinstance(value, float) else value.written,
                span=variable.terms[name].span,
            )
            for name, value in meanings.values.items()
            # A lowered curve is written out where it is tested.
            if isinstance(value, float) or value.height == 1
        )
        domain = (tree.Literal(ends[0]), tree.Literal(ends[1])) if ends else tree.Name("number")
        head = tree.Declaration(
            variable.role, tree.Name(variable.name), domain, options_of(options), (), sets
        )
        passages = [Passage(head, variable.span, tuple(remarks), apart=True)]
        for name, formula in meanings.formulas.items():
            let = tree.Definition("let", tree.Name(self.lets[name]), formula)
            passages.append(Passage(let, variable.terms[name].span))
        return passages

    def _state_losses(self) -> None:
        variable, note = self.variable, self._notes.add
        for name, error in self.meanings.refused.items():
            reason = error.diagnostics[0]
            note(reason.span, f"'{name}' is unused, and left out: {reason.message}", reason.hint)
        for name, value in self.meanings.values.items():
            if not isinstance(value, float) and value.height != 1:
                message = f"'{name}' has a height, so it is written out in the rules that test it"
                note(variable.terms[name].span, message, "a named curve always reaches 1")
        if variable.keeps_previous:
            message = f"when no rule fires, '{variable.name}' does not keep its previous value"
            hint = "each case is decided on its own; fill the gaps forward in the result"
            note(variable.keeps_previous, message, hint)
        if variable.default is not None and not math.isfinite(variable.default):
            message = f"the default of '{variable.name}' is not finite, and is left out"
            note(variable.span, message, "its status is 'no rule' instead")
        if not variable.enabled:
            effect = "its tests are false" if variable.role == "input" else "no rule concludes it"
            note(variable.span, f"'{variable.name}' is disabled, so {effect}", "enable it")

    def _rule_options(self) -> dict[str, str | float]:
        method, weighs = self.meanings.method or "", self.meanings.weighs
        chosen = {**self.operators, **self.options, "aggregation": self.aggregation}
        chosen["defuzzify"] = "centroid" if method == methods.AVERAGE else method
        usual = {key: values[0] for key, values in CHOICES.items()}
        if weighs:
            usual["aggregation"] = "" if self._joins_rules() else self.aggregation
        return {key: chosen[key] for key in usual if chosen.get(key, usual[key]) != usual[key]}

    def _joins_rules(self) -> bool:
        """Whether it matters that rules with one term are joined before they are weighed."""
        meanings, variable = self.meanings, self.variable
        by_value = self._system.dialect != FUZZYLITE
        first: dict[object, Term] = {}
        twins = []
        for term in meanings.concluded:
            meaning = meanings.values.get(term.name, meanings.formulas.get(term.name))
            if first.setdefault(meaning, term) is not term:
                twins.append((term, first[meaning]))
        if self.counts.total() == (len(first) if by_value else len(meanings.concluded)):
            return False
        if meanings.method == "tsukamoto":
            message = f"rules with one set of '{variable.name}' are joined, as in pyfuzzylite 8"
            self._notes.add(variable.span, message, "remove aggregation= to place each on its own")
        elif self.aggregation == "sum":
            return "chain" in self.options
        # fuzzylite tells terms apart by name, and the language by what they are.
        for term, other in () if by_value else twins:
            message = f"'{term.name}' equals '{other.name}', but their rules are joined apart"
            raise refusal(term.span, message, "use one of them, or move one a little")
        return True


def name_formulas(declared: Sequence[Declared], names: Names) -> None:
    """A formula keeps its term's name if no other term or variable has it."""
    uses = Counter(name for each in declared for name in (each.variable.name, *each.variable.terms))
    for each in declared:
        for name in each.meanings.formulas:
            own = uses[name] == 1 and name.lower() not in _CLASHING
            each.lets[name] = name if own else names.new(f"{each.variable.name}_{name}")
