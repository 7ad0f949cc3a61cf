"""The numbers of probabilistic rules that are frequencies, and so are counted and not fitted.

They are the rates, a prior that has a `bias=` beside it, and the `p=` that describes a rule with
`evidence=`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from rulelang.base.arrays import Column
from rulelang.checker.program import Constant, Distribution, Variable
from rulelang.errors import Span
from rulelang.learn.genetic.chances import rounded_together
from rulelang.learn.genetic.editing import source_of
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.parts import BIAS, CHANCES, EVIDENCE, Part
from rulelang.learn.itrule.features import rounded_rate
from rulelang.rulebase import RuleBase, loads
from rulelang.syntax import tree
from rulelang.values import Value
from rulelang.values.spelling import number_text

_PLACES = 2


def shares_of(rules: RuleBase, table: Observations) -> dict[str, list[float]]:
    """How common each value is, for the beliefs with columns. An unseen one gets half a row."""
    shares = {}
    for name in table.actual:
        if (variable := rules.program.variables[name]).priors:
            counts = [max(_is(rules, table, name, v).sum(), 0.5) for v in variable.domain.values]
            shares[name] = [float(count / sum(counts)) for count in counts]
    return shares


def frequencies(
    rules: RuleBase, table: Observations, parts: Sequence[Part], priors: bool
) -> dict[Span, str]:
    """The new text of each counted number of the free parts' rules that the table changes."""
    free = [part for part in parts if part.free and part.form in (EVIDENCE, BIAS)]
    if not free:
        return {}
    counted, of_rules = dict(_rates(rules, table)), {part.rules[0]: part for part in free}
    for name, shares in shares_of(rules, table).items():
        variable = rules.program.variables[name]
        if priors and not of_rules.keys().isdisjoint(variable.prior_rules):
            counted |= _priors(variable, dict(zip(variable.domain.values, shares, strict=True)))
        described = [
            each
            for each in variable.distributions
            if each.rules[0] in of_rules and "p" in each.rules[0].options
        ]
        for each, degrees in degrees_of(rules, table, name, described).items():
            if degrees.any():
                right = degrees @ _is(rules, table, name, *each.stated) / degrees.sum()
                counted[each.rules[0].options["p"].span] = round(float(right), _PLACES)
    source = source_of(rules)
    texts = {
        span: number_text(number)
        for span, number in counted.items()
        if span.as_written.source is source
    }
    return {span: text for span, text in texts.items() if text != span.text}


def certainties(rules: RuleBase, table: Observations, parts: Sequence[Part]) -> list[Part]:
    """The parts that state only `p=0` or `p=1`, and that no row contradicts."""
    certain = {p.rules[0]: p for p in parts if p.form == CHANCES and {*p.values} <= {0.0, 1.0}}
    for name in table.actual:
        own = [d for d in rules.program.variables[name].distributions if d.rules[0] in certain]
        for each, degrees in degrees_of(rules, table, name, own).items():
            values = zip(
                rules.program.variables[name].domain.values, each.probabilities, strict=True
            )
            if any(degrees @ _is(rules, table, name, value) for value, p in values if not p):
                del certain[each.rules[0]]
    return list(certain.values())


def _is(rules: RuleBase, table: Observations, name: str, value: Value) -> Column:
    return table.actual[name] == rules.circuit.code(name, value)


def degrees_of(
    rules: RuleBase, table: Observations, name: str, distributions: Collection[Distribution]
) -> dict[Distribution, Column]:
    """How far each condition holds in the rows that have a value of the variable."""
    roots = tuple(rules.circuit.side.evidence[each].degree for each in distributions)
    degrees = rules.engine.evaluate(roots, table.hiding(name).rows) if roots else []
    scored = ~np.isnan(table.actual[name])
    return {each: own * scored for each, own in zip(distributions, degrees, strict=True)}


def _priors(variable: Variable, shares: Mapping[Value, float]) -> dict[Span, float]:
    values = {
        rule.options["p"].span: rule.conclusion.value
        for rule in variable.prior_rules
        if isinstance(rule.conclusion, Constant)
    }
    stated = rounded_together({value: shares[value] for value in values.values()}, len(shares))
    return {span: stated[value] for span, value in values.items()}


def _rates(rules: RuleBase, table: Observations) -> Iterator[tuple[Span, float]]:
    """Each test's mean degree where it is decided, from the rules with an output added for it."""
    rates = [each for each in rules.file.statements if isinstance(each, tree.Rate)]
    if not rates:
        return
    source, names = rates[0].span.source, [f"rate of test {i}" for i in range(len(rates))]
    lines = [source.text]
    for name, rate in zip(names, rates, strict=True):
        test = rate.condition.span.text
        lines += (
            f"if {test} then `{name}` := 1 weight=1",
            f"if not ({test}) then `{name}` := 0 weight=1",
        )
    # A file declares all of its outputs or none.
    if any(isinstance(s, tree.Declaration) and s.role == "output" for s in rules.file.statements):
        lines += (f"output `{name}`: number" for name in names)
    counter = loads("\n".join(lines), rules.folder, source.name)
    roots = tuple(counter.circuit.port(name).value for name in names)
    for rate, degrees in zip(rates, counter.engine.evaluate(roots, table.rows), strict=True):
        if len(degrees := degrees[~np.isnan(degrees)]):
            yield rate.options[0].value.span, rounded_rate(float(degrees.mean()))
