"""A deliberately naive evaluator, written from the language's description. None is unknown.

It leaves some things to other tests: the bounds of an unknown variable that is no sum, a belief
with several covered inputs or a total missing, and an override that reads an estimated input.
`is_unsure` says that a case needed one.
"""

import math
import operator
from functools import reduce

import numpy as np

from support.generated import SETS, VALUES, Rule
from support.memberships import OPERATORS, hedged, membership

ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
}
ORDERINGS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}
GRID = (np.arange(10_000) + 0.5) / 1000
ALWAYS = ("and",)


def kleene(form, degrees, join=None):
    decisive = 0 if form == "and" else 1
    if decisive in degrees:
        return decisive
    if None in degrees:
        return None
    return float(
        reduce(OPERATORS[join or ("min" if form == "and" else "max")], degrees, 1 - decisive)
    )


def negated(degree):
    return None if degree is None else 1 - degree


def close(a, b):
    return (
        math.isclose(a, b, rel_tol=1e-14)
        if isinstance(a, float) and isinstance(b, float)
        else a == b
    )


def is_written(node):
    return node[0] == "number" or (node[0] in ARITHMETIC and all(map(is_written, node[1:])))


def softmax(scores):
    total = sum(math.exp(each) for each in scores.values())
    return {value: math.exp(each) / total for value, each in scores.items()}


