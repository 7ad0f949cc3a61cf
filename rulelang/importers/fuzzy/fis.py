"""Reads the FIS files of MATLAB and Octave, and those that fuzzylite exports."""

import re
from typing import Any

from rulelang.errors import Source, Span, counted, listing, suggestion
from rulelang.importers.fuzzy.fis_outputs import settle_methods
from rulelang.importers.fuzzy.formulas import read_constant, read_formula
from rulelang.importers.fuzzy.parsing import Text, bounds, default, is_number, number, truth
from rulelang.importers.fuzzy.system import (
    FUZZYLITE,
    MATLAB,
    OCTAVE,
    Block,
    Connective,
    Hedge,
    Names,
    Proposition,
    Rule,
    System,
    Term,
    Variable,
    Word,
)
from rulelang.importers.fuzzy.terms import tidy
from rulelang.importers.messages import Notes, broken, refusal

# Each shape's name in fuzzylite, and which of the file's numbers stands in each of its places.
_MATLAB_SHAPES: dict[str, tuple[str, tuple[int, ...] | None]] = {
    "trimf": ("Triangle", (0, 1, 2)),
    "trapmf": ("Trapezoid", (0, 1, 2, 3)),
    "gaussmf": ("Gaussian", (1, 0)),
    "gauss2mf": ("GaussianProduct", (1, 0, 3, 2)),
    "gbellmf": ("Bell", (2, 0, 1)),
    "sigmf": ("Sigmoid", (1, 0)),
    "dsigmf": ("SigmoidDifference", (1, 0, 2, 3)),
    "psigmf": ("SigmoidProduct", (1, 0, 2, 3)),
    "smf": ("SShape", (0, 1)),
    "zmf": ("ZShape", (0, 1)),
    "pimf": ("PiShape", (0, 1, 2, 3)),
    "linsmf": ("Rising", (0, 1)),
    "linzmf": ("Falling", (0, 1)),
    "constant": ("Constant", (0,)),
    "linear": ("Linear", None),
}
_FUZZYLITE_SHAPES = {
    "rampmf": "Ramp",
    "rectmf": "Rectangle",
    "discretemf": "Discrete",
    "concavemf": "Concave",
    "cosinemf": "Cosine",
    "spikemf": "Spike",
    "binarymf": "Binary",
    "function": "Function",
}
_BY_FUZZYLITE = (
    r"(?im)generated (with|by) \w*fuzzylite|'qtfuzzylite'"
    r"|^[ \t]*(Version *= *[3-9]|(Enabled|Default|Lock\w+) *=)"
    rf"|: *'({'|'.join(_FUZZYLITE_SHAPES)})'"
)
# Its comments, its operators, and a hedge in a rule.
_BY_OCTAVE = (
    r"(?im)^[ \t]*(##|\w+ *= *'(algebraic|bounded|drastic|einstein|hamacher)_(sum|product|diff))"
    r"|^[-0-9 \t,]*\.0?[1-9]"
)
# An index's fraction, in hundredths. To Octave it is ten times a power.
_HEDGES: dict[int, tuple[Hedge, ...]] = {
    0: (),
    5: ("somewhat",),
    20: ("very",),
    40: ("very", "very"),
}
_OCTAVE_HEDGES = _HEDGES | {10: (), 30: ("extremely",)}
_FUZZYLITE_HEDGES = _HEDGES | {1: ("vaguely",), 30: ("intensely",), 99: ("any",)}
_METHODS = {"andmethod": "and", "ormethod": "or", "impmethod": "implication"}
_COMMENT = r"""'[^\n]{0,200}?'(?=[ \t]*(?:[:,%#\n]|$))|\[[^][\n]*\]|"[^"\n]*"|[%#]+([^\n]*)"""


class _Section:
    """Settings are taken out as they are read, so that those left over can be reported."""

    def __init__(self, node: Any) -> None:
        self.heading, *entries = node.children
        self.terms = [entry.children for entry in entries if entry.data == "term"]
        self.settings: dict[str, tuple[Word, Word]] = {}
        for key, value in (entry.children for entry in entries if entry.data == "setting"):
            if key.text.lower() in self.settings:
                raise broken(key.span, f"{key.text} is set twice", "remove one of them")
            self.settings[key.text.lower()] = key, _inside(value) if value else Word("", key.span)

    def take(self, key: str) -> Word | None:
        return self.settings.pop(key.lower(), (None, None))[1]

    def need(self, key: str) -> Word:
        if (value := self.take(key)) is None:
            raise broken(self.heading.span, f"{self.heading.text} has no {key}", f"add '{key}=...'")
        return value

    def check_count(self, key: str, found: int, noun: str, notes: Notes) -> None:
        stated = self.take(key)
        if stated and number(stated) != found:
            message = f"{key} is {stated.text}, but the file has {counted(found, noun)}"
            if not number(stated) < found:
                raise broken(stated.span, message, "is the file cut short? If not, mend the count")
            notes.add(stated.span, f"{message}; all are converted", "mend the count")

    def finish(self, notes: Notes) -> None:
        for key, _ in self.settings.values():
            if re.fullmatch(r"(?i)MF[0-9]+", key.text):
                raise broken(key.span, "this is not a term", "write MF1='name':'trimf',[0 1 2]")
            notes.add(
                key.span, f"the setting {key.text} is unknown, and left out", "check its name"
            )


