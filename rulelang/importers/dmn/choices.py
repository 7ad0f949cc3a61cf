"""Rules that choose or collect a value: for a decision table, an `if`, or a sum over rows."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import pairwise
from typing import Any

from rulelang.importers.dmn import values as v
from rulelang.importers.dmn.draft import Draft, Row, Rules, domain_of, listed
from rulelang.importers.dmn.inputs import alike
from rulelang.importers.dmn.values import NULL, TRUE, Items, Refusal, Scalar, Value
from rulelang.importers.trees import walk
from rulelang.syntax import tree
from rulelang.syntax.printer import print_expression
from rulelang.syntax.tree import Expression

_MOST_TRIES = 200_000


def choose(draft: Draft, name: str, rules: Rules, default: Value = NULL) -> Value:
    """Add the rules, with a variable for each field of their values. Gives what they conclude."""
    draft.rules.append(rules)
    is_total = covers([row.tests for row in rules.rows], rules.subjects)
    conditions = [v.all_of(row.tests) for row in rules.rows]
    tests = (test for row in rules.rows for test in row.tests)
    reads = v.names_in(*tests, *(each.node for each in rules.subjects))

    def concluded(name: str, domain: str, cells: Sequence[Expression | None]) -> tree.Name:
        node = draft.declare(name, domain, filter(None, cells))
        draft.variables[node.text].reads |= reads
        rules.conclusions[node.text] = cells
        return node

    def column(name: str, values: Sequence[Value], default: Value) -> Value:
        given = [each for each in (*values, default) if each != NULL]
        if records := [each for each in given if isinstance(each, dict)]:
            if len(records) < len(given):
                raise Refusal("it gives a record in some cases only")
            fields: Any = [{} if each == NULL else each for each in (default, *values)]
            keys = dict.fromkeys(key for each in records for key in each)
            split = ((key, [each.get(key, NULL) for each in fields]) for key in keys)
            return {key: column(f"{name}.{key}", rest, first) for key, (first, *rest) in split}
        if any(isinstance(each, Items) for each in given) and rules.policy in ("first", "any"):
            return of_lists(name, values, default)
        guess = v.NUMBER if rules.policy in ("sum", "min", "max") else v.TEXT
        return of_scalars(name, *alike(draft, [default, *values], guess)) if given else NULL

    def of_lists(name: str, values: Sequence[Value], default: Value) -> Items:
        numbers = [NULL if each == NULL else v.literal(n + 1.0) for n, each in enumerate(values)]
        row = of_scalars(draft.reserve(f"row of {name}"), NULL, *numbers)
        parts: list[v.Part] = []
        for number, each in zip([NULL, *numbers], [default, *values], strict=True):
            if each != NULL:
                if not isinstance(each, Items) or each.known != TRUE or number == NULL:
                    raise Refusal("it gives a list in some cases only")
                chosen = v.all_of([row.known, v.infix(row.node, "=", number.node)])
                parts += (p._replace(guard=v.all_of([chosen, p.guard])) for p in each.parts)
        return Items(parts, row.known)

    def of_scalars(name: str, default: Scalar, *cells: Scalar) -> Scalar:
        given = [each for each in (*cells, default) if each != NULL]
        v.refuse_recased(*given)
        kind, policy, values = given[0].kind, rules.policy, None
        if policy != "sum" and all(each.values for each in given):
            values = tuple(dict.fromkeys(value for each in given for value in each.values or ()))
        is_listed = kind == v.TEXT or (policy == "all" and kind == v.NUMBER)
        domain = listed(values) if values and is_listed else domain_of(given[0])
        domain += f" collect={policy}" * (policy not in ("first", "any"))
        domain += f" default={print_expression(default.node)}" if default != NULL else ""
        has_gap = not is_total and default == NULL
        # With no true row a sum would be 0, and a bool that is only concluded true would be false.
        is_only_true = policy != "all" and kind == v.BOOL and all(e.node == TRUE for e in given)
        is_step = (policy == "sum" and has_gap) or (is_only_true and (has_gap or NULL in cells))
        # A null in a sum must make it null, and not be passed over.
        is_skipped = policy in ("first", "any", "all")
        nodes = [None if each == NULL and is_skipped else each.node for each in cells]
        node = concluded(draft.reserve(f"rows of {name}") if is_step else name, domain, nodes)
        for each in given if kind == v.TEXT else ():
            draft.meet(node, each.node)
        known: Expression = TRUE
        is_collected = policy not in ("first", "any")
        if has_gap or (not is_collected and any(each.known != TRUE for each in cells)):
            has_value = f"{name if is_step else node.text} has a value"
            domain = f"bool default={str(default != NULL).lower()}"
            marks = [TRUE if is_collected else None if c == NULL else c.known for c in cells]
            known = concluded(has_value, domain, marks)
        if is_step:
            step, node = node, draft.declare(name, domain_of(given[0]), [known, node])
            guarded = Rules([Row([known], NULL)], "any", conclusions={node.text: [step]})
            draft.rules.append(guarded)
        if is_collected:
            pairs = zip(conditions, cells, strict=True)
            known = v.all_of([known, *(v.any_of([v.negated(c), e.known]) for c, e in pairs)])
        is_plain = kind == v.TEXT and all(each.known == TRUE for each in given)
        return Scalar(kind, node, known, values, equals_nothing=is_plain)

    return column(name or draft.reserve(), [row.value for row in rules.rows], default)


def only_if(draft: Draft, name: str, condition: Expression, value: Value) -> Value:
    """The value where the condition holds, and null elsewhere."""
    if isinstance(condition, tree.Literal):
        return value if condition == TRUE else NULL
    return choose(draft, name, Rules([Row([condition], value)], "any"))


def collect(draft: Draft, name: str, rules: Rules) -> Value:
    """Lists of what the true rows give, with a note on each that may differ from DMN's."""
    lists = choose(draft, name, rules)
    for variable, cells in rules.conclusions.items():
        if "collect=all" in draft.variables[variable].domain:
            is_written = all(isinstance(each, tree.Literal) for each in cells)
            is_sorted = not draft.variables[variable].domain.startswith("{")
            if not is_written or is_sorted or len(set(cells)) < len(cells) or type(lists) is dict:
                draft.variables[variable].note = (
                    f"'{variable}' has each value once, and may lose duplicates and row order"
                    + ", and it leaves out null" * (None in cells)
                    + ", so its items do not pair with the other outputs'" * (type(lists) is dict)
                )
    return lists


