"""FEEL's comparisons, `in` and arithmetic."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rulelang.importers.dmn import values as v
from rulelang.importers.dmn.choices import only_if
from rulelang.importers.dmn.draft import Draft
from rulelang.importers.dmn.inputs import alike, fields_of, scalar, typed
from rulelang.importers.dmn.values import FALSE, NULL, TRUE, Items, Part, Refusal, Scalar, Value
from rulelang.syntax import tree
from rulelang.syntax.tree import Expression

_RESULTS = {(kind, sign, kind): kind for kind in v.AMOUNTS for sign in "+-"}
_RESULTS |= {(kind, "/", kind): v.NUMBER for kind in v.AMOUNTS}
_RESULTS |= {(v.NUMBER, sign, v.NUMBER): v.NUMBER for sign in "*^"}
_RESULTS |= {(v.DATE, sign, v.DAYS): v.DATE for sign in "+-"}
_RESULTS |= {(v.DATE, "-", v.DATE): v.DAYS, (v.TEXT, "+", v.TEXT): v.TEXT}


def is_null(draft: Draft, value: Value) -> Expression:
    """A model that asks this expects the inputs behind the value to be missing at times."""
    value = typed(draft, value)
    if fields := [*value.values()] if isinstance(value, dict) else fields_of(draft, value):
        usable = (each for each in fields if not isinstance(each, v.Unusable))
        return v.all_of(is_null(draft, each) for each in usable)
    if isinstance(value, Items):
        known, names = value.known, {part.over for part in value.parts if part.over}
    else:
        value = scalar(draft, value)
        known, names = value.known, draft.needed(v.names_in(value.node))
    draft.facts.optional |= {name for name in names if draft.variables[name].role == "input"}
    return v.negated(known)


def compare(draft: Draft, left: Value, sign: str, right: Value) -> Scalar:
    if sign == "!=":
        return v.negation(compare(draft, left, "=", right))
    if sign == "=" and NULL in (left, right):
        return Scalar(v.BOOL, is_null(draft, right if left == NULL else left))
    a, b = alike(draft, [left, right], v.TEXT if sign == "=" else v.NUMBER)
    if sign == "=":
        a, b = (b, a) if isinstance(a.node, tree.Literal) else (a, b)
        return Scalar(v.BOOL, _equal(draft, a, b))
    if a.kind in (v.TEXT, v.BOOL):
        raise Refusal(f"rules do not put a {a.kind} in order")
    return scalar(draft, v.computed(v.BOOL, v.infix(a.node, sign, b.node), a, b), v.BOOL)


def _equal(draft: Draft, a: Scalar, b: Scalar) -> Expression:
    text = b.node.value if isinstance(b.node, tree.Literal) else None
    if a.recased or b.recased:
        if not (a.recased and (a.recased is b.recased or (text and a.recased(str(text)) == text))):
            raise Refusal("it tells texts apart by letter case, which does not count in rules")
        a = replace(a, values=None)
    elif a.kind == v.TEXT:
        draft.meet(a.node, b.node)
    if isinstance(text, str) and (listed := draft.facts.listed.get(getattr(a.node, "text", ""))):
        listed[text] = None
    if a.kind != v.BOOL:
        is_excluded = text is not None and a.values is not None and text not in a.values
        same = FALSE if is_excluded else v.infix(a.node, "=", b.node)
    elif text is None:
        same = v.any_of([v.all_of([a.holds, b.holds]), v.all_of([a.fails, b.fails])])
    else:
        return a.holds if text else a.fails
    guards = (each.known for each in (a, b) if not (each.equals_nothing and text is not None))
    return v.any_of([v.all_of([*guards, same]), v.all_of([v.negated(a.known), v.negated(b.known)])])


def passes(draft: Draft, subject: Value, test: Value) -> Scalar:
    """FEEL's `in`: the test is a value, a range, a comparison, or a list of those."""
    test = typed(draft, test)
    if isinstance(test, v.Test):
        parts = [compare(draft, subject, sign, end) for sign, end in test.comparisons]
        match [each.node for each in parts]:
            case [tree.Infix((above,), (middle, low)), tree.Infix((below,), (_, high))] if all(
                each.known != FALSE for each in parts
            ):
                node = tree.Infix((above.replace(">", "<"), below), (low, middle, high))
                return v.computed(v.BOOL, node, *parts)
        return v.connected(True, parts)
    if isinstance(test, Items):
        return quantified(draft, False, test, lambda item: passes(draft, subject, item))
    return compare(draft, subject, "=", test)


