"""Declares inputs, and finds the type of one that has none from how it is used."""

from collections.abc import Sequence
from dataclasses import replace

from rulelang.importers.dmn import values as v
from rulelang.importers.dmn.draft import Draft, listed, reference
from rulelang.importers.dmn.model import INTEGER
from rulelang.importers.dmn.values import NULL, TRUE, Items, Refusal, Scalar, Untyped, Value
from rulelang.syntax import tree
from rulelang.syntax.printer import print_expression
from rulelang.syntax.tree import Expression

LIST = "list"
KINDS = (v.NUMBER, INTEGER, v.TEXT, v.BOOL, v.DATE)


def declared(
    draft: Draft,
    source: Untyped,
    kind: str,
    values: tuple[object, ...] | None = None,
    bounds: tuple[float, float] | None = None,
) -> Scalar:
    """An input, or the items of an input list, with this domain."""
    name, is_item = source
    if kind not in KINDS:
        raise Refusal(f"'{name}' is used as a {kind}, which no input of rules can be")
    if not values and not is_item and kind == v.TEXT:
        values = tuple(draft.facts.listed.get(name, ())) or None
    domain = v.NUMBER if kind == INTEGER else kind
    if values:
        domain = listed(values)  # type: ignore[arg-type]
    elif bounds:
        domain = "..".join(print_expression(tree.Literal(each)) for each in bounds)
    node, known = _input(draft, name)
    places = " places=0" * (kind == INTEGER and not values)
    draft.variables[name].domain = "list of " * is_item + domain + places
    for each in values or ():
        draft.meet(node, tree.Literal(each))  # type: ignore[arg-type]
    kind = v.NUMBER if kind == INTEGER else kind
    return Scalar(kind, node, TRUE if is_item else known, values, bounds)


def declared_list(draft: Draft, name: str, item: Value) -> Items:
    _, known = _input(draft, name)
    for field in draft.variables.values():
        if field.name.startswith(f"{name}."):
            field.reads.add(name)
    return Items([v.Part(item, over=name)], known)


def _input(draft: Draft, name: str) -> tuple[tree.Name, Expression]:
    if name in draft.reserved and getattr(draft.variables.get(name), "role", "") != "input":
        draft.facts.inputs.add(name)
    if name not in draft.variables:
        with draft.inside(""):
            draft.variables[draft.declare(name, LIST).text].role = "input"
    is_missing = tree.Infix(("is",), (reference(name), tree.Literal(None)))
    return reference(name), v.negated(is_missing) if name in draft.facts.optional else TRUE


def typed(draft: Draft, value: Value, kind: str = "") -> Value:
    """The value, with the type that is known of it or else this one, if it is an untyped input."""
    if not isinstance(value, Untyped):
        return value
    kind = draft.facts.kinds.setdefault(value, kind) if kind else draft.facts.kinds.get(value, "")
    if kind == LIST and not value.is_item:
        return declared_list(draft, value.name, Untyped(value.name, is_item=True))
    return declared(draft, value, kind) if kind else value


def fields_of(draft: Draft, value: Value) -> list[Value]:
    """The fields that are read of an untyped input."""
    prefix = f"{value.name}." if isinstance(value, Untyped) else None
    return [each for each in draft.facts.kinds if prefix and each.name.startswith(prefix)]


def scalar(draft: Draft, value: Value, kind: str = "", guess: str = v.TEXT) -> Scalar:
    """The value as a single one of this kind. `guess` is for an input that nothing else types."""
    value = typed(draft, value, kind)
    if isinstance(value, Untyped):
        if fields_of(draft, value):
            raise Refusal(f"'{value.name}' is used whole, but no type says what its fields are")
        name, value = value.name, declared(draft, value, guess)
        draft.variables[name].note = f"the model gives '{name}' no type, so it is taken as {guess}"
    if not isinstance(value, Scalar) or (kind and value.kind != kind and value != NULL):
        raise Refusal(f"{v.described(value)} stands where a {kind or 'single value'} belongs")
    if kind == v.BOOL and value == NULL:
        return replace(NULL, kind=kind, node=v.infix(NULL.node, "=", 0))
    return value


def alike(draft: Draft, values: Sequence[Value], guess: str = v.TEXT) -> list[Scalar]:
    """The values as single ones of one kind, or null."""
    values = [typed(draft, each) for each in values]
    kind = next((each.kind for each in values if isinstance(each, Scalar) and each != NULL), "")
    return [NULL if each == NULL else scalar(draft, each, kind, guess) for each in values]


def items(draft: Draft, value: Value) -> Items:
    """The value as a list. FEEL takes a single value for a list of one."""
    value = typed(draft, value, LIST)
    if isinstance(value, Items):
        return value
    v.refuse_unusable(value)
    return Items([v.Part(value)], value.known if isinstance(value, Scalar) else TRUE)
