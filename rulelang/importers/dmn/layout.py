"""Writes a draft out as rule text. A variable that no output needs is left out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import wrap

from rulelang.errors import printable
from rulelang.importers.dmn.draft import Draft, Rules, Variable, reference
from rulelang.importers.dmn.model import Element
from rulelang.importers.dmn.values import FALSE, TRUE, all_of, negated, operands
from rulelang.syntax import tree
from rulelang.syntax.printer import WIDTH, print_expression, print_name
from rulelang.syntax.tree import Expression
from rulelang.syntax.words import QUOTED, quote

_MOST_ADDED_COLUMNS = 8


def lines(draft: Draft, needed: set[str]) -> Iterator[tuple[str, Element]]:
    """Each line, with the place in the model that it comes from."""
    kept = [each for name, each in draft.variables.items() if name in needed]
    after = {
        concluded[-1]: (rules, concluded)
        for rules in draft.rules
        if (concluded := [name for name in rules.conclusions if name in needed])
    }
    labels = Counter[str]()
    is_apart, last = True, None
    for variable in sorted(kept, key=lambda each: each.role != "input"):
        is_apart |= variable.role != "input" and (last != variable.origin or bool(variable.remarks))
        written = [*[""] * is_apart, *comments(variable.remarks), _declaration(variable)]
        if is_apart := variable.name in after:
            rules, concluded = after[variable.name]
            labels[rules.label] += 1
            label = rules.label + f" ({labels[rules.label]})" * (labels[rules.label] > 1)
            table = _table(rules, concluded, label) if rules.label else None
            written += [*comments(rules.remarks), *(table or _rules(rules, concluded, label))]
        last = variable.origin if variable.role != "input" else None
        yield from ((line, variable.origin) for line in written)


def comments(texts: Sequence[str]) -> list[str]:
    wrapped = (
        line for text in texts for each in text.split("\n") for line in wrap(each, WIDTH - 2)
    )
    return [f"# {printable(line.strip())}" for line in wrapped]


def _declaration(variable: Variable) -> str:
    text = f"{variable.role} {_operand(reference(variable.name))}"
    if variable.formula and variable.domain in ("number", "bool", "date"):
        return f"{text} = {_operand(variable.formula)}"
    text += f": {variable.domain}" + (
        " " + quote(variable.question, '"') if variable.question else ""
    )
    return text + (f" = {_operand(variable.formula, True)}" if variable.formula else "")


def _operand(node: Expression, is_value: bool = False) -> str:
    """Where a value belongs, a bare name could pass for one."""
    if is_value and isinstance(node, tree.Name) and "." not in node.text:
        node = replace(node, backticked=True)
    return print_expression(node)


def _rules(rules: Rules, concluded: list[str], label: str) -> Iterator[str]:
    opening, stops = "", list[Expression]()
    for index, row in enumerate(rules.rows):
        cells = [(name, rules.conclusions[name][index]) for name in concluded]
        said = [
            f"{_operand(reference(n))} := ({_operand(c, True)})" for n, c in cells if c is not None
        ]
        if not said:
            # A row that concludes nothing still stops the later ones.
            stops += [negated(all_of(row.tests))] * (rules.policy == "first")
            continue
        condition = all_of([*stops, *row.tests])
        test = f"if {print_expression(condition)} then " * (condition != TRUE or not opening)
        title = f"rule {print_name(f'{label} row {index + 1}')}: " if rules.label else ""
        options = f" priority={row.priority}" * bool(row.priority)
        options += " ref=" + quote(row.remark, '"') if row.remark else ""
        yield f"{opening or title * (rules.policy != 'first')}{test}{', '.join(said)}{options}"
        opening = "else " * (rules.policy == "first")
        if not test:
            return


def _table(rules: Rules, concluded: list[str], label: str) -> list[str] | None:
    """A test that no cell can hold gets a column of its own. None if that takes too many."""
    subjects = [each.node for each in rules.subjects]
    columns: dict[tuple[int, str], dict[int, str]] = {
        (at, print_expression(each)): {} for at, each in enumerate(subjects)
    }
    own = list(columns.values())
    for index, row in enumerate(rules.rows):
        for at, test in enumerate(row.tests):
            for part in reversed(operands("and", test) if test != TRUE else ()):
                if at < len(own) and index not in own[at] and (cell := _cell(subjects[at], part)):
                    own[at][index] = cell
                else:
                    columns.setdefault((-1, print_expression(part)), {})[index] = "true"
    if len(columns) > len(own) + _MOST_ADDED_COLUMNS:
        return None
    indexes = range(len(rules.rows))
    tests = [[head, *(c.get(i, "-") for i in indexes)] for (_, head), c in columns.items()]
    tests = tests or [["true", *"-" * len(indexes)]]
    results = [
        [_operand(reference(n)), *(_operand(c, True) if c else "" for c in rules.conclusions[n])]
        for n in concluded
    ]
    if any(row.priority for row in rules.rows):
        results.append(["priority", *(str(row.priority) for row in rules.rows)])
    if any(row.remark for row in rules.rows):
        results.append(["ref", *(row.remark and quote(row.remark, '"') for row in rules.rows)])
    tests[0][0], results[0][0] = f"if {tests[0][0]}", f"then {results[0][0]}"
    rows = (f"| {' | '.join(cells)} |" for cells in zip(*tests, *results, strict=True))
    return [f"table {print_name(label)}:{' hit=first' * (rules.policy == 'first')}", *rows]


def _cell(subject: Expression, test: Expression) -> str | None:
    def simple(*nodes: Expression) -> bool:
        return not any(re.search(r"[,(]|\.\.", re.sub(QUOTED, "", _operand(n))) for n in nodes)

    if test in (subject, negated(subject)) and test != FALSE:
        return "true" if test == subject else "false"
    match test:
        case tree.Prefix("not", operand):
            cell = _cell(subject, operand)
            return f"not {cell}" if cell and not cell.startswith("not ") else None
        case tree.Infix(("or", *_), options):
            cells = [_cell(subject, each) for each in options]
            if all(each and not each.startswith("not ") for each in cells):
                return ", ".join(map(str, cells))
        case tree.In(left, values) if left == subject:
            return ", ".join(map(print_expression, values.members))
        case tree.Infix(("=" | "is" as sign,), (left, right)) if left == subject and simple(right):
            return _operand(right, True)
        case tree.Infix(("!=" | "<" | "<=" | ">" | ">=" as sign,), (left, right)) if (
            left == subject
        ):
            return f"{sign} {_operand(right, sign == '!=')}" if simple(right) else None
        case tree.Infix(("<" | "<=" as above, below), (low, middle, high)) if middle == subject:
            ends = f"{_operand(low)}..{_operand(high)}"
            return "[("[above == "<"] + ends + "])"[below == "<"] if simple(low, high) else None
    return None
