"""Writes learned models as a rule file."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulelang.learn.bins import RAMPS, Test
from rulelang.learn.encoding import Attribute, namer
from rulelang.learn.itrule.goals import DIGITS, FilledIn, Goal, LearnedRule, Model
from rulelang.learn.writing import Writer, at_least, joined, rule_base
from rulelang.rulebase import RuleBase
from rulelang.syntax import tree
from rulelang.syntax.printer import print_expression
from rulelang.values import Value

_Paragraph = list[tree.Statement | str]


def write_models(
    models: Sequence[Model], heading: Sequence[str], targeted: bool, medians: bool
) -> RuleBase:
    """With `medians`, rules turn each band into a number, so that the number itself is a goal."""
    goals = [model.goal for model in models]
    tests = [test for model in models for rule in model.rules for test in rule.tests]
    tested = {test.name for test in tests}
    filled_in = models[0].filled_in if any(test.operand is None for test in tests) else None
    tested.update(filled_in.names if filled_in else ())
    columns = {each.name: each for each in (goals[0].attribute, *goals[0].predictors)}
    concluded = {goal.classes.name: goal.classes for goal in goals}
    writer = Writer([*columns, *concluded], columns.values())
    options = {model.goal.classes.name: _options(model) for model in models}

    def declared(role: str, attribute: Attribute, closed: bool = False) -> tree.Statement:
        return writer.declaration(role, attribute, closed, **options.get(attribute.name, {}))

    declarations = []
    bands = {goal.number.name: goal.classes for goal in goals if goal.number}
    for name, attribute in columns.items():
        if name in tested or (not targeted and (name in concluded or (medians and name in bands))):
            declarations.append(declared("input", concluded.get(name, attribute)))
        if name in bands:
            declarations.append(declared("var" if medians else "input", bands[name], True))
    if targeted:
        declarations.append(declared("output", goals[0].classes, closed=True))

    def priors_of(model: Model) -> list[tree.Statement]:
        return writer.priors(model.goal.classes, model.priors, DIGITS, model.biases)

    rules = [(model, rule) for model in models for rule in model.rules]
    if any("j" in rule.options for _, rule in rules):
        rules.sort(key=lambda each: -each[1].worth)
        ranked = [_rule(model, r, writer, list(map(writer.test, r.tests))) for model, r in rules]
        priors = [prior for model in models for prior in priors_of(model)]
        return rule_base(heading, declarations, priors, ranked)
    # A test that excludes special codes is two comparisons. A `let` makes it one, with one rate.
    unused = namer([*columns, *concluded])
    guarded = dict.fromkeys(test for test in tests if test.excluded)
    names = {t: unused(print_expression(writer.test(t._replace(excluded=())))) for t in guarded}
    lets = [tree.Definition("let", tree.Name(name), writer.test(t)) for t, name in names.items()]

    def condition(test: Test) -> tree.Expression:
        return tree.Name(names[test]) if test in names else writer.test(test)

    paragraphs: list[_Paragraph] = [["Tests that special codes do not pass", *lets]]
    guards: list[tree.Expression] = []
    if filled_in:
        let = _filled_in(unused("filled_in"), filled_in, writer)
        paragraphs.append(["A blank says something only in a record that is filled in", let])
        guards.append(let.name)

    def written(model: Model, rule: LearnedRule) -> tree.Statement:
        own = list(map(condition, rule.tests))
        return _rule(model, rule, writer, own + guards * (rule.tests[0].operand is None))

    stand_ins: _Paragraph = ["Only for missing inputs: rules that stand in for others"]
    for model in models:
        groups = [[written(model, rule) for rule in group] for group in _groups(model)]
        if targeted:
            for group in (priors_of(model), *groups):
                paragraphs.append([*group])
        else:
            number = model.goal.number if medians else None
            last = _medians(model.goal, number, writer) if number else []
            paragraphs.append([*priors_of(model), *(r for group in groups for r in group), *last])
        spare = (rule for rule in model.rules if not rule.options["evidence"])
        stand_ins += [written(model, rule) for rule in sorted(spare, key=_inputs)]
    rates: _Paragraph = ["Only for missing inputs: how often each test held"]
    for test, rate in _rates(models, tested - concluded.keys()):
        rates.append(tree.Rate(condition(test), writer.options(p=rate)))
    return rule_base(heading, declarations, *paragraphs, stand_ins, rates)


def _filled_in(name: str, filled_in: FilledIn, writer: Writer) -> tree.Definition:
    given = [writer.test(Test(each, "known")) for each in filled_in.names]
    if filled_in.needed == len(given):
        return tree.Definition("let", tree.Name(name), joined("and", given))
    enough = at_least(filled_in.needed, [(each, 1) for each in given])
    return tree.Definition("let", tree.Name(name), enough)


def _options(model: Model) -> dict[str, Value]:
    """The options of the variable that the model concludes."""
    options: dict[str, Value] = {"overlap": model.overlap} if model.overlap else {}
    if any(len(rule.tests) > 1 and "evidence" in rule.options for rule in model.rules):
        options["shrink"] = "tests"
    if any(sum(test.operator in RAMPS for test in rule.tests) > 1 for rule in model.rules):
        options["and"] = "product"
    return options


def _rule(
    model: Model, rule: LearnedRule, writer: Writer, tests: Sequence[tree.Expression]
) -> tree.Statement:
    return writer.rule(joined("and", tests), model.goal.classes.name, rule.value, **rule.options)


def _inputs(rule: LearnedRule) -> list[str]:
    return [test.name for test in rule.tests]


def _groups(model: Model) -> Iterator[list[LearnedRule]]:
    """The rules with evidence, grouped by input. The strongest group and rule come first.

    A rule of several tests joins the input that matters most, and tests that input first.
    """
    rules = [rule for rule in model.rules if rule.options["evidence"]]
    worths: dict[str, float] = {}
    for rule in rules:
        for name in _inputs(rule):
            worths[name] = worths.get(name, 0.0) + rule.worth / len(rule.tests)
    groups: dict[str, list[LearnedRule]] = {n: [] for n in sorted(worths, key=lambda n: -worths[n])}
    for rule in sorted(rules, key=lambda rule: -abs(rule.options["evidence"])):
        tests = sorted(rule.tests, key=lambda test: list(groups).index(test.name))
        groups[tests[0].name].append(rule._replace(tests=tuple(tests)))
    return filter(None, groups.values())


def _medians(goal: Goal, number: Attribute, writer: Writer) -> list[tree.Statement]:
    rules: list[tree.Statement] = []
    for code, band in enumerate(goal.classes.values or ()):
        median = float(np.quantile(number.data[goal.classes.data == code], 0.5, method="lower"))
        rules.append(
            writer.rule(writer.test(Test(goal.classes.name, "=", band)), number.name, median)
        )
    return rules


def _rates(models: Sequence[Model], names: set[str]) -> list[tuple[Test, float]]:
    """The rates of the tests of these inputs' values. One serves both a test and its opposite."""
    rates: dict[Test, float] = {}
    for model in models:
        for test in (test for rule in model.rules for test in rule.tests if test.name in names):
            if test.operand is not None:
                positive, rate = test.positive(), model.rates[test]
                rates.setdefault(positive, rate if positive == test else round(1 - rate, 12))
    ordered = sorted(rates, key=lambda test: (test.name, test.operator, test.operand))
    return [(test, rates[test]) for test in ordered]