def read(source: Source, notes: Notes, dialect: str | None) -> System:
    if found := re.search(r"(?im)^[ \t]*TypeReductionMethod", source.text):
        message = "this is a type-2 system, and the language has only type-1 sets"
        raise refusal(Span(source, *found.span()), message, "apply MATLAB's convertToType1 first")
    text = Text(source, _COMMENT)
    signs = {FUZZYLITE: _BY_FUZZYLITE, OCTAVE: _BY_OCTAVE, MATLAB: ""}
    dialect = dialect or next(tool for tool, sign in signs.items() if re.search(sign, source.text))
    nodes = text.parse("fis", "start", text.whole).children
    head, sections = _sections([node for node in nodes if node.data == "section"], source)
    name = head.take("Name")
    system = System(head.heading.span, dialect, text.comments, name.text if name else "")
    kind, defuzzifier = head.need("Type"), head.need("DefuzzMethod")
    if not re.fullmatch(r"(?i)mamdani|larsen|(takagi.?)?sugeno|tsk|.*tsukamoto|hybrid", kind.text):
        raise broken(kind.span, f"'{kind.text}' is no type of system", "write mamdani or sugeno")
    aggregation = head.take("AggMethod")
    for role, own in sections.items():
        head.check_count(f"Num{role.title()}s", len(own), role, notes)
        for position, section in enumerate(own, 1):
            variable = _variable(text, section, system, f"{role}{position}", notes)
            variable.defuzzifier, variable.aggregation = defuzzifier, aggregation
    block = Block("", head.heading.span)
    block.operators = {option: word for key, option in _METHODS.items() if (word := head.take(key))}
    rows = [row for node in nodes if node.data == "rules" for row in node.children[1:]]
    head.check_count("NumRules", len(rows), "rule", notes)
    block.rules = [_rule(row, system, notes) for row in rows]
    system.blocks.append(block)
    settle_methods(system, kind, notes)
    for key in ("Version", "DisableStructuralChecks", "mfType"):
        head.take(key)
    head.finish(notes)
    return system


def _sections(nodes: list[Any], source: Source) -> tuple[_Section, dict[str, list[_Section]]]:
    found: dict[tuple[str, int], _Section] = {}
    for section in map(_Section, nodes):
        title, span = section.heading
        match = re.fullmatch(
            r"\[\s*(system|(?:in|out)put(?= ?[0-9])) ?([0-9]{0,6})\s*\]", title.lower()
        )
        if not match:
            hint = "the sections are [System], [Input1]..., [Output1]... and [Rules]"
            raise broken(span, f"{title} is not a section of a FIS file", hint)
        if found.setdefault((match[1], int(match[2] or 0)), section) is not section:
            raise broken(span, f"{title} is here twice", "number the sections 1, 2, 3...")
    if ("system", 0) not in found:
        raise broken(Span(source, 0, 0), "there is no [System] section", "is the file complete?")
    head = found.pop(("system", 0))
    sections: dict[str, list[_Section]] = {"input": [], "output": []}
    for (role, position), section in sorted(found.items()):
        if role == "system" or position != len(sections[role]) + 1:
            message = f"the section before {section.heading.text} is missing"
            raise broken(section.heading.span, message, "number the sections 1, 2, 3...")
        sections[role].append(section)
    if head.terms:
        raise broken(head.terms[0][0].span, "this term is in no variable", "add its [Input1] line")
    return head, sections


def _inside(word: Word) -> Word:
    if word.text[0] not in "'\"[":
        return word
    return Word(word.text[1:-1], Span(word.span.source, word.span.start + 1, word.span.end - 1))


def _numbers(text: Text, span: Span) -> list[float]:
    """MATLAB evaluates a list, so it may hold sums such as -pi/4."""
    return [
        number(word) if is_number(word.text) else read_constant(text, word)
        for word in text.words(span)
    ]


def _unique(name: Word, fallback: str, taken: dict[str, Any], notes: Notes) -> str:
    """Rules go by position here, so names may be empty or repeat."""
    unique = Names(taken).new(name.text.strip() or fallback)
    if unique != name.text.strip():
        fault = f"the name '{name.text}' is taken" if name.text.strip() else "this has no name"
        notes.add(name.span, f"{fault}, so it is called '{unique}'", "rename it if you like")
    return unique