def either(tests: Sequence[Scalar]) -> Scalar:
    """FEEL's `or`. Tests of one variable for several texts become one `in`."""
    joined = v.connected(False, tests)
    members: dict[Expression, list[tree.Literal]] = {}
    for each in (options := v.operands("or", joined.node)):
        match each:
            case tree.Infix(("=",), (left, tree.Literal(str()) as text)):
                members.setdefault(left, []).append(text)
    for left, texts in members.items():
        if 1 < len(texts) == len(options) and joined.known == TRUE:
            return Scalar(v.BOOL, tree.In(left, tree.Values(tuple(texts))))
    return joined


def mapped(draft: Draft, items: Items, body: Callable[[Value], Value]) -> list[tuple[Part, Value]]:
    """Each part of a list, with what the body makes of its item."""
    results = []
    for part in items.parts:
        if part.over and draft.within:
            raise Refusal("it goes through one list inside another")
        with draft.inside(part.over or draft.within):
            results.append((part, body(part.item)))
    return results


def over(draft: Draft, function: str, part: Part, value: Scalar) -> Expression:
    """A total of the value over the items of an input list that the part's guard lets through."""
    if not any(f"{name}.".startswith(f"{part.over}.") for name in v.names_in(value.node)):
        # A total finds its list by what it reads, so the value becomes a field of each item.
        with draft.inside(part.over):
            value = draft.define("", value)
    filtered = tree.Call(tree.WHERE, (value.node, part.guard))
    return tree.Call(function, (value.node if part.guard == TRUE else filtered,))


def quantified(
    draft: Draft, is_every: bool, items: Items, test: Callable[[Value], Value]
) -> Scalar:
    """`some` or `every`. An item whose test is null counts as failing it."""
    found = []
    for part, result in mapped(draft, items, test):
        passed = scalar(draft, result, v.BOOL)
        if part.over:
            total = over(draft, "all" if is_every else "any", part, Scalar(v.BOOL, passed.holds))
            found.append(Scalar(v.BOOL, total))
        elif is_every:
            found.append(Scalar(v.BOOL, v.any_of([v.negated(part.guard), passed.holds])))
        else:
            found.append(v.connected(True, [Scalar(v.BOOL, part.guard), passed]))
    result = v.connected(True, found) if is_every else either(found)
    return of_list(draft, items, result)


def of_list(draft: Draft, items: Items, result: Scalar) -> Scalar:
    """What is worked out from a list's items is null if the list is."""
    if items.known == TRUE:
        return result
    if items.parts and all(part.over for part in items.parts):
        return v.computed(result.kind, result.node, result, items.known)
    return scalar(draft, only_if(draft, "", items.known, result), result.kind)


def calculate(draft: Draft, left: Value, sign: str, right: Value) -> Scalar:
    if NULL in (left, right):
        return NULL
    pair = [typed(draft, each) for each in (left, right)]
    kinds = {each.kind for each in pair if isinstance(each, Scalar)}
    # What is added to an untyped input, or taken from it, shows its type.
    likely = (
        v.DATE if kinds & {v.DATE, v.DAYS, v.MONTHS} else v.TEXT if v.TEXT in kinds else v.NUMBER
    )
    a, b = (scalar(draft, typed(draft, e, likely * bool(kinds)), guess=v.NUMBER) for e in pair)
    if (sign, b.kind) == ("+", v.DATE):
        a, b = b, a
    if (a.kind, b.kind) == (v.DATE, v.MONTHS) and sign in "+-":
        return v.applied("add_months", v.DATE, a, b if sign == "+" else negative(b))
    if not (kind := _RESULTS.get((a.kind, sign, b.kind))):
        raise Refusal(f"rules have no '{sign}' for a {a.kind} and a {b.kind}")
    v.refuse_recased(a, b)
    if kind == v.TEXT and isinstance(a.node, tree.Literal) and isinstance(b.node, tree.Literal):
        return v.literal(a.constant + b.constant)
    needs = [v.infix(b.node, "!=", 0)] * (sign == "/")
    if sign == "^":
        is_whole = v.infix(tree.Call("mod", (b.node, tree.Literal(1.0))), "=", 0)
        is_whole = tree.Literal(b.constant % 1 == 0) if b.constant is not None else is_whole
        needs.append(v.any_of([v.infix(a.node, ">=", 0), is_whole]))
        needs.append(v.any_of([v.infix(a.node, "!=", 0), v.infix(b.node, ">=", 0)]))
    return v.computed(kind, v.infix(a.node, sign, b.node), a, b, *needs)


def negative(value: Scalar) -> Scalar:
    if value.kind not in v.AMOUNTS and value != NULL:
        raise Refusal(f"a {value.kind} has no negative")
    if isinstance(value.node, tree.Literal) and isinstance(value.node.value, float):
        return v.literal(0 - value.node.value, value.kind)
    return v.computed(value.kind, tree.Prefix("-", value.node), value)
