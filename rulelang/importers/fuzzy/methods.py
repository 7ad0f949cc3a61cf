"""The three formats' names for operators and defuzzifiers, as the language's options."""

from rulelang.errors import listing, suggestion
from rulelang.fuzzy.operators import CHOICES
from rulelang.importers.fuzzy.system import Word
from rulelang.importers.messages import refusal

AVERAGE = "weighted_average"
"""What the language does unasked with rules that conclude numbers."""

_OPERATORS = {
    "min": "minimum",
    "product": "prod algebraicproduct algebraic_product",
    "bounded_difference": "boundeddifference bdif",
    "einstein_product": "einsteinproduct eprod",
    "hamacher_product": "hamacherproduct hprod hamacher",
    "drastic_product": "drasticproduct dprod dmin",
    "nilpotent_min": "nilpotentminimum nilpotent_minimum nmin nipmin",
    "max": "maximum",
    "sum": "unboundedsum unbounded_sum",
    "probor": "algebraicsum algebraic_sum asum",
    "bounded_sum": "boundedsum bsum normalizedsum normalized_sum nsum",
    "einstein_sum": "einsteinsum esum einstein",
    "hamacher_sum": "hamachersum hsum",
    "drastic_sum": "drasticsum dsum dmax",
    "nilpotent_max": "nilpotentmaximum nilpotent_maximum nmax nipmax",
}
_DEFUZZIFIERS = {
    "centroid": "cog centroid_integral",
    "bisector": "coa",
    "mom": "meanofmaximum mm",
    "som": "smallestofmaximum lm",
    "lom": "largestofmaximum rm",
    AVERAGE: "weightedaverage wtaver cogs cogf",
    "weighted_sum": "weightedsum wtsum cogss",
}


def _by_alias(table: dict[str, str]) -> dict[str, str]:
    return {alias: name for name, aliases in table.items() for alias in (name, *aliases.split())}


_OPERATOR_OF, _DEFUZZIFIER_OF = _by_alias(_OPERATORS), _by_alias(_DEFUZZIFIERS)


def is_given(word: Word | None) -> bool:
    return word is not None and word.text.strip().lower() not in ("", "none")


def operator(option: str, word: Word | None) -> str:
    if word is None or not is_given(word):
        return CHOICES[option][0]
    key = word.text.strip().lower()
    if _OPERATOR_OF.get(key) not in CHOICES[option]:
        hint = f"{option}= is one of {listing(CHOICES[option])}"
        hint = hint if key in _OPERATOR_OF else suggestion(key, _OPERATOR_OF, hint)
        raise refusal(word.span, f"the language has no '{word.text}' for {option}=", hint)
    return _OPERATOR_OF[key]


def defuzzifier(word: Word) -> str:
    """What follows the name is a resolution, which an exact method has no use for, or a type."""
    key = word.text.split()[0].lower()
    if key not in _DEFUZZIFIER_OF:
        hint = suggestion(key, _DEFUZZIFIER_OF, f"the methods are {listing(_DEFUZZIFIERS)}")
        raise refusal(word.span, f"the language has no defuzzifier '{word.text}'", hint)
    return _DEFUZZIFIER_OF[key]
