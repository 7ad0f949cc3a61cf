"""FEEL's built-in functions, as far as rules can say them."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial

from rulelang.importers.dmn import values as v
from rulelang.importers.dmn.choices import choose, only_if
from rulelang.importers.dmn.draft import Draft, Row, Rules, reference
from rulelang.importers.dmn.inputs import alike, items, scalar
from rulelang.importers.dmn.operators import (
    compare,
    is_null,
    of_list,
    over,
    passes,
    quantified,
)
from rulelang.importers.dmn.values import NULL, TRUE, Items, Part, Refusal, Scalar, Value
from rulelang.syntax import tree

_DURATION = r"(-?)P(?=.)(?:(?:(\d{1,9})Y)?(?:(\d{1,9})M)?|(\d{1,9})D)"
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TEXT_TESTS = {
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "contains": str.__contains__,
}
_ZERO = v.literal(0.0)


def temporal(text: str) -> Scalar:
    """A date or a duration, from how FEEL writes it."""
    if found := re.fullmatch(_DURATION, text):
        sign, years, months, days = found.groups("0")
        count = float(days) + 12 * float(years) + float(months)
        return v.literal(-count if sign else count, v.DAYS if found[4] else v.MONTHS)
    try:
        return v.literal(date(*map(int, re.findall(r"^(\d{4})-(\d\d)-(\d\d)$", text)[0])))
    except (IndexError, ValueError):
        raise Refusal(f'"{text}" is not a calendar day, nor whole days, months or years') from None


def field_of(draft: Draft, value: Scalar, name: str) -> Scalar:
    """A property of a date or a duration."""
    if value.kind == v.DATE and name in ("year", "month", "day", "weekday"):
        return v.applied(name, v.NUMBER, value)
    if (value.kind, name) == (v.DAYS, "days"):
        return replace(value, kind=v.NUMBER)
    if value.kind == v.MONTHS and name in ("years", "months"):
        if isinstance(value.node, tree.Call) and value.node.function == "months":
            years = replace(value, kind=v.NUMBER, node=replace(value.node, function="years"))
        else:
            quotient = v.computed(v.NUMBER, v.infix(value.node, "/", 12), value)
            years = _towards("floor", "ceil", draft, quotient)
        rest = v.infix(value.node, "-", v.infix(tree.Literal(12.0), "*", years.node))
        return years if name == "years" else v.computed(v.NUMBER, rest, value)
    raise Refusal(f"a {value.kind} has no '{name}'")


def indexed(draft: Draft, given: Items, index: Scalar) -> Value:
    """An item by its position, which counts from 1, or back from -1."""
    parts, size = given.parts, len(given.parts)
    is_fixed = all(part.guard == TRUE for part in parts)
    if any(part.over for part in parts) or not (is_fixed or index.constant in (1, -1)):
        raise Refusal("rules cannot take an item of this list by its position")
    if not is_fixed:
        rows = [Row([part.guard], part.item) for part in parts[:: int(index.constant)]]
        return choose(draft, "", Rules(rows, "first"))
    places = (
        Items([v.Part(v.literal(at + end)) for end in (1.0, -float(size))]) for at in range(size)
    )
    tests = [passes(draft, index, each).holds for each in places]
    if TRUE in tests:
        return parts[tests.index(TRUE)].item
    rows = [Row([test], part.item) for test, part in zip(tests, parts, strict=True)]
    return choose(draft, "", Rules(rows, "any"))


def _written(draft: Draft, value: Value) -> str:
    if (text := scalar(draft, value, v.TEXT).constant) is None:
        raise Refusal("rules need a written text here, and this one is computed")
    return str(text)


def _of_text(function: str, kind: str, draft: Draft, string: Value, *more: Scalar) -> Value:
    """Our functions take a variable, and some give false for one with no rule."""
    text = replace(scalar(draft, string, v.TEXT), recased=None)
    if text == NULL:
        return NULL
    text = text if isinstance(text.node, tree.Name) else draft.define("", text)
    result = v.applied(function, kind, text, *more)
    is_input = draft.variables[getattr(text.node, "text", "")].role == "input"
    return result if is_input else only_if(draft, "", text.known, result)


def _numeric(function: str, draft: Draft, *arguments: Value) -> Scalar:
    numbers = [scalar(draft, each, v.NUMBER) for each in arguments]
    sign = {"sqrt": ">=", "log": ">", "mod": "!="}.get(function)
    needs = v.infix(numbers[-1].node, sign, 0) if sign else TRUE
    return v.applied(function, v.NUMBER, *numbers, needs=needs)


def _towards(positive: str, negative: str, draft: Draft, *arguments: Value) -> Scalar:
    """Rounds by one function from 0 up, and by the other below."""
    above, below = (_numeric(each, draft, *arguments) for each in (positive, negative))
    return v.applied("if", v.NUMBER, compare(draft, arguments[0], ">=", _ZERO), above, below)


def _parity(remainder: float, draft: Draft, number: Value) -> Scalar:
    rest = _numeric("mod", draft, number, v.literal(2.0))
    return v.computed(v.BOOL, v.infix(rest.node, "=", remainder), rest)


def _abs(draft: Draft, number: Value) -> Scalar:
    value = scalar(draft, number, guess=v.NUMBER)
    value = value if value.kind in v.AMOUNTS else scalar(draft, value, v.NUMBER)
    return v.applied("abs", value.kind, value)


def _date(draft: Draft, *arguments: Value) -> Scalar:
    if len(arguments) == 1:
        value = scalar(draft, arguments[0], guess=v.DATE)
        return value if value.kind == v.DATE else temporal(_written(draft, value))
    year, month, day = (scalar(draft, each, v.NUMBER) for each in (*arguments, NULL)[:3])
    first = tree.Call("date", (year.node, month.node, tree.Literal(1.0)))
    last = tree.Call("day", (v.infix(tree.Call("add_months", (first, tree.Literal(1.0))), "-", 1),))
    in_month = v.any_of([v.infix(day.node, "<=", 28), v.infix(day.node, "<=", last)])
    in_year = v.infix(month.node, ">=", 1), v.infix(month.node, "<=", 12)
    needs = [*in_year, v.infix(day.node, ">=", 1), in_month]
    return v.applied("date", v.DATE, year, month, day, needs=v.all_of(needs))


def _today(draft: Draft) -> Scalar:
    today = scalar(draft, v.Untyped("today"), v.DATE)
    draft.variables["today"].note = "rules have no clock, so today() is the input 'today'"
    return today


def _day_of_week(draft: Draft, day: Value) -> Value:
    number = field_of(draft, scalar(draft, day, v.DATE), "weekday")
    tests = (compare(draft, number, "=", v.literal(at + 1.0)).node for at in range(7))
    rows = [Row([test], v.literal(name)) for test, name in zip(tests, _WEEKDAYS, strict=True)]
    return choose(draft, draft.reserve("day of week"), Rules(rows, "any"))


def _text_test(function: str, draft: Draft, string: Value, match: Value) -> Value:
    subject, text = scalar(draft, string, v.TEXT), _written(draft, match)
    if text != text.strip() or not text or (subject.recased and subject.recased(text) != text):
        raise Refusal("it tests letter case or spacing, which do not count in rules")
    for each in () if subject.recased else (*(subject.values or ()), text):
        draft.meet(subject.node, tree.Literal(each))
        if _TEXT_TESTS[function](each, text) != _TEXT_TESTS[function](each.lower(), text.lower()):
            raise Refusal(f'it tells "{each}" by letter case, which does not count in rules')
    return _of_text(function, v.BOOL, draft, subject, v.literal(text))


def _matches(draft: Draft, string: Value, pattern: Value, flags: Value = NULL) -> Value:
    written, options = _written(draft, pattern), "" if flags == NULL else _written(draft, flags)
    has_letters = re.search(r"[^\W\d_]", re.sub(r"\\[dDsSwW]", "", written))
    if options not in ("", "i") or (has_letters and not options):
        raise Refusal('letter case does not count in rules, so a pattern needs just the flag "i"')
    # FEEL looks for the pattern anywhere in the text.
    anywhere = v.literal(f"(?s:.*)(?:{written})(?s:.*)")
    return _of_text("matches", v.BOOL, draft, string, anywhere)


def _recased(change: Callable[[str], str], draft: Draft, string: Value) -> Scalar:
    text = scalar(draft, string, v.TEXT)
    return v.literal(change(text.constant)) if text.constant else replace(text, recased=change)


def _string(draft: Draft, value: Value) -> Scalar:
    given = scalar(draft, value)
    if given.kind not in (v.TEXT, v.NUMBER, v.DATE):
        raise Refusal(f"rules cannot make a text of a {given.kind}")
    joined = tree.Infix(("+",), (tree.Literal(""), given.node))
    return given if given.kind == v.TEXT else v.computed(v.TEXT, joined, given)


def _listed(draft: Draft, arguments: tuple[Value, ...]) -> Items:
    return items(draft, arguments[0]) if len(arguments) == 1 else Items([*map(Part, arguments)])


def _count(draft: Draft, value: Value) -> Scalar:
    def counted(part: Part) -> tree.Expression:
        if part.over:
            counts = reference(part.over) if part.guard == TRUE else part.guard
            return over(draft, "count", part._replace(guard=TRUE), Scalar(v.BOOL, counts))
        choice = tree.Call("if", (part.guard, tree.Literal(1.0), tree.Literal(0.0)))
        return tree.Literal(1.0) if part.guard == TRUE else choice

    given = items(draft, value)
    return of_list(draft, given, Scalar(v.NUMBER, v.total(map(counted, given.parts))))


def _aggregate(function: str, draft: Draft, *arguments: Value) -> Value:
    """`sum`, `min` or `max`. Each is null for an empty list, and for one that holds a null."""
    given = _listed(draft, arguments)
    numbers = alike(draft, [part.item for part in given.parts], v.NUMBER)
    if not numbers or any(each.kind in (v.TEXT, v.BOOL) for each in numbers):
        raise Refusal(f"rules take the {function} of numbers only")
    if all(part.guard == TRUE and not part.over for part in given.parts):
        nodes = tuple(each.node for each in numbers)
        node = v.total(nodes) if function == "sum" else tree.Call(function, nodes)
        return v.computed(numbers[0].kind, node, *numbers)
    rows = []
    for part, number in zip(given.parts, numbers, strict=True):
        if part.over:
            has_value = Scalar(v.BOOL, number.known)
            known = TRUE if number.known == TRUE else over(draft, "all", part, has_value)
            number = Scalar(number.kind, over(draft, function, part, number), known)
        has_items = v.infix(_count(draft, Items([part])).node, ">", 0) if part.over else part.guard
        rows.append(Row([v.all_of([given.known, has_items])], number))
    return choose(draft, draft.reserve(function), Rules(rows, function if rows[1:] else "any"))


def _mean(draft: Draft, *arguments: Value) -> Scalar:
    total = scalar(draft, _aggregate("sum", draft, *arguments), v.NUMBER)
    count = _count(draft, _listed(draft, arguments))
    return v.computed(v.NUMBER, v.infix(total.node, "/", count.node), total)


def _all(draft: Draft, *arguments: Value) -> Scalar:
    """FEEL's `all` is `and` over a list, so one false item settles it."""
    given = _listed(draft, arguments)
    every = quantified(draft, True, given, lambda item: item)
    if any(scalar(draft, part.item, v.BOOL).known != TRUE for part in given.parts):
        raise Refusal("an item of this list may be null")
    return every