def _variable(text: Text, section: _Section, system: System, title: str, notes: Notes) -> Variable:
    name, ends = section.need("Name"), section.need("Range")
    role = title.rstrip("0123456789")
    variable = system.add(Variable(_unique(name, title, system.variables, notes), name.span, role))
    low, high = variable.range = bounds(_numbers(text, ends.span), ends.span)
    if role == "output" and system.dialect == MATLAB:
        variable.default = tidy((low + high) / 2)
    if word := section.take("Default"):
        variable.default = default(word)
    if word := section.take("Enabled"):
        variable.enabled = truth(word)
    if word := section.take("LockRange"):
        variable.clamped = truth(word)
    if (word := section.take("LockPrevious") or section.take("LockValid")) and truth(word):
        variable.keeps_previous = word.span
    if (word := section.take("fuzzification.method")) and not word.text.startswith("singleton"):
        message = "this input is a fuzzy number, and the language takes only exact ones"
        raise refusal(word.span, message, "use singleton.fuzzification")
    section.take("fuzzification.params")
    for position, (key, label, shape, numbers) in enumerate(section.terms, 1):
        if key.text.lower() != f"mf{position}":
            raise broken(key.span, f"MF{position} should stand here", "number the terms 1, 2, 3...")
        label = _unique(_inside(label), f"mf{position}", variable.terms, notes)
        span = key.span.to(numbers.span)
        term = _term(text, label, span, _inside(shape), _inside(numbers), system.dialect)
        variable.add(term, notes)
    section.check_count("NumMFs", len(section.terms), "term", notes)
    section.finish(notes)
    return variable


def _term(text: Text, name: str, span: Span, shape: Word, written: Word, dialect: str) -> Term:
    key = shape.text.strip().lower()
    if key == "function":
        return Term(name, span, "Function", formula=read_formula(text, written.span, FUZZYLITE))
    numbers = _numbers(text, written.span)
    if key in _FUZZYLITE_SHAPES:
        return Term(name, span, _FUZZYLITE_SHAPES[key], tuple(numbers))
    if key not in _MATLAB_SHAPES:
        hint = suggestion(key, _MATLAB_SHAPES, f"the shapes are {listing(_MATLAB_SHAPES, 20)}")
        raise refusal(shape.span, f"'{shape.text}' is not a built-in membership function", hint)
    kind, order = _MATLAB_SHAPES[key]
    if order is None:
        return Term(name, span, kind, tuple(numbers))
    # MATLAB ignores spare numbers, and its early versions pad with zeros; fuzzylite adds a height.
    extra = numbers[len(order) :] if any(numbers[len(order) :]) and dialect != MATLAB else []
    if len(numbers) < len(order) or len(extra) > (dialect == FUZZYLITE):
        message = f"{shape.text} takes {counted(len(order), 'number')}, not {len(numbers)}"
        raise broken(written.span, message, "mend the list")
    return Term(name, span, kind, (*(numbers[index] for index in order), *extra))


def _rule(row: Any, system: System, notes: Notes) -> Rule:
    listed, weight, connective = row.children
    span, variables = listed.children[0].span.to(connective.span), list(system.variables.values())
    indices = [word for word in listed.children if word.text != ","]
    inputs = sum(variable.role == "input" for variable in variables)
    commas = [at for at, word in enumerate(listed.children) if word.text == ","]
    if len(indices) != len(variables) or (len(commas) == 1 and commas != [inputs]):
        wanted = f"{counted(inputs, 'input')} and {counted(len(variables) - inputs, 'output')}"
        raise broken(span, f"this rule does not fit {wanted}", "give each an index, 0 if unused")
    if number(connective) not in (1, 2):
        raise broken(connective.span, f"{connective.text} is no connective", "1 is AND and 2 is OR")
    parts = [_proposition(*each, system.dialect) for each in zip(indices, variables, strict=True)]
    tests = tuple(filter(None, parts[:inputs]))
    conclusions = tuple(filter(None, parts[inputs:]))
    if not tests and system.dialect == FUZZYLITE:
        message = "this rule has no condition: an export to FIS loses the tests of outputs"
        raise refusal(span, message, "convert the system's FLL or FCL file instead")
    if not tests:
        outcome = "always" if number(connective) == 1 else "never"
        notes.add(span, f"this rule tests no input, so it {outcome} fires", "give it a condition")
    condition = Connective("and" if number(connective) == 1 else "or", tests)
    return Rule(condition, conclusions, span, weight=number(weight))


def _proposition(word: Word, variable: Variable, dialect: str) -> Proposition | None:
    terms, size = variable.labels, abs(float(word.text))
    if size >= len(terms) + 0.995:
        message = f"'{variable.name}' has {counted(len(terms), 'term')}, so none is {word.text}"
        raise broken(word.span, message, "was a term removed after the rule was written?")
    index, fraction = divmod(round(size * 100), 100)
    known = _FUZZYLITE_HEDGES if dialect == FUZZYLITE else _OCTAVE_HEDGES
    if not index and not fraction:
        return None
    if (fraction not in known and dialect == FUZZYLITE) or not (
        index or known.get(fraction) == ("any",)
    ):
        raise broken(word.span, f"{word.text} is not a term with a hedge", "write 2.2 for 'very' 2")
    hedges = ("not",) * word.text.startswith("-") + known.get(fraction, (fraction / 10,))
    return Proposition(variable.name, hedges, terms[index - 1] if index else None, word.span)
