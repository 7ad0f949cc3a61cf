"""Why a question is asked."""

from rulelang.checker.program import Expression, Program, Query, Read, Rule, walk
from rulelang.explain.conditions import Conditions, Detail
from rulelang.explain.nodes import Explanation, Node
from rulelang.explain.variables import rule_text
from rulelang.runtime.evaluation import Evaluation

_MOST_RULES = 4
_LONGEST_CHAIN = 12


def why_ask(evaluation: Evaluation, goal: str, question: str) -> Explanation:
    """The rules that wait for an input, and for each the shortest chain of rules up to the goal."""
    program, side = evaluation.circuit.program, evaluation.circuit.side
    needed_by: dict[str, Rule | None] = {goal: None}
    waiting: list[Rule] = []
    texts: dict[Rule, Node] = {}
    reached = [goal]
    for name in reached:
        variable = program.variables[name]
        conditions = Conditions(evaluation, name, lambda _: None, Detail(False, False))
        for rule in sorted(variable.rules + variable.overrides, key=lambda rule: rule.span.start):
            is_dead = conditions.state(rule.condition) == "false" and not conditions.waits_for(
                rule.condition
            )
            is_vetoed = any(
                evaluation.trace[unit] and not evaluation.unknown.inputs(unit)
                for unit in side.vetoes(rule)
            )
            if is_dead or is_vetoed:
                continue
            texts[rule] = Node("rule", rule_text(rule, conditions), span=rule.span)
            parts = (part for each in rule.expressions for part in conditions.parts(each))
            own = (part for part in parts if not conditions.is_else(part))
            for read in _reads([x for x in own if question in conditions.waits_for(x)], program):
                if read == question:
                    waiting.append(rule)
                elif read not in needed_by:
                    needed_by[read] = rule
                    reached.append(read)
            if len(waiting) > _MOST_RULES:
                break
        if len(waiting) > _MOST_RULES:
            break
    root = Node("variable", f"{question} is asked for {goal}", figures={"name": question})
    placed: set[Rule] = set()
    for rule in dict.fromkeys(waiting[:_MOST_RULES]):
        chain = [rule]
        while (reader := needed_by[chain[-1].variable]) and len(chain) < _LONGEST_CHAIN:
            chain.append(reader)
        for parent, link in zip(
            [root, *(texts[each] for each in chain[:0:-1])], chain[::-1], strict=True
        ):
            if link not in placed:
                placed.add(link)
                parent.children.append(texts[link])
        texts[rule].note = f"reads {question}"
    return Explanation.of(root)


def _reads(expressions: list[Expression], program: Program) -> list[str]:
    """The variables that expressions read, through lets and through the bindings of used files."""
    seen: dict[str, None] = {}
    for expression in expressions:
        for node in walk(expression):
            if isinstance(node, Read | Query) and node.name not in seen:
                seen[node.name] = None
                let = program.lets.get(node.name)
                behind = let.value if let else program.variables[node.name].binding
                expressions += [behind] if behind else []
    return [name for name in seen if name in program.variables]
