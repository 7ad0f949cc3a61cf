"""A change between two versions of a rule base, and the changes that their declarations show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rulelang.analysis.space import Witness, accepts, encoding, plain
from rulelang.analysis.witnesses import Verdict
from rulelang.checker.program import Rule, Variable
from rulelang.errors import CaseError
from rulelang.rulebase import RuleBase
from rulelang.values import Domain, Range, Value, for_json, show
from rulelang.values.figures import brief

REFUSED = "error"
"""In place of a status, where a version does not accept the case."""


class Outcome(NamedTuple):
    """What one version makes of a case. For a changed declaration, `value` is the domain."""

    value: Value | int | None = None
    status: str | None = None
    beliefs: Mapping[str, float] = {}
    rules: tuple[Rule, ...] = ()
    """The deciding rules of the variable, and of those before it that changed too."""

    def __str__(self) -> str:
        text = str(self.status or "absent") if self.value is None else brief(self.value)
        beliefs = ", ".join(f"{value} {belief:.4g}" for value, belief in self.beliefs.items())
        return f"{text} (p: {beliefs})" if beliefs else text


@dataclass(frozen=True, repr=False)
class Change:
    kind: Literal["input", "output", "behaviour"]
    variable: str
    old: Outcome = field(default_factory=Outcome)
    new: Outcome = field(default_factory=Outcome)
    witness: Witness | None = None
    verdict: Verdict = Verdict.FOUND
    searched: bool = False
    """Whether this is the largest difference that a search met, so that there may be larger."""
    difference: float | None = None
    note: str = ""

    def __str__(self) -> str:
        if self.verdict is Verdict.UNTOLD:
            return f"{self.variable}: could not tell; {self.note}"
        subject = self.variable if self.kind == "behaviour" else f"{self.kind} {self.variable}"
        return f"{subject}: {self.old} → {self.new}" + f" ({self.note})" * bool(self.note)

    def __repr__(self) -> str:
        return f"<Change {self}{'' if self.witness is None else f' at {self.witness}'}>"

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {"variable": self.variable, "witness": self.witness}
        for side, each in (("old", self.old), ("new", self.new)):
            document |= {side: each.value, f"{side}_status": each.status}
            document[f"{side}_rules"] = [rule.span.place for rule in each.rules]
            if each.beliefs:
                document[f"{side}_probabilities"] = dict(each.beliefs)
        keys = ("kind", "verdict", "searched", "difference", "note")
        return for_json(document) | {key: getattr(self, key) for key in keys}  # type: ignore[no-any-return]


def own_part(rules: RuleBase, witness: Witness) -> Witness:
    return {name: value for name, value in witness.items() if name in rules.inputs}


def outcome_of(rules: RuleBase, name: str, witness: Witness) -> Outcome:
    """By the interpreter, as a user would get it."""
    try:
        result = rules.run(own_part(rules, witness))
    except CaseError:
        return Outcome(None, REFUSED)
    if name not in result:
        return Outcome(None, "accepted")
    value = result[name]
    beliefs = result.probabilities(name) if result.rules.circuit.port(name).beliefs else {}
    return Outcome(
        None if value is None else plain(value),
        result.status(name).value,
        {show(each): belief for each, belief in beliefs.items()},
    )


def declared_changes(old: RuleBase, new: RuleBase) -> Iterator[Change]:
    for name in dict.fromkeys([*old.inputs, *new.inputs]):
        before, after = old.inputs.get(name), new.inputs.get(name)
        if not before or not after:
            yield Change("input", name, _declared(before), _declared(after))
        elif _extent(before.domain) != _extent(after.domain):
            value = _told_apart(before.domain, after.domain)
            witness = None if value is None else {name: plain(value)}
            yield Change("input", name, _declared(before), _declared(after), witness)
    for name in dict.fromkeys([*old.outputs, *new.outputs]):
        before, after = old.outputs.get(name), new.outputs.get(name)
        if (
            not before
            or not after
            or not is_comparable(name, old, new)
            or _is_reordered(before, after)
        ):
            yield Change("output", name, _declared(before), _declared(after))


def is_comparable(name: str, *versions: RuleBase) -> bool:
    """Whether a variable has one type in the versions, and is of each item in all or in none."""
    programs = [each.program for each in versions]
    forms = {
        (encoding(p.variables[name].domain), name in p.lists or name in p.wholes) for p in programs
    }
    return len(forms) == 1


def _is_reordered(before: Variable, after: Variable) -> bool:
    """With `collect=all`, the order of the declared values is that of the result."""
    old, new = before.domain.values, after.domain.values
    return after.is_collected and [x for x in old if x in new] != [x for x in new if x in old]


def _declared(variable: Variable | None) -> Outcome:
    if variable is None:
        return Outcome()
    return Outcome(str(variable.domain) + " clamp=true" * variable.domain.clamp)


def _extent(domain: Domain) -> object:
    """What a domain accepts, whatever the order of its values or those that an open one names."""
    if isinstance(domain, Range):
        return domain
    if domain.open:
        return Range() if encoding(domain) == "number" else "any text"
    return encoding(domain), frozenset(domain.values)


def _told_apart(old: Domain, new: Domain) -> Value | None:
    candidates: list[Value] = []
    for domain in (old, new):
        if not isinstance(domain, Range):
            candidates += domain.values
        elif domain.bounded:
            ends = domain.low, domain.high, domain.low - 1, domain.high + 1
            candidates += (domain.decode(each, str) for each in ends)
    return next(
        (
            v
            for v in [*candidates, *(1 + 10.0**-n for n in range(1, 14)), "other"]
            if accepts(old, v) != accepts(new, v)
        ),
        None,
    )