class Oracle:
    def __init__(self, model, case):
        self.model, self.case, self.is_unsure = model, case, False
        self.value, self.status, self.beliefs, self.is_value = {}, {}, {}, {}
        for variable in model.variables.values():
            if variable.cycle and variable.name == variable.cycle[0]:
                self.fixed_point([model.variables[name] for name in variable.cycle])
            elif not variable.cycle:
                self.settle(variable)

    def fixed_point(self, members):
        for member in members:
            self.value[member.name] = False
        for _ in range(2 * len(members) + 1):
            for member in members:
                self.settle(member)

    def settle(self, variable):
        name, tests = variable.name, None
        if name in self.case:
            status, value = "decided", self.case[name]
        elif variable.role == "input" and not (variable.rules or variable.options):
            status, value = "unknown", None
        else:
            estimated = (n for n, each in self.model.variables.items() if each.biases)
            self.is_unsure |= bool(variable.biases) and any(
                f"'{other}'" in str(rule.condition) and other not in self.case
                for other in estimated
                for rule in variable.overrides
            )
            status, value, _ = self.crisp(variable.overrides)
            if status == "no rule":
                status, value, tests = getattr(self, variable.kind)(variable.rules, variable)
        self.status[name], self.value[name] = status, value
        plain = {
            v: 0 if status == "no rule" else None if value is None else int(v == value)
            for v in VALUES
        }
        self.is_value[name] = {v: tests.get(v, 0) for v in VALUES} if tests is not None else plain
        if variable.kind == "probabilistic" and name not in self.beliefs:
            self.beliefs[name] = {
                v: float(v == value) for v in self.priors(variable) if value is not None
            }

    def number(self, node):
        match node:
            case ("number", number):
                return number
            case ("read", name):
                return self.value[name]
            case (form, left, right):
                a, b = self.number(left), self.number(right)
                return (
                    None
                    if a is None or b is None or (form == "/" and b == 0)
                    else ARITHMETIC[form](a, b)
                )

    def degree(self, node, options=None):
        match node:
            case ("and" | "or" as form, *operands):
                return kleene(
                    form,
                    [self.degree(each, options) for each in operands],
                    (options or {}).get(form),
                )
            case ("not", operand):
                return negated(self.degree(operand, options))
            case ("let", name):
                return self.degree(self.model.lets[name][0], options)
            case ("true", name):
                return None if self.value[name] is None else int(self.value[name])
            case ("in", name, *values):
                return kleene("or", [self.is_value[name][value] for value in values])
            case ("same", left, right):
                return kleene(
                    "or",
                    [
                        kleene("and", [self.is_value[left][v], self.is_value[right][v]])
                        for v in VALUES
                    ],
                )
            case ("unknown", name):
                return int(name not in self.case)
            case ("is", name, hedge, label):
                form, *numbers = SETS[label]
                return (
                    None
                    if self.value[name] is None
                    else hedged(hedge, float(membership(form, numbers, self.value[name])))
                )
            case ("at least", count, *terms):
                weighted = [(self.degree(term), weight) for term, weight in terms]
                if sum(weight for truth, weight in weighted if truth == 1) >= count:
                    return 1
                return (
                    0 if sum(weight for truth, weight in weighted if truth != 0) < count else None
                )
            case (form, left, right):
                a, b = self.number(left), self.number(right)
                if a is not None and b is not None:
                    return int(ORDERINGS[form](a, b))
                # Only a written number is ever on the right.
                ends = self.bounds(left) if self.is_total(left) else None
                outcomes = {int(ORDERINGS[form](end, b)) for end in ends or ()}
                return outcomes.pop() if len(outcomes) == 1 else None

    def is_total(self, node):
        if node[0] != "read":
            return node[0] != "number"
        variable = self.model.variables[node[1]]
        values = (rule.value for rule in variable.rules if isinstance(rule.value, tuple))
        is_computed = variable.kind == "crisp" and any(map(self.is_total, values))
        return "collect" in variable.options or is_computed

    def bounds(self, node):
        """The least and the most that a number can come to; None if it could have no value."""
        if (known := self.number(node)) is not None:
            return known, known
        if node[0] == "read":
            return self.variable_bounds(self.model.variables[node[1]])
        form, left, right = node
        scales = is_written(right) or (form == "*" and is_written(left))
        a, b = self.bounds(left), self.bounds(right)
        if a is None or b is None or (form in "*/" and not scales) or (form == "/" and not b[0]):
            return None
        corners = [ARITHMETIC[form](x, y) for x in a for y in b]
        return min(corners), max(corners)

    def variable_bounds(self, variable):
        if variable.role == "input":
            return 0, 10
        if "collect" not in variable.options:
            self.is_unsure |= variable.kind == "crisp"
            return None
        low = high = 0
        for rule in variable.rules:
            if (truth := self.degree(rule.condition)) != 0:
                if (ends := self.bounds(rule.value)) is None:
                    return None
                low += ends[0] if truth else min(ends[0], 0)
                high += ends[1] if truth else max(ends[1], 0)
        return low, high

    def claim(self, rule):
        truth = self.degree(("and", rule.condition, *(("not", each) for each in rule.earlier)))
        value = self.number(rule.value) if isinstance(rule.value, tuple) else rule.value
        return (
            (None if truth == 1 and value is None else truth),
            value,
            rule.options.get("priority", 0),
        )

    def default(self, variable):
        affirmed = variable.rules and all(rule.value is True for rule in variable.rules)
        return variable.options.get("default", False if affirmed else None)

    def crisp(self, rules, variable=None):
        if variable and self.default(variable) is not None:
            rules = [*rules, Rule(ALWAYS, self.default(variable), {"priority": -math.inf})]
        claims = [self.claim(rule) for rule in rules]
        if variable and "collect" in variable.options:
            if any(truth is None for truth, _, _ in claims):
                return "unknown", None, None
            return "decided", float(sum(value for truth, value, _ in claims if truth)), None

        def test(wanted):
            own = [(truth, priority) for truth, value, priority in claims if close(value, wanted)]
            others = [
                (truth, priority) for truth, value, priority in claims if not close(value, wanted)
            ]
            if any(
                truth == 1 and all(t == 0 for t, p in others if p >= priority)
                for truth, priority in own
            ):
                return 1
            lost = all(
                truth == 0 or any(t == 1 and p > priority for t, p in others)
                for truth, priority in own
            )
            return 0 if lost else None

        tests = {value: test(value) for _, value, _ in claims if value is not None}
        for value, truth in tests.items():
            if truth == 1:
                return "decided", value, tests
        if all(truth == 0 for truth, _, _ in claims):
            return "no rule", None, tests
        highest = max(priority for truth, _, priority in claims if truth != 0)
        top = [value for truth, value, priority in claims if truth == 1 and priority == highest]
        return (
            ("conflict" if any(not close(value, top[0]) for value in top) else "unknown"),
            None,
            tests,
        )

    def fuzzy(self, rules, variable):
        degrees = [self.degree(rule.condition, variable.options) for rule in rules]
        if None in degrees:
            return "unknown", None, None
        fired = [
            (d * rule.options["weight"], rule.value)
            for d, rule in zip(degrees, rules, strict=True)
            if d
        ]
        join = OPERATORS[variable.options.get("aggregation", "max")]
        if not fired:
            default = self.default(variable)
            return ("no rule" if default is None else "decided"), default, None
        if variable.type != "number":
            strengths = {v: reduce(join, [h for h, value in fired if value == v]) for _, v in fired}
            if all(rule.value is True for rule in rules):
                return "decided", bool(strengths[True] > 0.5 + 1e-11), None
            best = [
                v
                for v, h in strengths.items()
                if math.isclose(h, max(strengths.values()), rel_tol=1e-11)
            ]
            return ("decided", best[0], None) if len(best) == 1 else ("conflict", None, None)
        if fired[0][1][0] == "set":
            imply = OPERATORS[variable.options.get("implication", "min")]
            shape = reduce(
                join,
                [imply(h, membership(form, numbers, GRID)) for h, (_, form, *numbers) in fired],
            )
            return "decided", float(shape @ GRID / shape.sum()), None
        values = [self.number(value) for _, value in fired]
        if None in values:
            return "unknown", None, None
        return "decided", float(np.average(values, weights=[h for h, _ in fired])), None

    def priors(self, variable):
        values = VALUES if variable.type == "category" else (False, True)
        share = (1 - sum(variable.priors.values())) / (len(values) - len(variable.priors))
        return {value: variable.priors.get(value, share) for value in values}

    def chained(self, node, holds=True):
        """A condition's degree with beliefs as tests, and the uncertain variables that it tests."""
        match node:
            case ("let", name):
                return self.chained(self.model.lets[name][0], holds)
            case ("not", operand):
                return self.chained(operand, not holds)
            case ("and" | "or" as form, *operands):
                stated, wanted = (
                    [self.chained(each, side) for each in operands] for side in (True, holds)
                )
                tested = {name for _, names in stated for name in names}
                if kleene(form, [degree for degree, _ in stated]) is None:
                    return None, tested
                join = min if (form == "and") == holds else max
                return join(degree or 0 for degree, _ in wanted), tested
            case ("true" | "in", name, *values) if name in self.beliefs:
                priors, beliefs = self.priors(self.model.variables[name]), self.beliefs[name]
                meant = [value for value in priors if (value in (values or [True])) == holds]
                if not beliefs:
                    return None, {name}
                prior, belief = sum(priors[v] for v in meant), sum(beliefs[v] for v in meant)
                rise = round(max(0, (belief - prior) / (1 - prior)), 13)
                return rise, {name} - self.case.keys()
        return (self.degree(node) if holds else negated(self.degree(node))), set()

    def estimate(self, node, is_empty):
        """A condition's degree, with each undecided test at its rate."""
        if node in self.model.rates:
            degree = None if is_empty else self.degree(node)
            return self.model.rates[node] if degree is None else degree
        parts = [self.estimate(each, is_empty) for each in node[1:]]
        none = math.prod(1 - part for part in parts)
        return {"and": math.prod(parts), "or": 1 - none, "not": none}[node[0]]

    def by_evidence(self, rules, variable):
        priors = self.priors(variable)
        rates = [self.estimate(rule.condition, True) for rule in rules]
        decided = [self.degree(rule.condition) for rule in rules]
        degrees = [
            self.estimate(rule.condition, False) if degree is None else degree
            for rule, degree in zip(rules, decided, strict=True)
        ]

        doubts = [d * (1 - d) * (known is None) for d, known in zip(degrees, decided, strict=True)]
        waiting = [known is None for known in decided]
        if variable.options["shrink"] == "tests":
            tests = [[test for test, _ in self.literals(rule.condition)] for rule in rules]
            waiting = [sum(self.degree(t) is None for t in each) / len(each) for each in tests]
            doubts = [b * (1 - b) * share for b, share in zip(rates, waiting, strict=True)]

        def shrunk(degrees, doubts):
            scores = {v: math.log(p) + variable.biases.get(v, 0) for v, p in priors.items()}
            variance = 0
            for rule, d, doubt in zip(rules, degrees, doubts, strict=True):
                scores[rule.value] += rule.options["evidence"] * d
                share = 1 / 3 if "'is'" in str(rule.condition) else 1
                variance += share * rule.options["evidence"] ** 2 * doubt
            shrink = 1 / math.sqrt(1 + math.pi * variance / (4 * len(priors)))
            return {value: shrink * score for value, score in scores.items()}, variance

        scores, variance = shrunk(degrees, doubts)
        empty, full_variance = shrunk(rates, [b * (1 - b) for b in rates])
        unresolved = min(variance / full_variance, 1)
        for value, prior in priors.items():
            scores[value] -= unresolved * (empty[value] - math.log(prior))
        repeats = 1 + variable.options["overlap"] * max(waiting.count(0) - 1, 0)
        for rule, d, rate in zip(rules, degrees, rates, strict=True):
            scores[rule.value] += unresolved * rule.options["backup"] * (d - rate) / repeats
        return softmax(scores)

    def literals(self, node, wanted=True):
        """Each test in a condition, and whether it has to be true or false."""
        match node:
            case ("let", name):
                yield from self.literals(self.model.lets[name][0], wanted)
            case ("and" | "or" | "not" as form, *operands):
                for each in operands:
                    yield from self.literals(each, wanted != (form == "not"))
            case ("at least", _, *terms):
                for term, _ in terms:
                    yield from self.literals(term, wanted)
            case _:
                yield node, wanted

    def completed(self, rules, variable):
        """The beliefs, moved to the mean of those under a missing bool's values if outside them."""
        plain = self.by_probabilities(rules, variable)
        literals = [each for rule in rules for each in self.literals(rule.condition)]
        unknown = (name for name, value in self.value.items() if value is None)
        totals = [name for name in unknown if self.is_total(("read", name))]
        self.is_unsure |= any(str(literals).count(f"'{name}'") > 1 for name in totals)
        missing = [name for name in "xyabcd" if self.value[name] is None]
        often = [n for n in missing if sum(f"'{n}'" in str(test) for test, _ in literals) > 1]
        if not often:
            return plain
        test = ("true", name := often[0])
        if len(often) > 1 or name not in "ab" or (("unknown", name), True) in literals:
            self.is_unsure = True
        if self.is_unsure or not {(test, True), (test, False)} <= set(literals):
            return plain
        rate, under = self.model.rates.get(test, 0.5), []
        for self.value[name] in (True, False, None):
            under.append(self.by_probabilities(rules, variable))
        self.is_unsure |= not all(under)
        sides = {value: (under[0].get(value, 0), under[1].get(value, 0)) for value in plain}
        if all(min(sides[v]) - 1e-10 <= plain[v] <= max(sides[v]) + 1e-10 for v in plain):
            return plain
        return {value: rate * true + (1 - rate) * false for value, (true, false) in sides.items()}

    def by_probabilities(self, rules, variable):
        priors = self.priors(variable)
        odds = dict(priors)
        for rule in rules:
            (degree, tested), p, prior = (
                self.chained(rule.condition),
                rule.options["p"],
                priors[rule.value],
            )
            if degree and tested:
                degree, p = 1, degree * p + (1 - degree) * prior
            if degree and p == 1:
                odds = {value: each * (value == rule.value) for value, each in odds.items()}
            elif degree:
                odds[rule.value] *= (p / (1 - p) / (prior / (1 - prior))) ** degree
        total = sum(odds.values())
        return {value: each / total for value, each in odds.items() if total}

    def probabilistic(self, rules, variable):
        believe = self.by_evidence if variable.biases else self.completed
        beliefs = self.beliefs[variable.name] = believe(rules, variable)
        if not beliefs:
            return "conflict", None, None
        top = max(beliefs.values())
        if top < variable.options.get("confidence", 0) - 1e-12:
            return "unknown", None, None
        return "decided", next(value for value, p in beliefs.items() if p > top - 1e-12), None
