"""Reads the fuzzy systems of other tools, and says the same in rule text.

A reader (`fll`, `fis`, `fcl`) gives a `System`, in which only the dialect shows where it came from.
`rules` makes statements of it, with `meanings`, `declarations` and `conditions`, and `comments`
sets the original's comments among them.
"""

import re
from pathlib import PurePath

from rulelang.errors import RulelangError, Source, Span, listing
from rulelang.importers.fuzzy import fcl, fis, fll
from rulelang.importers.fuzzy.comments import Draft, draft
from rulelang.importers.fuzzy.rules import translate
from rulelang.importers.fuzzy.system import FUZZYLITE, IEC, JFUZZYLOGIC, MATLAB, OCTAVE
from rulelang.importers.messages import Notes, broken

DIALECTS = {
    "fll": (FUZZYLITE,),
    "fis": (MATLAB, OCTAVE, FUZZYLITE),
    "fcl": (IEC, JFUZZYLOGIC, FUZZYLITE),
}
_OPENINGS = {
    "fll": r"(?m)^[ \t]*(Engine|InputVariable|OutputVariable)[ \t]*:",
    "fis": r"(?mi)^[ \t]*\[System\]",
    "fcl": r"(?mi)^[ \t]*FUNCTION_BLOCK\b",
}


def to_rules(source: Source, dialect: str | None, block: str | None, strict: bool) -> Draft:
    """Raises RuleError at the first thing that is broken or cannot be kept."""
    form, notes = _format(source), Notes()
    if dialect is not None and dialect not in DIALECTS[form]:
        raise RulelangError(f"the dialects of {form.upper()} are {listing(DIALECTS[form])}")
    if block is not None and form != "fcl":
        raise RulelangError("only an FCL file has function blocks to choose from")
    if form == "fcl":
        system = fcl.read(source, notes, dialect, block)
    else:
        system = fis.read(source, notes, dialect) if form == "fis" else fll.read(source, notes)
    if not system.variables:
        raise broken(system.span, "this system has no variables", "is the file complete?")
    for variable in system.variables.values():
        if strict and variable.role == "output":
            variable.default = None
    return draft(system, translate(system, notes, strict), notes)


def _format(source: Source) -> str:
    found = [form for form, opening in _OPENINGS.items() if re.search(opening, source.text)]
    suffix = PurePath(source.name).suffix[1:].lower()
    if suffix in found or (suffix in DIALECTS and not found):
        return suffix
    if not found:
        hint = "such a file begins with '<', 'Engine:', '[System]' or 'FUNCTION_BLOCK'"
        raise broken(Span(source, 0, 0), "this is not a DMN, FLL, FIS or FCL file", hint)
    return found[0]