def covers(rows: Sequence[Sequence[Expression]], subjects: Sequence[Scalar]) -> bool:
    """Whether some row is sure to hold. Each subject is tried at, between and beyond its constants.

    A set of rows is a bit mask, and each column narrows the masks that the earlier ones left.
    """
    everywhere = sum(1 << at for at, row in enumerate(rows) if set(row[len(subjects) :]) <= {TRUE})
    if any(set(row) <= {TRUE} for row in rows):
        return True
    masks = {everywhere}
    for at, subject in enumerate(subjects):
        tests = [row[at] for row in rows]
        points = _points(subject, tests)
        if len(points) * max(len(rows), len(masks)) > _MOST_TRIES:
            return False
        passing = {
            sum(1 << row for row, test in enumerate(tests) if _at(test, subject, point) is True)
            for point in points
        }
        masks = {mask & each for mask in masks for each in passing}
    return 0 not in masks


def _points(subject: Scalar, tests: Iterable[Expression]) -> list[Any]:
    """None stands for null, and for any text that no row names."""
    others = [None] * (subject.known != TRUE)
    if subject.values is not None or subject.kind in (v.BOOL, v.TEXT):
        return [*(subject.values or ([True, False] if subject.kind == v.BOOL else [None])), *others]
    written = (each.value for each in walk(*tests) if isinstance(each, tree.Literal))
    low, high = subject.bounds or (-1e308, 1e308)
    ends = sorted({low, high, *(_plain(x) for x in written if isinstance(x, float | date))})
    points = (*ends, *(a / 2 + b / 2 for a, b in pairwise(ends)))
    return [*(each for each in points if low <= each <= high), *others]


def _plain(value: Any) -> Any:
    return value.toordinal() if isinstance(value, date) else value


def _at(test: Expression, subject: Scalar, point: Any) -> Any:
    """The value of a test where the subject is this point; None if something else decides it."""
    match test:
        case tree.Literal(value):
            return _plain(value)
        case _ if test == subject.node:
            return _plain(point)
        case _ if test == subject.known and point is not None:
            return True
        case tree.Prefix("not", operand):
            return None if (inner := _at(operand, subject, point)) is None else not inner
        case tree.In(left, members) if left == subject.node and point is not None:
            return tree.Literal(point) in members.members
        case tree.Infix(signs, operands):
            sides = [_at(each, subject, point) for each in operands]
            if signs[0] in ("and", "or") and (signs[0] == "or") in sides:
                return signs[0] == "or"
            if None not in sides and signs[0] in ("and", "or", *v.COMPARISONS):
                pairs = zip(signs, pairwise(sides), strict=True)
                compare = v.COMPARISONS.get
                return all(compare(sign, min)(*pair) for sign, pair in pairs)
    return None