def _otherwise(draft: Draft, value: Value, default: Value) -> Value:
    value = alike(draft, [value, default])[0]
    rows = [Row([is_null(draft, value)], default), Row([], value)]
    return choose(draft, "", Rules(rows, "first"))


def _concatenate(draft: Draft, *lists: Value) -> Items:
    given = [items(draft, each) for each in lists]
    return Items([part for each in given for part in each.parts], v.all_of(e.known for e in given))


def _is_empty(draft: Draft, value: Value) -> Scalar:
    return compare(draft, _count(draft, value), "=", _ZERO)


# A parameter in brackets may be left out, and one with a star may be repeated.
BUILT_IN: dict[str, tuple[str, Callable[..., Value]]] = {
    "not": ("negand", lambda d, x: v.negation(scalar(d, x, v.BOOL))),
    "is defined": ("value", lambda d, x: Scalar(v.BOOL, v.negated(is_null(d, x)))),
    "get or else": ("value default", _otherwise),
    "abs": ("n", _abs),
    **{name: ("number", partial(_numeric, name)) for name in ("sqrt", "log", "exp")},
    "modulo": ("dividend divisor", partial(_numeric, "mod")),
    "decimal": ("n scale", partial(_numeric, "round_even")),
    "floor": ("n [scale]", partial(_numeric, "floor")),
    "ceiling": ("n [scale]", partial(_numeric, "ceil")),
    "round half up": ("n [scale]", partial(_numeric, "round")),
    "round up": ("n [scale]", partial(_towards, "ceil", "floor")),
    "round down": ("n [scale]", partial(_towards, "floor", "ceil")),
    "odd": ("number", partial(_parity, 1.0)),
    "even": ("number", partial(_parity, 0.0)),
    "date": ("year [month] [day]", _date),
    "today": ("", _today),
    "day of week": ("date", _day_of_week),
    "duration": ("from", lambda d, x: temporal(_written(d, x))),
    "years and months duration": (
        "from to",
        lambda d, *ends: v.applied("months", v.MONTHS, *(scalar(d, x, v.DATE) for x in ends)),
    ),
    **{name.replace("_", " "): ("string match", partial(_text_test, name)) for name in _TEXT_TESTS},
    "matches": ("input pattern [flags]", _matches),
    "string length": ("string", partial(_of_text, "length", v.NUMBER)),
    "upper case": ("string", partial(_recased, str.upper)),
    "lower case": ("string", partial(_recased, str.lower)),
    "string": ("from", _string),
    "count": ("list", _count),
    "is empty": ("list", _is_empty),
    **{name: ("list *", partial(_aggregate, name)) for name in ("sum", "min", "max")},
    "mean": ("list *", _mean),
    "all": ("list *", _all),
    "any": ("list *", lambda d, *x: quantified(d, False, _listed(d, x), lambda item: item)),
    "list contains": (
        "list element",
        lambda d, x, y: quantified(d, False, items(d, x), lambda item: compare(d, item, "=", y)),
    ),
    "concatenate": ("list *", _concatenate),
    "append": ("list item *", lambda d, x, *y: _concatenate(d, x, Items([*map(Part, y)]))),
}
