"""What each tool makes of a FIS file's outputs: the one place where their readings part."""

from rulelang.importers.fuzzy.system import (
    FUZZYLITE,
    MATLAB,
    OCTAVE,
    Block,
    Hedge,
    Proposition,
    System,
    Term,
    Variable,
    Word,
)
from rulelang.importers.fuzzy.terms import CRISP
from rulelang.importers.messages import Notes, broken, refusal

_ROOTS: dict[Hedge, Hedge] = {"very": "somewhat", "somewhat": "very", "extremely": 1 / 3}
_WEIGHTED = ("wtaver", "wtsum")
_OTHER_END = {"som": "lom", "lom": "som"}


def settle_methods(system: System, kind: Word, notes: Notes) -> None:
    (block,) = system.blocks
    for variable in system.variables.values():
        if variable.role != "output":
            continue
        assert variable.defuzzifier
        method = variable.defuzzifier.text.lower()
        if kind.text.lower() == "hybrid":
            method = _by_terms(variable, method, kind, notes)
        if system.dialect != FUZZYLITE:
            _check_terms(variable, method, system)
        if method in _WEIGHTED:
            _weigh(variable, block, system.dialect, notes)
        elif method in _OTHER_END and system.dialect == MATLAB:
            _by_magnitude(variable, variable.defuzzifier)
    for word in block.operators.values():
        if system.dialect == OCTAVE and word.text.startswith("drastic"):
            message = f"{word.text} joins a rule's tests in pairs"
            notes.add(word.span, message, "Octave's differs for a rule of one test, or of over two")
    for rule in block.rules:
        if not rule.conclusions:
            message = "this rule concludes nothing, and is left out"
            notes.add(rule.span, message, "give it an output's term")
    block.rules = [rule for rule in block.rules if rule.conclusions]


def _by_terms(variable: Variable, method: str, kind: Word, notes: Notes) -> str:
    """A file has one method for all its outputs, so an export of a hybrid system loses one."""
    crisp = all(term.kind in CRISP for term in variable.terms.values())
    if crisp != (method in _WEIGHTED):
        method = "wtaver" if crisp else "centroid"
        variable.defuzzifier = Word(method, kind.span)
        message = (
            f"the file does not record how '{variable.name}' is defuzzified;"
            f" its terms suggest {method}"
        )
        notes.add(kind.span, message, "convert the system's FLL or FCL file to be sure")
    return method


def _check_terms(variable: Variable, method: str, system: System) -> None:
    """What only fuzzylite gives a meaning."""
    inputs = sum(each.role == "input" for each in system.variables.values())
    for term in variable.terms.values():
        if term.kind in CRISP and method not in _WEIGHTED:
            message = f"'{term.name}' gives a number, but '{method}' works on sets"
            raise broken(term.span, message, "a Sugeno system has DefuzzMethod='wtaver' or 'wtsum'")
        if term.kind == "Linear" and len(term.numbers) == inputs:
            message = f"'{term.name}' is one number short"
            raise broken(term.span, message, "give one for each input, and then the constant")


def _by_magnitude(variable: Variable, method: Word) -> None:
    """MATLAB's smallest and largest maxima are the nearest to 0 and the furthest from it."""
    low, high = variable.range or (0, 0)
    if low < 0 < high:
        message = (
            f"MATLAB's '{method.text}' goes by distance from 0, the language's by value,"
            f" and '{variable.name}' has both signs"
        )
        raise refusal(method.span, message, "to go by value, convert with --dialect octave")
    if low < 0:
        variable.defuzzifier = Word(_OTHER_END[method.text.lower()], method.span)


def _weigh(variable: Variable, block: Block, dialect: str, notes: Notes) -> None:
    if dialect == OCTAVE:
        block.rules = [
            rule._replace(conclusions=tuple(_rooted(c, variable) for c in rule.conclusions))
            for rule in block.rules
        ]
        return
    written, variable.aggregation = variable.aggregation, None
    if dialect != MATLAB:
        return
    own = [c for rule in block.rules for c in rule.conclusions if c.variable == variable.name]
    for hedged in (each for each in own if each.hedges):
        message = "MATLAB takes no hedge on a Sugeno conclusion"
        raise broken(hedged.span, message, "if the file is Octave's, use --dialect octave")
    terms = [each.term for each in own]
    if written and written.text not in ("sum", "") and len(set(terms)) < len(terms):
        message = f"each rule for '{variable.name}' counts on its own, whatever AggMethod says"
        notes.add(written.span, message, "that is MATLAB's way; --dialect octave joins them")
    if len(terms) < len(block.rules):
        _conclude_zero(variable, block, notes)


def _rooted(conclusion: Proposition, variable: Variable) -> Proposition:
    """On a Sugeno conclusion, Octave takes the root of the strength where a set gets the power."""
    if conclusion.variable != variable.name:
        return conclusion
    roots = (1 / h if isinstance(h, float) else _ROOTS.get(h, h) for h in conclusion.hedges)
    return conclusion._replace(hedges=tuple(roots))


def _conclude_zero(variable: Variable, block: Block, notes: Notes) -> None:
    """MATLAB divides every output by the strengths of all the rules."""
    name = "none"
    while name in variable.terms:
        name += "_"
    variable.add(Term(name, variable.span, "Constant", (0.0,)), notes)
    message = f"a rule that leaves out '{variable.name}' gives it 0, as in MATLAB, here '{name}'"
    notes.add(variable.span, message, "with --dialect octave, such a rule has no say in it")
    for at, rule in enumerate(block.rules):
        if all(each.variable != variable.name for each in rule.conclusions):
            zero = Proposition(variable.name, (), name, rule.span)
            block.rules[at] = rule._replace(conclusions=(*rule.conclusions, zero))
