"""Explains a variable by its rules: those that decided first, then what stood in the way."""

import math
from collections.abc import Iterable, Mapping

from rulelang.checker.program import Constant, FuzzySet, Kind, Lookup, Rule, Variable
from rulelang.errors import counted, listing
from rulelang.explain.conditions import Conditions
from rulelang.explain.nodes import Node
from rulelang.ir.circuit import Status
from rulelang.ir.units import Unit
from rulelang.runtime.evaluation import Evaluation
from rulelang.syntax.words import words_at
from rulelang.values import Bool, Range, Value, show
from rulelang.values.figures import DIGITS, brief, share

_DISAGREEING = "these rules have equal standing, and disagree"
_ALLOWED = "the bias, and the allowance for what is unknown"
_AVERAGED = "the mean over the values that a missing input could have"
_OF_JOINED_SETS = {"mom": "mean of the maxima", "som": "smallest maximum", "lom": "largest maximum"}


class Rules:
    """One variable's rules, sorted by what became of them in this case."""

    def __init__(
        self, evaluation: Evaluation, variable: Variable, conditions: Conditions, most: int | None
    ) -> None:
        self._evaluation, self._trace = evaluation, evaluation.trace
        self._side = evaluation.circuit.side
        self._variable, self._conditions, self._most = variable, conditions, most
        self._is_given = variable.is_input and evaluation.case.get(variable.name) is not None
        self._overrides = set(variable.overrides)
        self._evidence = {rule: each for each in variable.distributions for rule in each.rules}
        self.all = sorted(variable.rules + variable.overrides, key=lambda rule: rule.span.start)
        self._states = {rule: self._state(rule) for rule in self.all}

    def of_state(self, *states: str) -> list[Rule]:
        return [rule for rule, state in self._states.items() if state in states]

    def state(self, rule: Rule) -> str:
        return self._states[rule]

    def _state(self, rule: Rule) -> str:
        if not self._trace[self._side.applies[rule]]:
            return "undecided" if self._conditions.degree(rule.condition) is None else "false"
        if any(self._trace[unit] for unit in self._side.vetoes(rule)):
            return "overridden"
        if self._conditions.is_unknown(rule.conclusion):
            return "undecided"
        state = self._conditions.state(rule.condition)
        return "partly" if state == "false" else state

    def how(self, with_failures: bool) -> list[Node]:
        variable, status = self._variable, self._evaluation.status(self._variable.name)
        if self._is_given:
            overridden = self.listed(self.of_state("overridden"), "overridden")
            return [Node("note", "it was given"), *overridden]
        if variable.name in self._evaluation.circuit.program.wholes:
            for rule in self.all:  # This has each item's own story follow.
                self._conditions.seen(rule.conclusion, Node("rule", ""))  # type: ignore[arg-type]
            return []
        counting = self.of_state("true", "partly")
        overriding = [rule for rule in counting if rule in self._overrides]
        undecided = self.of_state("undecided")
        if variable.kind is Kind.PROBABILISTIC and not overriding:
            nodes = self._weighing()
            undecided = [rule for rule in undecided if not self._scores(rule)]
        else:
            counting.sort(key=lambda rule: -self._part(rule))
            nodes = self.listed(counting, "also counted")
            if verdict := self._verdict(counting, bool(overriding)):
                nodes.append(Node("note", verdict))
        nodes += self.listed(self.of_state("overridden"), "overridden")
        if self._most and undecided:
            mattering = set(self._evaluation.mattering(variable.name, self._evaluation.unknown))
            waiting = (rule for rule in undecided if not mattering.isdisjoint(self._wants(rule)))
            undecided = undecided if status is Status.UNKNOWN and not mattering else list(waiting)
        nodes += self.listed(undecided, "undecided")
        if with_failures or not (counting or undecided):
            if self._most and (counting or undecided):
                # What these rules read did not decide anything, so its story is not told.
                self._conditions.mention = lambda name: None
            # The other branches of a chain that decided are told of under its `else`.
            chains = {rule.chain for rule in counting if rule.chain and self._most}
            failed = [rule for rule in self.of_state("false") if rule.chain not in chains]
            # A rule that is evidence even when it fails has been shown with the others.
            failed = [rule for rule in failed if overriding or not self._scores(rule)]
            nodes += self.listed(self.nearest_first(failed), "did not fire")
        return nodes

    def nearest_first(self, rules: Iterable[Rule]) -> list[Rule]:
        def failures(rule: Rule) -> int:
            return sum(
                self._conditions.state(part) == "false"
                for part in self._conditions.parts(rule.condition)
            )

        return sorted(
            rules, key=lambda rule: (failures(rule), -len(self._conditions.parts(rule.condition)))
        )

    def listed(self, rules: list[Rule], fate: str) -> list[Node]:
        nodes = [self.node(rule) for rule in rules[: self._most]]
        if rest := len(rules) - len(nodes):
            nodes.append(Node("note", f"… and {counted(rest, 'more rule')}: {fate}"))
        return nodes

    def node(self, rule: Rule) -> Node:
        state, conditions = self.state(rule), self._conditions
        label, span = conditions.origin(rule)
        node = Node("rule", rule_text(rule, conditions), state, span=span, figures={"label": label})
        notes, seen = [], []
        if state == "overridden":
            notes.append(self._overridden(rule))
        elif state == "undecided" and (waits := self._wants(rule)):
            notes.append(f"for want of {listing(waits, 6)}")
            node.figures["missing"] = waits
        if rule in self._side.strengths and state in ("true", "partly"):
            node.figures["strength"] = self._strength(rule)
            notes.append(f"strength {share(self._strength(rule))}")
        if state != "overridden" and (scores := self._scores(rule)):
            node.figures["evidence"] = _by_text(scores)
            notes.append(self._score_text(scores))
        if state != "false" and not isinstance(rule.conclusion, Constant | FuzzySet | Lookup):
            seen = conditions.seen(rule.conclusion, node)
        node.note = "; ".join(filter(None, map(", ".join, (notes, seen))))
        node.children = conditions.explain(rule.condition)
        return node

    def _wants(self, rule: Rule) -> list[str]:
        wants = map(self._conditions.waits_for, rule.expressions)
        return list(dict.fromkeys(name for names in wants for name in names))

    def _strength(self, rule: Rule) -> float:
        return (
            float(self._trace[self._side.strengths[rule]]) if rule in self._side.strengths else 1.0
        )

    def _part(self, rule: Rule) -> float:
        """How much a rule that counts gives to the result: its strength, or its share of a sum."""
        said = rule.conclusion
        if self._variable.options.get("collect") != "sum" or isinstance(said, FuzzySet):
            return self._strength(rule)
        amount = said.value if isinstance(said, Constant) else self._conditions.number(said)
        return abs(float(amount or 0.0))

    def _overridden(self, rule: Rule) -> str:
        if self._is_given:
            return "overridden by the given value"
        above = (each for each in self.all if each.option("priority") > rule.option("priority"))
        winner = next((each for each in above if self.state(each) == "true"), None)
        if winner is None:
            return "overridden"
        name = winner.label or f"line {winner.span.line}"
        return f"overridden by {name}, of priority {show(winner.option('priority'))}"

    def _verdict(self, counting: list[Rule], overridden: bool) -> str:
        """How the rules that count come to the result, where that is not plain."""
        variable, domain, evaluation = self._variable, self._variable.domain, self._evaluation
        value, status = evaluation.value(variable.name), evaluation.status(variable.name)
        is_fuzzy = variable.kind is Kind.FUZZY and not overridden
        if status is Status.CONFLICT:
            return "the strongest values tie" if is_fuzzy else _DISAGREEING
        if status is Status.NO_RULE:
            return "no rule applies, and there is no default"
        if value is None:
            is_held_up = counting and self.of_state("undecided")
            return "that does not settle it while other rules are undecided" * bool(is_held_up)
        if variable.is_collected:
            return "no rule applies, so the list is empty" * (not counting)
        if not counting and (
            variable.options.get("collect") not in ("sum", "count") or variable.default is not None
        ):
            return f"no rule applies, so it is {brief(value)} by default"
        if not isinstance(value, float) or not isinstance(domain, Range):
            if is_fuzzy and variable.only_affirmed:
                return f"the strength is {'above' if value else 'not above'} 0.5"
            return f"{show(value)} has the greatest strength" * is_fuzzy
        is_clamped = domain.clamp and value in (domain.low, domain.high)
        kept = f", kept within {domain}," * is_clamped
        if is_fuzzy:
            return f"the {defuzzifier_text(variable)}{kept} is {brief(value, DIGITS)}"
        if "collect" in variable.options:
            return (
                f"the {variable.options['collect']} of the rules that hold{kept} is {brief(value)}"
            )
        return f"the value{kept} is {brief(value)}" * is_clamped

    def _weighing(self) -> list[Node]:
        """The prior and each piece of evidence, which add up to the scores of the beliefs."""
        variable, beliefs = self._variable, self._evaluation.beliefs(self._variable.name)
        priors = dict(zip(variable.domain.values, variable.priors, strict=True))
        totals = {value: math.log(prior) for value, prior in priors.items()}
        nodes = [self._distribution("prior", priors, dict(totals))]
        weighing = [(rule, scores) for rule in self.all if (scores := self._scores(rule))]
        weighing.sort(key=lambda pair: -max(map(abs, pair[1].values())))
        shown = weighing[: self._most and 2 * self._most]
        for rule, _ in shown:
            fellows = [each for each in self._evidence[rule].rules if each is not rule]
            nodes += [self.node(rule), *map(self.node, fellows)]
            for node in nodes[len(nodes) - len(fellows) :]:
                node.note, node.children = f"counted with line {rule.span.line}", []
        rest: dict[Value, float] = {}
        for _, scores in weighing[len(shown) :]:
            _add(rest, scores)
        adjustment = self._read(self._side.adjustments.get(variable.name, {}))
        more = f"… and {counted(len(weighing) - len(shown), 'more rule')}"
        is_fitted = variable.biases or any(each.weighted for each in variable.distributions)
        is_averaged = self._evaluation.circuit.network == "evidence" and not is_fitted
        for words, scores in ((more, rest), (_AVERAGED if is_averaged else _ALLOWED, adjustment)):
            if scores:
                note, figures = self._score_text(scores), {"evidence": _by_text(scores)}
                nodes.append(Node("note", words, note=note, figures=figures))
        for scores in (*(scores for _, scores in weighing), adjustment):
            _add(totals, scores)
        if beliefs:
            nodes.append(self._distribution("belief", beliefs, totals))
        if beliefs and self._evaluation.value(variable.name) is None:
            needed = show(variable.options.get("confidence"))
            nodes.append(Node("note", f"no value is as probable as {needed}"))
        if self._evaluation.status(variable.name) is Status.CONFLICT:
            nodes.append(Node("note", "these certainties rule out every value"))
        return nodes

    def _scores(self, rule: Rule) -> dict[Value, float]:
        """What a rule adds; of rules that state one distribution, the first has it all."""
        distribution = self._evidence.get(rule)
        if distribution is None or rule is not min(
            distribution.rules, key=lambda each: each.span.start
        ):
            return {}
        evidence = self._side.evidence[distribution]
        ruled_out = {
            value: -math.inf for value, unit in evidence.ruled_out.items() if self._trace[unit]
        }
        return self._read(evidence.scores) | ruled_out

    def _read(self, scores: Mapping[Value, Unit]) -> dict[Value, float]:
        return {
            value: self._trace[unit]
            for value, unit in scores.items()
            if abs(self._trace[unit]) > 1e-13
        }

    def _score_text(self, scores: Mapping[Value, float]) -> str:
        if ruled_out := [show(value) for value, score in scores.items() if score == -math.inf]:
            return f"rules out {listing(ruled_out)}"
        if isinstance(self._variable.domain, Bool):
            return f"evidence {log_odds(scores):+z.2f}"
        return "evidence " + listing(
            (f"{score:+z.2f} for {show(value)}" for value, score in scores.items()), 6
        )

    def _distribution(
        self, title: str, probabilities: Mapping[Value, float], scores: Mapping[Value, float]
    ) -> Node:
        figures = {title: _by_text(probabilities), "scores": _by_text(scores)}
        needed = float(self._variable.options.get("confidence", 1.0))
        if isinstance(self._variable.domain, Bool):
            return Node(
                "note",
                f"{title} {share(probabilities[True], needed, 1 - needed, digits=4)}",
                note=f"log-odds {log_odds(scores):+z.2f}",
                figures=figures,
            )
        leading = sorted(probabilities, key=lambda value: -probabilities[value])
        text = listing(
            (f"{show(value)} {share(probabilities[value], needed)}" for value in leading), 6
        )
        note = "scores " + listing((f"{scores[value]:+z.2f}" for value in leading), 6)
        return Node("note", f"{title}: {text}", note=note, figures=figures)


