"""Names, answers and results in the words of someone who has not seen the rules."""

import re
from datetime import date
from typing import Any

from rulelang.checker.program import Kind, Variable, place_of
from rulelang.errors import counted, listing
from rulelang.ir.circuit import Status
from rulelang.result import Result
from rulelang.runtime.items import LENGTH
from rulelang.values import Bool, Category, Date, Domain, List, Range, show
from rulelang.values.date import day_of
from rulelang.values.figures import brief, share

NONE = ""
"""The choice that stands for a list with no items."""
_UNDECIDED = {
    Status.UNKNOWN: "cannot be decided",
    Status.NO_RULE: "no rule covers this case",
    Status.CONFLICT: "the rules disagree",
}


def label(name: str) -> str:
    """A name as a heading.

    >>> [label(each) for each in ("metal_in_oil", "BureauData.CreditScore", "HbA1c")]
    ['Metal in oil', 'Bureau data credit score', 'HbA1c']
    """
    words = re.sub(r"(?<=[a-z]{2})\.?([A-Z])(?=[a-z])", lambda x: f" {x[1].lower()}", name)
    words = words.replace("_", " ").replace(".", " ").strip() or name
    return words[:1].upper() + words[1:]


def question(variable: Variable) -> str:
    """The author's question for an input, or else its name as a question."""
    if variable.domain is LENGTH:
        listed = variable.name.removeprefix("count(").removesuffix(")")
        return variable.question or f"{label(listed)}: how many?"
    if place := place_of(variable.name):
        name, listed, position = place
        field = name.removeprefix(listed).removeprefix("[]")
        own = variable.question or (f"{label(field)}?" if field else "Which is it?")
        return f"{label(listed)}, item {position}: {own}"
    return variable.question or f"{label(variable.name)}?"


def item_domain(variable: Variable) -> Domain:
    """The domain of each value of an input, of which a list has several."""
    return variable.domain.fields[""] if isinstance(variable.domain, List) else variable.domain


def answer(value: Any, domain: Domain) -> str:
    """A value as the page shows it; None is the answer "I don't know"."""
    if isinstance(value, list):
        item = domain.fields.get("", domain) if isinstance(domain, List) else domain
        return ", ".join(answer(each, item) for each in value) or "None"
    if domain is LENGTH and value is not None:
        return counted(int(value), "item")
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, date):
        return f"{value.day} {value:%B} {value.year}"
    return "I don’t know" if value is None else domain.show(value)


def choices(variable: Variable) -> list[tuple[str, str]]:
    """Each listed value of an input, as its domain reads it and as the page shows it."""
    domain = item_domain(variable)
    if isinstance(domain, Bool):
        return [(show(value), answer(value, domain)) for value in (True, False)]
    # What the rules test a text for, such as the keys of a table file, is no choice to offer.
    is_listed = isinstance(domain, Category) and not domain.is_text
    return [(text, text) for text in domain.by_text] if is_listed else []


def ends_of_dates(variable: Variable) -> tuple[date, date] | None:
    """The first and the last day that an input may be; None if it is no date."""
    domain = variable.domain
    return (day_of(domain.low), day_of(domain.high)) if isinstance(domain, Date) else None


def hint(variable: Variable) -> str:
    """What may be typed for an input, and what is assumed if the answer is not known."""
    domain, sentences = variable.domain, []
    if domain is LENGTH:
        sentences.append("Say how many there are, or 0 for none. Each then has its own questions.")
    elif isinstance(domain, List):
        sentences.append("Tick all that apply.")
    elif days := ends_of_dates(variable):
        first, last = (answer(each, domain) for each in days)
        sentences.append("A date" + f" from {first} to {last}" * (days[0] > date.min) + ".")
    elif isinstance(domain, Range):
        ends = f" from {show(domain.low)} to {show(domain.high)}" * domain.bounded
        places = (
            f", with at most {counted(domain.places, 'decimal place')}" if domain.places else ""
        )
        sentences.append(f"A {'whole ' * (domain.places == 0)}number{ends}{places}.")
    elif domain.open and choices(variable):
        sentences.append(f"For example: {listing(domain.by_text, 6)}.")
    if variable.default is not None:
        sentences.append(f"If you don’t know, “{answer(variable.default, domain)}” is assumed.")
    return " ".join(sentences)


def outcome(result: Result, name: str) -> str:
    """A variable's value, with its probability if it has one, or why it has no value."""
    program = result.rules.program
    value: Any = result[name]
    variable = program.variables[name]
    if value is None:
        return _UNDECIDED[result.status(name)]
    if name in program.wholes:
        return counted(len(value), "item")
    is_free = isinstance(value, float) and variable.domain.places is None
    is_rough = is_free and (variable.kind is Kind.FUZZY or float(f"{value:.14g}") != value)
    text = brief(value, 6) if is_rough else answer(value, variable.domain)
    belief = result.probabilities(name).get(value) if variable.priors else None
    return text if belief is None else f"{text} ({100 * float(share(belief)):.12g}% probable)"


def item_outcomes(result: Result, name: str) -> list[str]:
    """For a variable that each item of a list has, each item's outcome."""
    items = result.rules.program.wholes.get(name, ())
    values: Any = result[name] if items else None
    return [outcome(result, each) for each in items[: len(values or ())] if isinstance(each, str)]
