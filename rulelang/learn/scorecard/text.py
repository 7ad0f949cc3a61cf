"""Writes a scorecard as rules: the items that add points, and then the table of risks."""

from rulelang.learn.bins import Test
from rulelang.learn.encoding import Attribute, namer
from rulelang.learn.examples import Examples
from rulelang.learn.itrule.features import rounded_rate
from rulelang.learn.scorecard.points import Card
from rulelang.learn.writing import Writer
from rulelang.syntax import tree
from rulelang.syntax.printer import print_expression, print_name
from rulelang.values import Value, show

_PRIOR_DIGITS = 4
_PHRASES = {
    ">=": "{} or more",
    "<": "under {}",
    "=": "{}",
    "in": "{}",
    "!=": "not {}",
    "not in": "not {}",
    "unknown": "not given",
    "known": "given",
}
_DATE_PHRASES = _PHRASES | {">=": "{} or later", "<": "before {}"}


def paragraphs(card: Card, data: Examples, positive: Value) -> list[list[tree.Statement | str]]:
    """The declarations, the items and the table of risks."""
    (target,), attributes = data.targets, {each.name: each for each in data.attributes}
    unused = namer([*attributes, target.name])
    total = unused("points")
    writer = Writer([*attributes, target.name, total], data.attributes)
    used = sorted({test.name for test in card.items})
    declarations: list[tree.Statement | str] = [
        *(writer.declaration("input", attributes[name]) for name in used),
        writer.declaration("output", target, closed=True),
    ]
    priors = writer.priors(target, target.counts(data.weights) / data.weights.sum(), _PRIOR_DIGITS)
    if not card.items:
        return [declarations, [*priors]]
    options = writer.options(collect="sum")
    declarations.append(tree.Declaration("output", tree.Name(total), tree.Name("number"), options))
    # `--why` names rules in the order of the file, so it gives the costliest items first.
    items: list[tree.Statement | str] = ["Add the points of each item that applies."]
    for test, points in card.items.items():
        # Where the table had blanks they scored nothing, so here too they must not hold up the sum.
        needs_guard = test.operand is not None and not attributes[test.name].known.all()
        condition = writer.all_of([Test(test.name, "known")] * needs_guard + [test])
        branches = writer.rule(condition, total, points).branches
        items.append(tree.Rule(branches, tree.Name(unused(_label(test, attributes[test.name])))))
    rows = [(f"if {print_name(total)}", f"then {print_name(target.name)}", "p")]
    outcome, cuts = print_expression(writer.value(positive)), list(card.risks)[1:]
    for least, above, p in zip([0, *cuts], [*cuts, None], card.risks.values(), strict=True):
        rows.append((_totals(least, above), outcome, show(rounded_rate(p))))
    cells = tuple(tree.Row(tuple(map(tree.Name, row))) for row in rows)
    title = "Look up the total."
    return [
        declarations,
        items,
        [title, tree.Table(tree.Name(unused("risk")), (), cells)],
        [*priors],
    ]


def _label(test: Test, attribute: Attribute) -> str:
    """The item in plain words, such as `age under 25`."""
    values = test.operand if isinstance(test.operand, tuple) else (test.operand,)
    phrase = (_DATE_PHRASES if attribute.is_date else _PHRASES)[test.operator]
    return f"{test.name} {phrase.format(' or '.join(map(attribute.show, values)))}"


def _totals(least: int, above: int | None) -> str:
    """The cell for the totals from `least` up to, but not including, `above`."""
    if above is None:
        return f">= {least}"
    return str(least) if above == least + 1 else f"{least}..{above - 1}"