def rule_text(rule: Rule, conditions: Conditions) -> str:
    parts = conditions.parts(rule.condition)
    opening = "else " if parts and conditions.is_else(parts[0]) else ""
    label, span = conditions.origin(rule)
    if rule.lookup and span is rule.span:
        return f"{label}: one of {len(rule.lookup.sheet.rows):,} rows"
    return (f"{label}: " if label else "") + opening * (not rule.lookup) + words_at(span)


def defuzzifier_text(variable: Variable) -> str:
    method = variable.choice("defuzzify")
    if method == "weighted_sum":
        return "sum of strength times number"
    if method == "tsukamoto":
        return "weighted mean of the places where the sets reach their strengths"
    if isinstance(variable.rules[0].conclusion, FuzzySet):
        return f"{_OF_JOINED_SETS.get(method, method)} of the joined sets"
    return "mean weighted by strength"


def log_odds(scores: Mapping[Value, float]) -> float:
    return scores.get(True, 0.0) - scores.get(False, 0.0)


def _add(totals: dict[Value, float], scores: Mapping[Value, float]) -> None:
    for value, score in scores.items():
        totals[value] = totals.get(value, 0.0) + score


def _by_text(figures: Mapping[Value, float]) -> dict[str, float | None]:
    """For JSON, which has no infinity: a value that is ruled out has the score null."""
    return {
        show(value): figure if math.isfinite(figure) else None for value, figure in figures.items()
    }
