"""Where a rule makes a difference that no other rule makes, as a bit built from the side table."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from rulelang.analysis.joint_graph import Version
from rulelang.backends.trace import Trace
from rulelang.checker.program import Constant, FuzzySet, Kind, Rule, Variable
from rulelang.ir.circuit import Status
from rulelang.ir.units import Unit
from rulelang.values import Range


class Rivals(NamedTuple):
    """A rule's standing among its `peers`, which conclude the same at the same priority."""

    counts: Unit
    force: Unit
    forces: dict[Rule, Unit]
    """Each peer's strength; 0 or 1 for a crisp one."""
    others: Unit

    @property
    def peers(self) -> list[Rule]:
        return list(self.forces)

    @property
    def needed(self) -> Unit:
        return self.counts & (self.force > self.others)

    def needed_beside(self, rules: Sequence[Rule]) -> Unit:
        others = self.force.graph.greatest(self.forces[rule] for rule in rules)
        return self._replace(others=others).needed


def rivals_of(version: Version, variable: Variable) -> dict[Rule, Rivals]:
    """For each rule that another could stand in for, or overrule."""
    graph, side = version.joint.graph, version.circuit.side
    everyone = [rule for rule in variable.rules + variable.overrides if rule in side.applies]
    if len({rule.chain or rule.span for rule in everyone}) <= 1 and not any(
        "priority" in rule.options for rule in everyone
    ):
        return {}
    groups: dict[object, list[Rule]] = defaultdict(list)
    for rule in everyone:
        groups[_conclusion(rule) if _absorbs(version, variable, rule) else rule].append(rule)
    settled = ~version.has_status(variable.name, Status.UNKNOWN)
    rivals = {}
    for rules in groups.values():
        forces = {
            rule: version[side.strengths[rule]]
            if rule in side.strengths
            else graph.where(version[side.applies[rule]], 1.0, 0.0)
            for rule in rules
        }
        before, after = (
            list(accumulate(each, graph.maximum, initial=graph.zero))
            for each in (forces.values(), reversed(forces.values()))
        )
        for index, rule in enumerate(rules):
            vetoed = graph.any(version[each] for each in side.vetoes(rule))
            if (len(rules) > 1 or vetoed is not graph.false) and not _has_else(rule):
                counts = graph.all(
                    [version[side.applies[rule]], ~vetoed, settled, ~version.joint.elsewhere]
                )
                others = graph.maximum(before[index], after[len(rules) - 1 - index])
                rivals[rule] = Rivals(counts, forces[rule], forces, others)
    return rivals


def _has_else(rule: Rule) -> bool:
    """Whether an `else` follows. The rule then also stops that branch, and is never redundant."""
    return rule.chain is not None and bool(
        rule.span.source.text[rule.span.end : rule.chain.end].strip(". \n")
    )


def deciding(version: Version, variable: Variable, trace: Trace) -> list[Rule]:
    """The variable's rules that apply to a case and are not overruled, in the file's order."""
    side = version.circuit.side
    rules = [
        rule
        for rule in variable.rules + variable.overrides
        if rule in side.applies
        and trace[version[side.applies[rule]]]
        and not any(trace[version[veto]] for veto in side.vetoes(rule))
    ]
    return sorted(rules, key=lambda rule: rule.place)


def _absorbs(version: Version, variable: Variable, rule: Rule) -> bool:
    """Whether another rule with the same conclusion adds nothing, as it would in a sum."""
    if rule in variable.overrides:
        return True
    if variable.kind is Kind.FUZZY:
        averaged = isinstance(variable.domain, Range) and not isinstance(rule.conclusion, FuzzySet)
        averaged = averaged or variable.choice("defuzzify") == "tsukamoto"
        return variable.options.get("aggregation", "sum" if averaged else "max") == "max"
    return (
        variable.kind is Kind.CRISP
        and "collect" not in variable.options
        and variable.name not in version.cyclic
    )


def _conclusion(rule: Rule) -> object:
    said = rule.conclusion
    if isinstance(said, FuzzySet):
        return said.form, tuple(each.value for each in said.numbers), said.hedges
    text = said.value if isinstance(said, Constant) else (said.span.source, said.span.text)
    return text, rule.option("priority")
